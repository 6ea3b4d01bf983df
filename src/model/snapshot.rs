//! What was read from the cluster before planning.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::{Fields, Key};

/// The `kind` of an object of which only the metadata was read.
pub const METADATA_ONLY: &str = "PartialObjectMetadata";

#[derive(Debug, Default)]
pub struct Snapshot {
    /// A bulky object whose metadata proves it unchanged is [`METADATA_ONLY`].
    pub live: HashMap<Key, Arc<Value>>,
    /// Objects that could not be read, and why. Any other that is not in `live` is absent.
    pub unreadable: BTreeMap<Key, String>,
    /// Workloads whose replica count an autoscaler sets.
    pub autoscaled: HashSet<Key>,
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
