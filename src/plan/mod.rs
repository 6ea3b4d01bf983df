//! Turns a record, a goal and a snapshot into a graph of steps. Every command plans this way, and
//! nothing here does I/O.

mod compose;
mod edits;
mod fold;
mod infer;
mod layout;
mod objects;
pub mod permissions;
mod prerequisites;
mod reason;
mod recreate;
mod removal;
pub mod revisions;
mod rolls;
mod shared;
mod step;
#[cfg(test)]
mod tests;
mod webhooks;

use std::sync::Arc;

use serde_json::Value;

pub use compose::{Declarations, Goal};
pub use infer::bound_role;
pub use layout::{Layout, Part};
pub use reason::{Reason, TakenField};
pub use removal::stale_objects;
pub use step::*;

use crate::kube::crd;
use crate::kube::readiness::{self, Verdict};
use crate::model::{
    Facts, Fields, Finding, InputError, Installation, Key, Ledger, Object, Record, Resource, Severity, Snapshot, Wait,
};
use crate::scheduler::{Graph, numbered};

/// What the user has allowed or asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub adopt: bool,
    pub prune: bool,
    pub delete_data: bool,
    pub no_wait: bool,
    /// A rollback must not run an old migration again.
    pub no_hooks: bool,
}

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub installation: &'a Installation,
    pub facts: &'a Facts,
    pub record: &'a Record,
    pub goal: &'a Goal,
    pub snapshot: &'a Snapshot,
    pub options: Options,
}

#[derive(Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub graph: Graph,
    pub findings: Vec<Finding>,
    /// The record's ledger with this plan's intents, to be stored before acting.
    pub ledger: Ledger,
    /// The kinds that the plan's own CRDs define.
    pub defined: Vec<Resource>,
    pub pending: prerequisites::Pending,
}

pub fn plan(inputs: Inputs) -> Result<Plan, InputError> {
    let declarations = Declarations::of(&inputs.goal.target)?;
    let layout = Layout::new(inputs.goal.components(), &declarations, &inputs.facts.apis);
    let mut planner = Planner { inputs, ledger: inputs.record.ledger.clone(), findings: Vec::new() };

    let mut steps: Vec<Step> = layout.nodes.iter().map(|node| Step::gate(node.component)).collect();
    planner.follow_moves(&declarations);
    planner.follow_edits(&declarations);
    let mut edges: Vec<_> = layout.graph().edges().collect();
    let reconfigured = planner.plan_writes(&layout, &mut steps, &edges);
    for (index, node) in numbered(&layout.nodes) {
        if !matches!(node.part, Part::Write(_) | Part::Edit(_) | Part::Gate) {
            steps[index].action = planner.action(node.part, &layout, &steps);
        }
    }
    planner.plan_removals(&layout, &declarations, &mut steps, &mut edges);
    planner.plan_late_rolls(&layout, reconfigured, &mut steps, &mut edges);

    let crds = layout.objects.iter().filter(|placed| placed.key.is_crd());
    let defined = crds.flat_map(|placed| crd::resources(&placed.object.manifest)).collect();
    let graph = Graph::new(steps.len(), &edges, &[]);
    let mut plan =
        Plan { steps, graph, findings: planner.findings, ledger: planner.ledger, defined, pending: Default::default() };
    plan.settle_waits(inputs.options);
    plan.recheck_edits();
    plan.check_prerequisites(inputs);
    Ok(plan)
}

struct Planner<'a> {
    inputs: Inputs<'a>,
    ledger: Ledger,
    findings: Vec<Finding>,
}

pub fn finding(severity: Severity, step: &Step, message: impl Into<String>, help: Option<String>) -> Finding {
    let object = step.subject().map(|(key, _)| key.to_string());
    Finding { severity, component: Some(step.component.clone()), object, message: message.into(), help }
}

