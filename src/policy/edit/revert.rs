//! Gives edited fields back what they held.

use serde_json::Value;

use super::leaves::{view, with_view};
use super::operations;
use crate::kube::fields::{self, get, set};
use crate::model::{EditedField, Fields, Made, Segment};
use crate::policy::data;

pub enum Reverted {
    Untouched,
    Object(Value),
    /// The edit made the object, and nothing else is in it.
    Deleted,
}

/// Undoes edits to one object or document. A field that someone has changed since stays theirs.
pub fn revert(edited: &[EditedField], live: &Value) -> Result<Reverted, String> {
    let edited: Vec<_> = edited.iter().filter(|field| field.is_on(live)).collect();
    let Some(first) = edited.first() else { return Ok(Reverted::Untouched) };
    let document = first.document.as_deref();
    let before = view(document, live)?;
    let mut after = before.clone();
    let is_still_ours = |field: &&EditedField| [&field.value, &field.stored].contains(&get(&before, &field.path));
    let (patched, merged): (Vec<_>, Vec<_>) = edited.iter().copied().partition(|field| field.patch.is_some());
    patched.iter().rev().for_each(|field| operations::undo(field, &mut after));
    let (ours, theirs): (Vec<_>, Vec<_>) = merged.into_iter().partition(is_still_ours);
    for field in ours.iter().filter(|field| !is_item_key(&field.path) && !is_claim_size(field)) {
        set(&mut after, &field.path, field.prior.clone());
    }
    // An item that the edit made goes whole, with the defaults that the server gave it.
    for field in ours.iter().filter(|field| is_item_key(&field.path) && field.prior.is_null()) {
        let item = &field.path[..field.path.len() - 1];
        if !theirs.iter().any(|changed| changed.path.starts_with(item)) {
            set(&mut after, item, Value::Null);
        }
    }
    for field in &ours {
        for parent in (field.found + 1..field.path.len()).rev().map(|end| &field.path[..end]) {
            let is_bare_item = matches!(parent.last(), Some(Segment::Item { .. }))
                && get(&after, parent).as_object().is_some_and(|item| item.len() == 1);
            if is_bare_item || fields::is_empty(get(&after, parent)) {
                set(&mut after, parent, Value::Null);
            }
        }
    }
    if after == before {
        return Ok(Reverted::Untouched);
    }
    let made = edited.iter().map(|field| field.made).max().unwrap_or(Made::Nothing);
    let view = if made > Made::Nothing && fields::is_empty(&after) { Value::Null } else { after };
    let object = with_view(document, live, view);
    let is_bare = ["/data", "/binaryData"].iter().all(|pointer| fields::is_empty(object.at(pointer)));
    Ok(if made == Made::Object && is_bare { Reverted::Deleted } else { Reverted::Object(object) })
}

/// A claim that has grown cannot shrink again.
fn is_claim_size(field: &EditedField) -> bool {
    let names = field.path.iter().map(Segment::field_name);
    data::is_claim(&field.key) && names.eq(["spec", "resources", "requests", "storage"].map(Some))
}

fn is_item_key(path: &[Segment]) -> bool {
    matches!(path, [.., Segment::Item { key, .. }, Segment::Field(name)] if key == name)
}
