//! Plans edits, and keeps the ledger's edited fields in step with the goal and the cluster.
//!
//! The prior values that the snapshot shows go into the plan's ledger, so they are stored by the write that takes
//! the lock. A step commits the record itself only if it finds something else.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Action, Await, Change, Declarations, Inputs, Layout, Need, Plan, Planner, Step, finding};
use crate::kube::{fields, readiness, workload};
use crate::model::{Edit, EditedField, Fields, IF_ABSENT, Key, Object, Severity, Target, Wait, digest};
use crate::policy::data;
use crate::policy::edit::{self, FieldId, declaration_id};
use crate::scheduler::{Edge, Graph, StepId, numbered};

impl<'a> Planner<'a> {
    /// Credits each field to the component that now sets it, and forgets those that have nothing to go back to.
    pub(super) fn follow_edits(&mut self, declarations: &Declarations) {
        if self.ledger.edits.is_empty() {
            return;
        }
        let inputs = self.inputs;
        let declared = edit::declared_fields(&inputs.goal.target);
        let unfolded = edit::declared_fields(inputs.goal.revision());
        follow_patches(&mut self.ledger.edits, &inputs.goal.target, &declared);
        let mut emptied = HashMap::new();
        self.ledger.edits.retain_mut(|field| {
            if inputs.snapshot.live.get(&field.key).is_some_and(|live| !bind(inputs, field, live)) {
                return false;
            }
            if let Some(component) = declared.get(&declaration_id(field)).map(|(component, _)| component.to_string()) {
                field.component = component;
                return true;
            }
            if unfolded.contains_key(&declaration_id(field)) || is_in_manifest(declarations, field) {
                return false;
            }
            if let Some(map) = leave_empty_map(&declared, field) {
                emptied.insert((map.key.clone(), map.document.clone(), map.path.clone()), map);
            }
            true
        });
        for map in emptied.into_values() {
            edit::note(&mut self.ledger.edits, &[map]);
        }
    }

    /// `write` is the step that writes the same object earlier in this run.
    pub(super) fn edit(&mut self, component: &str, edit: &Edit, write: Option<&Step>) -> Action {
        if edit.is_empty() {
            return Action::Gate;
        }
        let live = foreseen(self.inputs, &edit.key, write);
        let outcome = edit::apply(component, edit, &self.ledger.edits, &live);
        let need = if matches!(outcome, Ok(None)) { Need::Nothing } else { Need::Write };
        let action = Action::Edit { edit: edit.clone(), need };
        match outcome {
            Ok(Some(edited)) => {
                let makes_object = edit.document.is_some() && live.is_null();
                if (makes_object || !live.uid().is_empty()) && !self.inputs.snapshot.unreadable.contains_key(&edit.key)
                {
                    edit::note(&mut self.ledger.edits, &edited.fields);
                }
            }
            Ok(None) => {}
            // An earlier step may yet bring what the operations need. Preflight judges that.
            Err(_) if edit.json_patch.is_some() => {}
            Err(cause) => {
                let help = Some("mend that document first; fitout does not overwrite what it cannot read".into());
                self.findings.push(finding(Severity::Refused, &Step::new(component, action.clone()), cause, help));
            }
        }
        action
    }
}

/// A JSON patch whose task or component has been renamed is known by its operations.
fn follow_patches(fields: &mut [EditedField], target: &Target, declared: &HashMap<FieldId, (&str, &Value)>) {
    let patches =
        edit::declared(target).filter_map(|(component, edit)| Some((component, edit, edit.json_patch.as_ref()?)));
    let by_digest: HashMap<_, _> = patches
        .map(|(component, edit, patch)| ((&edit.key, digest(&patch.operations)), (component, &patch.task)))
        .collect();
    for field in fields {
        if !declared.contains_key(&declaration_id(field))
            && let Some(patch) = &mut field.patch
            && let Some((component, task)) = by_digest.get(&(&field.key, patch.digest.clone())).copied()
        {
            patch.task.clone_from(task);
            field.component = component.to_owned();
        }
    }
}

/// Has whatever needs an edit of someone else's object wait until that object is ready again. An edit that nothing
/// needs is not waited for: the object's health is its owner's concern.
pub(super) fn await_edited(inputs: Inputs, layout: &Layout, steps: &mut Vec<Step>, edges: &mut Vec<Edge>) {
    let waits = numbered(steps.iter()).filter_map(|(id, step)| Some((id, wait_after(inputs, step)?)));
    let mut waits: Vec<(StepId, Wait)> = waits.collect();
    if waits.is_empty() {
        return;
    }
    // One of our own has a wait already, and may have been made to follow its edit.
    let written = last_writes(layout);
    waits.retain(|(_, wait)| !written.contains_key(&wait.key));
    let graph = Graph::new(steps.len(), edges, &[]);
    let precedes_work = graph.precedes(|id| steps[id].verb().is_some());
    let precedes_write = graph.precedes(|id| steps[id].writes());
    for (edit, wait) in waits {
        if precedes_write[edit] || (steps[edit].writes() && precedes_work[edit]) {
            let id = StepId::next(steps);
            edges.extend(graph.after(edit).map(|then| (id, then)).chain([(edit, id)]));
            let waiting = Await { verdict: Some(inputs.verdict(&wait)), wait, own: None };
            steps.push(Step::new(&steps[edit].component, Action::Wait(waiting)));
        }
    }
}

