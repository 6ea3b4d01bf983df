//! What the user asks for: inventories, native or Ansible, and `-e`, merged into one [`Inventory`].
//!
//! Native inventories are merged as nodes, so every value still knows its file and line. Nothing is resolved here that
//! may be a secret: references wait until their component is selected, and Ansible's variables until they are read.

pub mod ansible;
mod assignment;
mod dotted;
mod entry;
mod file;
mod layers;
mod mirrors;
mod reference;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::kube::names;
use crate::model::{InputError, Place, Platform};
use crate::yaml::{self, Node};

pub use assignment::Assignment;
pub use entry::{Entry, Override, Source};
pub use file::{Chart, EntryFile, InventoryFile, Match, Namespace};
pub use mirrors::{Mirrors, registry_of};
pub use reference::{Reference, Resolver};

pub const DEFAULT_FILE: &str = "inventory.yaml";

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// With none, [`DEFAULT_FILE`] is read.
    pub files: Vec<PathBuf>,
    /// The arguments of `-e`.
    pub extra: Vec<String>,
    pub vault_password_file: Option<PathBuf>,
}

impl Request {
    /// No inventory was named, and there is none to be found.
    pub fn finds_nothing(&self) -> bool {
        self.files.is_empty() && !Path::new(DEFAULT_FILE).exists()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub name: String,
    pub context: Option<String>,
    pub platform: Option<Platform>,
    pub record_namespace: String,
    pub revisions: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { name: "platform".into(), context: None, platform: None, record_namespace: "fitout".into(), revisions: 5 }
    }
}

/// It holds secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Inventory {
    pub settings: Settings,
    /// The components of the native inventories, in the order written.
    pub entries: Vec<Entry>,
    pub mirrors: Mirrors,
    /// Applied to the entries' `vars` once the types of the variables are known.
    pub assignments: Vec<Assignment>,
    pub ansible: Option<Ansible>,
}

impl Inventory {
    /// The texts that have come out of Ansible's vaults so far.
    pub fn vault_secrets(&self) -> Vec<String> {
        self.ansible.as_ref().map(|ansible| ansible.variables.secrets()).unwrap_or_default()
    }
}

#[derive(Clone)]
pub struct Ansible {
    pub variables: ansible::Variables,
    /// The first Ansible inventory; `None` if the variables came from `-e` alone.
    pub file: Option<Place>,
    /// The names set by `-e`, which win over a native inventory too.
    pub overriding: BTreeSet<String>,
}

pub fn load(request: &Request) -> Result<Inventory, InputError> {
    if request.finds_nothing() {
        return Err(InputError::new(format!("there is no {DEFAULT_FILE} here"))
            .help("name an inventory with -i, or write one with `fitout init`"));
    }
    let (root, ansible_files) = read_layers(request)?;
    let file: InventoryFile = root.typed()?;
    let declared = root.get("components").map_or(&[][..], Node::entries);
    let names: Vec<&str> = declared.iter().map(|(name, _)| name.as_str()).collect();
    let (mut assignments, mut ansible_extra) = (Vec::new(), Vec::new());
    for flag in &request.extra {
        match Assignment::parse(flag, &names)? {
            Some(parsed) => assignments.extend(parsed),
            None => ansible_extra.push(flag.clone()),
        }
    }
    Ok(Inventory {
        settings: read_settings(&file, &root)?,
        entries: declared.iter().map(|(name, node)| Entry::read(name, node)).collect::<Result<_, _>>()?,
        mirrors: root.get("registries").map(Mirrors::read).transpose()?.unwrap_or_default(),
        assignments,
        ansible: read_ansible(&ansible_files, &ansible_extra, request.vault_password_file.as_deref())?,
    })
}

/// Only what a command needs to find the record.
pub fn settings(request: &Request) -> Result<Settings, InputError> {
    if request.finds_nothing() {
        return Ok(Settings::default());
    }
    let (root, _) = read_layers(request)?;
    read_settings(&root.typed()?, &root)
}

/// The native inventories merged, and the paths of the Ansible ones.
fn read_layers(request: &Request) -> Result<(Node, Vec<PathBuf>), InputError> {
    let default = [PathBuf::from(DEFAULT_FILE)];
    let paths = if request.files.is_empty() { &default[..] } else { &request.files };
    let mut root = Node::of(&Place::file(paths[0].display()), json!({}));
    let mut ansible_files = Vec::new();
    for path in paths {
        let text = if path.is_dir() { String::new() } else { yaml::read(path)? };
        if ansible::is_ansible(path, &text) {
            ansible_files.push(path.clone());
            continue;
        }
        let layer = Node::parse(&text, &path.display().to_string())?;
        // A fault of shape is reported in its own file, even if a later one would hide it.
        if !layer.is_null() && !layer.is_map() {
            return Err(InputError::new(format!("an inventory is a map, not {}", layer.sort())).at(layer.place()));
        }
        layers::merge_inventory(&mut root, layer);
    }
    Ok((root, ansible_files))
}

fn read_settings(file: &InventoryFile, root: &Node) -> Result<Settings, InputError> {
    let default = Settings::default();
    let settings = Settings {
        name: file.name.clone().unwrap_or(default.name),
        context: file.context.clone(),
        platform: file.platform,
        record_namespace: file.record_namespace.clone().unwrap_or(default.record_namespace),
        revisions: file.revisions.unwrap_or(default.revisions),
    };
    let at = |key| move |error: InputError| error.at(root.place_of(&[key]));
    names::check_label("name for an installation", &settings.name).map_err(at("name"))?;
    names::check_label("namespace", &settings.record_namespace).map_err(at("record_namespace"))?;
    if settings.revisions == 0 {
        return Err(at("revisions")(InputError::new("`revisions` must be at least 1")));
    }
    Ok(settings)
}

fn read_ansible(files: &[PathBuf], extra: &[String], password: Option<&Path>) -> Result<Option<Ansible>, InputError> {
    if files.is_empty() && extra.is_empty() {
        return Ok(None);
    }
    let variables = ansible::Variables::load(files, extra, password)?;
    Ok(Some(Ansible {
        file: files.first().map(|file| Place::file(file.display())),
        overriding: variables.extra_names().map(str::to_owned).collect(),
        variables,
    }))
}
