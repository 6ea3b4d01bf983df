//! A cause as the reasoning finds it: typed, and not yet masked.

use std::time::Duration;

use serde_json::Value;

use super::events;
use crate::model::{Cause, Fields, Key, WarningEvent};

/// How long a missing object, or a missing key of one, is given to appear.
pub const GRACE: Duration = Duration::from_secs(15);

/// Whether to go on waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    MayHeal,
    /// Once it has stood this long, it takes a person to heal it. `--fail-fast` does not wait for one.
    Lasting(Duration),
    /// The wait fails at once.
    Hopeless,
}

impl Outlook {
    pub fn will_not_heal(self, stood_for: Duration) -> bool {
        match self {
            Self::MayHeal => false,
            Self::Lasting(grace) => stood_for >= grace,
            Self::Hopeless => true,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub cause: Cause,
    /// What is at fault.
    pub object: Key,
    pub message: String,
    /// What all the faults with this one root have in common, besides `cause` and the log.
    pub root: String,
    pub outlook: Outlook,
    /// From the awaited object down.
    pub chain: Vec<Link>,
    pub pod: Option<Value>,
    pub container: Option<Container>,
    pub events: Vec<WarningEvent>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Link {
    /// The link before owns it, or needs it.
    Needed(Key),
    /// A workload of the run that is likely, but not known, to be the operator of the link before.
    Suspected(Key),
}

impl Link {
    pub fn key(&self) -> &Key {
        let (Self::Needed(key) | Self::Suspected(key)) = self;
        key
    }
}

#[derive(Clone, Debug)]
pub struct Container {
    pub name: String,
    pub restarts: i64,
    pub exit_code: Option<i64>,
    /// Which run's log explains the fault; None if it has never run.
    pub log: Option<Attempt>,
    /// Its termination message, which is as private as its log.
    pub last_words: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Attempt {
    Latest,
    Previous,
}

impl Fault {
    pub fn new(cause: Cause, object: &Key, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            cause,
            object: object.clone(),
            root: message.clone(),
            message,
            outlook: Outlook::MayHeal,
            chain: Vec::new(),
            pod: None,
            container: None,
            events: Vec::new(),
        }
    }

    pub fn missing(object: &Key, message: impl Into<String>) -> Self {
        Self {
            root: object.to_string(),
            outlook: Outlook::Lasting(GRACE),
            ..Self::new(Cause::Missing, object, message)
        }
    }

    /// Puts an object at the head of the chain.
    pub fn via(mut self, key: &Key) -> Self {
        self.chain.insert(0, Link::Needed(key.clone()));
        self
    }

    /// Adds the newest warning of each reason, unless the message has said it.
    pub fn with_warnings(mut self, about: &Key, all: &[&Value]) -> Self {
        // The kubelet's and the scheduler's say no more than the pod's status.
        let mut reasons = vec!["BackOff", "Failed", "FailedScheduling", "FailedCreate"];
        if !crate::kube::known_apis::is_built_in(&about.group) {
            reasons.clear();
        }
        for event in all.iter().filter(|event| events::is_warning(event)) {
            let (reason, message) = (event.text("/reason"), event.text("/message").trim());
            if reasons.contains(&reason) {
                continue;
            }
            reasons.push(reason);
            if !self.message.contains(message) && !message.contains(&self.message) {
                self.events.push(WarningEvent {
                    object: about.to_string(),
                    reason: reason.to_owned(),
                    message: message.to_owned(),
                    count: events::count(event),
                });
            }
        }
        self
    }
}
