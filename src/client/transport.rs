//! Sends one request: within a deadline, with retries, and only while the lock is held.
//!
//! A [`Client`] is a handle: its clones share the connections, the limit on requests in flight, and what is known of
//! the server. A request holds its place only while it is sent, so one that pauses before a retry delays no other.
//! Once the server is given up on, every later request fails at once.

use std::collections::HashSet;
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use http::{Method, Response};
use kube::client::Body;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};
use tracing::{Dispatch, dispatcher};

use super::credentials::{Credentials, Pass};
use super::retry::{Contact, RetryPolicy, Tries};
use super::{ApiError, Limits};
use crate::model::{Event, Events};

pub const JSON: &str = "application/json";

/// A shorter hiccup is not worth a line of output.
const MENTION_AFTER: Duration = Duration::from_secs(5);
/// How often a server is asked whether it is there, before the whole run is given up.
const PROBES: usize = 3;

#[derive(Clone, Debug)]
pub enum Lease {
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

    /// Decoded, so that the mask finds a secret in a name, and without a list's token, which encodes one.
    fn readable_url(&self) -> String {
        let parts: Vec<_> = self.url.split('&').filter(|part| !part.starts_with("continue=")).collect();
        percent_decode_str(&parts.join("&")).decode_utf8_lossy().into_owned()
    }
}

#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    lease: Option<watch::Receiver<Lease>>,
    retry_policy: RetryPolicy,
}

struct Shared {
    credentials: Credentials,
    has_tls: bool,
    limits: Limits,
    slots: Semaphore,
    events: Events,
    /// That of the run which made the client, since requests are sent from tasks of their own.
    log: Dispatch,
    warned: Mutex<HashSet<String>>,
    mentioned: Once,
    contact: Mutex<Contact>,
    /// Set once the server is given up on, so that not every request need find that out.
    away: OnceLock<ApiError>,
}

impl Client {
    pub(super) fn new(config: kube::Config, limits: Limits, events: Events) -> Self {
        let shared = Shared {
            has_tls: config.cluster_url.scheme_str() == Some("https"),
            credentials: Credentials::new(config, limits.long_patience()),
            limits,
            slots: Semaphore::new(limits.concurrency),
            events,
            log: dispatcher::get_default(Dispatch::clone),
            warned: Mutex::default(),
            mentioned: Once::new(),
            contact: Mutex::default(),
            away: OnceLock::new(),
        };
        Self { shared: Arc::new(shared), lease: None, retry_policy: RetryPolicy::Patient }
    }

    pub fn limits(&self) -> Limits {
        self.shared.limits
    }

    /// A client that gives up after a few tries, for an API that may be down for good.
    pub fn brief(&self) -> Self {
        Self { retry_policy: RetryPolicy::Brief, ..self.clone() }
    }

    /// A client whose requests jump the queue, so that a busy run keeps its lock.
    pub fn urgent(&self) -> Self {
        Self { retry_policy: RetryPolicy::Urgent, ..self.clone() }
    }

    /// A client whose writes pause while the lease is overdue, and fail once it is lost.
    pub fn leased(&self, lease: watch::Receiver<Lease>) -> Self {
        Self { lease: Some(lease), ..self.clone() }
    }

    /// Has connections ready for so many requests at once. A new one takes two round trips, which are better
    /// spent beside other work. Only a request can open one, so each asks for the version.
    pub fn open_connections(&self, count: usize) {
        // Without TLS the server is a proxy next door, such as kubectl's, and a connection costs next to nothing.
        if !self.shared.has_tls {
            return;
        }
        for _ in 0..count.min(self.limits().concurrency) {
            let client = self.brief();
            let deadline = self.limits().probe_deadline();
            tokio::spawn(async move { client.attempt(&Request::get("/version"), deadline, Body::collect_bytes).await });
        }
    }

    pub(super) async fn send(&self, request: &Request) -> Result<Bytes, ApiError> {
        let mut tries = Tries::new(self.shared.limits, self.retry_policy, *self.shared.contact.lock());
        loop {
            let slot =
                if self.retry_policy == RetryPolicy::Urgent { None } else { self.shared.slots.acquire().await.ok() };
            let error = match self.attempt(request, tries.deadline(), Body::collect_bytes).await {
                Ok(bytes) => return Ok(bytes),
                Err(error) => error,
            };
            drop(slot);
            let now = Instant::now();
            let contact = *self.shared.contact.lock();
            if !contact.is_worth_retrying(&error, now) {
                return Err(error);
            }
            let Some(pause) = tries.pause_after(&error, contact, now) else {
                return Err(self.give_up(error, &tries).await);
            };
            if contact.is_established()
                && self.retry_policy != RetryPolicy::Brief
                && tries.failing_for(now) > MENTION_AFTER
            {
                let message = || format!("the API server is in trouble ({error}); trying again");
                self.shared.mentioned.call_once(|| (self.shared.events)(Event::Note { message: message() }));
            }
            sleep(pause).await;
        }
    }

    /// Tells a server that is away from one that fails only this request, as when one of its APIs is down.
    async fn give_up(&self, error: ApiError, tries: &Tries) -> ApiError {
        let after = tries.failing_for(Instant::now());
        let contact = *self.shared.contact.lock();
        if !tries.has_run_out_of_time(&error, contact, Instant::now()) {
            return error;
        }
        let probes = if contact.is_established() { PROBES } else { 0 };
        for _ in 0..probes {
            let probe = Request::get("/version");
            let deadline = self.shared.limits.probe_deadline();
            // Its outcome is noted with every other request's.
            let _ = self.attempt(&probe, deadline, Body::collect_bytes).await;
            if self.shared.contact.lock().has_answered_within(after / 2, Instant::now()) {
                return error;
            }
        }
        self.shared.away.get_or_init(|| ApiError::Away { after, cause: error.to_string() }).clone()
    }

