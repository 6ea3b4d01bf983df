//! A parsed value that still knows how it was written, and where.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::scalar;
use crate::model::{InputError, Place};

#[derive(Clone, Debug)]
pub struct Node {
    pub file: Arc<str>,
    /// For a map's value, the line of its key. Zero for what came from a flag.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// An unquoted scalar. Whether `004` is a number or text is for its reader to say.
    Plain(String),
    Text(String),
    List(Vec<Node>),
    /// In the order written; no key comes twice.
    Map(Vec<(String, Node)>),
}

impl Node {
    /// A value that was not parsed here, said to be at `place`.
    pub fn of(place: &Place, value: Value) -> Self {
        let content = Content::Plain(String::new());
        Self { file: place.file.as_str().into(), line: place.line.unwrap_or(0), content }.holding(value)
    }

    /// Another value at this node's place.
    pub fn holding(&self, value: Value) -> Self {
        self.with(match value {
            Value::String(text) => Content::Text(text),
            Value::Array(items) => Content::List(items.into_iter().map(|item| self.holding(item)).collect()),
            Value::Object(map) => Content::Map(map.into_iter().map(|(key, item)| (key, self.holding(item))).collect()),
            scalar => Content::Plain(scalar.to_string()),
        })
    }

    pub fn with(&self, content: Content) -> Self {
        Self { file: self.file.clone(), line: self.line, content }
    }

    pub fn place(&self) -> Place {
        Place { file: self.file.to_string(), line: (self.line > 0).then_some(self.line) }
    }

    /// What a path in this node is relative to.
    pub fn folder(&self) -> &Path {
        Path::new(&*self.file).parent().unwrap_or(Path::new(""))
    }

    /// Where a path that is written in this node leads.
    pub fn path(&self, written: &str) -> PathBuf {
        // Collecting the parts drops each `./`, which would clutter every message.
        let path: PathBuf = self.folder().join(written).components().collect();
        path.strip_prefix(".").ok().filter(|rest| *rest != Path::new("")).map_or_else(|| path.clone(), Path::to_owned)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Plain(text) if scalar::is_null(text))
    }

    /// A scalar as it was typed, unless it is null.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Plain(text) | Content::Text(text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// Empty unless it is a map.
    pub fn entries(&self) -> &[(String, Node)] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    /// Empty unless it is a list.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    /// Whether a map at any depth has this key.
    pub fn holds_key(&self, key: &str) -> bool {
        self.entries().iter().any(|(name, node)| name == key || node.holds_key(key))
            || self.items().iter().any(|item| item.holds_key(key))
    }

    /// The same without these keys, if it is a map.
    pub fn without(&self, keys: &[&str]) -> Self {
        let mut rest = self.clone();
        if let Content::Map(entries) = &mut rest.content {
            entries.retain(|(key, _)| !keys.contains(&key.as_str()));
        }
        rest
    }

    /// Refuses a key that is not `known`. `what` says what the keys are.
    pub fn check_keys<S: AsRef<str>>(&self, what: &str, known: &[S]) -> Result<(), InputError> {
        match self.entries().iter().find(|(key, _)| !known.iter().any(|known| known.as_ref() == key)) {
            Some((key, node)) => Err(InputError::unknown(what, key, known).at(node.place())),
            None => Ok(()),
        }
    }

    /// The place of the value at `path`, or of as much of the path as exists.
    pub fn place_of(&self, path: &[&str]) -> Place {
        match path.split_first().and_then(|(key, rest)| Some((self.get(key)?, rest))) {
            Some((node, rest)) => node.place_of(rest),
            None => self.place(),
        }
    }

    /// What sort of value it is, for a message that must not quote it.
    pub fn sort(&self) -> &'static str {
        match &self.content {
            Content::Plain(text) => match scalar::resolve(text) {
                Some(Value::Null) => "nothing",
                Some(Value::Bool(_)) => "a bool",
                Some(_) => "a number",
                None => "text",
            },
            Content::Text(_) => "text",
            Content::List(_) => "a list",
            Content::Map(_) => "a map",
        }
    }

    pub fn into_value(self) -> Value {
        match self.content {
            Content::Plain(text) => scalar::resolve(&text).unwrap_or(Value::String(text)),
            Content::Text(text) => Value::String(text),
            Content::List(items) => items.into_iter().map(Self::into_value).collect(),
            Content::Map(entries) => {
                let mut map = serde_json::Map::new();
                for (key, node) in entries {
                    map.insert(key, node.into_value());
                }
                Value::Object(map)
            }
        }
    }

    pub fn to_value(&self) -> Value {
        self.clone().into_value()
    }
}
