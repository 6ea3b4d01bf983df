//! Which clusters are at work when: `parallel`, `max_failures`, dead clusters, shards, and runs that are killed.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::*;
use crate::support::{Action, eventually};

#[test]
fn parallel_is_reached_and_never_exceeded() {
    let names = ["a", "b", "c", "d", "e"];
    let fleet = Fleet::new(&names);
    fleet.describe("parallel: 2", &names.map(|name| (name, "")));
    let writers = Arc::new(Mutex::new(Vec::new()));
    for name in names {
        let writers = writers.clone();
        fleet.proxy(name).on_request(move |request| {
            if request.is_write() {
                writers.lock().unwrap().push(name);
                eventually("a second cluster writes", || BTreeSet::from_iter(&*writers.lock().unwrap()).len() > 1);
            }
            Action::Pass
        });
    }
    assert_eq!(fleet.fleet("install --json").succeeds().count("created"), 5);
    let writers = writers.lock().unwrap();
    let at_work =
        |at: usize| names.iter().filter(|name| writers[..=at].contains(name) && writers[at..].contains(name)).count();
    assert_eq!((0..writers.len()).map(at_work).max(), Some(2), "{writers:?}");
}

#[test]
fn a_dead_cluster_delays_no_other_and_counts_as_a_failure() {
    let fleet = Fleet::new(&["dead", "well", "after"]);
    let clusters = [("dead", ""), ("well", ""), ("after", "needs: dead")];
    fleet.describe("parallel: 1\nmax_failures: 1", &clusters);
    let dead = fleet.proxy("dead");
    for command in ["install", "status"] {
        // A load balancer with nothing behind it, which is given a minute.
        dead.on_request(|_| Action::refuse(503, "no healthy upstream"));
        let mut running = fleet.spawn(&format!("{command} --json --fleet fleet.yaml"));
        running.wait_until_it_says(r#""cluster":"well","event":"cluster_finished","outcome":"done""#);
        running.output().never_says("unreachable");
        dead.on_request(|_| Action::refuse(400, "gone for good"));
        let after = if command == "install" { "blocked" } else { "done" };
        assert_outcomes(&running.wait().exits(1), json!({"dead": "unreachable", "well": "done", "after": after}));
    }
    assert_eq!(fleet.written(), ["well"]);
    let output = fleet.fleet("install --json --clusters after").exits(1);
    assert_eq!(result_of(&output, "after")["hold"]["state"], "unreadable");

    fleet.declare("two", "");
    fleet.describe("parallel: 1", &clusters);
    assert_outcomes(
        &fleet.fleet("install --json").exits(1),
        json!({"dead": "unreachable", "well": "skipped", "after": "blocked"}),
    );
    assert_eq!(fleet.written(), [""; 0]);

    // Its input is checked all the same.
    fleet.describe("max_failures: 1", &[("well", ""), ("dead", "vars: {shop: {valeu: 1}}")]);
    fleet.fleet("install").exits(2).says("cluster dead").says("did you mean `value`?");
    assert_eq!(fleet.written(), [""; 0]);
}

#[test]
fn two_shards_together_do_each_cluster_once_and_wait_for_each_other() {
    // By their names, `a` and `b` fall in the first of two shards. That must not change between releases.
    let fleet = Fleet::new(&["a", "d", "b", "e"]);
    fleet.describe("", &[("a", ""), ("d", "needs: a"), ("b", "needs: d"), ("e", "")]);
    let mut second = fleet.spawn("install --json --fleet fleet.yaml --shard 1/2");
    second.wait_until_it_says(r#""cluster":"d","event":"cluster_waiting""#);
    assert!(fleet.proxy("d").writes().is_empty());
    let first = fleet.run("install --json --fleet fleet.yaml --shard 0/2").succeeds();
    assert_outcomes(&first, json!({"a": "done", "b": "done"}));
    assert_outcomes(&second.wait().succeeds(), json!({"d": "done", "e": "done"}));
    for (name, site) in &fleet.sites {
        let writes = site.proxy.writes();
        assert_eq!(writes.iter().filter(|request| request.path == fleet.config_map(name)).count(), 1, "{name}");
    }

    // A shard whose fellow never comes gives up.
    fleet.declare("two", "");
    let output = fleet.fleet("install --json --shard 1/2 --timeout 500ms").exits(1);
    assert_outcomes(&output, json!({"d": "blocked", "e": "done"}));
}

impl Fleet {
    /// Runs an install, which is killed once its write number `position` has landed. Returns whether it came to that.
    fn install_until(&self, position: usize) -> bool {
        let (count, kill) = (Arc::new(AtomicUsize::new(0)), Arc::new(OnceLock::<Box<dyn Fn() + Send + Sync>>::new()));
        for site in self.sites.values() {
            let (count, kill) = (count.clone(), kill.clone());
            site.proxy.on_request(move |request| {
                // A chunk changes nothing until a head names it.
                if !request.is_write() || request.method == "DELETE" || request.json()["data"]["chunk"].is_string() {
                    return Action::Pass;
                }
                let kill = kill.clone();
                match count.fetch_add(1, Ordering::SeqCst) + 1 {
                    number if number < position => Action::Pass,
                    number if number == position => Action::after(move || kill.wait()()),
                    _ => Action::Stall,
                }
            });
        }
        let running = self.spawn("install --fleet fleet.yaml");
        let _ = kill.set(Box::new(running.signaller("KILL")));
        let output = running.wait();
        self.sites.values().for_each(|site| site.proxy.pass_all());
        assert!(matches!(output.code, None | Some(0)), "{output}");
        output.code.is_none()
    }

    /// Spares the next run the wait for a silent holder, which `recovery` tests.
    fn expire_lock(&self, name: &str) {
        let url = self.of_record(name, "secrets");
        let mut head = self.head(name);
        head["lock"] = Value::Null;
        self.server(name).merge_patch(&url, json!({"data": {"head": BASE64_STANDARD.encode(head.to_string())}}));
    }
}

#[test]
fn a_run_that_is_killed_after_any_write_is_finished_by_the_next() {
    let fleet = Fleet::new(&["staging", "prod"]);
    fleet.describe("", &[("staging", ""), ("prod", "needs: staging")]);
    fleet.fleet("install").succeeds();
    for position in 1.. {
        let value = format!("version {position}");
        fleet.declare(&value, "");
        if !fleet.install_until(position) {
            // Of each cluster: the lock, the withdrawal, the object, the attestation and the release.
            assert!(position > 10, "only {position} writes");
            break;
        }
        fleet.expire_lock("staging");
        fleet.expire_lock("prod");
        if fleet.value("staging") != value {
            assert_outcomes(&fleet.fleet("install --json --clusters prod"), json!({"prod": "blocked"}));
            assert_ne!(fleet.value("prod"), value);
        }
        fleet.fleet("install").succeeds();
        assert_eq!([fleet.value("staging"), fleet.value("prod")], [value.as_str(); 2], "after write {position}");
        for name in ["staging", "prod"] {
            let live = fleet.server(name).get(&fleet.of_record(name, "configmaps"));
            assert!(
                live["data"]["attestation"].as_str().unwrap().contains("succeeded"),
                "after write {position}: {live}"
            );
        }
    }
    fleet.fleet("status --check").succeeds();
}
