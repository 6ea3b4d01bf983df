//! What to do about each cause.

use super::fault::Fault;
use crate::model::{Cause, Key};

pub fn advice(fault: &Fault) -> String {
    let object = &fault.object;
    let advice = match fault.cause {
        Cause::Missing if object.kind == "StorageClass" => {
            return format!("create {object}, or name a class that `kubectl get storageclass` lists");
        }
        Cause::Missing => return format!("create {object}, or correct the reference to it"),
        Cause::StuckPod => return format!("run `kubectl delete {}`, then run again", arguments(object)),
        Cause::NodeDown => return format!("bring {object} back, or delete it if it is gone for good"),
        Cause::Unknown => return for_unexplained(object),
        Cause::Reported => return format!("correct what is reported of {object}; --timeout allows more time"),
        Cause::ImagePull => "correct the image's name or tag, or give the pod a pull secret for its registry",
        Cause::Configuration => "correct the container's spec, or the object that it refers to",
        Cause::Start => "correct the container's command, or what the runtime's message names",
        Cause::Crash => "correct what makes the container exit: its arguments, its configuration or its image",
        Cause::OutOfMemory => "raise the container's memory limit, or make it need less",
        Cause::Probe => "correct the probe's port, path or timing, or what keeps the program from answering it",
        Cause::Mount => "correct the volume, or the storage behind it",
        Cause::Storage => "give the claim a class whose provisioner runs, or create a volume that fits it",
        Cause::Unschedulable => "change the pod's requests, selectors or tolerations, or add a node that fits it",
        Cause::Evicted => "give the pod requests and limits that its node can meet",
        Cause::Quota => "raise the namespace's quota, or set requests and limits that fit it",
        Cause::PodSecurity => "give the pod the securityContext that is asked for, or relax the namespace's policy",
        Cause::Admission => "change the pod template to satisfy that policy",
        Cause::Unreachable => "check that its backend runs, and that the API server can reach it",
    };
    advice.to_owned()
}

pub fn for_unexplained(key: &Key) -> String {
    format!("see `kubectl describe {}`, then run again; --timeout allows more time", arguments(key))
}

/// Completes "it counts as ready".
pub fn but_for(dead_nodes: &[String]) -> String {
    match dead_nodes {
        [node] => format!("but for the node {node}, which is down"),
        nodes => format!("but for the nodes {}, which are down", nodes.join(", ")),
    }
}

/// The object as kubectl takes it.
fn arguments(key: &Key) -> String {
    let namespace = if key.namespace.is_empty() { String::new() } else { format!(" -n {}", key.namespace) };
    format!("{} {}{namespace}", key.kind.to_lowercase(), key.name)
}
