//! The file that `plan --out` writes and `install --plan` follows. `docs/review.md` describes it.
//!
//! It is kept as an artifact of CI, so it holds no secret, and no digest of one but under the user's key.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FieldChange, Verb};

pub const PLAN_FORMAT: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedPlan {
    pub format: u64,
    pub flags: SavedFlags,
    pub clusters: Vec<ClusterPlan>,
    /// A keyed digest of all the rest. Without it, secrets are not pinned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seal: Option<String>,
}

/// The flags that decide what a run does. `-e` is not among them, since it may hold a secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedFlags {
    pub inventory: Vec<String>,
    pub name: Option<String>,
    pub record_namespace: Option<String>,
    pub context: Option<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    pub adopt: bool,
    pub prune: bool,
    pub delete_data: bool,
    pub no_wait: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterPlan {
    /// Random. The record notes it, so that a run that was killed is known for this plan's.
    pub id: String,
    /// Its name in a fleet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub identity: ClusterIdentity,
    pub installation: String,
    pub changes: Vec<SavedChange>,
    pub components: Vec<PinnedComponent>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterIdentity {
    pub server: String,
    /// Of the namespace `kube-system`, if the account may read it.
    pub uid: Option<String>,
}

impl ClusterIdentity {
    /// One cluster can have several addresses, and one address several clusters in turn.
    pub fn is_same(&self, other: &Self) -> bool {
        match (&self.uid, &other.uid) {
            (Some(one), Some(other)) => one == other,
            _ => self.server == other.server,
        }
    }
}

/// A step that writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedChange {
    pub component: String,
    pub action: Verb,
    pub object: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What a `run` or an `exec` starts. The reason says the same, but only for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<SavedCall>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<FieldChange>,
    /// Of the live object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// A keyed digest of the data that a live Secret holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keyed_digest: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedCall {
    pub command: Vec<String>,
    /// As a step's object is named. None for this machine.
    pub pods: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PinnedComponent {
    pub name: String,
    pub pins: Vec<Pin>,
    /// Tasks that are known only after a step, and so are not pinned.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub deferred: BTreeSet<String>,
    /// The objects that those tasks had, and may go on to change or drop.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub carried: BTreeSet<String>,
    /// A keyed digest of each secret that it was given, and of each chart's values.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub keyed_inputs: BTreeSet<String>,
    /// A digest of its files and values, if it has deferred tasks. Nothing else pins what those are made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// The same for its secrets and environment variables, if there is a key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keyed_fingerprint: Option<String>,
}

impl PinnedComponent {
    /// Whether the plan did not know this task. A chart's task `name` becomes `name/…` too, and a component of which
    /// nothing was known may turn out to have any tasks.
    pub fn leaves_open(&self, task: &str) -> bool {
        let whole = task.split('/').next().unwrap_or(task);
        self.deferred.contains(whole) || (!self.deferred.is_empty() && self.pins.is_empty())
    }
}

/// One thing that a component declares, whether or not the plan changes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    pub task: String,
    /// Such as `Deployment/shop/web`.
    pub subject: String,
    /// Of it as it is shown, with secrets hidden.
    pub digest: String,
    /// Of it as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keyed_digest: Option<String>,
    #[serde(default, skip_serializing_if = "Random::is_none")]
    pub random: Random,
    /// As it is shown, if the plan writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Value>,
}

/// What differs from one render to the next, and is left out of a pin's digests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Random {
    pub name: bool,
    /// JSON pointers.
    pub fields: Vec<String>,
    /// The same for it as it is shown, where a new password makes no difference.
    pub shown: Vec<String>,
}

impl Random {
    fn is_none(&self) -> bool {
        *self == Self::default()
    }
}
