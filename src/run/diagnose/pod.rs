//! What is wrong with one pod, from its status and its Events. A pod that is merely starting has no fault.
//!
//! It looks in the order in which a pod comes up: scheduling, init containers, the other containers. Events only add to
//! what the status shows, except for volumes and the network, of which the status says nothing.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::fault::{Attempt, Container, Fault, GRACE, Outlook};
use super::{events, messages};
use crate::kube::conditions::{self, reason_and_message};
use crate::model::{CORE, Cause, Fields, Key};

pub const LASTING_CRASHES: i64 = 3;
/// A container that has restarted is taken to be crashing until it has been ready for this long.
const RECOVERY: SignedDuration = SignedDuration::from_secs(60);
/// The kubelet's longest back-off is five minutes, so an older crash is not part of a loop.
const CRASH_LOOP: SignedDuration = SignedDuration::from_secs(360);
/// How long a registry that cannot be reached is given.
const REGISTRY_GRACE: Duration = Duration::from_secs(30);

pub fn key(pod: &Value) -> Key {
    Key::new(CORE, "Pod", pod.text("/metadata/namespace"), pod.text("/metadata/name"))
}

pub fn is_ready(pod: &Value) -> bool {
    conditions::if_true(pod, "Ready").is_some()
}

/// Whether any of its containers may have printed something.
pub fn has_run(pod: &Value) -> bool {
    statuses(pod).any(|status| !status.at("/state/waiting").is_object() || status.number("/restartCount") > Some(0))
}

/// Init containers first, as they run.
pub fn statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    pod.items("/status/initContainerStatuses").iter().chain(pod.items("/status/containerStatuses"))
}

pub fn container_spec<'a>(pod: &'a Value, name: &str) -> &'a Value {
    let mut specs = pod.items("/spec/initContainers").iter().chain(pod.items("/spec/containers"));
    specs.find(|spec| spec["name"] == name).unwrap_or(&Value::Null)
}

/// `owner` is what the user must change. `events` are the pod's, the newest first; without them, less is found.
pub fn examine(owner: &Key, pod: &Value, events: &[&Value], now: Timestamp) -> Option<Fault> {
    let examination = Examination { owner, pod, events, now };
    let fault = examination.fault()?;
    Some(examination.complete(fault))
}

/// What little can be said of a pod that has no fault, and is not done.
pub fn describe_slow(owner: &Key, pod: &Value, events: &[&Value], now: Timestamp) -> Fault {
    let unready = statuses(pod).find(|status| status["ready"] != true && status.at("/state/running").is_object());
    let running = unready.or_else(|| statuses(pod).find(|status| status.at("/state/running").is_object()));
    let message = match running {
        _ if pod.is_terminating() => "it is being deleted".to_owned(),
        Some(_) if !is_ready(pod) && pod["spec"]["restartPolicy"] == "Always" => "running, but not ready".to_owned(),
        Some(status) => format!("container {} is still running", status.text("/name")),
        None => match events.first() {
            Some(latest) => format!("{}; last event: {}", pod.text("/status/phase"), reason_and_message(latest)),
            None => format!("{}, and no container has started", pod.text("/status/phase")),
        },
    };
    let container = running.map(|status| container(status, Some(Attempt::Latest)));
    let fault = Fault { container, root: owner.to_string(), ..Fault::new(Cause::Unknown, owner, message) };
    Examination { owner, pod, events, now }.complete(fault)
}

fn container(status: &Value, log: Option<Attempt>) -> Container {
    Container {
        name: status.text("/name").to_owned(),
        restarts: status.number("/restartCount").unwrap_or(0),
        exit_code: None,
        log,
        last_words: String::new(),
    }
}

struct Examination<'a> {
    owner: &'a Key,
    pod: &'a Value,
    events: &'a [&'a Value],
    now: Timestamp,
}

