//! Which pods are a workload's, and the two verdicts that its own status gets wrong: a container that is ready
//! only because it has no probe, and a DaemonSet that waits for a dead node.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::evidence::{Evidence, Query, Reasoned};
use super::{events, messages, pod};
use crate::kube::{conditions, workload};
use crate::model::{CORE, Fields, Key};

/// How long a container without a probe must stay up. The kubelet takes a second or two to notice an exit.
const PROBATION: Duration = Duration::from_secs(5);
/// The same for one that has already restarted.
const LONG_PROBATION: Duration = Duration::from_secs(15);
/// One that started this long ago has stayed up, even if the node's clock is somewhat off.
const ESTABLISHED: SignedDuration = SignedDuration::from_secs(60);

/// A label selector for a map of labels.
pub fn selector(labels: &Value) -> String {
    let pairs = labels.as_object().into_iter().flatten().map(|(name, value)| format!("{name}={}", value.text("")));
    pairs.collect::<Vec<_>>().join(",")
}

/// The labels that the pods of all its templates have.
pub fn labels_of(key: &Key, live: &Value) -> String {
    match selector(live.at("/spec/selector/matchLabels")) {
        labels if labels.is_empty() => selector(workload::pod_template(key, live).at("/metadata/labels")),
        labels => labels,
    }
}

pub fn pods_labelled(namespace: &str, labels: String) -> Query {
    Query::List { group: CORE, kind: "Pod", namespace: namespace.to_owned(), labels }
}

/// Of all its templates, the newest first.
pub fn pods<'a>(evidence: &'a Evidence, key: &Key, live: &'a Value) -> Reasoned<Vec<&'a Value>> {
    if key.is(CORE, "Pod") {
        return Ok(vec![live]);
    }
    let labelled = evidence.list(pods_labelled(&key.namespace, labels_of(key, live)))?;
    let mut owned: Vec<_> = labelled.iter().filter(|pod| owns(key, live, pod)).collect();
    owned.sort_by_key(|pod| std::cmp::Reverse((pod.text("/metadata/creationTimestamp"), pod.text("/metadata/name"))));
    Ok(owned)
}

pub fn is_owned_by(object: &Value, owner: &Value) -> bool {
    object.items("/metadata/ownerReferences").iter().any(|reference| reference["uid"] == owner.uid())
}

/// Labels do not tell: a chart often gives its Jobs those of its Deployment.
fn owns(key: &Key, live: &Value, pod: &Value) -> bool {
    match key.kind.as_str() {
        "Deployment" => {
            let replica_set = format!("{}-{}", key.name, pod.label("pod-template-hash").unwrap_or_default());
            pod.items("/metadata/ownerReferences").iter().any(|owner| owner["name"] == replica_set)
        }
        "DeploymentConfig" => pod.label("deploymentconfig") == Some(&key.name),
        _ => is_owned_by(pod, live),
    }
}

/// The ReplicaSet of a Deployment's present template.
pub fn current_replica_set<'a>(evidence: &'a Evidence, key: &Key, live: &Value) -> Reasoned<Option<&'a Value>> {
    const REVISION: &str = "deployment.kubernetes.io/revision";
    let query = Query::List {
        group: "apps",
        kind: "ReplicaSet",
        namespace: key.namespace.clone(),
        labels: labels_of(key, live),
    };
    let is_current = |set: &&Value| is_owned_by(set, live) && set.annotation(REVISION) == live.annotation(REVISION);
    Ok(evidence.list(query)?.iter().find(is_current))
}

/// Whether one of its pods is of its present template. A Deployment's ReplicaSet tells that better.
pub fn is_current(key: &Key, live: &Value, pod: &Value) -> bool {
    let images = |spec: &Value| {
        let containers = spec.items("/spec/initContainers").iter().chain(spec.items("/spec/containers"));
        containers.map(|container| container.text("/image").to_owned()).collect::<BTreeSet<_>>()
    };
    match key.kind.as_str() {
        "StatefulSet" => pod.label("controller-revision-hash") == live.at("/status/updateRevision").as_str(),
        "DaemonSet" => match live.annotation("deprecated.daemonset.template.generation") {
            Some(generation) => pod.label("pod-template-generation") == Some(generation),
            None => true,
        },
        // A webhook may have added containers.
        "Deployment" => images(workload::pod_template(key, live)).is_subset(&images(pod)),
        "DeploymentConfig" => {
            pod.label("deployment") == Some(&format!("{}-{}", key.name, live.at("/status/latestVersion")))
        }
        _ => true,
    }
}

/// Whether its controller leaves this outdated pod in place for as long as it is not ready.
/// See <https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#forced-rollback>.
pub fn is_left_in_place(key: &Key, live: &Value, pod: &Value) -> bool {
    if live.text("/spec/updateStrategy/type") == "OnDelete" {
        return true;
    }
    let ordinal = pod.text("/metadata/name").rsplit('-').next().and_then(|number| number.parse::<i64>().ok());
    let partition = live.number("/spec/updateStrategy/rollingUpdate/partition").unwrap_or(0);
    key.kind == "StatefulSet" && live.text("/spec/podManagementPolicy") != "Parallel" && ordinal >= Some(partition)
}

