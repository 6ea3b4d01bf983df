//! What is imported, and how it is written: one inventory with all that the environments share, and a layer for each.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::inventory::{DEFAULT_FILE, Request, Settings};
use crate::model::{InputError, Place};
use crate::yaml;

/// The folder of the files of values that are written, beside the inventory.
pub const VALUES: &str = "values";

/// In the order in which a reader looks for them.
const KEYS: [&str; 9] =
    ["source", "namespace", "enabled", "installed", "needs", "tags", "timeout", "vars_files", "vars"];

#[derive(Default)]
pub struct Environment {
    pub name: String,
    pub context: Option<String>,
    pub components: IndexMap<String, Imported>,
}

#[derive(Clone, Default)]
pub struct Imported {
    /// Its keys in the inventory, but for `vars_files`.
    pub keys: Map<String, Value>,
    pub files: Vec<ValuesFile>,
    /// A comment above it.
    pub gap: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum ValuesFile {
    /// One of the user's, from the inventory's folder.
    Existing(String),
    New(Value),
}

/// What is to be written and said.
pub struct Import {
    pub inventory: PathBuf,
    pub remarks: Vec<String>,
    /// By their paths from the inventory's folder.
    pub files: IndexMap<String, String>,
}

impl Import {
    pub fn new(request: &Request) -> Result<Self, InputError> {
        let inventory = match &request.files[..] {
            _ if !request.extra.is_empty() => {
                return Err(InputError::new("init takes -e only with an Ansible inventory"));
            }
            [] => PathBuf::from(DEFAULT_FILE),
            [path] => path.clone(),
            _ => return Err(InputError::new("init writes one inventory").help("give -i only once")),
        };
        if inventory.exists() {
            return Err(exists(&inventory));
        }
        Ok(Self { inventory, remarks: Vec::new(), files: IndexMap::new() })
    }

    pub fn folder(&self) -> &Path {
        self.inventory.parent().unwrap_or(Path::new(""))
    }

    /// Once, though each environment may give cause.
    pub fn remark(&mut self, remark: String) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    /// A path that neither the user nor this import has taken.
    pub fn free_path(&self, stem: &str, ending: &str) -> String {
        let path =
            |number: usize| if number == 1 { format!("{stem}{ending}") } else { format!("{stem}-{number}{ending}") };
        let is_free = |path: &String| {
            let whole = self.folder().join(path);
            !self.files.contains_key(path) && !whole.exists() && whole != self.inventory
        };
        (1..).map(path).find(is_free).unwrap_or_default()
    }

    /// The lines of `components`. `suffix` tells a layer's files of values from the others.
    fn components(&mut self, components: &IndexMap<String, Imported>, suffix: &str) -> String {
        let mut text = String::from("components:\n");
        for (name, Imported { keys, files, gap }) in components {
            let mut keys = keys.clone();
            let paths: Vec<String> = files.iter().map(|file| self.path_of(file, &format!("{name}{suffix}"))).collect();
            if !paths.is_empty() {
                keys.insert("vars_files".into(), paths.into());
            }
            text.extend(gap.iter().map(|gap| format!("  # FIXME: {}\n", gap.escape_debug())));
            text += &format!("  {}:\n", yaml::to_string(&json!(name)).trim_end());
            for (key, value) in KEYS.iter().filter_map(|key| keys.get_key_value(*key)) {
                let lines = yaml::to_string(&json!({key: value}));
                text.extend(
                    lines
                        .split_terminator('\n')
                        .map(|line| if line.is_empty() { "\n".into() } else { format!("    {line}\n") }),
                );
            }
        }
        text
    }

    fn path_of(&mut self, file: &ValuesFile, name: &str) -> String {
        match file {
            ValuesFile::Existing(path) => path.clone(),
            ValuesFile::New(values) => {
                let path = self.free_path(&format!("{VALUES}/{name}"), ".yaml");
                self.files.insert(path.clone(), yaml::to_string(values));
                path
            }
        }
    }
}

/// A component's name for a release: its own, unless releases in several namespaces have that.
pub fn component_name(name: &str, namespace: &str, is_ambiguous: bool) -> String {
    let name = if is_ambiguous { format!("{namespace}-{name}") } else { name.to_owned() };
    format!("{:.63}", file_name(&name))
}

fn file_name(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_', "-")
}

/// Writes it all, and says what was done and what to do next. With one environment that has no name, there is no layer.
pub fn write(
    mut import: Import,
    origin: &str,
    settings: &Settings,
    mut environments: Vec<Environment>,
) -> Result<String, InputError> {
    let shared = take_shared(&mut environments);
    let is_layered = environments.iter().any(|environment| !environment.name.is_empty());
    let mut header = json!({"name": settings.name});
    let only_context = environments.first().filter(|only| only.name.is_empty()).and_then(|only| only.context.as_ref());
    let optional = [
        ("context", json!(settings.context.as_ref().or(only_context))),
        ("platform", json!(settings.platform)),
        (
            "record_namespace",
            json!(
                (settings.record_namespace != Settings::default().record_namespace)
                    .then_some(&settings.record_namespace)
            ),
        ),
    ];
    optional.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(key, value)| header[key] = value);
    let title = format!("# What fitout installs, imported from {}.\n", origin.escape_debug());
    let inventory = format!("{title}{}{}", yaml::to_string(&header), import.components(&shared, ""));

