//! The step that waits for an object to be ready, or for a `wait` task's condition.
//!
//! `kube::readiness` judges each state of the object. Beside that, and without holding it up, each poll starts a
//! diagnosis, which says why the wait lasts and may end it early. A step that fails has its diagnosis before it
//! returns, so the evidence is read before a hook's policy or a rollback deletes it.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Fuse, FusedFuture};
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::remove;
use super::step::{Running, Stop, gave_up};
use super::wait::{News, Tracker, Watcher};
use crate::kube::readiness::{self, Verdict};
use crate::kube::{conditions, workload};
use crate::model::{CORE, Cause, Event, Fields, Key, Logs, Object, Outcome, Until, hook_digest};
use crate::plan::{Action, Await};
use crate::policy::data;
use crate::run::Session;
use crate::run::diagnose::{self, Depth, Explanation, Outlook, Probation, Subject};

/// A Job's last Event is sent a moment after it ends, so it is looked for this many times.
const LOOKS_FOR_ENDING: u32 = 8;
const BETWEEN_LOOKS: Duration = Duration::from_millis(400);

/// How a wait ends, unless it is stopped.
enum Ending {
    Ready,
    /// The object has failed, as against a wait that gives up on it.
    Failed(Stop),
}

pub async fn wait(step: Running<'_>, planned: &Await) -> Result<Outcome, Stop> {
    let ending = until_ended(step, planned).await?;
    if let Some((object, _)) = &planned.own {
        record_ending(step, object, &ending);
    }
    let Ending::Failed(failure) = ending else { return Ok(Outcome::Ready) };
    if let Some((object, _)) = &planned.own
        && object.hook.as_ref().is_some_and(|hook| hook.delete_on_failure)
    {
        match remove::clean_up(step, object).await {
            Err(Stop::Failed { reason, .. }) => {
                let message = format!("the failed hook {} was not deleted: {reason}", object.key());
                step.run.session.reporter.emit(Event::Warning { message });
            }
            Err(fatal @ Stop::Fatal(_)) => return Err(fatal),
            _ => {}
        }
    }
    Err(failure)
}

/// A Job or a hook may be gone by the next run.
fn record_ending(step: Running<'_>, object: &Object, ending: &Ending) {
    let (key, succeeded) = (object.key(), matches!(ending, Ending::Ready));
    let has_ended = key.is("batch", "Job") && object.manifest["spec"]["suspend"] != true;
    step.amend(&key, |receipt| {
        if has_ended && let Some(applied) = receipt.applied.as_mut().map(Arc::make_mut) {
            applied.succeeded = Some(succeeded);
        }
        if succeeded && let Some(hook) = &object.hook {
            receipt.hooks.insert(hook.phase, hook_digest(object));
        }
    });
}

async fn until_ended(step: Running<'_>, planned: &Await) -> Result<Ending, Stop> {
    let Await { wait, own, .. } = planned;
    let (session, key) = (&step.run.session, &wait.key);
    let resource = step.resource(&wait.api_version, key).await?;
    let written = own.as_ref().and_then(|(_, write)| step.run.replies.lock().remove(write));
    let first = match written {
        Some(reply) => Some(reply),
        None => session.client.get(&resource, key).await?.map(Arc::new),
    };

    let mut watcher = Watcher::new(step, &resource, key);
    watcher.stamped = own.is_some() && first.as_ref().is_some_and(|live| session.installation.has_stamped(live));
    if let Some(patience) = wait.patience {
        watcher.limit = patience.limit();
        watcher.delay = Some(patience.delay());
    }
    let waiter = Waiter::new(step, planned, watcher.limit);
    if let Verdict::Waiting(reason) = waiter.judge(first.as_deref()) {
        let is_gone = first.is_none() && waiter.is_own_job();
        if session.facts.sandbox && !is_gone && (first.is_none() || readiness::needs_operator(key, &wait.until)) {
            return Err(Stop::Unverified(format!("{reason}; no operator runs in a sandbox")));
        }
        if own.is_some() && awaits_first_pod(session, key, first.as_deref()).await {
            return Ok(Ending::Ready);
        }
    }

    let ended = CancellationToken::new();
    let waiting = async {
        let _ending = ended.drop_guard_ref();
        waiter.run(watcher.track(first.clone())).await
    };
    let following = async {
        let is_wanted = session.logs == Logs::Follow && workload::runs_once(key) && !session.facts.sandbox;
        if is_wanted && let Some(live) = &first {
            let emit = |line| step.prints(line);
            let following = diagnose::follow_logs(&step.run.diagnoser, session, live, &ended, &emit);
            session.interrupt.asked.run_until_cancelled(following).await;
        }
    };
    tokio::join!(waiting, following).0
}

