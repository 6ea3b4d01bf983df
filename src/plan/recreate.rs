//! Plans the deletion of an object that is to be made again: a hook, or one whose immutable field changes.
//!
//! `policy::deletion` decides, as it does again at the gate. This turns its answer into a step or a finding.

use std::collections::HashSet;

use serde_json::Value;

use super::{Action, Casualty, Change, Inputs, Plan, Reason, Step, finding};
use crate::kube::workload;
use crate::model::{Fields, Finding, KEEP, Key, Object, RECREATE, Severity};
use crate::policy::deletion::{self, Objection, Propagation, Purpose, Terms};
use crate::policy::{adoption, data};
use crate::scheduler::StepId;

fn judge(
    inputs: Inputs,
    key: &Key,
    live: &Value,
    purpose: Purpose,
    delete_data: bool,
) -> Result<Propagation, Objection> {
    let receipt = inputs.record.ledger.objects.get(key);
    let receipt = receipt.filter(|receipt| adoption::is_ours(inputs.installation, receipt, live));
    let mut terms = Terms::new(key, live, purpose, receipt, delete_data);
    if receipt.is_none() || inputs.options.adopt {
        terms = terms.adopting(inputs.installation, live);
    }
    deletion::judge(&terms, live, inputs.surroundings(&HashSet::new())).map(|clearance| clearance.propagation())
}

/// Whether a hook can be deleted without losing anything.
pub fn is_disposable(inputs: Inputs, object: &Object) -> bool {
    let key = object.key();
    let live = inputs.live(&key).unwrap_or(&object.manifest);
    judge(inputs, &key, live, Purpose::Hook(object.clone()), false).is_ok()
}

/// Makes the step delete and create its object, or says why it may not. It may also return a warning.
pub fn recreate(inputs: Inputs, step: &mut Step, field: &str) -> Option<Finding> {
    let Action::Write(write) = &mut step.action else { return None };
    let live = write.live.clone()?;
    let key = write.desired.object.key();
    step.immutable_field = Some(field.to_owned());
    let purpose = Purpose::Recreate(write.desired.object.clone());
    let propagation = match judge(inputs, &key, &live, purpose, inputs.options.delete_data) {
        Ok(propagation) => propagation,
        Err(objection) => {
            let message = format!("{field} is immutable, and would change");
            return Some(finding(Severity::Refused, step, message, Some(way_out(&objection))));
        }
    };
    write.change = Change::Recreate;
    step.reasons = vec![Reason::Immutable(field.to_owned())];
    step.reasons.extend(consequence(inputs, &key, &live, propagation));

    let claims_stay = propagation == Propagation::Orphan || !data::takes_claims(&key, &live);
    if field != "spec.volumeClaimTemplates" || !claims_stay {
        return None;
    }
    let help = format!("to expand one, raise its size with `kubectl -n {} edit pvc NAME`", key.namespace);
    Some(finding(
        Severity::Warning,
        step,
        "its claims stay as they are; only new ones follow the templates",
        Some(help),
    ))
}

fn way_out(objection: &Objection) -> String {
    match objection {
        Objection::MarkedKeep => format!("undo the change: {KEEP} forbids deleting the object"),
        Objection::NotMarkedRecreate => format!(
            "undo the change, or annotate the object with {RECREATE}: \"true\" to have it deleted and made again"
        ),
        Objection::Data(loss) => format!("to make it again needs --delete-data, since {loss}"),
        Objection::Claimed(_) => format!("to make it again needs --adopt, since {objection}"),
        _ => format!("undo the change: the object cannot be deleted, since {objection}"),
    }
}

/// What goes down with the object.
fn consequence(inputs: Inputs, key: &Key, live: &Value, propagation: Propagation) -> Option<Reason> {
    if propagation == Propagation::Orphan {
        return Some(Reason::PodsKeepRunning);
    }
    let mut casualties = Vec::new();
    if workload::template_pointer(key).is_some_and(|pointer| !pointer.is_empty()) {
        casualties.push(Casualty::Pods);
    } else if data::is_container(key) {
        casualties.push(Casualty::Contents);
    }
    let mut dependents = data::descendants(&inputs.snapshot.stakes, [live.uid()]);
    dependents.sort_by_cached_key(|resident| resident.key.to_string());
    casualties.extend(dependents.into_iter().map(|resident| Casualty::Dependent(resident.key.clone())));
    (!casualties.is_empty()).then_some(Reason::TakesDown(casualties))
}

impl Plan {
    /// Acts on the server's word that a step would change an immutable field, unless the plan knew.
    pub fn found_immutable(&mut self, inputs: Inputs, step: StepId, field: &str) {
        if self.steps[step].immutable_field.is_none() {
            self.findings.extend(recreate(inputs, &mut self.steps[step], field));
        }
    }
}
