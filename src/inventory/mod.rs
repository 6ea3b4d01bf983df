//! What the user asks for: inventories, native or Ansible, and `-e`, merged into one [`Inventory`].
//!
//! Native inventories are merged as nodes, so every value still knows its file and line. Nothing is resolved here that
//! may be a secret: references wait until their component is selected, and Ansible's variables until they are read.

pub mod ansible;
mod assignment;
mod dotted;
mod entry;
mod file;
pub mod fleet;
mod layers;
mod mirrors;
mod operator;
mod reference;
mod sops;
mod source;
mod supplier;
mod vars_files;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::kube::names;
use crate::model::{InputError, Memo, Place, Platform};
use crate::yaml::{self, Node};

pub use assignment::Assignment;
pub use dotted::split as split_dotted;
pub use entry::{Entry, Fetched, Null, Override};
pub use file::{Chart, EntryFile, InventoryFile, Match, Namespace};
pub use layers::Nulls;
pub use mirrors::{Mirrors, registry_of};
pub use operator::Operator;
pub use reference::{Reference, Resolver, without_secret_marks};
pub use sops::decrypted_values;
pub use source::{Origin, Source, has_credentials};
pub use supplier::{
    CLUSTER, GENERATE, OUTPUT, SHARED_NAME, Supplier, TEMPLATE, arguments_of, name_generated, offering_components,
    path_of_item,
};
pub use vars_files::lay_below_vars;

pub const DEFAULT_FILE: &str = "inventory.yaml";

/// The key of the shared variables, which `-e` takes in a component's place.
const SHARED: &str = "vars";

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// With none, [`DEFAULT_FILE`] is read.
    pub files: Vec<PathBuf>,
    /// The arguments of `-e`.
    pub extra: Vec<String>,
    pub vault_password_file: Option<PathBuf>,
    /// The cluster, if it is one of a fleet.
    pub member: Option<fleet::Member>,
}

impl Request {
    pub fn paths(&self) -> Vec<PathBuf> {
        if self.files.is_empty() { vec![DEFAULT_FILE.into()] } else { self.files.clone() }
    }

    /// No inventory was named, and there is none to be found.
    pub fn finds_nothing(&self) -> bool {
        self.files.is_empty() && !Path::new(DEFAULT_FILE).exists()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub name: String,
    pub context: Option<String>,
    pub uid: Option<String>,
    pub platform: Option<Platform>,
    pub record_namespace: String,
    pub revisions: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            name: "platform".into(),
            context: None,
            uid: None,
            platform: None,
            record_namespace: "fitout".into(),
            revisions: 5,
        }
    }
}

/// It holds secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Inventory {
    pub settings: Settings,
    /// The components of the native inventories, in the order written.
    pub entries: Vec<Entry>,
    /// The shared `vars` with `-e` merged in, and their references unresolved.
    pub shared: Option<Node>,
    pub mirrors: Mirrors,
    /// Applied to the entries' `vars` once the types of the variables are known.
    pub assignments: Vec<Assignment>,
    pub ansible: Option<Ansible>,
    pub member: Option<fleet::Member>,
}

impl Inventory {
    pub fn memo(&self) -> Memo {
        fleet::Member::memo_of(self.member.as_ref())
    }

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
    /// What the variables were read from: the inventories, and the arguments of `-e`.
    pub files: Vec<PathBuf>,
    pub extra: Vec<String>,
}

