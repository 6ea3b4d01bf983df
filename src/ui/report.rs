//! A run's timeline as one self-contained HTML page.

use std::collections::HashSet;

use minijinja::Environment;
use serde::Serialize;

use super::evidence;
use super::run::{Run, Step, outcomes, past, verb};
use super::story::{SANDBOX_NOTICE, Story};
use super::summary::headline;
use super::text::{self, count};
use crate::model::{CriticalStep, Diagnosis, Ending, Outcome, Verb};

/// A run with more rows than this opens as one lane for each component.
const UNFOLDED_ROWS: usize = 150;
const MOST_TICKS: u64 = 8;

#[derive(Serialize)]
struct Document<'a> {
    headline: String,
    succeeded: bool,
    body: &'a str,
}

#[derive(Serialize)]
struct Body<'a> {
    cluster: Option<&'a str>,
    sandbox: Option<&'a str>,
    errors: &'a [String],
    notes: &'a [String],
    /// How much of the command's time no timeline shows.
    outside: Option<String>,
    runs: Vec<Timeline<'a>>,
}

#[derive(Serialize)]
struct Timeline<'a> {
    time: String,
    ticks: Vec<Tick>,
    failures: Vec<Failure<'a>>,
    critical: Vec<Row<'a>>,
    lanes: Vec<Lane<'a>>,
}

/// The steps that failed of one cause.
#[derive(Serialize)]
struct Failure<'a> {
    names: Vec<String>,
    reason: Option<&'a str>,
    help: Option<&'a str>,
    diagnosis: Option<&'a Diagnosis>,
}

#[derive(Serialize)]
pub struct Tick {
    left: String,
    label: String,
}

#[derive(Serialize)]
struct Lane<'a> {
    name: &'a str,
    counts: String,
    time: String,
    unfolded: bool,
    /// Where no step began, and so there is no bar to draw.
    blocked_by: Option<&'a str>,
    rows: Vec<Row<'a>>,
    /// Steps that had nothing to do, which get no row.
    idle: Option<String>,
}

#[derive(Clone, Serialize)]
struct Row<'a> {
    component: &'a str,
    verb: &'static str,
    object: &'a str,
    outcome: &'static str,
    wait: bool,
    blocked: bool,
    critical: bool,
    reason: Option<&'a str>,
    bar: Option<Bar>,
}

/// Positions are percentages of the run.
#[derive(Clone, Serialize)]
struct Bar {
    left: String,
    width: String,
    from: String,
    time: String,
}

pub fn page(story: &Story) -> String {
    let summary = story.summary.as_ref();
    let verdict = summary.and_then(|summary| headline(summary, story));
    let succeeded = summary.is_some_and(|summary| summary.result == Ending::Done);
    document(verdict.map(|(_, headline)| headline), succeeded, &body(story))
}

/// A whole page around `body`, which is HTML.
pub fn document(headline: Option<String>, succeeded: bool, body: &str) -> String {
    let headline = headline.unwrap_or_else(|| "The run did not start.".to_owned());
    text::document(&fill(include_str!("report.html"), &Document { headline, succeeded, body }))
}

pub fn fill(template: &str, values: &impl Serialize) -> String {
    // The name's extension turns on HTML escaping.
    let html = Environment::new().render_named_str("report.html", template, minijinja::value::Serde(values));
    html.unwrap_or_else(|error| format!("The report could not be made: {error}"))
}

/// What the page says of one cluster.
pub fn body(story: &Story) -> String {
    let summary = story.summary.as_ref();
    let path = summary.map(|summary| summary.critical_path.as_slice()).unwrap_or_default();
    let in_runs: u64 = story.runs.iter().map(span).sum();
    let summary_of_a_run = if story.runs.is_empty() { None } else { summary };
    let body = Body {
        cluster: story.cluster.as_deref(),
        sandbox: story.sandbox.then_some(SANDBOX_NOTICE),
        errors: &story.errors,
        notes: summary.map(|summary| summary.notes.as_slice()).unwrap_or_default(),
        outside: summary_of_a_run.and_then(|summary| summary.elapsed_ms.checked_sub(in_runs)).map(duration),
        runs: story.runs.iter().map(|run| timeline(run, path)).collect(),
    };
    fill(include_str!("timeline.html"), &body)
}

fn span(run: &Run) -> u64 {
    run.steps.iter().map(|step| step.finished_ms).max().unwrap_or(0).max(1)
}

