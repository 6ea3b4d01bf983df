//! A JSON patch, made safe to repeat.
//!
//! Its operations are not idempotent: twice through `add /list/-` makes two items. So what one application changed is
//! recorded, field by field, and nothing is done while all of that stands. Once some of it does not, or the
//! operations are others, the rest is undone and the patch is applied to that, all in one write.
//!
//! Of a list, the result is the items that came and went. Others may add theirs beside them.

use serde_json::Value;

use super::reply::is_stored_as;
use crate::kube::fields::{self, counterpart, get, set};
use crate::model::{Edit, EditedField, Fields, InputError, Made, Operations, PatchId, Segment, digest};

/// What says which object it is, or is the server's to write.
const OUT_OF_BOUNDS: [&str; 7] = [
    "/apiVersion",
    "/kind",
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/uid",
    "/metadata/resourceVersion",
    "/status",
];

pub fn check(operations: &[Value]) -> Result<(), InputError> {
    for (number, operation) in (1..).zip(operations) {
        // The parser's message may quote a value.
        if serde_json::from_value::<json_patch::PatchOperation>(operation.clone()).is_err() {
            return Err(InputError::new(format!("operation {number} is not one of RFC 6902")).help(
                "give `op` and a `path` such as /spec/replicas; add, replace and test take `value`, move and copy `from`",
            ));
        }
        let written = match operation.text("/op") {
            "test" => Vec::new(),
            "move" => vec![operation.text("/path"), operation.text("/from")],
            _ => vec![operation.text("/path")],
        };
        let overlaps = |one: &str, other: &str| format!("{one}/").starts_with(&format!("{other}/"));
        for path in written {
            if let Some(field) = OUT_OF_BOUNDS.iter().find(|field| overlaps(path, field) || overlaps(field, path)) {
                return Err(InputError::new(format!("operation {number} would change {field}, which a patch cannot")));
            }
        }
    }
    Ok(())
}

/// The error names the operation, and quotes no value.
pub fn patched(operations: &[Value], object: &Value) -> Result<Value, String> {
    let mut result = object.clone();
    for (number, operation) in (1..).zip(operations) {
        let parsed =
            serde_json::from_value(operation.clone()).map_err(|_| format!("operation {number} is not valid"))?;
        json_patch::patch(&mut result, &[parsed]).map_err(|error| {
            format!("operation {number}, {} {}, fails: {}", operation.text("/op"), operation.text("/path"), error.kind)
        })?;
    }
    Ok(result)
}

/// The object as the patch leaves it, and all the fields that it has then changed. None if there is nothing to do.
pub(super) fn apply(
    component: &str,
    edit: &Edit,
    patch: &Operations,
    known: &[EditedField],
    live: &Value,
) -> Result<Option<(Value, Vec<EditedField>)>, String> {
    if live.is_null() {
        return Ok(Some((Value::Null, Vec::new())));
    }
    let id = PatchId { task: patch.task.clone(), digest: digest(&patch.operations) };
    let is_ours = |field: &&EditedField| {
        let is_of_task = field.component == component && field.patch.as_ref().is_some_and(|of| of.task == id.task);
        is_of_task && field.key == edit.key && field.is_on(live)
    };
    let earlier: Vec<&EditedField> = known.iter().filter(is_ours).collect();
    let is_done = match earlier.as_slice() {
        [] => patch.operations.iter().all(|operation| looks_applied(operation, live)),
        // The fields of two writes mean that the later may not have landed.
        [first, ..] => earlier.iter().all(|field| {
            field.patch.as_ref() == Some(&id) && field.confirmed == first.confirmed && stands(field, live)
        }),
    };
    if is_done && patch.operations.iter().any(|operation| operation["op"] != "test") {
        return Ok(None);
    }
    let mut base = live.clone();
    earlier.iter().rev().for_each(|field| undo(field, &mut base));
    let after = patched(&patch.operations, &base)?;

    let mut paths = Vec::new();
    differing(&mut Vec::new(), &base, &after, &mut paths);
    let field = |path: Vec<Segment>| {
        let value = get(&after, &path).clone();
        // As with any edit, what someone has set over our value is not the value to give back.
        let overwritten = earlier.iter().find(|field| field.confirmed && field.path == path && !value.is_array());
        EditedField {
            component: component.to_owned(),
            api_version: edit.api_version.clone(),
            key: edit.key.clone(),
            uid: live.at("/metadata/uid").as_str().map(String::from),
            document: None,
            patch: Some(id.clone()),
            prior: overwritten.map_or(get(&base, &path), |field| &field.prior).clone(),
            stored: value.clone(),
            value,
            confirmed: false,
            found: path.len(),
            made: Made::Nothing,
            path,
        }
    };
    let fields: Vec<EditedField> = paths.into_iter().map(field).collect();
    Ok((after != *live || !fields.is_empty()).then_some((after, fields)))
}

