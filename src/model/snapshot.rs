//! What was read from the cluster before planning.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::{Key, Stakes};

/// The `kind` of an object of which only the metadata is held.
pub const METADATA_ONLY: &str = "PartialObjectMetadata";

#[derive(Debug, Default)]
pub struct Snapshot {
    /// An object whose metadata proves it unchanged, and of which nothing else matters, may be [`METADATA_ONLY`].
    pub live: HashMap<Key, Arc<Value>>,
    /// Objects that could not be read, and why. Any other that is not in `live` is absent.
    pub unreadable: BTreeMap<Key, String>,
    /// Workloads whose replica count an autoscaler sets.
    pub autoscaled: HashSet<Key>,
    pub stakes: Stakes,
    pub related: Related,
}

/// Objects that nobody declares, and that tell about those that are declared: an operator's CSV, say.
#[derive(Debug, Default)]
pub struct Related(pub HashMap<Key, Result<Vec<Value>, String>>);

impl Related {
    /// The key that stands for all objects of a kind in a namespace.
    pub fn every(group: &str, kind: &str, namespace: &str) -> Key {
        Key::new(group, kind, namespace, "")
    }

    pub fn get(&self, key: &Key) -> &[Value] {
        self.0.get(key).and_then(|found| found.as_deref().ok()).unwrap_or_default()
    }

    pub fn unreadable(&self, key: &Key) -> Option<&String> {
        self.0.get(key)?.as_ref().err()
    }
}
