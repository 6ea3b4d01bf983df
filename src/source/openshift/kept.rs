//! Finds the values that a Template generated in an earlier run, and the keys of Secrets that hold them.

use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::model::{Component, Intent, Key, Object, Target, Task};

/// Generated values, by parameter.
pub type Generated = BTreeMap<String, String>;

/// A Template's task, as it was recorded.
#[derive(Clone, Copy)]
pub struct Recorded<'a> {
    component: &'a Component,
    task: &'a Task,
}

impl<'a> Recorded<'a> {
    pub fn named(previous: &'a Target, component: &str, task: &str) -> Option<Self> {
        let component = previous.component(component)?;
        Some(Self { component, task: component.tasks.iter().find(|recorded| recorded.name == task)? })
    }

    /// The task, under whatever name, that put a generated value in one of the objects with these keys.
    pub fn holding(previous: &'a Target, keys: &HashSet<Key>) -> Option<Self> {
        let components = previous.components.iter().filter(|component| !component.generated.is_empty());
        let mut tasks =
            components.flat_map(|component| component.tasks.iter().map(move |task| Self { component, task }));
        tasks.find(|recorded| {
            let generated = recorded.generated();
            recorded.objects().any(|object| keys.contains(&object.key()) && holds_any(object, &generated))
        })
    }

    pub fn generated(&self) -> Generated {
        let prefix = record_key(&self.task.name, "");
        let all = self.component.generated.iter();
        all.filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?.to_owned(), value.clone()))).collect()
    }

    fn objects(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.task.intents.iter().filter_map(Intent::as_object)
    }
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