/// Whether it is a claim that is bound only once a pod uses it, which that pod's workload then waits for.
pub async fn awaits_first_pod(session: &Session, key: &Key, live: Option<&Value>) -> bool {
    let Some(live) = live else { return false };
    let class = workload::storage_class(live);
    if !data::is_claim(key) || class.name.is_empty() {
        return false;
    }
    let Some(classes) = session.facts.apis.preferred(&class.group, &class.kind) else { return false };
    matches!(session.client.get(classes, &class).await, Ok(Some(class)) if class["volumeBindingMode"] == "WaitForFirstConsumer")
}

/// What the object's pods add to its own status.
enum Finding {
    Explained(Option<Explanation>),
    /// A DaemonSet waits only for these dead nodes.
    Excused(Vec<String>),
}

struct Waiter<'a> {
    step: Running<'a>,
    planned: &'a Await,
    key: &'a Key,
    limit: Duration,
    started: Instant,
    /// The object as the plan found it, if this run has since done something that may mend it.
    before: Option<&'a Value>,
    /// The latest, and since when its cause has stood.
    explanation: Option<(Explanation, Instant)>,
}

impl<'a> Waiter<'a> {
    fn new(step: Running<'a>, planned: &'a Await, limit: Duration) -> Self {
        let before = match planned.own.as_ref().map(|(_, write)| &step.run.plan.steps[*write].action) {
            Some(Action::Write(write)) if step.follows_write() => write.live.as_deref(),
            _ => None,
        };
        Self { step, planned, key: &planned.wait.key, limit, started: Instant::now(), before, explanation: None }
    }

    fn is_own_job(&self) -> bool {
        self.planned.own.is_some() && self.key.is("batch", "Job")
    }

    fn judge(&self, live: Option<&Value>) -> Verdict {
        let Some(live) = live else { return Verdict::Waiting("not found".into()) };
        let current = readiness::without_earlier_failure(live, self.before.unwrap_or(&Value::Null));
        readiness::judge_wait(&self.planned.wait, &current)
    }

    async fn run(mut self, mut tracker: Tracker<'a>) -> Result<Ending, Stop> {
        let mut finding: Fuse<BoxFuture<'a, Finding>> = Fuse::terminated();
        let mut last_seen = None;
        loop {
            let live = tracker.live.clone();
            if live.is_none() && self.is_own_job() {
                return self.ending_of_gone_job(last_seen).await;
            }
            last_seen.clone_from(&live);
            let mut verdict = self.judge(live.as_deref());
            if verdict == Verdict::Ready {
                // A read that is under way would hold its slot for as long as it is not polled.
                finding = Fuse::terminated();
                verdict = self.confirm(live.as_deref(), tracker.deadline).await?;
            }
            let reason = match verdict {
                Verdict::Ready => return Ok(Ending::Ready),
                Verdict::Failed(reason) => {
                    drop(finding);
                    return Ok(Ending::Failed(self.failure(reason, live.as_deref()).await));
                }
                Verdict::Waiting(reason) => reason,
            };
            if tracker.is_overdue {
                drop(finding);
                let last = self.investigate(live, Depth::Final);
                let last = self.step.cancellation().run_until_cancelled(last).await.ok_or(Stop::Interrupted)?;
                return self.give_up(&reason, last);
            }
            if let Some(ending) = self.early_ending(&reason) {
                return ending;
            }
            self.step.waits_with(reason, self.explanation());

            tokio::select! {
                news = tracker.next() => match news? {
                    News::Deleted(last) if self.is_own_job() => last_seen = Some(last),
                    News::Deleted(last) => match self.judge(Some(&last)) {
                        Verdict::Waiting(_) => {}
                        _ => tracker.live = Some(last),
                    },
                    News::Seen if !is_failing_job(self.key, tracker.live.as_deref()) => {}
                    _ if finding.is_terminated() => {
                        finding = self.investigate(tracker.live.clone(), Depth::after(self.started.elapsed())).fuse();
                    }
                    _ => {}
                },
                found = &mut finding => match found {
                    Finding::Excused(nodes) => return Ok(self.excuse(&nodes)),
                    Finding::Explained(explanation) => self.learn(explanation),
                },
            }
        }
    }

