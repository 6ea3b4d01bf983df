//! What the record's head says of each revision. These types are stored in clusters: see `docs/record.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ComponentChange, Provenance};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredInfo")]
pub struct RevisionInfo {
    pub revision: u64,
    pub time: jiff::Timestamp,
    pub state: RevisionState,
    pub purpose: Purpose,
    /// For people only: the purpose in words, such as `rollback to 3`.
    pub description: String,
    pub components: Vec<String>,
    /// The components that no run has yet been seen to finish, as they are in this revision.
    pub unproven: BTreeSet<String>,
    /// This and the next are None in a revision that an older fitout has stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Vec<ComponentChange>>,
    /// Set if the last run that wrote to this revision followed a saved plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_run: Option<SavedRun>,
}

impl RevisionInfo {
    pub fn is_good_for(&self, component: &str) -> bool {
        self.components.iter().any(|name| name == component) && !self.unproven.contains(component)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedRun {
    /// The plan's id.
    pub plan: String,
    #[serde(rename = "finished")]
    pub is_finished: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RevisionState {
    /// Its run is under way, or was killed.
    Pending,
    Succeeded,
    Failed,
    Interrupted,
}

/// Why a revision was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Purpose {
    Install,
    Uninstall {
        /// Empty for all.
        components: Vec<String>,
    },
    Rollback {
        /// With `components`, the newest of their revisions.
        to: u64,
        /// The revision that each goes back to; empty if the whole installation does.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        components: BTreeMap<String, u64>,
    },
}

/// A revision's `description`, which is stored, and is all that an older fitout knows of its purpose.
impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Install => write!(f, "install"),
            Self::Uninstall { components } if components.is_empty() => write!(f, "uninstall"),
            Self::Uninstall { components } => write!(f, "uninstall {}", components.join(" ")),
            Self::Rollback { to, components } if components.is_empty() => write!(f, "rollback to {to}"),
            Self::Rollback { components, .. } => {
                let each: Vec<_> = components.iter().map(|(name, to)| format!("{name} to {to}")).collect();
                write!(f, "rollback {}", each.join(", "))
            }
        }
    }
}

#[derive(Deserialize)]
struct StoredInfo {
    revision: u64,
    time: jiff::Timestamp,
    state: RevisionState,
    /// An older fitout stores none, and drops those that it finds.
    purpose: Option<Purpose>,
    description: String,
    components: Vec<String>,
    unproven: Option<BTreeSet<String>>,
    provenance: Option<Provenance>,
    changed: Option<Vec<ComponentChange>>,
    saved_run: Option<SavedRun>,
}

impl From<StoredInfo> for RevisionInfo {
    fn from(stored: StoredInfo) -> Self {
        let StoredInfo {
            revision,
            time,
            state,
            purpose,
            description,
            components,
            unproven,
            provenance,
            changed,
            saved_run,
        } = stored;
        let purpose = purpose.unwrap_or_else(|| purpose_of_older(&description));
        // An older fitout knows only whether a whole revision has succeeded.
        let unproven = unproven.unwrap_or_else(|| match state {
            RevisionState::Succeeded => BTreeSet::new(),
            _ => components.iter().cloned().collect(),
        });
        Self { revision, time, state, purpose, description, components, unproven, provenance, changed, saved_run }
    }
}

/// These words are what an older fitout stored, and stay so however today's are changed.
fn purpose_of_older(description: &str) -> Purpose {
    match description.split(' ').collect::<Vec<_>>()[..] {
        ["rollback", "to", number] if let Ok(to) = number.parse() => {
            Purpose::Rollback { to, components: BTreeMap::new() }
        }
        ["uninstall", ref names @ ..] => {
            Purpose::Uninstall { components: names.iter().map(|name| name.to_string()).collect() }
        }
        _ => Purpose::Install,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_description_is_read_only_where_no_purpose_is_stored() {
        for (description, purpose) in [
            ("install", Purpose::Install),
            ("uninstall", Purpose::Uninstall { components: Vec::new() }),
            ("uninstall a b", Purpose::Uninstall { components: vec!["a".into(), "b".into()] }),
            ("rollback to 12", Purpose::Rollback { to: 12, components: BTreeMap::new() }),
        ] {
            let older = json!({
                "revision": 1, "time": "2026-01-01T00:00:00Z", "state": "pending", "description": description,
                "components": [],
            });
            let read: RevisionInfo = serde_json::from_value(older).unwrap();
            assert_eq!((&read.purpose, purpose.to_string().as_str()), (&purpose, description));

            let reworded = RevisionInfo { description: "rollback to 7".into(), ..read };
            assert_eq!(serde_json::from_value::<RevisionInfo>(json!(reworded)).unwrap(), reworded);
        }
    }
}
