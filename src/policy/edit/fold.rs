//! Makes an edit part of a manifest, so that the two are one write and cannot undo each other.

use std::sync::Arc;

use serde_json::{Value, json};

use super::leaves::{is_satisfied, leaves, view, with_view};
use super::operations::patched;
use crate::kube::fields::{get, set};
use crate::model::{Edit, Object, Segment};

/// Moves into `object` what a manifest can say, and returns the rest of the edit:
///
/// - a document that the manifest lacks, since others write to it too, and a manifest would replace it whole;
/// - the removal of a field that the manifest lacks;
/// - a field that the object leaves to others, which no update writes;
/// - all but the metadata, if the edit is in another version of the API;
/// - a JSON patch that does not fit the manifest, since it is about a field that only the live object has.
pub fn fold(object: &mut Object, edit: &Edit) -> Edit {
    if let Some(patch) = &edit.json_patch {
        return match patched(&patch.operations, &object.manifest) {
            Ok(manifest) if edit.api_version == object.api_version() => {
                replace_manifest(object, manifest);
                Edit { json_patch: None, ..edit.clone() }
            }
            _ => edit.clone(),
        };
    }
    let document = edit.document.as_deref();
    let Ok(before) = view(document, &object.manifest) else { return edit.clone() };
    if document.is_some_and(|name| before.is_null() || is_ignored(object, &["data", name].map(field))) {
        return edit.clone();
    }
    let mut after = before.clone();
    let mut rest = json!({});
    for (path, value) in leaves(edit) {
        let held = get(&before, &path);
        let is_same_api = edit.api_version == object.api_version() || path.first() == Some(&field("metadata"));
        let is_out_of_reach = !is_same_api || (value.is_null() && held.is_null()) || is_ignored(object, &path);
        if document.is_none() && is_out_of_reach {
            keep(&mut rest, &path, value);
        } else if !is_satisfied(value, held) {
            set(&mut after, &path, value.clone());
        }
    }
    if after != before {
        let manifest = with_view(document, &object.manifest, after);
        replace_manifest(object, manifest);
    }
    Edit { values: rest, ..edit.clone() }
}

fn replace_manifest(object: &mut Object, manifest: Value) {
    object.generated.retain(|name| manifest["data"][name] == object.manifest["data"][name]);
    object.manifest = Arc::new(manifest);
}

fn field(name: &str) -> Segment {
    Segment::Field(name.to_owned())
}

fn is_ignored(object: &Object, path: &[Segment]) -> bool {
    object.ignore.iter().any(|pointer| {
        let mut parent = object.manifest.as_ref();
        pointer.split('/').skip(1).zip(path).all(|(token, segment)| {
            let child = get(parent, std::slice::from_ref(segment));
            let is_same = match segment {
                Segment::Field(name) => *name == token.replace("~1", "/").replace("~0", "~"),
                Segment::Item { .. } => token.parse().is_ok_and(|at: usize| !child.is_null() && parent[at] == *child),
            };
            parent = child;
            is_same
        })
    })
}

/// Like `set`, but a null is kept as a value.
fn keep(values: &mut Value, path: &[Segment], value: &Value) {
    match path.split_last() {
        Some((Segment::Field(name), parent)) if value.is_null() => {
            let mut map = get(values, parent).as_object().cloned().unwrap_or_default();
            if let Some(Segment::Item { key, value }) = parent.last() {
                map.insert(key.clone(), value.clone());
            }
            map.insert(name.clone(), Value::Null);
            set(values, parent, map.into());
        }
        _ => set(values, path, value.clone()),
    }
}