    /// Opens a watch. It takes no slot and is not retried.
    pub(super) async fn stream(&self, request: &Request) -> Result<Body, ApiError> {
        self.attempt(request, self.shared.limits.first_deadline(), |body| std::future::ready(Ok(body))).await
    }

    /// Sends the request once, or again with new credentials if the server refuses the old ones.
    async fn attempt<T, Reading: Future<Output = kube::Result<T>>>(
        &self,
        request: &Request,
        deadline: Duration,
        read: impl Fn(Body) -> Reading,
    ) -> Result<T, ApiError> {
        let Shared { credentials, contact, away, .. } = &*self.shared;
        for pause in [0, 0, 200, 1000].map(Duration::from_millis) {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            // A plugin may take long, so it runs outside the deadline and before the lease is checked.
            let pass = credentials.pass().await?;
            let leased = self.await_lease(request).await;
            // A lease is lost when its server is away, and then that is the better explanation.
            if let Some(error) = away.get() {
                return Err(error.clone());
            }
            leased?;
            let exchange =
                async { read(self.open(request, &pass).await?).await.map_err(|error| ApiError::from_client(&error)) };
            let sent = Instant::now();
            let result = timeout(deadline, exchange).await.unwrap_or(Err(ApiError::Timeout(deadline)));
            self.log_request(request, result.as_ref().err(), sent.elapsed());
            contact.lock().note(result.as_ref().err(), Instant::now());
            if result.is_ok() {
                contact.lock().note_reply_time(sent.elapsed());
            }
            match result {
                // A server that cannot reach its own store or identity provider says this of good credentials too.
                Err(error) if error.code() == Some(401) && !error.is_denial() => credentials.refuse(&pass),
                result => return result,
            }
        }
        let message = "the server does not accept the credentials (401 Unauthorized)";
        Err(match self.retry_policy {
            // So says an aggregated API that is set up wrongly, and it must spoil only itself.
            RetryPolicy::Brief => ApiError::from_reply(401, b"Unauthorized", None),
            _ => ApiError::Credentials(message.into()),
        })
    }

    /// Never a header or a body, nor the server's message, which may quote one.
    fn log_request(&self, request: &Request, error: Option<&ApiError>, took: Duration) {
        let outcome = || match error {
            None => "ok".to_owned(),
            Some(ApiError::Status { code, .. }) => code.to_string(),
            Some(error) => error.to_string(),
        };
        dispatcher::with_default(&self.shared.log, || {
            tracing::trace!("{} {}: {} in {} ms", request.method, request.readable_url(), outcome(), took.as_millis());
        });
    }

    async fn await_lease(&self, request: &Request) -> Result<(), ApiError> {
        if request.method == Method::GET {
            return Ok(());
        }
        let Some(mut lease) = self.lease.clone() else { return Ok(()) };
        let settled = lease.wait_for(|lease| !matches!(lease, Lease::Until(end) if *end <= Instant::now())).await;
        match settled.as_deref() {
            Ok(Lease::Until(_)) => Ok(()),
            Ok(Lease::Lost(cause)) => Err(ApiError::LockLost(cause.clone())),
            Err(_) => Err(ApiError::LockLost("it was released".into())),
        }
    }

    /// For a request whose reply is not the API's own, and so is neither judged nor retried here.
    pub(super) async fn authorized(
        &self,
        request: http::request::Builder,
    ) -> Result<(kube::Client, http::request::Builder), ApiError> {
        let pass = self.shared.credentials.pass().await?;
        let request = pass.authorization.iter().fold(request, |request, value| request.header(AUTHORIZATION, value));
        Ok((pass.kube.clone(), request))
    }

    /// Waits while the lease is overdue, and fails if it is lost. It goes before a change that is no request.
    pub async fn may_write(&self) -> Result<(), ApiError> {
        self.await_lease(&Request { method: Method::POST, ..Request::get("") }).await
    }

    async fn open(&self, request: &Request, pass: &Pass) -> Result<Body, ApiError> {
        let builder = http::Request::builder().method(&request.method).uri(&request.url).header(ACCEPT, request.accept);
        let builder = builder.header(USER_AGENT, concat!("fitout/", env!("CARGO_PKG_VERSION")));
        let builder = pass.authorization.iter().fold(builder, |builder, value| builder.header(AUTHORIZATION, value));
        let built = match &request.body {
            Some((content_type, body)) => builder.header(CONTENT_TYPE, *content_type).body(Body::from(body.clone())),
            None => builder.body(Body::empty()),
        };
        let built = built.map_err(|error| ApiError::from_reply(400, error.to_string().as_bytes(), None))?;
        let response = pass.kube.send(built).await.map_err(|error| ApiError::from_client(&error))?;
        self.pass_on_warnings(request, &response);
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let (head, body) = response.into_parts();
        let retry_after = head
            .headers
            .get(RETRY_AFTER)
            .and_then(|seconds| seconds.to_str().ok()?.parse().ok())
            .map(Duration::from_secs);
        let body = body.collect_bytes().await.map_err(|error| ApiError::from_client(&error))?;
        Err(ApiError::from_reply(head.status.as_u16(), &body, retry_after))
    }

    /// A read's warnings are about kinds that fitout chose to look at, and are no concern of the user's.
    fn pass_on_warnings(&self, request: &Request, response: &Response<Body>) {
        if request.method == Method::GET {
            return;
        }
        for header in response.headers().get_all(WARNING) {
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
