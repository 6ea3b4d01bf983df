//! Finds the values that a Template generated before, and the keys of Secrets that hold them.
//!
//! They are sought in the record under the task's name, then under any name, then in the live Secrets, and last among
//! those that the task has stopped using.

use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::process::Processed;
use crate::model::{Component, Intent, Key, Object, Task};
use crate::source::context::{Context, in_namespace};

/// Generated values, by parameter.
pub type Generated = BTreeMap<String, String>;

/// A Template's task, as it was recorded.
#[derive(Clone, Copy)]
pub struct Recorded<'a> {
    component: &'a Component,
    task: &'a Task,
}

impl<'a> Recorded<'a> {
    pub fn named(context: &Context<'a>, component: &str, task: &str) -> Option<Self> {
        let component = context.previous?.component(component)?;
        // One that is empty has only held the place of a task that was not known yet.
        let task = component.tasks.iter().find(|recorded| recorded.name == task && !recorded.intents.is_empty())?;
        Some(Self { component, task })
    }

    /// The task, under whatever name, that put a generated value in one of these objects.
    pub fn holding(context: &Context<'a>, processed: &Processed, namespace: &str) -> Option<Self> {
        // Scopes are not settled yet, so an object that names no namespace is either in the default one or in none.
        let keys = processed.objects.iter().map(Key::of);
        let keys: HashSet<Key> = keys.flat_map(|key| [key.clone(), in_namespace(key, namespace)]).collect();
        let components = context.previous?.components.iter().filter(|component| !component.generated.is_empty());
        let mut tasks =
            components.flat_map(|component| component.tasks.iter().map(move |task| Self { component, task }));
        tasks.find(|recorded| {
            let generated = recorded.generated();
            recorded.objects().any(|object| keys.contains(&object.key()) && holds_any(object, &generated))
        })
    }

    pub fn generated(self) -> Generated {
        of_task(&self.component.generated, &self.task.name)
    }

    fn objects(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.task.intents.iter().filter_map(Intent::as_object)
    }
}

fn of_task(all: &BTreeMap<String, String>, task: &str) -> Generated {
    let prefix = record_key(task, "");
    all.iter().filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?.to_owned(), value.clone()))).collect()
}

/// Those that an earlier revision had, and that a rollback or a change took away.
pub fn withdrawn(context: &Context, component: &str, task: &str) -> Generated {
    context.remembered(component).map(|all| of_task(all, task)).unwrap_or_default()
}

/// The values that the Template's Secrets already have, because `oc process` made them, an uninstall kept them, or the
/// record was lost. A key tells of a parameter if it holds that one alone, with any fixed text around it.
pub fn in_live_secrets(context: &Context, processed: &Processed, namespace: &str) -> Generated {
    let mut found = Generated::new();
    for secret in processed.objects.iter().filter(|object| Key::of(object).is_secret()) {
        if !mentions_any(&secret.to_string(), &processed.generated) {
            continue;
        }
        let Some(live) = context.live_secret(&in_namespace(Key::of(secret), namespace)) else { continue };
        for field in ["stringData", "data"] {
            for (name, text) in secret[field].as_object().into_iter().flatten() {
                let (Some(text), Some(live_text)) = (text.as_str(), live[field][name].as_str()) else { continue };
                for (parameter, fresh) in &processed.generated {
                    if let Some(value) = in_place_of(fresh, text, live_text) {
                        found.entry(parameter.clone()).or_insert_with(|| value.to_owned());
                    }
                }
            }
        }
    }
    found
}

/// What `other` has where `text` has `part`, if they agree on the rest.
fn in_place_of<'a>(part: &str, text: &str, other: &'a str) -> Option<&'a str> {
    let (before, after) = text.split_once(part)?;
    let found = other.strip_prefix(before)?.strip_suffix(after)?;
    // A short value can turn up by chance within another.
    let is_certain = part == text || part.len() >= 8;
    (is_certain && !found.is_empty()).then_some(found)
}

/// A parameter's key in [`Component::generated`].
pub fn record_key(task: &str, parameter: &str) -> String {
    format!("{task}/{parameter}")
}

fn holds_any(object: &Object, generated: &Generated) -> bool {
    !secret_keys(object, generated).is_empty() || mentions_any(&object.manifest.to_string(), generated)
}

fn mentions_any(text: &str, generated: &Generated) -> bool {
    generated.values().any(|value| !value.is_empty() && text.contains(value))
}

/// The keys of a normalised Secret that hold a generated value.
fn secret_keys(object: &Object, generated: &Generated) -> Vec<String> {
    let mut names = Vec::new();
    if object.key().is_secret() {
        for (name, value) in object.manifest["data"].as_object().into_iter().flatten() {
            let bytes = BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap_or_default();
            if mentions_any(&String::from_utf8_lossy(&bytes), generated) {
                names.push(name.clone());
            }
        }
    }
    names
}

/// Notes which keys of a Secret are generated. If `oc process` made that Secret, its passwords are in use and must
/// stay, so they are also ignored; only a change to the rest of the key's text is written.
pub fn mark(object: &mut Object, generated: &Generated, recorded: Option<Recorded>) {
    let key = object.key();
    for name in secret_keys(object, generated) {
        let pointer = format!("/data/{name}");
        let before = recorded.and_then(|recorded| recorded.component.objects().find(|before| before.key() == key));
        // Once a key has been written over, there is nothing of anyone else's left in it.
        let is_untouched = |before: &Object| {
            before.manifest["data"][&name] == object.manifest["data"][&name] && before.ignore.contains(&pointer)
        };
        if before.is_none_or(is_untouched) {
            object.ignore.push(pointer);
        }
        object.generated.insert(name);
    }
}
