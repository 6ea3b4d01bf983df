//! What a command asks of a run, beside its goal.

use std::sync::Arc;

use futures::future::BoxFuture;

use crate::model::{ClusterPlan, Command, Fingerprints, Purpose};
use crate::plan::Options;
use crate::plan::saved::PlanKey;

/// Puts a yes-or-no question to the user.
pub type Question = Arc<dyn Fn(String) -> BoxFuture<'static, bool> + Send + Sync>;

#[derive(Clone)]
pub enum Ask {
    Never,
    /// A no leaves the objects, and the run goes on.
    BeforePruning(Question),
    BeforeAnything(Question),
    /// Nobody is asked, and the run goes on only if it would do what this plan does.
    AsSaved(Arc<Approval>),
}

impl Ask {
    pub(super) fn approval(&self) -> Option<&Approval> {
        if let Self::AsSaved(approval) = self { Some(approval) } else { None }
    }
}

/// One cluster's part of a saved plan.
pub struct Approval {
    pub plan: ClusterPlan,
    /// None if secrets are not pinned.
    pub key: Option<PlanKey>,
    /// Of the inventory as it is now.
    pub fingerprints: Fingerprints,
}

#[derive(Clone)]
pub struct Job {
    pub command: Command,
    pub purpose: Purpose,
    pub options: Options,
    pub ask: Ask,
    /// How many revisions to keep.
    pub revisions: usize,
    /// The run that this one continues, as the record's writer. It is given up if any other has come between.
    pub follows: Option<String>,
}

impl Job {
    pub(super) fn may_delete(&self) -> bool {
        self.options.prune || matches!(self.ask, Ask::BeforePruning(_))
    }
}
