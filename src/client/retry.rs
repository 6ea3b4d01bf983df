//! When a request is tried again, and for how long. The time is passed in.
//!
//! [`Tries`] is one request's view, and [`Contact`] that of all requests together. It takes both to tell a wrong address,
//! which is given up in seconds, from a server that is restarting or overloaded, and from one dead API on a live server.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::Instant;

use super::ApiError;

/// How long a server that has never answered is given; its address is probably wrong.
const FIRST_CONTACT: Duration = Duration::from_secs(3);
/// For how long after it last refused a connection a server may not know its roles and CRDs.
const COLD_START: Duration = Duration::from_secs(10);
/// How many failures of its own an API is allowed by a brief client.
const BRIEF_FAILURES: u32 = 5;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub concurrency: usize,
    /// The user's limit for one wait.
    pub timeout: Duration,
}

impl Limits {
    /// How long a request is retried, and the server may stay away.
    pub fn patience(self) -> Duration {
        self.timeout.clamp(Duration::from_secs(10), Duration::from_secs(60))
    }

    /// For what is well but makes us wait: a server that asks for restraint, a user who is logging in.
    pub(super) fn long_patience(self) -> Duration {
        self.timeout.max(self.patience())
    }

    /// The deadline of a first attempt. It doubles, so a stall is cut short and a slow answer still arrives.
    pub(super) fn first_deadline(self) -> Duration {
        (self.timeout / 10).clamp(Duration::from_secs(2), Duration::from_secs(15))
    }

