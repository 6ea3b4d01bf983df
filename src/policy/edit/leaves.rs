//! The single fields that an edit sets, and where their paths start.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::kube::{fields, known_apis, merge_keys};
use crate::model::{Edit, EditedField, Intent, Key, MergeKeys, Segment, Target};
use crate::yaml;

/// Maps that a built-in kind does not store while they are empty, so that `{}` asks for nothing.
const DROPPED_IF_EMPTY: [&str; 9] =
    ["metadata", "labels", "annotations", "data", "binaryData", "nodeSelector", "matchLabels", "limits", "requests"];

/// An object, the key of the document within it, and a path.
pub type FieldId<'a> = (&'a Key, Option<&'a str>, Vec<Segment>);

pub fn field_id(field: &EditedField) -> FieldId<'_> {
    let of_patch = field.patch.iter().map(|patch| patch_segment(&field.component, &patch.task));
    (&field.key, field.document.as_deref(), of_patch.chain(field.path.iter().cloned()).collect())
}

/// What [`declared_fields`] has for as long as this field is wanted. The fields of a JSON patch are known only once
/// it is applied, so the whole patch is declared as one.
pub fn declaration_id(field: &EditedField) -> FieldId<'_> {
    let (key, document, mut path) = field_id(field);
    if field.patch.is_some() {
        path.truncate(1);
    }
    (key, document, path)
}

/// No real path begins with an item.
fn patch_segment(component: &str, task: &str) -> Segment {
    Segment::Item { key: component.to_owned(), value: task.into() }
}

/// Every edit of a target, with its component's name.
pub fn declared(target: &Target) -> impl Iterator<Item = (&str, &Edit)> {
    target.components.iter().flat_map(|component| {
        component.intents().filter_map(|intent| match intent {
            Intent::Edit(edit) => Some((component.name.as_str(), edit)),
            _ => None,
        })
    })
}

/// Each field that the target's edits set, with its component and its value.
pub fn declared_fields(target: &Target) -> HashMap<FieldId<'_>, (&str, &Value)> {
    let mut found = HashMap::new();
    for (component, edit) in declared(target) {
        if let Some(patch) = &edit.json_patch {
            found.insert((&edit.key, None, vec![patch_segment(component, &patch.task)]), (component, &edit.values));
        }
        for (path, value) in leaves(edit) {
            found.insert((&edit.key, edit.document.as_deref(), path), (component, value));
        }
    }
    found
}

/// Each value that holds no further fields, with its path. An empty map is one: `emptyDir: {}` means something.
pub fn leaves(edit: &Edit) -> Vec<(Vec<Segment>, &Value)> {
    let mut found = Vec::new();
    visit(&edit.merge_keys, &mut Vec::new(), &edit.values, &mut found);
    found.retain(|(path, value)| !value.is_object() || stores_empty_map(edit, path));
    found
}

fn visit<'a>(keys: &MergeKeys, path: &mut Vec<Segment>, value: &'a Value, found: &mut Vec<(Vec<Segment>, &'a Value)>) {
    let children: Vec<(Segment, &Value)> = match (value, path.last()) {
        (Value::Object(map), _) if !map.is_empty() => {
            map.iter().map(|(name, field)| (Segment::Field(name.clone()), field)).collect()
        }
        (Value::Array(items), Some(Segment::Field(name)))
            if let Some(key) = merge_keys::key_of(keys, path).or_else(|| fields::item_key(name, items)) =>
        {
            items.iter().map(|item| (Segment::Item { key: key.into(), value: item[key].clone() }, item)).collect()
        }
        _ => return found.push((path.clone(), value)),
    };
    for (segment, child) in children {
        path.push(segment);
        visit(keys, path, child, found);
        path.pop();
    }
}

fn stores_empty_map(edit: &Edit, path: &[Segment]) -> bool {
    let (Some(Segment::Field(first)), Some(Segment::Field(last))) = (path.first(), path.last()) else { return false };
    let is_typed = edit.document.is_none() && (first == "metadata" || known_apis::is_built_in(&edit.key.group));
    !is_typed || !DROPPED_IF_EMPTY.contains(&last.as_str())
}

/// Maps merge, so an empty one asks only that there be a map.
pub fn is_satisfied(value: &Value, held: &Value) -> bool {
    held == value || (value.is_object() && held.is_object())
}

/// What an edit's paths start from: the object, or the YAML document under one of its keys.
pub fn view(document: Option<&str>, live: &Value) -> Result<Value, String> {
    let Some(name) = document else { return Ok(live.clone()) };
    match yaml::parse(live["data"][name].as_str().unwrap_or_default()) {
        Ok(view @ (Value::Object(_) | Value::Null)) => Ok(view),
        Ok(_) => Err(format!("its key {name} does not hold a YAML map")),
        Err(error) => Err(format!("its key {name} does not hold valid YAML: {error}")),
    }
}

pub fn with_view(document: Option<&str>, live: &Value, view: Value) -> Value {
    let Some(name) = document else { return view };
    let mut result = live.clone();
    let before = live["data"][name].as_str().unwrap_or_default();
    let text = if view.is_null() { Value::Null } else { json!(yaml::rewrite(before, &view)) };
    fields::set(&mut result, &fields::path(&["data", name]), text);
    result
}

/// The values that edits have written to an object, shaped as that object: one for itself, one for each document.
pub fn as_recorded(key: &Key, known: &[EditedField]) -> impl Iterator<Item = Value> {
    let mut views: HashMap<Option<&str>, Value> = HashMap::new();
    for field in known.iter().filter(|field| field.key == *key) {
        fields::set(views.entry(field.document.as_deref()).or_default(), &field.path, field.value.clone());
    }
    views.into_iter().map(|(document, view)| with_view(document, &Value::Null, view))
}

/// Adds what an edit sets to `object`, which is null at first. A removal, which has no value, is a word.
pub fn sketch(edit: &Edit, object: &mut Value) {
    let document = edit.document.as_deref();
    let mut values = view(document, object).unwrap_or_default();
    for (path, value) in leaves(edit) {
        fields::set(&mut values, &path, if value.is_null() { json!("(removed)") } else { value.clone() });
    }
    if let Some(patch) = &edit.json_patch {
        // Under `data`, they are hidden as a Secret's values are.
        let path = fields::path(&[if edit.key.is_secret() { "data" } else { "json_patch" }, &patch.task]);
        fields::set(&mut values, &path, json!(patch.operations));
    }
    *object = with_view(document, object, values);
}
