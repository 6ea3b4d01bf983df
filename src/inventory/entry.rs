//! One component as the inventory declares it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::file::{Chart, EntryFile, Match, Namespace, OverrideFile};
use crate::kube::names;
use crate::model::{InputError, Place};
use crate::yaml::{Node, TextOr};

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    /// Its part of the merged inventory, which knows where each key was written.
    pub node: Node,
    /// `None` for a built-in component.
    pub source: Option<Source>,
    pub enabled: Option<bool>,
    pub namespace: Option<Namespace>,
    pub needs: Vec<String>,
    pub tags: Vec<String>,
    /// A map, as it was typed and with its references unresolved.
    pub vars: Node,
    pub overrides: Vec<Override>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Path(PathBuf),
    Chart(Chart),
}

#[derive(Clone, Debug)]
pub struct Override {
    pub place: Place,
    pub matches: Match,
    /// A merge patch. Its references are resolved when its component is selected.
    pub patch: Option<Node>,
    pub ignore: Vec<String>,
    pub ignore_managers: Vec<String>,
    pub annotations: BTreeMap<String, String>,
}

impl Entry {
    /// A built-in component that no native inventory mentions.
    pub fn bare(name: &str, place: &Place) -> Self {
        let node = Node::of(place, Value::Object(Default::default()));
        Self {
            name: name.to_owned(),
            source: None,
            enabled: None,
            namespace: None,
            needs: Vec::new(),
            tags: Vec::new(),
            vars: node.clone(),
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
        Ok(Self {
            source: file.source.zip(node.get("source")).map(|(file, node)| source(file, node)).transpose()?,
            enabled: file.enabled,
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
            name: bare.name,
        })
    }

    pub fn place(&self, key: &str) -> Place {
        self.node.place_of(&[key])
    }

    pub fn namespace_name(&self) -> Option<&str> {
        self.namespace.as_ref().map(|namespace| namespace.name.as_str())
    }
}

fn source(file: TextOr<Chart>, node: &Node) -> Result<Source, InputError> {
    match file {
        TextOr::Text(path) if path.is_empty() => Err(InputError::new("`source` is empty").at(node.place())),
        TextOr::Text(chart) if chart.starts_with("oci://") => Ok(Source::Chart(Chart { chart, ..Chart::default() })),
        TextOr::Text(url) if url.contains("://") => Err(InputError::new("a `source` cannot be a URL")
            .at(node.place())
            .help("download it beside the inventory; for a chart, write {chart: NAME, repo: URL, version: VERSION}")),
        TextOr::Text(path) => Ok(Source::Path(node.path(&path))),
        TextOr::Full(chart) => {
            Ok(Source::Chart(Chart { folder: node.get("chart").unwrap_or(node).folder().to_owned(), ..chart }))
        }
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
    if file.patch.is_none() && file.ignore.is_empty() && file.ignore_managers.is_empty() && file.annotations.is_empty()
    {
        return Err(InputError::new("this override changes nothing")
            .at(node.place())
            .help("give it a `patch`, `ignore`, `ignore_managers` or `annotations`"));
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
        ignore: file.ignore,
        ignore_managers: file.ignore_managers,
        annotations: file.annotations,
    })
}
