//! Picks recorded components by their tags. A component's name is one of its tags.

use std::collections::BTreeSet;

use crate::model::{Component, InputError, Target};
use crate::render::Tags;

fn tags_of(component: &Component) -> impl Iterator<Item = &String> {
    component.tags.iter().chain([&component.name])
}

pub fn has_any(component: &Component, tags: &[String]) -> bool {
    tags_of(component).any(|tag| tags.contains(tag))
}

/// The components that the tags pick; None if no tags are given. What they need is not added.
pub fn pick(target: &Target, Tags { only, skip }: &Tags) -> Result<Option<BTreeSet<String>>, InputError> {
    if only.is_empty() && skip.is_empty() {
        return Ok(None);
    }
    let known: BTreeSet<&String> = target.components.iter().flat_map(tags_of).collect();
    if let Some(unknown) = only.iter().chain(skip).find(|tag| !known.contains(tag)) {
        return Err(InputError::unknown("tag", unknown, known));
    }
    let is_picked = |component: &&Component| (only.is_empty() || has_any(component, only)) && !has_any(component, skip);
    Ok(Some(target.components.iter().filter(is_picked).map(|component| component.name.clone()).collect()))
}
