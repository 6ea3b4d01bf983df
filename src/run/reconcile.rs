//! The way from a goal to a changed cluster, which install, uninstall and rollback all take.
//!
//! Surveying, planning and preflight need no lock. One conditional write of the record then takes the lock and
//! stores the intent, and it fails if anyone has written the record since it was read: so a plan is carried out
//! only on the record that it was made from. A run with nothing to change takes no lock and writes nothing.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;

use super::execute::drive;
use super::job::{Ask, Job, Question};
use super::preflight::rehearse::Rehearsal;
use super::preflight::schemas::Schemas;
use super::preflight::{self, access, conform};
use super::survey::snapshot;
use super::{Error, Session, log, preview};
use crate::model::{Command, Ending, Event, Record, RevisionState, Snapshot, Summary};
use crate::plan::{self, Action, Declarations, Goal, Inputs, Options, Plan, Step, revisions};
use crate::record::{Journal, Stored, await_turn};
use crate::scheduler::StepId;

/// What is known before planning.
pub(super) struct Survey {
    pub stored: Stored,
    goal: Goal,
    snapshot: Snapshot,
    schemas: Schemas,
}

impl Survey {
    pub async fn take(session: &Session, mut stored: Stored, mut goal: Goal, may_delete: bool) -> Result<Self, Error> {
        session.reporter.grow(|mask| mask.with_targets(&[&goal.target], []).with_record(&stored.record));
        conform::recall(&mut goal, &stored.record.current);
        let goal = goal.with_edits_folded(&stored.record)?;
        session.reporter.progress("Reading the cluster");
        let (declarations, schemas) = (Declarations::of(&goal.target)?, Schemas::default());
        let (snapshot, ()) = tokio::try_join!(
            snapshot::take(session, &stored.record, &goal, &declarations, may_delete),
            conform::prefetch(session, &schemas, &goal, &stored.record.current).map(Ok)
        )?;
        // What others have put in the Secrets that we are about to change is secret too.
        session.reporter.grow(|mask| mask.with_secrets(snapshot.live.values().map(AsRef::as_ref)));
        super::diagnose::recall_job_endings(&session.client, &mut stored.record.ledger, &goal, &snapshot).await;
        Ok(Self { stored, goal, snapshot, schemas })
    }

    pub fn inputs<'a>(&'a self, session: &'a Session, options: Options) -> Inputs<'a> {
        let Self { stored, goal, snapshot, .. } = self;
        Inputs {
            installation: &session.installation,
            facts: &session.facts,
            record: &stored.record,
            goal,
            snapshot,
            options,
        }
    }

    async fn checked_plan(
        &mut self,
        session: &Session,
        options: Options,
        previewing: bool,
    ) -> Result<(Plan, HashMap<StepId, Rehearsal>), Error> {
        let mut plan = plan::plan(self.inputs(session, options))?;
        session.reporter.progress("Checking before the first write");
        let conformity = conform::check(session, &self.schemas, self.inputs(session, options), &plan).await?;
        if !conformity.trimmed.is_empty() {
            self.goal.amend(&self.stored.record, |revision| conformity.trimmed.put_into(revision))?;
            plan = plan::plan(self.inputs(session, options))?;
        }
        let rehearsals =
            preflight::check(session, self.inputs(session, options), &mut plan, conformity, previewing).await?;
        log::decisions(&plan);
        Ok((plan, rehearsals))
    }

    fn summary(&self, command: Command, result: Ending) -> Summary {
        let notes = self
            .goal
            .components()
            .flat_map(|component| component.notes.iter().map(|note| format!("{}: {note}", component.name)))
            .collect();
        Summary { command, result, notes, ..Summary::default() }
    }
}

fn report_findings(session: &Session, plan: &Plan) {
    plan.findings.iter().for_each(|finding| session.reporter.emit(Event::Finding(finding.clone())));
}

/// Shows what [`reconcile`] would do. The result is `Differs` if it would change anything.
pub async fn foresee(session: &Session, stored: Stored, goal: Goal, options: Options) -> Result<Summary, Error> {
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
    Ok(Summary { counts, ..survey.summary(Command::Plan, result) })
}

