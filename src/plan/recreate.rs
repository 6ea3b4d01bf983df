//! Decides whether an object may be deleted in order to be made again.

use super::{Action, Change, Inputs, Plan, Step, Write, finding, removal};
use crate::model::{Fields, Finding, KEEP, Object, RECREATE, Severity};
use crate::policy::data;
use crate::policy::write::Desired;

/// Whether a hook can be deleted without losing anything.
pub fn is_disposable(inputs: Inputs, object: &Object) -> bool {
    let key = object.key();
    let live = inputs.live(&key).map_or(object.manifest.as_ref(), AsRef::as_ref);
    !object.marked(KEEP) && data::is_expendable(&key, live) && removal::data_at_stake(inputs, &key, live).is_none()
}

/// Makes the step delete and create its object, or says why it may not.
pub fn recreate(inputs: Inputs, step: &mut Step, field: &str) -> Option<Finding> {
    let Action::Write(Write { desired: Desired { object, .. }, change, live: Some(live) }) = &mut step.action else {
        return None;
    };
    step.immutable_field = Some(field.to_owned());
    let key = object.key();
    // A Job that expires by itself is meant to be thrown away.
    let allowed = object.marked(RECREATE) || object.manifest.number("/spec/ttlSecondsAfterFinished").is_some();
    let at_stake = removal::data_at_stake(inputs, &key, live)
        .or(data::is_container(&key).then(|| "all that it holds would go".into()));
    let help = match at_stake {
        _ if object.marked(KEEP) || data::is_marked_keep(live) => {
            format!("undo the change: {KEEP} forbids deleting the object")
        }
        _ if !allowed => format!(
            "undo the change, or annotate the object with {RECREATE}: \"true\" to have it deleted and made again"
        ),
        Some(loss) if !inputs.options.delete_data => format!("to make it again needs --delete-data, since {loss}"),
        _ => {
            *change = Change::Recreate;
            step.reason = Some(format!("{field} is immutable"));
            return None;
        }
    };
    Some(finding(Severity::Refused, step, format!("{field} is immutable, and would change"), Some(help)))
}

impl Plan {
    /// Acts on the server's word that a step would change an immutable field.
    pub fn found_immutable(&mut self, inputs: Inputs, step: usize, field: &str) {
        if self.steps[step].immutable_field.is_none() {
            self.findings.extend(recreate(inputs, &mut self.steps[step], field));
        }
    }
}
