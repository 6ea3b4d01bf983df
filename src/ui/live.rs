//! One frame of the live view: a line for each component, and under it what holds it up.

use super::run::{Phase, Progress, Run, Step, outcomes, verb};
use super::text::{Line, Tone, columns, count, duration, elide, pad, tally};
use crate::model::{Outcome, StepNumber, Verb};

pub const FRAME_MS: u64 = 80;
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// Rows left to what was printed before, so that the cluster's name stays in sight.
pub const ROWS_ABOVE: usize = 3;
/// A step that is over sooner would only flicker.
const SLOW_MS: u64 = 400;
const MOST_DETAILS: usize = 4;
/// Of a troubled container's log. The summary has the rest.
const MOST_LOG_LINES: usize = 3;

#[derive(Clone, Copy)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

/// Work outside a run's steps.
pub struct Activity {
    pub message: String,
    pub since_ms: u64,
}

pub fn frame(run: Option<&Run>, activity: Option<&Activity>, size: Size, now_ms: u64) -> Vec<Line> {
    let mut lines = Vec::new();
    if let Some(run) = run.filter(|run| !run.steps.is_empty()) {
        let view = View::new(run, size, now_ms.saturating_sub(run.began_ms));
        // A terminal's echo of ^C moves the cursor down, and strands the frame's first line: let it be blank.
        lines.push(Line::default());
        let rows = size.height.saturating_sub(ROWS_ABOVE + 2 + usize::from(activity.is_some()));
        lines.extend(view.components(rows, true));
        lines.push(view.total());
    }
    if let Some(activity) = activity {
        let elapsed = now_ms.saturating_sub(activity.since_ms);
        let time = if elapsed < 1000 { String::new() } else { format!("  {}", duration(elapsed)) };
        let message = elide(&activity.message, size.width.saturating_sub(10));
        lines.push(
            Line::new(Tone::Busy, spinner(now_ms)).and(Tone::Plain, format!(" {message}")).and(Tone::Faint, time),
        );
    }
    lines.into_iter().take(size.height).map(|line| line.clip(size.width)).collect()
}

/// What stays on the screen when a run is over. It leaves half the screen to the summary.
pub fn last_frame(run: &Run, size: Size, now_ms: u64) -> Vec<Line> {
    let view = View::new(run, size, now_ms.saturating_sub(run.began_ms));
    view.components(size.height / 2, false).into_iter().map(|line| line.clip(size.width)).collect()
}

pub fn spinner(now_ms: u64) -> &'static str {
    SPINNER[(now_ms / FRAME_MS) as usize % SPINNER.len()]
}

struct View<'a> {
    run: &'a Run,
    now_ms: u64,
    width: usize,
    name_width: usize,
    bar_width: usize,
    digits: usize,
}

impl<'a> View<'a> {
    fn new(run: &'a Run, size: Size, now_ms: u64) -> Self {
        let longest = run.components.keys().map(|name| columns(name)).max().unwrap_or(0);
        let name_width = longest.min(size.width * 3 / 10);
        let digits = run.components.values().map(|progress| progress.total).max().unwrap_or(0).to_string().len();
        let bar_width = (size.width.saturating_sub(name_width + 2 * digits) * 3 / 10).min(30);
        Self { run, now_ms, width: size.width, name_width, bar_width, digits }
    }

    fn components(&self, rows: usize, with_details: bool) -> Vec<Line> {
        let all: Vec<_> = self.run.components.iter().collect();
        let mut order: Vec<usize> = (0..all.len()).collect();
        // Where not all fit, half the rows go to saying why the first few wait.
        let room = if with_details && all.len() + 2 > rows { rows / 2 } else { rows };
        let mut hidden = Vec::new();
        if all.len() > room.max(1) {
            order.sort_by_key(|&index| (all[index].1.failed.is_empty(), all[index].1.phase()));
            hidden = order.split_off(room.saturating_sub(1).max(1));
            order.sort_unstable();
        }
        let spare = rows.saturating_sub(order.len() + usize::from(!hidden.is_empty()));
        let shown: Vec<_> = order.iter().map(|&index| all[index]).collect();
        let held: Vec<_> = shown.iter().map(|(_, progress)| self.holding_up(progress)).collect();
        let shares = self.share(&held, if with_details { spare } else { 0 });

        let mut lines = Vec::new();
        for (((name, progress), steps), rows) in shown.into_iter().zip(&held).zip(shares) {
            lines.push(self.component(name, progress));
            lines.extend(self.details(steps, rows));
        }
        if !hidden.is_empty() {
            let phases =
                [Phase::Failed, Phase::Running, Phase::Blocked, Phase::Interrupted, Phase::Queued, Phase::Done];
            let among = |phase| hidden.iter().filter(|&&index| all[index].1.phase() == phase).count();
            let phases = tally(phases.map(|phase| (among(phase), phase.word())));
            lines.push(Line::new(Tone::Faint, format!("… and {} more: {phases}", hidden.len())));
        }
        lines
    }

