//! Whether an object is ready, and if not, why. These are kstatus's rules, made strict where an
//! installer needs more: a Job must finish, and a load balancer must have its address.

use serde_json::Value;

use super::known_apis;
use crate::model::{API_EXTENSIONS, CORE, Fields, Key, METADATA_ONLY, Object, READY_WHEN, Until};
use crate::template::expression;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ready,
    Waiting(String),
    /// No amount of waiting will help.
    Failed(String),
}

use Verdict::{Failed, Ready, Waiting};

/// What a built-in kind's status must say; None for a kind that is ready once it exists.
fn rule(key: &Key, manifest: &Value) -> Option<fn(&Value) -> Verdict> {
    Some(match (key.group.as_str(), key.kind.as_str()) {
        ("apps" | "extensions", "Deployment") | ("apps.openshift.io", "DeploymentConfig") => deployment,
        ("apps" | "extensions", "DaemonSet") => daemon_set,
        ("apps" | "extensions", "ReplicaSet") | (CORE, "ReplicationController") => replica_set,
        ("apps", "StatefulSet") => stateful_set,
        ("batch", "Job") => job,
        (CORE, "Pod") => pod,
        (CORE, "PersistentVolumeClaim") => claim,
        (CORE, "Service") if manifest.text("/spec/type") == "LoadBalancer" => load_balancer,
        (API_EXTENSIONS, _) => crd,
        ("apiregistration.k8s.io", _) => |live| require(live, "Available"),
        _ => return None,
    })
}

/// What an object waits for after it is written, if anything.
pub fn goal(object: &Object) -> Option<Until> {
    let key = object.key();
    match object.manifest.annotation(READY_WHEN) {
        Some(text) => Some(Until::Expression(text.to_owned())),
        None => {
            (rule(&key, &object.manifest).is_some() || !known_apis::is_built_in(&key.group)).then_some(Until::Ready)
        }
    }
}

/// Whether only a running container could make this object ready, or make it appear.
pub fn needs_operator(key: &Key, until: &Until) -> bool {
    let by_controllers = super::workload::is_workload(key) && known_apis::is_built_in(&key.group);
    let by_server = (key.is_crd() || key.is(CORE, "PersistentVolumeClaim")) && *until == Until::Ready;
    !by_controllers && !by_server
}

pub fn judge(key: &Key, until: &Until, live: &Value) -> Verdict {
    if live.is_terminating() {
        return Waiting("it is being deleted".into());
    }
    // A snapshot holds only the metadata of what it has found to be in order.
    if live["kind"] == METADATA_ONLY {
        return Ready;
    }
    let own_rule = rule(key, live);
    if is_behind(live, live.at("/status")) {
        return Waiting("its controller has not seen the change yet".into());
    }
    let verdict = match until {
        Until::Ready => return own_rule.unwrap_or(custom)(live),
        Until::Condition(name) => require(live, name),
        Until::Expression(text) => match expression::holds(text, live) {
            Ok(true) => Ready,
            Ok(false) => Waiting(complaint(live).unwrap_or_else(|| format!("{} is not true yet", quoted(text)))),
            Err(cause) => Waiting(format!("{}: {cause}", quoted(text))),
        },
    };
    match (verdict, own_rule.map(|rule| rule(live))) {
        (Waiting(_), Some(Failed(reason))) => Failed(reason),
        (verdict, _) => verdict,
    }
}

/// An expression as a reason names it; a long one would bury the rest.
fn quoted(expression: &str) -> String {
    if expression.trim().len() > 60 { "its readiness expression".into() } else { format!("`{}`", expression.trim()) }
}

/// Some controllers write a hash as `observedGeneration`; only a number can be compared.
fn is_behind(live: &Value, status: &Value) -> bool {
    matches!((status.number("/observedGeneration"), live.number("/metadata/generation")), (Some(seen), Some(now)) if seen < now)
}

fn condition<'a>(live: &'a Value, name: &str) -> Option<&'a Value> {
    live.items("/status/conditions").iter().find(|it| it.text("/type").eq_ignore_ascii_case(name))
}

fn if_true<'a>(live: &'a Value, name: &str) -> Option<&'a Value> {
    condition(live, name).filter(|condition| condition["status"] == "True")
}

