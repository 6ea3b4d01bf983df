//! Sends one request: within a deadline, with retries, and only while the lock is held.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use http::{Method, Response};
use kube::client::Body;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};

use super::ApiError;
use crate::model::{Event, Events};

pub const JSON: &str = "application/json";

/// How long a server that has never answered is given; its address is probably wrong.
const FIRST_CONTACT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub concurrency: usize,
    /// The user's limit for one wait.
    pub timeout: Duration,
}

impl Limits {
    /// How long a request is retried, and the server may stay away.
    fn patience(self) -> Duration {
        self.timeout.clamp(Duration::from_secs(10), Duration::from_secs(60))
    }

    /// The deadline of a first attempt. It doubles, so a stall is cut short and a slow answer still arrives.
    fn first_deadline(self) -> Duration {
        (self.timeout / 10).clamp(Duration::from_secs(2), Duration::from_secs(15))
    }
}

#[derive(Clone, Debug)]
pub(super) enum Lease {
    Until(Instant),
    Lost(String),
}

pub(super) struct Request {
    pub method: Method,
    pub url: String,
    pub accept: &'static str,
    pub body: Option<(&'static str, Bytes)>,
}

impl Request {
    pub fn get(url: impl Into<String>) -> Self {
        Self { method: Method::GET, url: url.into(), accept: JSON, body: None }
    }
}

#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    lease: Option<watch::Receiver<Lease>>,
    manner: Manner,
}

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Patient,
    Brief,
    Urgent,
}

struct Shared {
    kube: kube::Client,
    limits: Limits,
    slots: Semaphore,
    events: Events,
    warned: Mutex<HashSet<String>>,
    contact: Mutex<Contact>,
}

#[derive(Default)]
struct Contact {
    ever_answered: bool,
    /// Since when every request has failed.
    failing_since: Option<Instant>,
}

impl Client {
    pub(super) fn new(kube: kube::Client, limits: Limits, events: Events) -> Self {
        let slots = Semaphore::new(limits.concurrency);
        let shared = Shared { kube, limits, slots, events, warned: Mutex::default(), contact: Mutex::default() };
        Self { shared: Arc::new(shared), lease: None, manner: Manner::Patient }
    }

    pub fn limits(&self) -> Limits {
        self.shared.limits
    }

    /// A client that gives up after a few tries, for an API that may be down for good.
    pub fn brief(&self) -> Self {
        Self { manner: Manner::Brief, ..self.clone() }
    }

    /// A client whose requests jump the queue, so that a busy run keeps its lock.
    pub(super) fn urgent(&self) -> Self {
        Self { manner: Manner::Urgent, ..self.clone() }
    }

    /// A client whose writes pause while the lease is overdue, and fail once it is lost.
    pub(super) fn leased(&self, lease: watch::Receiver<Lease>) -> Self {
        Self { lease: Some(lease), ..self.clone() }
    }

    pub(super) async fn send(&self, request: &Request) -> Result<Bytes, ApiError> {
        let limits = self.shared.limits;
        let backoff = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(Duration::from_millis(30))
            .with_max_delay(Duration::from_secs(2));
        let mut delays =
            if self.manner == Manner::Brief { backoff.with_max_times(5) } else { backoff.without_max_times() }.build();
        let mut deadline = if self.manner == Manner::Urgent { Duration::from_secs(3) } else { limits.first_deadline() };
        let mut first_failure = None;
        loop {
            let slot = if self.manner == Manner::Urgent { None } else { self.shared.slots.acquire().await.ok() };
            self.await_lease(request).await?;
            let sent = Instant::now();
            let result = timeout(deadline, self.attempt(request)).await.unwrap_or_else(|_| {
                let error = ApiError::Transport(format!("no reply within {}s", deadline.as_secs()));
                deadline = (deadline * 2).min(limits.patience());
                Err(error)
            });
            drop(slot);
            let error = match result {
                Err(error) if error.is_transient() => error,
                result => {
                    *self.shared.contact.lock() = Contact { ever_answered: true, failing_since: None };
                    return result;
                }
            };
            self.check_contact(&error, sent)?;
            // A server that asks for restraint is well, and is waited for as long as anything else.
            let budget =
                if error.code() == Some(429) { limits.timeout.max(limits.patience()) } else { limits.patience() };
            let delay = delays.next().filter(|_| first_failure.get_or_insert_with(Instant::now).elapsed() < budget);
            let asked =
                if let ApiError::Status { retry_after: Some(asked), .. } = error { asked } else { Duration::ZERO };
            sleep(delay.ok_or(error)? + asked.min(limits.patience())).await;
        }
    }

