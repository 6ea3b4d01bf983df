//! `plan --out` and `install --plan`.

use std::sync::{Arc, OnceLock};

use super::*;
use crate::support::Action;

const KEY: &str = "FITOUT_PLAN_KEY";

fn keyed(site: Site, key: &str) -> Site {
    Site { project: site.project.env(KEY, key), ..site }
}

/// A component with a given password, a generated one, and a checksum of both, as a chart has.
fn declare(site: &Site, password: &str, value: &str) {
    let parameter = json!({"name": "MADE", "generate": "expression", "from": "[a-z]{24}"});
    let made = object("v1", "Secret", "made", json!({"stringData": {"password": "${MADE}"}}));
    let template = json!({"parameters": [parameter], "objects": [made]});
    site.file("app/template.yaml", &[object("template.openshift.io/v1", "Template", "made", template)]);
    let checksum = json!({"metadata": {"annotations": {"checksum/secret": "{{ password | sha256 }}"}}});
    let given = object("v1", "Secret", "given", json!({"stringData": {"password": "{{ password }}"}}));
    let web = with(deployment("web"), json!({"spec": {"template": checksum}}));
    site.file("app/objects.yaml.j2", &[given, config("settings", "{{ value }}"), web]);
    site.write(
        "app/component.yaml",
        "vars: {password: {type: string, secret: true}, value: {type: string}}\n\
         tasks: {objects: {apply: objects.yaml.j2}, made: {openshift_template: {file: template.yaml}}}",
    );
    site.inventory(&[&format!("app, vars: {{password: {password}, value: '{value}'}}")]);
}

#[track_caller]
fn assert_holds_no_secret(site: &Site, passwords: &[&str]) {
    let file = site.read("plan.json");
    for password in passwords {
        let digest = hex::encode(ring::digest::digest(&ring::digest::SHA256, password.as_bytes()));
        for spelling in [*password, &BASE64_STANDARD.encode(password), &digest[..32]] {
            assert!(!file.contains(spelling), "{spelling} in {file}");
        }
    }
}

#[test]
fn a_saved_plan_is_installed_only_if_it_would_do_the_same() {
    let site = keyed(Site::new(support::kubernetes()), "one key");
    let refused = |difference: &str| {
        site.run_idle("install --plan plan.json").exits(1).says(difference).never_says("hunter2");
    };
    declare(&site, "hunter2-first", "1");
    site.run_idle("plan --out plan.json").succeeds().never_says("not pinned");
    assert_holds_no_secret(&site, &["hunter2-first"]);
    declare(&site, "hunter2-first", "2");
    refused("data.value: \"1\" in the plan, now \"2\"");
    declare(&site, "hunter2-other", "1");
    refused("a secret or a chart's input has changed");
    declare(&site, "hunter2-first", "1");
    site.file(
        "app/template.yaml",
        &[object("template.openshift.io/v1", "Template", "made", json!({"objects": [config("other", "")]}))],
    );
    refused("it is declared, and not in the plan");
    // The Template's password is another one by now.
    declare(&site, "hunter2-first", "1");
    site.run("install --plan plan.json").succeeds().never_says("not pinned");
    site.run_idle("install --plan plan.json").succeeds();

    declare(&site, "hunter2-second", "2");
    site.run_idle("plan --out plan.json --prune")
        .succeeds()
        .says("given: changes password")
        .says("web: ConfigMap settings");
    let made = BASE64_STANDARD.decode(site.get("secrets/made")["data"]["password"].as_str().unwrap()).unwrap();
    assert_holds_no_secret(&site, &["hunter2-first", "hunter2-second", str::from_utf8(&made).unwrap()]);
    site.patch("configmaps/settings", json!({"data": {"value": "by hand"}}));
    refused("data.value: \"1\" in the plan, now \"by hand\"");
    site.patch("configmaps/settings", json!({"data": {"value": "1"}}));
    site.patch("secrets/given", json!({"stringData": {"password": "hunter2-by-hand"}}));
    refused("its data has changed in the cluster");
    site.patch("secrets/given", json!({"stringData": {"password": "hunter2-first"}}));
    site.run_idle("install --plan plan.json --delete-data").exits(2).says("was not made with this --delete-data");

    site.cluster.patch_status(&site.url("deployments/web"), json!({"collisionCount": 1}));
    site.patch("configmaps/settings", json!({"metadata": {"labels": {"theirs": "yes"}}}));
    site.run("install --plan plan.json").succeeds();
    assert_eq!(site.value("settings").unwrap(), "2");
    site.patch("configmaps/settings", json!({"data": {"value": "by hand"}}));
    refused("the run would update it, and the plan would not");
}

