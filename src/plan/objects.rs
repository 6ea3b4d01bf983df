//! Decides what to do about each declared object, and records the intent to do it.
//!
//! An object is written if its manifest has changed, if it has drifted, or if an earlier write was never confirmed.
//! Whatever would make that write fail or lose something is found here, so that the run is refused before it begins.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::recreate::recreate;
use super::step::Decision;
use super::{
    Action, Change, Declarations, Inputs, Planner, Reason, Step, TakenField, Write, finding, hooks, olm, shared,
};
use crate::kube::{immutable, workload};
use crate::model::{Fields, Finding, IF_ABSENT, KEEP, Key, METADATA_ONLY, Object, Origin, Receipt, Severity};
use crate::policy::sharing::{Sharing, Verdict};
use crate::policy::write::{Desired, live_roll};
use crate::policy::{adoption, data, drift};

impl Planner<'_> {
    /// Credits each receipt to the component that now declares it. An object is known by its UID too, so
    /// that it is not pruned under its old key when its kind moves to a new group.
    pub(super) fn follow_moves(&mut self, declarations: &Declarations) {
        let Inputs { goal, snapshot, .. } = self.inputs;
        let declared = goal.target.objects().map(Object::key);
        let by_uid: HashMap<&str, Key> =
            declared.filter_map(|key| Some((snapshot.live.get(&key)?.uid(), key))).collect();
        let (mut moved, mut heirs) = (HashMap::new(), BTreeSet::new());
        for (key, receipt) in &mut self.ledger.objects {
            let new_key = receipt.uid.as_deref().and_then(|uid| by_uid.get(uid)).filter(|new| *new != key);
            if let Some(declaration) = declarations.by_key(new_key.unwrap_or(key))
                && receipt.component != declaration.component
            {
                let former = std::mem::replace(&mut receipt.component, declaration.component.to_owned());
                // Unrelated components may have a Namespace or a CRD in common.
                if !key.namespace.is_empty() {
                    heirs.insert((former, declaration.component));
                }
            }
            if let Some(new_key) = new_key
                && declarations.by_key(key).is_none()
            {
                moved.insert(key.clone(), new_key.clone());
            }
        }
        for (former, heir) in heirs {
            self.bequeath_generated(&former, heir);
        }
        for (old, new) in &moved {
            if let Some(receipt) = self.ledger.objects.remove(old) {
                self.ledger.objects.entry(new.clone()).or_insert(receipt);
            }
        }
    }

    pub(super) fn write(&mut self, component: &str, object: &Object, must_roll: bool) -> Step {
        let (inputs, key) = (self.inputs, object.key());
        let live = inputs.live(&key);
        let recorded = self.ledger.objects.get(&key);
        // A receipt for an object that someone has replaced says nothing about the new one.
        let receipt =
            recorded.filter(|receipt| live.is_none_or(|live| adoption::is_ours(inputs.installation, receipt, live)));
        let roll = match (receipt, live) {
            (_, Some(live)) if must_roll => receipt.map_or(0, |receipt| receipt.roll).max(live_roll(live)) + 1,
            (Some(receipt), _) => receipt.roll,
            (None, live) => live.map_or(0, |live| live_roll(live)),
        };
        let desired = Desired::new(object, receipt, roll, inputs.snapshot.autoscaled.contains(&key));
        let (change, reasons) = match live {
            _ if object.hook.is_some() => hooks::decide(inputs, component, object, receipt, live.is_some()),
            None if olm::is_spare_group(inputs, object) => (Change::Leave, Vec::new()),
            None => decide_absent(inputs, object, receipt),
            Some(live) if let Some(left_alone) = leave_if_absent(&desired, receipt, live) => left_alone,
            Some(live) => {
                let sharing = share(&desired, receipt, live);
                self.findings.extend(shared::findings(component, &key, &object.manifest, &sharing));
                decide_present(inputs, &desired, receipt, live, &sharing)
            }
        };
        let is_unreadable = inputs.snapshot.unreadable.contains_key(&key);
        let write = Write { desired, change, live: live.cloned(), is_unreadable };
        let mut step = Step::new(component, Action::Write(write));
        step.reasons = reasons;

        if let Some(cause) = inputs.snapshot.unreadable.get(&key) {
            self.findings.push(finding(Severity::Unverified, &step, format!("it cannot be read: {cause}"), None));
        }
        if !step.writes() {
            return step;
        }
        let mut intent = receipt.cloned().unwrap_or_else(|| Receipt::new(component, Origin::Adopted));
        if let Some(live) = live {
            let findings = check_update(inputs, &mut step, receipt, live);
            self.findings.extend(findings);
            intent.uid = Some(live.uid().to_owned());
        } else if !is_unreadable {
            intent.origin = Origin::Created;
            intent.applied = None;
            intent.uid = None;
        }
        intent.roll = roll;
        if intent.attempts.last() != Some(object) {
            intent.attempts.push(object.clone());
        }
        self.ledger.objects.insert(key, intent);
        step
    }
}

