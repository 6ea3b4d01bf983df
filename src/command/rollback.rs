//! `fitout rollback`: puts an earlier revision back, as a new one.

use std::collections::BTreeSet;

use super::failure::Failure;
use super::flags::Removal;
use super::invocation::Invocation;
use super::restore;
use crate::model::{Command, InputError, Summary};
use crate::plan::revisions::{self, Restoration};
use crate::run::{Job, RecordUse};

pub async fn run(invocation: &Invocation, revision: Option<u64>, removal: Removal) -> Result<Summary, Failure> {
    let tags = &invocation.flags.tags;
    if !tags.only.is_empty() || !tags.skip.is_empty() {
        let error = InputError::new("rollback puts back a whole revision").help("leave out --tags and --skip-tags");
        return Err(error.into());
    }
    let ask = invocation.ask_first(removal)?;
    let (settings, session, stored) = invocation.open_record(RecordUse::Write).await?;
    let Restoration { source, purpose } =
        revisions::to_restore(&stored.record.revisions, revision).ok_or_else(|| {
            InputError::new("there is no earlier good revision").help("`fitout history` lists those that are kept")
        })?;
    let options = removal.options(&invocation.flags);
    let job = Job { command: Command::Rollback, purpose, options, ask, revisions: settings.revisions, follows: None };
    Ok(restore::put_back(&session, stored, source, &BTreeSet::new(), job).await?)
}
