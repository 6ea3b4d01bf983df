//! [`plan`] itself: the planner's passes, in their order.

use super::compose::Declarations;
use super::draft::{Plan, Planner};
use super::inputs::{Inputs, Options};
use super::layout::{Layout, Part};
use super::step::{Action, Await, Step};
use super::{olm, recreate, tasks};
use crate::kube::{crd, readiness, workload};
use crate::model::{Finding, InputError, Object, Severity, Wait};
use crate::scheduler::{Graph, StepId, numbered};

pub fn plan(inputs: Inputs) -> Result<Plan, InputError> {
    let declarations = Declarations::of(&inputs.goal.target)?;
    let mut layout = Layout::new(inputs.goal.components(), &declarations, &inputs.facts.apis);
    olm::add_live_edges(&mut layout, inputs);
    let mut planner = Planner {
        inputs,
        ledger: inputs.record.ledger.clone(),
        findings: [olm::findings(inputs), refusals(inputs)].concat(),
    };

    let mut steps: Vec<Step> = layout.nodes.iter().map(|node| Step::gate(node.component)).collect();
    planner.follow_moves(&declarations);
    planner.follow_edits(&declarations);
    let mut edges: Vec<_> = layout.graph().edges().collect();
    let reconfigured = planner.plan_writes(&layout, &mut steps, &edges);
    for (index, node) in numbered(&layout.nodes) {
        steps[index] = match node.part {
            Part::Write(_) | Part::Edit(_) | Part::Gate => continue,
            Part::Absent(absent) => planner.absent(node.component, absent),
            Part::Read { task, read } => tasks::read(node.component, task, read),
            Part::Operate { task, operation } => planner.operation(node.component, task, operation),
            Part::Deferred { task, after } => tasks::deferred(node.component, task, after),
            part => Step::new(node.component, planner.action(node.component, part, &layout, &steps)),
        };
    }
    planner.update_memory();
    planner.roll_back_hooks(&steps);
    super::edits::await_edited(inputs, &layout, &mut steps, &mut edges);
    let first_removal = StepId::next(&steps);
    if inputs.options.orphan {
        planner.plan_orphans(&mut steps);
    } else {
        planner.plan_removals(&layout, &declarations, &mut steps, &mut edges);
    }
    tasks::hold_removals(first_removal, &mut steps, &mut edges);
    planner.plan_late_rolls(&layout, reconfigured, &mut steps, &mut edges);

    let crds = layout.objects.iter().filter(|placed| placed.key.is_crd());
    let defined = crds.flat_map(|placed| crd::resources(&placed.object.manifest)).collect();
    let graph = Graph::new(steps.len(), &edges, &[]);
    let mut plan =
        Plan { steps, graph, findings: planner.findings, ledger: planner.ledger, defined, pending: Default::default() };
    plan.recheck_tasks();
    plan.settle_waits(inputs.options);
    plan.recheck_edits();
    plan.guard_scaling(inputs);
    plan.check_prerequisites(inputs);
    Ok(plan)
}

fn refusals(inputs: Inputs) -> Vec<Finding> {
    let mut findings = Vec::new();
    for component in inputs.goal.components() {
        findings.extend(component.refusals.iter().map(|message| Finding {
            severity: Severity::Refused,
            component: Some(component.name.clone()),
            object: None,
            message: message.clone(),
            help: Some(
                "give it those values, as `helm get values` shows them; or others, to change it on purpose".into(),
            ),
        }));
    }
    findings
}

impl Planner<'_> {
    /// The action of a wait or a cleanup. `steps` already has the writes.
    fn action(&self, component: &str, part: Part, layout: &Layout, steps: &[Step]) -> Action {
        let inputs = self.inputs;
        let written = |object: &Object| {
            let at = layout.placed(object)?.write;
            Some((at, steps[at].writes()))
        };
        match part {
            Part::Ready(object) if let Some(((at, writes), until)) = written(object).zip(readiness::goal(object)) => {
                let wait = Wait::for_own(object, until);
                // A finished Job or hook may be gone, and an object that cannot be read cannot be judged.
                if !writes && (object.hook.is_some() || inputs.live(&wait.key).is_none()) {
                    return Action::Gate;
                }
                let verdict = (!writes && !self.may_only_seem_ready(component, &wait)).then(|| inputs.verdict(&wait));
                Action::Wait(Await { wait, own: Some((object.clone(), at)), verdict })
            }
            Part::Cleanup(object)
                if self.is_left_behind(object, layout) || written(object).is_some_and(|(_, writes)| writes) =>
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
            _ => Action::Gate,
        }
    }

    /// A workload that has failed the last run may be between two crashes, so its status alone does not clear it.
    fn may_only_seem_ready(&self, component: &str, wait: &Wait) -> bool {
        let has_failed = self.inputs.record.revisions.last().is_some_and(|newest| newest.unproven.contains(component));
        has_failed && workload::is_workload(&wait.key) && !workload::runs_once(&wait.key)
    }

    /// Whether a hook that should have been deleted is still there.
    fn is_left_behind(&self, hook: &Object, layout: &Layout) -> bool {
        // What is there may be the second phase's, whose later hooks still need it.
        layout.second_write(hook).is_none()
            && !self.inputs.options.no_hooks
            && self.inputs.live(&hook.key()).is_some_and(|live| self.inputs.installation.has_stamped(live))
    }
}

impl Plan {
    /// Has a `wait` look again if the run writes anything before it, and drops those that `--no-wait` spares.
    fn settle_waits(&mut self, options: Options) {
        let follows_write = self.graph.follows(|step| self.steps[step].writes());
        let precedes_write = self.graph.precedes(|step| self.steps[step].writes());
        for (index, step) in numbered(&mut self.steps) {
            if matches!(step.action, Action::Read { is_due: true, .. }) && options.no_wait && !precedes_write[index] {
                step.action = Action::Gate;
            }
            let Action::Wait(waiting) = &mut step.action else { continue };
            // The record must learn that a hook has run, or it would run again.
            let is_hook = waiting.own.as_ref().is_some_and(|(object, _)| object.hook.is_some());
            if options.no_wait && !precedes_write[index] && !is_hook && !waiting.approves() {
                step.action = Action::Gate;
            } else if waiting.own.is_none() && follows_write[index] {
                waiting.verdict = None;
            }
        }
    }
}
