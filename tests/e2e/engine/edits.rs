//! `patch` and `merge_config`, beside manifests and other writers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Site, annotated, config_map, crd_in, deployment, object, thing, with, with_pod};
use crate::support::{Action, Api, Cluster, Request};

on_both!(
    a_declared_object_and_its_patch_are_one_write,
    an_edit_belongs_to_one_object,
    a_custom_resource_gets_empty_maps_and_no_unknown_fields,
    a_busy_object_is_patched_without_losing_a_write,
    a_changed_document_rolls_the_workload_that_mounts_it,
    many_edits_cost_no_commit_each,
    lists_and_documents_keep_what_is_theirs,
);

/// `app` declares objects, and `tune`, which needs it, has these tasks.
fn with_tasks(site: &Site, tasks: Value) {
    site.write(
        "inventory.yaml",
        "components: {app: {source: app.yaml, namespace: @NS@}, tune: {source: tune, namespace: @NS@, needs: [app]}}",
    );
    site.write("tune/component.yaml", json!({"tasks": tasks}).to_string());
}

fn with_patches(site: &Site, patches: &[Value]) {
    with_tasks(site, json!({"patch": {"patch": "patch.yaml"}}));
    site.save("tune/patch.yaml", patches);
}

fn merge(name: &str, values: Value) -> Value {
    json!({"merge_config": {"configmap": name, "namespace": "@NS@", "key": "c.yaml", "values": values}})
}

fn is_write_to(request: &Request, name: &str) -> bool {
    request.is_write() && request.path.ends_with(name)
}

fn a_declared_object_and_its_patch_are_one_write(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let declare = |b: &str| site.declare(&[config_map("shared", json!({"a": "declared", "b": b}))]);
    let patch = |a: &str| with_patches(&site, &[config_map("shared", json!({"a": a, "c": "added"}))]);
    let data = || site.get("configmaps/shared")["data"].clone();
    declare("1");
    patch("patched");
    site.run("install").succeeds();
    let writes = site.proxy.writes().into_iter().map(|write| String::from_utf8_lossy(&write.body).into_owned());
    let writes: Vec<_> = writes.filter(|body| body.contains("patched") || body.contains("\"declared\"")).collect();
    assert!(matches!(&writes[..], [only] if only.contains("patched")), "{writes:?}");
    assert_eq!(data(), json!({"a": "patched", "b": "1", "c": "added"}));
    site.is_settled();
    site.run("status --check").succeeds();

    declare("2").run("install --tags app").succeeds();
    assert_eq!(data(), json!({"a": "patched", "b": "2", "c": "added"}));
    patch("again");
    site.run("install --tags tune").succeeds();
    assert_eq!(data()["a"], "again");
    site.is_settled();
    site.run("rollback --yes").succeeds();
    assert_eq!(data()["a"], "patched");
    site.run("uninstall tune --yes").succeeds();
    assert_eq!(data(), json!({"a": "declared", "b": "2"}));
    site.run("status --check").succeeds();
}

fn an_edit_belongs_to_one_object(cluster: &'static Cluster) {
    let site = Site::on(cluster).with_namespace();
    let ours = |role: &str| {
        let binding = super::binding("RoleBinding", "ours", "ClusterRole", role, "someone");
        annotated(binding, "fitout.dev/recreate", "true")
    };
    let labelled = super::rbac("RoleBinding", "ours", json!({"metadata": {"labels": {"tuned": "yes"}}}));
    let replace = |name: &str, value: &str| {
        site.cluster.delete(&site.url(&format!("configmaps/{name}")));
        site.create("configmaps", &config_map(name, json!({"a": value})));
    };
    for name in ["mended", "left"] {
        site.create("configmaps", &config_map(name, json!({"a": "first"})));
    }
    let [mended, left] = ["mended", "left"].map(|name| config_map(name, json!({"a": "patched"})));
    with_patches(&site, &[labelled, mended, left]);
    site.install(&[ours("view")]);

    let uid = site.uid("rolebindings/ours");
    replace("mended", "second");
    site.install(&[ours("edit")]);
    assert_ne!(site.uid("rolebindings/ours"), uid);
    assert_eq!(site.get("rolebindings/ours")["metadata"]["labels"]["tuned"], "yes");
    assert_eq!(site.get("configmaps/mended")["data"]["a"], "patched");
    site.is_settled();

    replace("left", "patched");
    site.run("uninstall tune --yes").succeeds();
    assert_eq!(site.get("configmaps/mended")["data"]["a"], "second");
    assert_eq!(site.get("configmaps/left")["data"]["a"], "patched");
}

/// Someone else's Thing `theirs`, whose status is part of the object.
fn with_thing(cluster: &'static Cluster) -> Site {
    let site = Site::on(cluster).with_namespace();
    let storage = json!({"type": "object", "properties": {"emptyDir": {"type": "object"}}});
    let properties = json!({"size": {"type": "integer"}, "colour": {"type": "string"}, "storage": storage});
    site.create(super::CRDS, &crd_in("@ID@.example", properties));
    crate::support::eventually("Things are served", || {
        site.cluster.try_get(&site.expand("/apis/@ID@.example/v1")).is_some()
            && site.cluster.try_get(&site.url("things")).is_some()
    });
    site.create("things", &thing("theirs", json!({"size": 1})));
    site.declare(&[config_map("ours", json!({}))]);
    site
}

