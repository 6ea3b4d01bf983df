//! Values that exist only after a write: one install, one lock and one revision.

use super::*;
use crate::support::eventually;

const SHOP: &str = "vars: {password: {generate: {length: 20}}}
tasks:
  gateway: {apply: gateway.yaml}
  address: {read: {apiVersion: v1, kind: ConfigMap, name: gateway, until: object.data.ip}}
  shop: {apply: shop.yaml.j2}
outputs:
  url: 'http://{{ tasks.address.object.data.ip }}'
  login: 'admin:{{ password }}'";

const INVENTORY: &str = "components:
  shop: {source: shop, namespace: @NS@}
  portal: {source: portal.yaml.j2, namespace: @NS@, vars: {url: {$output: shop.url}}}
  other: {source: other.yaml, namespace: @NS@}";

fn template(kind: &str, name: &str, value: &str) -> String {
    let data = if kind == "Secret" { "stringData" } else { "data" };
    format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}}}\n{data}:\n  value: \"{value}\"\n")
}

/// The test plays the controller that gives the gateway its `ip`. `other` cannot be ready before `shop` is rendered.
fn shop() -> Site {
    let site = Site::on(crate::support::kubernetes()).with_namespace();
    site.write("inventory.yaml", INVENTORY).write("shop/component.yaml", SHOP);
    site.save("shop/gateway.yaml", &[config_map("gateway", json!({"port": "80"}))]);
    let objects = template("ConfigMap", "shop", "{{ tasks.address.object.data.ip }}")
        + &template("Secret", "login", "{{ password }}");
    site.write("shop/shop.yaml.j2", objects).write("portal.yaml.j2", template("ConfigMap", "portal", "{{ url }}"));
    let mounting = json!({"volumes": [{"name": "a", "secret": {"secretName": "login"}}]});
    site.save("other.yaml", &[with_pod(deployment("other", "a"), mounting)]);
    site
}

fn value(site: &Site, name: &str) -> Value {
    site.get(&format!("configmaps/{name}"))["data"]["value"].clone()
}

fn revisions(site: &Site) -> Vec<Value> {
    site.run("history --json")
        .succeeds()
        .events_of("revision")
        .iter()
        .map(|revision| revision["state"].clone())
        .collect()
}

/// Each step is announced once, and finishes once.
#[track_caller]
fn assert_one_story(output: &Output) {
    let announcements = [output.events_of("plan"), output.events_of("stage")].concat();
    let announced = announcements.iter().flat_map(|event| event["steps"].as_array().unwrap());
    let mut finished: Vec<_> = output.events_of("finished").iter().map(|event| event["id"].as_u64()).collect();
    finished.sort();
    assert_eq!(announced.map(|step| step["id"].as_u64()).collect::<Vec<_>>(), finished, "{output}");
    assert_eq!(output.events_of("plan").len(), 1);
}

#[test]
fn one_install_writes_reads_and_goes_on() {
    let site = shop();
    site.run("render --platform kubernetes")
        .succeeds()
        .says("# shop: task shop is left out: it is known after shop/address");
    site.run("graph --platform kubernetes").succeeds().says("task source, known after shop/address");
    let plan = site.run_without_writing("plan --check --json").exits(3);
    assert_eq!(event(&plan, "change", "task shop")["reason"], "known after shop/address");
    assert_eq!((plan.count("created"), plan.count("deferred")), (2, 3));

    let install = site.spawn("install --json");
    eventually("what is unrelated is written", || site.has("deployments/other") && site.has("configmaps/gateway"));
    assert!(!site.has("configmaps/shop"));
    site.patch("configmaps/gateway", json!({"data": {"ip": "10.0.0.1"}}));
    let install = install.wait().succeeds();
    assert_one_story(&install);
    assert_eq!((install.count("created"), value(&site, "portal")), (5, json!("http://10.0.0.1")));
    assert_eq!(install.summary()["outputs"], json!({"shop": {"url": "http://10.0.0.1", "login": "(secret)"}}));
    assert_eq!(revisions(&site), ["succeeded"]);
    let locks = site
        .proxy
        .writes()
        .iter()
        .filter(|write| write.path.ends_with("/secrets") && write.json()["data"]["head"].is_string())
        .count();
    assert_eq!(locks, 1);

    site.run_without_writing("plan --check").succeeds();
    site.run_without_writing("install").succeeds().says("shop.url: http://10.0.0.1");
    site.run("status --check").succeeds();
    assert_eq!(site.run("outputs shop.url").succeeds().stdout, "http://10.0.0.1\n");
    assert_eq!(site.run("outputs").succeeds().stdout, "shop.login: (secret)\nshop.url: http://10.0.0.1\n");
    let login = site.run("outputs shop.login --show-secrets").succeeds().stdout;
    install.never_says(login.trim().strip_prefix("admin:").unwrap());
    site.run("outputs shop.urls").exits(2).says("did you mean `url`?");

    // While the value is away, nothing that was made of it is a leftover.
    site.patch("configmaps/gateway", json!({"data": {"ip": null}}));
    site.run("status --check").exits(3).says("object.data.ip");
    let failed = site.run("install --prune --timeout 1s --json").exits(1);
    assert_eq!(event(&failed, "finished", "task shop")["outcome"], "blocked");
    assert_eq!((value(&site, "shop"), value(&site, "portal")), (json!("10.0.0.1"), json!("http://10.0.0.1")));

    site.patch("configmaps/gateway", json!({"data": {"ip": "10.0.0.2"}}));
    let plan = site.run("plan --json").succeeds().never_says("known after");
    assert_eq!(event(&plan, "change", "/portal")["fields"][0]["after"], "http://10.0.0.2");
    site.run("install --skip-tags portal").succeeds();
    site.run("install --skip-tags shop").succeeds();
    assert_eq!(value(&site, "portal"), "http://10.0.0.2");
    site.run("rollback 1 --yes").succeeds();
    assert_eq!(value(&site, "portal"), "http://10.0.0.1");
    assert_eq!(site.run("outputs shop.login --show-secrets").stdout, login);
}

