//! `fitout init`: a starter inventory, or the native equivalent of an Ansible one.

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::component::Definition;
use crate::inventory::{self, Ansible, DEFAULT_FILE, Request, Settings};
use crate::kube::known_apis;
use crate::model::{Facts, InputError, Place, Platform};
use crate::render::{self, Setting, Tags};
use crate::source::location::built_in_names;
use crate::template::jinja;
use crate::yaml;

/// How many of a component's variables the starter shows.
const SAMPLES: usize = 4;

const OWN_COMPONENT: &str = "
  # One of your own: manifests, a component's folder, an OpenShift Template, a kustomization or a chart.
  # shop:
  #   source: ./shop
  #   namespace: shop
";

/// Writes the file that `request` names, and says what was done and what to do next.
pub fn init(from: Option<&Path>, request: &Request, settings: &Settings) -> Result<String, InputError> {
    let path = match &request.files[..] {
        [] => Path::new(DEFAULT_FILE),
        [path] => path,
        _ => return Err(InputError::new("init writes one inventory").help("give -i only once")),
    };
    let draft = match from {
        Some(from) => translation(from, request, settings)?,
        None if request.extra.is_empty() => starter(settings)?,
        None => return Err(InputError::new("init takes -e only with --from").help("edit the file afterwards")),
    };
    create(path, &draft)?;
    let flag = if request.files.is_empty() { String::new() } else { format!(" -i {}", path.display()) };
    let next = format!("Next, `fitout plan{flag}` shows what it would change.");
    Ok([vec![format!("Wrote {}.", path.display())], draft.remarks, vec![next]].concat().join("\n"))
}

struct Draft {
    text: String,
    remarks: Vec<String>,
    /// Only its owner may read the file.
    private: bool,
}

impl Draft {
    fn new(title: &str, Settings { name, context, platform, record_namespace, .. }: &Settings) -> Self {
        let entry = |key: &str, value: Value| yaml::to_string(&json!({key: value}));
        let optional = |key: &str, value: Value, example: &str| match value {
            Value::Null => format!("# {key}: {example}\n"),
            value => entry(key, value),
        };
        let usual = Settings::default().record_namespace;
        let text = [
            format!("# {title}\n# `fitout components NAME` lists a component's variables.\n\n"),
            "# The installation's name. Several can share a cluster.\n".into(),
            entry("name", json!(name)),
            "# kubernetes, openshift-3 or openshift-4. Without it, it is detected.\n".into(),
            optional("platform", json!(platform), "kubernetes"),
            "# The kubeconfig context. Without it, the current one is used.\n".into(),
            optional("context", json!(context), "prod"),
            "# Where fitout keeps its record.\n".into(),
            optional("record_namespace", json!((*record_namespace != usual).then_some(record_namespace)), &usual),
            "# Mirrors to pull images from.\n# registries: {quay.io: mirror.example/quay}\n\ncomponents:\n".into(),
        ];
        Self { text: text.concat(), remarks: Vec::new(), private: false }
    }

    fn add(&mut self, margin: &str, text: &str) {
        for line in text.split_terminator('\n') {
            self.text.extend([if line.is_empty() { "" } else { margin }, line, "\n"]);
        }
    }

    fn add_component(&mut self, name: &str, definition: &Definition) {
        self.add("  # ", &definition.file.description);
        self.add("  ", &format!("{name}:"));
    }

    fn add_setting(&mut self, component: &str, setting: &Setting, ansible: &Ansible) -> Result<(), InputError> {
        let Setting { variable, origin, .. } = setting;
        let mut value = setting.value.clone();
        let path = format!("{component}.{variable}");
        if origin.as_ref().map_or(Ok(false), |origin| ansible.variables.is_vaulted(origin))? {
            self.hide(&mut value, &path, "was in a vault", &|text| {
                !text.is_empty() && jinja::read_bool(text).is_none()
            });
        } else {
            self.hide(&mut value, &path, "holds a password", &has_url_credentials);
            if setting.secret && value == setting.value {
                self.remarks.push(format!(
                    "It holds {path}, a secret, in clear. Before you commit it, replace that with $file, $env or $sops."
                ));
            }
        }
        self.add("      # ", &format!("From {}", origin.as_deref().unwrap_or("the rest of the inventory")));
        self.add("      ", &yaml::to_string(&json!({variable: value})));
        Ok(())
    }

