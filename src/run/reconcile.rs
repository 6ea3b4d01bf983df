//! The way from a goal to a changed cluster, which install, uninstall and rollback all take.
//!
//! Surveying, planning and preflight need no lock. One conditional write of the record then takes the lock and
//! stores the intent, and it fails if anyone has written the record since it was read: so a plan is carried out
//! only on the record that it was made from. A run with nothing to change takes no lock and writes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::execute::drive::{self, StageEnd};
use super::execute::timeline::Timeline;
use super::fleet::Attester;
use super::job::{Ask, Job};
use super::planning::{Survey, agreed_options};
use super::preflight::access;
use super::saved::Pinning;
use super::stages::{Stages, begin_revision};
use super::{Error, Session, outputs, preview, saved};
use crate::model::{ClusterPlan, Command, Ending, Event, Outcome, Provenance, Purpose, Record, RevisionState, Summary};
use crate::plan::{Goal, Options, Plan, revisions};
use crate::record::{Journal, Stored, await_turn};

fn summary_of(goal: &Goal, command: Command, result: Ending) -> Summary {
    let notes = goal
        .components()
        .flat_map(|component| component.notes.iter().map(|note| format!("{}: {note}", component.name)));
    Summary { command, result, notes: notes.collect(), ..Summary::default() }
}

fn report_findings(session: &Session, plan: &Plan) {
    plan.findings.iter().for_each(|finding| session.reporter.emit(Event::Finding(finding.clone())));
}

/// Shows what [`reconcile`] would do. The result is `Differs` if it would change anything.
pub async fn foresee(session: &Session, stored: Stored, goal: Goal, options: Options) -> Result<Summary, Error> {
    Ok(foresee_and_pin(session, stored, goal, options, None).await?.0)
}

/// The same, and with `pinning` also the plan to save.
pub async fn foresee_and_pin(
    session: &Session,
    stored: Stored,
    goal: Goal,
    options: Options,
    pinning: Option<Pinning>,
) -> Result<(Summary, Option<ClusterPlan>), Error> {
    if let Some(holder) = stored.lock_holder() {
        session.reporter.note(format!("a run is under way, or was killed: the lock is held by {holder}"));
    }
    let mut survey = Survey::take(session, stored, goal, options.prune).await?;
    let (plan, rehearsals) = survey.checked_plan(session, options, true).await?;
    let counts = preview::show(session, survey.inputs(session, options), &plan, &rehearsals, |_| true);
    report_findings(session, &plan);
    let result = if plan.is_refused() {
        Ending::Refused
    } else if plan.writes() {
        Ending::Differs
    } else {
        Ending::Done
    };
    let pinned = pinning.map(|pinning| saved::pin(session, survey.inputs(session, options), &plan, pinning));
    Ok((Summary { counts, ..summary_of(&survey.goal, Command::Plan, result) }, pinned))
}

pub struct Reconciled {
    pub summary: Summary,
    /// The record's writer when the run ended: this run, if it had anything to write.
    pub writer: String,
    /// The components that have a step which failed.
    pub failed: BTreeSet<String>,
}

/// Plans without the lock, takes it only if there is something to write, and starts over if another run
/// came between. `goal_for` is asked again then, since a goal depends on the record.
pub async fn reconcile(
    session: &Session,
    mut stored: Stored,
    job: &Job,
    mut goal_for: impl AsyncFnMut(&Session, &Stored) -> Result<Goal, Error>,
) -> Result<Reconciled, Error> {
    let store = session.store();
    let mut session = session.clone();
    let mut is_retry = false;
    loop {
        check_turn(job, &stored)?;
        if stored.lock_holder().is_some() || is_retry {
            stored = await_turn(&store, stored, &session.reporter.events()).await?;
            check_turn(job, &stored)?;
            // The other run may have brought new kinds.
            session.facts = Arc::new(crate::client::facts(&session.client, Some(session.facts.platform)).await?);
        }
        let goal = goal_for(&session, &stored).await?;
        let sure_writes = if stored.exists() { 0 } else { goal.target.objects().count() };
        let (survey, ()) = tokio::join!(biased; Survey::take(&session, stored, goal, job.may_delete()), get_ready(&session, sure_writes));
        if let Some(reconciled) = attempt(&session, survey?, job, &mut goal_for).await? {
            return Ok(reconciled);
        }
        session.reporter.note("another run has changed the record; planning again");
        stored = store.load().await?;
        is_retry = true;
    }
}