    let flag = format!(" -i {}", import.inventory.display());
    let mut next = Vec::new();
    let contexts: BTreeSet<&String> =
        environments.iter().filter_map(|environment| environment.context.as_ref()).collect();
    for Environment { name, context, components } in
        environments.iter().filter(|environment| !environment.name.is_empty())
    {
        let (name, mut header) = (file_name(name), json!({}));
        // Environments that may share a cluster must not share a record, or each would prune the other.
        if contexts.len() < environments.len() {
            header["name"] = format!("{}-{}", settings.name, name.to_lowercase().replace('_', "-")).into();
        }
        if let Some(context) = context {
            header["context"] = context.as_str().into();
        }
        let text = format!(
            "# The environment {name}.\n{}{}",
            yaml::to_string(&header),
            import.components(components, &format!(".{name}"))
        );
        let path = import.free_path(&name, ".yaml");
        next.push(format!("  fitout plan --adopt{flag} -i {}", import.folder().join(&path).display()));
        import.files.insert(path, text);
    }
    if !is_layered {
        next.push(format!(
            "  fitout plan --adopt{}",
            if import.inventory == Path::new(DEFAULT_FILE) { "" } else { &flag }
        ));
    }

    let mut lines = Vec::new();
    let others = import.files.iter().map(|(path, text)| (import.folder().join(path), text));
    for (path, text) in others.chain([(import.inventory.clone(), &inventory)]) {
        create(&path, text)?;
        lines.push(format!("Wrote {}.", path.display()));
    }
    lines.extend(import.remarks);
    lines.push("Next, see that only the owner would change:".to_owned());
    Ok([lines, next].concat().join("\n"))
}

/// Takes from the environments what all of them have. A layer can only add files, so those in common are a prefix.
fn take_shared(environments: &mut [Environment]) -> IndexMap<String, Imported> {
    let mut shared = IndexMap::new();
    let names: Vec<String> =
        environments.first().map(|first| first.components.keys().cloned().collect()).unwrap_or_default();
    for name in names {
        let all: Option<Vec<&mut Imported>> =
            environments.iter_mut().map(|environment| environment.components.get_mut(&name)).collect();
        let Some(mut all) = all else { continue };
        let first = all[0].clone();
        let in_common = |index: &usize| all.iter().all(|other| other.files.get(*index) == first.files.get(*index));
        let count = (0..first.files.len()).take_while(in_common).count();
        all.iter_mut().for_each(|imported| drop(imported.files.drain(..count)));
        let keys = take_common(all.iter_mut().map(|imported| &mut imported.keys).collect());
        shared.insert(name.clone(), Imported { keys, files: first.files[..count].to_vec(), gap: first.gap });
        for environment in environments.iter_mut() {
            environment
                .components
                .retain(|other, rest| *other != name || !rest.keys.is_empty() || !rest.files.is_empty());
        }
    }
    shared
}

/// Layers merge maps deeply, and replace references whole.
fn take_common(mut maps: Vec<&mut Map<String, Value>>) -> Map<String, Value> {
    let mut common = Map::new();
    let merges = |value: &Value| value.as_object().is_some_and(|map| !map.keys().any(|key| key.starts_with('$')));
    for (key, value) in maps[0].clone() {
        if maps.iter().all(|map| map.get(&key) == Some(&value)) {
            maps.iter_mut().for_each(|map| drop(map.remove(&key)));
            common.insert(key, value);
        } else if maps.iter().all(|map| map.get(&key).is_some_and(merges)) && (key != "source" || is_one_chart(&maps)) {
            let within = take_common(maps.iter_mut().filter_map(|map| map.get_mut(&key)?.as_object_mut()).collect());
            if !within.is_empty() {
                common.insert(key, within.into());
            }
        }
    }
    common
}

fn is_one_chart(entries: &[&mut Map<String, Value>]) -> bool {
    entries.iter().all(|entry| entry["source"]["chart"] == entries[0]["source"]["chart"])
}

fn create(path: &Path, text: &str) -> Result<(), InputError> {
    let write = || {
        fs::create_dir_all(Path::new(".").join(path).parent().unwrap_or(Path::new(".")))?;
        OpenOptions::new().write(true).create_new(true).open(path)?.write_all(text.as_bytes())
    };
    write().map_err(|error| InputError::new(format!("cannot write it: {error}")).at(Place::file(path.display())))
}

fn exists(path: &Path) -> InputError {
    InputError::new("it exists already, and init never overwrites a file")
        .at(Place::file(path.display()))
        .help("name the file to write with -i")
}
