//! A run's progress as a log, for when stderr is not a terminal. CI keeps it, so it is quiet.
//!
//! A wait gets a line once it has lasted a moment, and another for each new cause of trouble, but none for the
//! counts and phases in between. A cause's evidence is given once, however many steps it holds up. When nothing
//! has been said for a while, a heartbeat says what the run still waits for.

use std::collections::{HashSet, VecDeque};

use super::evidence;
use super::run::{Progress, Run, Step, outcomes, past};
use super::text::{Line, count, duration};
use crate::model::{Cause, Outcome, StepNumber};

/// A wait that is over sooner is not worth a line.
const MENTION_AFTER_MS: u64 = 1500;
const HEARTBEAT_MS: u64 = 30_000;
/// How many steps a heartbeat names.
const MOST_NAMED: usize = 3;

/// What the log has said of one run. Its times are the printer's.
#[derive(Default)]
pub struct Log {
    /// The waits that are yet to be mentioned, each with the time at which it is due.
    due: VecDeque<(u64, StepNumber)>,
    waited: HashSet<StepNumber>,
    mentioned: HashSet<StepNumber>,
    /// For each step, the causes and the objects at fault.
    causes: HashSet<(StepNumber, Cause, String)>,
    /// By their ids, the diagnoses whose evidence has been given, and whether that had a log.
    evidenced: HashSet<(String, bool)>,
}

impl Log {
    pub fn waiting(&mut self, step: &Step, now_ms: u64) -> Vec<Line> {
        let id = step.info.id;
        if self.waited.insert(id) {
            self.due.push_back((now_ms + MENTION_AFTER_MS, id));
        }
        let Some(diagnosis) = &step.diagnosis else { return Vec::new() };
        if !self.causes.insert((id, diagnosis.cause, diagnosis.object.clone())) {
            return Vec::new();
        }
        self.mentioned.insert(id);
        let mut lines = vec![waiting_line(step)];
        if self.evidenced.insert((diagnosis.id.clone(), diagnosis.log.is_some())) {
            lines.extend(evidence::lines(diagnosis, "    "));
        }
        lines
    }

    /// The lines that the passing of time calls for. `silent_ms` is how long ago the last line was.
    pub fn tick(&mut self, run: &Run, now_ms: u64, silent_ms: u64) -> Vec<Line> {
        let mut lines = Vec::new();
        while let Some((_, id)) = self.due.pop_front_if(|(due_ms, _)| *due_ms <= now_ms) {
            let unfinished = run.step(id).filter(|step| step.outcome.is_none());
            if let Some(step) = unfinished
                && self.mentioned.insert(id)
            {
                lines.push(waiting_line(step));
            }
        }
        if lines.is_empty() && silent_ms >= HEARTBEAT_MS {
            lines.extend(heartbeat(run, now_ms));
        }
        lines
    }

    pub fn finished(&self, step: &Step) -> Option<Line> {
        let outcome = step.outcome?;
        let is_news = match outcome {
            // One failure can block thousands of steps; the summary groups them.
            Outcome::Unchanged | Outcome::Blocked | Outcome::Skipped | Outcome::Superseded => false,
            Outcome::Ready => self.mentioned.contains(&step.info.id),
            _ => true,
        };
        is_news.then(|| line(step, past(step.info.action, outcome), step.reason.as_deref()))
    }
}

fn heartbeat(run: &Run, now_ms: u64) -> Option<Line> {
    let running = run.components.values().flat_map(|progress| &progress.running);
    let mut steps: Vec<&Step> = running.filter_map(|id| run.step(*id)).collect();
    if steps.is_empty() {
        return None;
    }
    steps.sort_by_key(|step| step.started_ms);
    let mut names: Vec<_> = steps.iter().take(MOST_NAMED).map(|step| step.info.object.clone()).collect();
    if let [only] = steps.as_slice()
        && let Some(reason) = &only.waiting
    {
        names[0] += &format!(": {reason}");
    } else if steps.len() > MOST_NAMED {
        names.push(format!("and {}", count(steps.len() - MOST_NAMED, "other")));
    }
    let elapsed = duration(now_ms.saturating_sub(run.began_ms));
    Some(Line::plain(format!("still waiting after {elapsed} for {}", names.join(", "))))
}

pub fn component(name: &str, progress: &Progress) -> Line {
    let time = progress.elapsed_ms(0).map(|elapsed| format!(" after {}", duration(elapsed))).unwrap_or_default();
    let counts = outcomes(&progress.counts);
    let counts = if counts.is_empty() { counts } else { format!(" ({counts})") };
    Line::plain(format!("{name}: {}{time}{counts}", progress.phase().word()))
}

fn waiting_line(step: &Step) -> Line {
    line(step, "waiting for", step.waiting.as_deref())
}

fn line(step: &Step, what: &str, reason: Option<&str>) -> Line {
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    Line::plain(format!("{}: {what} {}{reason}", step.info.component, step.info.object))
}
