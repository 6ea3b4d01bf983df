//! An intent as JSON: as it is, and as a saved plan may show it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::model::{Intent, Operation};
use crate::secret::mask::{HIDDEN, Mask};

pub struct View {
    pub subject: String,
    pub exact: Value,
    pub shown: Value,
}

impl View {
    pub fn of(intent: &Intent, mask: &Mask, has_secrets: bool) -> Self {
        let (subject, exact, mut shown) = match intent {
            // The rest of an object follows from its source, and holds digests of that source's values.
            Intent::Object(object) => {
                let with = |manifest: &Value| json!({"manifest": manifest, "ignore": object.ignore, "ignore_managers": object.ignore_managers});
                (object.key().to_string(), with(&object.manifest), with(&mask.object(&object.manifest)))
            }
            Intent::Edit(edit) if edit.key.is_secret() => (edit.key.to_string(), json!(intent), json!(HIDDEN)),
            Intent::Edit(edit) => (edit.key.to_string(), json!(intent), mask.field(&json!(intent), &[])),
            Intent::Absent(absent) => (absent.key.to_string(), json!(intent), json!(intent)),
            // It is only a digest, of arguments that may hold a secret.
            Intent::Action(Operation::Program(_)) if has_secrets => (String::new(), json!(intent), json!(HIDDEN)),
            Intent::Action(operation) if let Some((key, _)) = operation.subject() => {
                (key.to_string(), json!(intent), json!(intent))
            }
            _ => (String::new(), json!(intent), mask.field(&json!(intent), &[])),
        };
        hide_digests("", &mut shown);
        Self { subject: mask.text(&subject), exact, shown }
    }
}

/// Hides what may be a digest of a secret, which no mask can know: a password hash, or a checksum in an annotation, as
/// charts make of their Secrets. `path` is that of `value`, in any notation.
pub fn hide_digests(path: &str, value: &mut Value) {
    hide_within(path.contains("annotations"), value);
}

fn hide_within(in_annotations: bool, value: &mut Value) {
    static CHECKSUM: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9a-f]{32}").expect("the pattern is valid"));
    static PASSWORD_HASH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(2[aby]|[156]|apr1)\$[./=$A-Za-z0-9]{20}").expect("the pattern is valid"));
    match value {
        Value::String(text) if PASSWORD_HASH.is_match(text) || (in_annotations && CHECKSUM.is_match(text)) => {
            *value = HIDDEN.into();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide_within(in_annotations, item)),
        Value::Object(map) => {
            for (name, field) in map {
                hide_within(in_annotations || name == "annotations", field);
            }
        }
        _ => {}
    }
}

/// The JSON pointers at which two values differ.
pub fn differing(one: &Value, other: &Value) -> Vec<String> {
    let mut found = Vec::new();
    collect_differing(String::new(), one, other, &mut found);
    found
}

fn collect_differing(pointer: String, one: &Value, other: &Value, found: &mut Vec<String>) {
    match (one, other) {
        _ if one == other => {}
        (Value::Object(map), Value::Object(peer)) if map.keys().eq(peer.keys()) => {
            for (name, field) in map {
                let token = name.replace('~', "~0").replace('/', "~1");
                collect_differing(format!("{pointer}/{token}"), field, &other[name], found);
            }
        }
        (Value::Array(items), Value::Array(peers)) if items.len() == peers.len() => {
            for (index, item) in items.iter().enumerate() {
                collect_differing(format!("{pointer}/{index}"), item, &peers[index], found);
            }
        }
        _ => found.push(pointer),
    }
}

/// The value with a stand-in at each of the `random` pointers.
pub fn without(value: &Value, random: &[String]) -> Value {
    let mut value = value.clone();
    for pointer in random {
        if let Some(field) = value.pointer_mut(pointer) {
            *field = "(random)".into();
        }
    }
    value
}
