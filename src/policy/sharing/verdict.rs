//! What is to become of the fields in which a live object differs from its manifest.

use std::collections::BTreeMap;

use serde_json::Value;

use super::writers::Writer;
use crate::kube::fields;
use crate::kube::managers::Hold;
use crate::model::Segment;

#[derive(Clone, Debug, Default)]
pub struct Sharing {
    pub fields: Vec<Field>,
    /// The object has changed in a way that no field accounts for. Only a record that has no more than a digest of
    /// the whole object can leave that open.
    pub has_unplaced_drift: bool,
    /// By key, a digest of each generated value that is someone else's, even if the manifest has it too.
    pub rotated: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub path: Vec<Segment>,
    pub verdict: Verdict,
    /// What the manifest says; null if the field is not in it.
    pub wanted: Value,
    /// What the cluster has; null if the field is absent.
    pub live: Value,
    /// Who set that. None if it is still what fitout wrote.
    pub writer: Option<Writer>,
    /// The holds of managers other than fitout.
    pub holds: Vec<Hold>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The manifest has a new value for it.
    Written,
    /// It has left the manifest, or is in the way of an item that has come into it.
    Removed,
    /// Someone has changed it, and it is put back.
    Drift,
    Left(Why),
}

/// Why a field stays as someone else has set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    /// The manifest says nothing of it, and yet a write could take it away.
    Undeclared,
    /// It cannot go back.
    Grown,
    /// The manifest has only a placeholder.
    Filled,
    Scaled,
    /// It was set by a known controller, or by one of the object's `ignore_managers`.
    Controlled,
    /// The manifest has a generated value.
    Rotated,
    /// It was mended, and taken back.
    Contested,
}

impl Sharing {
    pub fn has_drifted(&self) -> bool {
        self.has_unplaced_drift || self.fields.iter().any(|field| field.verdict == Verdict::Drift)
    }

    pub fn left(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| matches!(field.verdict, Verdict::Left(_)))
    }

    /// The fields that a write changes.
    pub fn changed(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| !matches!(field.verdict, Verdict::Left(_)))
    }
}

impl Field {
    pub fn name(&self) -> String {
        fields::describe(&self.path)
    }
}
