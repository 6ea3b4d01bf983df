//! An inventory's changes to a component's rendered objects.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::inventory::{Entry, Match, Override};
use crate::kube::{merge_keys, workload};
use crate::model::{Component, Facts, Fields, InputError, Intent, Key, Object, ROLL_ON_CONFIG};
use crate::policy::edit;
use crate::source::{Tally, normalise};
use crate::yaml::Node;

/// The objects that overrides leave out.
#[derive(Default)]
pub struct Dropped(HashSet<Key>);

impl Dropped {
    pub fn holds(&self, intent: &Intent) -> bool {
        !self.0.is_empty() && intent.as_object().is_some_and(|object| self.0.contains(&object.key()))
    }

    pub fn take_from(&self, component: &mut Component) {
        for task in &mut component.tasks {
            task.intents.retain(|intent| !self.holds(intent));
        }
    }
}

/// Applies the entry's `roll_on_config` and `overrides`. The objects are normalised, and their namespaces settled.
pub fn apply(
    entry: &Entry,
    intents: &mut [&mut Intent],
    must_match: bool,
    facts: &Facts,
    tally: &Tally,
) -> Result<Dropped, InputError> {
    let mut dropped = Dropped::default();
    if entry.overrides.is_empty() && entry.roll_on_config {
        return Ok(dropped);
    }
    let mut objects: Vec<(Key, &mut Object)> = Vec::new();
    for intent in intents {
        if let Intent::Object(object) = intent {
            objects.push((object.key(), object));
        }
    }
    if !entry.roll_on_config {
        let no_roll = json!({"metadata": {"annotations": {ROLL_ON_CONFIG: "false"}}});
        for (key, object) in &mut objects {
            if workload::rolls(key) && object.manifest.annotation(ROLL_ON_CONFIG).is_none() {
                change(object, facts, |manifest| {
                    json_patch::merge(manifest, &no_roll);
                    Ok(())
                })?;
            }
        }
    }
    for with in &entry.overrides {
        apply_one(with, &mut objects, &mut dropped, must_match, facts, tally)
            .map_err(|error| error.at(with.place.clone()))?;
    }
    Ok(dropped)
}

fn apply_one(
    with: &Override,
    objects: &mut [(Key, &mut Object)],
    dropped: &mut Dropped,
    must_match: bool,
    facts: &Facts,
    tally: &Tally,
) -> Result<(), InputError> {
    let fits = |key: &Key, object: &Object| {
        misfits(&with.matches, key).next().is_none()
            && with.matches.labels.iter().all(|(name, value)| object.manifest.label(name) == Some(value))
    };
    let matches = objects.iter().filter(|(key, object)| fits(key, object)).count();
    if matches == 0 && must_match {
        return Err(no_match(&with.matches, objects.iter().map(|(key, _)| key.clone())));
    }
    let mut patches = Vec::from_iter(with.patch.as_ref().map(Node::to_value));
    if !with.annotations.is_empty() {
        patches.push(json!({"metadata": {"annotations": with.annotations}}));
    }
    let operations: Vec<Value> = with.json_patch.iter().flat_map(Node::items).map(Node::to_value).collect();
    edit::check_operations(&operations)?;
    merge_keys::check(&with.merge_keys, &patches.iter().collect::<Vec<_>>())?;
    tally.add_copies(&json!([patches, operations, with.ignore, with.ignore_managers]), matches)?;
    for (key, object) in objects.iter_mut().filter(|(key, object)| fits(key, object)) {
        change(object, facts, |manifest| {
            patches.iter().for_each(|patch| merge_keys::merge(&with.merge_keys, manifest, patch));
            if !operations.is_empty() {
                *manifest =
                    edit::patched(&operations, manifest).map_err(|cause| InputError::new(cause).within(&*key))?;
            }
            Ok(())
        })?;
        object.ignore.extend(with.ignore.iter().cloned());
        object.ignore_managers.extend(with.ignore_managers.iter().cloned());
        if with.drop {
            dropped.0.insert(key.clone());
        }
    }
    Ok(())
}

/// Each part of the key that is not as wanted: what is wanted, and what it is.
fn misfits<'a>(wanted: &'a Match, key: &'a Key) -> impl Iterator<Item = (&'a str, &'a str)> {
    let parts = [
        (&wanted.group, &key.group),
        (&wanted.kind, &key.kind),
        (&wanted.namespace, &key.namespace),
        (&wanted.name, &key.name),
    ];
    parts
        .into_iter()
        .filter_map(|(wanted, part)| Some((wanted.as_deref().filter(|wanted| wanted != part)?, part.as_str())))
}

fn change(
    object: &mut Object,
    facts: &Facts,
    edit: impl FnOnce(&mut Value) -> Result<(), InputError>,
) -> Result<(), InputError> {
    let key = object.key();
    let generated: Vec<(String, Value)> =
        object.generated.iter().map(|name| (name.clone(), object.manifest["data"][name].clone())).collect();
    let manifest = Arc::make_mut(&mut object.manifest);
    edit(manifest)?;
    if Key::of(manifest) != key {
        return Err(InputError::new(format!("an override cannot change the kind, namespace or name of {key}")));
    }
    normalise::object(manifest, facts)?;
    for (name, value) in generated {
        // The user has supplied it after all.
        if manifest["data"][&name] != value {
            object.generated.remove(&name);
        }
    }
    Ok(())
}

fn no_match(wanted: &Match, keys: impl Iterator<Item = Key>) -> InputError {
    let distance = |key: &Key| misfits(wanted, key).map(|(a, b)| strsim::osa_distance(a, b)).sum::<usize>();
    InputError::new("this override matches none of its objects").help(match keys.min_by_key(distance) {
        Some(key) if distance(&key) == 0 => format!("{key} would fit, but lacks those labels"),
        Some(key) if wanted.group.is_some() => format!("the nearest is {key}, in group `{}`", key.group),
        Some(key) => format!("the nearest is {key}"),
        None => "the component has no objects of its own on this platform".to_owned(),
    })
}
