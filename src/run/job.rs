//! What a command asks of a run, beside its goal.

use std::sync::Arc;

use futures::future::BoxFuture;

use crate::model::{Command, Purpose};
use crate::plan::Options;

/// Puts a yes-or-no question to the user.
pub type Question = Arc<dyn Fn(String) -> BoxFuture<'static, bool> + Send + Sync>;

#[derive(Clone)]
pub enum Ask {
    Never,
    /// A no leaves the objects, and the run goes on.
    BeforePruning(Question),
    BeforeAnything(Question),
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
