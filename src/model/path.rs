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