#[test]
fn a_value_that_the_run_changes_is_not_taken_for_granted() {
    let site = Site::on(crate::support::kubernetes()).with_namespace();
    site.write("inventory.yaml", "components: {app: {source: app, namespace: @NS@}}");
    let declare = |data: Value, used: &str| {
        site.save("app/source.yaml", &[config_map("source", data)]);
        site.write(
            "app/copy.yaml.j2",
            template("ConfigMap", "copy", &format!("{{{{ tasks.made.object.data.{used} }}}}")),
        );
    };
    let tasks = "tasks:
  source: {apply: source.yaml}
  made: {read: {apiVersion: v1, kind: ConfigMap, name: source}}
  copy: {apply: copy.yaml.j2}";
    site.write("app/component.yaml", tasks);
    declare(json!({"a": "1"}), "a");
    site.run("install").succeeds();

    // The old object has no `b`, which would be an error if it were not about to get one.
    declare(json!({"b": "2"}), "b");
    site.run("plan").succeeds().says("known after app/made");
    site.run("install").succeeds();
    assert_eq!(value(&site, "copy"), "2");

    // The plan assumes the drifted value, and the run finds that it has mended it.
    site.patch("configmaps/source", json!({"data": {"b": "drifted"}}));
    let version = site.get("configmaps/copy")["metadata"]["resourceVersion"].clone();
    assert_one_story(&site.run("install --json").succeeds());
    assert_eq!(site.get("configmaps/copy")["metadata"]["resourceVersion"], version);
    assert_eq!(revisions(&site), ["succeeded"; 2]);

    declare(json!({"b": "2"}), "c");
    site.run_without_writing("install").exits(2).says("copy.yaml.j2:6");
    declare(json!({"b": "3"}), "c");
    site.run("install").exits(1).says("copy.yaml.j2:6");
    assert_eq!(revisions(&site)[2], "failed");
    site.run("plan").exits(2).never_says("the lock is held");
}

#[test]
fn a_failure_blocks_only_what_follows_it_in_any_stage() {
    let site = shop();
    site.save("shop/gateway.yaml", &[config_map("gateway", json!({"ip": "10.0.0.1"}))]);
    let failing = annotated(
        config_map("failing", json!({"state": "broken"})),
        "fitout.dev/fail-when",
        "object.data.state == 'broken'",
    );
    site.save("other.yaml", &[failing]);
    let output = site.run("install --json").exits(1);
    assert_one_story(&output);
    mentions(&event(&output, "finished", "/failing wait")["reason"], "`object.data.state == 'broken'` is true");
    assert_eq!((output.count("failed"), value(&site, "portal")), (1, json!("http://10.0.0.1")));
}

#[test]
fn a_generated_value_outlives_a_rollback_across_a_rename() {
    let site = Site::on(crate::support::kubernetes()).with_namespace();
    site.write("db/login.yaml.j2", template("Secret", "login", "{{ password }}"));
    let install = |name: &str, password: &str| {
        let entry = format!("{{source: db, namespace: @NS@, vars: {{password: {password}}}}}");
        site.write("inventory.yaml", format!("components: {{{name}: {entry}}}")).run("install").succeeds();
        site.get("secrets/login")["data"].take()
    };
    install("old", "given");
    let made = install("new", "{$generate: {length: 24}}");
    site.run("rollback --yes").succeeds();
    assert_eq!(install("new", "{$generate: {length: 24}}"), made);
}

#[test]
fn an_uninstall_leaves_no_generated_value_to_a_neighbour() {
    let site = Site::on(crate::support::kubernetes());
    for name in ["a", "b"] {
        site.write(&format!("{name}/login.yaml.j2"), template("Secret", name, "{{ password }}"));
    }
    let entry = |name: &str, password: &str| {
        format!("{name}: {{source: {name}, namespace: @NS@, vars: {{password: {password}}}}}")
    };
    let install = |entries: &[String]| {
        site.write("inventory.yaml", format!("components: {{{}}}", entries.join(", "))).run("install").succeeds()
    };
    let generated = "{$generate: {length: 24}}";
    install(&[entry("a", generated), entry("b", "given")]);
    let theirs = site.get("secrets/a")["data"].take();
    site.run("uninstall a --delete-data --yes").succeeds();
    install(&[entry("b", generated)]);
    assert_ne!(site.get("secrets/b")["data"], theirs);
}

#[test]
fn a_generated_value_lasts_as_long_as_the_data_that_it_opens() {
    let site = Site::on(crate::support::kubernetes()).with_namespace();
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    site.save("db/claim.yaml", &[object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}))]);
    site.write("inventory.yaml", "components: {db: {source: db, namespace: @NS@}}").run("install").succeeds();
    site.write("db/login.yaml.j2", template("Secret", "login", "{{ password }}"));
    site.write(
        "inventory.yaml",
        "components: {db: {source: db, namespace: @NS@, vars: {password: {$generate: {length: 24}}}}}",
    );
    site.run("install").succeeds();
    let made = site.get("secrets/login")["data"].clone();
    for undoing in ["rollback --yes", "uninstall --yes"] {
        site.run(undoing).succeeds();
        site.run("install").succeeds();
        assert_eq!(site.get("secrets/login")["data"], made, "{undoing}");
    }
}
