//! Compares the steps that a run would take with those of a saved plan.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::difference::{Difference, Mismatch};
use crate::model::{FieldChange, SavedChange, Verb};

/// How far earlier runs have got with a saved plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    NotBegun,
    Begun,
    Finished,
}

/// What is written is pinned apart from this, so only what would be written over is compared.
pub fn compare(saved: &[SavedChange], now: &[SavedChange], progress: Progress) -> Vec<Difference> {
    match progress {
        Progress::NotBegun => compare_exactly(saved, now),
        Progress::Begun => compare_rest(saved, now),
        Progress::Finished => now.iter().map(unplanned).collect(),
    }
}

fn difference(change: &SavedChange, mismatch: Mismatch) -> Difference {
    Difference { component: change.component.clone(), object: Some(change.object.clone()), mismatch }
}

fn unplanned(change: &SavedChange) -> Difference {
    difference(change, Mismatch::Unplanned(change.action, change.fields.clone()))
}

fn compare_exactly(saved: &[SavedChange], now: &[SavedChange]) -> Vec<Difference> {
    // An object can have several steps. They are kept last first.
    let mut unmatched = BTreeMap::<(&str, &str), Vec<&SavedChange>>::new();
    for change in saved.iter().rev() {
        unmatched.entry((&change.component, &change.object)).or_default().push(change);
    }
    let mut differences = Vec::new();
    for change in now {
        let steps = unmatched.entry((&change.component, &change.object)).or_default();
        let Some(position) = steps.iter().rposition(|planned| planned.action == change.action) else {
            differences.push(unplanned(change));
            continue;
        };
        differences.extend(mismatch(steps.remove(position), change).map(|mismatch| difference(change, mismatch)));
    }
    let needless = unmatched.into_values().flatten();
    differences.extend(needless.map(|change| difference(change, Mismatch::NoLongerNeeded(change.action))));
    differences
}

fn mismatch(planned: &SavedChange, now: &SavedChange) -> Option<Mismatch> {
    if planned.call != now.call {
        return Some(Mismatch::Declaration(Vec::new()));
    }
    if planned.uid != now.uid {
        return Some(Mismatch::Replaced);
    }
    let [then, today] = [planned, now].map(|change| {
        change.fields.iter().map(|field| (field.path.as_str(), field)).collect::<HashMap<&str, &FieldChange>>()
    });
    let paths: BTreeSet<&str> = then.keys().chain(today.keys()).copied().collect();
    let moved = paths.into_iter().filter_map(|path| {
        // A field that a plan does not list holds what that plan wants.
        let (before, after): (&Option<Value>, _) = match (then.get(path), today.get(path)) {
            (Some(then), Some(today)) if then.before == today.before => return None,
            (Some(then), Some(today)) => (&then.before, &today.before),
            (Some(then), None) => (&then.before, &then.after),
            (None, Some(today)) => (&today.after, &today.before),
            (None, None) => return None,
        };
        Some(FieldChange { path: path.to_owned(), before: before.clone(), after: after.clone() })
    });
    let moved: Vec<_> = moved.collect();
    if !moved.is_empty() {
        return Some(Mismatch::Live(moved));
    }
    let is_pinned = planned.keyed_digest.is_some() && now.keyed_digest.is_some();
    (is_pinned && planned.keyed_digest != now.keyed_digest).then_some(Mismatch::LiveSecret)
}

/// Some steps are done, and one that was cut short is finished by another verb, as a creation is by an update. So any
/// object of the plan may be written, but none may be destroyed that the plan did not destroy.
fn compare_rest(saved: &[SavedChange], now: &[SavedChange]) -> Vec<Difference> {
    let is_destroyed = |change: &&SavedChange| matches!(change.action, Verb::Delete | Verb::Recreate);
    let written: HashSet<&str> = saved.iter().map(|change| change.object.as_str()).collect();
    let destroyed: HashSet<&str> = saved.iter().filter(is_destroyed).map(|change| change.object.as_str()).collect();
    // A hook that was cut short is deleted and made again.
    let created: HashSet<&str> =
        saved.iter().filter(|change| change.action == Verb::Create).map(|change| change.object.as_str()).collect();
    let is_allowed = |change: &&SavedChange| {
        let object = change.object.as_str();
        if change.action == Verb::Deferred {
            true
        } else if is_destroyed(change) {
            destroyed.contains(object) || created.contains(object)
        } else {
            written.contains(object)
        }
    };
    now.iter().filter(|change| !is_allowed(change)).map(unplanned).collect()
}
