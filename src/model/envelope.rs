//! How a run's events and log lines reach whoever shows them. One process can have several runs, on several
//! clusters, so each says where it is from.

use std::fmt;
use std::sync::Arc;

use super::event::Event;

#[derive(Clone, Debug)]
pub struct Envelope<T> {
    pub run: RunId,
    /// Its name in the fleet, or else the kubeconfig context; None until the run has one.
    pub cluster: Option<Arc<str>>,
    /// Masked with that run's mask.
    pub content: T,
}

/// Tells the runs of one process apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunId(pub u32);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run {}", self.0)
    }
}

/// A line of `-v` or `-vv`. Its wording is no contract, and its control characters are not yet escaped.
#[derive(Clone, Debug)]
pub struct LogLine {
    pub level: tracing::Level,
    pub text: String,
}

/// Takes what runs report. Neither method may block for long.
pub trait Sink: Send + Sync {
    fn event(&self, event: Envelope<Event>);
    fn log(&self, line: Envelope<LogLine>);
}
