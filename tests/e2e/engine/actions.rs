//! `absent`, `run` and `exec`.

use std::os::unix::fs::PermissionsExt;

use super::permissions::tenant;
use super::*;
use crate::support::eventually;

fn with_tasks(site: Site, tasks: &str) -> Site {
    site.write("inventory.yaml", "components: {app: {source: app, namespace: @NS@}}");
    site.write("app/component.yaml", tasks);
    site
}

fn site(tasks: &str) -> Site {
    with_tasks(Site::on(crate::support::kubernetes()).with_namespace(), tasks)
}

fn script(site: &Site, name: &str, text: &str) {
    site.write(name, format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{text}\n"));
    std::fs::set_permissions(site.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|state| !state.contains(") Z "))
}

#[test]
fn absent_deletes_what_it_names_whoever_owns_it() {
    let absent = |kind: &str| format!("tasks: {{gone: {{absent: {{apiVersion: v1, kind: {kind}, name: theirs}}}}}}");
    let site = site(&absent("Secret"));
    let theirs = with(
        secret("theirs", json!({"a": "filled"})),
        json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}}}),
    );
    site.create("secrets", &annotated(theirs.clone(), "fitout.dev/keep", "true"));
    site.run_without_writing("install").exits(1).says("it must be absent, but it is marked fitout.dev/keep");
    site.patch("secrets/theirs", json!({"metadata": {"annotations": null}}));
    site.run_without_writing("plan").succeeds().says("- delete Secret/");
    assert_eq!(site.run("install --json").succeeds().count("deleted"), 1);
    assert!(!site.has("secrets/theirs"));
    site.is_settled();

    site.create("secrets", &theirs);
    site.run("status --check").exits(3).says("it should be absent");
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    site.create("persistentvolumeclaims", &object("v1", "PersistentVolumeClaim", "theirs", json!({"spec": spec})));
    site.write("app/component.yaml", absent("PersistentVolumeClaim"));
    site.run_without_writing("install").exits(1).says("it holds data").says("--delete-data");
    site.run("install --delete-data").succeeds();
    site.run("rollback --yes").succeeds();
    assert!(site.has("secrets/theirs") && !site.has("persistentvolumeclaims/theirs"));
}

#[test]
fn a_program_runs_once_for_each_version_and_never_from_the_record() {
    let site = site(
        "vars: {word: {default: one}, password: {generate: {}}, always: {type: bool, default: false}}
tasks:
  seed: {run: {command: [./seed, '{{ word }}; x'], env: {PASSWORD: '{{ password }}'}, stdin: fed, always: '{{ always }}'}}
  copy: {apply: copy.yaml.j2}",
    );
    site.write(
        "app/copy.yaml.j2",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {a: '{{ tasks.seed.stdout }}'} }",
    );
    let seed = r#"echo run >> ../runs; cp "$KUBECONFIG" ../kubeconfig; echo "$1 $(cat) ${#PASSWORD}""#;
    script(&site, "app/seed", seed);
    let runs = || std::fs::read_to_string(site.path("runs")).unwrap_or_default().lines().count();
    let head = || site.get("/api/v1/namespaces/@ID@-record/secrets/fitout.@ID@")["data"]["head"].clone();

    site.run_without_writing("plan").succeeds().says(r#"run task seed (./seed "one; x")"#).says("known after app/seed");
    site.run("install").succeeds();
    assert_eq!((runs(), &site.get("configmaps/copy")["data"]["a"]), (1, &json!("one; x fed 24")));
    let given: Value = serde_json::from_str(&site.read("kubeconfig")).unwrap();
    assert_eq!(given["clusters"][0]["cluster"]["server"], site.proxy.server());
    site.run_tool("kubectl", &["--kubeconfig", "kubeconfig", "-n", "@NS@", "get", "configmap", "copy"]).succeeds();
    assert_eq!(site.temp_dir().read_dir().unwrap().count(), 0);
    site.is_settled();
    site.run("status --check").succeeds();
    let format = |head: Value| {
        use base64::Engine;
        let bytes = base64::prelude::BASE64_STANDARD.decode(head.as_str().unwrap()).unwrap();
        serde_json::from_slice::<Value>(&bytes).unwrap()["format"].clone()
    };
    assert_eq!(format(head()), 2);

    assert_eq!(site.run("install --json -e app.always=true").succeeds().summary()["revision"], 1);
    site.run("install -e app.word=two").succeeds();
    site.run("rollback --yes").succeeds();
    assert_eq!((runs(), &site.get("configmaps/copy")["data"]["a"]), (3, &json!("one; x fed 24")));

    script(&site, "app/seed", r#"echo run >> ../runs; echo "bad login $PASSWORD" >&2; exit 3"#);
    for count in [4, 5] {
        site.run("install -e app.word=two").exits(1).says("exit status: 3").says("bad login (secret)");
        assert_eq!(runs(), count);
    }
    site.write("app/component.yaml", "tasks: {seed: {run: {command: [./seed], retries: 2, delay: 10ms}}}");
    site.run("install").exits(1);
    assert_eq!(runs(), 8);
    std::fs::remove_file(site.path("app/seed")).unwrap();
    site.run_without_writing("install").exits(1).says("there is no program ./seed");
}

#[test]
fn a_timeout_an_interrupt_and_a_kill_end_the_whole_process_group() {
    let site = site("tasks: {slow: {run: {command: [./slow]}}}");
    script(&site, "app/slow", "echo begun; sleep 600 & echo $! > ../new; mv ../new ../child; wait");
    for ending in ["timeout", "INT", "KILL"] {
        let _ = std::fs::remove_file(site.path("child"));
        let running = site.spawn(if ending == "timeout" { "install --timeout 2s" } else { "install" });
        eventually("the program has begun", || site.path("child").exists());
        if ending == "timeout" {
            running.wait().exits(1).says("it was still running").says("| begun");
        } else {
            running.signal(ending);
            running.wait();
        }
        eventually("its child has ended", || !is_alive(&site.read("child")));
        eventually("its kubeconfig is gone", || site.temp_dir().read_dir().unwrap().count() == 0);
    }
    site.run("status --check").exits(3).says("it has not run to its end");
}

#[test]
fn each_kind_of_task_has_its_permissions_checked_first() {
    let tasks = "tasks:
  node: {read: {apiVersion: v1, kind: Node}}
  uses: {when: tasks.node.objects, apply: []}
  pods: {wait: {objects: {apiVersion: apps/v1, kind: Deployment}}}
  answers: {wait: {http: {service: {name: web}}}}
  gone: {absent: {apiVersion: v1, kind: ServiceAccount, name: old}}
  inside: {exec: {selector: {app: web}, command: [date]}}";
    let site = with_tasks(tenant(crate::support::kubernetes()), tasks);
    let refusal = site.run_without_writing("install --as @ID@").exits(1);
    for resource in ["nodes", "deployments", "services/proxy", "pods/exec", "pods", "serviceaccounts"] {
        assert!(refusal.contains(&format!("- {resource}\n")), "{resource}: {refusal}");
    }
}
