//! Whether an object is ready, from the object alone. These are kstatus's rules, made strict where an
//! installer needs more: a Job must finish, and a load balancer must have its address.
//!
//! A kind's rule is one function from the live object to a [`Verdict`], and one row of [`rule`]. What takes
//! other objects to tell, such as why a pod does not start, is `run::diagnose`'s.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::conditions::{self, describe, if_true, is_behind, reason_and_message};
pub use super::verdict::Verdict;
use super::verdict::Verdict::{Failed, Ready, Waiting};
use super::{known_apis, openshift, workload};
use crate::model::{API_EXTENSIONS, CORE, FAIL_WHEN, Fields, Key, METADATA_ONLY, Object, READY_WHEN, Until, Wait};
use crate::template::expression;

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
        (openshift::CONFIG, "ClusterOperator") => openshift::cluster_operator,
        (openshift::CONFIG, "ClusterVersion") => openshift::cluster_version,
        (openshift::MACHINE_CONFIG, "MachineConfigPool") => openshift::machine_config_pool,
        _ => return None,
    })
}

/// What an object waits for after it is written, if anything.
pub fn goal(object: &Object) -> Option<Until> {
    let key = object.key();
    if let Some(text) = object.manifest.annotation(READY_WHEN) {
        return Some(Until::Expression(text.to_owned()));
    }
    let has_rule = rule(&key, &object.manifest).is_some() || !known_apis::is_built_in(&key.group);
    (has_rule || object.manifest.annotation(FAIL_WHEN).is_some()).then_some(Until::Ready)
}

/// Whether only a running container could make this object ready, or make it appear.
pub fn needs_operator(key: &Key, until: &Until) -> bool {
    let by_controllers = workload::is_workload(key) && known_apis::is_built_in(&key.group);
    let by_server = (key.is_crd() || key.is(CORE, "PersistentVolumeClaim")) && *until == Until::Ready;
    !by_controllers && !by_server
}

/// `fail_when` comes first, but a status that is of an earlier generation says nothing of this one.
pub fn judge_wait(wait: &Wait, live: &Value) -> Verdict {
    if let Some(text) = &wait.fail_when
        && !is_behind(live, live.at("/status"))
        && let Some(reason) = failure(text, "object", live)
    {
        return Failed(reason);
    }
    judge(&wait.key, &wait.until, live)
}

/// Why a wait ends, if its `fail_when` holds of `subject`. One that cannot be evaluated yet does not hold.
pub(super) fn failure(fail_when: &str, name: &str, subject: &Value) -> Option<String> {
    if expression::holds_of(fail_when, name, subject) != Ok(true) {
        return None;
    }
    let complaint = conditions::complaint(subject).map(|condition| format!(": {}", describe(condition)));
    Some(format!("{} is true{}", quoted(fail_when), complaint.unwrap_or_default()))
}

pub fn judge(key: &Key, until: &Until, live: &Value) -> Verdict {
    // A TTL deletes a Job the moment that it ends, and how it ended still counts.
    let has_ended = key.is("batch", "Job") && job_has_succeeded(live).is_some();
    if live.is_terminating() && !has_ended {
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
            Ok(false) => Waiting(unmet(text, live)),
            Err(cause) => Waiting(format!("{}: {cause}", quoted(text))),
        },
    };
    match (verdict, own_rule.map(|rule| rule(live))) {
        (Waiting(_), Some(Failed(reason))) => Failed(reason),
        (verdict, _) => verdict,
    }
}

/// `live` without a failure that it already had `before` something was done about it. A Deployment keeps
/// `ProgressDeadlineExceeded` through a return to its earlier template, until that rollout makes progress.
pub fn without_earlier_failure<'a>(live: &'a Value, before: &Value) -> Cow<'a, Value> {
    let is_earlier_failure = |condition: &Value| {
        let is_failure = condition["reason"] == "ProgressDeadlineExceeded"
            || (condition["type"] == "Stalled" && condition["status"] == "True");
        is_failure && before.items("/status/conditions").contains(condition)
    };
    let conditions = live.items("/status/conditions");
    if !conditions.iter().any(is_earlier_failure) {
        return Cow::Borrowed(live);
    }
    let mut current = live.clone();
    for (index, condition) in conditions.iter().enumerate() {
        if is_earlier_failure(condition) {
            // It is not dropped, since a resource with no conditions would count as ready.
            current["status"]["conditions"][index] =
                serde_json::json!({"type": "Reconciling", "status": "True", "message": "it failed before this change"});
        }
    }
    Cow::Owned(current)
}

