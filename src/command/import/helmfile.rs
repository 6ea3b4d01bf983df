//! `fitout init --from helmfile.yaml`. The user's files of values and secrets stay where they are, and are named.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::platform::{self, Environment, Import, Imported, ValuesFile, component_name};
use super::secrets::{Evidence, Hider, is_secret_name, text_of};
use super::set;
pub use super::state::is_helmfile;
use super::state::{self, State};
use crate::inventory::{self, Request, Settings, has_credentials};
use crate::kube::fields;
use crate::model::{InputError, Place};
use crate::source::helm;
use crate::source::location::relative_path;
use crate::yaml::{self, Node};

/// A release's keys that are carried over, or that say how Helm is to run and mean nothing here.
const UNDERSTOOD: [&str; 30] = [
    "atomic",
    "chart",
    "chartPath",
    "cleanupOnFail",
    "condition",
    "createNamespace",
    "devel",
    "disableOpenAPIValidation",
    "disableValidation",
    "disableValidationOnInstall",
    "historyMax",
    "inherit",
    "installed",
    "installedTemplate",
    "kubeContext",
    "labels",
    "missingFileHandler",
    "name",
    "namespace",
    "needs",
    "secrets",
    "set",
    "setString",
    "skipDeps",
    "timeout",
    "values",
    "valuesTemplate",
    "version",
    "wait",
    "waitForJobs",
];

/// The keys of `helmDefaults` that change what is installed.
const LOST_DEFAULTS: [&str; 5] = ["args", "postRenderer", "postRendererArgs", "reuseValues", "syncArgs"];
/// The keys of a repository that only Helm's own list of repositories can hold.
const TLS_KEYS: [&str; 4] = ["caFile", "certFile", "keyFile", "skipTLSVerify"];

pub fn run(from: &Path, request: &Request, settings: &Settings) -> Result<String, InputError> {
    let mut import = Import::new(request)?;
    let mut hider = Hider::new(&import);
    let mut names: Vec<Option<String>> = state::environments(from)?.into_iter().map(Some).collect();
    if names.is_empty() || names == [Some("default".to_owned())] {
        names = vec![None];
    }
    let mut environments = Vec::new();
    for name in names {
        let states = match state::read(from, name.as_deref()) {
            // It is often declared only because helmfile wants one, and lacks the values to be built.
            Err(error) if name.as_deref() == Some("default") => {
                import.remark(format!("The environment default is left out: {}", error.message));
                continue;
            }
            states => states?,
        };
        let mut reading =
            Reading { from, name: name.unwrap_or_default(), states: &states, import: &mut import, hider: &mut hider };
        environments.push(reading.environment()?);
    }
    if environments.iter().all(|environment| environment.components.is_empty()) {
        return Err(InputError::new("it has no release").at(Place::file(from.display())));
    }
    hider.finish(&mut import)?;
    platform::write(import, &from.display().to_string(), settings, environments)
}

fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.get(key).and_then(Node::text).filter(|text| !text.is_empty())
}

fn items<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key).map_or(&[], Node::items)
}

/// `helmfile build` prints many keys that were never written, with an empty value.
fn is_set(node: &Node) -> bool {
    let value = node.to_value();
    !fields::is_blank(&value) && value != false
}

/// One release, with the state that it is in.
#[derive(Clone, Copy)]
struct Release<'a> {
    state: &'a State,
    node: &'a Node,
    embedded: Option<&'a Node>,
}

impl<'a> Release<'a> {
    fn name(self) -> &'a str {
        text(self.node, "name").unwrap_or_default()
    }

    fn namespace(self) -> Option<&'a str> {
        text(&self.state.root, "namespace").or(text(self.node, "namespace"))
    }

    /// Its own, or else that of `helmDefaults`.
    fn setting(self, key: &str) -> Option<&'a str> {
        text(self.node, key).or(self.state.root.get("helmDefaults").and_then(|defaults| text(defaults, key)))
    }

    fn path(self, written: &str) -> PathBuf {
        self.state.folder.join(written)
    }
}

/// One environment on its way in.
struct Reading<'a> {
    from: &'a Path,
    /// Empty if the helmfile has none.
    name: String,
    states: &'a [State],
    import: &'a mut Import,
    hider: &'a mut Hider,
}

