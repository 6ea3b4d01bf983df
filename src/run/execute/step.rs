//! What a running step has to work with, and how it ends.
//!
//! Each kind of step is a function of a [`Running`], and `perform` picks among them. A step tells the driver why
//! it waits, and gives up its slot by doing so. It ends with an outcome, or with a [`Stop`].

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::client::{ApiError, Watches, rediscover};
use crate::model::{ContainerLine, Diagnosis, Key, Receipt, Record, Resource, TaskId};
use crate::plan::{Action, Change, Plan, Write};
use crate::record::{Journal, StoreError};
use crate::run::Session;
use crate::run::diagnose::{Case, Depth, Diagnoser, Explanation, Subject};
use crate::run::preflight::schemas::Learnt;
use crate::run::survey::census::Lists;
use crate::scheduler::StepId;

/// A hiccup is not worth a line of output, and a short setback is not worth a diagnosis.
const MENTION_AFTER: Duration = Duration::from_millis(300);
const DIAGNOSE_AFTER: Duration = Duration::from_millis(1500);
const DIAGNOSE_EVERY: Duration = Duration::from_secs(5);

/// The reason of a step that has run out of time.
pub fn gave_up(limit: Duration, reason: &str) -> String {
    format!("gave up after {:#}: {reason}", jiff::SignedDuration::try_from(limit).unwrap_or_default())
}

/// What all the steps of a run share.
pub struct Run {
    /// Its client writes only while the lock is held.
    pub session: Session,
    pub plan: Plan,
    pub watches: Watches,
    pub record: Mutex<Record>,
    pub journal: Option<Arc<Journal>>,
    /// Commits go one at a time, so that a later one cannot be overtaken. It holds when the last one read the record.
    pub committing: tokio::sync::Mutex<Option<Instant>>,
    /// By step, the reply to a write, until the wait for its readiness takes it.
    pub replies: Mutex<HashMap<StepId, Arc<Value>>>,
    /// Keeps the polls of many waiting steps from crowding out the writes.
    pub polls: Semaphore,
    /// The same for HTTP addresses, which may be slow to answer.
    pub probes: Semaphore,
    /// What the steps of this stage have given, as `tasks.NAME`.
    pub values: Mutex<BTreeMap<TaskId, Arc<Value>>>,
    /// The UIDs that the plan deletes.
    pub going: HashSet<String>,
    /// What the gate has listed, for the steps that start together to share.
    pub lists: Lists,
    pub delete_data: bool,
    pub learnt: Learnt,
    /// By step, what it has to tell the driver while it runs.
    pub notices: UnboundedSender<(StepId, Notice)>,
    pub diagnoser: Diagnoser,
    /// Cancelled by Ctrl-C, by a failure under `--fail-fast`, and to make way for the next stage.
    pub stopping: CancellationToken,
    /// By step, whether the run writes anything on the way to it.
    pub follows_write: OnceLock<Vec<bool>>,
}

pub enum Notice {
    Waiting { reason: String, diagnosis: Option<Arc<Diagnosis>> },
    Printed(ContainerLine),
}

#[derive(Clone, Copy)]
pub struct Running<'a> {
    pub run: &'a Run,
    pub id: StepId,
    /// The same for all the steps that start together. All that they follow had ended by then.
    pub began: Instant,
}

/// How a step ends, other than as planned.
#[derive(Debug)]
pub enum Stop {
    Failed {
        reason: String,
        help: Option<String>,
    },
    /// A failure whose cause the cluster has given.
    Diagnosed {
        reason: String,
        help: String,
        diagnosis: Arc<Diagnosis>,
    },
    /// Nothing more can be done in this run.
    Fatal(ApiError),
    Unverified(String),
    Interrupted,
}

impl Stop {
    pub fn failed(reason: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Failed { reason: reason.into(), help: Some(help.into()) }
    }