fn a_custom_resource_gets_empty_maps_and_no_unknown_fields(cluster: &'static Cluster) {
    let site = with_thing(cluster);
    site.create("configmaps", &config_map("theirs", json!({})));
    let misspelt = object("v1", "ConfigMap", "theirs", json!({"dta": "x"}));
    with_patches(&site, &[thing("theirs", json!({"sise": 2})), misspelt]);
    for _ in 0..2 {
        site.run("install").exits(1).says("spec.sise").says("dta").never_says("resourceVersion");
        assert!(!site.is_modern() || site.proxy.writes().is_empty(), "{:?}", site.proxy.writes());
    }

    let empty = json!({"storage": {"emptyDir": {}}});
    with_tasks(&site, json!({"patch": {"patch": "patch.yaml"}, "merge": merge("theirs", empty.clone())}));
    site.save("tune/patch.yaml", &[thing("theirs", empty.clone())]).run("install").succeeds();
    assert_eq!(site.get("things/theirs")["spec"], with(empty, json!({"size": 1})));
    assert_eq!(site.get("configmaps/theirs")["data"]["c.yaml"], "storage:\n  emptyDir: {}\n");
    site.is_settled();
    site.run("uninstall tune --yes").succeeds();
    assert_eq!(site.get("things/theirs")["spec"], json!({"size": 1}));
    assert_eq!(site.get("configmaps/theirs")["data"], Value::Null);
}

/// However slow the link, the worst it can do is to let the status change between every read and write.
fn a_busy_object_is_patched_without_losing_a_write(cluster: &'static Cluster) {
    let site = with_thing(cluster);
    let (api, url) = (Api::clone(cluster), site.url("things/theirs"));
    let writes = Arc::new(AtomicUsize::new(0));
    let counted = writes.clone();
    let mut beat = 0;
    site.proxy.on_request(move |request| {
        if request.method == "PATCH" && request.path == url {
            beat += 1;
            api.merge_patch(&url, json!({"status": {"beat": beat}}));
            if request.is_write() && counted.fetch_add(1, Ordering::SeqCst) == 0 {
                api.merge_patch(&url, json!({"spec": {"colour": "theirs"}}));
            }
        }
        Action::Pass
    });
    with_patches(&site, &[thing("theirs", json!({"size": 2, "colour": "<é & \"ours\">\n"}))]);
    site.run("install").succeeds();
    assert_eq!(site.get("things/theirs")["spec"], json!({"size": 2, "colour": "<é & \"ours\">\n"}));
    assert_eq!(writes.load(Ordering::SeqCst), 2, "only the write to the same field makes it try again");
    site.run("uninstall tune --yes --timeout 20s").succeeds();
    assert_eq!(site.get("things/theirs")["spec"], json!({"size": 1, "colour": "theirs"}));
}

fn a_changed_document_rolls_the_workload_that_mounts_it(cluster: &'static Cluster) {
    let site = Site::on(cluster).with_namespace();
    let document = |name: &str| config_map(name, json!({"c.yaml": "z: 1\n"}));
    let mounting = |name: &str| {
        with_pod(deployment(name, "image"), json!({"volumes": [{"name": "config", "configMap": {"name": name}}]}))
    };
    site.create("configmaps", &document("theirs"));
    site.declare(&[document("ours"), mounting("ours"), mounting("theirs")]);
    let templates = || ["ours", "theirs"].map(|name| site.template(name));
    let install = |values: Value| {
        with_tasks(&site, json!({"ours": merge("ours", values.clone()), "theirs": merge("theirs", values)}));
        site.proxy.clear();
        site.run("install").succeeds();
        templates()
    };
    let first = install(json!({"a": 1, "b": 1}));
    let changed = install(json!({"a": 2, "b": 1}));
    let writes = site.proxy.writes();
    let position = |name| writes.iter().rposition(|write| is_write_to(write, name)).unwrap();
    assert!(position("configmaps/theirs") < position("deployments/theirs"));
    let reverted = install(json!({"a": 2}));
    for at in 0..2 {
        assert!(first[at] != changed[at] && changed[at] != reverted[at], "{at}: {}", reverted[at]);
    }
    assert_eq!(site.get("configmaps/ours")["data"]["c.yaml"], "z: 1\na: 2\n");
    site.is_settled();
}