#[test]
fn a_saved_plan_knows_its_key_its_cluster_and_its_flags() {
    let site = Site::new(support::kubernetes());
    site.write(
        "prod.yaml",
        "components: {app: {source: app, namespace: @NS@}, other: {source: other, namespace: @NS@}}",
    );
    site.declare("app", &[config("app", "1")]).declare("other", &[config("other", "1")]);
    let warning = "secrets' values are not pinned";
    site.run("plan -i prod.yaml -t app --out plain.json").succeeds().says(warning);
    let site = keyed(site, "one key");
    site.run("plan -i prod.yaml -t app --out sealed.json").succeeds();
    site.write("edited.json", site.read("sealed.json").replace("\"prune\": false", "\"prune\": true"));
    site.run_idle("install --plan edited.json").exits(1).says("has been edited");
    site.write("newer.json", "{\"format\": 99}");
    site.run_idle("install --plan newer.json").exits(2).says("format 99");
    site.run_idle("install --plan prod.yaml").exits(2).says("not a saved plan");

    let elsewhere = Site::new(support::openshift3());
    elsewhere.declare("app", &[config("app", "1")]).write("plan.json", site.read("plain.json"));
    let command = "install --plan plan.json -i inventory.yaml";
    elsewhere.run_idle(command).exits(1).says("is for another cluster");

    let site = keyed(site, "another key");
    site.run_idle("install --plan sealed.json").exits(1).says("under another FITOUT_PLAN_KEY");
    site.run("install --plan plain.json").succeeds().says(warning);
    assert_eq!([site.value("app"), site.value("other")], [Some("1".into()), None]);
}

#[test]
fn a_saved_plan_is_finished_after_a_kill() {
    let site = keyed(Site::new(support::kubernetes()), "one key");
    declare(&site, "hunter2-first", "1");
    site.run("plan --out plan.json").succeeds();
    let kill = Arc::new(OnceLock::<Box<dyn Fn() + Send + Sync>>::new());
    let killer = kill.clone();
    site.proxy.on_request(move |request| {
        let killer = killer.clone();
        match request.path.rsplit('/').next() {
            Some("settings") if request.is_write() => Action::after(move || killer.wait()()),
            Some("web") if request.is_write() => Action::Stall,
            _ => Action::Pass,
        }
    });
    let running = site.spawn("install --plan plan.json");
    drop(kill.set(Box::new(running.signaller("KILL"))));
    assert_eq!(running.wait().code, None);
    site.proxy.pass_all();
    assert!(site.has("configmaps/settings") && !site.has("deployments/web"));

    site.run("install --plan plan.json").succeeds();
    site.run_idle("plan --check").succeeds();
}

#[test]
fn the_example_pipeline_installs_the_plan_that_it_posted() {
    let site = Site::new(support::kubernetes());
    let inventory = "{name: @ID@, record_namespace: @ID@-record, components: {app: {source: app, namespace: @NS@}}}";
    site.write("inventory.yaml", inventory);
    site.declare("app", &[config("settings", "1")]);
    let run_step = |workflow: &str, job: &str, name: &str| {
        let workflow = &support::documents(workflow)[0];
        let step = workflow["jobs"][job]["steps"].as_array().unwrap().iter().find(|step| step["name"] == name).unwrap();
        let mut bash = site.command("/bin/bash");
        bash.args(["-e", "-c", step["run"].as_str().unwrap()]).env("RUNNER_TEMP", site.temp_dir());
        bash.env("PATH", std::path::Path::new(env!("CARGO_BIN_EXE_fitout")).parent().unwrap());
        for name in step["env"].as_object().unwrap().keys() {
            match name.as_str() {
                "KUBECONFIG_TEXT" => bash.env(name, std::fs::read_to_string(site.proxy.kubeconfig()).unwrap()),
                "MESSAGE" => bash.env(name, "--Tune $(it)\n\nA body"),
                _ => bash.env(name, "a secret"),
            };
        }
        support::Running::of(bash).wait().succeeds().never_says("not pinned");
    };
    run_step(include_str!("../../../examples/ci/plan.yaml"), "plan", "Plan");
    assert!(site.read("comment.md").contains("+ create ConfigMap/"));
    run_step(include_str!("../../../examples/ci/install.yaml"), "install", "Install");
    assert_eq!(site.value("settings").unwrap(), "1");
    site.run("history").succeeds().says("--Tune $(it)").never_says("A body");
}

