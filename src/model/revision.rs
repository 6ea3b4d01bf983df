//! What the record's head says of each revision. These types are stored in clusters: see `docs/record.md`.

use std::fmt;

use serde::{Deserialize, Serialize};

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
        to: u64,
    },
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Install => write!(f, "install"),
            Self::Uninstall { components } if components.is_empty() => write!(f, "uninstall"),
            Self::Uninstall { components } => write!(f, "uninstall {}", components.join(" ")),
            Self::Rollback { to } => write!(f, "rollback to {to}"),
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
}

impl From<StoredInfo> for RevisionInfo {
    fn from(StoredInfo { revision, time, state, purpose, description, components }: StoredInfo) -> Self {
        let purpose = purpose.unwrap_or_else(|| purpose_of_older(&description));
        Self { revision, time, state, purpose, description, components }
    }
}

/// These words are what an older fitout stored, and stay so however today's are changed.
fn purpose_of_older(description: &str) -> Purpose {
    match description.split(' ').collect::<Vec<_>>()[..] {
        ["rollback", "to", number] if let Ok(to) = number.parse() => Purpose::Rollback { to },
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
            ("rollback to 12", Purpose::Rollback { to: 12 }),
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
