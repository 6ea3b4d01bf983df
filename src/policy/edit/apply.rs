//! What an edit makes of a live object, and what must be recorded before that is written.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::leaves::{declaration_id, field_id, is_satisfied, leaves, view, with_view};
use super::operations;
use super::reply::is_stored_as;
use crate::kube::fields::{get, set};
use crate::model::{Edit, EditedField, Fields, Made, Segment};
use crate::policy::{drift, sharing};

/// The object as the edit leaves it, and the fields that it changes.
pub struct Edited {
    pub object: Value,
    pub fields: Vec<EditedField>,
}

/// None if every field already holds its value. `live` is null for a ConfigMap that is yet to be made.
pub fn apply(component: &str, edit: &Edit, known: &[EditedField], live: &Value) -> Result<Option<Edited>, String> {
    if let Some(patch) = &edit.json_patch {
        let applied = operations::apply(component, edit, patch, known, live)?;
        return Ok(applied.map(|(object, fields)| Edited { object, fields }));
    }
    let document = edit.document.as_deref();
    let before = view(document, live)?;
    let of_object = fields_of(edit, known, live);
    let siblings = || of_object.iter().copied().filter(|field| field.document == edit.document);

    // What our earlier fields made passes to later ones, so that whichever is reverted last clears it away.
    let made = match document {
        Some(_) if live.is_null() => Made::Object,
        Some(name) if live["data"][name].is_null() => {
            if of_object.iter().any(|field| field.made == Made::Object) {
                Made::Object
            } else {
                Made::Document
            }
        }
        _ => Made::Nothing,
    };
    let made = siblings().map(|field| field.made).fold(made, Made::max);
    let our_parents: HashSet<&[Segment]> =
        siblings().flat_map(|field| (field.found + 1..=field.path.len()).map(|end| &field.path[..end])).collect();
    let found = |path: &[Segment]| {
        let is_ours = |end: usize| end < path.len() && our_parents.contains(&path[..end]);
        (1..=path.len()).take_while(|end| !get(&before, &path[..*end]).is_null() && !is_ours(*end)).count()
    };

    let by_path: HashMap<&[Segment], &EditedField> = siblings().map(|field| (field.path.as_slice(), field)).collect();
    let mut after = before.clone();
    let mut changed = Vec::new();
    for (path, value) in leaves(edit) {
        let held = get(&before, &path);
        let earlier = by_path.get(path.as_slice()).copied().filter(|field| !is_overtaken(field, held));
        let is_as_stored =
            earlier.is_some_and(|field| field.confirmed && field.value == *value && field.stored == *held);
        let is_scaled = earlier.is_some_and(|field| field.confirmed && field.value == *value)
            && drift::is_replicas(&path)
            && sharing::is_scaled_by_controller(live);
        if is_satisfied(value, held) || is_as_stored || is_scaled {
            continue;
        }
        set(&mut after, &path, value.clone());
        let mut field = earlier.cloned().unwrap_or_else(|| EditedField {
            component: component.to_owned(),
            api_version: edit.api_version.clone(),
            key: edit.key.clone(),
            uid: None,
            document: edit.document.clone(),
            patch: None,
            found: found(&path),
            path,
            value: value.clone(),
            prior: held.clone(),
            stored: value.clone(),
            confirmed: false,
            made,
        });
        // An unconfirmed write turns out to have landed, so its value is ours to revert too.
        if *held == field.value {
            field.stored = held.clone();
        }
        field.confirmed &= field.value == *value;
        field.value = value.clone();
        field.component = component.to_owned();
        field.uid = live.at("/metadata/uid").as_str().map(String::from);
        changed.push(field);
    }
    Ok((!changed.is_empty()).then(|| Edited { object: with_view(document, live, after), fields: changed }))
}

/// The recorded fields that are about this very object.
fn fields_of<'a>(edit: &Edit, known: &'a [EditedField], live: &Value) -> Vec<&'a EditedField> {
    let mut fields: Vec<_> =
        known.iter().filter(|field| field.key == edit.key && field.patch.is_none() && field.is_on(live)).collect();
    // We meant to make the ConfigMap. If it shows no sign of that write, someone else has made it.
    let is_intent = |field: &EditedField| field.made == Made::Object && field.uid.is_none() && !field.confirmed;
    let mut views = HashMap::new();
    let is_our_making = fields.iter().filter(|field| field.made == Made::Object).any(|field| {
        if !is_intent(field) {
            return true;
        }
        let document = field.document.as_deref();
        let view = views.entry(document).or_insert_with(|| view(document, live).unwrap_or_default());
        *get(view, &field.path) == field.value
    });
    if !live.is_null() && !is_our_making {
        fields.retain(|field| !is_intent(field));
    }
    fields
}

/// Whether this first write was recorded and never made, and someone has changed the field since. Their value is
/// then the one to give back.
fn is_overtaken(field: &EditedField, held: &Value) -> bool {
    let is_first_write = !field.confirmed && field.stored == field.value;
    is_first_write && *held != field.prior && !is_stored_as(&field.value, held)
}

/// Puts fields in the ledger, in the place of what it had for them. Returns whether anything is new.
pub fn note(ledger: &mut Vec<EditedField>, fields: &[EditedField]) -> bool {
    let Some(first) = fields.first() else { return false };
    if first.patch.is_some() {
        // A JSON patch's fields come all together. Those of its earlier writes are still to be undone until this one is confirmed.
        let is_confirmed = fields.iter().any(|field| field.confirmed);
        let is_replaced = |known: &EditedField| {
            known.key == first.key
                && declaration_id(known) == declaration_id(first)
                && (is_confirmed || (!known.confirmed && known.patch == first.patch))
        };
        let earlier: Vec<_> = ledger.extract_if(.., |known| is_replaced(known)).collect();
        ledger.extend_from_slice(fields);
        return earlier != fields;
    }
    let of_object = ledger.iter().enumerate().filter(|(_, known)| known.key == first.key);
    let positions: HashMap<_, usize> = of_object.map(|(position, known)| (field_id(known), position)).collect();
    let positions: Vec<_> = fields.iter().map(|field| positions.get(&field_id(field)).copied()).collect();
    let mut is_new = false;
    for (field, position) in fields.iter().zip(positions) {
        match position {
            Some(position) if ledger[position] == *field => continue,
            Some(position) => ledger[position] = field.clone(),
            None => ledger.push(field.clone()),
        }
        is_new = true;
    }
    is_new
}
