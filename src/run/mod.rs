//! Takes a goal through snapshot, plan, preflight and run, and tells of it in events.

mod execute;
mod preflight;
mod preview;
mod reconcile;
mod reporter;
mod status;
mod survey;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use reconcile::{Ask, Job, Question, foresee, reconcile};
pub use reporter::Reporter;
pub use status::status;

use crate::client::{ApiError, Client};
use crate::model::{Facts, InputError, Installation};
use crate::record::{Store, StoreError};

/// One installation in one cluster.
#[derive(Clone)]
pub struct Session {
    pub client: Client,
    pub facts: Arc<Facts>,
    pub installation: Installation,
    pub reporter: Reporter,
    pub interrupt: Interrupt,
    /// The server's answer, once it has been asked.
    pub may_do_anything: Arc<tokio::sync::OnceCell<bool>>,
}

impl Session {
    pub fn store(&self) -> Store {
        Store::new(&self.client, &self.installation)
    }
}

/// Ctrl-C. Before the first write a command is simply dropped; after it, it is left to drain.
#[derive(Clone, Default)]
pub struct Interrupt {
    pub asked: CancellationToken,
    /// Held for as long as there is something to drain.
    pub writing: Arc<tokio::sync::Mutex<()>>,
}

/// What ends a command, other than a step that fails.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Store(#[from] StoreError),
}
