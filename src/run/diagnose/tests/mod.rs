//! The reasoning, on what a real node produced.

mod recording;

use std::time::Duration;

use serde_json::{Value, json};

use self::recording::Recording;
use super::chain::{Depth, Subject};
use super::evidence::Query;
use super::fault::{Attempt, Fault, GRACE, Outlook};
use super::rollout::{self, Probation};
use crate::kube::readiness::{self, Verdict};
use crate::model::{API_EXTENSIONS, CORE, Cause, Key, Until};

const AT_ONCE: Outlook = Outlook::Lasting(Duration::ZERO);

fn kinds(fault: &Fault) -> String {
    fault.chain.iter().map(|link| link.key().kind.as_str()).collect::<Vec<_>>().join(" > ")
}

fn first_fault(recording: &Recording) -> Fault {
    recording.fault_of(&recording.objects[0], Depth::Final).unwrap()
}

fn container_status(status: Value) -> Value {
    let mut whole = json!({"name": "app", "ready": false, "restartCount": 0});
    json_patch::merge(&mut whole, &status);
    json!({"status": {"containerStatuses": [whole]}})
}

#[test]
#[rustfmt::skip]
fn each_failure_is_traced_to_its_root() {
    use Cause::*;
    let (soon, maybe) = (Outlook::Lasting(GRACE), Outlook::MayHeal);
    for (name, cause, chain, words, outlook) in [
        ("account", Missing, "Job", r#"serviceaccount "absent" not found"#, maybe),
        ("class", Missing, "Deployment > Pod > PersistentVolumeClaim", r#""gp9" not found"#, soon),
        ("cpu", Unschedulable, "Deployment > Pod", "1 Insufficient cpu", maybe),
        ("crash", Crash, "Deployment > Pod", "container app exited with 3", maybe),
        ("image", ImagePull, "StatefulSet > Pod", "lookup example.com", Outlook::Lasting(Duration::from_secs(30))),
        ("init", Crash, "Deployment > Pod", "container migrate exited with 1", AT_ONCE),
        ("key", Configuration, "Deployment > Pod", "couldn't find key url in ConfigMap key/settings", soon),
        ("memory", OutOfMemory, "Deployment > Pod", "OOMKilled at its limit of", maybe),
        ("no-claim", Missing, "Deployment > Pod", r#"persistentvolumeclaim "data" not found"#, soon),
        ("no-class", Storage, "StatefulSet > Pod > PersistentVolumeClaim", "no storage class is set", maybe),
        ("policy", Admission, "StatefulSet", "every pod needs a team label", AT_ONCE),
        ("probe", Probe, "Deployment > Pod", "Readiness probe failed: HTTP probe failed with statuscode: 404", maybe),
        ("quota", Quota, "Deployment", "no pod can be made: exceeded quota: small", AT_ONCE),
        ("secret", Missing, "Deployment > Pod", r#"secret "absent" not found"#, soon),
        ("security", PodSecurity, "DaemonSet", r#"no pod can be made: violates PodSecurity "restricted"#, AT_ONCE),
    ] {
        let fault = first_fault(&Recording::of(name));
        assert_eq!((fault.cause, kinds(&fault).as_str(), fault.outlook), (cause, chain, outlook), "{name}");
        assert!(fault.message.contains(words), "{name}: {}", fault.message);
    }
}

/// These were not staged on the real node: each is a recording with the field changed that the kubelet would set.
#[test]
fn faults_of_a_volume_a_runtime_or_a_node_have_causes_of_their_own() {
    let waiting = |reason| container_status(json!({"state": {"waiting": {"reason": reason, "message": "it failed"}}}));
    let evicted = json!({"status": {"phase": "Failed", "reason": "Evicted", "message": "low on memory"}});
    let down = json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"},
        "status": {"conditions": [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]},
    });
    let pending = || Recording::of("secret");
    let without_events = || pending().change("Event", json!({"involvedObject": {"uid": "earlier"}}));
    for (recording, cause, words) in [
        (pending().change("Event", json!({"message": "mount failed: exit status 32"})), Cause::Mount, "status 32"),
        (pending().change("Pod", waiting("CreateContainerError")), Cause::Start, "CreateContainerError: it failed"),
        (pending().change("Pod", evicted), Cause::Evicted, "low on memory"),
        (without_events().with(down), Cause::NodeDown, "its node node is down"),
    ] {
        let fault = first_fault(&recording);
        assert_eq!(fault.cause, cause, "{}", fault.message);
        assert!(fault.message.contains(words), "{}", fault.message);
    }

    let (key, message) = (Key::new(CORE, "ConfigMap", "a", "b"), r#"Post "https://hooks.example.com/": no such host"#);
    let fault = pending().trace(Subject::Webhook { key: &key, message }, Depth::Final).0.unwrap();
    assert_eq!((fault.cause, fault.message.as_str()), (Cause::Unreachable, message));
}

#[test]
fn a_claim_names_the_provisioner_that_it_waits_for() {
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "csi"}});
    let fault = first_fault(&Recording::of("provisioner").with(class));
    assert_eq!(fault.cause, Cause::Storage);
    assert!(fault.message.contains("external provisioner 'csi.example.com'"), "{}", fault.message);
}

#[test]
fn the_log_is_that_of_the_run_that_failed() {
    for (name, container, code, attempt) in [
        ("crash", "app", Some(3), Attempt::Latest),
        ("init", "migrate", Some(1), Attempt::Latest),
        ("memory", "app", Some(137), Attempt::Previous),
        ("probe", "app", None, Attempt::Latest),
    ] {
        let found = first_fault(&Recording::of(name)).container.unwrap();
        assert_eq!((found.name.as_str(), found.exit_code, found.log), (container, code, Some(attempt)), "{name}");
    }
}

#[test]
fn a_pod_that_is_starting_costs_no_read_of_events() {
    let recording = Recording::of("starting");
    let live = recording.get("Deployment");
    let (fault, asked) = recording.trace(Subject::Object { key: &Key::of(live), live: Some(live) }, Depth::Glance);
    assert!(fault.is_none() && matches!(asked[..], [Query::List { kind: "Pod", .. }]), "{fault:?} {asked:?}");
}

#[test]
fn events_of_an_earlier_object_or_rollout_are_ignored() {
    let replaced = Recording::of("secret").change("Event", json!({"involvedObject": {"uid": "earlier"}}));
    assert_eq!(first_fault(&replaced).cause, Cause::Unknown);

    let changed =
        json!({"metadata": {"managedFields": [{"time": "2026-12-27T07:31:00Z", "fieldsV1": {"f:spec": {}}}]}});
    let rolled = Recording::of("policy").change("StatefulSet", changed);
    assert!(rolled.fault_of(rolled.get("StatefulSet"), Depth::Final).is_none());

    let outdated = Recording::of("probe")
        .change("Pod", json!({"metadata": {"ownerReferences": [{"name": "web-94695bfcb", "uid": "earlier"}]}}));
    assert!(outdated.fault_of(outdated.get("Deployment"), Depth::Thorough).is_none());
}

#[test]
fn what_an_operator_should_do_leads_to_its_crash() {
    let recording = Recording::of("crash");
    let crd = Key::new(API_EXTENSIONS, "CustomResourceDefinition", "", "databases.example.com");
    let map = Key::new(CORE, "ConfigMap", "webhook", "a");
    let message = r#"failed calling webhook "guard.example.com": Post "https://operator.crash.svc:443/?timeout=2s""#;
    let refused = &recording.objects[1];
    for (subject, chain) in [
        (Subject::Object { key: &crd, live: None }, "CustomResourceDefinition > Deployment > Pod"),
        (Subject::Webhook { key: &map, message }, "ConfigMap > Service > Deployment > Pod"),
        (Subject::Object { key: &Key::of(refused), live: Some(refused) }, "Deployment > Service > Deployment > Pod"),
    ] {
        let fault = recording.trace(subject, Depth::Final).0.unwrap();
        assert_eq!((fault.cause, kinds(&fault).as_str()), (Cause::Crash, chain));
    }
}

#[test]
fn a_custom_resource_is_followed_through_what_it_owns() {
    let metadata = json!({"name": "db", "namespace": "class", "uid": "db"});
    let database = json!({"apiVersion": "x.example/v1", "kind": "Database", "metadata": metadata});
    let owned = json!({"metadata": {"ownerReferences": [{"uid": "db"}]}});
    let recording = Recording::of("class").change("Deployment", owned).with(database);
    let fault = recording.fault_of(recording.get("Database"), Depth::Final).unwrap();
    assert_eq!(kinds(&fault), "Database > Deployment > Pod > PersistentVolumeClaim");
    assert_eq!(fault.object.to_string(), "StorageClass/gp9");
}

#[test]
fn a_missing_secret_is_followed_to_the_resource_that_should_make_it() {
    let status = json!({"conditions": [{"type": "Ready", "status": "False", "message": "the issuer is not ready"}]});
    let metadata = json!({"name": "web", "namespace": "secret"});
    let certificate = json!({"apiVersion": "x.example/v1", "kind": "Certificate", "metadata": metadata, "spec": {"secretName": "absent"}, "status": status});
    let fault = first_fault(&Recording::of("secret").with(certificate));
    assert_eq!(kinds(&fault), "Deployment > Pod > Secret > Certificate");
    assert!(fault.message.contains("the issuer is not ready"), "{}", fault.message);
}

#[test]
fn a_container_without_a_probe_must_stay_up() {
    let mut recording = Recording::of("flicker");
    recording.now = "2026-12-27T07:50:26Z".parse().unwrap();
    let live = recording.get("Deployment");
    assert_eq!(readiness::judge(&Key::of(live), &Until::Ready, live), Verdict::Ready);
    assert!(Probation::applies(&Key::of(live), live));

    let pod = recording.get("Pod");
    let first = Probation::of(&[pod], recording.now);
    assert!(first.has_restarted() && first.is_passed(&Probation::of(&[pod], recording.now)));
    let mut restarted = pod.clone();
    restarted["status"]["containerStatuses"][0]["restartCount"] = json!(3);
    for later in [&restarted, Recording::of("crash").get("Pod")] {
        assert!(!first.is_passed(&Probation::of(&[later], recording.now)));
    }
    assert!(Probation::of(&[pod], "2026-12-27T08:00:00Z".parse().unwrap()).period.is_zero());
}

#[test]
fn an_exit_with_zero_is_a_crash_where_the_container_must_run() {
    let exited = container_status(json!({"state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}));
    let fault = first_fault(&Recording::of("crash").change("Pod", exited));
    assert_eq!(fault.message, "container app exited with 0, but is meant to keep running");
}

#[test]
fn a_pod_of_an_earlier_template_that_holds_up_a_stateful_set_ends_the_wait() {
    let corrected = Recording::of("image").change("StatefulSet", json!({"status": {"updateRevision": "next"}}));
    let fault = first_fault(&corrected);
    assert_eq!((fault.cause, fault.outlook), (Cause::StuckPod, Outlook::Hopeless));
    assert_eq!(super::advice::advice(&fault), "run `kubectl delete pod web-0 -n image`, then run again");
}

#[test]
fn only_a_dead_node_is_excused() {
    let pod = |node: &str, ready: &str| {
        let metadata = json!({"name": node, "namespace": "n", "ownerReferences": [{"uid": "agent"}]});
        let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": node}, "status": status})
    };
    let status = json!({"desiredNumberScheduled": 2, "numberAvailable": 1});
    let metadata = json!({"name": "agent", "namespace": "n", "uid": "agent"});
    let agent = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "status": status});
    for (ready, message, excused) in [
        ("Unknown", "Kubelet stopped posting node status.", vec!["b"]),
        ("False", "container runtime network not ready", vec![]),
        ("True", "kubelet is posting ready status", vec![]),
    ] {
        let status = json!({"conditions": [{"type": "Ready", "status": ready, "message": message}]});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b"}, "status": status});
        let recording = Recording::of("quota").with(pod("a", "True")).with(pod("b", "False")).with(node);
        let (nodes, _) = recording.solve(|evidence| rollout::excused_nodes(evidence, &Key::of(&agent), &agent));
        assert_eq!(Vec::from_iter(nodes), excused, "{message}");
    }
}