fn decide_absent(inputs: Inputs, object: &Object, receipt: Option<&Receipt>) -> Decision {
    let is_unreadable = inputs.snapshot.unreadable.contains_key(&object.key());
    if let Some(applied) = receipt.and_then(|receipt| receipt.confirmed_as(object))
        && (is_unreadable || applied.succeeded == Some(true))
    {
        return (Change::None, Vec::new());
    }
    // An account that may not see a Namespace has been given one, and cannot make one.
    if is_unreadable && object.key().is_namespace() && object.marked(IF_ABSENT) {
        return (Change::Leave, Vec::new());
    }
    let was_written = receipt.is_some_and(|receipt| receipt.applied.is_some());
    (Change::Create, if was_written { vec![Reason::Missing] } else { Vec::new() })
}

/// An `if-absent` object is written only while it is fitout's own, and as fitout left it. It is a fallback, so it never
/// replaces what was declared in earnest.
fn leave_if_absent(desired: &Desired, receipt: Option<&Receipt>, live: &Value) -> Option<Decision> {
    if !desired.object.marked(IF_ABSENT) {
        return None;
    }
    let Some(receipt) = receipt.filter(|receipt| receipt.origin == Origin::Created) else {
        return Some((Change::Leave, Vec::new()));
    };
    // A Namespace has no content to fall back to, and must lose the labels that are no longer declared.
    if receipt.latest().is_some_and(|written| !written.marked(IF_ABSENT)) && !desired.object.key().is_namespace() {
        return Some((Change::Leave, Vec::new()));
    }
    let is_changed =
        receipt.applied.as_ref().is_some_and(|applied| drift::has_drifted(applied, live, desired.autoscaled));
    (is_changed && receipt.attempts.is_empty()).then(|| (Change::Leave, vec![Reason::LeftAlone]))
}

/// Nearly every object of a run is proved by its metadata to have nothing to decide.
fn share(desired: &Desired, receipt: Option<&Receipt>, live: &Value) -> Sharing {
    let is_settled = receipt
        .is_some_and(|receipt| receipt.confirmed_as(&desired.object).is_some() && drift::is_as_written(receipt, live));
    if is_settled || live["kind"] == METADATA_ONLY { Sharing::default() } else { desired.share(live) }
}

