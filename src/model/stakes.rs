//! What would be lost with the objects that a plan may delete.

use std::collections::HashMap;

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
