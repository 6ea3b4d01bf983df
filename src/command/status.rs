//! `fitout status`: the health and drift of what is recorded.

use super::failure::Failure;
use super::invocation::Invocation;
use super::tags;
use crate::model::Summary;
use crate::plan::Goal;
use crate::run::{self, RecordUse};

/// The result is `Differs` unless all is well.
pub async fn run(invocation: &Invocation) -> Result<Summary, Failure> {
    let (_, session, stored) = invocation.open_record(RecordUse::Read).await?;
    let mut goal = Goal::whole(stored.record.current.clone());
    if let Some(picked) = tags::pick(&goal.target, &invocation.flags.tags)? {
        goal.selected = picked;
    }
    Ok(run::status(&session, stored, goal).await?)
}