impl Examination<'_> {
    fn complete(&self, fault: Fault) -> Fault {
        let key = key(self.pod);
        Fault { pod: Some(self.pod.clone()), ..fault }.with_warnings(&key, self.events).via(&key)
    }

    fn fault(&self) -> Option<Fault> {
        let status = &self.pod["status"];
        if status["phase"] == "Succeeded" {
            return None;
        }
        if status["phase"] == "Failed" && !status.text("/reason").is_empty() {
            return Some(Fault::new(Cause::Evicted, self.owner, reason_and_message(status)));
        }
        let scheduled = conditions::find(self.pod, "PodScheduled");
        if let Some(unplaced) = scheduled.filter(|scheduled| scheduled["status"] == "False") {
            let message = format!("{}: {}", unplaced.text("/reason"), messages::scheduling(unplaced.text("/message")));
            return Some(self.or_missing(Cause::Unschedulable, message));
        }
        statuses(self.pod).find_map(|status| self.container_fault(status)).or_else(|| self.setup_fault())
    }

    /// A fault of this cause, unless the message names a missing object.
    fn or_missing(&self, cause: Cause, message: String) -> Fault {
        match messages::missing_object(&message, self.pod.text("/metadata/namespace")) {
            Some((missing, _)) => Fault::missing(&missing, message),
            None => Fault::new(cause, self.owner, message),
        }
    }

    fn container_fault(&self, status: &Value) -> Option<Fault> {
        let waiting = status.at("/state/waiting");
        let fault = match waiting.text("/reason") {
            "" | "CrashLoopBackOff" => return self.run_fault(status),
            "ContainerCreating" | "PodInitializing" if waiting.text("/message").is_empty() => return None,
            "ContainerCreating" | "PodInitializing" => self.or_missing(Cause::Mount, reason_and_message(waiting)),
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" | "RegistryUnavailable" => {
                self.pull_fault(status)
            }
            "CreateContainerConfigError" => {
                let fault = self.or_missing(Cause::Configuration, reason_and_message(waiting));
                Fault { outlook: Outlook::Lasting(GRACE), ..fault }
            }
            _ if status.at("/lastState/terminated/reason") == "StartError" => return self.run_fault(status),
            _ => Fault::new(Cause::Start, self.owner, reason_and_message(waiting)),
        };
        Some(Fault { container: Some(container(status, None)), ..fault })
    }

    fn pull_fault(&self, status: &Value) -> Fault {
        let waiting = status.at("/state/waiting");
        let mut message = reason_and_message(waiting);
        // An older kubelet says only that it backs off, and the registry's answer is in an Event.
        if waiting["reason"] == "ImagePullBackOff"
            && let Some(answer) = self.events_of(status, "Failed").max_by_key(|event| event.text("/message").len())
            && answer.text("/message").len() > waiting.text("/message").len()
        {
            message = format!("ImagePullBackOff: {}", answer.text("/message"));
        }
        let outlook = match waiting.text("/reason") {
            "InvalidImageName" | "ErrImageNeverPull" => Outlook::Hopeless,
            _ if messages::registry_refused(&message) => Outlook::Lasting(Duration::ZERO),
            _ => Outlook::Lasting(REGISTRY_GRACE),
        };
        let root = container_spec(self.pod, status.text("/name")).text("/image").to_owned();
        Fault { root, outlook, ..Fault::new(Cause::ImagePull, self.owner, message) }
    }

    /// Of a container that has run.
    fn run_fault(&self, status: &Value) -> Option<Fault> {
        let (ended, earlier) = (status.at("/state/terminated"), status.at("/lastState/terminated"));
        if ended.is_object() {
            let is_done = ended["exitCode"] == 0 && !self.must_keep_running(status);
            return (!is_done).then(|| self.exit_fault(status, ended, Attempt::Latest));
        }
        let Some(started) = events::time(status, "/state/running/startedAt") else {
            let backs_off = status.at("/state/waiting/reason") == "CrashLoopBackOff";
            return (backs_off || earlier.is_object()).then(|| self.exit_fault(status, earlier, Attempt::Previous));
        };
        let is_ready = status["ready"] == true;
        let remembered = if is_ready { RECOVERY } else { CRASH_LOOP };
        if earlier.is_object() && self.now.duration_since(started) < remembered {
            return Some(self.exit_fault(status, earlier, Attempt::Previous));
        }
        if is_ready {
            return None;
        }
        let unhealthy = self.events_of(status, "Unhealthy").next()?;
        let fault = Fault::new(Cause::Probe, self.owner, unhealthy.text("/message").trim());
        Some(Fault { container: Some(container(status, Some(Attempt::Latest))), root: self.program(status), ..fault })
    }

    fn exit_fault(&self, status: &Value, ended: &Value, attempt: Attempt) -> Fault {
        let mut container = container(status, Some(attempt));
        let Some(code) = ended.number("/exitCode") else {
            let fault = Fault::new(Cause::Crash, self.owner, reason_and_message(status.at("/state/waiting")));
            return self.after_exit(fault, status, container);
        };
        let name = status.text("/name");
        let fatal_probe = self.events_of(status, "Unhealthy").find(|event| {
            messages::is_of_fatal_probe(event.text("/message")) && self.events_of(status, "Killing").next().is_some()
        });
        let (cause, mut message) = match (ended.text("/reason"), fatal_probe) {
            ("OOMKilled", _) => match container_spec(self.pod, name).text("/resources/limits/memory") {
                "" => (Cause::OutOfMemory, format!("container {name} was OOMKilled, as its node ran out of memory")),
                limit => (Cause::OutOfMemory, format!("container {name} was OOMKilled at its limit of {limit}")),
            },
            ("StartError" | "ContainerCannotRun", _) => {
                container.log = None;
                (Cause::Start, format!("container {name} cannot start: {}", ended.text("/message").trim()))
            }
            (_, Some(probe)) => {
                (Cause::Probe, format!("{}; container {name} was killed", probe.text("/message").trim()))
            }
            _ if code == 0 => (Cause::Crash, format!("container {name} exited with 0, but is meant to keep running")),
            _ => (Cause::Crash, format!("container {name} exited with {code}")),
        };
        if status.at("/state/waiting/reason") == "CrashLoopBackOff" && cause == Cause::Crash {
            message.push_str(" (CrashLoopBackOff)");
        }
        container.exit_code = Some(code);
        if container.log.is_some() {
            container.last_words = ended.text("/message").trim().to_owned();
        }
        self.after_exit(Fault::new(cause, self.owner, message), status, container)
    }

    fn after_exit(&self, fault: Fault, status: &Value, container: Container) -> Fault {
        let is_down = !status.at("/state/running").is_object();
        // A container that is up again may have got over it.
        let is_lasting = is_down && container.restarts + 1 >= LASTING_CRASHES;
        Fault {
            root: format!("{} {:?}", self.program(status), container.exit_code),
            outlook: if is_lasting { Outlook::Lasting(Duration::ZERO) } else { Outlook::MayHeal },
            container: Some(container),
            ..fault
        }
    }

    /// What the container runs. Containers that run the same and end alike have one cause.
    fn program(&self, status: &Value) -> String {
        let spec = container_spec(self.pod, status.text("/name"));
        format!("{} {} {}", spec["image"], spec["command"], spec["args"])
    }

    fn must_keep_running(&self, status: &Value) -> bool {
        let is_main = self.pod.items("/status/containerStatuses").iter().any(|main| main["name"] == status["name"]);
        is_main && self.pod["spec"]["restartPolicy"] == "Always"
    }

    /// The volumes and the network come before any container, and only Events tell of them. A warning stands
    /// until the kubelet reports a later step.
    fn setup_fault(&self) -> Option<Fault> {
        if self.pod["status"]["phase"] != "Pending" {
            return None;
        }
        let is_progress = |event: &Value| matches!(event.text("/reason"), "Pulling" | "Pulled" | "Created" | "Started");
        let standing = self.events.iter().take_while(|event| !is_progress(event));
        let warnings = standing.filter(|event| events::is_warning(event) && event["reason"] != "FailedScheduling");
        let faults: Vec<_> = warnings
            .map(|event| {
                let is_volume =
                    matches!(event.text("/reason"), "FailedMount" | "FailedAttachVolume" | "FailedMapVolume");
                self.or_missing(if is_volume { Cause::Mount } else { Cause::Start }, reason_and_message(event))
            })
            .collect();
        // The kubelet follows the warning that names the cause with one that only says it has timed out.
        faults.iter().find(|fault| fault.cause == Cause::Missing).or(faults.first()).cloned()
    }

    fn events_of<'s>(&'s self, status: &Value, reason: &'s str) -> impl Iterator<Item = &'s Value> + use<'s> {
        let suffix = format!("{{{}}}", status.text("/name"));
        self.events.iter().copied().filter(move |event| {
            let field = event.text("/involvedObject/fieldPath");
            event["reason"] == reason && (field.is_empty() || field.ends_with(&suffix))
        })
    }
}
