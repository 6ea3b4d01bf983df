//! The goal that an inventory sets, for `install` and `plan` alike.

use super::invocation::Invocation;
use crate::model::InputError;
use crate::plan::Goal;
use crate::record::Stored;
use crate::render::Selection;
use crate::run::Session;

pub async fn from_inventory(
    invocation: &Invocation,
    selection: Selection,
    session: &Session,
    stored: &Stored,
) -> Result<Goal, InputError> {
    let declared = selection.declared.clone();
    let disabled = selection.disabled.clone();
    let rendered = invocation.render(selection, &session.facts, Some(&stored.record)).await?;
    let goal = Goal::install(rendered.target, &stored.record.current, &declared);
    for name in goal.target.components.iter().map(|component| &component.name) {
        if !declared.contains(name) {
            let why = if disabled.contains(name) { "is switched off" } else { "is not in the inventory" };
            session.reporter.note(format!("{name} {why} and stays installed; `fitout uninstall {name}` removes it"));
        }
    }
    Ok(goal)
}
