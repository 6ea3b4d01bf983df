//! `fitout install`: makes the cluster match the inventory.

use std::collections::BTreeSet;

use super::failure::Failure;
use super::flags::Consent;
use super::invocation::Invocation;
use super::{goal, restore};
use crate::model::{Command, Ending, Key, Purpose, Summary};
use crate::plan::{Options, revisions};
use crate::run::{self, Ask, Job, Reconciled, Session};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Stop,
    RollBack,
}

pub async fn run(invocation: &Invocation, consent: Consent, on_failure: OnFailure) -> Result<Summary, Failure> {
    let inventory = invocation.inventory().await?;
    let options = consent.options(&invocation.flags);
    let (selection, session, stored) = goal::open(invocation, &inventory, options).await?;
    let ask = match &invocation.question {
        Some(question) if !consent.prune => Ask::BeforePruning(question.clone()),
        _ => Ask::Never,
    };
    let job = Job {
        command: Command::Install,
        purpose: Purpose::Install,
        options,
        ask,
        revisions: inventory.settings.revisions,
        follows: None,
    };
    let mut unused_selection = Some(selection);
    let mut older = BTreeSet::new();
    let reconciling = run::reconcile(&session, stored, &job, async |session, stored| {
        if on_failure == OnFailure::RollBack {
            older = stored.record.ledger.objects.keys().cloned().collect();
        }
        let selection = match unused_selection.take() {
            Some(selection) => selection,
            None => invocation.select(&inventory).await?,
        };
        Ok(goal::from_inventory(invocation, selection, session, stored, options).await?)
    });
    let Reconciled { summary, writer } = reconciling.await?;
    if on_failure == OnFailure::RollBack && summary.result == Ending::Failed {
        let job = Job { follows: Some(writer), ..job };
        return roll_back(&session, job, &older, summary).await;
    }
    Ok(summary)
}

/// The install has failed whatever comes of this, and its counts are the ones reported. Nobody is asked,
/// so only what that run created is deleted, and none of the `older` objects; and if another run has had the
/// lock since, its work stands.
async fn roll_back(session: &Session, job: Job, older: &BTreeSet<Key>, failed: Summary) -> Result<Summary, Failure> {
    let stored = session.store().load().await.map_err(run::Error::from)?;
    let overtaken = |failed| {
        session.reporter.note("not rolled back: another run has taken the lock since this one failed");
        Ok(failed)
    };
    if job.follows.as_deref() != Some(stored.writer()) {
        return overtaken(failed);
    }
    let Some(good) = revisions::last_good(&stored.record.revisions).filter(|good| Some(*good) != failed.revision)
    else {
        session.reporter.note("there is no earlier good revision to roll back to");
        return Ok(failed);
    };
    session.reporter.note(format!("the run failed; rolling back to revision {good}"));
    let options = Options { delete_data: false, ..job.options };
    let job = Job { ask: Ask::Never, purpose: Purpose::Rollback { to: good }, options, ..job };
    // What is being undone may still be crashing, and a rollback must not be left half done for that.
    let session = &Session { fail_fast: false, ..session.clone() };
    let rolled = match restore::put_back(session, stored, good, older, job).await {
        Err(run::Error::Overtaken) => return overtaken(failed),
        result => result?,
    };
    let note = match rolled.result {
        Ending::Done => format!("rolled back to revision {good}"),
        _ => format!("the rollback to revision {good} did not succeed either"),
    };
    let result = if rolled.result == Ending::Interrupted { rolled.result } else { failed.result };
    Ok(Summary { result, revision: rolled.revision, notes: vec![note], ..failed })
}