/// Whether a Job has succeeded or failed; None while it has not ended.
pub fn job_has_succeeded(live: &Value) -> Option<bool> {
    if if_true(live, "Failed").is_some() {
        return Some(false);
    }
    if_true(live, "Complete").map(|_| true)
}

/// Why an expression is false: the object's own complaint, else what the expression found in its status.
fn unmet(expression: &str, live: &Value) -> String {
    // Only the status is shown, as any other field may hold a secret.
    static STATUS_FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bobject\.(status(?:\.\w+)+)").expect("the pattern is a valid constant"));
    const MOST_FIELDS: usize = 4;

    if let Some(complaint) = conditions::complaint(live) {
        return describe(complaint);
    }
    let mut found = Vec::new();
    for field in STATUS_FIELD.captures_iter(expression) {
        let path = &field[1];
        let said = match live.at(&format!("/{}", path.replace('.', "/"))) {
            Value::Null => format!("{path} is not set"),
            Value::Array(_) | Value::Object(_) => continue,
            value => format!("{path} is {value}"),
        };
        if !found.contains(&said) && found.len() < MOST_FIELDS {
            found.push(said);
        }
    }
    if live["status"].is_null() && !found.is_empty() {
        return "no controller has written its status".into();
    }
    let state = format!("{} is not true yet", quoted(expression));
    if found.is_empty() { state } else { format!("{state}: {}", found.join(", ")) }
}

pub(super) fn quoted(expression: &str) -> String {
    format!("`{}`", expression.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn require(live: &Value, name: &str) -> Verdict {
    match conditions::find(live, name) {
        None => Waiting(format!("no {name} condition yet")),
        Some(condition) if is_behind(live, condition) => Waiting(format!("{name} is of an earlier generation")),
        Some(condition) if condition["status"] == "True" => Ready,
        Some(condition) => Waiting(describe(condition)),
    }
}

fn custom(live: &Value) -> Verdict {
    if let Some(stalled) = if_true(live, "Stalled").filter(|stalled| !is_behind(live, stalled)) {
        return Failed(describe(stalled));
    }
    if let Some(reconciling) = if_true(live, "Reconciling") {
        return Waiting(describe(reconciling));
    }
    ["Ready", "Available"]
        .into_iter()
        .find(|name| conditions::find(live, name).is_some())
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
    Waiting(format!("{} of {wanted} {word}", count(live, field)))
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
    match (verdict, conditions::find(live, "Progressing")) {
        (Waiting(reason), Some(progress)) if progress["reason"] == "ProgressDeadlineExceeded" => {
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
        Some(failed) => Failed(reason_and_message(failed)),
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
        "Failed" => Failed("it failed".into()),
        _ if runs_once => Waiting("not finished".into()),
        _ => Waiting("not ready".into()),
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
    match conditions::find(live, "NamesAccepted").filter(|accepted| accepted["status"] == "False") {
        Some(refused) => Failed(describe(refused)),
        None => require(live, "Established"),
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
            (CORE, "Pod", json!({"phase": "Failed", "reason": "Evicted"}), Failed("it failed".into())),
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

    #[test]
    fn a_false_expression_says_what_it_found() {
        let long = "object.status.phase == 'Up'\n  and object.status.ready >= 2 and object.spec.password == 'x'";
        let quoted = "`object.status.phase == 'Up' and object.status.ready >= 2 and object.spec.password == 'x'`";
        let own = json!({"conditions": [{"type": "Joined", "status": "False", "message": "no quorum"}]});
        for (status, expected) in [
            (Value::Null, "no controller has written its status".into()),
            (
                json!({"phase": "Down"}),
                format!("{quoted} is not true yet: status.phase is \"Down\", status.ready is not set"),
            ),
            (own, "Joined is False: no quorum".into()),
        ] {
            let live = json!({"spec": {"password": "hunter2"}, "status": status});
            let key = Key::new("x.example", "Thing", "n", "x");
            assert_eq!(judge(&key, &Until::Expression(long.into()), &live), Waiting(expected));
        }
    }

    #[test]
    fn a_stall_from_before_the_change_is_neither_failure_nor_success() {
        let stalled =
            |why: &str| json!({"status": {"conditions": [{"type": "Stalled", "status": "True", "reason": why}]}});
        let verdict = |live: &Value| custom(&without_earlier_failure(live, &stalled("Old")));
        assert!(matches!(verdict(&stalled("Old")), Waiting(_)));
        assert_eq!(verdict(&stalled("New")), Failed("Stalled is True: New".into()));
    }
}