/// The lock is taken only on the very record that was planned from, so what holds of `stored` holds then too.
fn check_turn(job: &Job, stored: &Stored) -> Result<(), Error> {
    match &job.follows {
        Some(writer) if writer != stored.writer() => Err(Error::Overtaken),
        _ => Ok(()),
    }
}

/// Does ahead of time what a first install is sure to need.
async fn get_ready(session: &Session, writes: usize) {
    if writes > 0 {
        // Preflight asks again if this fails. It goes first, so as not to queue behind the new connections.
        let _ =
            tokio::join!(biased; access::may_do_anything(session), async { session.client.open_connections(writes) });
    }
}

/// None if the record has moved since the survey.
async fn attempt(
    session: &Session,
    mut survey: Survey,
    job: &Job,
    goal_for: &mut impl AsyncFnMut(&Session, &Stored) -> Result<Goal, Error>,
) -> Result<Option<Reconciled>, Error> {
    let options = agreed_options(session, &survey, job).await?;
    let (mut plan, rehearsals) = survey.checked_plan(session, options, false).await?;
    saved::check(session, survey.inputs(session, options), &mut plan, job);
    let attester = Attester::prepare(session, job, &survey.stored.record, &mut plan).await?;
    if !plan.is_refused() && !attester.is_admitted(survey.inputs(session, options), &plan).await {
        return Ok(Some(refused(job, &survey.stored)));
    }
    report_findings(session, &plan);
    if plan.is_refused() {
        return Ok(Some(refused(job, &survey.stored)));
    }
    if let Ask::BeforeAnything(question) = &job.ask
        && plan.writes()
    {
        preview::show(session, survey.inputs(session, options), &plan, &rehearsals, |_| true);
        if !question("Go ahead?".into()).await {
            return Ok(Some(refused(job, &survey.stored)));
        }
    }
    carry_out(session, survey, plan, attester, job, goal_for).await
}

fn refused(job: &Job, stored: &Stored) -> Reconciled {
    let summary = Summary { command: job.command, result: Ending::Refused, ..Summary::default() };
    Reconciled { summary, writer: stored.writer().to_owned(), failed: BTreeSet::new() }
}

