//! Tables, and those of `status` and `history`.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::evidence;
use super::review::highlights::versions;
use super::text::{Line, Tone, capped, columns, count, hanging, help, listed, pad, paragraphs};
use crate::model::{ComponentChange, ComponentStatus, Health, Problem, Provenance, RevisionInfo, RevisionState};

const MOST_PROBLEMS: usize = 20;
const MOST_COMPONENTS: usize = 5;

pub type Cell = (Tone, String);

pub fn status(components: &[ComponentStatus]) -> Vec<Line> {
    let rows = components.iter().map(|status| {
        let (tone, health) = health(status.health);
        [
            (Tone::Strong, status.component.clone()),
            (Tone::Plain, status.version.clone().unwrap_or_default()),
            (Tone::Plain, status.revision.to_string()),
            (Tone::Plain, status.objects.to_string()),
            (tone, health.to_owned()),
            match status.drifted {
                0 => (Tone::Plain, "none".to_owned()),
                drifted => (Tone::Caution, count(drifted, "object")),
            },
        ]
    });
    let table = table(["COMPONENT", "VERSION", "REVISION", "OBJECTS", "HEALTH", "DRIFT"], rows.collect());
    let mut evidenced = HashSet::new();
    paragraphs([table].into_iter().chain(components.iter().map(|status| problems(status, &mut evidenced))))
}

pub fn health(health: Health) -> (Tone, &'static str) {
    match health {
        Health::Ready => (Tone::Good, "ready"),
        Health::Unverified => (Tone::Caution, "unverified"),
        Health::NotReady => (Tone::Caution, "not ready"),
        Health::Failed => (Tone::Bad, "failed"),
    }
}

/// Objects with one cause are listed together, and its evidence is given once: `evidenced` has the ids so far.
pub fn problems<'a>(status: &'a ComponentStatus, evidenced: &mut HashSet<&'a str>) -> Vec<Line> {
    if status.problems.is_empty() {
        return Vec::new();
    }
    let name = |problem: &Problem| Line::plain(format!("  {}", problem.object));
    let reason = |problem: &Problem| hanging(Line::plain("    "), &problem.reason);
    let mut by_cause = IndexMap::<&str, Vec<&Problem>>::new();
    let mut others = Vec::new();
    for problem in &status.problems {
        match &problem.diagnosis {
            Some(diagnosis) => by_cause.entry(&diagnosis.id).or_default().push(problem),
            None => others.push([vec![name(problem)], reason(problem)].concat()),
        }
    }
    let mut lines = vec![Line::new(Tone::Strong, format!("{}:", status.component))];
    for (id, problems) in by_cause {
        lines.extend(problems.iter().map(|problem| name(problem)));
        let first = problems[0];
        lines.extend(reason(first));
        if evidenced.insert(id) {
            lines.extend(first.diagnosis.iter().flat_map(|diagnosis| evidence::lines(diagnosis, "    ")));
            lines.extend(first.help.iter().flat_map(|remedy| help("    ", remedy)));
        }
    }
    lines.extend(capped(others, MOST_PROBLEMS, "  "));
    lines
}

pub fn history(revisions: &[RevisionInfo]) -> Vec<Line> {
    let rows = revisions.iter().map(|info| {
        let (tone, state) = match info.state {
            RevisionState::Succeeded => (Tone::Good, "succeeded"),
            RevisionState::Pending => (Tone::Caution, "pending"),
            RevisionState::Interrupted => (Tone::Caution, "interrupted"),
            RevisionState::Failed => (Tone::Bad, "failed"),
        };
        let components = match (&info.changed, info.components.len()) {
            (Some(changed), _) => listed(changed.iter().map(changed_component), MOST_COMPONENTS),
            (None, 1..=MOST_COMPONENTS) => info.components.join(", "),
            (None, number) => count(number, "component"),
        };
        let provenance = info.provenance.clone().unwrap_or_default();
        let hurry = if provenance.ignored_needs { ", ignoring needs" } else { "" };
        [
            (Tone::Strong, info.revision.to_string()),
            (Tone::Plain, info.time.strftime("%Y-%m-%d %H:%M").to_string()),
            (tone, state.to_owned()),
            (Tone::Plain, format!("{}{hurry}", info.description)),
            (Tone::Plain, provenance.user.clone()),
            (Tone::Plain, source_of(&provenance)),
            (Tone::Plain, components),
            (Tone::Plain, provenance.message.unwrap_or_default()),
        ]
    });
    table(["REVISION", "TIME (UTC)", "STATE", "ACTION", "BY", "FROM", "COMPONENTS", "MESSAGE"], rows.collect())
}

fn changed_component(change: &ComponentChange) -> String {
    format!("{} {}", change.component, versions(change)).trim_end().to_owned()
}

fn source_of(provenance: &Provenance) -> String {
    let files = provenance.files.join(", ");
    let Some(commit) = &provenance.commit else { return files };
    let id: String = commit.id.chars().take(10).collect();
    format!("{files} at {id}{}", if commit.is_modified { " (modified)" } else { "" })
}

/// A column in which no row has anything is left out.
fn table<const N: usize>(titles: [&str; N], mut rows: Vec<[Cell; N]>) -> Vec<Line> {
    if !rows.is_empty() {
        let title = |column: usize| if rows.iter().all(|row| row[column].1.is_empty()) { "" } else { titles[column] };
        let titles = std::array::from_fn(|column| (Tone::Faint, title(column).to_owned()));
        rows.insert(0, titles);
    }
    aligned(&rows)
}

/// Rows as plain text in columns, for a command that makes its own result.
pub fn in_columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|text| (Tone::Plain, text))).collect();
    aligned(&rows).iter().map(|line| format!("{}\n", line.render(false).trim_end())).collect()
}

/// The rows must be of one length.
pub fn aligned<Row: AsRef<[Cell]>>(rows: &[Row]) -> Vec<Line> {
    let width = |column: usize| rows.iter().map(|row| columns(&row.as_ref()[column].1)).max().unwrap_or(0);
    let all_columns = 0..rows.first().map_or(0, |row| row.as_ref().len());
    let widths: Vec<usize> = all_columns.map(width).map(|width| if width == 0 { 0 } else { width + 2 }).collect();
    let line = |row: &Row| {
        let row = row.as_ref();
        let last = row.iter().rposition(|(_, text)| !text.is_empty()).unwrap_or(0);
        let padded = row[..last].iter().zip(widths.iter().copied());
        let line = padded.fold(Line::default(), |line, ((tone, text), width)| line.and(*tone, pad(text, width)));
        line.and(row[last].0, &row[last].1)
    };
    rows.iter().map(line).collect()
}
