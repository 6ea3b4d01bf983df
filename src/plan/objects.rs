//! Decides what to do about each declared object.

use std::collections::HashMap;

use serde_json::Value;

use super::recreate::{is_disposable, recreate};
use super::{Action, Change, Declarations, Inputs, Planner, Step, Write, finding};
use crate::kube::{immutable, workload};
use crate::model::{Fields, Finding, IF_ABSENT, KEEP, Key, Object, Origin, Receipt, Severity, hook_digest};
use crate::policy::write::{Desired, live_roll};
use crate::policy::{adoption, data, drift};

pub const DRIFTED: &str = "changed in the cluster";
pub const MISSING: &str = "missing from the cluster";

impl Planner<'_> {
    /// Credits each receipt to the component that now declares it. An object is known by its UID too, so
    /// that it is not pruned under its old key when its kind moves to a new group.
    pub(super) fn follow_moves(&mut self, declarations: &Declarations) {
        let Inputs { goal, snapshot, .. } = self.inputs;
        let declared = goal.target.objects().map(Object::key);
        let by_uid: HashMap<&str, Key> =
            declared.filter_map(|key| Some((snapshot.live.get(&key)?.uid(), key))).collect();
        let mut moved = HashMap::new();
        for (key, receipt) in &mut self.ledger.objects {
            let new_key = receipt.uid.as_deref().and_then(|uid| by_uid.get(uid)).filter(|new| *new != key);
            if let Some(declaration) = declarations.by_key(new_key.unwrap_or(key)) {
                receipt.component = declaration.component.to_owned();
            }
            moved.extend(new_key.filter(|_| declarations.by_key(key).is_none()).map(|new| (key.clone(), new.clone())));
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
        let roll = receipt.map(|it| it.roll).or(live.map(|live| live_roll(live))).unwrap_or(0);
        let roll = match live {
            Some(live) if must_roll => roll.max(live_roll(live)) + 1,
            _ => roll,
        };
        let bases = receipt.into_iter().flat_map(Receipt::manifests).map(|it| it.manifest.clone()).collect();
        let desired =
            Desired { object: object.clone(), bases, roll, autoscaled: inputs.snapshot.autoscaled.contains(&key) };
        let (change, reason) = decide(inputs, &desired, receipt, live.map(AsRef::as_ref));
        let mut step = Step::new(component, Action::Write(Write { desired, change, live: live.cloned() }));
        step.reason = reason.map(String::from);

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
        } else if !inputs.snapshot.unreadable.contains_key(&key) {
            (intent.origin, intent.applied) = (Origin::Created, None);
        }
        (intent.uid, intent.roll) = (live.map(|live| live.uid().to_owned()), roll);
        if intent.attempts.last() != Some(object) {
            intent.attempts.push(object.clone());
        }
        self.ledger.objects.insert(key, intent);
        step
    }
}

