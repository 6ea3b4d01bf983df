//! Which components `--tags` and `--skip-tags` choose.

use std::collections::{BTreeSet, VecDeque};

use crate::component::Declared;
use crate::inventory::Entry;
use crate::model::InputError;

#[derive(Clone, Debug, Default)]
pub struct Tags {
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

/// What the tags chose.
pub struct Choice {
    pub names: BTreeSet<String>,
    /// Those that are declared gone.
    pub gone: Vec<String>,
    /// One for each choice that the user did not make outright.
    pub notes: Vec<String>,
}

pub fn tags_of(component: &Declared) -> impl Iterator<Item = &String> {
    component.tags.iter().chain([&component.entry.name])
}

fn has_any(component: &Declared, tags: &[String]) -> bool {
    tags_of(component).any(|tag| tags.contains(tag))
}

/// The enabled components that the tags ask for, and those that they need unless they are skipped.
pub fn choose(all: &[Declared], tags: &Tags) -> Result<Choice, InputError> {
    let known: BTreeSet<&String> = all.iter().flat_map(tags_of).collect();
    if let Some(tag) = tags.only.iter().chain(&tags.skip).find(|tag| !known.contains(tag)) {
        return Err(InputError::unknown("tag", tag, known));
    }
    let mut notes = Vec::new();
    let mut gone = Vec::new();
    let mut pending = VecDeque::new();
    for component in all.iter().filter(|component| !has_any(component, &tags.skip)) {
        let is_asked_for = has_any(component, &tags.only);
        if component.enabled && (is_asked_for || tags.only.is_empty()) {
            pending.push_back(&component.entry);
        } else if component.entry.is_gone && (is_asked_for || tags.only.is_empty()) {
            gone.push(component.entry.name.clone());
        } else if is_asked_for {
            notes.push(format!("{} is left out: it is not enabled", component.entry.name));
        }
    }
    let mut names: BTreeSet<String> = pending.iter().map(|entry| entry.name.clone()).collect();
    while let Some(Entry { name, needs, .. }) = pending.pop_front() {
        for need in needs {
            let Some(needed) = all.iter().find(|component| component.entry.name == *need) else { continue };
            if !needed.enabled {
                notes.push(format!("{name} needs {need}, which is not enabled and is not waited for"));
            } else if has_any(needed, &tags.skip) {
                notes.push(format!("{name} needs {need}, which is skipped and is not waited for"));
            } else if names.insert(need.clone()) {
                notes.push(format!("{need} is included because {name} needs it"));
                pending.push_back(&needed.entry);
            }
        }
    }
    Ok(Choice { names, gone, notes })
}
