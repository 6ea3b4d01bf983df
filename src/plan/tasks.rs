//! Plans the primitives that own nothing: reads, absences, actions, and the tasks that are not known yet.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{Action, Need, Plan, Planner, Reason, Step, finding};
use crate::model::{Absent, Operation, Read, Severity, Site, TaskId, Usage};
use crate::policy::deletion::{self, Objection, Purpose, Terms};
use crate::scheduler::{Edge, StepId, numbered};

impl Planner<'_> {
    pub(super) fn absent(&mut self, component: &str, absent: &Absent) -> Step {
        let inputs = self.inputs;
        let step = |need| Step::new(component, Action::Absent { absent: absent.clone(), need });
        let live = inputs.snapshot.live.get(&absent.key);
        if !*absent.is_asked {
            return if live.is_some() { step(Need::Nothing).because(Reason::Returned) } else { step(Need::Nothing) };
        }
        if let Some(cause) = inputs.snapshot.unreadable.get(&absent.key) {
            let message = format!("it must be absent, but cannot be read: {cause}");
            self.findings.push(finding(Severity::Refused, &step(Need::Write), message, None));
            return step(Need::Write);
        }
        let Some(live) = live else { return step(Need::Nothing) };
        let receipt = self.ledger.objects.get(&absent.key);
        let terms = Terms::new(&absent.key, live, Purpose::Absent, receipt, inputs.options.delete_data);
        if let Err(objection) = deletion::judge(&terms, live, inputs.surroundings(&HashSet::new())) {
            let help = match objection {
                Objection::Data(_) => "--delete-data accepts the loss",
                _ => "take the `absent` task away, or what stands against it",
            };
            let message = format!("it must be absent, but {objection}");
            self.findings.push(finding(Severity::Refused, &step(Need::Write), message, Some(help.into())));
        }
        step(Need::Write)
    }

    pub(super) fn operation(&self, component: &str, task: &str, operation: &Operation) -> Step {
        let live = operation.subject().and_then(|(key, _)| self.inputs.live(&key));
        let is_due = operation.is_due(live.map_or(&Value::Null, AsRef::as_ref));
        let step =
            Step::new(component, Action::Operate { task: task.to_owned(), operation: operation.clone(), is_due });
        let Operation::Program(program) = operation else { return step };
        let Some(call) = program.call.as_ref() else { return step };
        let pods = match &call.site {
            Site::Local { .. } => None,
            Site::Pod { pods, .. } => Some(pods.to_string()),
        };
        step.because(Reason::Runs { command: call.command.clone(), pods })
    }
}

pub(super) fn read(component: &str, task: &str, read: &Read) -> Step {
    let is_due = match read {
        Read::Objects(lookup) => match *lookup.usage {
            Usage::Unused => !lookup.is_optional(),
            Usage::Awaited => true,
            Usage::Assumed(_) | Usage::Settled => false,
        },
        Read::Http(_) => true,
        Read::Nodes(_) => false,
    };
    Step::new(component, Action::Read { task: task.to_owned(), read: read.clone(), is_due })
}

pub(super) fn deferred(component: &str, task: &str, after: &BTreeSet<TaskId>) -> Step {
    let after: Vec<TaskId> = after.iter().cloned().collect();
    let action = Action::Deferred { task: task.to_owned(), after: after.clone() };
    Step::new(component, action).because(Reason::KnownAfter(after))
}

/// A task that is not known yet may declare what now looks like a leftover, even another component's. So every
/// removal, which begins at `first_removal`, follows all such tasks, and is planned again before it is made.
pub(super) fn hold_removals(first_removal: StepId, steps: &mut Vec<Step>, edges: &mut Vec<Edge>) {
    let is_deferred = |step: &Step| matches!(step.action, Action::Deferred { .. });
    let Some(first) = steps.iter().find(|step| is_deferred(step)) else { return };
    let (gate, all_known) = (Step::gate(&first.component), StepId::next(steps));
    for (id, step) in numbered(steps.iter()) {
        if is_deferred(step) {
            edges.push((id, all_known));
        } else if id >= first_removal {
            edges.push((all_known, id));
        }
    }
    steps.push(gate);
}

impl Plan {
    /// An earlier write of the run may change what a render has assumed, or bring back what must be absent.
    pub(super) fn recheck_tasks(&mut self) {
        if !self.steps.iter().any(|step| matches!(step.action, Action::Read { .. } | Action::Absent { .. })) {
            return;
        }
        let follows_write = self.graph.follows(|step| self.steps[step].writes());
        for (id, step) in numbered(&mut self.steps) {
            match &mut step.action {
                _ if !follows_write[id] => {}
                Action::Read { read: Read::Objects(lookup), is_due, .. } => {
                    *is_due |= matches!(*lookup.usage, Usage::Assumed(_));
                }
                Action::Absent { absent, need: need @ Need::Nothing } if *absent.is_asked => *need = Need::Recheck,
                _ => {}
            }
        }
    }
}
