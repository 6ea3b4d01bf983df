//! Hands a step to the code for its kind of action.

use super::step::{Running, Stop};
use super::{absent, annotate, edit, late, program, read, ready, related, remove, write};
use crate::kube;
use crate::model::{Operation, Outcome};
use crate::plan::Action;

pub async fn perform(step: Running<'_>) -> Result<Outcome, Stop> {
    let planned = &step.run.plan.steps[step.id];
    match late::action(step).await?.as_ref() {
        Action::Write(write) => write::write(step, write).await,
        Action::Wait(awaited) if kube::related::applies(&awaited.wait) => related::wait(step, awaited).await,
        Action::Wait(awaited) => ready::wait(step, awaited).await,
        Action::Edit { edit, .. } => edit::edit(step, &planned.component, edit).await,
        Action::Revert(fields) => edit::revert(step, fields).await,
        Action::Absent { absent, .. } => absent::absent(step, absent).await,
        Action::Read { task, read, .. } => read::read(step, task, read).await,
        Action::Operate { task, operation: Operation::Program(program), .. } => program::run(step, task, program).await,
        Action::Operate { operation, .. } => annotate::ask_controller(step, operation).await,
        Action::Delete(removal) => remove::delete(step, removal).await,
        Action::Cleanup(hook) => remove::clean_up(step, hook).await,
        Action::Keep { removal, .. } => remove::release(step, removal).await,
        Action::Gate | Action::Deferred { .. } => Ok(Outcome::Ready),
    }
}
