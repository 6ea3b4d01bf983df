//! What the `NOTES.txt` of charts have to say after an install.

use crate::model::{Record, RevisionState};
use crate::plan::Goal;

/// Those of the charts that the run has changed, or has finished for an earlier one. `before` is as the run found it.
pub fn of_changed(before: &Record, goal: &Goal) -> Vec<String> {
    let unfinished = before.revisions.last().filter(|newest| newest.state != RevisionState::Succeeded);
    let mut notes = Vec::new();
    for component in goal.components() {
        let name = &component.name;
        let was_unfinished =
            unfinished.is_some_and(|newest| before.ledger.changed_in.get(name) == Some(&newest.revision));
        for (task, render) in component.charts.iter().filter(|(_, render)| !render.notes.trim().is_empty()) {
            if was_unfinished
                || before.current.component(name).and_then(|recorded| recorded.charts.get(task)) != Some(render)
            {
                notes.push(format!("{name}: {}", render.notes.trim()));
            }
        }
    }
    notes
}
