//! The JSON patch that carries an edit.
//!
//! A resourceVersion moves with every write of the status, so a patch guarded by it never lands on a busy object.
//! This one tests the UID and the fields that it changes, which is all that the recorded prior values depend on.
//! It is also safe to send twice: once it has landed, its own tests fail or it changes nothing.
//!
//! The server's `test` compares scalars by their JSON text. A value whose spelling is in doubt, such as a
//! fraction, is guarded by the generation instead, and failing that by the resourceVersion.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::Fields;

const GENERATION: &str = "/metadata/generation";
const RESOURCE_VERSION: &str = "/metadata/resourceVersion";

/// A server takes 10,000 operations at most. Past this many changes, the top-level fields are sent whole.
const MOST_CHANGES: usize = 4000;

/// What must not have changed since the object was read, besides its UID.
#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    Fields,
    /// Anything at all. For a server that fails the test of a field which has not changed.
    Object,
}

/// The operations that turn `live` into `after`.
pub fn guarded_operations(live: &Value, after: &Value, guard: Guard) -> Value {
    let mut changes = Vec::new();
    compare(String::new(), live, after, &mut changes);
    if changes.len() > MOST_CHANGES {
        let names = [live, after].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
        let changed: BTreeSet<_> = names.filter(|name| live[name] != after[name]).collect();
        changes = changed.into_iter().map(|name| (format!("/{name}"), &after[name])).collect();
    }
    let mut tested = BTreeSet::from(["/metadata/uid"]);
    for (pointer, _) in &changes {
        tested.insert(if guard == Guard::Object {
            RESOURCE_VERSION
        } else if has_one_spelling(live.at(pointer)) {
            pointer
        } else if pointer.starts_with("/spec/") && !live.at(GENERATION).is_null() {
            GENERATION
        } else {
            RESOURCE_VERSION
        });
    }
    // To test for null is to test that the field is absent.
    let tests = tested.iter().map(|pointer| json!({"op": "test", "path": pointer, "value": live.at(pointer)}));
    let writes = changes.iter().map(|(pointer, value)| match value {
        Value::Null => json!({"op": "remove", "path": pointer}),
        value => json!({"op": "add", "path": pointer, "value": value}),
    });
    tests.chain(writes).collect()
}

/// A list is one value here, since positions in it are not safe to go by.
fn compare<'a>(pointer: String, before: &Value, after: &'a Value, changes: &mut Vec<(String, &'a Value)>) {
    match (before, after) {
        _ if before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let token = name.replace('~', "~0").replace('/', "~1");
                compare(format!("{pointer}/{token}"), &before[name], &after[name], changes);
            }
        }
        _ => changes.push((pointer, after)),
    }
}

fn has_one_spelling(value: &Value) -> bool {
    let is_plain = |character: char| !character.is_control() || "\n\r\t".contains(character);
    // Old servers cannot compare a null within a value.
    let is_testable = |inner: &Value| !inner.is_null() && has_one_spelling(inner);
    match value {
        Value::Null | Value::Bool(_) => true,
        Value::Number(number) => number.is_i64(),
        Value::String(text) => text.chars().all(is_plain),
        Value::Array(items) => items.iter().all(is_testable),
        Value::Object(map) => map.values().all(is_testable),
    }
}