impl<'a> Reading<'a> {
    fn releases(&self) -> Vec<Release<'a>> {
        let mut releases = Vec::new();
        for state in self.states {
            let mut embedded = state.embedded.iter().flat_map(state::releases);
            releases.extend(state::releases(&state.root).map(|node| Release {
                state,
                node,
                embedded: embedded.next(),
            }));
        }
        releases
    }

    fn name_of(&self, release: Release) -> String {
        let namesakes = self.releases().into_iter().filter(|other| other.name() == release.name()).count();
        component_name(release.name(), release.namespace().unwrap_or("default"), namesakes > 1)
    }

    /// The environment's own part of a state.
    fn own_part(&self, state: &'a State) -> Option<&'a Node> {
        state.root.get("environments")?.get(if self.name.is_empty() { "default" } else { &self.name })
    }

    fn environment(&mut self) -> Result<Environment, InputError> {
        let mut environment = Environment { name: self.name.clone(), ..Environment::default() };
        let evidence = self.evidence()?;
        for release in self.releases() {
            let name = self.name_of(release);
            if release.name().is_empty() || text(release.node, "chart").is_none() {
                return Err(InputError::new("a release needs a `name` and a `chart`").at(release.node.place()));
            }
            let of_environment = self.own_part(release.state).and_then(|own| text(own, "kubeContext"));
            let context = text(release.node, "kubeContext").or(of_environment).or(release.setting("kubeContext"));
            if environment.components.is_empty() {
                environment.context = context.map(String::from);
            } else if context != environment.context.as_deref() || environment.components.contains_key(&name) {
                let context = context.unwrap_or("current");
                self.import
                    .remark(format!("{name} in the context {context} is left out: an inventory is for one cluster."));
                continue;
            }
            let imported = self.component(&name, release, &evidence).map_err(|error| error.within(&name))?;
            environment.components.insert(name, imported);
        }
        if self.states.iter().any(|state| !items(&state.root, "hooks").is_empty()) {
            self.import
                .remark("The helmfile's `hooks` are not carried over; a `run` task can take their place.".into());
        }
        for defaults in self.states.iter().filter_map(|state| state.root.get("helmDefaults")) {
            for key in LOST_DEFAULTS.into_iter().filter(|key| defaults.get(key).is_some_and(is_set)) {
                self.import.remark(format!("The `{key}` of `helmDefaults` is not carried over."));
            }
        }
        let is_atomic = |release: &Release| release.setting("atomic") == Some("true");
        if self.releases().iter().any(is_atomic) {
            self.import.remark("For `atomic`, pass --rollback-on-failure to `fitout install`.".into());
        }
        Ok(environment)
    }

    /// The secrets that templates may have put into values: the environment's own, and variables of the process.
    fn evidence(&self) -> Result<Evidence, InputError> {
        let mut evidence = Evidence::default();
        for state in self.states {
            let files = self.own_part(state).map_or(&[][..], |own| items(own, "secrets")).iter().filter_map(Node::text);
            for file in files.map(|file| state.folder.join(file)) {
                let reference = relative_path(&file, self.import.folder());
                for (key, value) in inventory::decrypted_values(&file)? {
                    evidence
                        .origins
                        .extend(text_of(&value).map(|text| (text, json!({"$sops": reference, "key": key}))));
                }
            }
        }
        let values = self.releases().into_iter().flat_map(|release| {
            items(release.node, "values").iter().filter_map(move |item| Some(release.path(item.text()?)))
        });
        for template in values.chain([self.from.to_owned()]).filter_map(|path| yaml::read(&path).ok()) {
            for name in state::variables_in(&template).filter(|name| is_secret_name(name)) {
                let value = std::env::var(name).ok().filter(|value| !value.is_empty());
                evidence.origins.extend(value.map(|value| (value, json!({"$secret": {"$env": name}}))));
            }
        }
        Ok(evidence)
    }

    fn component(&mut self, name: &str, release: Release, evidence: &Evidence) -> Result<Imported, InputError> {
        let mut keys = Map::new();
        let mut set_key = |key: &str, value: Value| {
            keys.extend((!value.is_null() && value != json!([])).then(|| (key.to_owned(), value)))
        };
        set_key("source", self.source(name, release));
        set_key("namespace", release.namespace().unwrap_or("default").into());
        if release.namespace().is_none() {
            self.import.remark(format!(
                "{name} names no namespace, so it gets `default`: check that against your kubeconfig's."
            ));
        }
        if release.node.get("installed").is_some_and(|installed| installed.to_value() == false) {
            set_key("installed", false.into());
        }
        if let Some(condition) = text(release.node, "condition") {
            let values = release.state.root.get("renderedvalues");
            let switch = condition.split('.').fold(values, |parent, key| parent?.get(key));
            set_key("enabled", if switch.is_some_and(|on| on.to_value() == true) { Value::Null } else { false.into() });
        }
        set_key("needs", self.needs(name, release).into());
        set_key("tags", tags(release).into());
        set_key(
            "timeout",
            json!(release.setting("timeout").filter(|seconds| *seconds != "0").map(|seconds| format!("{seconds}s"))),
        );
        for (key, _) in
            release.node.entries().iter().filter(|(key, node)| !UNDERSTOOD.contains(&key.as_str()) && is_set(node))
        {
            self.import.remark(format!("The `{key}` of {name} is not carried over."));
        }

        let (mut files, mut vars) = self.values(name, release)?;
        for file in &mut files {
            if let ValuesFile::New(values) = file {
                self.hider.hide(values, name, "../", evidence, self.import);
            }
        }
        self.hider.hide(&mut vars, name, "", evidence, self.import);
        keys.extend((vars != json!({})).then(|| ("vars".to_owned(), vars)));
        Ok(Imported { keys, files, gap: None })
    }

    fn source(&mut self, name: &str, release: Release) -> Value {
        let chart = text(release.node, "chart").unwrap_or_default();
        let (alias, within) = chart.split_once('/').unwrap_or_default();
        let repository = items(&release.state.root, "repositories")
            .iter()
            .find(|repository| text(repository, "name") == Some(alias));
        let mut source = match repository.map(|repository| (repository, text(repository, "url").unwrap_or_default())) {
            Some((repository, url)) if repository.get("oci").is_some_and(|oci| oci.to_value() == true) => {
                json!({"chart": format!("oci://{}/{within}", url.trim_start_matches("oci://").trim_end_matches('/'))})
            }
            Some((repository, url)) if is_public(repository, url) => {
                json!({"chart": within, "repo": url})
            }
            Some(_) => {
                self.import.remark(format!("The repository {alias} needs a login or a certificate, so it is named by its alias: `helm repo add` it wherever fitout runs."));
                json!({"chart": chart})
            }
            None if release.path(chart).exists() => {
                let path = relative_path(&release.path(chart), self.import.folder());
                let has_own_name = name != release.name() && helm::Chart::is_at(&release.path(chart));
                return if has_own_name { json!({"chart": path, "release": release.name()}) } else { path.into() };
            }
            None if chart.contains("://") && !chart.starts_with("oci://") => {
                self.import.remark(format!(
                    "The chart of {name} is at a URL that is not carried over: give it a `git` or `url` source."
                ));
                return "FIXME".into();
            }
            None => json!({"chart": chart}),
        };
        source["version"] = text(release.node, "version").unwrap_or("*").into();
        if !text(release.node, "version").is_some_and(helm::is_exact) {
            self.import.remark(format!(
                "{name} has no exact version, so the newest in range will be locked: check that against `helm list`."
            ));
        }
        if name != release.name() {
            source["release"] = release.name().into();
        }
        if repository
            .is_some_and(|repository| repository.get("plainHttp").is_some_and(|plain| plain.to_value() == true))
        {
            source["plain_http"] = true.into();
        }
        source
    }

    /// Each is `[[CONTEXT/]NAMESPACE/]NAME`.
    fn needs(&mut self, name: &str, release: Release) -> Vec<String> {
        let mut needs = Vec::new();
        for need in items(release.node, "needs").iter().filter_map(Node::text) {
            let mut parts = need.rsplit('/');
            let (wanted, namespace) = (parts.next(), parts.next().filter(|namespace| !namespace.is_empty()));
            let mut named: Vec<Release> =
                self.releases().into_iter().filter(|other| Some(other.name()) == wanted).collect();
            named.sort_by_key(|other| other.namespace() != namespace.or(release.namespace()));
            match named.first() {
                Some(needed) => needs.push(self.name_of(*needed)),
                None => self.import.remark(format!("{name} needs {need}, which is not in the helmfile.")),
            }
        }
        needs
    }

    /// Its files in Helm's order: `values`, then `secrets`; and its `set` as `vars`.
    fn values(&mut self, name: &str, release: Release) -> Result<(Vec<ValuesFile>, Value), InputError> {
        let listing =
            release.embedded.filter(|embedded| state::has_templated_values(release.node) && embedded.is_map());
        if listing.is_some() {
            self.import.remark(format!("The templated values of {name} are written out as they are today; `$template` and `.j2` files can bring the logic back."));
        }
        let (mut files, mut merged) = (Vec::new(), json!({}));
        for item in items(listing.unwrap_or(release.node), "values").iter().chain(items(release.node, "secrets")) {
            let Some(written) = item.text() else {
                json_patch::merge(&mut merged, &item.to_value());
                files.extend((!item.entries().is_empty()).then(|| ValuesFile::New(item.to_value())));
                continue;
            };
            let path = release.path(written);
            if state::needs_helmfile(item) || !path.is_file() {
                self.import.remark(format!(
                    "The file {written} of {name} is not carried over: it is missing, or is a template of secrets."
                ));
                continue;
            }
            json_patch::merge(&mut merged, &yaml::parse(&yaml::read(&path)?).unwrap_or_else(|_| json!({})));
            files.push(ValuesFile::Existing(relative_path(&path, self.import.folder())));
        }
        let vars = self.set_values(name, release, &merged);
        if json!([merged, vars]).to_string().contains("\"ref+") {
            self.import.remark(format!(
                "{name} has `ref+` values, which fitout does not resolve: replace them with $env, $file or $sops."
            ));
        }
        // A null removes a chart's default only from a file.
        let mut without_nulls = json!({});
        json_patch::merge(&mut without_nulls, &vars);
        if without_nulls != vars && !vars.to_string().contains("\"$file\"") {
            files.push(ValuesFile::New(vars));
            return Ok((files, json!({})));
        }
        Ok((files, vars))
    }

    fn set_values(&mut self, name: &str, release: Release, earlier: &Value) -> Value {
        let mut vars = json!({});
        let typed = items(release.node, "set").iter().map(|item| (item, set::typed as fn(&str) -> Value));
        let as_text =
            items(release.node, "setString").iter().map(|item| (item, (|text| text.into()) as fn(&str) -> Value));
        for (item, read) in typed.chain(as_text) {
            let value = match (text(item, "value"), text(item, "file")) {
                (Some(value), _) => read(value),
                (None, Some(file)) => json!({"$file": relative_path(&release.path(file), self.import.folder())}),
                (None, None) if items(item, "values").is_empty() => continue,
                (None, None) => items(item, "values").iter().filter_map(Node::text).map(read).collect(),
            };
            let path = text(item, "name").unwrap_or_default();
            if !set::assign(&mut vars, path, value, earlier) || vars.to_string().contains("ENC[") {
                self.import
                    .remark(format!("Check the `set` of {path} in {name}: it could not be carried over as it is."));
            }
        }
        vars
    }
}

fn is_public(repository: &Node, url: &str) -> bool {
    let has_tls_setting = TLS_KEYS.iter().any(|key| repository.get(key).is_some_and(is_set));
    text(repository, "username").is_none() && !has_credentials(url) && !has_tls_setting
}

/// `-l tier=db` becomes `-t tier=db`. helmfile adds three labels of its own to every release.
fn tags(release: Release) -> Vec<String> {
    let maps = [release.state.root.get("commonLabels"), release.node.get("labels")];
    let labels = maps
        .into_iter()
        .flatten()
        .flat_map(Node::entries)
        .filter(|(key, _)| !["name", "namespace", "chart"].contains(&key.as_str()));
    let tags: BTreeSet<String> = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.text()?))).collect();
    Vec::from_iter(tags)
}
