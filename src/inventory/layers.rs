//! How later inventories and `-e` merge into earlier ones.

use std::path::Path;

use serde_json::Value;

use super::reference::is_reference;
use crate::model::{InputError, Place};
use crate::yaml::{self, Content, Dialect, Node};

/// Lays one inventory over another.
pub fn merge_inventory(base: &mut Node, mut layer: Node) {
    // A bare `poolboy:` declares a component, and a bare `vars:` says nothing; neither unsets.
    let fill = |node: &mut Node| {
        if node.is_null() {
            node.content = Content::Map(Vec::new());
        }
    };
    fill(&mut layer);
    for components in children(&mut layer, Some("components")) {
        fill(components);
        for entry in children(components, None) {
            fill(entry);
            children(entry, Some("vars")).for_each(fill);
        }
    }
    merge(base, layer);
}

fn children<'a>(node: &'a mut Node, only: Option<&'a str>) -> impl Iterator<Item = &'a mut Node> {
    let entries = match &mut node.content {
        Content::Map(entries) => entries.as_mut_slice(),
        _ => &mut [],
    };
    entries.iter_mut().filter(move |(key, _)| only.is_none_or(|only| only == key)).map(|(_, node)| node)
}

/// Maps merge deeply, and anything else replaces. A null removes an earlier value; with none to
/// remove it stays, because a chart's values give it a meaning.
fn merge(base: &mut Node, layer: Node) {
    let whole = is_reference(base) || is_reference(&layer);
    match (&mut base.content, layer.content) {
        (Content::Map(old), Content::Map(new)) if !whole => {
            let mut all: indexmap::IndexMap<String, Node> = old.drain(..).collect();
            for (key, node) in new {
                match all.get_mut(&key) {
                    Some(earlier) if node.is_null() && !earlier.is_null() => drop(all.shift_remove(&key)),
                    Some(earlier) => merge(earlier, node),
                    None => drop(all.insert(key, node)),
                }
            }
            old.extend(all);
        }
        (_, content) => *base = Node { content, ..layer },
    }
}

/// `-e component.variable=value`, or one key of `-e @file`.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub component: String,
    pub variable: String,
    /// Keys within the variable, if it is a map.
    keys: Vec<String>,
    value: Assigned,
}

#[derive(Clone, Debug)]
enum Assigned {
    /// How to read it depends on the variable's type.
    Text(String),
    Parsed(Node),
}

impl Assignment {
    /// `None` if the flag is in Ansible's form. `components` are those of the native inventories.
    pub(super) fn parse(flag: &str, components: &[&str]) -> Result<Option<Vec<Self>>, InputError> {
        if let Some(path) = flag.strip_prefix('@') {
            return Self::parse_file(Path::new(path), components);
        }
        match flag.split_once('=') {
            _ if flag.trim_start().starts_with('{') => Ok(None),
            Some((name, _)) if !name.contains('.') => Ok(None),
            Some((name, text)) => Ok(Some(vec![Self::new(split(name), Assigned::Text(text.to_owned()))?])),
            None => Err(InputError::new("an `-e` has no `=`").help("write -e component.variable=value, or -e @file")),
        }
    }

    fn parse_file(path: &Path, components: &[&str]) -> Result<Option<Vec<Self>>, InputError> {
        let (text, file) = (yaml::read(path)?, path.display().to_string());
        let is_native = |(key, _): &(String, Node)| key.contains('.') || components.contains(&key.as_str());
        // Ansible's dialect admits more. If even that fails, the file's reader there says why.
        if !Node::parse_as(Dialect::Ansible, &text, &file).is_ok_and(|root| root.entries().iter().any(is_native)) {
            return Ok(None);
        }
        let root = Node::parse(&text, &file)?;
        let mut assignments = Vec::new();
        for (key, node) in root.entries() {
            let mut add = |names, node: &Node| {
                let assignment = Self::new(names, Assigned::Parsed(node.clone()));
                assignment
                    .map(|it| assignments.push(it))
                    .map_err(|error| InputError { place: Some(node.place()), ..error })
            };
            match &node.content {
                Content::Map(vars) if !key.contains('.') => {
                    vars.iter().try_for_each(|(name, node)| add(vec![key.clone(), name.clone()], node))?
                }
                _ => add(split(key), node)?,
            }
        }
        Ok(Some(assignments))
    }

    fn new(names: Vec<String>, value: Assigned) -> Result<Self, InputError> {
        match names.as_slice() {
            [component, variable, keys @ ..] if names.len() < yaml::MAX_DEPTH && !names.contains(&String::new()) => {
                Ok(Self { component: component.clone(), variable: variable.clone(), keys: keys.to_vec(), value })
            }
            _ => Err(InputError::new(format!("`{}` is not of the form component.variable", names.join(".")))
                .at(Place::file("-e"))),
        }
    }

    pub fn place(&self) -> Place {
        match &self.value {
            Assigned::Text(_) => Place::file("-e"),
            Assigned::Parsed(node) => node.place(),
        }
    }

    /// Merges it into a component's `vars`. A variable that `is_text` takes it as it was typed.
    pub fn apply(&self, vars: &mut Node, is_text: bool) -> Result<(), InputError> {
        let value = match &self.value {
            Assigned::Parsed(node) => node.clone(),
            Assigned::Text(text) => self.read(text, is_text && self.keys.is_empty())?,
        };
        let path = std::iter::once(&self.variable).chain(&self.keys);
        let wrap =
            |inner: Node, key: &String| Node { content: Content::Map(vec![(key.clone(), inner.clone())]), ..inner };
        merge(vars, path.rev().fold(value, wrap));
        Ok(())
    }

    fn read(&self, text: &str, is_text: bool) -> Result<Node, InputError> {
        let flag = Node::of(&self.place(), Value::Null);
        if text.starts_with("{$") || (!is_text && text.starts_with(['{', '[', '"', '\''])) {
            let name = format!("{}.{}", self.component, self.variable);
            let parsed = Node::parse(text, "-e")
                .map_err(|error| InputError { place: Some(self.place()), ..error.within(name) })?;
            return Ok(Node { line: 0, ..parsed });
        }
        // The tag 1.10 must not become 1.1.
        let as_typed = text.is_empty() || yaml::is_respelt(text) || (is_text && text != "null");
        Ok(flag.with(if as_typed { Content::Text(text.to_owned()) } else { Content::Plain(text.to_owned()) }))
    }
}

/// Splits at dots; `\.` is a dot within a key.
pub(super) fn split(dotted: &str) -> Vec<String> {
    dotted.replace("\\.", "\0").split('.').map(|key| key.replace('\0', ".")).collect()
}