    fn component(&self, name: &str, progress: &Progress) -> Line {
        let phase = progress.phase();
        let (mark, tone) = match phase {
            Phase::Running if progress.failed.is_empty() => (spinner(self.now_ms), Tone::Busy),
            Phase::Running => (spinner(self.now_ms), Tone::Bad),
            Phase::Failed => ("✗", Tone::Bad),
            Phase::Blocked | Phase::Interrupted => ("!", Tone::Caution),
            Phase::Queued => ("·", Tone::Faint),
            Phase::Done => ("✓", Tone::Good),
        };
        let done = progress.finished - progress.counts.failed - progress.counts.blocked - progress.skipped;
        let filled = self.bar_width * done / progress.total.max(1);
        let time = progress.elapsed_ms(self.now_ms).map(duration).unwrap_or_default();
        let remark = match phase {
            Phase::Queued | Phase::Interrupted => phase.word().to_owned(),
            _ => outcomes(&progress.counts),
        };
        let digits = self.digits;
        let line = Line::new(tone, mark)
            .and(Tone::Strong, format!(" {} ", pad(&elide(name, self.name_width), self.name_width)))
            .and(tone, "━".repeat(filled))
            .and(Tone::Faint, "─".repeat(self.bar_width - filled))
            .and(Tone::Plain, format!(" {done:>digits$}/{:<digits$} {time:>6}", progress.total));
        let remark = whole_clauses(&remark, self.width.saturating_sub(line.width() + 2));
        if remark.is_empty() { line } else { line.and(Tone::Faint, format!("  {remark}")) }
    }

    /// Failures, then the steps that have a reason to wait, the oldest first.
    fn holding_up(&self, progress: &Progress) -> Vec<&'a Step> {
        let step = |id: &StepNumber| self.run.step(*id);
        let is_slow = |step: &&Step| self.age(step) >= SLOW_MS;
        let mut slow: Vec<_> = progress.running.iter().filter_map(step).filter(is_slow).collect();
        slow.sort_by_key(|step| (step.waiting.is_none(), step.started_ms));
        progress.failed.iter().filter_map(step).chain(slow).collect()
    }

    /// Deals out the spare rows one at a time, so that no component crowds out another.
    fn share(&self, held: &[Vec<&Step>], mut spare: usize) -> Vec<usize> {
        let wanted: Vec<_> = held.iter().map(|steps| self.details(steps, usize::MAX).len()).collect();
        let mut shares = vec![0; held.len()];
        for round in 0..wanted.iter().copied().max().unwrap_or(0) {
            for (share, _) in shares.iter_mut().zip(&wanted).filter(|(_, wanted)| **wanted > round).take(spare) {
                *share += 1;
                spare -= 1;
            }
        }
        shares
    }

    fn details(&self, steps: &[&Step], rows: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        let mut shown = 0;
        let mut end_of_first = 0;
        for step in steps.iter().take(MOST_DETAILS) {
            let left = rows - lines.len();
            let is_last = shown + 1 == steps.len();
            if left == 0 || (left == 1 && shown > 0 && !is_last) {
                break;
            }
            lines.extend(self.detail(step, left > 2 || (left == 2 && (is_last || shown == 0))));
            if shown == 0 {
                end_of_first = lines.len();
            }
            shown += 1;
        }
        if shown < steps.len() && lines.len() < rows {
            lines.push(Line::new(Tone::Faint, format!("    … and {} more", steps.len() - shown)));
        }
        // The first step's log takes the rows that are left.
        if let Some(log) = steps.first().and_then(|step| step.diagnosis.as_ref()?.log.as_ref()) {
            let room = (rows - lines.len()).min(MOST_LOG_LINES);
            let tail = &log.lines[log.lines.len().saturating_sub(room)..];
            let printed = tail.iter().map(|line| Line::new(Tone::Faint, format!("      | {line}")));
            lines.splice(end_of_first..end_of_first, printed);
        }
        lines
    }

    fn detail(&self, step: &Step, may_wrap: bool) -> Vec<Line> {
        let (mark, tone, reason, age) = match step.outcome {
            Some(Outcome::Failed) => ("  ✗ ", Tone::Bad, &step.reason, String::new()),
            _ => ("  ↳ ", Tone::Caution, &step.waiting, format!("  {}", duration(self.age(step)))),
        };
        let subject = match step.info.action {
            Verb::Wait => step.info.object.clone(),
            action => format!("{} {}", verb(action), step.info.object),
        };
        // The timer's room is fixed, or lines would jump as it grows.
        let room = self.width.saturating_sub(12);
        let head = |width| Line::new(tone, mark).and(Tone::Plain, elide(&subject, width));
        let Some(reason) = reason else { return vec![head(room).and(Tone::Faint, age)] };
        if may_wrap && columns(&subject) + 2 + columns(reason) > room {
            let reason = Line::new(tone, format!("      {}", elide(reason, self.width.saturating_sub(6))));
            return vec![head(room).and(Tone::Faint, age), reason];
        }
        let head = head(room.saturating_sub(columns(reason) + 2).max(room * 2 / 5)).and(Tone::Plain, ": ");
        let reason = elide(reason, (room + 4).saturating_sub(head.width()));
        vec![head.and(tone, reason).and(Tone::Faint, age)]
    }

    fn total(&self) -> Line {
        let finished: usize = self.run.components.values().map(|progress| progress.finished).sum();
        let running: usize = self.run.components.values().map(|progress| progress.running.len()).sum();
        let steps = count(self.run.steps.len(), "step");
        Line::new(Tone::Faint, format!("  {finished} of {steps}, {running} under way, {}", duration(self.now_ms)))
    }

    fn age(&self, step: &Step) -> u64 {
        step.started_ms.map_or(0, |started| self.now_ms.saturating_sub(started))
    }
}

/// As many of a list's first items as fit.
fn whole_clauses(list: &str, width: usize) -> &str {
    let mut kept = list;
    while columns(kept) > width {
        kept = kept.rsplit_once(", ").map_or("", |(first, _)| first);
    }
    kept
}
