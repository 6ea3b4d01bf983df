//! An inventory's changes to a component's rendered objects.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::inventory::{Match, Override};
use crate::model::{Facts, InputError, Intent, Key, Object};
use crate::source::{Tally, normalise};
use crate::yaml::Node;

/// The objects are normalised, and their namespaces settled.
pub fn apply(
    overrides: &[Override],
    intents: &mut [&mut Intent],
    facts: &Facts,
    tally: &Tally,
) -> Result<(), InputError> {
    if overrides.is_empty() {
        return Ok(());
    }
    let mut objects: Vec<(Key, &mut Object)> = Vec::new();
    for intent in intents {
        if let Intent::Object(object) = intent {
            objects.push((object.key(), object));
        }
    }
    for with in overrides {
        apply_one(with, &mut objects, facts, tally).map_err(|error| error.at(with.place.clone()))?;
    }
    Ok(())
}

fn apply_one(
    with: &Override,
    objects: &mut [(Key, &mut Object)],
    facts: &Facts,
    tally: &Tally,
) -> Result<(), InputError> {
    let fits = |key: &Key| misfits(&with.matches, key).next().is_none();
    let matches = objects.iter().filter(|(key, _)| fits(key)).count();
    if matches == 0 {
        return Err(no_match(&with.matches, objects.iter().map(|(key, _)| key.clone())));
    }
    let mut patches = Vec::from_iter(with.patch.as_ref().map(Node::to_value));
    if !with.annotations.is_empty() {
        patches.push(json!({"metadata": {"annotations": with.annotations}}));
    }
    tally.add_copies(&json!([patches, with.ignore, with.ignore_managers]), matches)?;
    for (_, object) in objects.iter_mut().filter(|(key, _)| fits(key)) {
        patch(object, &patches, facts)?;
        object.ignore.extend(with.ignore.iter().cloned());
        object.ignore_managers.extend(with.ignore_managers.iter().cloned());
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

fn patch(object: &mut Object, patches: &[Value], facts: &Facts) -> Result<(), InputError> {
    let key = object.key();
    let generated: Vec<(String, Value)> =
        object.generated.iter().map(|name| (name.clone(), object.manifest["data"][name].clone())).collect();
    let manifest = Arc::make_mut(&mut object.manifest);
    for patch in patches {
        json_patch::merge(manifest, patch);
    }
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
        Some(key) if wanted.group.is_some() => format!("the nearest is {key}, in group `{}`", key.group),
        Some(key) => format!("the nearest is {key}"),
        None => "the component has no objects of its own on this platform".to_owned(),
    })
}
