//! Decides whether an object may be deleted, and is the only maker of the [`Clearance`] that a DELETE takes.

use serde_json::{Value, json};

use super::data;
use crate::model::{Fields, Installation, Key, RECORD_OF};

/// Leave to delete one object, as it was when it was judged.
#[derive(Debug)]
pub struct Clearance {
    key: Key,
    preconditions: Value,
    propagation: Propagation,
}

/// What the garbage collector does with an object's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    Background,
    Orphan,
}

impl Clearance {
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn preconditions(&self) -> &Value {
        &self.preconditions
    }

    pub fn propagation(&self) -> Propagation {
        self.propagation
    }
}

pub fn judge(key: &Key, live: &Value) -> Option<Clearance> {
    let preconditions = json!({"uid": live.uid()});
    (!data::is_marked_keep(live)).then(|| Clearance {
        key: key.clone(),
        preconditions,
        propagation: Propagation::Background,
    })
}

/// Clears a Secret of the installation's own record, unless someone has marked it to be kept.
pub fn judge_record(installation: &Installation, key: &Key, live: &Value) -> Option<Clearance> {
    if !key.is_secret() || live.label(RECORD_OF) != Some(&installation.id) || data::is_marked_keep(live) {
        return None;
    }
    let preconditions = json!({"uid": live.uid(), "resourceVersion": live.resource_version()});
    Some(Clearance { key: key.clone(), preconditions, propagation: Propagation::Background })
}
