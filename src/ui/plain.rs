//! A run's progress as a log, for when stderr is not a terminal.

use super::run::{Progress, Step, outcomes, past};
use super::text::{Line, duration};
use crate::model::Outcome;

pub fn waiting(step: &Step) -> Line {
    line(step, "waiting for", step.waiting.as_deref())
}

pub fn finished(step: &Step) -> Option<Line> {
    let outcome = step.outcome?;
    let is_news = match outcome {
        // One failure can block thousands of steps; the summary groups them.
        Outcome::Unchanged | Outcome::Blocked | Outcome::Skipped => false,
        Outcome::Ready => step.waiting.is_some(),
        _ => true,
    };
    is_news.then(|| line(step, past(step.info.action, outcome), step.reason.as_deref()))
}

pub fn component(name: &str, progress: &Progress) -> Line {
    let time = progress.elapsed_ms(0).map(|elapsed| format!(" after {}", duration(elapsed))).unwrap_or_default();
    let counts = outcomes(&progress.counts);
    let counts = if counts.is_empty() { counts } else { format!(" ({counts})") };
    Line::plain(format!("{name}: {}{time}{counts}", progress.phase().word()))
}

fn line(step: &Step, what: &str, reason: Option<&str>) -> Line {
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    Line::plain(format!("{}: {what} {}{reason}", step.info.component, step.info.object))
}
