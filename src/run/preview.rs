//! Tells what a plan would change.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::Session;
use super::preflight::rehearse::Rehearsal;
use crate::model::{Change, Counts, Event, FieldChange, Verb};
use crate::plan::{Action, Inputs, Plan, Step};
use crate::policy::diff;
use crate::policy::edit::{self, Reverted};
use crate::scheduler::{StepId, numbered};

/// Emits a change for each step that `shown` picks, and returns the counts of the whole plan.
pub fn show(
    session: &Session,
    inputs: Inputs,
    plan: &Plan,
    rehearsals: &HashMap<StepId, Rehearsal>,
    shown: impl Fn(&Step) -> bool,
) -> Counts {
    let mut counts = Counts::default();
    let mut changes = Vec::new();
    let writes = plan.writes();
    for (index, step) in numbered(&plan.steps) {
        let Some(action) = step.verb() else { continue };
        if action == Verb::Wait {
            // An object's own wait goes without saying, and a plan that changes nothing says nothing.
            if writes && matches!(step.action, Action::Read { is_due: true, .. }) && shown(step) {
                let (component, object) = (step.component.clone(), step.subject_name());
                changes.push(Change { component, action, object, reason: None, unverified: None, fields: Vec::new() });
            }
            continue;
        }
        *match action {
            Verb::Create => &mut counts.created,
            Verb::Delete => &mut counts.deleted,
            Verb::Keep => &mut counts.kept,
            Verb::Deferred => &mut counts.deferred,
            Verb::None => &mut counts.unchanged,
            _ => &mut counts.updated,
        } += 1;
        let rehearsal = rehearsals.get(&index);
        let unverified = if let Some(Rehearsal::Unverified(cause)) = rehearsal { Some(cause.clone()) } else { None };
        counts.unverified += usize::from(unverified.is_some());
        if action != Verb::None && shown(step) {
            let (component, object, reason) = (step.component.clone(), step.subject_name(), step.reason());
            let fields = differences(session, inputs, step, rehearsal);
            changes.push(Change { component, action, object, reason, unverified, fields });
        }
    }
    changes.sort_by(|a, b| a.component.cmp(&b.component));
    changes.into_iter().for_each(|change| session.reporter.emit(Event::Change(change)));
    counts
}

pub fn differences(session: &Session, inputs: Inputs, step: &Step, rehearsal: Option<&Rehearsal>) -> Vec<FieldChange> {
    let Some((key, _)) = step.subject() else { return Vec::new() };
    let live = inputs.live(&key).map_or(&Value::Null, AsRef::as_ref);
    let (mask, manifests) = (session.reporter.mask(), manifests_of(inputs, step));
    let manifests: Vec<&Value> = manifests.iter().map(AsRef::as_ref).collect();
    let compare = |before: &Value, after: &Value| diff::changes(&key, before, after, &manifests, &mask);
    match (&step.action, rehearsal) {
        (Action::Write(write), _) if write.live.is_none() => Vec::new(),
        (Action::Write(_), Some(Rehearsal::Accepted(Some(after)))) => compare(live, after),
        (Action::Write(write), _) => {
            let desired = &write.desired;
            let update = desired.update(&session.installation, live);
            match desired.bases.as_slice() {
                // Without the server's word, our own two manifests compare free of its defaults and spelling.
                [base] if *base != desired.object.manifest && update.is_all_ours() => {
                    compare(base, &desired.object.manifest)
                }
                _ => compare(live, &update.merged()),
            }
        }
        (Action::Edit { edit, .. }, _) => match edit::apply(&step.component, edit, &inputs.record.ledger.edits, live) {
            Ok(Some(edited)) => compare(live, &edited.object),
            _ => Vec::new(),
        },
        (Action::Revert(edited), _) => match edit::revert(edited, live) {
            Ok(Reverted::Object(after)) => compare(live, &after),
            _ => Vec::new(),
        },
        (Action::Operate { operation, .. }, _) => {
            let mut after = live.clone();
            json_patch::merge(&mut after, &operation.effect());
            compare(live, &after)
        }
        _ => Vec::new(),
    }
}

/// What fitout writes and has written to a step's object, which tells where its secrets are.
fn manifests_of(inputs: Inputs, step: &Step) -> Vec<Arc<Value>> {
    let Some((key, _)) = step.subject() else { return Vec::new() };
    match &step.action {
        Action::Write(write) => {
            let recorded = inputs.record.ledger.objects.get(&key).into_iter().flat_map(|receipt| receipt.manifests());
            recorded.chain([&write.desired.object]).map(|object| object.manifest.clone()).collect()
        }
        _ => edit::as_recorded(&key, &inputs.record.ledger.edits).map(Arc::new).collect(),
    }
}