/// The node of a pod, if that is down: its kubelet is silent, or says that it is not ready.
pub fn dead_node<'a>(evidence: &'a Evidence, pod: &Value) -> Reasoned<Option<&'a Value>> {
    // Until it is bound, a DaemonSet's pod names its node in its affinity.
    const INTENDED: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution\
                            /nodeSelectorTerms/0/matchFields/0/values/0";
    let Some(name) = [pod.text("/spec/nodeName"), pod.text(INTENDED)].into_iter().find(|name| !name.is_empty()) else {
        return Ok(None);
    };
    let is_dead = |node: &&Value| {
        conditions::find(node, "Ready").is_some_and(|ready| match ready.text("/status") {
            "Unknown" => true,
            "False" => !messages::blames_network(ready.text("/message")),
            _ => false,
        })
    };
    Ok(evidence.object("v1", &Key::new(CORE, "Node", "", name))?.found().filter(is_dead))
}

/// The dead nodes that are all that a DaemonSet still waits for. Empty if it waits for anything else.
pub fn excused_nodes(evidence: &Evidence, key: &Key, live: &Value) -> Reasoned<BTreeSet<String>> {
    let mut excused = BTreeSet::new();
    if key.kind != "DaemonSet" || live.number("/status/numberAvailable").unwrap_or(0) == 0 {
        return Ok(excused);
    }
    if conditions::is_behind(live, &live["status"]) {
        return Ok(excused);
    }
    let accepts_old = live.text("/spec/updateStrategy/type") == "OnDelete";
    let is_done =
        |pod: &&Value| pod::is_ready(pod) && !pod.is_terminating() && (accepts_old || is_current(key, live, pod));
    let (done, rest): (Vec<_>, Vec<_>) = pods(evidence, key, live)?.into_iter().partition(is_done);
    for pod in rest {
        match dead_node(evidence, pod)? {
            Some(node) => excused.insert(node.text("/metadata/name").to_owned()),
            None => return Ok(BTreeSet::new()),
        };
    }
    let available = done.len().min(live.number("/status/numberAvailable").unwrap_or(0) as usize);
    let is_all = (available + excused.len()) as i64 >= live.number("/status/desiredNumberScheduled").unwrap_or(0);
    Ok(if is_all { excused } else { BTreeSet::new() })
}

/// The containers of a ready workload that have yet to show that they stay up. Without a probe a container is
/// ready as soon as it has started, even if it exits at once.
#[derive(Debug, Default, PartialEq)]
pub struct Probation {
    /// One of them has exited already.
    pub has_failed: bool,
    /// How long they must now stay up; zero if none is on probation.
    pub period: Duration,
    /// By pod and container, for all that have no probe.
    restarts: HashMap<(String, String), i64>,
}

impl Probation {
    /// Whether the workload has containers that could be on probation, as far as it takes no request to tell.
    pub fn applies(key: &Key, live: &Value) -> bool {
        let template = workload::pod_template(key, live);
        let waits_itself = live.number("/spec/minReadySeconds").unwrap_or(0) >= PROBATION.as_secs() as i64;
        let is_running = live["spec"]["paused"] != true && live["spec"]["replicas"] != 0;
        template["spec"]["restartPolicy"] == "Always"
            && is_running
            && !waits_itself
            && template.items("/spec/containers").iter().any(lacks_probe)
    }

    pub fn of(pods: &[&Value], now: Timestamp) -> Self {
        let mut probation = Self::default();
        for pod in pods.iter().filter(|pod| pod["status"]["phase"] == "Running" && !pod.is_terminating()) {
            for status in pod.items("/status/containerStatuses") {
                let name = status.text("/name");
                // The sandbox runs nothing that could exit.
                if !lacks_probe(pod::container_spec(pod, name)) || status.text("/containerID").starts_with("sandbox:") {
                    continue;
                }
                let restarts = status.number("/restartCount").unwrap_or(0);
                probation.restarts.insert((pod.uid().to_owned(), name.to_owned()), restarts);
                match events::time(status, "/state/running/startedAt") {
                    None => probation.has_failed = true,
                    Some(started) if now.duration_since(started) >= ESTABLISHED => {}
                    Some(_) if restarts > 0 => probation.period = LONG_PROBATION,
                    Some(_) => probation.period = probation.period.max(PROBATION),
                }
            }
        }
        probation
    }

    pub fn has_restarted(&self) -> bool {
        self.period >= LONG_PROBATION
    }

    /// Whether none has exited between this look and a later one.
    pub fn is_passed(&self, later: &Self) -> bool {
        let has_restarted = |(container, restarts)| later.restarts.get(container).is_some_and(|now| now != restarts);
        !later.has_failed && !self.restarts.iter().any(has_restarted)
    }
}

fn lacks_probe(container: &Value) -> bool {
    container["readinessProbe"].is_null() && container["startupProbe"].is_null()
}
