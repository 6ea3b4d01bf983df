//! What fitout remembers of an installation. These types are stored in clusters: see `docs/record.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{EditedField, Fields, HookPhase, Key, Memory, Object, RevisionInfo, Shared, Target, Ties, hook_digest};

/// The label that every object of an installation carries; its value is the installation's ID.
pub const STAMP: &str = "fitout.dev/installation";
/// The label on the Secrets that hold a record; its value is the installation's ID.
pub const RECORD_OF: &str = "fitout.dev/record-of";
/// A counter on a pod template, raised when configuration that its pods use changes.
pub const ROLL: &str = "fitout.dev/config-revision";
/// The field manager of every write but the next.
pub const MANAGER: &str = "fitout";
/// The manager of a merge that prepares an apply. While it holds fields, they are still to pass to [`MANAGER`].
pub const INTERIM_MANAGER: &str = "fitout-interim";

#[derive(Clone, Debug)]
pub struct Installation {
    pub name: String,
    pub record_namespace: String,
    /// Follows from the two above, so that an installation knows its objects even without its record.
    pub id: String,
}

impl Installation {
    pub fn has_stamped(&self, live: &Value) -> bool {
        live.label(STAMP) == Some(&self.id)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Oldest first.
    pub revisions: Vec<RevisionInfo>,
    /// The newest revision's target.
    pub current: Target,
    pub ledger: Ledger,
}

impl Record {
    pub fn with_ledger(&self, ledger: Ledger) -> Self {
        Self { revisions: self.revisions.clone(), current: self.current.clone(), ledger }
    }

    /// A component that has gone runs its programs anew if it returns. Its generated values stay for as long as
    /// anything of it is kept, since they may be what opens that data.
    pub fn forget_departed(&mut self) {
        let owners: BTreeSet<String> = self.ledger.components().map(String::from).collect();
        self.ledger.memory.retain(|name, memory| {
            if self.current.component(name).is_some() {
                return true;
            }
            memory.programs.clear();
            owners.contains(name)
        });
    }
}

/// Everything that an installation owns. An entry leaves only when confirmed gone or released.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub objects: BTreeMap<Key, Receipt>,
    pub edits: Vec<EditedField>,
    /// Secrets of earlier revisions that the cluster may still hold, and so must still be masked.
    pub retired_secrets: BTreeSet<String>,
    /// For each component, the revision that last changed it.
    pub changed_in: BTreeMap<String, u64>,
    /// A fleet has installed here, so every run must keep the cluster's attestation true.
    pub is_attested: bool,
    /// By component.
    pub memory: BTreeMap<String, Memory>,
}

impl Ledger {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.edits.is_empty()
    }

    /// The components that own something, with repeats.
    pub fn components(&self) -> impl Iterator<Item = &str> {
        let objects = self.objects.values().map(|receipt| receipt.component.as_str());
        objects.chain(self.edits.iter().map(|field| field.component.as_str()))
    }
}

/// `O` is how a manifest is held: in full in memory, and by reference where it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt<O = Object> {
    pub component: String,
    pub origin: Origin,
    /// None until a creation is confirmed, and once a hook is cleaned up. The object is then ours only if it carries our
    /// stamp.
    pub uid: Option<String>,
    /// The last write that the server confirmed. It is most of a receipt, and a run holds several copies of the ledger.
    pub applied: Option<Arc<Applied<O>>>,
    /// Writes recorded since then, which may or may not have landed.
    pub attempts: Vec<O>,
    /// The value that [`ROLL`] should have; 0 for none.
    pub roll: u64,
    /// For a hook, a digest of the object that last ran to its end. It is empty if a rollback has undone that revision.
    pub hooks: BTreeMap<HookPhase, String>,
    #[serde(default, skip_serializing_if = "Ties::is_empty")]
    pub ties: Ties,
}

impl Receipt {
    /// Whether this very hook is the one that last ran to its end.
    pub fn has_run(&self, hook: &Object) -> bool {
        hook.hook_phase().is_some_and(|phase| self.hooks.get(&phase) == Some(&hook_digest(hook)))
    }
}

impl<O> Receipt<O> {
    pub fn new(component: &str, origin: Origin) -> Self {
        let component = component.to_owned();
        Self {
            component,
            origin,
            uid: None,
            applied: None,
            attempts: Vec::new(),
            roll: 0,
            hooks: BTreeMap::new(),
            ties: Ties::default(),
        }
    }

    /// Every manifest whose fields the live object may hold on our account, oldest first.
    pub fn manifests(&self) -> impl DoubleEndedIterator<Item = &O> {
        self.applied.iter().map(|applied| &applied.object).chain(&self.attempts)
    }

    /// The last write, if it was of this very object and nothing has been attempted since.
    pub fn confirmed_as(&self, object: &O) -> Option<&Applied<O>>
    where
        O: PartialEq,
    {
        self.applied.as_deref().filter(|applied| self.attempts.is_empty() && applied.object == *object)
    }

    pub fn latest(&self) -> Option<&O> {
        self.manifests().next_back()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Created,
    Adopted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Applied<O = Object> {
    pub object: O,
    pub resource_version: String,
    pub generation: Option<i64>,
    /// Of the reply's values at the manifest's paths.
    pub digest: String,
    /// None in the record of a release that kept only the digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<Shared>,
    pub roll: u64,
    /// How a Job ended, if a run saw it end.
    pub succeeded: Option<bool>,
}
