//! Holds edits and their reverts to the guard that a StatefulSet's own write meets: fewer replicas can delete claims.

use serde_json::Value;

use super::draft::{Plan, finding};
use super::inputs::Inputs;
use super::step::{Action, Step};
use crate::model::Severity;
use crate::policy::data;
use crate::policy::edit::{self, Reverted};

impl Plan {
    pub(super) fn guard_scaling(&mut self, inputs: Inputs) {
        if inputs.options.delete_data {
            return;
        }
        for step in self.steps.iter().filter(|step| matches!(step.action, Action::Edit { .. } | Action::Revert(_))) {
            if let Some((key, _)) = step.subject()
                && key.is("apps", "StatefulSet")
                && let Some(live) = inputs.live(&key)
                && let Some(after) = edited(inputs, step, live)
                && let Some(loss) = data::scaled_away(live, &after)
            {
                let help = "set `whenScaled: Retain` on it; --delete-data accepts the loss".to_owned();
                self.findings.push(finding(Severity::Refused, step, loss, Some(help)));
            }
        }
    }
}

fn edited(inputs: Inputs, step: &Step, live: &Value) -> Option<Value> {
    match &step.action {
        Action::Edit { edit, .. } => {
            Some(edit::apply(&step.component, edit, &inputs.record.ledger.edits, live).ok()??.object)
        }
        Action::Revert(fields) if let Ok(Reverted::Object(after)) = edit::revert(fields, live) => Some(after),
        _ => None,
    }
}
