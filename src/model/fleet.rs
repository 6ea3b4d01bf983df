//! What becomes of the clusters of a fleet, and why one must wait for another.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClusterOutcome {
    Done,
    /// `--check` found a difference.
    Differs,
    Failed,
    /// By preflight. Nothing was written to it.
    Refused,
    BadInput,
    Unreachable,
    Interrupted,
    /// Nothing was written to it, because of a cluster that it needs.
    Blocked,
    /// Never started, because the run was stopped.
    Skipped,
}

impl ClusterOutcome {
    /// Whether it counts towards `max_failures`.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Refused | Self::BadInput | Self::Unreachable)
    }
}

/// Why a cluster may not start yet.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hold {
    /// The cluster that it needs.
    pub need: String,
    #[serde(flatten)]
    pub unmet: Unmet,
}

/// What is amiss with a cluster that is needed. It quotes nothing of that cluster's objects but their names, since
/// the run that reads them does not know their secrets.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Unmet {
    /// It is part of this run, and did not succeed.
    NotDone {
        outcome: ClusterOutcome,
    },
    Unreadable {
        reason: String,
    },
    /// It has not installed what the fleet now declares.
    Behind {
        component: String,
        /// The environment variable, if that is all that differs.
        #[serde(skip_serializing_if = "Option::is_none")]
        variable: Option<String>,
    },
    /// Its run is under way, or was cut short.
    Unfinished {
        component: String,
    },
    Failed {
        component: String,
    },
    /// It has not tried the deletions that the other is about to make.
    Unpruned {
        component: String,
    },
    Unhealthy {
        component: String,
        object: String,
    },
    Soaking {
        component: String,
        remaining_ms: u64,
    },
}