fn many_edits_cost_no_commit_each(cluster: &'static Cluster) {
    let site = Site::on(cluster).with_namespace();
    site.declare(&[config_map("ours", json!({}))]);
    let names: Vec<_> = (0..20).map(|number| format!("theirs-{number}")).collect();
    for name in &names {
        site.create("configmaps", &config_map(name, json!({"a": "old"})));
    }
    let keys: Value = (0..500).map(|number| (format!("key{number}"), json!(number))).collect();
    with_tasks(&site, json!({"patch": {"patch": "patch.yaml"}, "merge": merge("made", keys)}));
    let patches: Vec<_> = names.iter().map(|name| config_map(name, json!({"a": "new"}))).collect();
    site.save("tune/patch.yaml", &patches).run("install").succeeds();
    // Renewals of the lock write only the head, and their number depends on the machine's speed.
    let is_chunk = |write: &Request| write.method == "POST" && write.json()["data"]["chunk"].is_string();
    let chunks = site.proxy.writes().iter().filter(|write| is_chunk(write)).count();
    assert_eq!(chunks, 3, "the revision, and the ledger before and after");
    site.is_settled();
    site.run("uninstall tune --yes").succeeds();
    assert_eq!(site.get("configmaps/theirs-19")["data"]["a"], "old");
    assert!(!site.has("configmaps/made"));
}

fn lists_and_documents_keep_what_is_theirs(cluster: &'static Cluster) {
    let site = Site::on(cluster).with_namespace();
    let text = json!({"type": "string"});
    let item =
        json!({"type": "object", "properties": {"name": text, "method": {"type": "string", "default": "claim"}}});
    let lists = json!({"providers": {"type": "array", "items": item}, "args": {"type": "array", "items": text}});
    site.install(&[crd_in("@ID@.example", lists), config_map("ours", json!({"a": "1"}))]);
    let theirs = json!({"providers": [{"name": "company", "method": "add"}], "args": ["a"]});
    site.create("things", &thing("theirs", theirs.clone()));
    let document = "# Why\nz: 1  # one\na: 'two'\n";
    site.create("configmaps", &config_map("theirs", json!({"c.yaml": document})));

    let json_patch = |api_version: &str, kind: &str, name: &str, path: &str, value: &str| {
        let operations = json!([{"op": "add", "path": path, "value": value}]);
        json!({"json_patch": {"apiVersion": api_version, "kind": kind, "name": name, "operations": operations}})
    };
    let declare = |pointer: &str, task: &str, path: &str, argument: &str| {
        let tasks = json!({
            "login": {"patch": {"file": "patch.yaml", "merge_keys": {pointer: "name"}}},
            task: json_patch("@ID@.example/v1", "Thing", "theirs", path, argument),
            "folded": json_patch("v1", "ConfigMap", "ours", "/data/b", "2"),
            "merge": merge("theirs", json!({"z": 2, "b": 3})),
        });
        with_tasks(&site, tasks);
        site.save("tune/patch.yaml", &[thing("theirs", json!({"providers": [{"name": "local"}]}))]);
    };
    declare("/spec/provider", "args", "/spec/args/-", "b");
    site.run_without_writing("install").exits(2).says("did you mean `/spec/providers`?");
    declare("/spec/providers", "args", "/spec/nowhere/-", "b");
    site.run("plan").says("operation 1, add /spec/nowhere/-, fails");
    declare("/spec/providers", "args", "/spec/args/-", "b");
    site.run("install").succeeds();
    let spec = || site.get("things/theirs")["spec"].clone();
    assert_eq!(spec()["providers"], json!([theirs["providers"][0], {"name": "local", "method": "claim"}]));
    assert_eq!(site.get("configmaps/ours")["data"], json!({"a": "1", "b": "2"}));
    assert_eq!(site.get("configmaps/theirs")["data"]["c.yaml"], "# Why\nz: 2  # one\na: 'two'\nb: 3\n");

    site.patch("things/theirs", json!({"spec": {"args": ["a", "b", "later"]}}));
    site.is_settled();
    declare("/spec/providers", "renamed", "/spec/args/-", "b");
    site.run("install").succeeds();
    declare("/spec/providers", "renamed", "/spec/args/-", "c");
    site.run("install").succeeds();
    assert_eq!(spec()["args"], json!(["a", "later", "c"]));
    site.run("uninstall tune --yes").succeeds();
    assert_eq!(spec(), with(theirs, json!({"args": ["a", "later"]})));
    assert_eq!(site.get("configmaps/theirs")["data"]["c.yaml"], document);
}

#[test]
fn what_needs_an_edit_waits_until_its_object_is_ready_again() {
    let site = with_thing(crate::support::kubernetes());
    let report = |seen: u64| {
        let status = json!({"observedGeneration": seen, "conditions": [{"type": "Ready", "status": "True"}]});
        site.patch("things/theirs", json!({"status": status}));
    };
    // With no status subresource, this write and the patch each raise the generation.
    report(2);
    with_tasks(&site, json!({"patch": {"patch": "patch.yaml"}, "then": {"needs": ["patch"], "apply": "then.yaml"}}));
    site.save("tune/patch.yaml", &[thing("theirs", json!({"size": 2}))]);
    site.save("tune/then.yaml", &[config_map("then", json!({}))]);
    let mut running = site.spawn("install --json");
    running.wait_until_it_says("its controller has not seen the change yet");
    assert!(!site.has("configmaps/then"));
    report(4);
    running.wait().succeeds();
    assert!(site.has("configmaps/then"));

    // Its health is no longer this installation's concern.
    report(1);
    site.is_settled();
}
