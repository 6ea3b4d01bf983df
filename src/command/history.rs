//! `fitout history`: the recorded revisions, oldest first, or what one of them changed.

use super::failure::Failure;
use super::invocation::Invocation;
use super::restore;
use crate::model::{Event, Summary, Target};
use crate::plan::restoration::no_such_revision;
use crate::record::Stored;
use crate::run::{self, RecordUse, Session};

pub async fn run(invocation: &Invocation, asked: Option<u64>) -> Result<Summary, Failure> {
    let (_, session, stored) = invocation.open_record(RecordUse::Read).await?;
    if let Some(number) = asked {
        return show(&session, &stored, number).await;
    }
    let revision = stored.record.revisions.last().map(|newest| newest.revision);
    for info in stored.record.revisions {
        session.reporter.emit(Event::Revision(info));
    }
    Ok(Summary { revision, ..Summary::default() })
}

async fn show(session: &Session, stored: &Stored, number: u64) -> Result<Summary, Failure> {
    let revisions = &stored.record.revisions;
    let position = revisions.iter().position(|info| info.revision == number).ok_or_else(|| no_such_revision(number))?;
    session.reporter.grow(|mask| mask.with_record(&stored.record));
    session.reporter.emit(Event::Revision(revisions[position].clone()));
    let summary = Summary { revision: Some(number), ..Summary::default() };
    let before = match revisions[..position].last().map(|info| info.revision) {
        None if number == 1 => Target::default(),
        None => {
            session.reporter.note("no earlier revision is kept, so there is nothing to compare this one with");
            return Ok(summary);
        }
        Some(earlier) => {
            if earlier + 1 != number {
                session
                    .reporter
                    .note(format!("these are the changes since revision {earlier}: those between are not kept"));
            }
            restore::revision(session, stored, earlier).await?
        }
    };
    run::show_revision(session, &before, &restore::revision(session, stored, number).await?);
    Ok(summary)
}
