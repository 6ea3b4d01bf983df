//! What a pod's status says in each state, in the terms of a real scheduler and kubelet.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::object::{Trouble, items, staged, text};

#[derive(Debug, PartialEq)]
pub enum State {
    Unschedulable(String),
    Waiting { reason: &'static str, message: String },
    Crashing,
    Running { ready: bool },
    Exited { code: u8 },
}

impl State {
    /// For a pod that has a node and all that it mounts.
    pub fn once_started(pod: &Value) -> Self {
        let spec = &pod["spec"];
        let containers = items(&spec["initContainers"]).iter().chain(items(&spec["containers"]));
        if let Some(image) = containers.map(|container| text(&container["image"])).find(|image| is_unpullable(image)) {
            return Self::Waiting { reason: "ImagePullBackOff", message: format!("Back-off pulling image {image:?}") };
        }
        match (staged(pod), spec["restartPolicy"] == "Always") {
            (Some(Trouble::Hang), _) => Self::Running { ready: false },
            (Some(Trouble::Fail), true) => Self::Crashing,
            (Some(Trouble::Fail), false) => Self::Exited { code: 1 },
            (None, true) => Self::Running { ready: true },
            (None, false) => Self::Exited { code: 0 },
        }
    }

    fn phase(&self) -> &'static str {
        match self {
            Self::Unschedulable(_) | Self::Waiting { .. } => "Pending",
            Self::Crashing | Self::Running { .. } => "Running",
            Self::Exited { code: 0 } => "Succeeded",
            Self::Exited { .. } => "Failed",
        }
    }
}

/// No host under `.invalid` exists anywhere, so this holds on a real cluster too.
fn is_unpullable(image: &str) -> bool {
    let host = image.split_once('/').and_then(|(registry, _)| registry.split(':').next());
    host.is_some_and(|host| host.ends_with(".invalid"))
}

/// Ready or finished. Such a pod is left alone.
pub fn is_settled(pod: &Value) -> bool {
    let status = &pod["status"];
    matches!(text(&status["phase"]), "Succeeded" | "Failed")
        || items(&status["conditions"])
            .iter()
            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// The status to write, unless the pod has it already.
pub fn update(pod: &Value, state: &State, now: Timestamp) -> Option<Value> {
    let status = status(pod, state, now);
    (gist(&status) != gist(&pod["status"])).then_some(status)
}

/// What tells two states apart, without the times.
fn gist(status: &Value) -> [&Value; 4] {
    let container = &status["containerStatuses"][0];
    [&status["phase"], &status["conditions"][0]["message"], &container["ready"], &container["state"]["waiting"]]
}

/// A pod gets no IP: Endpoints refuse a loopback address, and the server might dial any other.
fn status(pod: &Value, state: &State, now: Timestamp) -> Value {
    let exited = |code: u8| {
        let reason = if code == 0 { "Completed" } else { "Error" };
        json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": now, "finishedAt": now}})
    };
    let container_state = match state {
        State::Unschedulable(message) => {
            let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message, "lastTransitionTime": now});
            return json!({"phase": state.phase(), "conditions": [condition]});
        }
        State::Waiting { reason, message } => json!({"waiting": {"reason": reason, "message": message}}),
        State::Crashing => {
            json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off restarting failed container"}})
        }
        State::Running { .. } => json!({"running": {"startedAt": now}}),
        State::Exited { code } => exited(*code),
    };
    let ready = *state == State::Running { ready: true };
    let container = |spec: &Value| {
        json!({
            "name": spec["name"],
            "image": spec["image"],
            "imageID": "",
            // Tells a wait that nothing runs here which could exit.
            "containerID": "sandbox://none",
            "ready": ready,
            "restartCount": u8::from(*state == State::Crashing),
            "state": container_state,
        })
    };
    let condition = |kind: &str, holds: bool| json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now});
    json!({
        "phase": state.phase(),
        "startTime": now,
        "conditions": [
            condition("PodScheduled", true),
            condition("Initialized", true),
            condition("ContainersReady", ready),
            condition("Ready", ready),
        ],
        "containerStatuses": items(&pod["spec"]["containers"]).iter().map(container).collect::<Value>(),
    })
}

#[cfg(test)]
mod tests {
    use super::super::object::STAGE;
    use super::*;

    fn pod(image: &str, restart: &str, stage: &str) -> Value {
        json!({
            "metadata": {"annotations": {STAGE: stage}},
            "spec": {"restartPolicy": restart, "containers": [{"name": "main", "image": image}]},
        })
    }

    #[test]
    fn only_a_host_under_invalid_is_unpullable() {
        for (image, expected) in [
            ("registry.invalid/app:1", true),
            ("registry.invalid:5000/team/app", true),
            ("quay.io/team.invalid/app", false),
            ("app.invalid", false),
        ] {
            assert_eq!(is_unpullable(image), expected, "{image}");
        }
    }

    #[test]
    fn each_state_is_written_once_and_replaces_any_other() {
        let mut states = vec![State::Unschedulable("no node".into()), State::Unschedulable("no claim".into())];
        states.push(State::once_started(&pod("a.invalid/app", "Always", "")));
        for (restart, stage) in
            [("Always", ""), ("Always", "fail"), ("Always", "hang"), ("Never", ""), ("Never", "fail")]
        {
            states.push(State::once_started(&pod("app", restart, stage)));
        }
        let mut pod = pod("app", "Always", "");
        for (i, before) in states.iter().enumerate() {
            pod["status"] = status(&pod, before, Timestamp::UNIX_EPOCH);
            for (j, after) in states.iter().enumerate() {
                assert_eq!(update(&pod, after, Timestamp::MAX).is_some(), i != j, "{before:?} to {after:?}");
            }
        }
    }
}
