//! One frame of a fleet's live view: a row for each cluster.
//!
//! Where they do not all fit, the rows go to those that have failed or are at work, and a strip with one mark for
//! each cluster shows the whole.

use indexmap::IndexMap;

use super::cluster::{Cluster, Phase, State};
use super::words;
use crate::ui::live::{ROWS_ABOVE, Size, spinner};
use crate::ui::run::{Run, outcomes};
use crate::ui::text::{Line, Tone, columns, count, duration, elide, pad, tally};

const BAR_WIDTH: usize = 10;
const MOST_STRIP_ROWS: usize = 3;

/// `checked` is how many have been checked for bad input, which comes before any starts.
pub fn frame(clusters: &IndexMap<String, Cluster>, checked: usize, size: Size, now_ms: u64) -> Vec<Line> {
    if clusters.values().all(|cluster| cluster.phase() == Phase::Queued) {
        let message = match clusters.len() {
            0 => " Reading the fleet".to_owned(),
            all => format!(" Checking before the first write: {checked} of {}", count(all, "cluster")),
        };
        return vec![Line::new(Tone::Busy, spinner(now_ms)).and(Tone::Plain, message).clip(size.width)];
    }
    // The first line is blank for the same reason as one cluster's, and the last is the total.
    let mut rows = size.height.saturating_sub(ROWS_ABOVE + 2).max(1);
    let mut below = Vec::new();
    if clusters.len() > rows {
        below = strip(clusters, size.width);
        if below.len() > MOST_STRIP_ROWS.min(rows / 4) {
            below.clear();
        }
        rows = rows.saturating_sub(below.len() + 1).max(1);
    }
    let shown = most_wanted(clusters, rows);
    if shown.len() < clusters.len() {
        below.insert(0, Line::new(Tone::Faint, format!("… and {} more", clusters.len() - shown.len())));
    }
    let name_width = clusters.keys().map(|name| columns(name)).max().unwrap_or(0).min(size.width * 3 / 10);
    let rows = shown.into_iter().filter_map(|index| clusters.get_index(index));
    let mut lines = vec![Line::default()];
    lines.extend(rows.map(|(name, cluster)| row(&pad(&elide(name, name_width), name_width), cluster, size, now_ms)));
    lines.extend(below);
    let among = |phase| clusters.values().filter(|cluster| cluster.phase() == phase).count();
    let phases = tally(Phase::ALL.map(|phase| (among(phase), words::phase(phase))));
    lines.push(Line::new(
        Tone::Faint,
        format!("  {}: {phases}; {}", count(clusters.len(), "cluster"), duration(now_ms)),
    ));
    lines.into_iter().take(size.height).map(|line| line.clip(size.width)).collect()
}

/// In the order of the fleet. Failures, which stay, leave half the rows to what is going on.
fn most_wanted(clusters: &IndexMap<String, Cluster>, rows: usize) -> Vec<usize> {
    let mut failures = 0;
    let mut ranked = Vec::new();
    for (index, cluster) in clusters.values().enumerate() {
        let mut phase = cluster.phase();
        if phase == Phase::Failed {
            failures += 1;
            if failures > rows.div_ceil(2) {
                phase = Phase::Waiting;
            }
        }
        ranked.push((phase, index));
    }
    ranked.sort_unstable();
    let mut shown: Vec<usize> = ranked.into_iter().take(rows).map(|(_, index)| index).collect();
    shown.sort_unstable();
    shown
}

fn mark(phase: Phase) -> (Tone, &'static str) {
    match phase {
        Phase::Failed => (Tone::Bad, "✗"),
        Phase::Running => (Tone::Busy, "●"),
        Phase::Waiting => (Tone::Caution, "○"),
        Phase::Blocked | Phase::Stopped => (Tone::Caution, "!"),
        Phase::Queued => (Tone::Faint, "·"),
        Phase::Done => (Tone::Good, "✓"),
    }
}

fn strip(clusters: &IndexMap<String, Cluster>, width: usize) -> Vec<Line> {
    let marks: Vec<_> = clusters.values().map(|cluster| mark(cluster.phase())).collect();
    let line =
        |marks: &[(Tone, &str)]| marks.iter().fold(Line::plain("  "), |line, (tone, mark)| line.and(*tone, mark));
    marks.chunks(width.saturating_sub(4).max(1)).map(line).collect()
}

fn row(name: &str, cluster: &Cluster, size: Size, now_ms: u64) -> Line {
    let phase = cluster.phase();
    let (tone, mark) = match phase {
        Phase::Running if cluster.trouble.is_some() => (Tone::Bad, spinner(now_ms)),
        Phase::Running => (Tone::Busy, spinner(now_ms)),
        phase => mark(phase),
    };
    let line = Line::new(tone, mark).and(Tone::Strong, format!(" {name} "));
    let run = cluster.transcript.as_ref().and_then(|transcript| transcript.story.runs.last());
    let (filled, remark) = match &cluster.state {
        State::Queued => return line.and(Tone::Faint, "queued"),
        State::Waiting { hold, since_ms } => {
            return line.and(tone, words::hold(hold, now_ms.saturating_sub(*since_ms)));
        }
        State::Running => (run.map_or(0, filled), doing(cluster, run)),
        State::Over(_) if phase == Phase::Done => (BAR_WIDTH, words::remark(cluster)),
        State::Over(result) => {
            let line = line.and(tone, words::outcome(result.outcome).1);
            let remark = elide(&words::remark(cluster), size.width.saturating_sub(line.width() + 2));
            return if remark.is_empty() { line } else { line.and(Tone::Plain, format!(": {remark}")) };
        }
    };
    let time = cluster.elapsed_ms(now_ms).map(duration).unwrap_or_default();
    let line = line
        .and(tone, "━".repeat(filled))
        .and(Tone::Faint, "─".repeat(BAR_WIDTH - filled))
        .and(Tone::Plain, format!(" {time:>6}"));
    let remark = elide(&remark, size.width.saturating_sub(line.width() + 2));
    if remark.is_empty() { line } else { line.and(Tone::Faint, format!("  {remark}")) }
}

fn filled(run: &Run) -> usize {
    BAR_WIDTH * run.components.values().map(|progress| progress.finished).sum::<usize>() / run.steps.len().max(1)
}

/// Its first failure, or else the wait that has lasted longest, one in trouble before any other.
fn doing(cluster: &Cluster, run: Option<&Run>) -> String {
    if let Some(said) = cluster.trouble.as_ref().or(cluster.activity.as_ref()) {
        return said.clone();
    }
    let Some(run) = run else { return "Connecting".to_owned() };
    let running = run.components.values().flat_map(|progress| &progress.running).filter_map(|id| run.step(*id));
    let waits = running.filter_map(|step| Some((step, step.waiting.as_ref()?)));
    match waits.min_by_key(|(step, _)| (step.diagnosis.is_none(), step.started_ms)) {
        Some((step, reason)) => format!("{}: {reason}", step.info.object),
        None => outcomes(&run.components.values().map(|progress| progress.counts).sum()),
    }
}