fn wait_after(inputs: Inputs, step: &Step) -> Option<Wait> {
    let Action::Edit { edit: Edit { api_version, key, .. }, .. } = &step.action else { return None };
    // A claim may wait for its first pod and a Job for its end, whatever an edit does.
    if data::is_claim(key) || workload::runs_once(key) {
        return None;
    }
    let live = inputs.live(key).map_or(&Value::Null, AsRef::as_ref);
    let metadata = json!({"name": key.name, "namespace": key.namespace});
    let spec = json!({"type": live["spec"]["type"]});
    let object = Object::new(json!({"apiVersion": api_version, "kind": key.kind, "metadata": metadata, "spec": spec}));
    readiness::goal(&object).map(|until| Wait::for_own(&object, until))
}

/// By object, the step that writes it last.
pub(super) fn last_writes<'a>(layout: &'a Layout) -> HashMap<&'a Key, StepId> {
    layout.objects.iter().map(|placed| (&placed.key, placed.write)).collect()
}

/// The object as an edit will find it; null if there is none.
fn foreseen<'a>(inputs: Inputs<'a>, key: &Key, write: Option<&Step>) -> Cow<'a, Value> {
    let live = inputs.live(key).map_or(&Value::Null, AsRef::as_ref);
    let Some(Action::Write(write)) = write.map(|step| &step.action) else { return Cow::Borrowed(live) };
    match write.change {
        Change::Create | Change::Recreate => Cow::Owned(write.desired.fresh(inputs.installation)),
        Change::Adopt | Change::Update => Cow::Owned(write.desired.merged(inputs.installation, live)),
        _ => Cow::Borrowed(live),
    }
}

/// False if the field is about an earlier object of that name. A record that has no UID for it gets this one,
/// unless the object is younger than the last revision, and so may be another; then only if it holds our value.
fn bind(inputs: Inputs, field: &mut EditedField, live: &Value) -> bool {
    if field.uid.is_none() && field.confirmed {
        let created = live.text("/metadata/creationTimestamp").parse::<jiff::Timestamp>().ok();
        let is_younger = created > inputs.record.revisions.last().map(|newest| newest.time);
        let holds_ours = || {
            edit::view(field.document.as_deref(), live)
                .is_ok_and(|view| *fields::get(&view, &field.path) == field.stored)
        };
        if is_younger && !holds_ours() {
            return false;
        }
        field.uid = Some(live.uid().to_owned());
    }
    field.is_on(live)
}

/// Whether a manifest now gives the field its value, which a revert would undo.
fn is_in_manifest(declarations: &Declarations, field: &EditedField) -> bool {
    let Some(object) = declarations.by_key(&field.key).map(|declaration| declaration.object) else { return false };
    let declared = match &field.document {
        Some(name) => &object.manifest["data"][name],
        None => fields::get(&object.manifest, &field.path),
    };
    !object.marked(IF_ABSENT) && !declared.is_null() && *declared != ""
}

/// If an edit now asks for `{}` where this field made the map, the map must outlast the field's revert. Returns
/// the entry that removes it in its turn.
fn leave_empty_map(declared: &HashMap<FieldId, (&str, &Value)>, field: &mut EditedField) -> Option<EditedField> {
    let map = (field.found + 1..field.path.len()).rev().find_map(|end| {
        let path = field.path[..end].to_vec();
        let (component, value) = declared.get(&(&field.key, field.document.as_deref(), path.clone()))?;
        value.is_object().then(|| EditedField {
            component: component.to_string(),
            path,
            value: json!({}),
            stored: json!({}),
            prior: Value::Null,
            ..field.clone()
        })
    })?;
    field.found = map.path.len();
    Some(map)
}

impl Plan {
    /// An earlier write of the run may have an operator remake or reset the object, so such an edit looks again.
    pub(super) fn recheck_edits(&mut self) {
        if !self.steps.iter().any(|step| matches!(step.action, Action::Edit { need: Need::Nothing, .. })) {
            return;
        }
        let follows_write = self.graph.follows(|step| self.steps[step].writes());
        for (step, follows_write) in self.steps.iter_mut().zip(follows_write) {
            if let Action::Edit { need, .. } = &mut step.action
                && *need == Need::Nothing
                && follows_write
            {
                *need = Need::Recheck;
            }
        }
    }
}