#[test]
fn what_is_known_only_after_a_step_is_allowed_only_within_its_task() {
    let site = keyed(Site::new(support::kubernetes()), "one key");
    let read = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "first", "namespace": "@NS@"});
    let tasks = json!({
        "first": {"apply": "objects.yaml"},
        "found": {"needs": ["first"], "read": read},
        "then": {"apply": "then.yaml.j2"},
    });
    let vars = json!({"password": {"type": "string", "secret": true}});
    site.write("app/component.yaml", json!({"vars": vars, "tasks": tasks}).to_string());
    let login = object("v1", "Secret", "login", json!({"stringData": {"password": "{{ password }}"}}));
    site.file("app/then.yaml.j2", &[config("then", "{{ tasks.found.object.metadata.uid }}"), login]);
    site.inventory(&["app, vars: {password: hunter2-first}"]);
    site.declare("app", &[config("first", "1")]).run("plan --out plan.json").succeeds().says("known after app/found");

    site.declare("app", &[config("first", "1"), config("unreviewed", "1")]);
    site.run_idle("install --plan plan.json").exits(1).says("unreviewed");
    let reviewed = site.declare("app", &[config("first", "1")]).read("app/then.yaml.j2");
    site.write("app/then.yaml.j2", reviewed.replace("\"then\"", "\"unreviewed\""));
    site.run_idle("install --plan plan.json").exits(1).says("its files or values have changed");
    site.write("app/then.yaml.j2", reviewed);
    site.inventory(&["app, vars: {password: hunter2-other}"])
        .run_idle("install --plan plan.json")
        .exits(1)
        .says("secret");
    assert_holds_no_secret(&site, &["hunter2-first"]);
    site.inventory(&["app, vars: {password: hunter2-first}"]).run("install --plan plan.json").succeeds();
    assert_eq!(site.value("then").unwrap(), site.get("configmaps/first")["metadata"]["uid"]);
    site.run_idle("install --plan plan.json").succeeds();
}

#[test]
fn a_chart_may_make_up_other_passwords_certificates_and_names() {
    let site = Site::new(support::kubernetes());
    let site = Site { project: site.project.with_tool("helm").env(KEY, "one key"), ..site };
    site.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    let templates = r#"{{ $password := randAlphaNum 20 }}
{apiVersion: v1, kind: Secret, metadata: {name: made}, stringData: {url: "db://{{ .Values.given }}:{{ $password }}@db"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key}, data: {key: {{ genPrivateKey "ecdsa" | b64enc }}}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hook-{{ randAlpha 8 | lower }}
  annotations: {helm.sh/hook: post-install, checksum/secret: "{{ sha256sum $password }}"}
"#;
    site.write("app/templates/all.yaml", templates);
    site.inventory(&["app, vars: {given: {$secret: hunter2-first}}"]).run("plan --out plan.json").succeeds();
    assert_holds_no_secret(&site, &["hunter2-first", "PRIVATE KEY"]);
    site.inventory(&["app, vars: {given: {$secret: hunter2-other}}"]).run_idle("install --plan plan.json").exits(1);
    site.inventory(&["app, vars: {given: {$secret: hunter2-first}}"]).run("install --plan plan.json").succeeds();
    site.assert_has(&["secrets/made"]);
}
