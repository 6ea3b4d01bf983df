//! SIGKILL after each write of an install, an upgrade and an uninstall.
//!
//! Taking over a lock is mostly idle waiting, so each position has a thread and an installation of its own.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::*;
use crate::support::{Action, Running};

const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/@ID@";
const THEIRS: &str = "/api/v1/namespaces/default/configmaps/@ID@";
const NEVER: usize = usize::MAX;

/// Only a few runs are busy at a time, or they would starve the server. One that waits gives up its lane.
fn run_in_turn(site: &Site, command: &str, started: impl FnOnce(&Running)) -> Output {
    static LANES: [parking_lot::Mutex<()>; 4] = [const { parking_lot::Mutex::new(()) }; 4];
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let lane = LANES[NEXT.fetch_add(1, Ordering::Relaxed) % LANES.len()].lock();
    let mut running = site.spawn(&format!("{command} --json"));
    started(&running);
    support::eventually("it ends or waits", || {
        !running.is_running()
            || ["waiting for the lock", "being deleted"].iter().any(|phrase| running.output().contains(phrase))
    });
    drop(lane);
    // Nothing of anyone else's is in the way, and this shows why something was kept.
    running.wait().never_says("it holds")
}

/// Runs a command, which is killed once its write number `position` has landed. Returns how many did.
fn run_until(site: &Site, command: &str, position: usize) -> usize {
    let (count, kill) = (Arc::new(AtomicUsize::new(0)), Arc::new(OnceLock::<Box<dyn Fn() + Send + Sync>>::new()));
    let (counted, killer, mut last_head) = (count.clone(), kill.clone(), Value::Null);
    site.proxy.on_request(move |request| {
        if !request.is_write() {
            return Action::Pass;
        } else if counted.load(Ordering::SeqCst) >= position {
            return Action::Stall;
        }
        // Renewals of the lock come with time, and would make the positions depend on it.
        if request.json()["data"]["head"].is_string() {
            let head = with(head_of(&request.json()), json!({"counter": null}));
            if std::mem::replace(&mut last_head, head.clone()) == head {
                return Action::Pass;
            }
        }
        let killer = killer.clone();
        if counted.fetch_add(1, Ordering::SeqCst) + 1 == position {
            Action::after(move || killer.wait()())
        } else {
            Action::Pass
        }
    });
    let output = run_in_turn(site, command, |running| drop(kill.set(Box::new(running.signaller("KILL")))));
    let count = count.load(Ordering::SeqCst);
    assert_eq!(output.code, (count < position).then_some(0), "at write {position}: {output}");
    site.proxy.pass_all();
    count
}

fn declare(site: &Site, version: &str) {
    site.write("app/component.yaml", "tasks: {objects: {apply: objects.yaml}, label: {patch: patch.yaml}}");
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "@ID@", json!({}));
    site.declare(
        "app",
        &[role, config("settings", version), deployment("web"), config(&format!("only-{version}"), "")],
    );
    let metadata = json!({"namespace": "default", "labels": {"shared": version, format!("only-{version}"): "ours"}});
    site.file("app/patch.yaml", &[object("v1", "ConfigMap", "@ID@", json!({"metadata": metadata}))]);
}

fn prepare(cluster: &'static Cluster) -> Site {
    let site = Site::without_namespace(cluster);
    let theirs = with(config("@ID@", "theirs"), json!({"metadata": {"labels": {"shared": "theirs"}}}));
    site.create("/api/v1/namespaces/default/configmaps", theirs);
    declare(&site, "1");
    site
}

fn assert_installed(site: &Site, version: &str) {
    site.proxy.clear();
    run_in_turn(site, "install --prune", |_| ()).succeeds();
    assert!(site.proxy.writes().is_empty(), "{:?}", site.proxy.writes());
    let only = ["1", "2"].map(|number| site.has(&format!("configmaps/only-{number}")));
    assert_eq!((site.value("settings").unwrap(), only), (version.into(), ["1", "2"].map(|number| number == version)));
    assert_eq!(site.get(THEIRS)["metadata"]["labels"], json!({"shared": version, format!("only-{version}"): "ours"}));
    assert_eq!(site.cluster.list(&site.url("replicasets")).len().to_string(), version, "one rollout a version");
    let head = site.head();
    let states: Vec<_> = head["revisions"].as_array().unwrap().iter().map(|revision| &revision["state"]).collect();
    assert!(head["lock"].is_null() && states == vec!["succeeded"; version.parse().unwrap()], "{head}");
}

