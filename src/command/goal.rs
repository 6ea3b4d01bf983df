//! The goal that an inventory sets, for `install` and `plan` alike.

use std::sync::Arc;

use super::failure::Failure;
use super::invocation::{Invocation, Reached, record_forbidden};
use crate::inventory::Inventory;
use crate::model::{Event, InputError};
use crate::plan::{self, Goal, Options};
use crate::record::Stored;
use crate::render::Selection;
use crate::run::{self, RecordUse, Requester, Session};

/// An account that may not read the record is refused, with all else that it lacks for this inventory.
pub async fn open(
    invocation: &Invocation,
    inventory: &Arc<Inventory>,
    options: Options,
) -> Result<(Selection, Session, Stored), Failure> {
    let (selection, Reached { mut session, stored }) = invocation.select_and_reach(inventory).await?;
    session.requester =
        Arc::new(Requester { inventory: invocation.flags.inventory.paths(), ..invocation.flags.requester() });
    let forbidden = match stored {
        Ok(stored) => {
            warn_of_other_files(&session, &stored);
            return Ok((selection, session, stored));
        }
        Err(error) => error,
    };
    // Rendering may need the very permissions that are missing, as a chart's `lookup` does.
    let lacking = match from_inventory(invocation, selection, &session, &Stored::default(), options).await {
        Ok(goal) => run::lacking_for_goal(&session, goal, options).await,
        Err(_) => None,
    };
    Err(record_forbidden(lacking.unwrap_or_else(|| run::lacking_for_record(&session, RecordUse::Write)), &forbidden))
}

/// A layer that is forgotten makes a valid plan, which undoes all that the layer had set.
fn warn_of_other_files(session: &Session, stored: &Stored) {
    let revisions = stored.record.revisions.iter().rev();
    let mut files = revisions.filter_map(|info| Some((info.revision, &info.provenance.as_ref()?.files)));
    let Some((revision, then)) = files.find(|(_, files)| !files.is_empty()) else { return };
    let now = session.requester.files();
    if now != *then {
        let (now, then) = (now.join(", "), then.join(", "));
        let message = format!("the inventory is {now}, but revision {revision} was installed from {then}");
        session.reporter.emit(Event::Warning { message });
    }
}

pub async fn from_inventory(
    invocation: &Invocation,
    selection: Selection,
    session: &Session,
    stored: &Stored,
    options: Options,
) -> Result<Goal, InputError> {
    let gone = selection.gone.clone();
    let declared = selection.declared.clone();
    let disabled = selection.disabled.clone();
    let mut goal = with_sound_values(invocation, selection, session, stored, &declared).await?;
    if options.prune {
        goal = goal.without(&gone);
        for (name, hook) in goal.delete_hooks(&stored.record) {
            let hook = hook.key();
            invocation.note_once(&format!(
                "the delete hook {hook} is left out; `fitout uninstall {name} --run-hooks` runs it"
            ));
        }
    }
    for name in goal.target.components.iter().map(|component| &component.name) {
        if gone.contains(name) {
            invocation.note_once(&format!("{name} has `installed: false`, and stays until `install --prune`"));
        } else if !declared.contains(name) {
            let why = if disabled.contains(name) { "is switched off" } else { "is not in the inventory" };
            invocation.note_once(&format!("{name} {why} and stays installed; `fitout uninstall {name}` removes it"));
        }
    }
    Ok(goal)
}

/// Renders with the answers that the cluster gives now, and again without those that the run is about to change.
async fn with_sound_values(
    invocation: &Invocation,
    mut selection: Selection,
    session: &Session,
    stored: &Stored,
    declared: &[String],
) -> Result<Goal, InputError> {
    let (record, inventory) = (&stored.record, Arc::new(selection.inventory().clone()));
    let mut values = session.values.clone();
    loop {
        let rendered = invocation.render(selection, &session.facts, Some(record), &values).await?;
        let goal = Goal::install(rendered.target, &record.current, declared);
        let suspects = rendered.doubts.iter().flat_map(|doubt| &doubt.reads).cloned().collect();
        let stale = plan::stale_reads(&goal.target, record, &session.facts.apis, &suspects)?;
        if stale.is_empty() {
            return rendered.doubts.into_iter().next().map_or(Ok(goal), |doubt| Err(doubt.error));
        }
        Arc::make_mut(&mut values).stale.extend(stale);
        selection = invocation.select(&inventory).await?;
    }
}
