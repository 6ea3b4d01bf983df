//! Plans writes and edits in an order that lets a workload roll when its configuration changes.
//!
//! A workload rolls within its own write if every change comes before that. An edit that `needs` the workload
//! comes after it, and so does a revert; then the workload is written once more, at the end.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::edits::last_writes;
use super::layout::Placed;
use super::{Action, Await, Layout, Part, Planner, Reason, Step};
use crate::kube::{fields, readiness, workload};
use crate::model::{Fields, Key, Object, ROLL_ON_CONFIG, Wait};
use crate::policy::edit::{self, Reverted};
use crate::scheduler::{Edge, StepId, numbered};

/// By ConfigMap or Secret, the steps that change its data.
pub(super) type Reconfigured = HashMap<Key, Vec<StepId>>;

impl Planner<'_> {
    /// `edges` are those of the layout's graph. Returns what [`Self::plan_late_rolls`] needs.
    pub(super) fn plan_writes(&mut self, layout: &Layout, steps: &mut [Step], edges: &[Edge]) -> Reconfigured {
        // Configuration first, since whether a workload changes depends on it.
        let (workloads, others): (Vec<_>, Vec<_>) =
            layout.objects.iter().partition(|placed| workload::rolls(&placed.key));
        let mut reconfigured = Reconfigured::new();
        for placed in others {
            steps[placed.write] = self.write(placed.component, placed.object, false);
            if self.write_changes_data(&placed.key, &steps[placed.write]) {
                reconfigured.entry(placed.key.clone()).or_default().push(placed.write);
            }
        }
        self.plan_edits(layout, steps, is_configuration);
        for (index, step) in numbered(steps.iter()) {
            if let Action::Edit { edit, .. } = &step.action
                && step.writes()
                && let live = self.inputs.live(&edit.key).map_or(&Value::Null, AsRef::as_ref)
                && let Ok(Some(edited)) = edit::apply(&step.component, edit, &self.ledger.edits, live)
                && data_differs(live, &edited.object)
            {
                reconfigured.entry(edit.key.clone()).or_default().push(index);
            }
        }
        let late = LateChanges::new(steps, edges);
        for placed in workloads {
            let changes = changes_for(&reconfigured, placed.object);
            let must_roll = !changes.is_empty() && !late.has_any(&changes, placed);
            steps[placed.write] = self.write(placed.component, placed.object, must_roll);
        }
        self.plan_edits(layout, steps, |key| !is_configuration(key));
        reconfigured
    }

    fn plan_edits(&mut self, layout: &Layout, steps: &mut [Step], is_due: impl Fn(&Key) -> bool) {
        let mut writes = None;
        for (index, node) in numbered(&layout.nodes) {
            if let Part::Edit(edit) = node.part
                && is_due(&edit.key)
            {
                let write = writes.get_or_insert_with(|| last_writes(layout)).get(&edit.key).map(|at| &steps[*at]);
                steps[index].action = self.edit(node.component, edit, write);
            }
        }
    }

    /// Appends the rolls that a workload's own write comes too early for. `steps` has the reverts by now.
    pub(super) fn plan_late_rolls(
        &mut self,
        layout: &Layout,
        mut reconfigured: Reconfigured,
        steps: &mut Vec<Step>,
        edges: &mut Vec<Edge>,
    ) {
        for (index, step) in numbered(steps.iter()) {
            if let Some(key) = self.reverted_configuration(step) {
                reconfigured.entry(key.clone()).or_default().push(index);
            }
        }
        if reconfigured.is_empty() {
            return;
        }
        let late = LateChanges::new(steps, edges);
        for object in self.inputs.goal.target.objects() {
            // A workload outside the selection rolls when it is next selected.
            if layout.placed(object).is_none() && !changes_for(&reconfigured, object).is_empty() {
                self.ledger.objects.entry(object.key()).and_modify(|receipt| receipt.roll += 1);
            }
        }
        for placed in &layout.objects {
            let changes = changes_for(&reconfigured, placed.object);
            let Action::Write(first) = &steps[placed.write].action else { continue };
            let is_new = first.live.is_none() || first.change == super::Change::Recreate;
            if is_new || !late.has_any(&changes, placed) {
                continue;
            }
            let step = self.write(placed.component, placed.object, true);
            if !step.writes() {
                continue;
            }
            let write = StepId::next(steps);
            edges.extend(changes.into_iter().chain([placed.ready]).map(|first| (first, write)));
            steps.push(step.because(Reason::Reconfigured));
            if let Some(until) = readiness::goal(placed.object) {
                let wait = Wait::for_own(placed.object, until);
                let own = Some((placed.object.clone(), write));
                edges.push((write, StepId::next(steps)));
                steps.push(Step::new(placed.component, Action::Wait(Await { wait, own, verdict: None })));
            }
        }
    }

    fn write_changes_data(&self, key: &Key, step: &Step) -> bool {
        let Action::Write(write) = &step.action else { return false };
        if !step.writes() || !is_configuration(key) {
            return false;
        }
        match &write.live {
            Some(live) => data_differs(live, &write.desired.merged(self.inputs.installation, live)),
            None => {
                let before = self.inputs.record.ledger.objects.get(key).and_then(|receipt| receipt.applied.as_ref());
                before.is_none_or(|applied| data_differs(&applied.object.manifest, &write.desired.object.manifest))
            }
        }
    }

    fn reverted_configuration<'a>(&self, step: &'a Step) -> Option<&'a Key> {
        let Action::Revert(fields) = &step.action else { return None };
        let key = fields.first().map(|field| &field.key).filter(|key| is_configuration(key))?;
        let live = self.inputs.live(key)?;
        // Pods that were rolled onto a deleted ConfigMap could not start.
        matches!(edit::revert(fields, live), Ok(Reverted::Object(after)) if data_differs(live, &after)).then_some(key)
    }
}

/// The edits and reverts, and the steps that they are known to come before.
struct LateChanges {
    edits: HashSet<StepId>,
    edges: HashSet<Edge>,
}

impl LateChanges {
    fn new(steps: &[Step], edges: &[Edge]) -> Self {
        let is_edit = |step: &Step| matches!(step.action, Action::Edit { .. } | Action::Revert(_));
        let edits: HashSet<StepId> = numbered(steps).filter(|(_, step)| is_edit(step)).map(|(id, _)| id).collect();
        let edges = edges.iter().copied().filter(|(first, _)| edits.contains(first)).collect();
        Self { edits, edges }
    }

    fn has_any(&self, changes: &[StepId], workload: &Placed) -> bool {
        changes.iter().any(|step| self.edits.contains(step) && !self.edges.contains(&(*step, workload.write)))
    }
}

fn changes_for(reconfigured: &Reconfigured, object: &Object) -> Vec<StepId> {
    if reconfigured.is_empty()
        || !workload::rolls(&object.key())
        || object.manifest.annotation(ROLL_ON_CONFIG) == Some("false")
    {
        return Vec::new();
    }
    let used = workload::configuration(&object.key(), &object.manifest);
    used.iter().filter_map(|key| reconfigured.get(key)).flatten().copied().collect()
}

fn is_configuration(key: &Key) -> bool {
    key.is_secret() || key.is("", "ConfigMap")
}

fn data_differs(one: &Value, other: &Value) -> bool {
    ["data", "binaryData"]
        .iter()
        .any(|name| one[name] != other[name] && !(fields::is_empty(&one[name]) && fields::is_empty(&other[name])))
}
