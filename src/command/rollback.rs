//! `fitout rollback`: puts an earlier revision back, or some components of it, as a new one.

use std::collections::BTreeSet;

use super::failure::Failure;
use super::flags::Removal;
use super::invocation::Invocation;
use super::{restore, tags};
use crate::model::{Command, Summary};
use crate::plan::restoration::{self, Restoration};
use crate::run::{Job, RecordUse};

pub async fn run(invocation: &Invocation, revision: Option<u64>, removal: Removal) -> Result<Summary, Failure> {
    let ask = invocation.ask_first(removal)?;
    let (settings, session, stored) = invocation.open_record(RecordUse::Write).await?;
    let Restoration { source, purpose } = match tags::pick(&stored.record.current, &invocation.flags.tags)? {
        None => restoration::of_installation(&stored.record.revisions, revision)?,
        Some(picked) => {
            let (restoration, lacking) = restoration::of_components(&stored.record, &picked, revision)?;
            for name in lacking {
                session.reporter.note(format!("{name} has no earlier state to go back to, and stays as it is"));
            }
            restoration
        }
    };
    let options = removal.options(&invocation.flags);
    let job = Job { command: Command::Rollback, purpose, options, ask, revisions: settings.revisions, follows: None };
    Ok(restore::put_back(&session, stored, &source, &BTreeSet::new(), job).await?)
}
