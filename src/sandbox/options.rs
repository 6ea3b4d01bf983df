//! What kind of sandbox to start.

use crate::model::Platform;

/// What to start. The defaults are those of `--sandbox`; the rest is for tests and benchmarks.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub(super) platform: Platform,
    pub(super) marked: bool,
    pub(super) webhooks: bool,
    pub(super) controllers: bool,
}

impl Options {
    pub fn new(platform: Platform) -> Self {
        Self { platform, marked: true, webhooks: false, controllers: true }
    }

    /// Leaves out the mark, so that fitout takes it for a real cluster.
    pub fn unmarked(self) -> Self {
        Self { marked: false, ..self }
    }

    /// Calls admission webhooks, at a loopback URL or at their Service's cluster IP in 127.0.0.0/8.
    pub fn with_webhooks(self) -> Self {
        Self { webhooks: true, ..self }
    }

    /// Runs etcd and the API server alone. The Node objects exist, but nothing acts on any object.
    pub fn without_controllers(self) -> Self {
        Self { controllers: false, ..self }
    }
}
