//! What kind of sandbox to start.

use std::time::Duration;

use crate::model::Platform;

/// What to start. The defaults are those of `--sandbox`; the rest is for tests and benchmarks.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub(super) platform: Platform,
    pub(super) marked: bool,
    pub(super) webhooks: bool,
    pub(super) controllers: bool,
    pub(super) pod_start: Duration,
}

impl Options {
    pub fn new(platform: Platform) -> Self {
        Self { platform, marked: true, webhooks: false, controllers: true, pod_start: Duration::ZERO }
    }

    /// Leaves out the mark, so that fitout takes it for a real cluster.
    pub fn unmarked(self) -> Self {
        Self { marked: false, ..self }
    }

    /// Calls admission webhooks, at a loopback URL or at their Service's cluster IP in 127.0.0.0/8.
    pub fn with_webhooks(self) -> Self {
        Self { webhooks: true, ..self }
    }

    /// Has each pod take this long to start, as pulling an image and passing a probe would.
    pub fn with_slow_pods(self, pod_start: Duration) -> Self {
        Self { pod_start, ..self }
    }

    /// Runs etcd and the API server alone. The Node objects exist, but nothing acts on any object.
    pub fn without_controllers(self) -> Self {
        Self { controllers: false, ..self }
    }
}
