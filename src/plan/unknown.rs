//! A target of which some tasks cannot be rendered until the run has given them values.
//!
//! Such a target is planned and recorded like any other. What the record has for those tasks is [carried](carry) into
//! it, so their objects stay declared and are never leftovers, whether the run gets as far as them or not.

use std::collections::HashSet;

use crate::model::{Component, Edit, Intent, Key, Object, Target, Task};
use crate::policy::edit;

/// Gives each component that has deferred tasks all else that it had in `current`, less what is now declared elsewhere.
pub(super) fn carry(target: &mut Target, current: &Target) {
    if target.is_complete() {
        return;
    }
    let recorded_edits: Vec<&Edit> = edit::declared(current).map(|(_, edit)| edit).collect();
    let mut taken: HashSet<Key> = target.objects().map(Object::key).collect();
    let mut newly_edited = HashSet::new();
    for intent in target.components.iter().flat_map(Component::intents) {
        match intent {
            Intent::Edit(edit) if !recorded_edits.contains(&edit) => drop(newly_edited.insert(edit.key.clone())),
            Intent::Absent(absent) => drop(taken.insert(absent.key.clone())),
            _ => {}
        }
    }
    let is_free = |intent: &Intent| match intent {
        Intent::Object(object) => !taken.contains(&object.key()),
        Intent::Edit(edit) => !newly_edited.contains(&edit.key),
        Intent::Absent(absent) => !taken.contains(&absent.key),
        _ => true,
    };
    for component in &mut target.components {
        if let Some(recorded) = current.component(&component.name)
            && !component.is_complete()
        {
            carry_into(component, recorded, is_free);
        }
    }
}

fn carry_into(component: &mut Component, recorded: &Component, is_free: impl Fn(&Intent) -> bool) {
    let unknown = &mut component.unknown.0;
    for task in &recorded.tasks {
        let intents = task.intents.iter().filter(|intent| is_free(intent)).cloned().collect();
        match component.tasks.iter_mut().find(|own| own.name == task.name) {
            Some(own) if unknown.deferred.contains_key(&own.name) => own.intents = intents,
            Some(_) => {}
            None => {
                unknown.carried.insert(task.name.clone());
                component.tasks.push(Task { name: task.name.clone(), needs: task.needs.clone(), intents });
            }
        }
    }
    component.secrets.extend(recorded.secrets.iter().cloned());
    for (key, value) in &recorded.generated {
        component.generated.entry(key.clone()).or_insert_with(|| value.clone());
    }
    for (task, chart) in &recorded.charts {
        component.charts.entry(task.clone()).or_insert_with(|| chart.clone());
    }
    for (name, output) in &recorded.outputs {
        component.outputs.entry(name.clone()).or_insert_with(|| output.clone());
    }
}
