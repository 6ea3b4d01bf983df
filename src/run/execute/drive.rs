//! The loop that starts steps as the scheduler allows, and reports each one's end.
//!
//! A failure blocks what follows it, and the rest goes on. Ctrl-C, and a failure under `--fail-fast`, stop the run:
//! nothing more is started, waits are given up, and the writes that are under way finish.
//!
//! A stage stops in the same way once a value has arrived that something waits to be rendered with. It first starts
//! all that it can, and stops only when every running step merely waits and can be taken up again. So nothing
//! waits for a value that it does not use, and no value waits for a rollout that it does not follow.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::pace::{CrdQueue, cost};
use super::perform::perform;
use super::step::{Notice, Run, Running, Stop};
use super::timeline::{Entry, Past, Timeline};
use crate::client::Watches;
use crate::kube::readiness::Verdict;
use crate::model::{CriticalStep, Diagnosis, Event, Outcome, Read, Record, StepInfo, TaskId, Usage};
use crate::plan::{Action, Await, Change, Need, Plan, Step};
use crate::record::Journal;
use crate::run::Session;
use crate::run::diagnose::Diagnoser;
use crate::scheduler::{Scheduler, StepId};

/// How long writes in flight may take to finish after Ctrl-C.
const DRAIN: Duration = Duration::from_secs(5);

/// What one stage has come to.
pub struct Ran {
    pub record: Record,
    /// What its steps have given, as `tasks.NAME`.
    pub values: BTreeMap<TaskId, Arc<Value>>,
    pub end: StageEnd,
    /// The server or the lock is gone. A failed step has said so, and the end cannot be recorded.
    pub cut_off: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StageEnd {
    /// The run is over, whether or not it has succeeded.
    Last,
    /// More can be rendered with the values that have come.
    MoreToCome,
    Interrupted,
}

pub async fn drive(
    session: &Session,
    plan: Plan,
    record: Record,
    journal: Option<Arc<Journal>>,
    delete_data: bool,
    timeline: &mut Timeline,
) -> Ran {
    let client = journal.as_ref().map_or_else(|| session.client.clone(), |journal| journal.client());
    let going = plan
        .steps
        .iter()
        .filter_map(
            |step| if let Action::Delete(removal) = &step.action { Some(removal.terms.uid.clone()) } else { None },
        )
        .collect();
    let (notices, mut inbox) = mpsc::unbounded_channel();
    let run = Arc::new(Run {
        watches: Watches::new(client.clone(), &session.installation),
        session: Session { client, ..session.clone() },
        plan,
        record: record.into(),
        journal,
        committing: tokio::sync::Mutex::default(),
        replies: parking_lot::Mutex::default(),
        polls: Semaphore::new(8),
        probes: Semaphore::new(32),
        values: Default::default(),
        going,
        lists: Default::default(),
        delete_data,
        learnt: Default::default(),
        notices,
        diagnoser: Diagnoser::default(),
        stopping: session.interrupt.asked.child_token(),
        follows_write: OnceLock::new(),
    });
    let mut driver = Driver::new(&run, timeline);
    let asked = &session.interrupt.asked;
    let mut drained = std::pin::pin!(async {
        asked.cancelled().await;
        session.reporter.note("stopping: what is done will be recorded. A second Ctrl-C ends it at once");
        sleep(DRAIN).await;
    });
    while !driver.cut_off {
        if !run.stopping.is_cancelled() {
            driver.start_steps();
            driver.stop_for_next_stage();
        }
        tokio::select! {
            biased;
            () = &mut drained => break,
            Some((id, notice)) = inbox.recv() => driver.take_notice(id, notice),
            ended = driver.tasks.join_next_with_id() => match ended {
                Some(Ok((task, result))) => driver.end(task, result),
                Some(Err(crash)) => driver.end(crash.id(), Err(Stop::failed(crash.to_string(), "this is a fault in fitout; please report it"))),
                None => break,
            },
        }
    }
    driver.tasks.shutdown().await;
    driver.conclude(asked.is_cancelled())
}

#[derive(Clone, Default)]
struct Progress {
    started: Option<Instant>,
    ended: Option<Instant>,
    /// It counts against `--concurrency` until it first has to wait.
    holds_slot: bool,
    reason: String,
    diagnosis: Option<Arc<Diagnosis>>,
}

/// What is said of a step's end, besides its outcome.
#[derive(Default)]
struct Remarks {
    reason: Option<String>,
    help: Option<String>,
    diagnosis: Option<Arc<Diagnosis>>,
}

/// Whether another stage is to follow.
#[derive(Clone, Copy, PartialEq)]
enum NextStage {
    None,
    Wanted,
    /// The waits have been given up for it.
    Underway,
}

struct Driver<'a> {
    run: &'a Arc<Run>,
    scheduler: Scheduler<'a>,
    crds: CrdQueue,
    timeline: &'a mut Timeline,
    entries: Vec<Entry>,
    progress: Vec<Progress>,
    tasks: JoinSet<Result<Outcome, Stop>>,
    step_of: HashMap<tokio::task::Id, StepId>,
    free_slots: usize,
    next_stage: NextStage,
    last: Option<StepId>,
    cut_off: bool,
}