/// None if the record has moved since the survey.
async fn carry_out(
    session: &Session,
    survey: Survey,
    mut plan: Plan,
    mut attester: Attester<'_>,
    job: &Job,
    goal_for: &mut impl AsyncFnMut(&Session, &Stored) -> Result<Goal, Error>,
) -> Result<Option<Reconciled>, Error> {
    // Someone limited to their namespaces may not even look, and then it had better be there.
    let lacks_home = survey.inputs(session, job.options).has_home() == Some(false);
    let Survey { stored, mut goal, .. } = survey;
    let store = session.store();
    let uninstalling = job.command == Command::Uninstall;
    let whole = revisions::is_covered(&stored.record, &goal.selected);

    let mut record = stored.record.with_ledger(std::mem::take(&mut plan.ledger));
    let unfinished = stored.lock_holder().is_some()
        || revisions::has_unproven(&record, &goal.selected)
        || (whole && record.revisions.last().is_some_and(|newest| newest.state != RevisionState::Succeeded));
    let clears_record =
        uninstalling && goal.target.components.is_empty() && (stored.exists() || store.has_litter().await?);
    let must_attest = attester.enrol(&mut record, &goal);
    let must_record = plan.writes() || must_attest || unfinished || clears_record || record.current != *goal.revision();

    let _draining = session.interrupt.defer();
    let mut journal = None;
    let mut provenance = Provenance::default();
    if must_record {
        provenance = session.requester.provenance(&session.reporter.mask()).await;
        // An uninstall leaves the old revision current until it is done, so that the next one knows the order.
        if !uninstalling {
            begin_revision(&mut record, &goal, job, &provenance);
        }
        if lacks_home {
            store.create_namespace().await?;
        }
        let Some(begun) = Journal::begin(&store, &stored, &record).await? else { return Ok(None) };
        if let Err(error) = attester.update(&begun, &record, &goal, RevisionState::Pending).await {
            // Nothing has changed yet, and the next run need not wait for the lock.
            let _ = begun.finish(&record).await;
            return Err(error.into());
        }
        journal = Some(Arc::new(begun));
    }
    let writer = journal.as_ref().map_or(stored.writer(), |journal| journal.writer()).to_owned();
    let mut timeline = Timeline::new(&session.reporter);
    let findings = std::mem::take(&mut plan.findings);
    let mut ran = drive::drive(session, plan, record, journal.clone(), job.options.delete_data, &mut timeline).await;
    let mut is_broken_off = false;
    if let Some(journal) = &journal {
        let mut stages = Stages {
            session: session.clone(),
            job,
            provenance: &provenance,
            journal,
            before: &stored.record,
            findings,
        };
        while ran.end == StageEnd::MoreToCome {
            let Some(plan) = stages.prepare(&mut ran, &mut goal, goal_for).await else {
                timeline.end_unfinished(Outcome::Skipped);
                is_broken_off = true;
                break;
            };
            let (journal, delete_data) = (Some(journal.clone()), job.options.delete_data);
            ran = drive::drive(&stages.session, plan, ran.record, journal, delete_data, &mut timeline).await;
        }
    }
    let (mut record, is_interrupted) = (ran.record, ran.end == StageEnd::Interrupted);
    let (state, mut result) = if is_interrupted {
        (RevisionState::Interrupted, Ending::Interrupted)
    } else if timeline.counts.failed > 0 || is_broken_off {
        (RevisionState::Failed, Ending::Failed)
    } else {
        (RevisionState::Succeeded, Ending::Done)
    };
    if let Some(journal) = journal {
        if !uninstalling {
            let proven = if is_broken_off { BTreeSet::new() } else { &goal.selected - &timeline.unfinished };
            revisions::end(&mut record, state, whole, &proven);
        } else if state == RevisionState::Succeeded && goal.target.components.is_empty() && record.ledger.is_empty() {
            record = Record::default();
        } else if state == RevisionState::Succeeded {
            begin_revision(&mut record, &goal, job, &provenance);
            revisions::end(&mut record, state, false, &BTreeSet::new());
        }
        record.forget_departed();
        if !ran.cut_off
            && let Err(error) = finish(&journal, &mut attester, &record, &goal, state).await
        {
            let help = Some("run the command again: it picks up where this one stopped".into());
            session.reporter.emit(Event::Error { message: error.to_string(), help });
            result = if is_interrupted { Ending::Interrupted } else { Ending::Failed };
        }
    }
    let revision = record.revisions.last().map(|newest| newest.revision);
    let mut summary = summary_of(&goal, job.command, result);
    if result == Ending::Done {
        summary.outputs = outputs::shown(goal.components(), Some(&session.reporter.mask()));
    }
    if result == Ending::Done && job.purpose == Purpose::Install {
        summary.notes.extend(super::chart_notes::of_changed(&stored.record, &goal));
    }
    let summary = Summary { counts: timeline.counts, critical_path: timeline.critical_path, revision, ..summary };
    Ok(Some(Reconciled { summary, writer, failed: timeline.failed }))
}

/// The lock is released even if the attestation cannot be written.
async fn finish(
    journal: &Journal,
    attester: &mut Attester<'_>,
    record: &Record,
    goal: &Goal,
    state: RevisionState,
) -> Result<(), Error> {
    let attested = attester.update(journal, record, goal, state).await;
    journal.finish(record).await?;
    Ok(attested?)
}