fn timeline<'a>(run: &'a Run, path: &[CriticalStep]) -> Timeline<'a> {
    let span = span(run);
    // Both runs of a rollback count their steps from 0, so an id alone does not say whose path it is.
    let own = |critical: &CriticalStep| {
        let info = &critical.step;
        run.step(info.id).filter(|step| step.info.object == info.object && step.info.action == info.action)
    };
    let path: Vec<&Step> = path.iter().map(own).collect::<Option<_>>().unwrap_or_default();
    let critical: HashSet<_> = path.iter().map(|step| step.info.id).collect();
    let row = |step: &'a Step| row(step, span, critical.contains(&step.info.id));

    let mut steps: Vec<&Step> = run.steps.iter().filter(|step| !is_idle(step)).collect();
    steps.sort_by_key(|step| step.started_ms.unwrap_or(u64::MAX));
    let unfolded = steps.len() <= UNFOLDED_ROWS;
    let mut rows = vec![Vec::new(); run.components.len()];
    for step in steps {
        if let Some(index) = run.components.get_index_of(&step.info.component) {
            rows[index].push(row(step));
        }
    }
    let lanes = run.components.iter().zip(rows).map(|((name, progress), rows)| Lane {
        name,
        counts: outcomes(&progress.counts),
        time: progress.elapsed_ms(span).map(duration).unwrap_or_default(),
        unfolded,
        blocked_by: blocked_by(&rows),
        idle: Some(progress.total - rows.len()).filter(|idle| *idle > 0).map(|idle| count(idle, "step")),
        rows,
    });
    Timeline {
        time: duration(span),
        ticks: ticks(span),
        failures: evidence::findings(run.with_outcome(Outcome::Failed)).iter().map(failure).collect(),
        critical: path.into_iter().filter(|step| !is_idle(step)).map(row).collect(),
        lanes: lanes.collect(),
    }
}

fn failure<'a>(finding: &evidence::Finding<'a>) -> Failure<'a> {
    let nearest = finding.nearest();
    Failure {
        names: finding.steps.iter().map(|step| format!("{}: {}", step.info.component, step.info.object)).collect(),
        reason: nearest.reason.as_deref(),
        help: nearest.help.as_deref(),
        diagnosis: nearest.diagnosis.as_deref(),
    }
}

fn blocked_by<'a>(rows: &[Row<'a>]) -> Option<&'a str> {
    let first = rows.iter().find(|row| row.blocked)?;
    if rows.iter().all(|row| row.bar.is_none()) { first.reason } else { None }
}

fn is_idle(step: &Step) -> bool {
    step.started_ms.is_none() && matches!(step.outcome, Some(Outcome::Unchanged | Outcome::Ready | Outcome::Superseded))
}

fn row(step: &Step, span: u64, critical: bool) -> Row<'_> {
    let bar = step.started_ms.map(|started| {
        let ended = if step.outcome.is_some() { step.finished_ms } else { span };
        let took = ended.saturating_sub(started);
        Bar { left: percent(started, span), width: percent(took, span), from: duration(started), time: duration(took) }
    });
    Row {
        component: &step.info.component,
        verb: verb(step.info.action),
        object: &step.info.object,
        outcome: past(step.info.action, step.outcome.unwrap_or(Outcome::Skipped)),
        wait: step.info.action == Verb::Wait,
        blocked: step.outcome == Some(Outcome::Blocked),
        critical,
        reason: step.reason.as_deref().or(step.waiting.as_deref()),
        bar,
    }
}

/// Marks at round times.
pub fn ticks(span: u64) -> Vec<Tick> {
    const SECONDS: [u64; 12] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
    let mut gaps = [1, 2, 5, 10, 20, 50, 100, 200, 500].into_iter().chain(SECONDS.map(|seconds| seconds * 1000));
    let gap = gaps.find(|gap| span / gap < MOST_TICKS).unwrap_or(span / MOST_TICKS);
    let tick = |at| Tick { left: percent(at, span), label: if at == 0 { "0".to_owned() } else { duration(at) } };
    (0..=span / gap).map(|index| tick(index * gap)).collect()
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}", part.min(whole) as f64 * 100.0 / whole as f64)
}

/// Most writes take well under the tenth of a second that the terminal shows.
fn duration(milliseconds: u64) -> String {
    if milliseconds < 1000 { format!("{milliseconds}ms") } else { text::duration(milliseconds) }
}