fn decide_present(
    inputs: Inputs,
    desired: &Desired,
    receipt: Option<&Receipt>,
    live: &Value,
    sharing: &Sharing,
) -> Decision {
    let Some(receipt) = receipt else { return (Change::Adopt, Vec::new()) };
    let reason = match receipt.confirmed_as(&desired.object) {
        _ if !receipt.attempts.is_empty() => Some(Reason::Unfinished),
        _ if sharing.has_drifted() => Some(Reason::Drifted),
        None => None,
        Some(applied) if applied.roll != desired.roll => Some(Reason::Reconfigured),
        Some(_) if !inputs.installation.has_stamped(live) => Some(Reason::Drifted),
        Some(_) => return (Change::None, Vec::new()),
    };
    let taken = sharing.fields.iter().filter(|field| field.verdict == Verdict::Written).filter_map(|field| {
        field.writer.as_ref()?;
        Some(TakenField { field: field.name(), manager: field.holds.first()?.manager.to_string() })
    });
    let taken: Vec<TakenField> = taken.collect();
    let takes = (!taken.is_empty()).then_some(Reason::Takes(taken));
    (Change::Update, reason.into_iter().chain(takes).collect())
}

/// What stands in the way of writing over `live`.
fn check_update(inputs: Inputs, step: &mut Step, receipt: Option<&Receipt>, live: &Value) -> Vec<Finding> {
    let Action::Write(Write { desired, change, .. }) = &step.action else { return Vec::new() };
    let mut found = Vec::new();
    let mut refuse = |message: String, help: String| found.push(finding(Severity::Refused, step, message, Some(help)));
    let claimant = if receipt.is_none() { adoption::claimant(inputs.installation, live) } else { None };
    if let Some(owner) = &claimant
        && !inputs.options.adopt
    {
        refuse(format!("it is managed by {owner}"), "stop that from managing it, then run again with --adopt".into());
    }
    if desired.object.hook.is_some() && *change != Change::Recreate && workload::runs_once(&desired.object.key()) {
        let message = format!("this hook must be deleted to run again, but it is marked {KEEP} or owns claims");
        refuse(message, "take that mark away, or delete it yourself".into());
        return found;
    }
    let wanted = desired.update(inputs.installation, live).manifest();
    let stranded = immutable::stranded_versions(&wanted, live);
    if !stranded.is_empty() {
        let (name, versions) = (live.text("/metadata/name"), stranded.join(", "));
        refuse(
            format!("it drops {versions}, in which objects may still be stored"),
            format!(
                "first install it with both versions and the new one as storage; rewrite every object with\n  \
                 kubectl get {name} --all-namespaces -o json | kubectl replace -f -\n\
                 then remove {versions} from its status.storedVersions with\n  kubectl edit crd {name} --subresource=status"
            ),
        );
    }
    let base = desired.applied.as_ref().map(|applied| applied.object.manifest.as_ref());
    if *change != Change::Recreate
        && !inputs.options.delete_data
        && let Some((loss, way_out)) = lost_by_update(inputs, desired, live)
    {
        refuse(loss, format!("{way_out}; --delete-data accepts the loss"));
    }
    let field = if *change == Change::Recreate { None } else { immutable::changed_field(&wanted, base, live) };
    if let Some(owner) = claimant {
        step.reasons = vec![Reason::AdoptedFrom(owner)];
    }
    found.extend(field.and_then(|field| recreate(inputs, step, &field)));
    found
}

/// The data that goes when `live` is written over, and how to keep it.
fn lost_by_update(inputs: Inputs, desired: &Desired, live: &Value) -> Option<(String, String)> {
    let (key, after) = (desired.object.key(), || desired.merged(inputs.installation, live));
    if key.is("apps", "StatefulSet") {
        return data::scaled_away(live, &after())
            .map(|loss| (loss, "keep its replicas, or set `whenScaled: Retain`".into()));
    }
    // A key that fitout once wrote is still in the record. Someone else's may have no other copy.
    let is_foreign = key.is_secret() && desired.applied.is_none() && !inputs.installation.has_stamped(live);
    let dropped = if is_foreign { data::dropped_keys(live, &after()) } else { Vec::new() };
    let loss = format!("to take it over would remove or empty its keys {}", data::some_of(&dropped));
    (!dropped.is_empty()).then(|| (loss, format!("declare those keys too, or annotate it with {IF_ABSENT}: \"true\"")))
}
