//! What is known of a run, folded from its events.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::text::tally;
use crate::model::{Counts, Diagnosis, Outcome, StepInfo, StepNumber, Verb};

pub struct Run {
    /// On the printer's clock; every other time here counts from it.
    pub began_ms: u64,
    pub steps: Vec<Step>,
    /// In the order of the plan.
    pub components: IndexMap<String, Progress>,
}

pub struct Step {
    pub info: Arc<StepInfo>,
    pub started_ms: Option<u64>,
    pub finished_ms: u64,
    pub outcome: Option<Outcome>,
    /// The latest reason for waiting.
    pub waiting: Option<String>,
    pub reason: Option<String>,
    pub help: Option<String>,
    /// Of its trouble while it waits, and then of its failure.
    pub diagnosis: Option<Arc<Diagnosis>>,
}

/// How a step ended.
pub struct End {
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub help: Option<String>,
    pub diagnosis: Option<Arc<Diagnosis>>,
    pub at_ms: u64,
}

/// How far one component has come.
#[derive(Default)]
pub struct Progress {
    pub total: usize,
    pub finished: usize,
    pub counts: Counts,
    pub skipped: usize,
    pub running: BTreeSet<StepNumber>,
    pub failed: Vec<StepNumber>,
    first_ms: Option<u64>,
    last_ms: u64,
}

/// Ordered by how much a viewer needs to see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Failed,
    Running,
    Blocked,
    Interrupted,
    /// Its remaining steps wait for other components.
    Queued,
    Done,
}

impl Run {
    pub fn new(plan: Vec<Arc<StepInfo>>, began_ms: u64) -> Self {
        let mut run = Self { began_ms, steps: Vec::new(), components: IndexMap::new() };
        run.extend(plan);
        run
    }

    pub fn extend(&mut self, plan: Vec<Arc<StepInfo>>) {
        for info in &plan {
            self.components.entry(info.component.clone()).or_default().total += 1;
        }
        let step = |info| Step {
            info,
            started_ms: None,
            finished_ms: 0,
            outcome: None,
            waiting: None,
            reason: None,
            help: None,
            diagnosis: None,
        };
        self.steps.extend(plan.into_iter().map(step));
    }

    pub fn start(&mut self, id: StepNumber, at_ms: u64) {
        if let Some((step, progress)) = self.unfinished(id) {
            step.started_ms.get_or_insert(at_ms);
            progress.first_ms = Some(progress.first_ms.unwrap_or(at_ms).min(at_ms));
            progress.running.insert(id);
        }
    }

    pub fn wait(&mut self, id: StepNumber, reason: String, diagnosis: Option<Arc<Diagnosis>>) -> Option<&Step> {
        let (step, _) = self.unfinished(id)?;
        step.waiting = Some(reason);
        step.diagnosis = diagnosis;
        Some(step)
    }

    pub fn finish(&mut self, id: StepNumber, end: End) -> Option<(&Step, &Progress)> {
        let End { outcome, reason, help, diagnosis, at_ms } = end;
        let (step, progress) = self.unfinished(id)?;
        step.outcome = Some(outcome);
        step.reason = reason;
        step.help = help;
        step.diagnosis = diagnosis;
        step.finished_ms = at_ms;
        progress.running.remove(&id);
        progress.finished += 1;
        progress.last_ms = progress.last_ms.max(at_ms);
        progress.counts.add(outcome);
        progress.skipped += usize::from(outcome == Outcome::Skipped);
        progress.failed.extend((outcome == Outcome::Failed).then_some(id));
        Some((step, progress))
    }

    pub fn step(&self, id: StepNumber) -> Option<&Step> {
        self.steps.get(id.0)
    }

    pub fn with_outcome(&self, outcome: Outcome) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.outcome == Some(outcome))
    }

    fn unfinished(&mut self, id: StepNumber) -> Option<(&mut Step, &mut Progress)> {
        let step = self.steps.get_mut(id.0).filter(|step| step.outcome.is_none())?;
        let progress = self.components.get_mut(&step.info.component)?;
        Some((step, progress))
    }
}

impl Progress {
    pub fn is_over(&self) -> bool {
        self.finished == self.total
    }

    pub fn phase(&self) -> Phase {
        if !self.running.is_empty() {
            Phase::Running
        } else if self.counts.failed > 0 {
            Phase::Failed
        } else if self.counts.blocked > 0 {
            Phase::Blocked
        } else if self.skipped > 0 {
            Phase::Interrupted
        } else if self.is_over() {
            Phase::Done
        } else {
            Phase::Queued
        }
    }

    /// From its first step with work to do; `None` if there has been none.
    pub fn elapsed_ms(&self, now_ms: u64) -> Option<u64> {
        let end = if self.is_over() { self.last_ms } else { now_ms };
        Some(end.saturating_sub(self.first_ms?))
    }
}

impl Phase {
    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Running => "running",
            Self::Blocked => "blocked",
            Self::Interrupted => "interrupted",
            Self::Queued => "queued",
            Self::Done => "done",
        }
    }
}

/// Such as `1 failed, 3 created`: the worst first, since a narrow screen cuts off the end.
pub fn outcomes(counts: &Counts) -> String {
    tally([
        (counts.failed, "failed"),
        (counts.blocked, "blocked"),
        (counts.created, "created"),
        (counts.updated, "updated"),
        (counts.deleted, "deleted"),
        (counts.kept, "kept"),
        (counts.unchanged, "unchanged"),
        (counts.unverified, "unverified"),
    ])
}

/// The words that go before an object's name to say what a step does.
pub fn verb(action: Verb) -> &'static str {
    match action {
        Verb::Create => "create",
        Verb::Adopt => "adopt",
        Verb::Update => "update",
        Verb::Recreate => "recreate",
        Verb::Edit => "edit",
        Verb::Revert => "revert",
        Verb::Delete => "delete",
        Verb::Keep => "keep",
        Verb::None => "leave",
        Verb::Wait => "wait for",
        Verb::Run => "run",
        Verb::Deferred => "work out",
    }
}

/// What became of a step, in one word.
pub fn past(action: Verb, outcome: Outcome) -> &'static str {
    match (outcome, action) {
        (Outcome::Created | Outcome::Updated, Verb::Adopt) => "adopted",
        (Outcome::Created | Outcome::Updated, Verb::Recreate) => "recreated",
        (Outcome::Updated, Verb::Edit) => "edited",
        (Outcome::Updated | Outcome::Deleted, Verb::Revert) => "reverted",
        (Outcome::Updated, Verb::Run) => "ran",
        (Outcome::Superseded, _) => "superseded",
        (Outcome::Created, _) => "created",
        (Outcome::Updated, _) => "updated",
        (Outcome::Unchanged, _) => "unchanged",
        (Outcome::Deleted, _) => "deleted",
        (Outcome::Kept, _) => "kept",
        (Outcome::Ready, _) => "ready",
        (Outcome::Unverified, _) => "unverified",
        (Outcome::Failed, _) => "failed",
        (Outcome::Blocked, _) => "blocked",
        (Outcome::Skipped, _) => "skipped",
    }
}
