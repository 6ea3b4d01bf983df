//! What would be lost with the objects that a plan may delete.
//!
//! `run::survey` reads it, once for a plan and again for each deletion, and `policy::deletion` judges it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fields, Key};

#[derive(Debug, Default)]
pub struct Stakes {
    /// What each Namespace or CRD that might be deleted holds.
    pub contents: HashMap<Key, Census>,
    /// By an owner's UID, the objects that name it in their `ownerReferences`.
    pub dependents: HashMap<String, Vec<Arc<Resident>>>,
    /// By namespace, a kind without which `dependents` may lack data. The empty name stands for the whole cluster.
    pub unlisted: HashMap<String, String>,
    /// The claims beside the objects. Only a plan reads them.
    pub claims: BTreeMap<Key, Arc<Resident>>,
}

#[derive(Clone, Debug, Default)]
pub struct Census {
    pub residents: Vec<Arc<Resident>>,
    /// The UIDs of the residents that unrelated namespaces hold too, alike in name and content.
    pub copies: HashSet<String>,
    /// Kinds or API versions that could not be listed.
    pub unlisted: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Resident {
    pub key: Key,
    /// An object with nothing but its `apiVersion` and `metadata`.
    pub object: Value,
}

impl Resident {
    pub fn uid(&self) -> &str {
        self.object.uid()
    }

    pub fn owners(&self) -> &[Value] {
        self.object.items("/metadata/ownerReferences")
    }

    /// The reference to the owner that makes and tends it.
    pub fn controller(&self) -> Option<&Value> {
        self.owners().iter().find(|owner| owner["controller"] == true)
    }

    pub fn has_finalizer(&self) -> bool {
        !self.object.items("/metadata/finalizers").is_empty()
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