/// The end of a step that needs no request.
fn outcome_without_work(step: &Step) -> Option<Outcome> {
    match &step.action {
        Action::Wait(waiting) => (waiting.verdict == Some(Verdict::Ready)).then_some(Outcome::Ready),
        Action::Edit { need: Need::Recheck, .. } | Action::Absent { need: Need::Recheck, .. } => None,
        Action::Read { is_due: true, .. } => None,
        _ if step.writes() => None,
        Action::Keep { .. } => Some(Outcome::Kept),
        Action::Gate | Action::Read { .. } => Some(Outcome::Ready),
        _ => Some(Outcome::Unchanged),
    }
}

/// Whether a step that waits loses nothing by being given up, and begun again from a new plan.
fn is_resumable(step: &Step) -> bool {
    match &step.action {
        Action::Wait(_) | Action::Read { .. } | Action::Edit { .. } => true,
        Action::Write(write) => write.change != Change::Recreate,
        _ => false,
    }
}

/// The task of a read, and the answer that the render took for granted.
fn assumption(step: &Step) -> Option<(TaskId, &Arc<Value>)> {
    let Action::Read { task, read: Read::Objects(lookup), .. } = &step.action else { return None };
    let Usage::Assumed(value) = &*lookup.usage else { return None };
    Some((TaskId::new(&step.component, task), value))
}

impl<'a> Driver<'a> {
    fn new(run: &'a Arc<Run>, timeline: &'a mut Timeline) -> Self {
        let plan = &run.plan;
        let scheduler = Scheduler::new(&plan.graph, |step| cost(&plan.steps[step]));
        Self {
            run,
            crds: CrdQueue::new(plan, &scheduler),
            scheduler,
            entries: timeline.begin_stage(plan),
            timeline,
            progress: vec![Progress::default(); plan.steps.len()],
            tasks: JoinSet::new(),
            step_of: HashMap::new(),
            free_slots: run.session.client.limits().concurrency,
            next_stage: NextStage::None,
            last: None,
            cut_off: false,
        }
    }

    fn emit(&self, id: StepId, event: impl FnOnce(Arc<StepInfo>, u64) -> Event) {
        if let Some(info) = &self.entries[id].info {
            self.timeline.emit(info, event);
        }
    }

    fn start_steps(&mut self) {
        let began = Instant::now();
        while self.free_slots > 0
            && let Some(id) = self.scheduler.start()
        {
            if self.ends_at_once(id) || !self.crds.enter(id) {
                continue;
            }
            self.free_slots -= 1;
            self.progress[id] = Progress { started: Some(Instant::now()), holds_slot: true, ..Progress::default() };
            self.emit(id, |step, at_ms| Event::Started { step, at_ms });
            let run = self.run.clone();
            let task = self.tasks.spawn(async move { perform(Running { run: &run, id, began }).await });
            self.step_of.insert(task.id(), id);
        }
    }

