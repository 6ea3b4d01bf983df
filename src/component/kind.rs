//! The types of variables, and how what a user wrote becomes a value of one.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::{InputError, parse_duration};
use crate::template::jinja::{self, read_bool};
use crate::yaml::{self, Content, Node};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Type")]
pub enum Kind {
    /// Text, exactly as it was typed.
    #[default]
    String,
    Bool,
    Int,
    /// Such as `30s` or `1m30s`; a bare number is seconds.
    Duration,
    /// A file or folder, relative to the file that names it.
    Path,
    List,
    Map,
    /// A map whose values are text, as they were typed.
    Labels,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What a variable's value must be.
#[derive(Clone)]
pub struct Rule {
    pub kind: Kind,
    /// Empty allows any value.
    pub choices: Vec<String>,
}

impl Rule {
    pub fn read(&self, node: &Node) -> Result<Value, InputError> {
        let value = self.kind.read(node)?;
        let chosen = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let mut texts = chosen.iter().filter(|value| !value.is_null()).map(jinja::print);
        match texts.find(|text| !self.choices.is_empty() && !self.choices.contains(text)) {
            Some(text) => Err(InputError::unknown("choice", &text, &self.choices).at(node.place())),
            None => Ok(value),
        }
    }
}

impl Kind {
    pub fn is_text(self) -> bool {
        matches!(self, Self::String | Self::Path)
    }

    /// A default as people should see it: typed if it is a literal, else as it was written.
    pub fn shown(self, node: &Node) -> Value {
        self.read(node).unwrap_or_else(|_| node.to_value())
    }

    /// No error quotes the value, which may be secret.
    pub fn read(self, node: &Node) -> Result<Value, InputError> {
        if node.is_null() {
            return Ok(Value::Null);
        }
        let text = node.text();
        let value = match (self, &node.content) {
            (Self::String | Self::Path, _) => text.map(Value::from),
            (Self::Bool, _) => text.and_then(read_bool).map(Value::from),
            (Self::Int, _) => text.and_then(|text| read_int(text.trim())).map(Value::from),
            (Self::Duration, _) => text.and_then(|text| read_duration(text.trim())).map(Value::from),
            (Self::List, Content::List(_)) | (Self::Map, Content::Map(_)) => Some(node.to_value()),
            (Self::Labels, Content::Map(entries)) => Some(read_labels(entries)?),
            (Self::Labels, _) => text.and_then(read_selector),
            (Self::List | Self::Map, _) => None,
        };
        value.ok_or_else(|| self.mismatch(node))
    }

    /// In an INI inventory, a list or map that is not a Python literal is left as text.
    pub fn parse_ansible(self, node: Node) -> Node {
        let parsed = match (self, node.text().map(str::trim)) {
            (Self::List | Self::Map | Self::Labels, Some(text)) if text.starts_with(['{', '[']) => {
                yaml::parse(text).ok()
            }
            (Self::List, Some(text)) => Some(text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()),
            (Self::Map, Some(text)) => read_selector(text),
            _ => None,
        };
        parsed.map(|value| node.holding(value)).unwrap_or(node)
    }

    fn mismatch(self, node: &Node) -> InputError {
        let expected = match self {
            Self::String => "text",
            Self::Bool => "true or false",
            Self::Int => "a whole number",
            Self::Duration => "a duration such as 30s, 5m or 1h",
            Self::Path => "a path",
            Self::List => "a list",
            Self::Map | Self::Labels => "a map",
        };
        let error = InputError::new(format!("expected {expected}, found {}", node.sort())).at(node.place());
        match (self, &node.content) {
            (Self::String, Content::Map(_) | Content::List(_)) => {
                error.help("quote it, start a block of lines with `|`, or write {$file: PATH}")
            }
            _ => error,
        }
    }
}

/// Decimal even with a leading zero, since `08` is eight to anyone who writes it; `0o644` is octal.
fn read_int(text: &str) -> Option<i64> {
    text.replace('_', "").parse().ok().or_else(|| yaml::number(text)?.as_i64())
}

fn read_duration(text: &str) -> Option<String> {
    parse_duration(text).ok()?;
    Some(if text.parse::<f64>().is_ok() { format!("{text}s") } else { text.to_owned() })
}

fn read_labels(entries: &[(String, Node)]) -> Result<Value, InputError> {
    let mut labels = Map::new();
    for (key, node) in entries.iter().filter(|(_, node)| !node.is_null()) {
        let text = node.text().ok_or_else(|| {
            InputError::new(format!("the label `{key}` must be text, not {}", node.sort()))
                .at(node.place())
                .help("with -e, write a dot within a key as `\\.`")
        })?;
        // Python spells its bools with a capital, and no label that is meant to match does.
        let is_bool = matches!(node.content, Content::Plain(_)) && matches!(text, "True" | "False");
        labels.insert(key.clone(), if is_bool { text.to_lowercase() } else { text.to_owned() }.into());
    }
    Ok(labels.into())
}

/// `a=b,c=d`, as kubectl's `--selector` takes it.
fn read_selector(text: &str) -> Option<Value> {
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| pair.split_once('='));
    pairs.map(|pair| pair.map(|(key, value)| (key.trim(), value.trim()))).collect()
}