    /// For a request that only has to show that the server is there.
    pub(super) fn probe_deadline(self) -> Duration {
        self.first_deadline().min(Duration::from_secs(5))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RetryPolicy {
    Patient,
    Brief,
    Urgent,
}

/// What all requests together have learnt of the server.
#[derive(Clone, Copy, Default)]
pub(super) struct Contact {
    /// Something has spoken HTTP, if only a load balancer's 503.
    reached: bool,
    answered: Option<Instant>,
    refused: Option<Instant>,
    /// How long the slowest of the recent replies took.
    slowest: Duration,
}

impl Contact {
    pub fn note(&mut self, error: Option<&ApiError>, now: Instant) {
        match error.map(|error| (error, error.code())) {
            Some((ApiError::Refused, _)) if self.reached => self.refused = Some(now),
            Some((_, None)) => {}
            Some((error, Some(500..))) if error.is_transient() => self.reached = true,
            _ => {
                self.reached = true;
                self.answered = Some(now);
            }
        }
    }

    pub fn note_reply_time(&mut self, took: Duration) {
        self.slowest = took.max(self.slowest * 9 / 10);
    }

    pub fn is_established(self) -> bool {
        self.reached
    }

    pub fn has_answered_within(self, span: Duration, now: Instant) -> bool {
        self.answered.is_some_and(|at| now - at <= span)
    }

    pub fn is_worth_retrying(self, error: &ApiError, now: Instant) -> bool {
        error.is_transient() || (error.may_be_from_cold_start() && self.refused.is_some_and(|at| now - at < COLD_START))
    }
}

/// The attempts at one request.
pub(super) struct Tries {
    limits: Limits,
    retry_policy: RetryPolicy,
    delays: ExponentialBackoff,
    deadline: Duration,
    first_failure: Option<Instant>,
    /// Those that may be the fault of this request's API alone.
    own_failures: u32,
}

impl Tries {
    pub fn new(limits: Limits, retry_policy: RetryPolicy, contact: Contact) -> Self {
        let backoff = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(Duration::from_millis(30))
            .with_max_delay(Duration::from_secs(1));
        let deadline = match retry_policy {
            RetryPolicy::Urgent => Duration::from_secs(3),
            _ if !contact.reached => limits.probe_deadline(),
            _ => limits.first_deadline(),
        };
        // To cut short and repeat what an overloaded server is working on would only add to its load.
        let deadline = deadline.max(contact.slowest * 3).min(limits.patience());
        let delays = backoff.without_max_times().build();
        Self { limits, retry_policy, delays, deadline, first_failure: None, own_failures: 0 }
    }

    pub fn deadline(&self) -> Duration {
        self.deadline
    }

    pub fn failing_for(&self, now: Instant) -> Duration {
        self.first_failure.map_or(Duration::ZERO, |first| now - first)
    }

    pub fn has_run_out_of_time(&self, error: &ApiError, contact: Contact, now: Instant) -> bool {
        self.failing_for(now)
            >= match error.code() {
                _ if !contact.reached => FIRST_CONTACT,
                Some(429) => self.limits.long_patience(),
                _ => self.limits.patience(),
            }
    }

    /// How long to wait before the next attempt; None if there is to be none.
    pub fn pause_after(&mut self, error: &ApiError, contact: Contact, now: Instant) -> Option<Duration> {
        self.first_failure.get_or_insert(now);
        if matches!(error, ApiError::Timeout(_)) {
            self.deadline = (self.deadline * 2).min(self.limits.patience());
        }
        self.own_failures += u32::from(matches!(error, ApiError::Status { code: 500.., .. } | ApiError::Timeout(_)));
        let is_hopeless = self.retry_policy == RetryPolicy::Brief && self.own_failures > BRIEF_FAILURES;
        let pause = self.delays.next()? + error.retry_after().min(self.limits.patience());
        (!is_hopeless && !self.has_run_out_of_time(error, contact, now)).then_some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(code: u16, message: &str) -> ApiError {
        ApiError::from_reply(code, serde_json::json!({"message": message}).to_string().as_bytes(), None)
    }

    /// The seconds until a request that always fails so is given up, with the default timeout.
    fn lasts(retry_policy: RetryPolicy, reached: bool, error: &ApiError) -> u64 {
        let (start, contact) = (Instant::now(), Contact { reached, ..Contact::default() });
        let mut tries = Tries::new(Limits { concurrency: 1, timeout: Duration::from_secs(300) }, retry_policy, contact);
        let mut now = start;
        loop {
            now += if matches!(error, ApiError::Timeout(_)) { tries.deadline() } else { Duration::ZERO };
            match tries.pause_after(error, contact, now) {
                Some(pause) => now += pause,
                None => return (now - start).as_secs(),
            }
        }
    }

    #[test]
    fn every_request_is_given_up_in_bounded_time() {
        let stall = ApiError::Timeout(Duration::ZERO);
        let cases = [
            (RetryPolicy::Patient, false, ApiError::Refused, 3..=5),
            (RetryPolicy::Patient, false, stall.clone(), 15..=15),
            (RetryPolicy::Patient, true, ApiError::Refused, 60..=62),
            (RetryPolicy::Patient, true, stall, 105..=105),
            (RetryPolicy::Patient, true, status(503, "down"), 60..=62),
            (RetryPolicy::Patient, true, status(429, "busy"), 300..=302),
            (RetryPolicy::Brief, true, status(503, "down"), 0..=2),
            // Neither is the fault of the one API.
            (RetryPolicy::Brief, true, ApiError::Refused, 60..=62),
            (RetryPolicy::Brief, true, status(429, "busy"), 300..=302),
        ];
        for (retry_policy, reached, error, expected) in cases {
            let seconds = lasts(retry_policy, reached, &error);
            assert!(expected.contains(&seconds), "{error}: {seconds}");
        }
    }

    #[test]
    fn a_slow_server_is_given_longer_until_it_recovers() {
        let limits = Limits { concurrency: 1, timeout: Duration::from_secs(300) };
        let deadline = |contact| Tries::new(limits, RetryPolicy::Patient, contact).deadline().as_secs();
        let mut contact = Contact { reached: true, ..Contact::default() };
        contact.note_reply_time(Duration::from_secs(10));
        assert_eq!(deadline(contact), 30);
        (0..10).for_each(|_| contact.note_reply_time(Duration::from_millis(5)));
        assert_eq!(deadline(contact), 15);
    }

    #[test]
    fn a_server_that_has_just_restarted_is_not_believed_at_once() {
        let (now, mut contact) = (Instant::now(), Contact::default());
        let doubtful = [status(403, "forbidden"), status(404, "the server could not find the requested resource")];
        contact.note(None, now);
        assert!(!doubtful.iter().any(|error| contact.is_worth_retrying(error, now)));
        contact.note(Some(&ApiError::Refused), now);
        assert!(doubtful.iter().all(|error| contact.is_worth_retrying(error, now)));
        assert!(!contact.is_worth_retrying(&status(404, "secrets \"a\" not found"), now));
        assert!(!doubtful.iter().any(|error| contact.is_worth_retrying(error, now + COLD_START)));
    }
}
