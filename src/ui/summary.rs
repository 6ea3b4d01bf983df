//! How a command ends, in a few lines.

use indexmap::IndexMap;

use super::evidence;
use super::run::{Run, Step, outcomes, verb};
use super::story::Story;
use super::text::{Line, Tone, capped, count, duration, hanging, help, paragraphs, tally};
use crate::model::{Command, Counts, Ending, Health, Outcome, Severity, Summary};
use crate::template::jinja;

/// A shorter command leaves nobody wondering where the time went.
const LONG_COMMAND_MS: u64 = 3000;
const NOTICEABLE_MS: u64 = 100;
const MOST_CRITICAL: usize = 5;
const MOST_REASONS: usize = 6;
const MOST_OBJECTS: usize = 4;

pub fn summary(summary: &Summary, story: &Story) -> Vec<Line> {
    let Some((tone, headline)) = headline(summary, story) else { return Vec::new() };
    let verdict = [Line::new(tone, headline)].into_iter().chain(advice(summary, story).map(Line::plain));
    paragraphs(details(summary, story).into_iter().chain([verdict.map(|line| line.prose(0)).collect()]))
}

/// The paragraphs before the verdict; some may be empty.
pub fn details(summary: &Summary, story: &Story) -> Vec<Vec<Line>> {
    let runs = &story.runs;
    let notes = summary.notes.iter().flat_map(|note| hanging(Line::new(Tone::Busy, "note: "), note));
    vec![
        by_reason(runs, Outcome::Kept, Line::new(Tone::Caution, "Kept:")),
        by_reason(runs, Outcome::Unverified, Line::new(Tone::Caution, "Unverified:")),
        critical_path(summary),
        notes.collect(),
        outputs(summary),
        // The failures and the verdict come last, where the eye and `tail` look for them.
        failures(runs),
        blocked(runs),
    ]
}

/// The verdict in one sentence; `None` where a table or an error has said it all.
pub fn headline(summary: &Summary, story: &Story) -> Option<(Tone, String)> {
    let ran = !story.runs.is_empty();
    let revision = summary.revision.map(|revision| format!(" (revision {revision})")).unwrap_or_default();
    let time = duration(summary.elapsed_ms);
    let counts = outcomes(&summary.counts);
    let counts = if counts.is_empty() { counts } else { format!(": {counts}") };
    let was_refused = story.worst_finding == Some(Severity::Refused);
    Some(match (summary.command, summary.result) {
        (Command::Other, _) | (_, Ending::BadInput) => return None,
        (_, Ending::Interrupted) => (Tone::Caution, format!("Interrupted after {time}{counts}{revision}.")),
        (Command::Plan, Ending::Refused) => (Tone::Bad, "Preflight would refuse this install.".to_owned()),
        (_, Ending::Refused) if was_refused => (Tone::Bad, "Refused by preflight. Nothing was written.".to_owned()),
        (_, Ending::Refused) => (Tone::Caution, "Stopped. Nothing was written.".to_owned()),
        (_, Ending::Failed) if !ran && !story.errors.is_empty() => return None,
        (_, Ending::Failed) => (Tone::Bad, format!("Failed after {time}{counts}{revision}.")),
        (Command::History, _) if story.revisions.is_empty() => (Tone::Plain, "No revisions are recorded.".to_owned()),
        (Command::History, _) => return None,
        (Command::Status, _) => status(story),
        (Command::Plan, _) => plan(&summary.counts),
        (Command::Uninstall, _) if counts.is_empty() => (Tone::Good, "Nothing to remove.".to_owned()),
        (Command::Uninstall, _) => (Tone::Good, format!("Uninstalled in {time}{counts}{revision}.")),
        _ if !changes_anything(&summary.counts) => {
            (Tone::Good, format!("No changes, checked in {time}{counts}{revision}."))
        }
        (Command::Install, _) => (Tone::Good, format!("Installed in {time}{counts}{revision}.")),
        (Command::Rollback, _) => (Tone::Good, format!("Rolled back in {time}{counts}{revision}.")),
    })
}

pub fn changes_anything(counts: &Counts) -> bool {
    counts.created + counts.updated + counts.deleted + counts.deferred > 0
}

pub fn plan(counts: &Counts) -> (Tone, String) {
    let said = tally([
        (counts.created, "to create"),
        (counts.updated, "to update"),
        (counts.deleted, "to delete"),
        (counts.deferred, "not yet known"),
        (counts.kept, "to keep"),
        (counts.unchanged, "unchanged"),
        (counts.unverified, "unverified"),
    ]);
    if changes_anything(counts) {
        (Tone::Strong, format!("Plan: {said}."))
    } else if said.is_empty() {
        (Tone::Good, "No changes.".to_owned())
    } else {
        (Tone::Good, format!("No changes: {said}."))
    }
}

fn status(story: &Story) -> (Tone, String) {
    let all = &story.components;
    let with = |health| all.iter().filter(|status| status.health == health).count();
    let amiss = tally([
        (with(Health::Failed), "failed"),
        (with(Health::NotReady), "not ready"),
        (with(Health::Unverified), "unverified"),
        (all.iter().filter(|status| status.drifted > 0).count(), "drifted"),
    ]);
    let components = count(all.len(), "component");
    match all.len() {
        0 => (Tone::Plain, "Nothing is installed.".to_owned()),
        _ if amiss.is_empty() => (Tone::Good, format!("{components}: ready, with no drift.")),
        _ => (Tone::Caution, format!("{components}: {amiss}.")),
    }
}

