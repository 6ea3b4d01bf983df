//! Runs against a server, or a network, that misbehaves.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use fitout::Platform;
use serde_json::{Value, json};
use tokio::signal::unix;

use crate::support::{Action, Cluster, Output, Project, Proxy, Request, eventually, kubernetes, openshift3};

const STAGE: &str = "sandbox.fitout.dev/stage";

pub fn shop<'a>(project: &'a Project, manifests: &str) -> &'a Project {
    project.write("inventory.yaml", "components: {shop: {source: shop.yaml, namespace: @NS@}}");
    project.write("shop.yaml", manifests)
}

/// One that `hangs` is ready only after [`release_pods`].
pub fn deployment(name: &str, hangs: bool) -> String {
    let annotations = if hangs { json!({STAGE: "hang"}) } else { json!({}) };
    let template = json!({
        "metadata": {"labels": {"app": name}, "annotations": annotations},
        "spec": {"containers": [{"name": "app", "image": "app:1"}]},
    });
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    format!(
        "---\n{}\n",
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
    )
}

pub fn release_pods(cluster: &Cluster, project: &Project, count: usize) {
    let pods = project.expand("/api/v1/namespaces/@NS@/pods");
    eventually("the pods exist", || cluster.list(&pods).len() >= count);
    for pod in cluster.list(&pods) {
        let path = format!("{pods}/{}", pod["metadata"]["name"].as_str().unwrap());
        cluster.merge_patch(&path, json!({"metadata": {"annotations": {STAGE: null}}}));
    }
}

fn config_maps(count: usize) -> String {
    (0..count).map(|n| format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: map-{n}}}}}\n")).collect()
}

fn writes_config_map(request: &Request) -> bool {
    request.is_write() && request.path.contains("/configmaps")
}

fn counts(output: &Output) -> [u64; 6] {
    ["created", "updated", "unchanged", "deleted", "failed", "blocked"].map(|name| output.count(name))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Dropped,
    ReplyLost,
    Throttled,
    LeaderChanged,
    Unavailable,
    Stalled,
    WatchCut,
    WatchEnded,
    WatchExpired,
}

impl Fault {
    const OF_REQUESTS: [Self; 6] =
        [Self::Dropped, Self::ReplyLost, Self::Throttled, Self::LeaderChanged, Self::Unavailable, Self::Stalled];
    const OF_WATCHES: [Self; 3] = [Self::WatchCut, Self::WatchEnded, Self::WatchExpired];

    fn action(self) -> Action {
        let soon = Duration::from_millis(100);
        match self {
            Self::Dropped => Action::DropBefore,
            Self::ReplyLost => Action::DropAfter,
            Self::Throttled => Action::Refuse { code: 429, message: "too many requests".into(), retry_after: Some(1) },
            Self::LeaderChanged => Action::refuse(500, "etcdserver: leader changed"),
            Self::Unavailable => Action::refuse(503, "the server is currently unable to handle the request"),
            Self::Stalled => Action::Stall,
            Self::WatchCut => Action::CutWatch(soon),
            Self::WatchEnded => Action::EndWatch(soon),
            Self::WatchExpired => Action::ExpireWatch(soon),
        }
    }
}

/// How one command ended, and what it left, without what differs between installations.
#[derive(Debug, PartialEq)]
struct Stage {
    counts: [u64; 6],
    contents: String,
}

const COMPONENT: &str = "
tasks:
  objects: {apply: objects.yaml}
  label: {patch: patch.yaml}
  config: {merge_config: {configmap: theirs, namespace: @NS@, key: config.yaml, values: {ours: @VERSION@}}}
  new-config: {merge_config: {configmap: absent, namespace: @NS@, key: config.yaml, values: {ours: @VERSION@}}}
";

const OBJECTS: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {key-@VERSION@: a}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: only-@VERSION@}}
---
{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: password-@VERSION@}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: @ID@}}
---
{apiVersion: @ID@.example/v1, kind: Widget, metadata: {name: widget}, spec: {size: @VERSION@}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.@ID@.example}
spec:
  group: @ID@.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
";

