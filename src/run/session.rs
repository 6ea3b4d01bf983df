//! One run's hold on one installation in one cluster. All that a run needs is in this value, and nothing of it
//! is the process's, so any number can go on at once.

use std::sync::Arc;

use tokio::sync::{OnceCell, watch};
use tokio_util::sync::CancellationToken;

use super::provenance::Requester;
use super::reporter::Reporter;
use super::rollout::Rollout;
use crate::client::Client;
use crate::model::{Facts, Installation, Logs, TaskValues};
use crate::record::Store;

#[derive(Clone)]
pub struct Session {
    pub client: Client,
    /// The API server's address.
    pub server: Arc<str>,
    pub requester: Arc<Requester>,
    pub facts: Arc<Facts>,
    pub installation: Installation,
    pub reporter: Reporter,
    pub interrupt: Interrupt,
    pub logs: Logs,
    /// End the run at its first failure, and at a cause that will not heal by itself.
    pub fail_fast: bool,
    /// The cluster is this command's own sandbox, so nothing that reaches outside it is done.
    pub is_throwaway: bool,
    pub values: Arc<TaskValues>,
    /// Set for the install of a fleet's cluster.
    pub rollout: Option<Arc<Rollout>>,
    /// The server's answer, once it has been asked.
    pub may_do_anything: Arc<OnceCell<bool>>,
}

impl Session {
    pub fn store(&self) -> Store {
        Store::new(&self.client, &self.installation)
    }
}

/// Ctrl-C, as one run meets it. Before its first write a run is simply dropped; after it, it is left to drain.
#[derive(Clone)]
pub struct Interrupt {
    /// Several runs may share it.
    pub asked: CancellationToken,
    /// It has a receiver for as long as this run has something to drain.
    draining: watch::Sender<()>,
}

impl Interrupt {
    pub fn new(asked: CancellationToken) -> Self {
        Self { asked, draining: watch::Sender::new(()) }
    }

    /// Holds off [`Self::may_drop_run`] until the result is dropped.
    pub(super) fn defer(&self) -> impl Send + use<> {
        self.draining.subscribe()
    }

    pub async fn may_drop_run(&self) {
        self.asked.cancelled().await;
        self.draining.closed().await;
    }
}
