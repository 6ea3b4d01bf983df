//! What a fleet asks of the install on one of its clusters.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::LocalBoxFuture;

use crate::model::Fingerprints;

pub struct Rollout {
    /// The cluster's name in the fleet.
    pub cluster: String,
    /// What the run is to attest to, for the components that it installs.
    pub fingerprints: Fingerprints,
    pub admission: Arc<dyn Admission>,
}

/// The components that a run is about to change.
pub struct Changing {
    pub all: BTreeSet<String>,
    /// Those of which it deletes something.
    pub pruned: BTreeSet<String>,
}

/// Has the last word before a run's first write.
pub trait Admission: Send + Sync {
    /// Whether these components may change now. If not, the run ends as refused, and says nothing of it.
    fn admits(&self, changing: Changing) -> LocalBoxFuture<'_, bool>;
}
