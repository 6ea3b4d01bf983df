//! The words for what becomes of a cluster. Nothing decides by them, so they can be changed freely.

use super::cluster::{Cluster, Phase};
use crate::model::{ClusterOutcome, Hold, Unmet};
use crate::ui::run::outcomes;
use crate::ui::text::{Tone, duration};

const MOST_NAMED: usize = 6;

pub fn outcome(outcome: ClusterOutcome) -> (Tone, &'static str) {
    match outcome {
        ClusterOutcome::Done => (Tone::Good, "done"),
        ClusterOutcome::Differs => (Tone::Caution, "differs"),
        ClusterOutcome::Failed => (Tone::Bad, "failed"),
        ClusterOutcome::Refused => (Tone::Bad, "refused"),
        ClusterOutcome::BadInput => (Tone::Bad, "bad input"),
        ClusterOutcome::Unreachable => (Tone::Bad, "unreachable"),
        ClusterOutcome::Interrupted => (Tone::Caution, "interrupted"),
        ClusterOutcome::Blocked => (Tone::Caution, "blocked"),
        ClusterOutcome::Skipped => (Tone::Faint, "not started"),
    }
}

pub fn phase(phase: Phase) -> &'static str {
    match phase {
        Phase::Failed => "failed",
        Phase::Running => "running",
        Phase::Waiting => "waiting",
        Phase::Blocked => "blocked",
        Phase::Stopped => "stopped",
        Phase::Queued => "queued",
        Phase::Done => "done",
    }
}

/// `age_ms` is how long ago the hold was read.
pub fn hold(Hold { need, unmet }: &Hold, age_ms: u64) -> String {
    match unmet {
        Unmet::NotDone { outcome: ClusterOutcome::Failed } => format!("{need} has failed"),
        Unmet::NotDone { outcome: ClusterOutcome::BadInput } => format!("{need} has bad input"),
        Unmet::NotDone { outcome: other } => format!("{need} is {}", outcome(*other).1),
        Unmet::Unreadable { reason } => format!("{need} cannot be read: {reason}"),
        Unmet::Behind { component, variable: None } => format!("{need} is behind on {component}"),
        Unmet::Behind { component, variable: Some(name) } => {
            format!("{need} is behind on {component}: it has another value of ${name}")
        }
        Unmet::Unfinished { component } => format!("{need} has not finished installing {component}"),
        Unmet::Unpruned { component } => format!("{need} still has what has left {component}"),
        Unmet::Failed { component } => format!("{need} has failed to install {component}"),
        Unmet::Unhealthy { component, object } => format!("{component} is unhealthy on {need}: {object} is not ready"),
        Unmet::Soaking { component, remaining_ms } => {
            format!("{component} is soaking on {need} for another {}", duration(remaining_ms.saturating_sub(age_ms)))
        }
    }
}

/// None where the cluster that is needed has a help of its own in this run.
pub fn remedy(Hold { need, unmet }: &Hold) -> Option<String> {
    Some(match unmet {
        Unmet::NotDone { .. } => return None,
        Unmet::Unreadable { .. } => {
            format!("this account must be able to read ConfigMaps, workloads and pods on {need}, but no Secret")
        }
        Unmet::Behind { .. } | Unmet::Unfinished { .. } | Unmet::Failed { .. } => {
            format!("install {need} first, with the same files and -e; --ignore-needs is for an emergency")
        }
        Unmet::Unpruned { .. } => format!("install {need} with --prune first"),
        Unmet::Unhealthy { .. } => format!("`fitout status` with `--clusters {need}` says why"),
        Unmet::Soaking { .. } => "run it again then, or pass a --timeout that is long enough to wait".to_owned(),
    })
}

/// What there is to say of a cluster that is over, beside its outcome.
pub fn remark(cluster: &Cluster) -> String {
    let Some(result) = cluster.result() else { return String::new() };
    match (&result.hold, &cluster.trouble, &result.summary) {
        (Some(held), ..) => hold(held, 0),
        (None, Some(trouble), _) if result.outcome.is_failure() => trouble.clone(),
        (None, _, Some(summary)) => outcomes(&summary.counts),
        _ => String::new(),
    }
}

/// Such as `dev, staging`; of many, the first few.
pub fn some_of(names: &[&str], all: usize) -> String {
    if names.len() <= MOST_NAMED {
        return names.join(", ");
    }
    if names.len() == all {
        return format!("all {all} clusters");
    }
    format!("{} and {} more", names[..MOST_NAMED - 1].join(", "), names.len() - MOST_NAMED + 1)
}
