//! Makes types of the sentences in which the kubelet, the scheduler and admission give their causes. They have
//! no other form, so this file is the one place that reads them. A sentence that is not recognised is still shown.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{CORE, Cause, Key};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a valid constant")
}

/// The object of `secret "x" not found` and the like, and that part of the sentence.
pub fn missing_object<'a>(message: &'a str, namespace: &str) -> Option<(Key, &'a str)> {
    static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i)\b(secret|configmap|persistentvolumeclaim|serviceaccount|storageclass|runtimeclass)[\w.]* "([^"]+)" not found"#,
        )
    });
    let found = NOT_FOUND.captures(message)?;
    let name = &found[2];
    let key = match found[1].to_lowercase().as_str() {
        "secret" => Key::new(CORE, "Secret", namespace, name),
        "configmap" => Key::new(CORE, "ConfigMap", namespace, name),
        "persistentvolumeclaim" => Key::new(CORE, "PersistentVolumeClaim", namespace, name),
        "serviceaccount" => Key::new(CORE, "ServiceAccount", namespace, name),
        "storageclass" => Key::new("storage.k8s.io", "StorageClass", "", name),
        _ => Key::new("node.k8s.io", "RuntimeClass", "", name),
    };
    Some((key, found.get(0)?.as_str()))
}

/// The Service behind a webhook that does not answer.
pub fn webhook_service(message: &str) -> Option<Key> {
    static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b"));
    URL.captures(message).map(|found| Key::new(CORE, "Service", &found[2], &found[1]))
}

pub struct Refusal<'a> {
    pub cause: Cause,
    /// Without the name of the pod, which differs at each attempt.
    pub message: &'a str,
    /// Whether the next attempt is sure to meet the same answer.
    pub is_lasting: bool,
}

/// Why a controller could not make a pod.
pub fn refusal(message: &str) -> Refusal<'_> {
    static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(\(combined from similar events\): )?(Error creating: |(?i:create) .*? failed error: )?",
            r#"(Internal error occurred: )?(\w+ "[^"]*" is forbidden: )?"#
        ))
    });
    // Nothing that goes can make room in a quota of which nothing is used.
    static NONE_USED: LazyLock<Regex> = LazyLock::new(|| pattern(r"used: ([^=,]+=0,)+ limited"));
    let message = PREAMBLE.find(message).map_or(message, |preamble| &message[preamble.end()..]);
    let says = |phrase| message.contains(phrase);
    let (cause, is_lasting) = if says("denied the request") || says("denied request") {
        (Cause::Admission, true)
    } else if says("failed calling") {
        (Cause::Unreachable, false)
    } else if says("exceeded quota") {
        (Cause::Quota, NONE_USED.is_match(message))
    } else if says("failed quota") {
        (Cause::Quota, true)
    } else if says("violates PodSecurity") {
        (Cause::PodSecurity, true)
    } else if says("security context constraint") || says("pod security policy") {
        // These are granted by bindings, which may be a moment behind.
        (Cause::PodSecurity, false)
    } else {
        (Cause::Admission, says("is invalid"))
    };
    Refusal { cause, message, is_lasting }
}

/// A quota's refusal without the amounts, which differ from pod to pod.
pub fn without_amounts(refusal: &str) -> &str {
    refusal.split(", requested:").next().unwrap_or(refusal)
}

/// The scheduler's verdict, without its account of what it then tried.
pub fn scheduling(message: &str) -> &str {
    let ends = [" no new claims to deallocate", " preemption: ", ". not found"];
    let end = ends.into_iter().filter_map(|tail| message.find(tail)).min().unwrap_or(message.len());
    message[..end].trim_end_matches(['.', ','])
}

/// Whether the scheduler waits for the pod's claims.
pub fn blames_claims(scheduling: &str) -> bool {
    scheduling.to_lowercase().contains("persistentvolumeclaim")
}

/// Whether the registry has answered and said no, as against not being reached.
pub fn registry_refused(pull: &str) -> bool {
    let phrases = ["not found", "manifest unknown", "denied", "unauthorized", "no match for platform"];
    phrases.into_iter().any(|phrase| pull.to_lowercase().contains(phrase))
}

/// Whether an `Unhealthy` Event is of a probe whose failure ends the container.
pub fn is_of_fatal_probe(unhealthy: &str) -> bool {
    unhealthy.starts_with("Liveness") || unhealthy.starts_with("Startup")
}

/// An `Unhealthy` Event's message without what the container itself printed or answered.
pub fn without_probe_output(unhealthy: &str) -> &str {
    static PROBE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^\w+ probe \w+(: (HTTP probe failed with statuscode: \d+|dial tcp .*|Get "http.*: dial tcp .*))?"#)
    });
    PROBE.find(unhealthy).map_or("a probe failed", |found| found.as_str())
}

/// Whether a log is the kubelet's word that the container has been removed, which it sends as a success.
pub fn is_log_gone(lines: &[String]) -> bool {
    matches!(lines, [only] if only.starts_with("unable to retrieve container logs for"))
}

/// Whether a node is not ready for want of a network, which a DaemonSet may be about to bring.
pub fn blames_network(node_condition: &str) -> bool {
    node_condition.to_lowercase().contains("network")
}
