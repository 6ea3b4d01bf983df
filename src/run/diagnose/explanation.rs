//! A fault as it may be shown.

use std::sync::Arc;

use super::advice::advice;
use super::fault::{Fault, Link, Outlook};
use super::messages;
use super::redact::Redactor;
use crate::model::{CORE, Cause, Diagnosis, Fields, Key, Log, WarningEvent, digest};

pub const LOG_LINES: usize = 20;
const MOST_EVENTS: usize = 5;

#[derive(Clone, Debug)]
pub struct Explanation {
    pub diagnosis: Arc<Diagnosis>,
    pub help: String,
    pub outlook: Outlook,
    /// The object at fault.
    pub object: Key,
    /// The chain and its cause, on one line.
    line: String,
}

/// What a container has printed, and so may hold any secret that it has.
pub enum Output {
    /// With the log, if that was wanted and could be read.
    Masked(Option<Log>),
    /// The pod's Secrets cannot be read, so none of it may be shown.
    Unmaskable,
}

impl Explanation {
    pub fn new(mut fault: Fault, output: Output, withheld: &[String], redactor: &Redactor) -> Self {
        let log = match output {
            Output::Masked(log) => log,
            Output::Unmaskable => {
                leave_out_probe_output(&mut fault);
                None
            }
        };
        let log = log.map(|log| Log { lines: log.lines.iter().map(|line| redactor.text(line)).collect(), ..log });
        let message = redactor.text(&fault.message);
        let event = |event: &WarningEvent| WarningEvent {
            object: redactor.text(&event.object),
            reason: redactor.text(&event.reason),
            message: redactor.text(&event.message),
            count: event.count,
        };
        let container = fault.container.as_ref();
        let diagnosis = Diagnosis {
            id: identify(&fault, log.as_ref(), redactor),
            cause: fault.cause,
            object: redactor.text(&fault.object.to_string()),
            chain: fault.chain.iter().map(|link| redactor.text(&link.key().to_string())).collect(),
            pod: fault.pod.as_ref().map(|pod| redactor.text(pod.text("/metadata/name"))),
            container: container.map(|container| redactor.text(&container.name)),
            exit_code: container.and_then(|container| container.exit_code),
            restarts: container.map(|container| container.restarts),
            events: fault.events.iter().take(MOST_EVENTS).map(event).collect(),
            log,
            withheld: withheld.iter().map(|gap| redactor.text(gap)).collect(),
            message,
        };
        let way: String = fault.chain.iter().skip(1).map(|link| redactor.text(&lead_in(link))).collect();
        Self {
            line: way + &diagnosis.message,
            diagnosis: Arc::new(diagnosis),
            help: redactor.text(&advice(&fault)),
            outlook: fault.outlook,
            object: fault.object,
        }
    }

    /// A verdict's reason, with this after it.
    pub fn after(&self, reason: &str) -> String {
        if reason.contains(&self.diagnosis.message) { reason.to_owned() } else { format!("{reason}: {}", self.line) }
    }

    /// Whether this tells of the same exit as `earlier`, but its log could no longer be read.
    pub fn has_lost_log_of(&self, earlier: &Self) -> bool {
        let (now, then) = (&self.diagnosis, &earlier.diagnosis);
        let is_same_exit =
            now.exit_code.is_some() && now.exit_code == then.exit_code && now.container == then.container;
        is_same_exit && now.log.is_none() && then.log.is_some()
    }
}

fn lead_in(link: &Link) -> String {
    match link {
        Link::Suspected(key) => format!("meanwhile {key}: "),
        Link::Needed(key) if key.is(CORE, "Pod") => format!("pod {}: ", key.name),
        Link::Needed(key) => format!("{key}: "),
    }
}

fn leave_out_probe_output(fault: &mut Fault) {
    match fault.cause {
        Cause::Probe => fault.message = messages::without_probe_output(&fault.message).to_owned(),
        // Its message ends with the pod's own trouble, in brackets.
        Cause::StuckPod => fault.message.truncate(fault.message.find(" (").unwrap_or(fault.message.len())),
        _ => {}
    }
    for event in &mut fault.events {
        match event.reason.as_str() {
            "Unhealthy" | "ProbeWarning" => event.message = messages::without_probe_output(&event.message).to_owned(),
            "FailedPostStartHook" | "FailedPreStopHook" => event.message = "a lifecycle hook failed".to_owned(),
            _ => {}
        }
    }
}

/// Containers have crashed of one cause only if they also printed the same, but for times, addresses and names.
fn identify(fault: &Fault, log: Option<&Log>, redactor: &Redactor) -> String {
    let printed = match fault.cause {
        Cause::Crash => log.map(|log| log.lines.concat()).unwrap_or_default(),
        Cause::Probe => redactor.text(&fault.message),
        _ => String::new(),
    };
    let pod = fault.pod.as_ref().map_or("", |pod| pod.text("/metadata/name"));
    let gist = printed.replace(pod, "").replace(|character: char| character.is_ascii_digit(), "");
    let mut id = digest(&(fault.cause, redactor.text(&fault.root), gist));
    id.truncate(12);
    id
}
