//! Puts an earlier revision back, for `rollback` and for an `install` that has failed.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::kube::convert;
use crate::model::{Command, InputError, Intent, Key, Summary};
use crate::plan::{Goal, Options};
use crate::record::Stored;
use crate::run::{self, Job, Session};

/// Deletes what `revision` lacks, except for the `older` objects.
pub async fn put_back(
    session: &Session,
    stored: Stored,
    revision: u64,
    older: &BTreeSet<Key>,
    job: Job,
) -> Result<Summary, run::Error> {
    let job =
        Job { command: Command::Rollback, options: Options { prune: true, no_hooks: true, ..job.options }, ..job };
    let reconciling = run::reconcile(session, stored, &job, async |session, stored| {
        let missing = || {
            InputError::new(format!("there is no revision {revision}"))
                .help("`fitout history` lists those that are kept")
        };
        let mut earlier = session.store().revision(stored, revision).await?.ok_or_else(missing)?;
        // The cluster may have been upgraded since.
        for intent in
            earlier.components.iter_mut().flat_map(|component| &mut component.tasks).flat_map(|task| &mut task.intents)
        {
            if let Intent::Object(object) = intent
                && let Some(note) = convert::to_served(Arc::make_mut(&mut object.manifest), &session.facts)?
            {
                session.reporter.note(note);
            }
        }
        let goal = Goal::rollback(earlier, &stored.record.current).sparing(&stored.record.ledger, older);
        for name in
            goal.target.components.iter().map(|component| &component.name).filter(|name| !goal.selected.contains(*name))
        {
            session
                .reporter
                .note(format!("{name} came later and stays installed; `fitout uninstall {name}` removes it"));
        }
        Ok(goal)
    });
    Ok(reconciling.await?.summary)
}