    /// `help` is for a failure that has no explanation.
    pub fn explained(reason: String, explanation: Option<&Explanation>, help: impl Into<String>) -> Self {
        let Some(explanation) = explanation else { return Self::failed(reason, help) };
        let Explanation { help, diagnosis, .. } = explanation.clone();
        Self::Diagnosed { reason: explanation.after(&reason), help, diagnosis }
    }
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        if error.is_fatal() {
            return Self::Fatal(error);
        }
        let help = if error.is_denial() {
            "change the object to satisfy that policy"
        } else if error.is_invalid() {
            "correct the manifest, and run again"
        } else if error.is_webhook_down() {
            "check that the webhook's backend runs"
        } else if error.is_forbidden() {
            "check the account's permissions, and the namespace's quotas and policies"
        } else {
            "run again: what is done is not repeated"
        };
        Self::failed(error.to_string(), help)
    }
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Api(error) => error.into(),
            other => Self::Failed { reason: other.to_string(), help: other.help() },
        }
    }
}

/// The server's objection to a write. It may quote the object, so a Secret's values are hidden, however short.
pub fn complaint(session: &Session, error: &ApiError, write: &Write) -> String {
    let versions = write.desired.bases.iter().chain([&write.desired.object.manifest]).chain(&write.live);
    // No mask knows a part of a secret, so it is hidden before any cut.
    let text = session.reporter.mask().message(&error.to_string(), &versions.map(AsRef::as_ref).collect::<Vec<_>>());
    // An immutable template is quoted whole, and the cause comes after it.
    let length = text.chars().count();
    if length <= 700 {
        return text;
    }
    text.chars().take(400).chain(" … ".chars()).chain(text.chars().skip(length - 200)).collect()
}

impl<'a> Running<'a> {
    pub fn timeout(self) -> Duration {
        let component = &self.run.plan.steps[self.id].component;
        let own = self.run.record.lock().current.component(component).and_then(|component| component.timeout);
        own.unwrap_or(self.run.session.client.limits().timeout)
    }

    pub fn waits_for(self, reason: impl Into<String>) {
        self.waits_with(reason.into(), None);
    }

    pub fn waits_with(self, reason: String, explanation: Option<&Explanation>) {
        self.notify(match explanation {
            Some(known) => Notice::Waiting { reason: known.after(&reason), diagnosis: Some(known.diagnosis.clone()) },
            None => Notice::Waiting { reason, diagnosis: None },
        });
    }

    pub fn prints(self, line: ContainerLine) {
        self.notify(Notice::Printed(line));
    }

    fn notify(self, notice: Notice) {
        // The driver outlives every step.
        let _ = self.run.notices.send((self.id, notice));
    }

    pub fn case<'s>(self, subject: Subject<'s>) -> Case<'s>
    where
        'a: 's,
    {
        let Run { session, plan, .. } = self.run;
        Case { session, plan, component: &plan.steps[self.id].component, subject }
    }

    pub fn follows_write(self) -> bool {
        let plan = &self.run.plan;
        self.run.follows_write.get_or_init(|| plan.graph.follows(|step| plan.steps[step].writes()))[self.id]
    }

    /// What ends its waits. Another step's failure must not leave an object deleted and not made again.
    pub fn cancellation(self) -> &'a CancellationToken {
        match &self.run.plan.steps[self.id].action {
            Action::Write(write) if write.change == Change::Recreate => &self.run.session.interrupt.asked,
            _ => &self.run.stopping,
        }
    }

    pub async fn pause(self, duration: Duration) -> Result<(), Stop> {
        self.cancellation().run_until_cancelled(sleep(duration)).await.ok_or(Stop::Interrupted)
    }

    /// As the ledger has it now.
    pub fn uid_of(self, key: &Key) -> Option<String> {
        self.run.record.lock().ledger.objects.get(key)?.uid.clone()
    }

    pub fn amend(self, key: &Key, change: impl FnOnce(&mut Receipt)) {
        self.run.record.lock().ledger.objects.get_mut(key).map(change);
    }

    /// Stores the record as it is now, for an intent that the plan could not foresee.
    pub async fn commit(self) -> Result<(), Stop> {
        let asked = Instant::now();
        let mut last_read = self.run.committing.lock().await;
        // Steps that queue together share one commit.
        if last_read.is_some_and(|read| read > asked) {
            return Ok(());
        }
        let read = Instant::now();
        let record = self.run.record.lock().clone();
        let journal = self.run.journal.as_ref().ok_or(ApiError::LockLost("it was never taken".into()))?;
        journal.commit(&record).await?;
        *last_read = Some(read);
        Ok(())
    }

    /// Where a kind is served or is about to be. One that is unknown is looked for until the timeout.
    pub async fn resource(self, api_version: &str, key: &Key) -> Result<Resource, Stop> {
        let (session, mut backoff) = (&self.run.session, Backoff::new(self));
        let defined =
            || self.run.plan.defined.iter().find(|own| own.kind == key.kind && own.api_version() == api_version);
        let apis = &session.facts.apis;
        if let Some(resource) =
            apis.exact(api_version, &key.kind).or_else(defined).or_else(|| apis.nearest(api_version, &key.kind))
        {
            return Ok(resource.clone());
        }
        loop {
            let served = match rediscover(&session.client.brief(), api_version).await {
                Err(error) if error.is_fatal() => return Err(error.into()),
                result => result.unwrap_or_default(),
            };
            let reason = format!("the cluster does not serve {} in {api_version}", key.kind);
            match served.into_iter().find(|resource| resource.kind == key.kind) {
                Some(resource) => return Ok(resource),
                None if session.facts.sandbox => {
                    return Err(Stop::Unverified(format!("{reason}: no operator runs here")));
                }
                None => {
                    let subject = Subject::Object { key, live: None };
                    backoff.wait_on(Some(subject), reason, "install its CRD, or the operator that does").await?;
                }
            }
        }
    }
}