    /// Deals with a step that needs no request.
    fn ends_at_once(&mut self, id: StepId) -> bool {
        let step = &self.run.plan.steps[id];
        match (self.entries[id].past, &step.action) {
            (Past::Failed, _) => {
                self.withdraw(id);
                self.report(id, Outcome::Failed, None);
                self.block_what_follows(id);
                return true;
            }
            (Past::Succeeded | Past::Unverified, _) => {
                self.withdraw(id);
                self.report(id, Outcome::Ready, None);
            }
            (_, Action::Deferred { after, .. }) if self.have_come(after) => {
                self.next_stage = NextStage::Wanted;
                return true;
            }
            (_, Action::Deferred { .. }) if !self.run.session.facts.sandbox => {
                let reason = Some("the values that it waits for have not come".into());
                self.fail(id, Remarks { reason, help: Some("run the command again".into()), diagnosis: None });
                return true;
            }
            // In a sandbox, where the step before it has ended without a value.
            (_, Action::Deferred { .. }) => self.report(id, Outcome::Unverified, step.reason()),
            // Being ready at a glance is less than the wait would have made sure of.
            (Past::Unfinished, Action::Wait(_)) => return false,
            _ => {
                let Some(outcome) = outcome_without_work(step) else { return false };
                self.run.values.lock().extend(assumption(step).map(|(task, value)| (task, value.clone())));
                self.report(id, outcome, step.reason());
            }
        }
        self.scheduler.succeed(id);
        true
    }

    fn have_come(&self, tasks: &[TaskId]) -> bool {
        let mut values = self.run.values.lock();
        // What awaits a whole component needs it, so it has ended if this step is reached.
        values.extend(tasks.iter().filter(|task| task.is_whole()).map(|task| (task.clone(), Arc::default())));
        tasks.iter().all(|task| values.contains_key(task))
    }

    /// Whether a read has ended with another answer than what follows it was rendered with.
    fn has_surprised(&self, id: StepId) -> bool {
        let Some((task, assumed)) = assumption(&self.run.plan.steps[id]) else { return false };
        self.run.values.lock().get(&task).is_some_and(|answer| answer != assumed)
    }

    fn stop_for_next_stage(&mut self) {
        let only_waits = |id: &StepId| !self.progress[*id].holds_slot && is_resumable(&self.run.plan.steps[*id]);
        if self.next_stage == NextStage::Wanted && self.step_of.values().all(only_waits) {
            self.next_stage = NextStage::Underway;
            self.run.stopping.cancel();
        }
    }

    fn free_slot(&mut self, id: StepId) {
        if std::mem::take(&mut self.progress[id].holds_slot) {
            self.free_slots += 1;
            self.crds.leave(id).into_iter().for_each(|held| self.scheduler.offer(held));
        }
    }

    fn take_notice(&mut self, id: StepId, notice: Notice) {
        let (reason, diagnosis) = match notice {
            Notice::Printed(line) => return self.emit(id, |step, _| Event::Log { step, line }),
            Notice::Waiting { reason, diagnosis } => (reason, diagnosis),
        };
        self.free_slot(id);
        let progress = &mut self.progress[id];
        if progress.ended.is_none() && (progress.reason != reason || progress.diagnosis != diagnosis) {
            progress.reason.clone_from(&reason);
            progress.diagnosis.clone_from(&diagnosis);
            self.emit(id, |step, _| Event::Waiting { step, reason, diagnosis });
        }
    }

    fn end(&mut self, task: tokio::task::Id, result: Result<Outcome, Stop>) {
        let Some(id) = self.step_of.remove(&task) else { return };
        self.free_slot(id);
        if self.next_stage == NextStage::Underway && matches!(result, Err(Stop::Interrupted)) {
            return;
        }
        self.last = Some(id);
        match result {
            Ok(outcome) => self.report(id, outcome, self.run.plan.steps[id].reason()),
            Err(Stop::Unverified(reason)) => {
                self.withdraw(id);
                self.report(id, Outcome::Unverified, Some(reason));
            }
            Err(Stop::Interrupted) => return self.report(id, Outcome::Skipped, None),
            Err(Stop::Failed { reason, help }) => {
                return self.fail(id, Remarks { reason: Some(reason), help, diagnosis: None });
            }
            Err(Stop::Diagnosed { reason, help, diagnosis }) => {
                return self.fail(id, Remarks { reason: Some(reason), help: Some(help), diagnosis: Some(diagnosis) });
            }
            Err(Stop::Fatal(error)) => {
                // What follows it is not blocked by it: nothing at all can go on.
                let help = error.help().map(String::from);
                self.report_with(
                    id,
                    Outcome::Failed,
                    Remarks { reason: Some(error.to_string()), help, diagnosis: None },
                );
                self.cut_off = true;
                return;
            }
        }
        if !self.has_surprised(id) {
            self.scheduler.succeed(id);
        } else if self.next_stage == NextStage::None {
            self.next_stage = NextStage::Wanted;
        }
    }

