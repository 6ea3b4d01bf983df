//! Sets some fields of someone else's object, and later puts back what they held.

use serde_json::{Value, json};

use crate::kube::fields::{self, get, leaves, set};
use crate::model::{Edit, EditedField, Fields, Intent, Made, Segment, Target};
use crate::yaml;

/// What an edit's paths start from: the object, or the YAML document under one of its keys.
pub fn view(document: Option<&str>, live: &Value) -> Result<Value, String> {
    let Some(name) = document else { return Ok(live.clone()) };
    match yaml::parse(live["data"][name].as_str().unwrap_or_default()) {
        Ok(view @ (Value::Object(_) | Value::Null)) => Ok(view),
        Ok(_) => Err(format!("its key {name} does not hold a YAML map")),
        Err(error) => Err(format!("its key {name} does not hold valid YAML: {error}")),
    }
}

fn with_view(document: Option<&str>, live: &Value, view: Value) -> Value {
    let Some(name) = document else { return view };
    let mut result = live.clone();
    let text = if view.is_null() { Value::Null } else { json!(yaml::to_string(&view)) };
    set(&mut result, &fields::path(&["data", name]), text);
    result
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

pub fn is_about(field: &EditedField, edit: &Edit, path: &[Segment]) -> bool {
    field.key == edit.key && field.document == edit.document && field.path == path
}

/// The object as the edit leaves it, and the fields to record before writing it.
pub struct Edited {
    pub object: Value,
    pub fields: Vec<EditedField>,
}

/// None if every field already holds its value. `live` is null for a ConfigMap that is yet to be made.
pub fn apply(component: &str, edit: &Edit, known: &[EditedField], live: &Value) -> Result<Option<Edited>, String> {
    let document = edit.document.as_deref();
    let before = view(document, live)?;
    let made = match document {
        Some(_) if live.is_null() => Made::Object,
        Some(name) if live["data"][name].is_null() => Made::Document,
        _ => Made::Nothing,
    };
    // What our earlier fields made passes to later ones, so that whichever is reverted last clears it away.
    let of_object = || known.iter().filter(|field| field.key == edit.key);
    let siblings = || of_object().filter(|field| field.document == edit.document);
    let made = match made {
        Made::Document if of_object().any(|field| field.made == Made::Object) => Made::Object,
        _ => siblings().map(|field| field.made).fold(made, Made::max),
    };
    let found = |path: &[Segment]| {
        let is_our_making =
            |end: usize| end < path.len() && siblings().any(|it| it.found < end && it.path.starts_with(&path[..end]));
        (1..=path.len()).take_while(|end| !get(&before, &path[..*end]).is_null() && !is_our_making(*end)).count()
    };
    let (mut after, mut changed) = (before.clone(), Vec::new());
    for (path, value) in leaves(&edit.values) {
        let held = get(&before, &path);
        let earlier = known.iter().find(|field| is_about(field, edit, &path));
        if held == value || earlier.is_some_and(|it| it.confirmed && it.value == *value && it.stored == *held) {
            continue;
        }
        set(&mut after, &path, value.clone());
        let mut field = earlier.cloned().unwrap_or_else(|| EditedField {
            component: String::new(),
            api_version: edit.api_version.clone(),
            key: edit.key.clone(),
            document: edit.document.clone(),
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
        (field.component, field.value, field.confirmed) = (component.to_owned(), value.clone(), false);
        changed.push(field);
    }
    Ok((!changed.is_empty()).then(|| Edited { object: with_view(document, live, after), fields: changed }))
}

pub enum Reverted {
    Untouched,
    Object(Value),
    /// The edit made the object, and nothing else is in it.
    Deleted,
}

/// Undoes edits to one object or document. A field that someone has changed since stays theirs.
pub fn revert(edited: &[EditedField], live: &Value) -> Result<Reverted, String> {
    let document = edited.first().and_then(|field| field.document.as_deref());
    let before = view(document, live)?;
    let mut after = before.clone();
    let still_ours = |field: &&EditedField| [&field.value, &field.stored].contains(&get(&before, &field.path));
    let ours: Vec<_> = edited.iter().filter(still_ours).collect();
    let is_item_key =
        |path: &[Segment]| matches!(path, [.., Segment::Item { key, .. }, Segment::Field(name)] if key == name);
    for field in ours.iter().filter(|field| !is_item_key(&field.path)) {
        set(&mut after, &field.path, field.prior.clone());
    }
    for field in &ours {
        for parent in (field.found + 1..field.path.len()).rev().map(|end| &field.path[..end]) {
            let bare_item = matches!(parent.last(), Some(Segment::Item { .. }))
                && get(&after, parent).as_object().is_some_and(|item| item.len() == 1);
            if bare_item || fields::is_empty(get(&after, parent)) {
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
    let bare = ["/data", "/binaryData"].iter().all(|pointer| fields::is_empty(object.at(pointer)));
    Ok(if made == Made::Object && bare { Reverted::Deleted } else { Reverted::Object(object) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Key;

    fn edit(document: Option<&str>, values: Value) -> Edit {
        Edit {
            api_version: "v1".into(),
            key: Key::new("", "ConfigMap", "n", "c"),
            document: document.map(Into::into),
            values,
        }
    }

    #[test]
    fn reverting_restores_the_object() {
        let containers = json!({"containers": [{"name": "a", "image": "1"}]});
        let cases = [
            (
                None,
                json!({"metadata": {"labels": {"a": "new", "b": "2"}}}),
                json!({"metadata": {"labels": {"a": "old"}}}),
            ),
            (None, json!({"metadata": {"labels": {"a": "1"}}}), json!({"metadata": {}})),
            (None, json!({"spec": {"gone": null}}), json!({"spec": {"gone": 1}})),
            (None, json!({"containers": [{"name": "a", "image": "2"}, {"name": "b", "image": "3"}]}), containers),
            (Some("c"), json!({"a": {"b": 1}}), json!({"data": {"c": "theirs: true\n"}})),
            (Some("c"), json!({"a": 1}), json!({"data": {"other": "x"}})),
        ];
        for (document, values, live) in cases {
            let edit = edit(document, values);
            let edited = apply("c", &edit, &[], &live).unwrap().unwrap();
            assert!(apply("c", &edit, &edited.fields, &edited.object).unwrap().is_none());
            assert!(
                matches!(revert(&edited.fields, &edited.object), Ok(Reverted::Object(object)) if object == live),
                "{live}"
            );
        }
    }

    #[test]
    fn a_later_field_clears_away_what_an_earlier_one_made() {
        let first = apply("c", &edit(Some("c"), json!({"a": {"x": 1}})), &[], &Value::Null).unwrap().unwrap();
        let second = apply("c", &edit(Some("c"), json!({"a": {"y": 1}})), &first.fields, &first.object);
        let second = second.unwrap().unwrap();
        let Ok(Reverted::Object(between)) = revert(&first.fields, &second.object) else { panic!("y is still set") };
        assert!(matches!(revert(&second.fields, &between), Ok(Reverted::Deleted)));
    }

    #[test]
    fn what_others_wrote_since_stays() {
        let edited = apply("c", &edit(Some("c"), json!({"a": 1, "b": 1})), &[], &Value::Null).unwrap().unwrap();
        assert!(matches!(revert(&edited.fields, &edited.object), Ok(Reverted::Deleted)));
        let reverted = revert(&edited.fields, &json!({"data": {"c": "a: 1\nb: 2\nz: 3\n"}}));
        assert!(matches!(reverted, Ok(Reverted::Object(object)) if object["data"]["c"] == "b: 2\nz: 3\n"));
    }
}
