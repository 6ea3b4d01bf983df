//! Which clusters a rollback of the fleet leaves alone.
//!
//! A run that is killed has rolled back some clusters and not others. When it is repeated, the last good revision of
//! the former is the very one that they have just left.

use crate::command::failure::Failure;
use crate::command::invocation::Invocation;
use crate::command::tags;
use crate::model::{InputError, Purpose, Record, RevisionState, Summary};
use crate::plan::restoration;
use crate::run::RecordUse;

/// The summary of a cluster that has nothing to go back to; None if the rollback is to go ahead.
pub async fn spare(invocation: &Invocation) -> Result<Option<Summary>, Failure> {
    let (_, session, stored) = invocation.open_record(RecordUse::Write).await?;
    let record = &stored.record;
    let newest = record.revisions.last().map(|newest| newest.revision);
    let (is_rolled_back, has_earlier) = match tags::pick(&record.current, &invocation.flags.tags)? {
        None => (is_rollback(record, newest), restoration::of_installation(&record.revisions, None).is_ok()),
        Some(picked) => {
            let changed_in = |name: &String| record.ledger.changed_in.get(name).copied();
            let done: Vec<_> = picked.iter().filter(|name| is_rollback(record, changed_in(name))).collect();
            let is_due = |name: &String| !done.contains(&name) && restoration::earlier_good(record, name).is_some();
            if let Some(name) = done.first()
                && picked.iter().any(is_due)
            {
                let error =
                    InputError::new(format!("{name} is rolled back already, and other chosen components are not"));
                return Err(error.help(format!("add --skip-tags {name}")).into());
            }
            let is_rolled_back = !done.is_empty();
            (is_rolled_back, restoration::of_components(record, &picked, None).is_ok())
        }
    };
    if is_rolled_back {
        session.reporter.note("it is rolled back already; to go elsewhere, choose it alone and name a revision");
    } else if !has_earlier {
        session.reporter.note("it has no earlier good revision, and stays as it is");
    } else {
        return Ok(None);
    }
    Ok(Some(Summary { revision: newest, ..Summary::default() }))
}

fn is_rollback(record: &Record, revision: Option<u64>) -> bool {
    let info = record.revisions.iter().find(|info| Some(info.revision) == revision);
    info.is_some_and(|info| matches!(info.purpose, Purpose::Rollback { .. }) && info.state == RevisionState::Succeeded)
}
