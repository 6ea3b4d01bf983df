//! What a cluster of a fleet says of itself to those that need it. These types are stored in clusters, outside the
//! record's Secrets, and hold nothing secret: see `docs/fleets.md`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::key::{Key, split_api_version};
use super::revision::RevisionState;
use super::values::Unrecorded;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attestation {
    /// Its name in the fleet.
    pub cluster: String,
    pub components: BTreeMap<String, Attested>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attested {
    pub inputs: Fingerprint,
    /// The revision that last changed the component. The entry is withdrawn when another one does.
    pub revision: u64,
    pub state: RevisionState,
    /// When it came to that state.
    pub since: jiff::Timestamp,
    /// Objects have left the component, and no run has tried to prune them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_leftovers: bool,
    /// The objects whose readiness is the component's health.
    pub watched: Vec<Watched>,
}

/// An object's API version, kind, namespace and name. It is stored as a list, since there may be thousands.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Watched(String, String, String, String);

impl Watched {
    pub fn new(api_version: &str, key: Key) -> Self {
        Self(api_version.to_owned(), key.kind, key.namespace, key.name)
    }

    pub fn api_version(&self) -> &str {
        &self.0
    }

    pub fn key(&self) -> Key {
        let Self(api_version, kind, namespace, name) = self;
        Key::new(split_api_version(api_version).0, kind, namespace, name)
    }
}

/// By component.
pub type Fingerprints = BTreeMap<String, Fingerprint>;

/// Tells whether a component's inputs have changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub digest: String,
    /// A digest of each environment variable that it reads and that is set. They are kept apart, since a job that
    /// installs another cluster need not have them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, String>,
    /// The component is declared gone, so what is attested is its removal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_gone: bool,
    /// A digest of the secrets and environment variables that `digest` leaves out. Guesses could be tested against it,
    /// so it is stored only under a key.
    #[serde(skip)]
    pub withheld: Unrecorded<String>,
}

impl Fingerprint {
    /// An environment variable that both know, with different values.
    pub fn differing_variable(&self, other: &Self) -> Option<&str> {
        let differs = |name: &&String| other.environment.get(*name).is_some_and(|own| *own != self.environment[*name]);
        self.environment.keys().find(differs).map(String::as_str)
    }
}
