//! What is known of one cluster of a fleet, folded from its events.

use crate::model::{ClusterOutcome, ClusterResult, ComponentStatus, Hold};
use crate::ui::review::Review;
use crate::ui::text::Line;
use crate::ui::transcript::Transcript;

#[derive(Default)]
pub struct Cluster {
    pub state: State,
    /// While it is at work, or waits for its needs.
    pub transcript: Option<Box<Transcript>>,
    /// On the printer's clock: when it first started, when it last did, and when it ended.
    pub first_started_ms: Option<u64>,
    pub started_ms: u64,
    pub finished_ms: u64,
    /// Work outside its steps.
    pub activity: Option<String>,
    /// What went wrong, in one line.
    pub trouble: Option<String>,
    pub review: Review,
    pub components: Vec<ComponentStatus>,
    /// Paragraphs for the end: its failures, notes and tables.
    pub results: Vec<Vec<Line>>,
    /// Its part of the HTML report, if there is to be one.
    pub timeline: Option<String>,
}

#[derive(Default)]
pub enum State {
    #[default]
    Queued,
    Running,
    /// `since_ms` is when the hold was read.
    Waiting {
        hold: Hold,
        since_ms: u64,
    },
    Over(Box<ClusterResult>),
}

/// Ordered by how much a viewer needs to see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Failed,
    Running,
    Waiting,
    Blocked,
    Stopped,
    Queued,
    Done,
}

impl Phase {
    pub const ALL: [Self; 7] =
        [Self::Failed, Self::Running, Self::Waiting, Self::Blocked, Self::Stopped, Self::Queued, Self::Done];
}

impl Cluster {
    pub fn result(&self) -> Option<&ClusterResult> {
        match &self.state {
            State::Over(result) => Some(result),
            _ => None,
        }
    }

    pub fn phase(&self) -> Phase {
        match &self.state {
            State::Queued => Phase::Queued,
            State::Running => Phase::Running,
            State::Waiting { .. } => Phase::Waiting,
            State::Over(result) => match result.outcome {
                ClusterOutcome::Done | ClusterOutcome::Differs => Phase::Done,
                ClusterOutcome::Blocked => Phase::Blocked,
                ClusterOutcome::Skipped | ClusterOutcome::Interrupted => Phase::Stopped,
                _ => Phase::Failed,
            },
        }
    }

    /// Of its last attempt; None if there has been none.
    pub fn elapsed_ms(&self, now_ms: u64) -> Option<u64> {
        let end = match self.phase() {
            Phase::Running => now_ms,
            Phase::Queued | Phase::Waiting | Phase::Blocked => return None,
            _ => self.finished_ms,
        };
        self.first_started_ms.map(|_| end.saturating_sub(self.started_ms))
    }
}