    /// Fails if nothing at all has been answered for too long, so that not every request need find that out.
    fn check_contact(&self, error: &ApiError, sent: Instant) -> Result<(), ApiError> {
        let mut contact = self.shared.contact.lock();
        contact.ever_answered |= error.code().is_some();
        if error.code() == Some(429) {
            contact.failing_since = None;
            return Ok(());
        }
        let after = contact.failing_since.get_or_insert(sent.max(Instant::now() - Duration::from_secs(1))).elapsed();
        match after > if contact.ever_answered { self.shared.limits.patience() } else { FIRST_CONTACT } {
            true => Err(ApiError::Away { after, cause: error.to_string() }),
            false => Ok(()),
        }
    }

    async fn await_lease(&self, request: &Request) -> Result<(), ApiError> {
        let Some(mut lease) = self.lease.clone().filter(|_| request.method != Method::GET) else { return Ok(()) };
        let settled = lease.wait_for(|lease| !matches!(lease, Lease::Until(end) if *end <= Instant::now())).await;
        match settled.as_deref() {
            Ok(Lease::Until(_)) => Ok(()),
            Ok(Lease::Lost(cause)) => Err(ApiError::LockLost(cause.clone())),
            Err(_) => Err(ApiError::LockLost("it was released".into())),
        }
    }

    async fn attempt(&self, request: &Request) -> Result<Bytes, ApiError> {
        self.open(request).await?.collect_bytes().await.map_err(|error| ApiError::from_client(&error))
    }

    /// Opens a watch. It takes no slot and is not retried.
    pub(super) async fn stream(&self, request: &Request) -> Result<Body, ApiError> {
        let opened = timeout(self.shared.limits.first_deadline(), self.open(request)).await;
        opened.unwrap_or_else(|_| Err(ApiError::Transport("no reply".into())))
    }

    async fn open(&self, request: &Request) -> Result<Body, ApiError> {
        let builder = http::Request::builder().method(&request.method).uri(&request.url).header(ACCEPT, request.accept);
        let builder = builder.header(USER_AGENT, concat!("fitout/", env!("CARGO_PKG_VERSION")));
        let built = match &request.body {
            Some((content_type, body)) => builder.header(CONTENT_TYPE, *content_type).body(Body::from(body.clone())),
            None => builder.body(Body::empty()),
        };
        let built = built.map_err(|error| ApiError::from_reply(400, error.to_string().as_bytes(), None))?;
        let response = self.shared.kube.send(built).await.map_err(|error| ApiError::from_client(&error))?;
        self.pass_on_warnings(request, &response);
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let (head, body) = response.into_parts();
        let retry_after =
            head.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok()).map(Duration::from_secs);
        let body = body.collect_bytes().await.map_err(|error| ApiError::from_client(&error))?;
        Err(ApiError::from_reply(head.status.as_u16(), &body, retry_after))
    }

    /// A read's warnings are about kinds that fitout chose to look at, and are no concern of the user's.
    fn pass_on_warnings(&self, request: &Request, response: &Response<Body>) {
        for header in response.headers().get_all(WARNING).iter().filter(|_| request.method != Method::GET) {
            // The form is `299 - "text"`.
            let header = String::from_utf8_lossy(header.as_bytes());
            let quoted = header.find('"').map_or(&*header, |start| &header[start..]);
            let text: String = serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned());
            if self.shared.warned.lock().insert(text.clone()) {
                (self.shared.events)(Event::Warning { message: format!("the server says: {text}") });
            }
        }
    }
}
