//! The way to one field of an object.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Segment {
    Field(String),
    /// The list item whose `key` field has this value.
    Item {
        key: String,
        value: Value,
    },
}

impl Segment {
    /// The item at this index of a list that has no key.
    pub fn position(index: usize) -> Self {
        Self::Item { key: String::new(), value: index.into() }
    }

    pub fn is_position(&self) -> bool {
        self.index().is_some()
    }

    pub fn index(&self) -> Option<usize> {
        match self {
            Self::Item { key, value } if key.is_empty() => usize::try_from(value.as_u64()?).ok(),
            _ => None,
        }
    }

    pub fn field_name(&self) -> Option<&str> {
        match self {
            Self::Field(name) => Some(name),
            Self::Item { .. } => None,
        }
    }
}
