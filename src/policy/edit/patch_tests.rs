//! Lists that merge by a key, and JSON patches.

use serde_json::{Value, json};

use super::*;
use crate::model::{Edit, EditedField, Key, Operations};

fn edit(values: Value) -> Edit {
    Edit::new("example.com/v1".into(), Key::new("example.com", "Thing", "", "t"), values)
}

fn patch(operations: Value) -> Edit {
    let operations = operations.as_array().unwrap().clone();
    Edit { json_patch: Some(Operations { task: "t".into(), operations }), ..edit(json!({})) }
}

/// An object and the ledger's fields for it.
struct World {
    live: Value,
    ledger: Vec<EditedField>,
}

impl World {
    fn new(spec: Value) -> Self {
        Self { live: json!({"metadata": {"uid": "1"}, "spec": spec}), ledger: Vec::new() }
    }

    /// Whether it wrote. The server gives each provider a default.
    fn run(&mut self, edit: &Edit) -> bool {
        let Some(planned) = apply("c", edit, &self.ledger, &self.live).unwrap() else { return false };
        note(&mut self.ledger, &planned.fields);
        let mut edited = apply("c", edit, &self.ledger, &self.live).unwrap().unwrap();
        for provider in edited.object["spec"].get_mut("providers").and_then(Value::as_array_mut).into_iter().flatten() {
            provider["method"] = json!("claim");
        }
        assert_eq!(confirm(&mut edited.fields, &self.live, &edited.object), Ok(Vec::new()));
        note(&mut self.ledger, &edited.fields);
        self.live = edited.object;
        true
    }

    fn reverted(&self) -> Value {
        let Ok(Reverted::Object(object)) = revert(&self.ledger, &self.live) else { panic!("nothing is reverted") };
        object["spec"].clone()
    }
}

fn provider(name: &str) -> Value {
    json!({"name": name, "type": "LDAP", "method": "claim"})
}

#[test]
fn only_our_own_items_come_and_go() {
    let ours = json!({"name": "ours", "type": "HTPasswd"});
    let merge_keys = [("/spec/providers".to_owned(), "name".to_owned())].into();
    for edit in [
        Edit { merge_keys, ..edit(json!({"spec": {"providers": [ours]}})) },
        patch(json!([{"op": "add", "path": "/spec/providers/-", "value": ours}])),
    ] {
        let mut world = World::new(json!({"providers": [provider("first")]}));
        assert!(world.run(&edit));
        world.live["spec"]["providers"].as_array_mut().unwrap().insert(0, provider("later"));
        assert!(!world.run(&edit));
        world.live["spec"]["providers"].as_array_mut().unwrap().pop();
        assert!(world.run(&edit) && !world.run(&edit));
        assert_eq!(world.live["spec"]["providers"][2]["name"], "ours");
        world.live["spec"]["providers"].as_array_mut().unwrap().push(provider("last"));
        assert_eq!(world.reverted(), json!({"providers": [provider("later"), provider("first"), provider("last")]}));
    }
}

#[test]
fn a_json_patch_is_applied_once_and_taken_back() {
    let before = json!({"args": ["-v", "a", "b"], "rules": [{"x": 1}, {"x": 2}], "map": {"k": "v"}});
    let add = |path: &str, value: Value| json!({"op": "add", "path": format!("/spec/{path}"), "value": value});
    for (operations, change) in [
        (json!([add("args/-", json!("-v")), add("args/-", json!("c"))]), json!({"args": ["-v", "a", "b", "-v", "c"]})),
        (json!([{"op": "remove", "path": "/spec/args/0"}]), json!({"args": ["a", "b"]})),
        (json!([{"op": "move", "from": "/spec/args/0", "path": "/spec/args/-"}]), json!({"args": ["a", "b", "-v"]})),
        (json!([{"op": "replace", "path": "/spec/rules/1/x", "value": 3}]), json!({"rules": [{"x": 1}, {"x": 3}]})),
        (json!([{"op": "move", "from": "/spec/map", "path": "/spec/new"}]), json!({"map": null, "new": {"k": "v"}})),
    ] {
        let (mut world, edit) = (World::new(before.clone()), patch(operations));
        let mut after = before.clone();
        json_patch::merge(&mut after, &change);
        // As when a run is killed between its write and its record of the reply.
        let unconfirmed = apply("c", &edit, &[], &world.live).unwrap().unwrap();
        assert!(apply("c", &edit, &unconfirmed.fields, &unconfirmed.object).unwrap().is_none(), "{change}");
        world.ledger = unconfirmed.fields;
        assert!(world.run(&edit) && !world.run(&edit), "{change}");
        assert_eq!((&world.live["spec"], world.reverted()), (&after, before.clone()));
    }
}

#[test]
fn a_patch_that_is_mended_or_changed_adds_nothing_twice() {
    let with = |argument: &str| {
        patch(json!([
            {"op": "add", "path": "/spec/args/-", "value": argument},
            {"op": "replace", "path": "/spec/size", "value": 2},
        ]))
    };
    let mut world = World::new(json!({"args": ["a"], "size": 1}));
    assert!(world.run(&with("b")));
    world.live["spec"] = json!({"args": ["a", "b", "theirs"], "size": 9});
    assert!(world.run(&with("b")));
    assert_eq!(world.live["spec"], json!({"args": ["a", "theirs", "b"], "size": 2}));
    assert!(world.run(&with("c")));
    assert_eq!(world.live["spec"], json!({"args": ["a", "theirs", "c"], "size": 2}));
    assert_eq!(world.reverted(), json!({"args": ["a", "theirs"], "size": 1}));

    // A playbook has applied it already.
    assert!(!World::new(world.live["spec"].clone()).run(&with("c")));
    let guarded =
        patch(json!([{"op": "test", "path": "/spec/size", "value": 7}, {"op": "remove", "path": "/spec/size"}]));
    let error = apply("c", &guarded, &[], &world.live).err().unwrap();
    assert!(error.starts_with("operation 1, test /spec/size, fails"), "{error}");
}
