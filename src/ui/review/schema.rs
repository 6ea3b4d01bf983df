//! Folds the change of a CRD's schema. New optional fields and reworded descriptions are most of it, and cannot break
//! a resource that exists. Whatever could, such as a field that goes or a new rule, is left to be shown.

use indexmap::IndexSet;

use crate::model::Change;

const SCHEMA: &str = ".openAPIV3Schema";

#[derive(Default)]
pub struct Digest {
    /// Such as `spec.tls.minVersion`.
    pub new_fields: IndexSet<String>,
    pub descriptions: usize,
}

/// Also shortens the paths of the fields that it leaves.
pub fn take_digest(change: &mut Change) -> Digest {
    let mut digest = Digest::default();
    if change.kind() != "CustomResourceDefinition" {
        return digest;
    }
    change.fields.retain_mut(|field| {
        let Some((version, within)) = field.path.split_once(SCHEMA) else { return true };
        let (name, is_property) = shorten(within);
        if is_property && field.before.is_none() {
            digest.new_fields.insert(name);
            return false;
        }
        if !is_property && within.ends_with(".description") {
            digest.descriptions += 1;
            return false;
        }
        field.path = format!("{} {name}", version.trim_start_matches("spec."));
        true
    });
    digest
}

/// The path without the schema's own words, and whether it ends at a property and not at a keyword.
fn shorten(path: &str) -> (String, bool) {
    let mut names: Vec<String> = Vec::new();
    let mut expects_property = false;
    let mut is_property = false;
    for word in path.split('.').filter(|word| !word.is_empty()) {
        is_property = std::mem::take(&mut expects_property);
        match (word, names.last_mut()) {
            ("properties", _) if !is_property => expects_property = true,
            ("items", Some(list)) if !is_property => list.push_str("[]"),
            _ => names.push(word.to_owned()),
        }
    }
    (names.join("."), is_property)
}
