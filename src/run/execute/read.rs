//! Steps that ask a question until the answer will do: of the cluster's objects, or of an HTTP address.
//!
//! One object is watched, as for a `wait`. A list and an address are polled, and a poll holds a connection only
//! while it is under way, so any number of these steps can wait at once.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::late;
use super::step::{Running, Stop, gave_up};
use super::wait::Watcher;
use crate::client::{self, Reply, rediscover};
use crate::kube::answers;
use crate::kube::readiness::{self, Verdict};
use crate::model::{Address, Lookup, Outcome, Patience, Probe, Read, Resource, TaskId, Until};
use crate::run::Session;

/// The time between two polls doubles from the first to the longest.
const FIRST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
const SHORTEST_REQUEST: Duration = Duration::from_secs(1);
pub const LONGEST_REQUEST: Duration = Duration::from_secs(10);
/// How long a sandbox's own controllers get to make what no operator will.
const SANDBOX_GRACE: Duration = Duration::from_secs(1);

const LOOKUP_HELP: &str = "check its name and namespace, and that the task needs whatever makes it";
const FAILED_HELP: &str = "see what it says of itself, put that right, and run again";

pub async fn read(step: Running<'_>, task: &str, read: &Read) -> Result<Outcome, Stop> {
    match read {
        Read::Objects(lookup) => {
            let value = answers::value(lookup, look_up(step, lookup).await?);
            let id = TaskId::new(&step.run.plan.steps[step.id].component, task);
            step.run.values.lock().insert(id, Arc::new(value));
        }
        Read::Http(probe) => await_response(step, probe).await?,
        Read::Nodes(_) => {}
    }
    Ok(Outcome::Ready)
}

async fn look_up(step: Running<'_>, lookup: &Lookup) -> Result<Vec<Value>, Stop> {
    let session = &step.run.session;
    if lookup.count == 0 && served(session, &lookup.api_version, &lookup.key.kind).await?.is_none() {
        return Ok(Vec::new());
    }
    let resource = step.resource(&lookup.api_version, &lookup.key).await?;
    late::settle_scope(step, &resource).await?;
    let needs_operator =
        session.facts.sandbox && readiness::needs_operator(&lookup.key, lookup.until.as_ref().unwrap_or(&Until::Ready));
    if !lookup.is_list() && !needs_operator {
        return watch(step, &resource, lookup).await;
    }
    let mut polls = Polls::new(step, lookup.patience);
    loop {
        let found = {
            let _slot = step.run.polls.acquire().await;
            session.client.look_up(&resource, lookup).await?
        };
        match judged(session, lookup, &found) {
            Verdict::Ready => return Ok(found),
            Verdict::Failed(reason) => return Err(Stop::failed(reason, FAILED_HELP)),
            Verdict::Waiting(reason) if needs_operator && polls.started.elapsed() > SANDBOX_GRACE.min(polls.limit) => {
                return Err(Stop::Unverified(format!("{reason}; no operator runs in a sandbox")));
            }
            Verdict::Waiting(reason) => polls.pause(reason, LOOKUP_HELP).await?,
        }
    }
}

/// A reason may quote a Secret that nothing else knows of.
fn judged(session: &Session, lookup: &Lookup, found: &[Value]) -> Verdict {
    if lookup.key.is_secret() {
        session.reporter.grow(|mask| mask.with_secrets(found));
    }
    answers::judge(lookup, found)
}

async fn watch(step: Running<'_>, resource: &Resource, lookup: &Lookup) -> Result<Vec<Value>, Stop> {
    let (session, key) = (&step.run.session, client::named(lookup, resource));
    let first = session.client.get(resource, &key).await?;
    let mut watcher = Watcher::new(step, resource, &key);
    if let Some(patience) = lookup.patience {
        (watcher.limit, watcher.delay) = (patience.limit(), Some(patience.delay()));
    }
    let mut tracker = watcher.track(first.map(Arc::new));
    loop {
        let found: Vec<Value> = tracker.live.as_deref().cloned().into_iter().collect();
        match judged(session, lookup, &found) {
            Verdict::Ready => return Ok(found),
            Verdict::Failed(reason) => return Err(Stop::failed(reason, FAILED_HELP)),
            Verdict::Waiting(reason) if tracker.is_overdue => {
                return Err(Stop::failed(gave_up(watcher.limit, &reason), LOOKUP_HELP));
            }
            Verdict::Waiting(reason) => step.waits_for(reason),
        }
        tracker.next().await?;
    }
}