/// Installs, upgrades and uninstalls.
fn life(cluster: &Cluster, proxy: &Proxy) -> Vec<Stage> {
    let project = Project::through(proxy);
    cluster.create_namespace(&project.namespace());
    let theirs =
        json!({"metadata": {"name": "theirs", "labels": {"tier": "old"}}, "data": {"config.yaml": "theirs: 1\n"}});
    cluster.create(&project.expand("/api/v1/namespaces/@NS@/configmaps"), theirs);
    project.write("inventory.yaml", "components: {shop: {source: shop, namespace: @NS@}}");
    let patch =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: @NS@, labels: {tier: v@VERSION@}}}";
    let objects = OBJECTS.to_owned() + &deployment("web", false).replace("app:1", "app:@VERSION@");
    let stage = |(version, command): (&str, &str)| {
        for (name, text) in [("component.yaml", COMPONENT), ("objects.yaml", &objects), ("patch.yaml", patch)] {
            project.write(&format!("shop/{name}"), text.replace("@VERSION@", version));
        }
        let output = project.run(&format!("{command} --json --timeout 60s")).succeeds();
        Stage { counts: counts(&output), contents: contents(cluster, &project) }
    };
    [("1", "install"), ("2", "install --prune"), ("2", "uninstall --yes")].map(stage).into()
}

fn contents(cluster: &Cluster, project: &Project) -> String {
    let paths = [
        "/api/v1/namespaces/@NS@/configmaps",
        "/api/v1/namespaces/@NS@/secrets?fieldSelector=type%3DOpaque",
        "/apis/apps/v1/namespaces/@NS@/deployments",
        "/apis/@ID@.example/v1/namespaces/@NS@/widgets",
        "/apis/rbac.authorization.k8s.io/v1/clusterroles?fieldSelector=metadata.name%3D@ID@",
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?fieldSelector=metadata.name%3Dwidgets.@ID@.example",
    ];
    let items = |path| cluster.try_get(&project.expand(path)).and_then(|list| list["items"].as_array().cloned());
    let describe = |object: Value| {
        let Value::Object(mut fields) = object.clone() else { unreachable!() };
        fields.retain(|name, _| !["metadata", "status"].contains(&name.as_str()));
        let metadata = ["name", "labels", "generation"].map(|name| &object["metadata"][name]);
        format!("{}\n", json!([metadata, fields, object["status"]["availableReplicas"]]))
    };
    let objects = paths.into_iter().filter_map(items).flatten();
    let text: String =
        objects.filter(|object| object["metadata"]["name"] != "kube-root-ca.crt").map(describe).collect();
    let record = items("/api/v1/namespaces/@ID@-record/secrets?fieldSelector=type%3Dfitout.dev/record").unwrap();
    format!("{text}{} Secrets of the record", record.len()).replace(project.id(), "ID")
}

#[test]
fn with_one_request_in_ten_failing_twenty_seeded_lives_end_as_clean_ones() {
    let tally = Arc::new(Mutex::new(BTreeMap::<Option<Fault>, usize>::new()));
    let faulty = |cluster, seed| {
        let (proxy, tally, mut random) = (Proxy::new(cluster), tally.clone(), fastrand::Rng::with_seed(seed));
        proxy.on_request(move |request| {
            // Watches are few, so more of them must fail.
            let fault = match random.u8(..10) {
                0 => random.choice(Fault::OF_REQUESTS),
                1..5 if request.is_watch() => random.choice(Fault::OF_WATCHES),
                _ => None,
            };
            *tally.lock().unwrap().entry(fault).or_default() += 1;
            fault.map_or(Action::Pass, Fault::action)
        });
        life(cluster, &proxy)
    };
    thread::scope(|scope| {
        for (cluster, seeds) in [(kubernetes(), 0..14), (openshift3(), 14..20)] {
            scope.spawn(move || {
                let (clean, seeds) = (life(cluster, &Proxy::new(cluster)), Vec::from_iter(seeds));
                assert_eq!(clean.iter().map(|stage| stage.counts[3]).collect::<Vec<_>>(), [0, 1, 8], "{clean:#?}");
                thread::scope(|scope| {
                    for pair in seeds.chunks(2) {
                        scope.spawn(|| {
                            pair.iter().for_each(|seed| assert_eq!(faulty(cluster, *seed), clean, "seed {seed}"))
                        });
                    }
                });
            });
        }
    });
    let tally = tally.lock().unwrap();
    println!("requests by fault: {tally:?}");
    assert_eq!(tally.len(), 1 + Fault::OF_REQUESTS.len() + Fault::OF_WATCHES.len());
    assert!(tally.values().all(|count| *count > 0), "{tally:?}");
}

