//! Decides which hooks are due, by the digests that their receipts keep of the last run.
//!
//! A rollback runs none, and writes only those that merely stay. It must take those digests back with the revision:
//! the next install would otherwise run the restored hooks, or pass over those of the revision that it brings again.

use std::collections::HashMap;

use super::recreate::is_disposable;
use super::step::Decision;
use super::{Action, Change, Inputs, Planner, Reason, Step};
use crate::kube::{known_apis, workload};
use crate::model::{HookPhase, Key, Object, Origin, Receipt, hook_digest};

pub(super) fn decide(
    inputs: Inputs,
    component: &str,
    object: &Object,
    receipt: Option<&Receipt>,
    exists: bool,
) -> Decision {
    let is_due = if inputs.options.no_hooks {
        inputs.goal.restored.contains(component) && lasts(object) && (!exists || differs(object, receipt))
    } else {
        !receipt.is_some_and(|receipt| receipt.has_run(object))
    };
    if !is_due {
        return (Change::None, Vec::new());
    }
    let change = if !exists {
        Change::Create
    } else if object.generated.is_empty() && is_disposable(inputs, object) {
        // Made again, a Secret would lose a generated key that only the cluster has.
        Change::Recreate
    } else if receipt.is_some() {
        Change::Update
    } else {
        Change::Adopt
    };
    (change, vec![Reason::Hook])
}

/// Whether a hook runs nothing and stays, as a ConfigMap that the chart's pods mount does. A custom resource may be
/// a run, as a Workflow is.
fn lasts(object: &Object) -> bool {
    let key = object.key();
    known_apis::is_built_in(&key.group)
        && !workload::runs_once(&key)
        && object.hook.as_ref().is_some_and(|hook| !hook.delete_on_success)
}

/// Whether the cluster may hold another manifest of ours than this one.
fn differs(object: &Object, receipt: Option<&Receipt>) -> bool {
    receipt.is_some_and(|receipt| receipt.manifests().any(|written| written.manifest != object.manifest))
}

impl Planner<'_> {
    /// In a rollback, notes the restored hooks as run, and no others. `steps` already has the writes.
    pub(super) fn roll_back_hooks(&mut self, steps: &[Step]) {
        let Inputs { goal, options, .. } = self.inputs;
        if !options.no_hooks {
            return;
        }
        let mut digests: HashMap<(Key, HookPhase), String> = HashMap::new();
        for step in steps {
            let Action::Write(write) = &step.action else { continue };
            let object = &write.desired.object;
            let Some(hook) = &object.hook else { continue };
            let digest = hook_digest(object);
            digests.insert((object.key(), hook.phase), digest.clone());
            if goal.restored.contains(&step.component) && !step.writes() {
                let pruned =
                    || Receipt { attempts: vec![object.clone()], ..Receipt::new(&step.component, Origin::Created) };
                let receipt = self.ledger.objects.entry(object.key()).or_insert_with(pruned);
                receipt.hooks.insert(hook.phase, digest);
            }
        }
        for (key, receipt) in &mut self.ledger.objects {
            for (phase, digest) in &mut receipt.hooks {
                if goal.selected.contains(&receipt.component) && digests.get(&(key.clone(), *phase)) != Some(digest) {
                    // The entry stays, to tell that the hook has run in some form.
                    digest.clear();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Hook;

    #[test]
    fn a_hook_lasts_if_it_stays_and_is_known_to_run_nothing() {
        for (api_version, kind, delete_on_success, expected) in [
            ("v1", "ConfigMap", false, true),
            ("v1", "ConfigMap", true, false),
            ("v1", "Pod", false, false),
            ("batch/v1", "Job", false, false),
            ("argoproj.io/v1alpha1", "Workflow", false, false),
        ] {
            let hook =
                Hook { inputs: String::new(), delete_on_success, delete_on_failure: false, phase: HookPhase::Pre };
            let object = Object { hook: Some(hook), ..Object::new(json!({"apiVersion": api_version, "kind": kind})) };
            assert_eq!(lasts(&object), expected, "{kind}");
        }
    }
}
