//! What fitout remembers of its edits. These types are stored in clusters: see `docs/record.md`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fields, Key, Segment};

/// One field that an edit has set, and what it held before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EditedField {
    pub component: String,
    pub api_version: String,
    pub key: Key,
    /// None until an object that the edit makes is seen, and in a record from before UIDs were kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    pub document: Option<String>,
    /// Set if a JSON patch has changed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<PatchId>,
    pub path: Vec<Segment>,
    /// In this and the next two, null means absent.
    pub value: Value,
    pub prior: Value,
    /// As the server held it after the last confirmed write.
    pub stored: Value,
    /// Whether `stored` is the server's form of `value`.
    pub confirmed: bool,
    /// How many segments of the path existed; empty parents beyond them go with the field.
    pub found: usize,
    pub made: Made,
}

impl EditedField {
    /// Whether it is about this object, and not an earlier one of that name. `live` is null if there is none.
    pub fn is_on(&self, live: &Value) -> bool {
        match &self.uid {
            Some(uid) => uid == live.uid(),
            None => !live.is_null() || (self.made == Made::Object && !self.confirmed),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchId {
    pub task: String,
    /// Of the operations.
    pub digest: String,
}

/// What an edit had to make before it could set a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Made {
    Nothing,
    Document,
    Object,
}