pub fn load(request: &Request) -> Result<Inventory, InputError> {
    if request.finds_nothing() {
        return Err(InputError::new(format!("there is no {DEFAULT_FILE} here"))
            .help("name an inventory with -i, or write one with `fitout init`"));
    }
    let Layers { root, native, ansible_files } = read_layers(request)?;
    let file: InventoryFile = root.typed()?;
    let declared = root.get("components").map_or(&[][..], Node::entries);
    let mut names: Vec<&str> = declared.iter().map(|(name, _)| name.as_str()).collect();
    let is_component = names.contains(&SHARED);
    names.extend(root.get(SHARED).map(|_| SHARED));
    let (mut assignments, mut ansible_extra) = (Vec::new(), Vec::new());
    if let Some(vars) = request.member.as_ref().and_then(|member| member.vars.as_ref()) {
        assignments = Assignment::all_in(vars)?;
    }
    for flag in &request.extra {
        match Assignment::parse(flag, &names)? {
            Some(parsed) => assignments.extend(parsed),
            None => ansible_extra.push(flag.clone()),
        }
    }
    let for_shared: Vec<Assignment> =
        assignments.extract_if(.., |flag| flag.component == SHARED && !is_component).collect();
    Ok(Inventory {
        shared: Some(read_shared(&root, &for_shared)?),
        settings: read_settings(&file, &root)?,
        entries: declared.iter().map(|(name, node)| read_entry(name, node, &native)).collect::<Result<_, _>>()?,
        mirrors: root.get("registries").map(Mirrors::read).transpose()?.unwrap_or_default(),
        assignments,
        member: request.member.clone(),
        ansible: read_ansible(&ansible_files, &ansible_extra, request.vault_password_file.as_deref())?,
    })
}

/// Only what a command needs to find the record.
pub fn settings(request: &Request) -> Result<Settings, InputError> {
    if request.finds_nothing() {
        return Ok(Settings::default());
    }
    let Layers { root, .. } = read_layers(request)?;
    read_settings(&root.typed()?, &root)
}

struct Layers {
    /// The native inventories, merged.
    root: Node,
    native: Vec<Node>,
    ansible_files: Vec<PathBuf>,
}

fn read_layers(request: &Request) -> Result<Layers, InputError> {
    let paths = &request.paths();
    let mut root = Node::of(&Place::file(paths[0].display()), json!({}));
    let (mut native, mut ansible_files) = (Vec::new(), Vec::new());
    let memo = fleet::Member::memo_of(request.member.as_ref());
    for path in paths {
        let Some(layer) = memo.once(&path.to_string_lossy(), || read_native(path))? else {
            ansible_files.push(path.clone());
            continue;
        };
        // A fault of shape is reported in its own file, even if a later one would hide it.
        if !layer.is_null() && !layer.is_map() {
            return Err(InputError::new(format!("an inventory is a map, not {}", layer.sort())).at(layer.place()));
        }
        layers::merge_inventory(&mut root, layer.clone());
        native.push(layer);
    }
    Ok(Layers { root, native, ansible_files })
}

/// None if it is an Ansible inventory.
fn read_native(path: &Path) -> Result<Option<Node>, InputError> {
    let text = if path.is_dir() { String::new() } else { yaml::read(path)? };
    if ansible::is_ansible(path, &text) {
        return Ok(None);
    }
    Node::parse(&text, &path.display().to_string()).map(Some)
}

fn read_entry(name: &str, node: &Node, layers: &[Node]) -> Result<Entry, InputError> {
    let vars = layers.iter().filter_map(|layer| layer.get("components")?.get(name)?.get("vars"));
    Ok(Entry { nulls: vars.flat_map(layers::nulls_in).collect(), ..Entry::read(name, node)? })
}

fn read_shared(root: &Node, assignments: &[Assignment]) -> Result<Node, InputError> {
    let mut shared = root.get(SHARED).cloned().unwrap_or_else(|| root.holding(json!({})));
    for assignment in assignments {
        // A variable may come from `-e` alone, so only what looks like a slip is refused.
        let name = assignment.variable.as_str();
        let mut known = shared.entries().iter().map(|(known, _)| known);
        if shared.get(name).is_none()
            && let Some(meant) = known.find(|known| known.len() > 3 && strsim::osa_distance(known, name) == 1)
        {
            return Err(InputError::unknown("shared variable", name, [meant]).at(assignment.place()));
        }
        assignment.apply(&mut shared, false)?;
    }
    match ["cluster", "outputs"].into_iter().find_map(|name| Some((name, shared.get(name)?))) {
        Some((name, node)) => Err(InputError::new(format!("templates already have the name `{name}`"))
            .at(node.place())
            .help("give the shared variable another")),
        None => Ok(shared),
    }
}

fn read_settings(file: &InventoryFile, root: &Node) -> Result<Settings, InputError> {
    let default = Settings::default();
    let settings = Settings {
        name: file.name.clone().unwrap_or(default.name),
        context: file.context.clone(),
        uid: file.uid.clone(),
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
        files: files.to_vec(),
        extra: extra.to_vec(),
        variables,
    }))
}