pub struct Reconciled {
    pub summary: Summary,
    /// The record's writer when the run ended: this run, if it had anything to write.
    pub writer: String,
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
        let may_delete = job.options.prune || matches!(job.ask, Ask::BeforePruning(_));
        let sure_writes = if stored.exists() { 0 } else { goal.target.objects().count() };
        let (survey, ()) =
            tokio::join!(biased; Survey::take(&session, stored, goal, may_delete), get_ready(&session, sure_writes));
        if let Some(reconciled) = attempt(&session, survey?, job).await? {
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
async fn attempt(session: &Session, mut survey: Survey, job: &Job) -> Result<Option<Reconciled>, Error> {
    let options = match &job.ask {
        Ask::BeforePruning(question) => {
            Options { prune: agrees_to_prune(session, &survey, job.options, question).await?, ..job.options }
        }
        _ => job.options,
    };
    let (plan, rehearsals) = survey.checked_plan(session, options, false).await?;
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
    carry_out(session, survey, plan, job).await
}

fn refused(job: &Job, stored: &Stored) -> Reconciled {
    let summary = Summary { command: job.command, result: Ending::Refused, ..Summary::default() };
    Reconciled { summary, writer: stored.writer().to_owned() }
}

async fn agrees_to_prune(
    session: &Session,
    survey: &Survey,
    options: Options,
    question: &Question,
) -> Result<bool, Error> {
    if plan::stale_objects(&survey.goal, &survey.stored.record.ledger).is_empty() {
        return Ok(false);
    }
    let inputs = survey.inputs(session, Options { prune: true, ..options });
    let plan = plan::plan(inputs)?;
    let is_deletion = |step: &Step| matches!(step.action, Action::Delete(_));
    if plan.is_refused() || !plan.steps.iter().any(is_deletion) {
        return Ok(!plan.is_refused());
    }
    preview::show(session, inputs, &plan, &HashMap::new(), is_deletion);
    Ok(question("These are no longer declared. Delete them?".into()).await)
}

/// None if the record has moved since the survey.
async fn carry_out(session: &Session, survey: Survey, mut plan: Plan, job: &Job) -> Result<Option<Reconciled>, Error> {
    let summary = survey.summary(job.command, Ending::Done);
    // Someone limited to their namespaces may not even look, and then it had better be there.
    let lacks_home = survey.inputs(session, job.options).has_home() == Some(false);
    let Survey { stored, goal, .. } = survey;
    let store = session.store();
    let uninstalling = job.command == Command::Uninstall;
    let whole = revisions::is_covered(&stored.record, &goal.selected);
    let begin = |record: &mut Record| {
        revisions::begin(record, goal.revision(), &job.purpose, job.revisions, jiff::Timestamp::now())
    };

    let mut record = Record { ledger: std::mem::take(&mut plan.ledger), ..stored.record.clone() };
    let unfinished = stored.lock_holder().is_some()
        || (whole && record.revisions.last().is_some_and(|newest| newest.state != RevisionState::Succeeded));
    let clears_record =
        uninstalling && goal.target.components.is_empty() && (stored.exists() || store.has_litter().await?);
    let must_record = plan.writes() || unfinished || clears_record || record.current != *goal.revision();

    let _draining = session.interrupt.defer();
    let mut journal = None;
    if must_record {
        // An uninstall leaves the old revision current until it is done, so that the next one knows the order.
        if !uninstalling {
            begin(&mut record);
        }
        if lacks_home {
            store.create_namespace().await?;
        }
        let Some(begun) = Journal::begin(&store, &stored, &record).await? else { return Ok(None) };
        journal = Some(Arc::new(begun));
    }
    let writer = journal.as_ref().map_or(stored.writer(), |journal| journal.writer()).to_owned();
    let ran = drive::drive(session, plan, record, journal.clone(), job.options.delete_data).await;
    let mut record = ran.record;
    let (state, mut result) = if ran.interrupted {
        (RevisionState::Interrupted, Ending::Interrupted)
    } else if ran.counts.failed > 0 {
        (RevisionState::Failed, Ending::Failed)
    } else {
        (RevisionState::Succeeded, Ending::Done)
    };
    if let Some(journal) = journal {
        if !uninstalling {
            revisions::end(&mut record, state, whole);
        } else if state == RevisionState::Succeeded && goal.target.components.is_empty() && record.ledger.is_empty() {
            record = Record::default();
        } else if state == RevisionState::Succeeded {
            begin(&mut record);
            revisions::end(&mut record, state, false);
        }
        if !ran.cut_off
            && let Err(error) = journal.finish(&record).await
        {
            let help = Some("run the command again: it picks up where this one stopped".into());
            session.reporter.emit(Event::Error { message: error.to_string(), help });
            result = if ran.interrupted { Ending::Interrupted } else { Ending::Failed };
        }
    }
    let revision = record.revisions.last().map(|newest| newest.revision);
    let summary = Summary { result, counts: ran.counts, critical_path: ran.critical_path, revision, ..summary };
    Ok(Some(Reconciled { summary, writer }))
}