fn advice(summary: &Summary, story: &Story) -> Option<&'static str> {
    let is_clean = |run: &Run| {
        run.components
            .values()
            .all(|progress| progress.is_over() && progress.failed.is_empty() && progress.skipped == 0)
    };
    match (summary.command, summary.result, story.runs.as_slice()) {
        (Command::Status, ..) if story.components.iter().any(|status| status.drifted > 0) => {
            Some("`fitout plan` shows the drift field by field; `fitout install` undoes it.")
        }
        (Command::Plan, ..) | (.., []) => None,
        (_, Ending::Failed, [_, rollback]) if is_clean(rollback) => Some("The last good revision was put back."),
        (_, Ending::Failed, [_, _]) => Some("The rollback failed too. `fitout status` shows what state things are in."),
        (_, Ending::Failed, _) => Some("Put the cause right and run the command again: it does only what is left."),
        (_, Ending::Interrupted, _) => Some("Run the command again to finish."),
        _ => None,
    }
}

/// The steps with this outcome, by their reason and its remedy.
fn grouped(runs: &[Run], outcome: Outcome) -> IndexMap<(Option<&str>, Option<&str>), Vec<&Step>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for step in runs.iter().flat_map(|run| run.with_outcome(outcome)) {
        groups.entry((step.reason.as_deref(), step.help.as_deref())).or_default().push(step);
    }
    groups
}

/// Nothing is left out here: each failure must be put right.
fn failures(runs: &[Run]) -> Vec<Line> {
    let mut lines = Vec::new();
    for finding in evidence::findings(runs.iter().flat_map(|run| run.with_outcome(Outcome::Failed))) {
        let nearest = finding.nearest();
        lines.extend(finding.steps.iter().map(|step| name(step)));
        lines.extend(nearest.reason.iter().flat_map(|reason| hanging(Line::plain("    "), reason)));
        lines.extend(nearest.diagnosis.iter().flat_map(|diagnosis| evidence::lines(diagnosis, "    ")));
        lines.extend(nearest.help.iter().flat_map(|remedy| help("    ", remedy)));
    }
    titled(Line::new(Tone::Bad, "Failed:"), lines)
}

fn name(step: &Step) -> Line {
    Line::new(Tone::Strong, format!("  {}: {}", step.info.component, step.info.object)).prose(6)
}

fn by_reason(runs: &[Run], outcome: Outcome, title: Line) -> Vec<Line> {
    let groups = grouped(runs, outcome);
    let mut items = Vec::new();
    let mut groups = groups.iter().peekable();
    while let Some(((reason, remedy), steps)) = groups.next() {
        let mut lines = capped(steps.iter().map(|step| vec![name(step)]).collect(), MOST_OBJECTS, "  ");
        lines.extend(reason.iter().flat_map(|reason| hanging(Line::plain("    "), reason)));
        let follows = items.len() + 1 < MOST_REASONS && groups.peek().is_some_and(|((_, next), _)| next == remedy);
        if !follows && let Some(remedy) = remedy {
            lines.extend(help("    ", remedy));
        }
        items.push(lines);
    }
    titled(title, capped(items, MOST_REASONS, "  "))
}

fn blocked(runs: &[Run]) -> Vec<Line> {
    let causes = grouped(runs, Outcome::Blocked).into_iter().map(|((cause, _), steps)| {
        // An object's write and the wait for it are two steps, but one name.
        let objects: indexmap::IndexSet<_> = steps.iter().map(|step| &step.info.object).collect();
        let cause = Line::plain(format!("  by {}:", cause.unwrap_or("a failure")));
        let objects = objects.iter().map(|object| vec![Line::new(Tone::Faint, format!("    {object}"))]);
        [vec![cause], capped(objects.collect(), MOST_OBJECTS - 1, "    ")].concat()
    });
    titled(Line::new(Tone::Caution, "Blocked:"), capped(causes.collect(), MOST_REASONS, "  "))
}

/// The path's longest steps, in the order they ran.
fn critical_path(summary: &Summary) -> Vec<Line> {
    if summary.elapsed_ms < LONG_COMMAND_MS || !matches!(summary.result, Ending::Done | Ending::Failed) {
        return Vec::new();
    }
    let path = &summary.critical_path;
    let total: u64 = path.iter().map(|step| step.took_ms).sum();
    let least = NOTICEABLE_MS.max(total / 50);
    let mut longest: Vec<_> = path.iter().enumerate().filter(|(_, step)| step.took_ms >= least).collect();
    longest.sort_by_key(|(_, step)| std::cmp::Reverse(step.took_ms));
    longest.truncate(MOST_CRITICAL);
    longest.sort_by_key(|(position, _)| *position);
    let lines = longest.iter().map(|(_, critical)| {
        Line::new(Tone::Faint, format!("{:>8}  ", duration(critical.took_ms)))
            .and(Tone::Plain, format!("{} {}", verb(critical.step.action), critical.step.object))
            .prose(10)
    });
    let title = format!("Critical path ({}, {}):", count(path.len(), "step"), duration(total));
    titled(Line::new(Tone::Strong, title), lines.collect())
}

fn outputs(summary: &Summary) -> Vec<Line> {
    let mut lines = Vec::new();
    for (component, outputs) in &summary.outputs {
        for (name, value) in outputs {
            lines.extend(hanging(Line::plain(format!("  {component}.{name}: ")), &jinja::print(value)));
        }
    }
    titled(Line::new(Tone::Strong, "Outputs:"), lines)
}

fn titled(title: Line, lines: Vec<Line>) -> Vec<Line> {
    if lines.is_empty() { lines } else { [vec![title], lines].concat() }
}