#[test]
fn the_reply_to_every_write_may_be_lost() {
    let lose_each_once = |cluster| {
        let (proxy, mut seen) = (Proxy::new(cluster), HashSet::new());
        let clean = life(cluster, &proxy);
        // A renewal of the lock is a new write each time, and so is a write after a fresh read.
        proxy.on_request(move |request| {
            if request.is_write() && seen.insert((request.path.clone(), request.body.clone())) {
                Action::DropAfter
            } else {
                Action::Pass
            }
        });
        assert_eq!(life(cluster, &proxy), clean);
        assert!(proxy.faults() > 10, "{}", proxy.faults());
    };
    thread::scope(|scope| {
        scope.spawn(|| lose_each_once(kubernetes()));
        scope.spawn(|| lose_each_once(openshift3()));
    });
}

#[test]
fn retry_after_is_obeyed_and_a_slow_reply_is_given_longer() {
    let proxy = Proxy::new(kubernetes());
    let (project, times) = (Project::through(&proxy), Arc::new(Mutex::new(Vec::new())));
    let log = times.clone();
    proxy.on_request(move |request| {
        let mut log = log.lock().unwrap();
        log.extend(writes_config_map(request).then(Instant::now));
        match log.len() {
            _ if !writes_config_map(request) => Action::Pass,
            1 => Action::Refuse { code: 429, message: "too many requests".into(), retry_after: Some(2) },
            // Longer than the first deadline, every time.
            _ => Action::Delay(Duration::from_millis(2500)),
        }
    });
    assert_eq!(shop(&project, &config_maps(1)).run("install --json --timeout 20s").succeeds().count("created"), 2);
    let times = times.lock().unwrap();
    assert!(times.len() >= 2 && times[1] - times[0] >= Duration::from_secs(2), "{times:?}");
}

#[test]
fn a_run_whose_every_write_outlasts_its_lease_ends_and_says_why() {
    let proxy = Proxy::new(kubernetes());
    let project = Project::through(&proxy);
    kubernetes().create_namespace(&project.record_namespace());
    proxy.on_request(|request| if request.is_write() { Action::Delay(Duration::from_secs(10)) } else { Action::Pass });
    shop(&project, &config_maps(1)).run("install --timeout 18s").exits(1).says("slow admission webhook");
    let writes = proxy.writes();
    assert!(writes.iter().all(|request| request.path.contains("-record/secrets")), "{writes:?}");
    assert!(writes.iter().filter(|request| request.method == "PUT").count() <= 3, "{writes:?}");
}

#[test]
fn a_request_that_always_fails_spoils_only_its_own_step() {
    let proxy = Proxy::new(kubernetes());
    let project = Project::through(&proxy);
    proxy.on_request(
        |request| if request.path.ends_with("/map-0") { Fault::LeaderChanged.action() } else { Action::Pass },
    );
    let output = shop(&project, &config_maps(3)).run("install --json --timeout 10s").exits(1).says("leader changed");
    assert_eq!(counts(&output.never_says("did not answer")), [3, 0, 0, 0, 1, 0]);
    // With no lock to renew, nothing else shows that the server is there.
    project.run("plan --timeout 10s").says("leader changed").never_says("did not answer");
    proxy.pass_all();
    assert_eq!(project.run("install --json").succeeds().never_says("waiting for the lock").count("created"), 1);
}

#[test]
fn a_server_that_stays_away_gives_one_failure_and_the_next_run_converges() {
    let stays_away = |fault: Fault| {
        let proxy = Proxy::new(kubernetes());
        let (project, mut written) = (Project::through(&proxy), 0);
        proxy.on_request(move |request| {
            written += usize::from(writes_config_map(request));
            if written > 5 { fault.action() } else { Action::Pass }
        });
        let output = shop(&project, &config_maps(40)).run("install --json --timeout 10s --concurrency 4").exits(1);
        let failures = output.events().iter().filter(|event| event.to_string().contains("did not answer for")).count();
        assert_eq!((failures, output.count("failed"), output.events_of("error").len()), (1, 1, 0), "{output}");
        output.says("run again");
        proxy.pass_all();
        let output = project.run("install --json").succeeds();
        assert_eq!(counts(&output)[..3].iter().sum::<u64>(), 41, "{output}");
        project.run("status --check").succeeds();
    };
    thread::scope(|scope| {
        for fault in [Fault::Dropped, Fault::Unavailable, Fault::Stalled] {
            scope.spawn(move || stays_away(fault));
        }
    });
}