/// Where a kind is served at this moment, which may be since the run began.
pub async fn served(session: &Session, api_version: &str, kind: &str) -> Result<Option<Resource>, Stop> {
    if let Some(resource) = session.facts.apis.nearest(api_version, kind) {
        return Ok(Some(resource.clone()));
    }
    match rediscover(&session.client.brief(), api_version).await {
        Ok(resources) => Ok(resources.into_iter().find(|resource| resource.kind == kind)),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Why an address is not asked at all, if so.
pub fn out_of_reach(session: &Session, probe: &Probe) -> Option<String> {
    let is_in_cluster = matches!(probe.address, Address::Service { .. });
    (session.is_throwaway || (session.facts.sandbox && is_in_cluster)).then(|| "nothing answers in a sandbox".into())
}

/// One request, and what is to be made of it.
pub async fn ask(session: &Session, probe: &Probe, limit: Duration) -> Result<Verdict, client::ApiError> {
    match session.client.probe(probe, limit).await {
        Ok(Reply::Answered { status, body }) => Ok(answers::judge_response(probe, status, &body)),
        Ok(Reply::Silent(cause)) => Ok(Verdict::Waiting(cause)),
        Err(error) if error.is_fatal() || error.is_forbidden() => Err(error),
        Err(error) => Ok(Verdict::Waiting(error.to_string())),
    }
}

async fn await_response(step: Running<'_>, probe: &Probe) -> Result<(), Stop> {
    let session = &step.run.session;
    if let Some(reason) = out_of_reach(session, probe) {
        return Err(Stop::Unverified(reason));
    }
    let mut polls = Polls::new(step, probe.patience);
    step.waits_for("no reply yet");
    loop {
        let asking = async {
            let _slot = step.run.probes.acquire().await;
            let left = polls.limit.saturating_sub(polls.started.elapsed());
            ask(session, probe, left.clamp(SHORTEST_REQUEST, LONGEST_REQUEST)).await
        };
        match step.cancellation().run_until_cancelled(asking).await.ok_or(Stop::Interrupted)?? {
            Verdict::Ready => return Ok(()),
            Verdict::Failed(reason) => return Err(Stop::failed(reason, FAILED_HELP)),
            Verdict::Waiting(reason) => polls.pause(reason, "check the address, and what serves it").await?,
        }
    }
}

/// Paces the polls of one step.
pub struct Polls<'a> {
    step: Running<'a>,
    started: Instant,
    limit: Duration,
    interval: Duration,
    longest: Duration,
}

impl<'a> Polls<'a> {
    pub fn new(step: Running<'a>, patience: Option<Patience>) -> Self {
        let limit = patience.map_or(step.timeout(), Patience::limit);
        let longest = patience.map_or(LONGEST_INTERVAL, Patience::delay).max(FIRST_INTERVAL);
        let interval = if patience.is_some() { longest } else { FIRST_INTERVAL };
        Self { step, started: Instant::now(), limit, interval, longest }
    }

    /// Pauses until the next poll is due, or fails once the time is up.
    pub async fn pause(&mut self, reason: String, help: &str) -> Result<(), Stop> {
        let left = self.limit.saturating_sub(self.started.elapsed());
        if left.is_zero() {
            return Err(Stop::failed(gave_up(self.limit, &reason), help));
        }
        self.step.waits_for(reason);
        self.step.pause(self.interval.min(left)).await?;
        self.interval = (self.interval * 2).min(self.longest);
        Ok(())
    }
}