fn assert_uninstalled(site: &Site) {
    site.assert_lacks(&["/api/v1/namespaces/@NS@", ROLE]);
    assert_eq!(site.record(), [""; 0]);
    let theirs = site.get(THEIRS);
    assert_eq!(
        (&theirs["metadata"]["labels"], &theirs["data"]["value"]),
        (&json!({"shared": "theirs"}), &json!("theirs"))
    );
}

/// Each command is killed at `position`, if it gets that far, and run again. Returns how far each got.
fn resumed(cluster: &'static Cluster, position: usize) -> [usize; 3] {
    let site = prepare(cluster);
    let twice = |command: &str| {
        let writes = run_until(&site, command, position);
        if writes == position {
            run_in_turn(&site, command, |_| ()).succeeds();
        }
        writes
    };
    let installing = twice("install");
    assert_installed(&site, "1");
    declare(&site, "2");
    let upgrading = twice("install --prune");
    assert_installed(&site, "2");
    let uninstalling = twice("uninstall --yes");
    assert_uninstalled(&site);
    [installing, upgrading, uninstalling]
}

/// The killed install is followed by another version, and that one, killed too, by an uninstall.
fn abandoned(cluster: &'static Cluster, position: usize) {
    let site = prepare(cluster);
    run_until(&site, "install", position);
    declare(&site, "2");
    run_until(&site, "install --prune", position);
    run_in_turn(&site, "uninstall --yes", |_| ()).succeeds();
    assert_uninstalled(&site);
}

#[test]
fn killed_after_any_write_the_next_run_converges() {
    on_both(|cluster| {
        let writes = resumed(cluster, NEVER);
        assert!(writes.iter().all(|count| *count > 10), "{writes:?}");
        thread::scope(|scope| {
            for position in 1..=writes.into_iter().max().unwrap() {
                let named =
                    || thread::Builder::new().name(format!("{}, write {position}", thread::current().name().unwrap()));
                named().spawn_scoped(scope, move || resumed(cluster, position)).unwrap();
                if position % 3 == 0 {
                    named().spawn_scoped(scope, move || abandoned(cluster, position)).unwrap();
                }
            }
        });
    });
}

/// `second` is rendered from the UID of `first`, and holds a generated password that `first` holds too.
fn staged(position: usize) -> usize {
    let site = Site::new(support::kubernetes());
    site.write(
        "app/component.yaml",
        "vars: {password: {generate: {}}}
tasks:
  first: {apply: first.yaml.j2}
  made: {read: {apiVersion: v1, kind: ConfigMap, name: first}}
  second: {apply: second.yaml.j2}
  gone: {absent: {apiVersion: v1, kind: ConfigMap, name: old}, needs: [second]}
  added: {json_patch: {apiVersion: v1, kind: ConfigMap, name: theirs, operations: [{op: add, path: /metadata/finalizers/-, value: a.example/ours}]}}",
    );
    site.create("configmaps", config("old", ""));
    site.create("configmaps", with(config("theirs", ""), json!({"metadata": {"finalizers": ["a.example/theirs"]}})));
    site.write(
        "app/first.yaml.j2",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {value: '{{ password }}'} }",
    );
    site.write("app/second.yaml.j2", "{apiVersion: v1, kind: ConfigMap, metadata: {name: second}, data: {value: '{{ password }} {{ tasks.made.object.metadata.uid }}'} }");
    let writes = run_until(&site, "install", position);
    let written_before = site.value("first");
    if writes == position {
        run_in_turn(&site, "install --prune", |_| ()).succeeds();
    }

    let (password, uid) = (site.value("first").unwrap(), site.get("configmaps/first")["metadata"]["uid"].clone());
    assert!(written_before.is_none_or(|before| before == password), "the password was made twice");
    assert_eq!(site.get("configmaps/theirs")["metadata"]["finalizers"], json!(["a.example/theirs", "a.example/ours"]));
    site.assert_lacks(&["configmaps/old"]);
    assert_eq!(site.value("second").unwrap(), format!("{password} {}", uid.as_str().unwrap()));
    site.proxy.clear();
    run_in_turn(&site, "install --prune", |_| ()).succeeds();
    assert!(site.proxy.writes().is_empty(), "{:?}", site.proxy.writes());
    let head = site.head();
    assert!(head["lock"].is_null() && head["revisions"].as_array().unwrap().last().unwrap()["state"] == "succeeded");
    writes
}

#[test]
fn killed_after_any_write_of_two_stages_the_next_run_converges() {
    let writes = staged(NEVER);
    assert!(writes > 10, "{writes}");
    thread::scope(|scope| {
        for position in 1..=writes {
            thread::Builder::new()
                .name(format!("write {position}"))
                .spawn_scoped(scope, move || staged(position))
                .unwrap();
        }
    });
}
