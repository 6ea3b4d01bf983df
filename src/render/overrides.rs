//! An inventory's changes to a component's rendered objects.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::inventory::{Match, Override};
use crate::model::{Facts, InputError, Intent, Key, Object};
use crate::source::normalise;

/// The objects are normalised, and their namespaces settled.
pub fn apply(overrides: &[Override], intents: &mut [&mut Intent], facts: &Facts) -> Result<(), InputError> {
    for it in overrides {
        let mut matched = false;
        for intent in intents.iter_mut() {
            if let Intent::Object(object) = intent
                && misfits(&it.matches, &object.key()).next().is_none()
            {
                change(object, it, facts).map_err(|error| error.at(it.place.clone()))?;
                matched = true;
            }
        }
        if !matched {
            let keys = intents.iter().filter_map(|intent| intent.as_object()).map(Object::key);
            return Err(no_match(&it.matches, keys).at(it.place.clone()));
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
    parts.into_iter().filter_map(|(wanted, part)| Some((wanted.as_deref().filter(|it| it != part)?, part.as_str())))
}

fn change(object: &mut Object, with: &Override, facts: &Facts) -> Result<(), InputError> {
    let key = object.key();
    let generated: Vec<(String, Value)> =
        object.generated.iter().map(|name| (name.clone(), object.manifest["data"][name].clone())).collect();
    let manifest = Arc::make_mut(&mut object.manifest);
    if let Some(patch) = &with.patch {
        json_patch::merge(manifest, &patch.to_value());
    }
    if !with.annotations.is_empty() {
        json_patch::merge(manifest, &json!({"metadata": {"annotations": with.annotations}}));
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
    object.ignore.extend(with.ignore.iter().cloned());
    object.ignore_managers.extend(with.ignore_managers.iter().cloned());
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
