//! Argo CD's annotations: its phases and waves become a chain of tasks, and its hooks become hooks.
//!
//! A hook runs when it, or any object of its task, has changed. An object that Helm has made a hook stays Helm's.

use std::collections::BTreeMap;

use crate::model::{Component, Fields, Hook, HookPhase, InputError, Intent, Object, Task, digest};

const HOOK: &str = "argocd.argoproj.io/hook";
const WAVE: &str = "argocd.argoproj.io/sync-wave";
const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    PreSync,
    Sync,
    PostSync,
}

fn lists(object: &Object, annotation: &str, word: &str) -> bool {
    object.manifest.annotation(annotation).is_some_and(|list| list.split(',').any(|item| item.trim() == word))
}

fn is_annotated(intent: &Intent) -> bool {
    let has = |object: &Object| [HOOK, WAVE].iter().any(|name| object.manifest.annotation(name).is_some());
    intent.as_object().is_some_and(|object| object.hook.is_none() && has(object))
}

/// Returns notes on the objects that it leaves out.
pub fn arrange(component: &mut Component) -> Result<Vec<String>, InputError> {
    let mut notes = Vec::new();
    for task in std::mem::take(&mut component.tasks) {
        if task.intents.iter().any(is_annotated) {
            split(task, component, &mut notes)?;
        } else {
            component.tasks.push(task);
        }
    }
    Ok(notes)
}

fn split(
    Task { name, mut needs, intents }: Task,
    component: &mut Component,
    notes: &mut Vec<String>,
) -> Result<(), InputError> {
    let inputs = digest(&Vec::from_iter(intents.iter().filter_map(Intent::as_object).map(|object| &object.manifest)));
    let as_hook = |object: &Object, phase| {
        let (delete_on_success, delete_on_failure) =
            (lists(object, DELETE_POLICY, "HookSucceeded"), lists(object, DELETE_POLICY, "HookFailed"));
        Object {
            hook: Some(Hook { inputs: inputs.clone(), delete_on_success, delete_on_failure, phase }),
            ..object.clone()
        }
    };
    let is_chart = component.charts.keys().any(|chart| name == *chart || name.starts_with(&format!("{chart}/")));
    let mut waves: BTreeMap<(Phase, i64), Vec<Intent>> = BTreeMap::new();
    let mut on_delete = Vec::new();
    for intent in intents {
        let Some(object) = intent.as_object().filter(|object| object.hook.is_none()) else {
            waves.entry((Phase::Sync, 0)).or_default().push(intent);
            continue;
        };
        let wave = wave_of(object)?;
        let is = |word: &str| lists(object, HOOK, word);
        let mut turns = Vec::new();
        if is("PreSync") || is("Sync") {
            turns.push((if is("PreSync") { Phase::PreSync } else { Phase::Sync }, as_hook(object, HookPhase::Pre)));
        }
        turns.extend(is("PostSync").then(|| (Phase::PostSync, as_hook(object, HookPhase::Post))));
        on_delete.extend(is("PreDelete").then(|| (wave, as_hook(object, HookPhase::Pre))));
        on_delete.extend(is("PostDelete").then(|| (wave, as_hook(object, HookPhase::Post))));
        // Charts use `Skip` for what only Helm should make.
        let is_elsewhere = is("PreDelete") || is("PostDelete") || is("SyncFail") || (is("Skip") && !is_chart);
        if turns.is_empty() && is_elsewhere {
            notes.push(format!("{} is left out of an install, by its {HOOK}", object.key()));
        } else if turns.is_empty() {
            turns.push((Phase::Sync, object.clone()));
        }
        for (phase, object) in turns {
            waves.entry((phase, wave)).or_default().push(Intent::Object(object));
        }
    }
    on_delete.sort_by_key(|(wave, _)| *wave);
    component.delete_hooks.extend(on_delete.into_iter().map(|(_, hook)| hook));

    let mut chain = |name: String, intents: Vec<Intent>| {
        let needs = std::mem::replace(&mut needs, vec![name.clone()]);
        component.tasks.push(Task { name, needs, intents });
    };
    for ((phase, wave), intents) in waves {
        let phase_name = match phase {
            Phase::PreSync => "pre-sync",
            Phase::Sync => "wave",
            Phase::PostSync => "post-sync",
        };
        // A post-hook follows the writes of the task before it. Argo CD's wait for health, so an empty one goes between.
        if phase == Phase::PostSync {
            chain(format!("{name}/before-{phase_name}-{wave}"), Vec::new());
        }
        chain(format!("{name}/{phase_name}-{wave}"), intents);
    }
    chain(name, Vec::new());
    Ok(())
}

fn wave_of(object: &Object) -> Result<i64, InputError> {
    object.manifest.annotation(WAVE).unwrap_or("0").trim().parse().map_err(|_| {
        InputError::new(format!("the {WAVE} of {} is not a whole number", object.key())).at(object.place.clone())
    })
}