    fn investigate(&self, live: Option<Arc<Value>>, depth: Depth) -> BoxFuture<'a, Finding> {
        let (step, key) = (self.step, self.key);
        let has_own_rule = self.planned.wait.until == Until::Ready;
        let investigation = async move {
            if has_own_rule && let Some(live) = &live {
                let nodes = step.run.diagnoser.excused_nodes(&step.run.session, key, live).await;
                if !nodes.is_empty() {
                    return Finding::Excused(nodes);
                }
            }
            let case = step.case(Subject::Object { key, live: live.as_deref() });
            Finding::Explained(step.run.diagnoser.explain(case, depth).await)
        };
        investigation.boxed()
    }

    fn explanation(&self) -> Option<&Explanation> {
        self.explanation.as_ref().map(|(explanation, _)| explanation)
    }

    fn learn(&mut self, found: Option<Explanation>) {
        let says_little = found.as_ref().is_none_or(|found| found.diagnosis.cause == Cause::Unknown);
        let is_incomplete = found.as_ref().is_some_and(|found| !found.diagnosis.withheld.is_empty());
        // A Job's pod may be deleted with its evidence, and a read may fail. Neither makes the earlier cause untrue.
        if says_little && self.explanation.is_some() && (is_incomplete || self.key.is("batch", "Job")) {
            return;
        }
        let earlier = self.explanation.take();
        let Some(found) = found else { return };
        self.explanation = Some(match earlier {
            Some((earlier, since)) if found.has_lost_log_of(&earlier) => (earlier, since),
            Some((earlier, since)) if earlier.diagnosis.id == found.diagnosis.id => (found, since),
            _ => (found, Instant::now()),
        });
    }

    /// Whether the cause that is known makes it pointless to go on waiting.
    fn early_ending(&self, reason: &str) -> Option<Result<Ending, Stop>> {
        let (explanation, since) = self.explanation.as_ref()?;
        let (run, missing) = (self.step.run, &explanation.object);
        let is_configuration = missing.is_secret() || missing.is(CORE, "ConfigMap");
        if run.session.facts.sandbox
            && explanation.diagnosis.cause == Cause::Missing
            && is_configuration
            && !run.record.lock().ledger.objects.contains_key(missing)
        {
            let reason = format!("{}; no container runs in a sandbox to make it", explanation.after(reason));
            return Some(Err(Stop::Unverified(reason)));
        }
        let failure = || self.explained(reason.to_owned());
        match explanation.outlook {
            Outlook::Hopeless => Some(Ok(Ending::Failed(failure()))),
            outlook if run.session.fail_fast && outlook.will_not_heal(since.elapsed()) => Some(Err(failure())),
            _ => None,
        }
    }

    /// Has the containers that lack a probe show that they stay up, as far as the time limit allows.
    async fn confirm(&mut self, live: Option<&Value>, deadline: Instant) -> Result<Verdict, Stop> {
        let (session, diagnoser) = (&self.step.run.session, &self.step.run.diagnoser);
        let Some(live) = live else { return Ok(Verdict::Ready) };
        if session.facts.sandbox || self.planned.wait.until != Until::Ready || !Probation::applies(self.key, live) {
            return Ok(Verdict::Ready);
        }
        let not_steady = Verdict::Waiting("ready only for a moment".into());
        let first = diagnoser.probation(session, self.key, live).await;
        if first.has_failed {
            return Ok(not_steady);
        }
        if first.period.is_zero() {
            return Ok(Verdict::Ready);
        }
        let period = first.period.min(deadline.saturating_duration_since(Instant::now()));
        if period < first.period && first.has_restarted() {
            return Ok(not_steady);
        }
        self.step.waits_with("running; a container has no probe, so it must stay up".into(), self.explanation());
        self.step.pause(period).await?;
        let second = diagnoser.probation(session, self.key, live).await;
        Ok(if first.is_passed(&second) { Verdict::Ready } else { not_steady })
    }

    fn excuse(&self, nodes: &[String]) -> Ending {
        let message = format!("{} counts as ready {}", self.key, diagnose::but_for(nodes));
        self.step.run.session.reporter.emit(Event::Warning { message });
        Ending::Ready
    }

    fn give_up(mut self, reason: &str, last: Finding) -> Result<Ending, Stop> {
        match last {
            Finding::Excused(nodes) => return Ok(self.excuse(&nodes)),
            Finding::Explained(explanation) => self.learn(explanation),
        }
        match self.early_ending(reason) {
            Some(unverified @ Err(Stop::Unverified(_))) => unverified,
            _ => Err(self.explained(gave_up(self.limit, reason))),
        }
    }

    /// `last` is its last state, if that was seen.
    async fn ending_of_gone_job(mut self, last: Option<Arc<Value>>) -> Result<Ending, Stop> {
        let recorded = self.step.run.record.lock().ledger.objects.get(self.key).and_then(|receipt| receipt.uid.clone());
        let mut verdict = self.judge(last.as_deref());
        for _ in 0..LOOKS_FOR_ENDING {
            let (Verdict::Waiting(_), Some(uid)) = (&verdict, &recorded) else { break };
            match diagnose::job_ending(&self.step.run.session.client, self.key, uid).await {
                Some(ending) => verdict = ending,
                None => self.step.pause(BETWEEN_LOOKS).await?,
            }
        }
        let reason = match verdict {
            Verdict::Ready => return Ok(Ending::Ready),
            Verdict::Failed(reason) => reason,
            Verdict::Waiting(_) => "it was deleted, and nothing says that it had succeeded".to_owned(),
        };
        Ok(Ending::Failed(self.failure(reason, last.as_deref()).await))
    }

    async fn failure(&mut self, reason: String, live: Option<&Value>) -> Stop {
        if live.is_some() {
            let case = self.step.case(Subject::Object { key: self.key, live });
            self.learn(self.step.run.diagnoser.explain_failure(case).await);
        }
        let mut stop = self.explained(reason);
        let is_kept = self.planned.own.as_ref().is_some_and(|(object, _)| object.hook.is_none());
        if let Stop::Failed { help: Some(help), .. } | Stop::Diagnosed { help, .. } = &mut stop
            && is_kept
            && self.is_own_job()
        {
            help.push_str("; a failed Job runs again once it is deleted");
        }
        stop
    }

    fn explained(&self, reason: String) -> Stop {
        Stop::explained(reason, self.explanation(), diagnose::for_unexplained(self.key))
    }
}

/// Whether a Job has lost a pod. Its TTL, or its controller, may delete the evidence within moments.
fn is_failing_job(key: &Key, live: Option<&Value>) -> bool {
    let Some(live) = live else { return false };
    let has_lost_pod = live.number("/status/failed") > Some(0)
        || !live.items("/status/uncountedTerminatedPods/failed").is_empty()
        || conditions::if_true(live, "FailureTarget").is_some();
    key.is("batch", "Job") && has_lost_pod
}