fn decide(
    inputs: Inputs,
    desired: &Desired,
    receipt: Option<&Receipt>,
    live: Option<&Value>,
) -> (Change, Option<&'static str>) {
    let object = &desired.object;
    if let Some(hook) = &object.hook {
        let has_run = receipt.and_then(|it| it.hooks.get(&hook.phase)) == Some(&hook_digest(object));
        return match live {
            _ if has_run || inputs.options.no_hooks => (Change::None, None),
            None => (Change::Create, Some("a hook")),
            // Made again, a Secret would lose a generated key that only the cluster has.
            Some(_) if object.generated.is_empty() && is_disposable(inputs, object) => {
                (Change::Recreate, Some("a hook"))
            }
            Some(_) => (if receipt.is_some() { Change::Update } else { Change::Adopt }, Some("a hook")),
        };
    }
    let applied = receipt.and_then(|receipt| receipt.applied.as_ref());
    let same = applied.filter(|applied| applied.object == *object);
    let settled = receipt.is_some_and(|receipt| receipt.attempts.is_empty());
    let Some(live) = live else {
        let expires = object.manifest.number("/spec/ttlSecondsAfterFinished").is_some();
        let is_unreadable = inputs.snapshot.unreadable.contains_key(&object.key());
        return match same {
            Some(_) if settled && is_unreadable => (Change::None, None),
            // An account that may not see a Namespace has been given one, and cannot make one.
            None if is_unreadable && object.key().is_namespace() && object.marked(IF_ABSENT) => (Change::Leave, None),
            Some(job) if settled && job.succeeded.unwrap_or(expires) => (Change::None, None),
            _ => (Change::Create, applied.map(|_| MISSING)),
        };
    };
    let drifted = applied.is_some_and(|applied| drift::has_drifted(applied, live, desired.autoscaled));
    if object.marked(IF_ABSENT) {
        if receipt.is_none_or(|receipt| receipt.origin == Origin::Adopted) {
            return (Change::Leave, None);
        } else if drifted && settled {
            return (Change::Leave, Some("it is if-absent and was changed in the cluster, so it is left alone"));
        }
    }
    match (receipt, same) {
        (None, _) => (Change::Adopt, None),
        _ if drifted && settled => (Change::Update, Some(DRIFTED)),
        (_, Some(applied)) if applied.roll != desired.roll => {
            (Change::Update, Some("configuration that it uses has changed"))
        }
        (_, Some(_)) if settled && inputs.installation.has_stamped(live) => (Change::None, None),
        (_, Some(_)) if settled => (Change::Update, Some(DRIFTED)),
        _ => (Change::Update, (!settled).then_some("an earlier run did not finish writing it")),
    }
}

/// What stands in the way of writing over `live`.
fn check_update(inputs: Inputs, step: &mut Step, receipt: Option<&Receipt>, live: &Value) -> Vec<Finding> {
    let Action::Write(Write { desired, change, .. }) = &step.action else { return Vec::new() };
    let mut found = Vec::new();
    let mut refuse = |message: String, help: String| found.push(finding(Severity::Refused, step, message, Some(help)));
    let claimant = adoption::claimant(inputs.installation, live).filter(|_| receipt.is_none());
    if let Some(owner) = claimant.as_ref().filter(|_| !inputs.options.adopt) {
        refuse(format!("it is managed by {owner}"), "stop that from managing it, then run again with --adopt".into());
    }
    if desired.object.hook.is_some() && *change != Change::Recreate && workload::runs_once(&desired.object.key()) {
        let message = format!("this hook must be deleted to run again, but it is marked {KEEP} or owns claims");
        refuse(message, "take that mark away, or delete it yourself".into());
        return found;
    }
    let wanted = desired.over(inputs.installation, live);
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
    let base = receipt.and_then(|it| it.applied.as_ref()).map(|applied| applied.object.manifest.as_ref());
    if *change != Change::Recreate
        && !inputs.options.delete_data
        && let Some((loss, way_out)) = lost_by_update(inputs, desired, base.is_none(), live)
    {
        refuse(loss, format!("{way_out}; --delete-data accepts the loss"));
    }
    let field = immutable::changed_field(&wanted, base, live).filter(|_| *change != Change::Recreate);
    step.reason = claimant.map(|owner| format!("from {owner}")).or(step.reason.take());
    found.extend(field.and_then(|field| recreate(inputs, step, &field)));
    found
}

/// The data that goes when `live` is written over, and how to keep it.
fn lost_by_update(inputs: Inputs, desired: &Desired, is_first: bool, live: &Value) -> Option<(String, String)> {
    let (key, after) = (desired.object.key(), || desired.merged(inputs.installation, live));
    if key.is("apps", "StatefulSet") {
        return data::scaled_away(live, &after())
            .map(|loss| (loss, "keep its replicas, or set `whenScaled: Retain`".into()));
    }
    // A key that fitout once wrote is still in the record. Someone else's may have no other copy.
    let is_foreign = key.is_secret() && is_first && !inputs.installation.has_stamped(live);
    let dropped = if is_foreign { data::dropped_keys(live, &after()) } else { Vec::new() };
    let loss = format!("to take it over would remove or empty its keys {}", data::some_of(&dropped));
    (!dropped.is_empty()).then(|| (loss, format!("declare those keys too, or annotate it with {IF_ABSENT}: \"true\"")))
}