/// For a patch of which there is no record, as one that a playbook has applied.
fn looks_applied(operation: &Value, live: &Value) -> bool {
    let (path, value) = (operation.text("/path"), &operation["value"]);
    let parent = live.at(path.rsplit_once('/').unwrap_or_default().0);
    match (operation.text("/op"), parent) {
        ("add", Value::Array(items)) => items.iter().any(|item| holds(value, item)),
        ("add" | "replace", _) => live.at(path) == value,
        ("remove", _) => live.at(path).is_null(),
        (op, _) => op == "test",
    }
}

/// The server may have given it defaults.
fn holds(value: &Value, held: &Value) -> bool {
    !held.is_null() && is_stored_as(value, held)
}

/// The paths at which two values differ, through lists as far as their items can be told apart.
fn differing(path: &mut Vec<Segment>, before: &Value, after: &Value, found: &mut Vec<Vec<Segment>>) {
    let children: Vec<Segment> = match (before, after) {
        _ if before == after => return,
        (Value::Object(old), Value::Object(new)) => {
            let added = new.keys().filter(|name| !old.contains_key(*name));
            old.keys().chain(added).cloned().map(Segment::Field).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() && old.iter().all(Value::is_object) => {
            let name = path.last().and_then(Segment::field_name).unwrap_or_default();
            let key = fields::item_key(name, old).or_else(|| fields::item_key("containers", old));
            let is_in_place = |key: &&str| old.iter().zip(new).all(|(old, new)| old[key] == new[key]);
            match key.filter(is_in_place) {
                Some(key) => {
                    old.iter().map(|item| Segment::Item { key: key.into(), value: item[key].clone() }).collect()
                }
                None if key.is_some_and(|key| old.iter().any(|item| counterpart(new, key, item).is_none())) => {
                    return found.push(path.clone());
                }
                None => (0..old.len()).map(Segment::position).collect(),
            }
        }
        _ => return found.push(path.clone()),
    };
    for segment in children {
        let step = std::slice::from_ref(&segment);
        let (before, after) = (get(before, step), get(after, step));
        path.push(segment);
        differing(path, before, after, found);
        path.pop();
    }
}

/// The items of `one` that `other` lacks, counting repeats, with their positions.
fn surplus<'a>(one: &'a [Value], other: &[Value]) -> Vec<(usize, &'a Value)> {
    let mut unmatched: Vec<&Value> = other.iter().collect();
    let is_surplus = |(_, item): &(usize, &Value)| {
        unmatched.iter().position(|peer| peer == item).map(|position| unmatched.remove(position)).is_none()
    };
    one.iter().enumerate().filter(is_surplus).collect()
}

fn occurrences(item: &Value, items: &[Value]) -> usize {
    items.iter().filter(|held| holds(item, held)).count()
}

/// A list's three states, if the field is a list that the patch has added to or taken from. A server drops an empty one.
fn as_lists<'a>(field: &'a EditedField, held: &'a Value) -> Option<[&'a [Value]; 3]> {
    let [prior, value, held] = [field.prior.items(""), field.value.as_array()?, held.items("")];
    let is_reordered = prior.len() == value.len() && surplus(value, prior).is_empty();
    (!is_reordered).then_some([prior, value, held])
}

fn stands(field: &EditedField, live: &Value) -> bool {
    let held = get(live, &field.path);
    if *held == field.value || (field.confirmed && *held == field.stored) {
        return true;
    }
    let Some([prior, value, held]) = as_lists(field, held) else {
        // A value with fewer fields than the one that it replaces would also fit that one.
        return *held != field.prior && !field.value.is_null() && is_stored_as(&field.value, held);
    };
    surplus(value, prior).iter().all(|(_, item)| occurrences(item, held) >= occurrences(item, value))
        && surplus(prior, value).iter().all(|(_, item)| occurrences(item, held) <= occurrences(item, value))
}

/// Takes back as much of one field's change as still stands.
pub(super) fn undo(field: &EditedField, object: &mut Value) {
    let held = get(object, &field.path).clone();
    let is_untouched = held == field.value || (field.confirmed && held == field.stored);
    let restored = match as_lists(field, &held) {
        _ if is_untouched => field.prior.clone(),
        Some([prior, value, held]) => {
            let mut items = held.to_vec();
            for (_, item) in surplus(value, prior) {
                if occurrences(item, &items) > occurrences(item, prior)
                    && let Some(position) = items.iter().rposition(|held| holds(item, held))
                {
                    items.remove(position);
                }
            }
            for (position, item) in surplus(prior, value) {
                if occurrences(item, &items) < occurrences(item, prior) {
                    items.insert(position.min(items.len()), item.clone());
                }
            }
            if items == held {
                return;
            }
            items.into()
        }
        // The server's form of it is not known.
        None if !field.confirmed && stands(field, object) => field.prior.clone(),
        None => return,
    };
    set(object, &field.path, restored);
}
