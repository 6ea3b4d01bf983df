//! Puts earlier revisions back, for `rollback` and for an `install` that has failed.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::kube::convert;
use crate::model::{Command, Intent, Key, Summary, Target};
use crate::plan::restoration::{self, Source};
use crate::plan::{Goal, Options};
use crate::record::Stored;
use crate::run::{self, Job, Session};

/// Deletes what the `source` lacks, except for the `older` objects.
pub async fn put_back(
    session: &Session,
    stored: Stored,
    source: &Source,
    older: &BTreeSet<Key>,
    job: Job,
) -> Result<Summary, run::Error> {
    let job =
        Job { command: Command::Rollback, options: Options { prune: true, no_hooks: true, ..job.options }, ..job };
    let reconciling = run::reconcile(session, stored, &job, async |session, stored| {
        let mut earlier = read(session, stored, source).await?;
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
        let current = &stored.record.current;
        let untouched = match source {
            Source::Whole(_) => Vec::new(),
            Source::Each(_) => current.components.iter().map(|component| component.name.clone()).collect(),
        };
        let restored = source.with_hooks_run(&stored.record, &earlier);
        let mut goal = Goal::rollback(earlier, current, &untouched).sparing(&stored.record.ledger, older);
        goal.restored = restored;
        for name in goal.target.components.iter().map(|component| &component.name) {
            if matches!(source, Source::Whole(_)) && !goal.selected.contains(name) {
                let note = format!("{name} came later and stays installed; `fitout uninstall {name}` removes it");
                session.reporter.note(note);
            }
        }
        Ok(goal)
    });
    Ok(reconciling.await?.summary)
}

pub async fn revision(session: &Session, stored: &Stored, number: u64) -> Result<Target, run::Error> {
    Ok(session.store().revision(stored, number).await?.ok_or_else(|| restoration::no_such_revision(number))?)
}

async fn read(session: &Session, stored: &Stored, source: &Source) -> Result<Target, run::Error> {
    let each = match source {
        Source::Whole(number) => return revision(session, stored, *number).await,
        Source::Each(each) => each,
    };
    let mut components = Vec::new();
    // Newest first, which is who gets an object that has moved between them.
    for number in each.values().collect::<BTreeSet<_>>().into_iter().rev() {
        let target = revision(session, stored, *number).await?;
        components.extend(target.components.into_iter().filter(|component| each.get(&component.name) == Some(number)));
    }
    Ok(restoration::assemble(components, &stored.record.current))
}
