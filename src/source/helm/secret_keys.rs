//! Finds the keys of a chart's Secrets that do not come from its values, for [`Object::generated`].
//!
//! Two renders show what is random. This covers what they cannot show: a value that the chart reads back from the
//! cluster. A key that is marked in error still follows the chart; the only cost is that an edit by hand stands. A key
//! that is missed has a rotated password put back. So a doubtful key is marked.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::model::{Key, Object};

/// A shorter text is a setting such as `true` or `admin`, and no password that a chart would make.
const SHORTEST_GENERATED: usize = 8;

/// A Secret's values by key, decoded. Any other object has none.
pub fn data(object: &Object) -> BTreeMap<String, Vec<u8>> {
    let mut data = BTreeMap::new();
    if !object.key().is_secret() {
        return data;
    }
    let entries = |field| object.manifest[field].as_object().into_iter().flatten();
    for (name, value) in entries("data") {
        data.insert(name.clone(), BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap_or_default());
    }
    for (name, value) in entries("stringData") {
        data.insert(name.clone(), value.as_str().unwrap_or_default().into());
    }
    data
}

/// The values of a Secret, or of a list of them, that could be passwords.
pub fn texts_in(answer: &Value) -> Vec<String> {
    let secrets =
        answer["items"].as_array().into_iter().flatten().chain([answer]).filter(|item| Key::of(item).is_secret());
    let values = secrets.flat_map(|secret| data(&Object::new(secret.clone())).into_values());
    values.filter_map(|bytes| String::from_utf8(bytes).ok()).filter(|text| text.len() >= SHORTEST_GENERATED).collect()
}

/// Those of the `found` secrets that a render has put outside its Secrets, where only their values can mask them.
pub fn used_in(found: &BTreeSet<String>, objects: &[Object], notes: &str) -> BTreeSet<String> {
    if found.is_empty() {
        return BTreeSet::new();
    }
    let public = objects.iter().filter(|object| !object.key().is_secret());
    let text: String =
        public.map(|object| object.manifest.to_string()).chain([Value::from(notes).to_string()]).collect();
    let is_used = |secret: &&String| {
        let quoted = Value::from(secret.as_str()).to_string();
        text.contains(&quoted[1..quoted.len() - 1]) || text.contains(&BASE64_STANDARD.encode(secret))
    };
    found.iter().filter(is_used).cloned().collect()
}

pub fn has_unmarked(objects: &[Object]) -> bool {
    objects.iter().any(|object| data(object).keys().any(|name| !object.generated.contains(name)))
}

/// Marks each key that has another value in `offline`, a render in which `lookup` found nothing.
pub fn mark_looked_up(objects: &mut [Object], offline: &[Object], values: &Value) {
    let offline: HashMap<Key, _> = offline.iter().map(|object| (object.key(), data(object))).collect();
    for object in objects {
        let offline = offline.get(&object.key());
        for (name, value) in data(object) {
            let is_generated = match offline.and_then(|data| data.get(&name)) {
                Some(other) => *other != value,
                None => looks_generated(&value, values),
            };
            if is_generated {
                object.generated.insert(name);
            }
        }
    }
}

/// Judges by the text alone, where there is no render to compare with.
pub fn mark_likely(objects: &mut [Object], values: &Value) {
    for object in objects {
        for (name, value) in data(object) {
            let was_random = object.ignore.contains(&format!("/data/{name}"));
            if was_random || looks_generated(&value, values) {
                object.generated.insert(name);
            }
        }
    }
}

/// Whether it is a password, key or certificate, and not one of the user's `values`.
fn looks_generated(data: &[u8], values: &Value) -> bool {
    let Ok(text) = str::from_utf8(data) else { return !supplies(values, &BASE64_STANDARD.encode(data)) };
    let is_one_word = text.len() >= SHORTEST_GENERATED && !text.contains(char::is_whitespace);
    (is_one_word || text.starts_with("-----BEGIN"))
        && !supplies(values, text)
        && !supplies(values, &BASE64_STANDARD.encode(text))
}

fn supplies(values: &Value, text: &str) -> bool {
    match values {
        Value::Object(fields) => fields.values().any(|value| supplies(value, text)),
        Value::Array(items) => items.iter().any(|item| supplies(item, text)),
        Value::String(given) => given.trim() == text.trim(),
        Value::Number(given) => given.to_string() == text,
        Value::Bool(_) | Value::Null => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(data: Value) -> [Object; 1] {
        [Object::new(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": data}))]
    }

    #[test]
    fn a_key_is_generated_if_the_cluster_and_not_the_values_gave_it() {
        let values = json!({"auth": {"token": "given-by-the-user"}});
        let data = json!({"found": "x7Kq2mPz9w", "token": "given-by-the-user", "user": "admin", "ini": "a = long b"});

        let mut objects = secret(data.clone());
        let offline = secret(json!({"found": "other", "token": "given-by-the-user", "user": "admin"}));
        mark_looked_up(&mut objects, &offline, &values);
        assert_eq!(Vec::from_iter(&objects[0].generated), ["found"]);

        let mut recorded = secret(data);
        recorded[0].ignore.push("/data/ini".into());
        mark_likely(&mut recorded, &values);
        assert_eq!(Vec::from_iter(&recorded[0].generated), ["found", "ini"]);
    }
}
