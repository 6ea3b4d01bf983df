use serde_json::{Value, json};

use super::*;
use crate::model::{Edit, Key, Object};

fn edit(document: Option<&str>, values: Value) -> Edit {
    Edit { document: document.map(Into::into), ..Edit::new("v1".into(), Key::new("", "ConfigMap", "n", "c"), values) }
}

#[test]
fn reverting_restores_the_object() {
    let containers = json!({"containers": [{"name": "a", "image": "1"}]});
    let cases = [
        (None, json!({"metadata": {"labels": {"a": "new", "b": "2"}}}), json!({"metadata": {"labels": {"a": "old"}}})),
        (None, json!({"metadata": {"labels": {"a": "1"}}}), json!({"metadata": {}})),
        (None, json!({"spec": {"gone": null}}), json!({"spec": {"gone": 1}})),
        (None, json!({"containers": [{"name": "a", "image": "2"}, {"name": "b", "image": "3"}]}), containers),
        (Some("c"), json!({"a": {"b": 1}}), json!({"data": {"c": "theirs: true\n"}})),
        (Some("c"), json!({"a": 1}), json!({"data": {"other": "x"}})),
        (Some("c"), json!({"storage": {"emptyDir": {}}}), json!({"data": {"c": "a: 1\n"}})),
        (None, json!({"spec": {"storage": {"emptyDir": {}}}}), json!({"spec": {"a": 1}})),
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

fn live(uid: &str, value: &str) -> Value {
    json!({"metadata": {"uid": uid}, "data": {"a": value}})
}

#[test]
fn an_empty_map_asks_only_for_a_map() {
    let edit = edit(None, json!({"spec": {"emptyDir": {}, "nodeSelector": {}}}));
    assert!(apply("c", &edit, &[], &json!({"spec": {"emptyDir": {"medium": "Memory"}}})).unwrap().is_none());
}

#[test]
fn the_prior_value_is_the_one_that_this_object_held() {
    let edit = edit(None, json!({"data": {"a": "ours"}}));
    let intent = apply("c", &edit, &[], &live("1", "first")).unwrap().unwrap().fields;
    let mut written = intent.clone();
    assert_eq!(confirm(&mut written, &live("1", "first"), &live("1", "ours")), Ok(Vec::new()));
    for (known, live, prior) in [
        (&written, live("1", "by hand"), "first"),
        (&written, live("2", "second"), "second"),
        (&intent, live("1", "by hand"), "by hand"),
    ] {
        assert_eq!(apply("c", &edit, known, &live).unwrap().unwrap().fields[0].prior, prior);
    }
    assert!(matches!(revert(&written, &live("2", "ours")), Ok(Reverted::Untouched)));
}

#[test]
fn a_config_map_that_someone_made_first_is_not_ours_to_delete() {
    let edit = edit(Some("a"), json!({"x": 1}));
    let intent = apply("c", &edit, &[], &Value::Null).unwrap().unwrap().fields;
    let edited = apply("c", &edit, &intent, &live("1", "")).unwrap().unwrap();
    assert!(matches!(revert(&edited.fields, &edited.object), Ok(Reverted::Object(_))));
}

#[test]
fn a_reply_tells_what_was_lost() {
    let cases = [
        (json!({"sise": 1}), json!({"a": "old"}), Some(Loss::Dropped("sise".into()))),
        (json!({"list": [{"kye": 1}]}), json!({"list": [{}]}), Some(Loss::Dropped("list[0].kye".into()))),
        (json!({"a": "new"}), json!({"a": "old"}), Some(Loss::Ignored("a".into()))),
        (json!({"paused": false}), json!({}), None),
        (json!({"cpu": "1000m"}), json!({"cpu": "1"}), None),
    ];
    for (values, reply, expected) in cases {
        let live = json!({"a": "old", "cpu": "1"});
        let mut fields = apply("c", &edit(None, values), &[], &live).unwrap().unwrap().fields;
        assert_eq!(confirm(&mut fields, &live, &reply).unwrap().pop(), expected);
        assert_eq!(fields[0].confirmed, expected.is_none());
    }
}

#[test]
fn a_request_is_guarded_by_what_it_touches() {
    let metadata = json!({"uid": "u", "generation": 2, "resourceVersion": "9"});
    let live = json!({"metadata": metadata, "spec": {"a/b": "x", "ratio": 0.5}, "data": {"page": "\u{c}"}});
    for (change, guard) in [
        (json!({"spec": {"a/b": null}}), "/spec/a~1b"),
        (json!({"spec": {"new": {"x": 1}}}), "/spec/new"),
        (json!({"spec": {"ratio": 1}}), "/metadata/generation"),
        (json!({"data": {"page": "c"}}), "/metadata/resourceVersion"),
    ] {
        let mut after = live.clone();
        json_patch::merge(&mut after, &change);
        let operations = guarded_operations(&live, &after, Guard::Fields);
        let tests = operations.as_array().unwrap().iter().filter(|operation| operation["op"] == "test");
        let tested: Vec<_> = tests.map(|test| &test["path"]).collect();
        assert!(tested.len() == 2 && tested.contains(&&json!(guard)) && tested.contains(&&json!("/metadata/uid")));
    }
}

#[test]
fn a_manifest_takes_what_it_can_say() {
    let manifest = json!({"apiVersion": "v1", "data": {"a": "1", "b": "1", "c": "x: 1\n", "left": "1"}});
    let cases = [
        (None, json!({"data": {"a": "2", "b": null, "z": "3"}}), json!({"a": "2", "b": null, "z": "3"}), json!({})),
        (None, json!({"data": {"z": null, "left": "2"}}), json!({}), json!({"data": {"z": null, "left": "2"}})),
        (Some("c"), json!({"z": 2}), json!({"c": "x: 1\nz: 2\n"}), json!({})),
        (Some("shared"), json!({"z": 2}), json!({}), json!({"z": 2})),
    ];
    for (document, values, change, rest) in cases {
        let mut object = Object { ignore: vec!["/data/left".into()], ..Object::new(manifest.clone()) };
        assert_eq!(fold(&mut object, &edit(document, values)).values, rest);
        let mut expected = manifest.clone();
        json_patch::merge(&mut expected["data"], &change);
        assert_eq!(*object.manifest, expected);
    }
}
