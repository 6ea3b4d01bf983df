//! Hands a step to the code for its kind of action. A new action gets one arm here.

use super::step::{Running, Stop};
use super::{edit, late, ready, remove, write};
use crate::model::Outcome;
use crate::plan::Action;

pub async fn perform(step: Running<'_>) -> Result<Outcome, Stop> {
    let planned = &step.run.plan.steps[step.id];
    match late::action(step).await?.as_ref() {
        Action::Write(write) => write::write(step, write).await,
        Action::Wait(awaited) => ready::wait(step, awaited).await,
        Action::Edit { edit, .. } => edit::edit(step, &planned.component, edit).await,
        Action::Revert(fields) => edit::revert(step, fields).await,
        Action::JoinGlobalNetwork { namespace, .. } => edit::join_global_network(step, namespace).await,
        Action::Delete(removal) => remove::delete(step, removal).await,
        Action::Cleanup(hook) => remove::clean_up(step, hook).await,
        Action::Keep { removal, .. } => remove::release(step, removal).await,
        Action::Gate | Action::RequireNodes(_) => Ok(Outcome::Ready),
    }
}
