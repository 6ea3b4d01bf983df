//! What was read from the cluster before planning.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::{Key, Stakes};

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
    pub stakes: Stakes,
}
