//! One component as the inventory declares it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::file::{EntryFile, Match, Namespace, OverrideFile};
use super::source::Source;
use crate::kube::names;
use crate::model::{InputError, Place, parse_duration};
use crate::yaml::{Node, TextOr};

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    /// Its part of the merged inventory, which knows where each key was written.
    pub node: Node,
    /// `None` for a built-in component.
    pub source: Option<Source>,
    /// Set once a [`Source::Remote`] has been fetched.
    pub fetched: Option<Fetched>,
    pub enabled: Option<bool>,
    /// `installed: false`. It is then not enabled either.
    pub is_gone: bool,
    pub namespace: Option<Namespace>,
    pub needs: Vec<String>,
    pub tags: Vec<String>,
    /// A map, as it was typed and with its references unresolved.
    pub vars: Node,
    /// Each a path, in a node that knows what it is relative to.
    pub vars_files: Vec<Node>,
    /// Where the `vars` of any layer had a null, which the merge may since have used up.
    pub nulls: Vec<Null>,
    pub timeout: Option<Duration>,
    pub roll_on_config: bool,
    pub allow_run: bool,
    pub overrides: Vec<Override>,
}

#[derive(Clone, Debug)]
pub struct Fetched {
    /// Its files may name nothing outside this folder.
    pub root: PathBuf,
    /// For people, such as `v3 (1a2b3c4d5e6f)`.
    pub version: String,
}

#[derive(Clone, Debug)]
pub struct Null {
    pub path: Vec<String>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Override {
    pub place: Place,
    pub matches: Match,
    /// A merge patch. Its references are resolved when its component is selected.
    pub patch: Option<Node>,
    pub merge_keys: BTreeMap<String, String>,
    /// A list of operations, whose references are resolved likewise.
    pub json_patch: Option<Node>,
    pub ignore: Vec<String>,
    pub ignore_managers: Vec<String>,
    pub annotations: BTreeMap<String, String>,
    pub drop: bool,
}

impl Entry {
    /// A built-in component that no native inventory mentions.
    pub fn bare(name: &str, place: &Place) -> Self {
        let node = Node::of(place, Value::Object(Default::default()));
        Self {
            name: name.to_owned(),
            source: None,
            fetched: None,
            enabled: None,
            is_gone: false,
            namespace: None,
            needs: Vec::new(),
            tags: Vec::new(),
            vars: node.clone(),
            vars_files: Vec::new(),
            nulls: Vec::new(),
            timeout: None,
            roll_on_config: true,
            allow_run: false,
            overrides: Vec::new(),
            node,
        }
    }

    pub(super) fn read(name: &str, node: &Node) -> Result<Self, InputError> {
        names::check_component(name).map_err(|error| error.at(node.place()))?;
        let file: EntryFile = node.typed()?;
        let bare = Self::bare(name, &node.place());
        let list = |list: Option<TextOr<Vec<String>>>| list.map(|list| list.as_slice().to_vec()).unwrap_or_default();
        let overrides = file.overrides.into_iter().flatten().zip(node.get("overrides").map_or(&[][..], Node::items));
        let timeout = file.timeout.as_deref().map(parse_duration).transpose();
        let is_gone = file.installed == Some(false);
        Ok(Self {
            source: file.source.and(node.get("source")).map(Source::read).transpose()?,
            enabled: if is_gone { Some(false) } else { file.enabled },
            is_gone,
            vars_files: node.get("vars_files").map_or(&[][..], Node::items).to_vec(),
            timeout: timeout.map_err(|error| error.at(node.place_of(&["timeout"])))?,
            allow_run: file.allow_run.unwrap_or(false),
            roll_on_config: file.roll_on_config.unwrap_or(true),
            namespace: file
                .namespace
                .map(namespace)
                .transpose()
                .map_err(|error| error.at(node.place_of(&["namespace"])))?,
            needs: list(file.needs),
            tags: list(file.tags),
            vars: node.get("vars").filter(|vars| !vars.is_null()).cloned().unwrap_or(bare.vars),
            overrides: overrides.map(|(file, node)| read_override(file, node)).collect::<Result<_, _>>()?,
            node: node.clone(),
            ..bare
        })
    }

    /// Whether its files come from a URL, a git repository or a registry, and so are someone else's.
    pub fn is_fetched(&self) -> bool {
        self.fetched.is_some()
    }

    pub fn place(&self, key: &str) -> Place {
        self.node.place_of(&[key])
    }

    pub fn namespace_name(&self) -> Option<&str> {
        self.namespace.as_ref().map(|namespace| namespace.name.as_str())
    }
}

fn namespace(file: TextOr<Namespace>) -> Result<Namespace, InputError> {
    let namespace = match file {
        TextOr::Text(name) => Namespace { name, ..Namespace::default() },
        TextOr::Full(namespace) => namespace,
    };
    names::check_label("namespace", &namespace.name).map(|()| namespace)
}

fn read_override(file: OverrideFile, node: &Node) -> Result<Override, InputError> {
    let changes = file.patch.is_some()
        || file.json_patch.is_some()
        || !file.ignore.is_empty()
        || !file.ignore_managers.is_empty()
        || !file.annotations.is_empty();
    if changes && file.drop {
        return Err(InputError::new("this override both drops its objects and changes them")
            .at(node.place())
            .help("with `drop`, give only `match`"));
    }
    if !changes && !file.drop {
        return Err(InputError::new("this override changes nothing")
            .at(node.place())
            .help("give it a `patch`, `json_patch`, `ignore`, `ignore_managers`, `annotations` or `drop`"));
    }
    if let Some(pointer) = file.ignore.iter().find(|pointer| !pointer.starts_with('/')) {
        return Err(InputError::new(format!("`{pointer}` is not a JSON pointer"))
            .at(node.place_of(&["ignore"]))
            .help("write it as /spec/replicas"));
    }
    Ok(Override {
        place: node.place(),
        matches: file.matches,
        patch: file.patch.and(node.get("patch")).cloned(),
        merge_keys: file.merge_keys,
        json_patch: file.json_patch.and(node.get("json_patch")).cloned(),
        ignore: file.ignore,
        ignore_managers: file.ignore_managers,
        annotations: file.annotations,
        drop: file.drop,
    })
}
