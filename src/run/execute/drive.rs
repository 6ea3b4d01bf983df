//! The loop that starts steps as the scheduler allows, and reports each one's end.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::pace::{CrdQueue, cost};
use super::perform::perform;
use super::step::{Run, Running, Stop};
use crate::client::Watches;
use crate::kube::readiness::Verdict;
use crate::model::{Counts, CriticalStep, Event, Outcome, Record, StepInfo};
use crate::plan::{Action, Await, Need, Plan, Step};
use crate::record::Journal;
use crate::run::Session;
use crate::scheduler::Scheduler;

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
        .filter_map(|step| if let Action::Delete(it) = &step.action { Some(it.terms.uid.clone()) } else { None })
        .collect();
    let (waiting, mut reasons) = mpsc::unbounded_channel();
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
        waiting,
    });
    let mut driver = Driver::new(&run);
    let asked = &session.interrupt.asked;
    let mut drained = std::pin::pin!(async {
        asked.cancelled().await;
        session.reporter.note("stopping: what is done will be recorded. A second Ctrl-C ends it at once");
        sleep(DRAIN).await;
    });
    while !driver.cut_off {
        if !asked.is_cancelled() {
            driver.start_steps();
        }
        tokio::select! {
            biased;
            () = &mut drained => break,
            Some((id, reason)) = reasons.recv() => driver.note_waiting(id, reason),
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
}

struct Driver<'a> {
    run: &'a Arc<Run>,
    scheduler: Scheduler<'a>,
    crds: CrdQueue,
    /// None for a step that is not reported.
    infos: Vec<Option<Arc<StepInfo>>>,
    progress: Vec<Progress>,
    tasks: JoinSet<Result<Outcome, Stop>>,
    step_of: HashMap<tokio::task::Id, usize>,
    free_slots: usize,
    began: Instant,
    counts: Counts,
    last: Option<usize>,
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

    fn emit(&self, id: usize, event: impl FnOnce(Arc<StepInfo>, u64) -> Event) {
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
                self.report(id, outcome, step.reason.clone(), None);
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

    fn free_slot(&mut self, id: usize) {
        if std::mem::take(&mut self.progress[id].holds_slot) {
            self.free_slots += 1;
            self.crds.leave(id).into_iter().for_each(|held| self.scheduler.offer(held));
        }
    }

    fn note_waiting(&mut self, id: usize, reason: String) {
        self.free_slot(id);
        if self.progress[id].ended.is_none() && self.progress[id].reason != reason {
            self.progress[id].reason.clone_from(&reason);
            self.emit(id, |step, _| Event::Waiting { step, reason });
        }
    }

    fn end(&mut self, task: tokio::task::Id, result: Result<Outcome, Stop>) {
        let Some(id) = self.step_of.remove(&task) else { return };
        self.free_slot(id);
        self.last = Some(id);
        match result {
            Ok(outcome) => self.report(id, outcome, self.run.plan.steps[id].reason.clone(), None),
            Err(Stop::Unverified(reason)) => {
                self.withdraw(id);
                self.report(id, Outcome::Unverified, Some(reason), None);
            }
            Err(Stop::Interrupted) => return self.report(id, Outcome::Skipped, None, None),
            Err(Stop::Failed { reason, help }) => return self.fail(id, reason, help),
            Err(Stop::Fatal(error)) => {
                // What follows it is not blocked by it: nothing at all can go on.
                self.report(id, Outcome::Failed, Some(error.to_string()), error.help().map(String::from));
                return self.cut_off = true;
            }
        }
        self.scheduler.succeed(id);
    }

    fn fail(&mut self, id: usize, reason: String, help: Option<String>) {
        self.report(id, Outcome::Failed, Some(reason), help);
        let cause = self.infos[id].as_ref().map(|info| info.object.clone());
        for blocked in self.scheduler.fail(id) {
            self.withdraw(blocked);
            let step = &self.run.plan.steps[blocked];
            match (outcome_without_work(step), &step.action) {
                (Some(outcome), _) => self.report(blocked, outcome, step.reason.clone(), None),
                // Its write has been reported as failed or blocked, and once is enough.
                (None, Action::Wait(Await { own: Some(_), .. })) => self.report(blocked, Outcome::Skipped, None, None),
                (None, _) => self.report(blocked, Outcome::Blocked, cause.clone(), None),
            }
        }
    }

    /// Takes back the recorded intent of a write that was never sent.
    fn withdraw(&self, id: usize) {
        let step = &self.run.plan.steps[id];
        let Action::Write(write) = &step.action else { return };
        let (key, objects) = (write.desired.object.key(), &mut self.run.record.lock().ledger.objects);
        let Some(receipt) = objects.get_mut(&key).filter(|_| step.writes() && !write.is_retry()) else { return };
        receipt.attempts.pop_if(|attempt| *attempt == write.desired.object);
        if receipt.latest().is_none() {
            objects.remove(&key);
        }
    }

    fn report(&mut self, id: usize, outcome: Outcome, reason: Option<String>, help: Option<String>) {
        self.progress[id].ended = Some(Instant::now());
        self.counts.add(outcome);
        self.emit(id, |step, at_ms| Event::Finished { step, outcome, reason, help, at_ms });
    }

    fn conclude(mut self, interrupted: bool) -> Ran {
        let unfinished: Vec<_> = (0..self.progress.len()).filter(|id| self.progress[*id].ended.is_none()).collect();
        let interrupted = interrupted && (!unfinished.is_empty() || self.counts.failed == 0);
        for id in unfinished {
            if self.progress[id].started.is_none() {
                self.withdraw(id);
            }
            self.report(id, Outcome::Skipped, None, None);
        }
        let timed = |id: usize| {
            let Progress { started, ended, .. } = self.progress[id];
            Some(CriticalStep { step: self.infos[id].clone()?, took_ms: (ended? - started?).as_millis() as u64 })
        };
        let critical_path =
            self.last.into_iter().flat_map(|last| self.scheduler.path_to(last)).filter_map(timed).collect();
        let record = std::mem::take(&mut *self.run.record.lock());
        Ran { record, counts: self.counts, critical_path, interrupted, cut_off: self.cut_off }
    }
}
