//! `fitout rollback`: puts an earlier revision back, as a new one.

use std::collections::BTreeSet;

use super::failure::Failure;
use super::flags::Removal;
use super::invocation::Invocation;
use super::restore;
use crate::model::{Command, InputError, Summary};
use crate::plan::revisions;
use crate::run::Job;

pub async fn run(invocation: &Invocation, revision: Option<u64>, removal: Removal) -> Result<Summary, Failure> {
    let tags = &invocation.flags.tags;
    if !tags.only.is_empty() || !tags.skip.is_empty() {
        let error = InputError::new("rollback puts back a whole revision").help("leave out --tags and --skip-tags");
        return Err(error.into());
    }
    let ask = invocation.ask_first(removal)?;
    let (settings, session, stored) = invocation.open_record().await?;
    let (revision, description) = revisions::to_restore(&stored.record.revisions, revision).ok_or_else(|| {
        InputError::new("there is no earlier good revision").help("`fitout history` lists those that are kept")
    })?;
    let options = removal.options(&invocation.flags);
    let job = Job { command: Command::Rollback, description, options, ask, revisions: settings.revisions };
    restore::put_back(&session, stored, revision, &BTreeSet::new(), job).await
}