/// A reason and its message, whichever are there.
fn cause(state: &Value) -> String {
    let parts = [state.text("/reason"), state.text("/message").trim()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

fn describe(condition: &Value) -> String {
    let state = format!("{} is {}", condition.text("/type"), condition.text("/status"));
    match cause(condition) {
        cause if cause.is_empty() => state,
        cause => format!("{state}: {cause}"),
    }
}

fn require(live: &Value, name: &str) -> Verdict {
    match condition(live, name) {
        None => Waiting(format!("no {name} condition yet")),
        Some(condition) if is_behind(live, condition) => Waiting(format!("{name} is of an earlier generation")),
        Some(condition) if condition["status"] == "True" => Ready,
        Some(condition) => Waiting(describe(condition)),
    }
}

/// The first of the usual conditions that says something is amiss.
fn complaint(live: &Value) -> Option<String> {
    let bad = ["Degraded", "Reconciling"].into_iter().find_map(|name| if_true(live, name));
    let lacking = || {
        ["Ready", "Available", "Reconciled"]
            .into_iter()
            .filter_map(|name| condition(live, name))
            .find(|it| it["status"] != "True")
    };
    bad.or_else(lacking).map(describe)
}

fn custom(live: &Value) -> Verdict {
    if let Some(stalled) = if_true(live, "Stalled").filter(|it| !is_behind(live, it)) {
        return Failed(describe(stalled));
    }
    if let Some(reconciling) = if_true(live, "Reconciling") {
        return Waiting(describe(reconciling));
    }
    ["Ready", "Available"]
        .into_iter()
        .find(|name| condition(live, name).is_some())
        .map_or(Ready, |name| require(live, name))
}

fn count(live: &Value, field: &str) -> i64 {
    live["status"][field].as_i64().unwrap_or(0)
}

/// The first of the status counts that is short of `wanted`.
fn counts(live: &Value, wanted: i64, fields: &[(&str, &str)]) -> Verdict {
    if live.number("/status/observedGeneration").is_none() {
        return Waiting("its controller has not seen it yet".into());
    }
    let Some((field, word)) = fields.iter().find(|(field, _)| count(live, field) < wanted) else { return Ready };
    let refusal = if_true(live, "ReplicaFailure").map(|it| format!(": {}", cause(it))).unwrap_or_default();
    Waiting(format!("{} of {wanted} {word}{refusal}", count(live, field)))
}

fn replicas(live: &Value, fields: &[(&str, &str)]) -> Verdict {
    let wanted = live.number("/spec/replicas").unwrap_or(1);
    match counts(live, wanted, fields) {
        Ready if count(live, "replicas") > wanted => {
            Waiting(format!("{} old still running, new not all available", count(live, "replicas") - wanted))
        }
        verdict => verdict,
    }
}

fn deployment(live: &Value) -> Verdict {
    let verdict = replicas(live, &[("availableReplicas", "available"), ("updatedReplicas", "updated")]);
    match (verdict, condition(live, "Progressing")) {
        (Waiting(reason), Some(it)) if it["reason"] == "ProgressDeadlineExceeded" => {
            Failed(format!("its progress deadline passed with {reason}"))
        }
        // A paused rollout is someone's decision, and will not move.
        (Waiting(_), _) if live["spec"]["paused"] == true => Ready,
        (verdict, _) => verdict,
    }
}

fn replica_set(live: &Value) -> Verdict {
    replicas(live, &[("availableReplicas", "available")])
}

fn stateful_set(live: &Value) -> Verdict {
    let verdict = replicas(live, &[("readyReplicas", "ready")]);
    if verdict != Ready || live.text("/spec/updateStrategy/type") == "OnDelete" {
        return verdict;
    }
    let held_back = live.number("/spec/updateStrategy/rollingUpdate/partition").unwrap_or(0);
    // When a rollout is undone halfway the revisions are equal again, while some pods are still of neither.
    let is_one_revision = live.at("/status/currentRevision") == live.at("/status/updateRevision");
    let field = if is_one_revision { "currentReplicas" } else { "updatedReplicas" };
    counts(live, count(live, "replicas") - held_back, &[(field, "updated")])
}

fn daemon_set(live: &Value) -> Verdict {
    let fields = [("numberAvailable", "available"), ("updatedNumberScheduled", "updated")];
    let on_delete = live.text("/spec/updateStrategy/type") == "OnDelete";
    counts(live, count(live, "desiredNumberScheduled"), if on_delete { &fields[..1] } else { &fields })
}

fn job(live: &Value) -> Verdict {
    match if_true(live, "Failed") {
        Some(failed) => Failed(cause(failed)),
        None if if_true(live, "Complete").is_some() || live["spec"]["suspend"] == true => Ready,
        None => Waiting(format!(
            "{} of {} completed",
            count(live, "succeeded"),
            live.number("/spec/completions").unwrap_or(1)
        )),
    }
}

fn pod(live: &Value) -> Verdict {
    let runs_once = matches!(live.text("/spec/restartPolicy"), "Never" | "OnFailure");
    match live.text("/status/phase") {
        "Succeeded" => Ready,
        "Running" if !runs_once && if_true(live, "Ready").is_some() => Ready,
        "Failed" => Failed(pod_trouble(live).map_or("it failed".into(), |trouble| trouble.reason)),
        _ => Waiting(if runs_once { "not finished" } else { "not ready" }.into()),
    }
}

fn claim(live: &Value) -> Verdict {
    match live.text("/status/phase") {
        "Bound" => Ready,
        "Lost" => Failed("its volume is lost".into()),
        _ => Waiting("not bound to a volume".into()),
    }
}

fn load_balancer(live: &Value) -> Verdict {
    match live.items("/status/loadBalancer/ingress") {
        [] => Waiting("no external address yet".into()),
        _ => Ready,
    }
}

fn crd(live: &Value) -> Verdict {
    match condition(live, "NamesAccepted").filter(|it| it["status"] == "False") {
        Some(refused) => Failed(describe(refused)),
        None => require(live, "Established"),
    }
}

pub struct Trouble {
    pub reason: String,
    /// The pod can never start.
    pub is_final: bool,
}

/// What keeps a pod from being ready, if anything.
pub fn pod_trouble(pod: &Value) -> Option<Trouble> {
    let passing = |reason: String| Some(Trouble { reason, is_final: false });
    if let Some(unplaced) = condition(pod, "PodScheduled").filter(|it| it["status"] == "False") {
        return passing(cause(unplaced));
    }
    for container in pod.items("/status/initContainerStatuses").iter().chain(pod.items("/status/containerStatuses")) {
        let (waiting, ended) = (container.at("/state/waiting"), container.at("/state/terminated"));
        if waiting.is_object() && waiting["reason"] != "PodInitializing" {
            let is_final = matches!(waiting.text("/reason"), "InvalidImageName" | "ErrImageNeverPull");
            return Some(Trouble { reason: cause(waiting), is_final });
        }
        if let Some(code) = ended.number("/exitCode").filter(|code| *code != 0) {
            return passing(format!("{} exited with {code}: {}", container.text("/name"), cause(ended)));
        }
    }
    match pod.text("/status/phase") {
        "Succeeded" => None,
        "Running" if if_true(pod, "Ready").is_some() => None,
        "Running" => passing("running, but not ready".into()),
        phase => passing(format!("{phase} {}", cause(&pod["status"])).trim().to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn verdicts() {
        let conditions =
            |name: &str, status: &str| json!({"conditions": [{"type": name, "status": status, "reason": "Why"}]});
        let rolled = |seen: i64, total: i64| json!({"observedGeneration": seen, "replicas": total, "updatedReplicas": 1, "availableReplicas": 1});
        let undone = |current: i64| json!({"observedGeneration": 2, "replicas": 1, "readyReplicas": 1, "currentReplicas": current, "currentRevision": "a", "updateRevision": "a"});
        let waiting = |reason: &str| Waiting(reason.into());
        let cases = [
            ("apps", "Deployment", rolled(2, 1), Ready),
            ("apps", "Deployment", rolled(1, 1), waiting("its controller has not seen the change yet")),
            ("apps", "Deployment", rolled(2, 2), waiting("1 old still running, new not all available")),
            ("apps", "Deployment", json!({}), waiting("its controller has not seen it yet")),
            ("apps", "Deployment", json!({"observedGeneration": 2}), waiting("0 of 1 available")),
            (
                "apps",
                "Deployment",
                json!({"observedGeneration": 2, "conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]}),
                Failed("its progress deadline passed with 0 of 1 available".into()),
            ),
            (
                "apps",
                "DaemonSet",
                json!({"observedGeneration": 2, "desiredNumberScheduled": 3, "numberAvailable": 3}),
                waiting("0 of 3 updated"),
            ),
            (
                "apps",
                "StatefulSet",
                json!({"observedGeneration": 2, "replicas": 1, "readyReplicas": 1, "currentRevision": "a", "updateRevision": "b"}),
                waiting("0 of 1 updated"),
            ),
            ("apps", "StatefulSet", undone(0), waiting("0 of 1 updated")),
            ("apps", "StatefulSet", undone(1), Ready),
            ("batch", "Job", json!({"active": 1}), waiting("0 of 1 completed")),
            ("batch", "Job", conditions("Complete", "True"), Ready),
            ("batch", "Job", conditions("Failed", "True"), Failed("Why".into())),
            (CORE, "Pod", json!({"phase": "Failed", "reason": "Evicted"}), Failed("Failed Evicted".into())),
            (
                API_EXTENSIONS,
                "CustomResourceDefinition",
                conditions("NamesAccepted", "False"),
                Failed("NamesAccepted is False: Why".into()),
            ),
            ("apiregistration.k8s.io", "APIService", json!({}), waiting("no Available condition yet")),
            ("x.example", "Thing", Value::Null, Ready),
            ("x.example", "Thing", json!({"observedGeneration": "7f9c"}), Ready),
            ("x.example", "Thing", json!("a status of text"), Ready),
            ("x.example", "Thing", conditions("Ready", "False"), waiting("Ready is False: Why")),
            ("x.example", "Thing", conditions("Stalled", "True"), Failed("Stalled is True: Why".into())),
        ];
        for (group, kind, status, expected) in cases {
            let live = json!({"metadata": {"generation": 2}, "status": status});
            assert_eq!(judge(&Key::new(group, kind, "n", "x"), &Until::Ready, &live), expected, "{kind} {status}");
        }
    }
}
