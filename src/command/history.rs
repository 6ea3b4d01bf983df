//! `fitout history`: the recorded revisions, oldest first.

use super::failure::Failure;
use super::invocation::Invocation;
use crate::model::{Event, Summary};
use crate::run::RecordUse;

pub async fn run(invocation: &Invocation) -> Result<Summary, Failure> {
    let (_, session, stored) = invocation.open_record(RecordUse::Read).await?;
    let revision = stored.record.revisions.last().map(|newest| newest.revision);
    for info in stored.record.revisions {
        session.reporter.emit(Event::Revision(info));
    }
    Ok(Summary { revision, ..Summary::default() })
}
