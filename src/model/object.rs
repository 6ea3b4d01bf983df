//! A manifest, and what fitout knows about it beyond its fields.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Key, Place};

/// Where `kubectl apply` keeps the manifest, a Secret's values included.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// An object that fitout did not create, or that someone has changed since, is left alone.
pub const IF_ABSENT: &str = "fitout.dev/if-absent";
/// The object is never deleted.
pub const KEEP: &str = "fitout.dev/keep";
/// The object may be deleted in order to change an immutable field.
pub const RECREATE: &str = "fitout.dev/recreate";
/// On a workload, `"false"` keeps it from restarting when its configuration changes.
pub const ROLL_ON_CONFIG: &str = "fitout.dev/roll";
/// An expression over `object` that says when it is ready.
pub const READY_WHEN: &str = "fitout.dev/ready-when";
/// An expression over `object` that says when it will never be ready.
pub const FAIL_WHEN: &str = "fitout.dev/fail-when";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    /// Complete and normalised: a served `apiVersion`, the namespace settled, `stringData` folded
    /// into `data`, and none of the server's own fields.
    pub manifest: Arc<Value>,
    /// JSON pointers to fields that are written on creation and then left to whoever changes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<String>,
    /// Field managers whose changes to the object stand.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore_managers: Vec<String>,
    /// The keys of a Secret that its chart or Template made up, and that the user's values did not supply. They
    /// say how to treat the manifest and are no part of it, so they are not compared.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub generated: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook: Option<Hook>,
    /// If fields were dropped to make the manifest fit its kind's schema, a digest of it as it was declared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trimmed_from: Option<String>,
    /// It follows from the source, and is neither recorded nor compared.
    #[serde(skip)]
    pub unknown_fields: UnknownFields,
    /// Where it was read, for messages. It is neither recorded nor compared.
    #[serde(skip)]
    pub place: Option<Place>,
}

impl Object {
    pub fn new(manifest: Value) -> Self {
        Self {
            manifest: Arc::new(manifest),
            ignore: Vec::new(),
            ignore_managers: Vec::new(),
            generated: BTreeSet::new(),
            hook: None,
            trimmed_from: None,
            unknown_fields: UnknownFields::default(),
            place: None,
        }
    }

    pub fn key(&self) -> Key {
        Key::of(&self.manifest)
    }

    pub fn api_version(&self) -> &str {
        self.manifest.text("/apiVersion")
    }

    /// None if it is no hook.
    pub fn hook_phase(&self) -> Option<HookPhase> {
        self.hook.as_ref().map(|hook| hook.phase)
    }

    /// Whether a switch such as [`KEEP`] is on: it is present, and not `"false"`.
    pub fn marked(&self, annotation: &str) -> bool {
        self.manifest.annotation(annotation).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        let same = Arc::ptr_eq(&self.manifest, &other.manifest) || self.manifest == other.manifest;
        same && self.ignore == other.ignore
            && self.ignore_managers == other.ignore_managers
            && self.hook == other.hook
            && self.trimmed_from == other.trimmed_from
    }
}

/// What becomes of a field that the object's kind does not have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UnknownFields {
    /// As by `kubectl apply`.
    Refuse,
    /// With a warning, for what its user cannot simply correct: a chart, a Template, or a recorded revision.
    #[default]
    Drop,
}

/// Makes an object a Helm hook: it is made afresh whenever it or `inputs` changes, and is never drift.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    /// A digest of the chart and its values.
    pub inputs: String,
    /// Deleted once every hook of its `phase` in the component has succeeded.
    pub delete_on_success: bool,
    pub delete_on_failure: bool,
    /// One object can be a hook both before and after its chart; it then runs twice.
    pub phase: HookPhase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookPhase {
    Pre,
    Post,
}

/// Reads an object's fields by JSON pointer. What is missing or of another type reads as empty.
pub trait Fields {
    fn at(&self, pointer: &str) -> &Value;

    fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    fn number(&self, pointer: &str) -> Option<i64> {
        self.at(pointer).as_i64()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, pointer: &str) -> impl Iterator<Item = &str> {
        self.items(pointer).iter().filter_map(Value::as_str)
    }

    fn label(&self, name: &str) -> Option<&str> {
        self.at("/metadata/labels")[name].as_str()
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.at("/metadata/annotations")[name].as_str()
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn resource_version(&self) -> &str {
        self.text("/metadata/resourceVersion")
    }

    fn is_terminating(&self) -> bool {
        !self.at("/metadata/deletionTimestamp").is_null()
    }
}

impl Fields for Value {
    fn at(&self, pointer: &str) -> &Value {
        // `Value::pointer` allocates for every token, and planning reads millions of fields.
        if pointer.bytes().any(|byte| byte == b'~') {
            return self.pointer(pointer).unwrap_or(&Value::Null);
        }
        // On texts this short, a set of characters is quicker to search for than a single one.
        pointer.split(['/']).skip(1).fold(self, |parent, token| match parent {
            Value::Array(_) => token.parse().map_or(&Value::Null, |index: usize| &parent[index]),
            _ => &parent[token],
        })
    }
}