impl<'a> Inputs<'a> {
    /// The live object, unless it or its namespace is being deleted.
    pub fn live(&self, key: &Key) -> Option<&'a Arc<Value>> {
        let namespace = self.snapshot.live.get(&Key::namespace(&key.namespace));
        self.snapshot
            .live
            .get(key)
            .filter(|live| !live.is_terminating() && !namespace.is_some_and(|namespace| namespace.is_terminating()))
    }

    /// Whether the record's namespace exists; None if the account may not look.
    pub fn has_home(&self) -> Option<bool> {
        let home = Key::namespace(&self.installation.record_namespace);
        let exists = !self.record.revisions.is_empty() || self.snapshot.live.contains_key(&home);
        (exists || !self.snapshot.unreadable.contains_key(&home)).then_some(exists)
    }

    pub fn verdict(&self, wait: &Wait) -> Verdict {
        self.live(&wait.key)
            .map_or(Verdict::Waiting("not found".into()), |live| readiness::judge(&wait.key, &wait.until, live))
    }
}

impl Planner<'_> {
    /// The action of a node other than a write or an edit. `steps` already has the writes.
    fn action(&self, part: Part, layout: &Layout, steps: &[Step]) -> Action {
        let inputs = self.inputs;
        let written = |object: &Object| {
            let at = layout.placed(object)?.write;
            Some((at, steps[at].writes()))
        };
        match part {
            Part::Ready(object) if let Some(((at, writes), until)) = written(object).zip(readiness::goal(object)) => {
                let wait = Wait { api_version: object.api_version().into(), key: object.key(), until, patience: None };
                // A finished Job or hook may be gone, and an object that cannot be read cannot be judged.
                if !writes && (object.hook.is_some() || inputs.live(&wait.key).is_none()) {
                    return Action::Gate;
                }
                let verdict = (!writes).then(|| inputs.verdict(&wait));
                Action::Wait(Await { wait, own: Some((object.clone(), at)), verdict })
            }
            Part::Cleanup(object)
                if self.is_left_behind(object) || written(object).is_some_and(|(_, writes)| writes) =>
            {
                if recreate::is_disposable(inputs, object) {
                    Action::Cleanup(object.clone())
                } else {
                    Action::Gate
                }
            }
            Part::Wait(wait) => {
                Action::Wait(Await { wait: wait.clone(), own: None, verdict: Some(inputs.verdict(wait)) })
            }
            Part::RequireNodes(selector) => Action::RequireNodes(selector.clone()),
            Part::JoinGlobalNetwork(namespace) => {
                let joined = inputs.live(&net_namespace(namespace)).is_some_and(|live| live["netid"] == 0);
                Action::JoinGlobalNetwork { namespace: namespace.to_owned(), needed: !joined }
            }
            Part::Gate | Part::Write(_) | Part::Edit(_) | Part::Ready(_) | Part::Cleanup(_) => Action::Gate,
        }
    }

    /// Whether a hook that should have been deleted is still there.
    fn is_left_behind(&self, hook: &Object) -> bool {
        !self.inputs.options.no_hooks
            && self.inputs.live(&hook.key()).is_some_and(|live| self.inputs.installation.has_stamped(live))
    }
}

impl Plan {
    pub fn writes(&self) -> bool {
        self.steps.iter().any(Step::writes)
    }

    pub fn is_refused(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Refused)
    }

    /// Has a `wait` look again if the run writes anything before it, and drops those that `--no-wait` spares.
    fn settle_waits(&mut self, options: Options) {
        let follows_write = self.graph.follows(|step| self.steps[step].writes());
        let precedes_write = self.graph.precedes(|step| self.steps[step].writes());
        for (index, step) in numbered(&mut self.steps) {
            let Action::Wait(waiting) = &mut step.action else { continue };
            // The record must learn that a hook has run, or it would run again.
            let is_hook = waiting.own.as_ref().is_some_and(|(object, _)| object.hook.is_some());
            if options.no_wait && !precedes_write[index] && !is_hook {
                step.action = Action::Gate;
            } else if waiting.own.is_none() && follows_write[index] {
                waiting.verdict = None;
            }
        }
    }
}
