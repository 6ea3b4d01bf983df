use std::collections::{BTreeSet, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::*;
use crate::model::{Component, FieldChange, Intent, Object, SavedCall, SavedChange, Target, Task, Verb};
use crate::secret::mask::Mask;

/// As a chart renders: `random` is new each time.
fn render(host: &str, given: &str, random: &str) -> Target {
    let object = |kind: &str, name: &str, mut manifest: serde_json::Value| {
        json_patch::merge(&mut manifest, &json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}));
        Intent::Object(Object::new(manifest))
    };
    let made = format!("made-up-{random}");
    let data =
        json!({"made": BASE64_STANDARD.encode(&made), "both": BASE64_STANDARD.encode(format!("{given}:{made}"))});
    let checksum = crate::model::digest(&data);
    let intents = vec![
        object("Secret", "login", json!({"data": data})),
        object("ConfigMap", "app", json!({"data": {"app.yaml": format!("host: {host}\npassword: {made}\n")}})),
        object("Pod", &format!("migrate-{random}"), json!({"metadata": {"annotations": {"checksum": checksum}}})),
    ];
    let tasks = vec![Task { name: "chart".into(), intents, ..Task::default() }];
    Target {
        components: vec![Component {
            name: "shop".into(),
            tasks,
            secrets: [given.into()].into(),
            ..Default::default()
        }],
    }
}

fn words(differences: &[Difference]) -> String {
    let line =
        |found: &Difference| format!("{}: {}", found.object.as_ref().unwrap_or(&found.component), found.mismatch);
    differences.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn what_is_random_may_differ_and_nothing_else() {
    let selected = BTreeSet::from(["shop".to_owned()]);
    let key = PlanKey::new(b"key");
    let renders = ["1", "2"].map(|random| render("db", "given-one", random));
    let [first, second] = renders.each_ref().map(|target| Declared::new(target, &selected));
    let written = HashSet::from(["ConfigMap/app", "Secret/login", "Pod/migrate-1"]);
    let pins = first.pin([&first, &second], &written, &Mask::default(), Some(&key));

    let file = json!(pins).to_string();
    let checksum = renders[0].objects().last().unwrap().manifest["metadata"]["annotations"]["checksum"].to_string();
    assert!(["given-one", "made-up", "bWFkZS11", &checksum].iter().all(|secret| !file.contains(secret)), "{file}");

    let mut shorter = render("db", "given-one", "3");
    shorter.components[0].tasks[0].intents.remove(0);
    for (target, key, expected) in [
        (render("db", "given-one", "3"), Some(&key), ""),
        (render("db", "given-two", "3"), None, ""),
        (render("db", "given-two", "3"), Some(&key), "shop: a secret or a chart's input has changed since the plan"),
        (render("x", "given-one", "3"), None, "data[\"app.yaml\"] > host: \"db\" in the plan, now \"x\""),
        (shorter, None, "Secret/login: it is in the plan, and no longer declared"),
        (Target::default(), None, "shop: it is in the plan, and no longer declared"),
    ] {
        let (differences, renamed) = Declared::new(&target, &selected).compare(&pins, &Mask::default(), key);
        let said = words(&differences);
        assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{expected}: {said}");
        assert!(target.components.is_empty() || renamed["Pod/migrate-3"] == "Pod/migrate-1");
    }
}

#[test]
fn a_plan_that_was_begun_may_be_finished_and_no_more() {
    let change = |action, object: &str, found: u8| SavedChange {
        component: "shop".into(),
        action,
        object: object.into(),
        fields: vec![FieldChange { path: "replicas".into(), before: Some(found.into()), after: Some(9.into()) }],
        reason: None,
        call: None,
        uid: None,
        keyed_digest: None,
    };
    let saved = [change(Verb::Create, "a", 0), change(Verb::Update, "b", 1)];
    let replaced = SavedChange { uid: Some("new".into()), ..saved[1].clone() };
    let reworded = SavedChange { reason: Some("other words".into()), ..saved[1].clone() };
    let calling = SavedChange { call: Some(SavedCall { command: vec!["ls".into()], pods: None }), ..saved[1].clone() };
    for (progress, now, expected) in [
        (Progress::NotBegun, vec![saved[0].clone(), reworded], ""),
        (Progress::NotBegun, vec![saved[0].clone(), calling], "b: it is not declared as it was"),
        (Progress::NotBegun, saved.to_vec(), ""),
        (Progress::NotBegun, saved[..1].to_vec(), "b: the plan would update it, and that is no longer needed"),
        (Progress::NotBegun, vec![saved[0].clone(), change(Verb::Update, "b", 2)], "replicas: 1 in the plan, now 2"),
        (Progress::NotBegun, vec![saved[0].clone(), replaced], "b: another object has taken its name"),
        (Progress::Begun, vec![change(Verb::Update, "a", 0)], ""),
        (Progress::Begun, vec![change(Verb::Recreate, "b", 1)], "b: the run would recreate it"),
        (Progress::Begun, vec![change(Verb::Update, "c", 1)], "c: the run would update it"),
        (Progress::Finished, Vec::new(), ""),
        (Progress::Finished, saved[1..].to_vec(), "b: the run would update it"),
    ] {
        let said = words(&compare_changes(&saved, &now, progress));
        assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{expected}: {said}");
    }
}
