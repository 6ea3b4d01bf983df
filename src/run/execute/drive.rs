//! The loop that starts steps as the scheduler allows, and reports each one's end.
//!
//! A failure blocks what follows it, and the rest goes on. Ctrl-C, and a failure under `--fail-fast`, stop the run:
//! nothing more is started, waits are given up, and the writes that are under way finish.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::pace::{CrdQueue, cost};
use super::perform::perform;
use super::step::{Notice, Run, Running, Stop};
use crate::client::Watches;
use crate::kube::readiness::Verdict;
use crate::model::{Counts, CriticalStep, Diagnosis, Event, Outcome, Record, StepInfo};
use crate::plan::{Action, Await, Need, Plan, Step};
use crate::record::Journal;
use crate::run::Session;
use crate::run::diagnose::Diagnoser;
use crate::scheduler::{Scheduler, StepId};

/// How long writes in flight may take to finish after Ctrl-C.
const DRAIN: Duration = Duration::from_secs(5);

pub struct Ran {
    pub record: Record,
    pub counts: Counts,
    pub critical_path: Vec<CriticalStep>,
    pub interrupted: bool,
    /// The server or the lock is gone. A failed step has said so, and the end cannot be recorded.
    pub cut_off: bool,
}

pub async fn drive(
    session: &Session,
    plan: Plan,
    record: Record,
    journal: Option<Arc<Journal>>,
    delete_data: bool,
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
        going,
        lists: Default::default(),
        delete_data,
        learnt: Default::default(),
        notices,
        diagnoser: Diagnoser::default(),
        stopping: session.interrupt.asked.child_token(),
        follows_write: OnceLock::new(),
    });
    let mut driver = Driver::new(&run);
    let asked = &session.interrupt.asked;
    let mut drained = std::pin::pin!(async {
        asked.cancelled().await;
        session.reporter.note("stopping: what is done will be recorded. A second Ctrl-C ends it at once");
        sleep(DRAIN).await;
    });
    while !driver.cut_off {
        if !run.stopping.is_cancelled() {
            driver.start_steps();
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

struct Driver<'a> {
    run: &'a Arc<Run>,
    scheduler: Scheduler<'a>,
    crds: CrdQueue,
    /// None for a step that is not reported.
    infos: Vec<Option<Arc<StepInfo>>>,
    progress: Vec<Progress>,
    tasks: JoinSet<Result<Outcome, Stop>>,
    step_of: HashMap<tokio::task::Id, StepId>,
    free_slots: usize,
    began: Instant,
    counts: Counts,
    last: Option<StepId>,
    cut_off: bool,
}

/// The end of a step that needs no request.
fn outcome_without_work(step: &Step) -> Option<Outcome> {
    match &step.action {
        Action::Wait(waiting) => (waiting.verdict == Some(Verdict::Ready)).then_some(Outcome::Ready),
        Action::Edit { need: Need::Recheck, .. } => None,
        _ if step.writes() => None,
        Action::Keep { .. } => Some(Outcome::Kept),
        Action::Gate | Action::RequireNodes(_) => Some(Outcome::Ready),
        _ => Some(Outcome::Unchanged),
    }
}

impl<'a> Driver<'a> {
    fn new(run: &'a Arc<Run>) -> Self {
        let (plan, reporter) = (&run.plan, &run.session.reporter);
        let (mask, mut steps) = (reporter.mask(), Vec::new());
        let mut describe = |step: &Step| {
            let (action, object) = (step.verb()?, mask.text(&step.subject_name()));
            steps.push(Arc::new(StepInfo { id: steps.len(), component: step.component.clone(), action, object }));
            steps.last().cloned()
        };
        let infos = plan.steps.iter().map(&mut describe).collect();
        reporter.emit(Event::Plan { steps });
        Self {
            run,
            scheduler: Scheduler::new(&plan.graph, |step| cost(&plan.steps[step])),
            crds: CrdQueue::new(plan),
            infos,
            progress: vec![Progress::default(); plan.steps.len()],
            tasks: JoinSet::new(),
            step_of: HashMap::new(),
            free_slots: run.session.client.limits().concurrency,
            began: Instant::now(),
            counts: Counts::default(),
            last: None,
            cut_off: false,
        }
    }

    fn emit(&self, id: StepId, event: impl FnOnce(Arc<StepInfo>, u64) -> Event) {
        if let Some(info) = &self.infos[id] {
            self.run.session.reporter.emit(event(info.clone(), self.began.elapsed().as_millis() as u64));
        }
    }

    fn start_steps(&mut self) {
        while self.free_slots > 0
            && let Some(id) = self.scheduler.start()
        {
            let step = &self.run.plan.steps[id];
            if let Some(outcome) = outcome_without_work(step) {
                self.report(id, outcome, step.reason());
                self.scheduler.succeed(id);
                continue;
            } else if !self.crds.enter(id) {
                continue;
            }
            self.free_slots -= 1;
            self.progress[id] = Progress { started: Some(Instant::now()), holds_slot: true, ..Progress::default() };
            self.emit(id, |step, at_ms| Event::Started { step, at_ms });
            let run = self.run.clone();
            let task = self.tasks.spawn(async move { perform(Running { run: &run, id }).await });
            self.step_of.insert(task.id(), id);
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
        self.scheduler.succeed(id);
    }

    fn fail(&mut self, id: StepId, remarks: Remarks) {
        self.report_with(id, Outcome::Failed, remarks);
        if self.run.session.fail_fast && !self.run.stopping.is_cancelled() {
            self.run.session.reporter.note("stopping at this failure, as --fail-fast asks");
            self.run.stopping.cancel();
        }
        let cause = self.infos[id].as_ref().map(|info| info.object.clone());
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
        self.counts.add(outcome);
        self.emit(id, |step, at_ms| Event::Finished { step, outcome, reason, help, diagnosis, at_ms });
    }

    fn conclude(mut self, interrupted: bool) -> Ran {
        let unfinished: Vec<_> = self.run.plan.graph.steps().filter(|id| self.progress[*id].ended.is_none()).collect();
        let interrupted = interrupted && (!unfinished.is_empty() || self.counts.failed == 0);
        for id in unfinished {
            if self.progress[id].started.is_none() {
                self.withdraw(id);
            }
            self.report(id, Outcome::Skipped, None);
        }
        let timed = |id: StepId| {
            let Progress { started, ended, .. } = self.progress[id];
            Some(CriticalStep { step: self.infos[id].clone()?, took_ms: (ended? - started?).as_millis() as u64 })
        };
        let critical_path =
            self.last.into_iter().flat_map(|last| self.scheduler.path_to(last)).filter_map(timed).collect();
        let record = std::mem::take(&mut *self.run.record.lock());
        Ran { record, counts: self.counts, critical_path, interrupted, cut_off: self.cut_off }
    }
}