#[test]
fn a_run_outlasts_a_restart_of_the_server_and_ignores_a_dead_api() {
    let cluster = Cluster::private(Platform::Kubernetes);
    let project = Project::on(&cluster);
    let manifests = config_maps(150) + &deployment("web", true);
    let mut run = shop(&project, &manifests).spawn("install --json --concurrency 1");
    run.wait_until_it_says("\"outcome\":\"created\"");
    run.signal("STOP");
    cluster.stop_api_server();
    run.signal("CONT");
    cluster.restart_api_server();
    release_pods(&cluster, &project, 1);
    assert_eq!(counts(&run.wait().succeeds()), [152, 0, 0, 0, 0, 0]);

    let spec = json!({
        "group": "dead.example", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "absent"},
    });
    let services = "/apis/apiregistration.k8s.io/v1/apiservices";
    cluster.create(services, json!({"metadata": {"name": "v1.dead.example"}, "spec": spec}));
    eventually("the API is dead", || cluster.request("GET", "/apis/dead.example/v1", &[], None).code == 503);
    let output =
        shop(&project, &(manifests + "---\n{apiVersion: v1, kind: Secret, metadata: {name: a}}")).run("install --json");
    assert_eq!(counts(&output.succeeds().never_says("dead.example")), [1, 0, 152, 0, 0, 0]);
}

#[test]
fn a_dead_api_costs_an_old_server_a_few_requests() {
    for code in [503, 401] {
        let proxy = Proxy::new(openshift3());
        let is_dead = |request: &Request| request.path.starts_with("/apis/scheduling.k8s.io/v1beta1");
        proxy.on_request(
            move |request| if is_dead(request) { Action::refuse(code, "its backend is down") } else { Action::Pass },
        );
        shop(&Project::through(&proxy), &config_maps(1)).run("install").succeeds();
        let asked = proxy.requests().into_iter().filter(is_dead).count();
        assert!((1..=6).contains(&asked), "{asked} requests");
    }
}

/// Under `nohup`, fitout would inherit that a hangup is ignored. A handler is not inherited, so this sets one.
fn stopping_signals() -> [&'static str; 3] {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    drop(runtime.block_on(async { unix::signal(unix::SignalKind::hangup()) }).unwrap());
    ["INT", "TERM", "HUP"]
}

#[test]
fn a_signal_before_the_first_write_leaves_nothing() {
    for signal in stopping_signals() {
        let proxy = Proxy::new(kubernetes());
        let project = Project::through(&proxy);
        let is_preflight = |request: &Request| request.path.ends_with("/selfsubjectaccessreviews");
        proxy.on_request(move |request| if is_preflight(request) { Action::Stall } else { Action::Pass });
        let run = shop(&project, &config_maps(1)).spawn("install --json");
        eventually("preflight has begun", || proxy.requests().iter().any(is_preflight));
        run.signal(signal);
        assert_eq!(run.wait().exits(130).summary()["result"], "interrupted");
        assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
    }
}

#[test]
fn a_signal_among_the_writes_drains_records_and_unlocks() {
    for signal in stopping_signals() {
        let proxy = Proxy::new(kubernetes());
        let (project, held) = (Project::through(&proxy), Arc::new(Mutex::new(())));
        let (gate, written, hold) = (held.clone(), Arc::new(AtomicUsize::new(0)), held.lock().unwrap());
        let count = written.clone();
        proxy.on_request(move |request| {
            let gate = gate.clone();
            if writes_config_map(request) && count.fetch_add(1, Ordering::SeqCst) >= 5 {
                Action::after(move || drop(gate.lock()))
            } else {
                Action::Pass
            }
        });
        let mut run = shop(&project, &config_maps(30)).spawn("install --json --concurrency 3");
        eventually("three writes are in flight", || written.load(Ordering::SeqCst) == 8);
        run.signal(signal);
        run.wait_until_it_says("stopping");
        // A lost terminal can send more than one.
        run.signal("HUP");
        drop(hold);
        assert_eq!(counts(&run.wait().exits(130)), [1 + 8, 0, 0, 0, 0, 0]);
        assert_eq!(written.load(Ordering::SeqCst), 8);

        project.run("history").succeeds().says("interrupted");
        let output = project.run("install --json").succeeds().never_says("waiting for the lock");
        assert_eq!(counts(&output), [22, 0, 9, 0, 0, 0]);
    }
}

