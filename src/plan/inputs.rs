//! All that a plan is made from.

use std::sync::Arc;

use serde_json::Value;

use super::compose::Goal;
use crate::kube::readiness::{self, Verdict};
use crate::kube::related;
use crate::model::{Facts, Fields, Installation, Key, Record, Snapshot, Wait};

/// What the user has allowed or asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub adopt: bool,
    pub prune: bool,
    pub delete_data: bool,
    pub no_wait: bool,
    /// A rollback must not run an old migration again.
    pub no_hooks: bool,
    /// What is no longer declared is let go of, and nothing is deleted or reverted.
    pub orphan: bool,
}

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub installation: &'a Installation,
    pub facts: &'a Facts,
    pub record: &'a Record,
    pub goal: &'a Goal,
    pub snapshot: &'a Snapshot,
    pub options: Options,
}

impl<'a> Inputs<'a> {
    /// The live object, unless it or its namespace is being deleted.
    pub fn live(&self, key: &Key) -> Option<&'a Arc<Value>> {
        let namespace = self.snapshot.live.get(&Key::namespace(&key.namespace));
        self.snapshot
            .live
            .get(key)
            .filter(|live| !live.is_terminating() && !namespace.is_some_and(|namespace| namespace.is_terminating()))
    }

    /// Whether the record's namespace exists; None if the account may not look.
    pub fn has_home(&self) -> Option<bool> {
        let home = Key::namespace(&self.installation.record_namespace);
        let exists = !self.record.revisions.is_empty() || self.snapshot.live.contains_key(&home);
        (exists || !self.snapshot.unreadable.contains_key(&home)).then_some(exists)
    }

    pub fn verdict(&self, wait: &Wait) -> Verdict {
        match self.live(&wait.key) {
            None => Verdict::Waiting("not found".into()),
            Some(live) if related::applies(wait) => related::judge(wait, live, &self.snapshot.related),
            Some(live) => readiness::judge_wait(wait, live),
        }
    }
}