    /// Replaces each secret text within a value by a reference to an environment variable, and says `why`.
    fn hide(&mut self, value: &mut Value, path: &str, why: &str, is_secret: &dyn Fn(&str) -> bool) {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.hide(item, &format!("{path}.{index}"), why, is_secret);
                }
            }
            Value::Object(map) => {
                for (key, item) in map {
                    self.hide(item, &format!("{path}.{key}"), why, is_secret);
                }
            }
            Value::String(text) if is_secret(text) => {
                let name = path.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                self.remarks.push(format!("{path} {why}, so it is not written: export it as {name}."));
                *value = json!({"$secret": {"$env": name}});
            }
            _ => {}
        }
    }
}

/// Whether a text holds `scheme://user:password@host`, or is `user:password@host`, as a proxy may be given.
fn has_url_credentials(text: &str) -> bool {
    static URL: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(^|://)[^\s:/]*:[^\s/]\S*@\S").ok());
    // An image's `name:tag@sha256:…` looks the same.
    !text.contains("@sha256:") && URL.as_ref().is_some_and(|url| url.is_match(text))
}

fn starter(settings: &Settings) -> Result<Draft, InputError> {
    let mut draft = Draft::new("What fitout installs. Remove the components that you do not want.", settings);
    for (at, name) in built_in_names().into_iter().enumerate() {
        let definition = Definition::built_in(name)?;
        draft.add("", if at == 0 { "" } else { "\n" });
        draft.add_component(name, &definition);
        draft.add("    ", "vars:");
        let defaults = definition.file.vars.iter().filter_map(|(name, variable)| {
            let default = definition.default_of(name)?;
            (!default.text().is_some_and(jinja::is_template)).then(|| (name, variable, default.to_value()))
        });
        for (name, variable, default) in defaults.take(SAMPLES) {
            draft.add("      # ", &variable.description);
            draft.add("      # ", &yaml::to_string(&json!({name: default})));
        }
    }
    draft.text.push_str(OWN_COMPONENT);
    Ok(draft)
}

fn translation(from: &Path, request: &Request, header: &Settings) -> Result<Draft, InputError> {
    let inventory = inventory::load(&Request { files: vec![from.to_owned()], ..request.clone() })?;
    let ansible = inventory.ansible.as_ref().filter(|ansible| ansible.file.is_some()).ok_or_else(|| {
        InputError::new("this is not an Ansible inventory")
            .at(Place::file(from.display()))
            .help("--from takes the file or folder that ansible-playbook gets as -i")
    })?;
    let selection = render::load(&inventory, &Tags::default())?;
    let facts = assumed(header.platform.unwrap_or(Platform::OpenShift3));

    let title = format!("What fitout installs, translated from {}.", from.display().to_string().escape_debug());
    let mut draft = Draft { private: true, ..Draft::new(&title, header) };
    draft.remarks.extend(selection.warnings.iter().map(|warning| format!("warning: {warning}")));
    // No blank line parts the components: after a block of text that keeps its line ends, it would add one.
    for name in built_in_names() {
        draft.add_component(name, &Definition::built_in(name)?);
        let is_off = selection.disabled.iter().any(|disabled| disabled == name);
        draft.add("    ", if is_off { "enabled: false\nvars:" } else { "vars:" });
        match render::translate(&inventory, name, &facts) {
            Ok(settings) => settings.iter().try_for_each(|setting| draft.add_setting(name, setting, ansible))?,
            // Ansible never looked at these either.
            Err(error) if is_off => {
                draft.remarks.push(format!("warning: {name} is off, and its variables are left out: {error}"));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(draft)
}

fn assumed(platform: Platform) -> Facts {
    let version = known_apis::default_version(platform);
    Facts { platform, version, multitenant: false, sandbox: false, apis: known_apis::assume(platform, version) }
}

fn create(path: &Path, draft: &Draft) -> Result<(), InputError> {
    let file =
        OpenOptions::new().write(true).create_new(true).mode(if draft.private { 0o600 } else { 0o666 }).open(path);
    file.and_then(|mut file| file.write_all(draft.text.as_bytes())).map_err(|error| {
        let error = match error.kind() {
            ErrorKind::AlreadyExists => InputError::new("it exists already, and init never overwrites a file")
                .help("name the file to write with -i; an Ansible inventory to read goes to --from"),
            _ => InputError::new(format!("cannot write it: {error}")),
        };
        error.at(Place::file(path.display()))
    })
}
