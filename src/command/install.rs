//! `fitout install`: makes the cluster match the inventory.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::failure::Failure;
use super::flags::Consent;
use super::invocation::Invocation;
use super::{goal, restore, saved};
use crate::model::{Command, Ending, Key, Purpose, Record, Summary};
use crate::plan::restoration::{self, Restoration, Source};
use crate::plan::{Options, revisions};
use crate::run::{self, Ask, Job, Reconciled, Session};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Stop,
    RollBack,
    /// Only the components that have a step which failed.
    RollBackFailed,
}

pub async fn run(invocation: &Invocation, consent: Consent, on_failure: OnFailure) -> Result<Summary, Failure> {
    let inventory = invocation.inventory().await?;
    let consent = saved::consent(&invocation.flags, consent);
    let options = consent.options(&invocation.flags);
    let (selection, session, stored) = goal::open(invocation, &inventory, options).await?;
    let ask = match (saved::approval(&invocation.flags, &inventory, &session).await?, &invocation.question) {
        (Some(approval), _) => Ask::AsSaved(Arc::new(approval)),
        (None, Some(question)) if !consent.prune => Ask::BeforePruning(question.clone()),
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
        // A later stage finds what this run has made.
        if on_failure != OnFailure::Stop && session.values.settled.is_empty() {
            older = stored.record.ledger.objects.keys().cloned().collect();
        }
        let selection = match unused_selection.take() {
            Some(selection) => selection,
            None => invocation.select(&inventory).await?,
        };
        Ok(goal::from_inventory(invocation, selection, session, stored, options).await?)
    });
    let Reconciled { summary, writer, failed } = reconciling.await?;
    if on_failure != OnFailure::Stop && summary.result == Ending::Failed {
        let job = Job { follows: Some(writer), ..job };
        let only = (on_failure == OnFailure::RollBackFailed).then_some(&failed);
        return roll_back(&session, job, only, &older, summary).await;
    }
    Ok(summary)
}

/// The install has failed whatever comes of this, and its counts are the ones reported. Nobody is asked,
/// so only what that run created is deleted, and none of the `older` objects; and if another run has had the
/// lock since, its work stands.
async fn roll_back(
    session: &Session,
    job: Job,
    only: Option<&BTreeSet<String>>,
    older: &BTreeSet<Key>,
    failed: Summary,
) -> Result<Summary, Failure> {
    let stored = session.store().load().await.map_err(run::Error::from)?;
    let overtaken = |failed| {
        session.reporter.note("not rolled back: another run has taken the lock since this one failed");
        Ok(failed)
    };
    if job.follows.as_deref() != Some(stored.writer()) {
        return overtaken(failed);
    }
    let restoration = match only {
        Some(components) => of_failed(session, &stored.record, components),
        None if revisions::last_good(&stored.record.revisions) == failed.revision => None,
        None => Restoration::of_last_good(&stored.record.revisions),
    };
    let Some(Restoration { source, purpose }) = restoration else {
        session.reporter.note("there is no earlier good revision to roll back to");
        return Ok(failed);
    };
    let whither = match &source {
        Source::Whole(good) => format!("to revision {good}"),
        Source::Each(each) => {
            each.iter().map(|(name, good)| format!("{name} to revision {good}")).collect::<Vec<_>>().join(", ")
        }
    };
    session.reporter.note(format!("the run failed; rolling back {whither}"));
    let options = Options { delete_data: false, ..job.options };
    let job = Job { ask: Ask::Never, purpose, options, ..job };
    // What is being undone may still be crashing, and a rollback must not be left half done for that.
    let session = &Session { fail_fast: false, ..session.clone() };
    let rolled = match restore::put_back(session, stored, &source, older, job).await {
        Err(run::Error::Overtaken) => return overtaken(failed),
        result => result?,
    };
    let note = match rolled.result {
        Ending::Done => format!("rolled back {whither}"),
        _ => format!("the rollback {whither} did not succeed either"),
    };
    let result = if rolled.result == Ending::Interrupted { rolled.result } else { failed.result };
    Ok(Summary { result, revision: rolled.revision, notes: vec![note], ..failed })
}

/// One that has worked as it is now did not fail for a change, and going back would not help it.
fn of_failed(session: &Session, record: &Record, failed: &BTreeSet<String>) -> Option<Restoration> {
    let newest = record.revisions.last()?;
    let source = |name: &String| {
        let good = if newest.is_good_for(name) { None } else { restoration::earlier_good(record, name) };
        if good.is_none() {
            session.reporter.note(format!("{name} has no change to undo, and stays as it is"));
        }
        Some((name.clone(), good?))
    };
    Restoration::of_components(failed.iter().filter_map(source).collect())
}
