//! Tells what a plan would change.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::Session;
use super::preflight::rehearse::Rehearsal;
use crate::kube::workload;
use crate::model::{CORE, Change, ComponentChange, Counts, Effect, Event, FieldChange, Key, Target, Verb};
use crate::plan::{Action, Inputs, Plan, Reason, Step};
use crate::policy::diff;
use crate::policy::edit::{self, Reverted};
use crate::policy::effects::{self, Transition};
use crate::policy::write::live_roll;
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
    let configuration = configuration(plan);
    for (index, step) in numbered(&plan.steps) {
        let Some(action) = step.verb() else { continue };
        if action == Verb::Wait {
            // An object's own wait goes without saying, and a plan that changes nothing says nothing.
            if writes && matches!(step.action, Action::Read { is_due: true, .. }) && shown(step) {
                changes.push(describe(session, inputs, (step, action), None, &configuration));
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
        counts.unverified += usize::from(matches!(rehearsal, Some(Rehearsal::Unverified(_))));
        if action != Verb::None && shown(step) {
            changes.push(describe(session, inputs, (step, action), rehearsal, &configuration));
        }
    }
    show_versions(session, &inputs.record.current, inputs.goal.revision());
    changes.sort_by(|a, b| a.component.cmp(&b.component));
    changes.into_iter().for_each(|change| session.reporter.emit(Event::Change(change)));
    counts
}

/// Tells of the components whose source has another version in `after`.
pub fn show_versions(session: &Session, before: &Target, after: &Target) {
    for change in ComponentChange::between(before, after).into_iter().filter(|change| change.before != change.after) {
        session.reporter.emit(Event::Source(change));
    }
}

/// The steps that write to each ConfigMap and Secret.
type Configuration<'a> = HashMap<Key, Vec<&'a Step>>;

fn configuration(plan: &Plan) -> Configuration<'_> {
    let mut found = Configuration::new();
    for step in plan.steps.iter().filter(|step| step.writes()) {
        if let Some((key, _)) = step.subject()
            && (key.is_secret() || key.is(CORE, "ConfigMap"))
        {
            found.entry(key).or_default().push(step);
        }
    }
    found
}

/// A new label on a ConfigMap restarts nothing.
fn changes_data(session: &Session, inputs: Inputs, step: &Step) -> bool {
    states(session, inputs, step, None)
        .is_some_and(|[before, after]| ["data", "binaryData"].iter().any(|name| before[name] != after[name]))
}

fn describe(
    session: &Session,
    inputs: Inputs,
    (step, action): (&Step, Verb),
    rehearsal: Option<&Rehearsal>,
    configuration: &Configuration,
) -> Change {
    let (mut fields, mut effects, mut reason) = (Vec::new(), Vec::new(), step.reason());
    let write = if let Action::Write(write) = &step.action { Some(write) } else { None };
    if let Some((key, _)) = step.subject()
        && let Some([before, after]) = states(session, inputs, step, rehearsal)
    {
        fields = compare(session, inputs, step, [&before, &after]);
        let is_rolled =
            write.is_some_and(|write| write.live.as_ref().is_some_and(|live| live_roll(live) != write.desired.roll));
        let is_changed =
            |used: &Key| configuration.get(used).into_iter().flatten().any(|step| changes_data(session, inputs, step));
        let used = || workload::configuration(&key, &after).into_iter().filter(is_changed);
        effects = effects::of(&Transition {
            key: &key,
            before: &before,
            after: &after,
            fields: &fields,
            is_recreated: action == Verb::Recreate && !step.reasons.contains(&Reason::PodsKeepRunning),
            reconfigured: is_rolled.then(|| used().map(|used| format!("{} {}", used.kind, used.name)).collect()),
        });
        if fields.is_empty() && reason.is_none() {
            reason = why_no_fields(action, is_rolled, &before).map(|reason| reason.to_string());
        }
    }
    if matches!(step.action, Action::Cleanup(_)) || write.is_some_and(|write| write.desired.object.hook.is_some()) {
        effects.push(Effect::Hook);
    }
    let unverified = if let Some(Rehearsal::Unverified(cause)) = rehearsal { Some(cause.clone()) } else { None };
    Change {
        component: step.component.clone(),
        action,
        object: step.subject_name(),
        reason,
        unverified,
        fields,
        effects,
    }
}

fn why_no_fields(action: Verb, is_rolled: bool, before: &Value) -> Option<Reason> {
    match action {
        Verb::Update if is_rolled => Some(Reason::Reconfigured),
        Verb::Edit if before.is_null() => Some(Reason::NotYetThere),
        Verb::Adopt | Verb::Update | Verb::Edit | Verb::Revert => Some(Reason::AlreadySo),
        _ => None,
    }
}

pub fn differences(session: &Session, inputs: Inputs, step: &Step, rehearsal: Option<&Rehearsal>) -> Vec<FieldChange> {
    let states = states(session, inputs, step, rehearsal);
    states.map(|[before, after]| compare(session, inputs, step, [&before, &after])).unwrap_or_default()
}

fn compare(session: &Session, inputs: Inputs, step: &Step, [before, after]: [&Value; 2]) -> Vec<FieldChange> {
    let Some((key, _)) = step.subject() else { return Vec::new() };
    if matches!(&step.action, Action::Write(write) if write.live.is_none()) {
        return Vec::new();
    }
    let manifests = manifests_of(inputs, step);
    let manifests: Vec<&Value> = manifests.iter().map(AsRef::as_ref).collect();
    diff::changes(&key, before, after, &manifests, &session.reporter.mask())
}

/// A step's object before and after it. None if it sets no fields.
fn states<'a>(
    session: &Session,
    inputs: Inputs<'a>,
    step: &'a Step,
    rehearsal: Option<&'a Rehearsal>,
) -> Option<[Cow<'a, Value>; 2]> {
    let live = inputs.live(&step.subject()?.0).map_or(&Value::Null, AsRef::as_ref);
    let after = match (&step.action, rehearsal) {
        (Action::Write(write), _) if write.live.is_none() => Cow::Borrowed(write.desired.object.manifest.as_ref()),
        (Action::Write(_), Some(Rehearsal::Accepted(Some(after)))) => Cow::Borrowed(after),
        (Action::Write(write), _) => {
            let desired = &write.desired;
            let update = desired.update(&session.installation, live);
            match desired.bases.as_slice() {
                // Without the server's word, our own two manifests compare free of its defaults and spelling.
                [base] if *base != desired.object.manifest && update.is_all_ours() => {
                    return Some([Cow::Borrowed(base.as_ref()), Cow::Borrowed(desired.object.manifest.as_ref())]);
                }
                _ => Cow::Owned(update.merged()),
            }
        }
        (Action::Edit { edit, .. }, _) => match edit::apply(&step.component, edit, &inputs.record.ledger.edits, live) {
            Ok(Some(edited)) => Cow::Owned(edited.object),
            Ok(None) => Cow::Borrowed(live),
            Err(_) => return None,
        },
        (Action::Revert(edited), _) => match edit::revert(edited, live).ok()? {
            Reverted::Object(after) => Cow::Owned(after),
            Reverted::Untouched => Cow::Borrowed(live),
            Reverted::Deleted => Cow::Owned(Value::Null),
        },
        (Action::Operate { operation, .. }, _) => {
            let mut after = live.clone();
            json_patch::merge(&mut after, &operation.effect());
            Cow::Owned(after)
        }
        _ => return None,
    };
    Some([Cow::Borrowed(live), after])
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
