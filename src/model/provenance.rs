//! Where a revision came from, and what it changed. These types are stored in clusters: see `docs/record.md`.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::Target;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// The inventory's files. A rollback and an uninstall have none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Not::not")]
    pub ignored_needs: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    /// The checkout had changes that were not committed.
    #[serde(rename = "modified")]
    pub is_modified: bool,
}

/// A component that differs between two targets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComponentChange {
    pub component: String,
    pub change: ChangeKind,
    /// The version of its source, where that has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
}

impl ComponentChange {
    /// By name.
    pub fn between(before: &Target, after: &Target) -> Vec<Self> {
        let mut names: Vec<&str> =
            before.components.iter().chain(&after.components).map(|component| component.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let compare = |name: &str| {
            let (old, new) = (before.component(name), after.component(name));
            let change = match (old, new) {
                _ if old == new => return None,
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Removed,
                _ => ChangeKind::Changed,
            };
            let [before, after] = [old, new].map(|component| component?.source_version.clone());
            Some(Self { component: name.to_owned(), change, before, after })
        };
        names.into_iter().filter_map(compare).collect()
    }
}
