//! Keeps up with one object: by watch, and by a read of its own now and then, since a watch can stall unnoticed.
//!
//! The watch and the reads can overtake each other, so a state that is older than the one known is ignored. A wait is
//! overdue only after a read that began past its deadline: what became true in time is never reported as late.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::step::{Running, Stop, gave_up};
use crate::client::{ApiError, Follower, Sighting};
use crate::kube::readiness::Verdict;
use crate::model::{Fields, Key, Resource};
use crate::run::diagnose::for_unexplained;

/// The time between two polls doubles from the first to the longest.
const FIRST_INTERVAL: Duration = Duration::from_millis(1500);
/// A CRD can be a megabyte, and a server that is one of several takes 5 s to establish it:
/// <https://github.com/kubernetes/apiextensions-apiserver/blob/master/pkg/apiserver/customresource_handler.go>
const FIRST_INTERVAL_OF_CRD: Duration = Duration::from_secs(6);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);
const INTERVAL_WITHOUT_WATCH: Duration = Duration::from_millis(500);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
/// A longer limit could overflow the clock.
const LONGEST_LIMIT: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Copy)]
pub struct Watcher<'a> {
    pub step: Running<'a>,
    pub resource: &'a Resource,
    pub key: &'a Key,
    /// It carries our stamp, so the watch on all of ours will see it.
    pub stamped: bool,
    pub limit: Duration,
    /// The longest time between two polls, if the user has said.
    pub delay: Option<Duration>,
}

/// A watcher at work.
pub struct Tracker<'a> {
    watcher: Watcher<'a>,
    /// The latest state that is known.
    pub live: Option<Arc<Value>>,
    pub deadline: Instant,
    /// A poll that began after the deadline has come back, so there is nothing more to wait for.
    pub is_overdue: bool,
    /// None if the object cannot be watched.
    follower: Option<Follower<'a>>,
    interval: Duration,
    poll: BoxFuture<'a, Poll>,
}

struct Poll {
    began: Instant,
    result: Result<Option<Value>, ApiError>,
}

pub enum News {
    Seen,
    Polled,
    /// In its last state, which may be the only one to say how a Job ended.
    Deleted(Arc<Value>),
}

impl<'a> Watcher<'a> {
    pub fn new(step: Running<'a>, resource: &'a Resource, key: &'a Key) -> Self {
        Self { step, resource, key, stamped: false, limit: step.timeout(), delay: None }
    }

    /// Follows the object from its state `live` until `judge` says ready or failed.
    pub async fn keep(
        self,
        live: Option<Arc<Value>>,
        judge: impl Fn(Option<&Value>) -> Verdict,
    ) -> Result<Verdict, Stop> {
        let mut tracker = self.track(live);
        loop {
            match judge(tracker.live.as_deref()) {
                Verdict::Waiting(reason) if tracker.is_overdue => {
                    return Err(Stop::failed(gave_up(self.limit, &reason), for_unexplained(self.key)));
                }
                Verdict::Waiting(reason) => self.step.waits_for(reason),
                verdict => return Ok(verdict),
            }
            tracker.next().await?;
        }
    }

    /// It sends no request until it is asked for news.
    pub fn track(self, live: Option<Arc<Value>>) -> Tracker<'a> {
        let deadline = Instant::now() + self.limit.min(LONGEST_LIMIT);
        let interval = if self.key.is_crd() { FIRST_INTERVAL_OF_CRD } else { FIRST_INTERVAL };
        Tracker {
            watcher: self,
            live,
            deadline,
            is_overdue: false,
            follower: Some(self.step.run.watches.follow(self.resource, self.key, self.stamped)),
            interval,
            poll: self.poll_after(interval, deadline),
        }
    }

    fn poll_after(self, interval: Duration, deadline: Instant) -> BoxFuture<'a, Poll> {
        let interval = self.delay.map_or(interval, |delay| interval.min(delay.max(SHORTEST_INTERVAL)));
        let due = (Instant::now() + interval).min(deadline);
        let poll = async move {
            sleep_until(due).await;
            let _slot = self.step.run.polls.acquire().await;
            let began = Instant::now();
            Poll { began, result: self.step.run.session.client.get(self.resource, self.key).await }
        };
        poll.boxed()
    }
}

impl Tracker<'_> {
    /// Waits for news, and updates `live` with it. It is safe to cancel.
    pub async fn next(&mut self) -> Result<News, Stop> {
        let cancellation = self.watcher.step.cancellation();
        loop {
            tokio::select! {
                () = cancellation.cancelled() => return Err(Stop::Interrupted),
                Some(sighting) = async { Some(self.follower.as_mut()?.next().await) } => {
                    if let Some(news) = self.take_sighting(sighting) {
                        return Ok(news);
                    }
                }
                poll = &mut self.poll => return self.take_poll(poll),
            }
        }
    }

    fn take_sighting(&mut self, sighting: Sighting) -> Option<News> {
        match sighting {
            Sighting::Present(seen) if is_newer(&seen, self.live.as_deref()) => {
                self.live = Some(seen);
                Some(News::Seen)
            }
            Sighting::Deleted(last) if self.live.as_ref().is_some_and(|live| live.uid() == last.uid()) => {
                self.live = None;
                Some(News::Deleted(last))
            }
            Sighting::Forbidden => {
                self.follower = None;
                self.poll = self.watcher.poll_after(INTERVAL_WITHOUT_WATCH, self.deadline);
                None
            }
            Sighting::Present(_) | Sighting::Deleted(_) => None,
        }
    }

    fn take_poll(&mut self, poll: Poll) -> Result<News, Stop> {
        self.is_overdue = poll.began >= self.deadline;
        self.interval = match self.follower {
            Some(_) => (self.interval * 2).min(LONGEST_INTERVAL),
            None => INTERVAL_WITHOUT_WATCH,
        };
        self.poll = self.watcher.poll_after(self.interval, self.deadline);
        match poll.result {
            Ok(Some(seen)) if self.live.as_deref().is_some_and(|known| is_older(&seen, known)) => {}
            Ok(seen) => self.live = seen.map(Arc::new),
            Err(error) if error.is_fatal() || error.is_forbidden() => return Err(error.into()),
            // The next poll may do better, and the watch goes on.
            Err(_) => {}
        }
        Ok(News::Polled)
    }
}

fn version(object: &Value) -> Option<u128> {
    object.resource_version().parse().ok()
}

/// A watch starts from a cache, which can be behind what we have already read.
fn is_newer(seen: &Value, known: Option<&Value>) -> bool {
    version(seen).zip(known.and_then(version)).is_none_or(|(seen, known)| seen > known)
}

fn is_older(seen: &Value, known: &Value) -> bool {
    version(seen).zip(version(known)).is_some_and(|(seen, known)| seen < known)
}

pub async fn await_present(step: Running<'_>, resource: &Resource, key: &Key) -> Result<(), Stop> {
    let judge = |live: Option<&Value>| live.map_or(Verdict::Waiting("not found".into()), |_| Verdict::Ready);
    Watcher::new(step, resource, key).keep(None, judge).await.map(drop)
}
