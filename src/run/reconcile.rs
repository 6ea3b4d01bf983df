//! The way from a goal to a changed cluster, which install, uninstall and rollback all take.
//!
//! Surveying, planning and preflight need no lock. One conditional write of the record then takes the lock and
//! stores the intent, and it fails if anyone has written the record since it was read: so a plan is carried out
//! only on the record that it was made from. A run with nothing to change takes no lock and writes nothing.
//!
//! If part of the goal waits for a value that only the run can give, the run goes in stages. Each renders, surveys,
//! plans and checks anew, as the run after a killed one would, but under the same lock and into the same revision.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::FutureExt;

use super::execute::drive::{self, Ran};
use super::execute::timeline::Timeline;
use super::fleet::Attester;
use super::job::{Ask, Job, Question};
use super::preflight::rehearse::Rehearsal;
use super::preflight::schemas::Schemas;
use super::preflight::{self, access, conform};
use super::saved::Pinning;
use super::survey::snapshot;
use super::{Error, Session, log, outputs, preview, saved};
use crate::model::{
    ClusterPlan, Command, Ending, Event, Finding, Outcome, Provenance, Purpose, Record, RevisionState, Snapshot,
    Summary,
};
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
}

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

/// Nothing is pruned before every task is known, so the question waits until then.
async fn agreed_options(session: &Session, survey: &Survey, job: &Job) -> Result<Options, Error> {
    match &job.ask {
        Ask::BeforePruning(question) if survey.goal.target.is_complete() => {
            Ok(Options { prune: agrees_to_prune(session, survey, job.options, question).await?, ..job.options })
        }
        _ => Ok(job.options),
    }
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

    let mut record = Record { ledger: std::mem::take(&mut plan.ledger), ..stored.record.clone() };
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
        while ran.has_sequel {
            let Some(plan) = stages.prepare(&mut ran, &mut goal, goal_for).await else {
                timeline.end_unfinished(Outcome::Skipped);
                is_broken_off = true;
                break;
            };
            let (journal, delete_data) = (Some(journal.clone()), job.options.delete_data);
            ran = drive::drive(&stages.session, plan, ran.record, journal, delete_data, &mut timeline).await;
        }
    }
    let mut record = ran.record;
    let (state, mut result) = if ran.interrupted {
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
            result = if ran.interrupted { Ending::Interrupted } else { Ending::Failed };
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

fn begin_revision(record: &mut Record, goal: &Goal, job: &Job, provenance: &Provenance) {
    let time = jiff::Timestamp::now();
    let beginning = revisions::Beginning { purpose: &job.purpose, provenance, keep: job.revisions, time };
    revisions::begin(record, goal.revision(), beginning);
    revisions::follow(record, job.ask.approval().map(|approval| approval.plan.id.as_str()));
}

/// What the later stages of a run have in common.
struct Stages<'a> {
    /// It has the values and the kinds that the stages so far have brought.
    session: Session,
    job: &'a Job,
    provenance: &'a Provenance,
    journal: &'a Journal,
    /// The record as the run found it.
    before: &'a Record,
    /// Those that have been reported.
    findings: Vec<Finding>,
}

impl Stages<'_> {
    /// The plan that follows `ran`, whose record then has its intents. If there is none, the reason has been reported.
    async fn prepare(
        &mut self,
        ran: &mut Ran,
        goal: &mut Goal,
        goal_for: &mut impl AsyncFnMut(&Session, &Stored) -> Result<Goal, Error>,
    ) -> Option<Plan> {
        Arc::make_mut(&mut self.session.values).settled.append(&mut ran.values);
        let (asked, reporter) = (self.session.interrupt.asked.clone(), self.session.reporter.clone());
        let error = match asked.run_until_cancelled(self.plan(&ran.record, goal, goal_for)).await {
            None => {
                ran.interrupted = true;
                return None;
            }
            Some(Ok((plan, _))) if plan.is_refused() => return None,
            Some(Ok((mut plan, next))) => {
                *goal = next;
                match self.record_intents(&mut ran.record, &mut plan, goal).await {
                    Ok(()) => return Some(plan),
                    Err(error) => {
                        ran.cut_off = true;
                        error
                    }
                }
            }
            Some(Err(error)) => error,
        };
        let help = match &error {
            Error::Input(error) => error.help.clone(),
            _ => Some("run the command again: it picks up where this one stopped".into()),
        };
        reporter.emit(Event::Error { message: error.to_string(), help });
        None
    }

    async fn plan(
        &mut self,
        record: &Record,
        earlier: &Goal,
        goal_for: &mut impl AsyncFnMut(&Session, &Stored) -> Result<Goal, Error>,
    ) -> Result<(Plan, Goal), Error> {
        let facts = crate::client::facts(&self.session.client, Some(self.session.facts.platform)).await?;
        self.session.facts = Arc::new(facts);
        let (session, job) = (&self.session, self.job);
        let stored = self.journal.stored(record.clone()).await;
        let mut goal = goal_for(session, &stored).await?;
        // A component that has handed over all its objects is no longer in the record, and may still have leftovers.
        goal.selected.extend(earlier.selected.iter().cloned());
        let mut survey = Survey::take(session, stored, goal, job.may_delete()).await?;
        let options = agreed_options(session, &survey, job).await?;
        let (mut plan, _) = survey.checked_plan(session, options, false).await?;
        saved::check(session, survey.inputs(session, options), &mut plan, job);
        for finding in &plan.findings {
            if !self.findings.contains(finding) {
                session.reporter.emit(Event::Finding(finding.clone()));
                self.findings.push(finding.clone());
            }
        }
        Ok((plan, survey.goal))
    }

    /// The revision is begun anew, so that the run ends with the one that it would have made had it known all along.
    async fn record_intents(&self, record: &mut Record, plan: &mut Plan, goal: &Goal) -> Result<(), Error> {
        *record = Record { ledger: std::mem::take(&mut plan.ledger), ..self.before.clone() };
        record.ledger.changed_in.clone_from(&self.before.ledger.changed_in);
        begin_revision(record, goal, self.job, self.provenance);
        self.journal.revise_current();
        Ok(self.journal.commit(record).await?)
    }
}
