//! Why an object is not ready, as the cluster tells it. Every text here is masked and bounded when it is made.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnosis {
    /// The same for all the failures that have this one cause.
    pub id: String,
    pub cause: Cause,
    /// What is at fault, such as `StorageClass/gp9`. For a pod's trouble, it is the pod's workload.
    pub object: String,
    /// In the cluster's words, where it gave any.
    pub message: String,
    /// The objects that lead to the cause, beginning with the one that is awaited.
    pub chain: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarts: Option<i64>,
    /// Warnings about the objects of the chain that the message does not repeat.
    pub events: Vec<WarningEvent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<Log>,
    /// The evidence that could not be had, and why.
    pub withheld: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// An object that is needed does not exist.
    Missing,
    ImagePull,
    /// The kubelet cannot make a container of its spec, as when a ConfigMap lacks a key.
    Configuration,
    /// The runtime cannot start the container, or the pod's sandbox.
    Start,
    Crash,
    OutOfMemory,
    Probe,
    Mount,
    /// A claim gets no volume.
    Storage,
    Unschedulable,
    /// The kubelet has ended the pod, or refused it.
    Evicted,
    NodeDown,
    Quota,
    PodSecurity,
    /// Any other refusal to make a pod.
    Admission,
    /// A webhook or an aggregated API does not answer.
    Unreachable,
    /// A StatefulSet's pod of an earlier template holds up the rollout.
    StuckPod,
    /// A condition or a warning of a controller that fitout knows nothing more of.
    Reported,
    /// Nothing that could be read says why.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WarningEvent {
    pub object: String,
    pub reason: String,
    pub message: String,
    pub count: i64,
}

/// When containers' logs are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logs {
    Never,
    InTrouble,
    /// In trouble, and those of Jobs and hooks as they run.
    Follow,
}

/// One line that a followed container has printed.
#[derive(Clone, Debug, Serialize)]
pub struct ContainerLine {
    pub pod: String,
    pub container: String,
    pub line: String,
}

/// The end of a container's log.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Log {
    /// It is of the run before the container's last restart.
    pub previous: bool,
    pub lines: Vec<String>,
}