#[test]
fn a_signal_ends_a_wait_and_a_stalled_write_and_a_second_one_ends_all() {
    let proxy = Proxy::new(kubernetes());
    let project = Project::through(&proxy);
    proxy.on_request(|request| if writes_config_map(request) { Action::Stall } else { Action::Pass });
    let mut run = shop(&project, &(config_maps(1) + &deployment("web", true))).spawn("install --json");
    run.wait_until_it_says("\"waiting\"");
    eventually("the write has stalled", || proxy.faults() > 0);
    run.signal("INT");
    assert_eq!(run.wait().exits(130).count("failed"), 0);

    let mut run = project.spawn("install --json");
    run.wait_until_it_says("\"waiting\"");
    proxy.on_request(|_| Action::Stall);
    run.signal("INT");
    run.wait_until_it_says("stopping");
    run.signal("INT");
    run.wait().exits(130).never_says("waiting for the lock").never_says("\"summary\"");
}

#[test]
fn many_waiting_deployments_share_one_watch() {
    let proxy = Proxy::new(kubernetes());
    let project = Project::through(&proxy);
    let manifests: String = (0..12).map(|n| deployment(&format!("web-{n}"), true)).collect();
    let run = shop(&project, &manifests).spawn("install --json");
    release_pods(kubernetes(), &project, 12);
    assert_eq!(run.wait().succeeds().count("created"), 13);
    let watches: Vec<_> = proxy.requests().into_iter().filter(Request::is_watch).collect();
    assert_eq!(watches.len(), 1, "{watches:?}");
}

#[test]
fn a_watch_that_ends_is_opened_again() {
    let proxy = Proxy::new(kubernetes());
    let project = Project::through(&proxy);
    let mut faults = Fault::OF_WATCHES.into_iter().chain([Fault::Throttled, Fault::Dropped, Fault::Stalled]);
    proxy.on_request(move |request| match request.method.as_str() {
        _ if request.is_watch() => faults.next().map_or(Action::Pass, Fault::action),
        // Only the watch can bring the news.
        "GET" if request.path.ends_with("/deployments/web") => Action::refuse(410, "ask the watch"),
        _ => Action::Pass,
    });
    let mut run = shop(&project, &deployment("web", true)).spawn("install --timeout 60s");
    let watches = || proxy.requests().iter().filter(|request| request.is_watch()).count();
    eventually("six watches have failed", || !run.is_running() || watches() > 6);
    release_pods(kubernetes(), &project, 1);
    run.wait().succeeds();
}

#[test]
fn an_account_that_may_not_watch_still_finishes() {
    let proxy = Proxy::new(kubernetes());
    let (project, rbac) = (Project::through(&proxy), "/apis/rbac.authorization.k8s.io/v1");
    let (name, verbs) = (json!({"name": project.id()}), ["get", "list", "create", "update", "patch", "delete"]);
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]);
    kubernetes().create(&format!("{rbac}/clusterroles"), json!({"metadata": name, "rules": rules}));
    let (role, user) =
        (json!({"kind": "ClusterRole", "name": project.id()}), json!({"kind": "User", "name": project.id()}));
    kubernetes()
        .create(&format!("{rbac}/clusterrolebindings"), json!({"metadata": name, "roleRef": role, "subjects": [user]}));
    eventually("the binding is in force", || {
        kubernetes().request("GET", "/api/v1/nodes", &[("impersonate-user", project.id())], None).code == 200
    });

    let mut run = shop(&project, &deployment("web", true)).spawn("install --as @ID@");
    let watches = || proxy.requests().iter().filter(|request| request.is_watch()).count();
    // Of the cluster, of the namespace, and by name.
    eventually("every watch has been refused", || !run.is_running() || watches() >= 3);
    release_pods(kubernetes(), &project, 1);
    run.wait().succeeds();
    assert_eq!(watches(), 3);
}
