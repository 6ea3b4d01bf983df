//! What would be lost with the objects that a plan may delete.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fields, Key};

#[derive(Debug, Default)]
pub struct Stakes {
    /// What each Namespace or CRD that might be deleted holds.
    pub contents: HashMap<Key, Census>,
    /// By namespace, what could hold data and be owned by an object that might be deleted.
    pub ownable: HashMap<String, Census>,
}

#[derive(Clone, Debug, Default)]
pub struct Census {
    pub residents: Vec<Resident>,
    /// Kinds or API versions that could not be listed.
    pub unlisted: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Resident {
    pub key: Key,
    /// An object with nothing but its `metadata`.
    pub object: Value,
}

impl Resident {
    pub fn owners(&self) -> &[Value] {
        self.object.items("/metadata/ownerReferences")
    }
}

/// What bears on an object's deletion, and can no longer be read from the cluster when that time comes. It is
/// stored in the object's receipt: see `docs/record.md`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ties {
    /// It bore a mark of the platform when it was adopted, which the adoption may have taken off.
    pub of_platform: bool,
    /// The tool that it was adopted from, if that tool's marks stayed on it.
    pub former_claimant: Option<String>,
    /// For a Secret, the claims whose data it may be needed to open.
    pub opens: BTreeSet<Key>,
}

impl Ties {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