/// Paces the attempts of a step at something that the cluster is not ready for.
pub struct Backoff<'a> {
    step: Running<'a>,
    /// The first setback. A slow attempt before it must not use up the time for trying again.
    since: Option<Instant>,
    delays: backon::ExponentialBackoff,
    explanation: Option<Explanation>,
    /// Counted from the first setback.
    next_diagnosis: Duration,
}

impl<'a> Backoff<'a> {
    pub fn new(step: Running<'a>) -> Self {
        let backoff = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(Duration::from_millis(20))
            .with_max_delay(Duration::from_millis(500));
        let delays = backoff.without_max_times().build();
        Self { step, since: None, delays, explanation: None, next_diagnosis: DIAGNOSE_AFTER }
    }

    pub fn elapsed(&self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Pauses, or fails once the timeout has passed.
    pub async fn wait(&mut self, reason: String, help: &str) -> Result<(), Stop> {
        self.wait_on(None, reason, help).await
    }

    /// The same, and now and then finds out what is wrong with `subject`.
    pub async fn wait_on(&mut self, subject: Option<Subject<'_>>, reason: String, help: &str) -> Result<(), Stop> {
        let (step, elapsed) = (self.step, self.since.get_or_insert_with(Instant::now).elapsed());
        let is_overdue = elapsed > step.timeout();
        match subject {
            Some(subject) if is_overdue || elapsed > self.next_diagnosis => {
                let depth = if is_overdue { Depth::Final } else { Depth::after(elapsed) };
                self.explanation = step.run.diagnoser.explain(step.case(subject), depth).await;
                self.next_diagnosis = elapsed + DIAGNOSE_EVERY;
            }
            Some(_) => {}
            None => self.explanation = None,
        }
        let explanation = self.explanation.as_ref();
        if is_overdue {
            return Err(Stop::explained(gave_up(step.timeout(), &reason), explanation, help));
        }
        if step.run.session.fail_fast && explanation.is_some_and(|known| known.outlook.will_not_heal(elapsed)) {
            return Err(Stop::explained(reason, explanation, help));
        }
        if elapsed > MENTION_AFTER {
            step.waits_with(reason, explanation);
        }
        step.pause(self.delays.next().unwrap_or_default()).await
    }

    /// Pauses if another attempt, on a fresh read of the object, may do better; else returns the error.
    pub async fn after(&mut self, error: ApiError, message: String) -> Result<(), Stop> {
        // A kind or a namespace is not found for a moment after it is made.
        let is_new = error.is_not_found() && self.elapsed() < Duration::from_secs(10);
        let retries = error.is_conflict() || error.is_premature() || is_new;
        let caller = self.step.run.plan.steps[self.step.id].subject();
        let subject = match &caller {
            Some((key, _)) if error.is_webhook_down() => Some(Subject::Webhook { key, message: &message }),
            _ => None,
        };
        match Stop::from(error) {
            Stop::Failed { help, .. } if retries => {
                self.wait_on(subject, message.clone(), &help.unwrap_or_default()).await
            }
            Stop::Failed { help, .. } => Err(Stop::Failed { reason: message, help }),
            other => Err(other),
        }
    }
}
