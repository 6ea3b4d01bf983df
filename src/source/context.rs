//! What a source may know of the cluster that it is rendered for.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use super::store::Store;
use crate::model::{Access, Facts, Key, Ledger, Lookup, RevisionInfo, Target, TaskValues};

pub struct Context<'a> {
    pub facts: &'a Facts,
    /// What is recorded, for the values that are generated once.
    pub previous: Option<&'a Target>,
    /// What of `previous` was really written, and which hooks have run.
    pub ledger: Option<&'a Ledger>,
    pub revisions: &'a [RevisionInfo],
    /// Where charts are fetched to.
    pub store: &'a Store,
    /// Tells the user what the render is waiting for.
    pub progress: &'a (dyn Fn(&str) + Sync),
    /// `None` when the render is for a platform, and there is no cluster.
    pub cluster: Option<Cluster<'a>>,
}

#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    /// How another program reaches it.
    pub access: &'a Access,
    /// Reads one object, blocking. `None` is one that is absent or cannot be read, which the survey will report.
    pub read: &'a (dyn Fn(&Key) -> Option<Value> + Sync),
    pub look_up: &'a LookUp,
    pub values: &'a TaskValues,
}

/// Finds a lookup's objects, blocking. There are none of a kind that is not served.
pub type LookUp = Arc<dyn Fn(&Lookup) -> Result<Vec<Value>, Refusal> + Send + Sync>;

#[derive(Clone, Debug)]
pub struct Refusal {
    /// The status of the server's reply; `None` if there was none.
    pub code: Option<u16>,
    pub message: String,
}

impl<'a> Context<'a> {
    /// What the ledger keeps of a component's generated values, whichever revision is current.
    pub fn remembered(&self, component: &str) -> Option<&'a BTreeMap<String, String>> {
        Some(&self.ledger?.memory.get(component)?.generated)
    }

    /// A live Secret with its text under `stringData` too, so that it compares with a manifest of either form.
    pub fn live_secret(&self, key: &Key) -> Option<Value> {
        let mut secret = (self.cluster?.read)(key)?;
        let decode = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok();
        let data = secret["data"].as_object()?.iter();
        let texts: Map<_, _> = data.filter_map(|(name, value)| Some((name.clone(), decode(value)?.into()))).collect();
        secret["stringData"] = texts.into();
        Some(secret)
    }
}

/// The key that an object of a namespaced kind has once it is given the `default` namespace.
pub fn in_namespace(mut key: Key, default: &str) -> Key {
    if key.namespace.is_empty() {
        key.namespace = default.to_owned();
    }
    key
}
