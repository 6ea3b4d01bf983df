//! Lists that the user says are maps. Only a schema could tell this of a custom resource, and few schemas do.
//!
//! A key of [`MergeKeys`] is a JSON pointer to a list, with `*` for the items of a list on the way there. Its value
//! is the field that identifies that list's items.

use std::collections::HashSet;

use serde_json::Value;

use crate::model::{InputError, MergeKeys, Segment};

fn token(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

pub fn key_of<'a>(keys: &'a MergeKeys, path: &[Segment]) -> Option<&'a str> {
    if keys.is_empty() {
        return None;
    }
    let pointer: String =
        path.iter().map(|segment| format!("/{}", segment.field_name().map_or("*".into(), token))).collect();
    keys.get(&pointer).map(String::as_str)
}

/// A misspelt pointer would have a list replaced, with others' items in it. So each must lead to a list in one of the
/// `patches`, whose items each have their own value of the key.
pub fn check(keys: &MergeKeys, patches: &[&Value]) -> Result<(), InputError> {
    let mut lists = Vec::new();
    for patch in patches {
        collect_lists(String::new(), patch, &mut lists);
    }
    for (pointer, key) in keys {
        let mut named = lists.iter().filter(|(found, _)| found == pointer).peekable();
        if named.peek().is_none() && !patches.is_empty() {
            let known = lists.iter().map(|(found, _)| found);
            return Err(InputError::unknown("list", pointer, known).within("merge_keys"));
        }
        for (_, items) in named {
            let mut seen = HashSet::new();
            let is_identified =
                |item: &Value| (item[key].is_string() || item[key].is_number()) && seen.insert(item[key].clone());
            if !items.iter().all(is_identified) {
                let error =
                    InputError::new(format!("merge_keys: each item of {pointer} must have a `{key}` of its own"));
                return Err(error.help("name the field that tells the items apart"));
            }
        }
    }
    Ok(())
}

fn collect_lists<'a>(pointer: String, value: &'a Value, lists: &mut Vec<(String, &'a [Value])>) {
    match value {
        Value::Object(map) => {
            map.iter().for_each(|(name, field)| collect_lists(format!("{pointer}/{}", token(name)), field, lists));
        }
        Value::Array(items) => {
            items.iter().for_each(|item| collect_lists(format!("{pointer}/*"), item, lists));
            lists.push((pointer, items));
        }
        _ => {}
    }
}

/// A JSON merge patch, but the lists that `keys` name merge item by item.
pub fn merge(keys: &MergeKeys, target: &mut Value, patch: &Value) {
    merge_at(keys, "", target, patch);
}

fn merge_at(keys: &MergeKeys, pointer: &str, target: &mut Value, patch: &Value) {
    match (patch, &mut *target, keys.get(pointer)) {
        (Value::Object(fields), Value::Object(held), _) => {
            for (name, field) in fields {
                if field.is_null() {
                    held.remove(name);
                } else {
                    merge_at(
                        keys,
                        &format!("{pointer}/{}", token(name)),
                        held.entry(name).or_insert(Value::Null),
                        field,
                    );
                }
            }
        }
        (Value::Array(items), Value::Array(held), Some(key)) => {
            for item in items {
                let position = held.iter().position(|known| known[key] == item[key]).unwrap_or_else(|| {
                    held.push(Value::Null);
                    held.len() - 1
                });
                merge_at(keys, &format!("{pointer}/*"), &mut held[position], item);
            }
        }
        _ => json_patch::merge(target, patch),
    }
}
