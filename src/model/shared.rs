//! What fitout remembers of the fields that it shares with others. These types are stored in clusters: see
//! `docs/record.md`. Each map is by a field's path, as a plan prints it, and is nearly always empty.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shared {
    /// A digest of what the server stored, where that was not what the manifest said.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub respelt: BTreeMap<String, String>,
    /// What the write left as someone else had set it, and the controller that had, if it has a name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub left: BTreeMap<String, Option<String>>,
    /// The drift that the write put back, unless a person had made it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mended: BTreeMap<String, Mend>,
    /// By key, a digest of each generated value that someone had rotated. A chart's `lookup` puts it in the next
    /// manifest, and it must not pass for fitout's own then: a rollback would undo it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rotated: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mend {
    pub controller: Option<String>,
    /// A digest of the value that was replaced.
    pub found: String,
    /// How many writes in a row have replaced that same value.
    pub times: u32,
}
