//! The components' outputs, as people may see them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::{Component, Output};
use crate::secret::mask::{HIDDEN, Mask};

/// By component and name. Without a mask, secrets are shown.
pub fn shown<'a>(
    components: impl Iterator<Item = &'a Component>,
    mask: Option<&Mask>,
) -> BTreeMap<String, BTreeMap<String, Value>> {
    let masked = |output: &Output| match mask {
        None => output.value.clone(),
        Some(_) if output.is_secret => HIDDEN.into(),
        Some(mask) => mask.field(&output.value, &[]),
    };
    let mut shown = BTreeMap::new();
    for component in components.filter(|component| !component.outputs.is_empty()) {
        let outputs = component.outputs.iter().map(|(name, output)| (name.clone(), masked(output)));
        shown.insert(component.name.clone(), outputs.collect());
    }
    shown
}