    fn fail(&mut self, id: StepId, remarks: Remarks) {
        self.report_with(id, Outcome::Failed, remarks);
        if self.run.session.fail_fast && !self.run.stopping.is_cancelled() {
            self.run.session.reporter.note("stopping at this failure, as --fail-fast asks");
            self.run.stopping.cancel();
        }
        self.block_what_follows(id);
    }

    fn block_what_follows(&mut self, id: StepId) {
        let cause = Some(self.run.plan.steps[id].subject_name());
        for blocked in self.scheduler.fail(id) {
            self.withdraw(blocked);
            let step = &self.run.plan.steps[blocked];
            match (outcome_without_work(step), &step.action) {
                (Some(outcome), _) => self.report(blocked, outcome, step.reason()),
                // Its write has been reported as failed or blocked, and once is enough.
                (None, Action::Wait(Await { own: Some(_), .. })) => self.report(blocked, Outcome::Skipped, None),
                (None, _) => self.report(blocked, Outcome::Blocked, cause.clone()),
            }
        }
    }

    /// Takes back the recorded intent of a write that was never sent.
    fn withdraw(&self, id: StepId) {
        let step = &self.run.plan.steps[id];
        let Action::Write(write) = &step.action else { return };
        if !step.writes() || write.is_retry() {
            return;
        }
        let (key, objects) = (write.desired.object.key(), &mut self.run.record.lock().ledger.objects);
        let Some(receipt) = objects.get_mut(&key) else { return };
        receipt.attempts.pop_if(|attempt| *attempt == write.desired.object);
        if receipt.latest().is_none() {
            objects.remove(&key);
        }
    }

    fn report(&mut self, id: StepId, outcome: Outcome, reason: Option<String>) {
        self.report_with(id, outcome, Remarks { reason, ..Remarks::default() });
    }

    fn report_with(&mut self, id: StepId, outcome: Outcome, Remarks { reason, help, diagnosis }: Remarks) {
        self.progress[id].ended = Some(Instant::now());
        // An earlier stage has reported it, or nobody needs to hear of it.
        if self.entries[id].info.is_none() {
            return;
        }
        self.timeline.count(&self.run.plan.steps[id].component, outcome);
        self.entries[id].past = match outcome {
            Outcome::Failed | Outcome::Blocked | Outcome::Skipped => Past::Failed,
            Outcome::Unverified => Past::Unverified,
            _ => Past::Succeeded,
        };
        self.emit(id, |step, at_ms| Event::Finished { step, outcome, reason, help, diagnosis, at_ms });
    }

    fn conclude(mut self, interrupted: bool) -> Ran {
        let unfinished: Vec<_> = self.run.plan.graph.steps().filter(|id| self.progress[*id].ended.is_none()).collect();
        let has_failed = self.timeline.counts.failed > 0;
        let interrupted = interrupted && (!unfinished.is_empty() || !has_failed);
        let is_stopped = interrupted || self.cut_off || (has_failed && self.run.session.fail_fast);
        let has_next_stage = self.next_stage != NextStage::None && !is_stopped;
        for id in unfinished {
            if self.progress[id].started.is_none() {
                self.withdraw(id);
            }
            if !has_next_stage {
                self.report(id, Outcome::Skipped, None);
            } else if outcome_without_work(&self.run.plan.steps[id]).is_none() {
                self.entries[id].past = Past::Unfinished;
            }
        }
        let timed = |id: StepId| {
            let Progress { started, ended, .. } = self.progress[id];
            Some(CriticalStep { step: self.entries[id].info.clone()?, took_ms: (ended? - started?).as_millis() as u64 })
        };
        let path: Vec<_> =
            self.last.into_iter().flat_map(|last| self.scheduler.path_to(last)).filter_map(timed).collect();
        self.timeline.critical_path.extend(path);
        if has_next_stage {
            self.timeline.end_stage(&self.run.plan, self.entries);
        }
        let record = std::mem::take(&mut *self.run.record.lock());
        let values = std::mem::take(&mut *self.run.values.lock());
        let end = if interrupted {
            StageEnd::Interrupted
        } else if has_next_stage {
            StageEnd::MoreToCome
        } else {
            StageEnd::Last
        };
        Ran { record, values, end, cut_off: self.cut_off }
    }
}
