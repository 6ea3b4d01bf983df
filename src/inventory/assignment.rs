//! `-e` in its native form, which sets one variable of one component.

use std::path::Path;

use serde_json::Value;

use super::dotted::split;
use super::layers::merge;
use crate::model::{InputError, Place};
use crate::yaml::{self, Content, Dialect, Node};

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
        Self::all_in(&Node::parse(&text, &file)?).map(Some)
    }

    /// From a map of components to their variables, or of dotted names to values.
    pub(super) fn all_in(root: &Node) -> Result<Vec<Self>, InputError> {
        let mut assignments = Vec::new();
        for (key, node) in root.entries() {
            let mut add = |names, node: &Node| {
                let assignment = Self::new(names, Assigned::Parsed(node.clone()));
                assignments.push(assignment.map_err(|error| InputError { place: Some(node.place()), ..error })?);
                Ok::<_, InputError>(())
            };
            match &node.content {
                Content::Map(vars) if !key.contains('.') => {
                    vars.iter().try_for_each(|(name, node)| add(vec![key.clone(), name.clone()], node))?
                }
                _ => add(split(key), node)?,
            }
        }
        Ok(assignments)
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

    /// Whether its value may hold the reference `kind`.
    pub fn mentions(&self, kind: &str) -> bool {
        self.keys.iter().any(|key| key == kind)
            || match &self.value {
                Assigned::Text(text) => text.contains(kind),
                Assigned::Parsed(node) => node.holds_key(kind),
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
