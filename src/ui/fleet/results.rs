//! How a fleet's command ends. What several clusters have in common is said once, under their names.

use indexmap::IndexMap;

use super::cluster::{Cluster, Phase};
use super::{status, words};
use crate::model::{ClusterOutcome, Command, Ending, Summary};
use crate::ui::review::markdown::{self, Comment};
use crate::ui::review::{self, Detail, Review};
use crate::ui::tables::{self, Cell};
use crate::ui::text::{Line, Tone, count, duration, elide, help, paragraphs, tally};

type Clusters = IndexMap<String, Cluster>;

/// A failure's whole text is below the table.
const REMARK_WIDTH: usize = 100;

pub fn all(clusters: &Clusters, summary: &Summary, detail: Detail) -> Vec<Line> {
    let mut blocks = match summary.command {
        Command::Install | Command::Rollback => vec![table(clusters)],
        Command::Plan => vec![changes(clusters, detail), table(clusters)],
        Command::Status => vec![status::table(clusters)],
        _ => vec![changes(clusters, detail)],
    };
    // The failures and the verdict come last, where the eye and `tail` look for them.
    let (failed, others): (Vec<_>, Vec<_>) = clusters.iter().partition(|(_, cluster)| cluster.phase() == Phase::Failed);
    blocks.extend(shared(&others, clusters.len()));
    blocks.extend(shared(&failed, clusters.len()));
    blocks.extend(headline(clusters, summary).map(|(tone, headline)| {
        let advice = advice(clusters, summary).map(|advice| Line::plain(advice).prose(0));
        [Line::new(tone, headline).prose(0)].into_iter().chain(advice).collect()
    }));
    paragraphs(blocks)
}

/// The paragraphs of `lines`.
pub fn split(lines: Vec<Line>) -> Vec<Vec<Line>> {
    lines.split(|line| line.width() == 0).filter(|paragraph| !paragraph.is_empty()).map(<[Line]>::to_vec).collect()
}

/// A plan as a comment for a pull request.
pub fn comment(clusters: &Clusters, summary: &Summary, errors: &[String], detail: Detail) -> String {
    let headline = summary.clusters.as_ref().and_then(|_| headline(clusters, summary));
    let said = shared(&Vec::from_iter(clusters), clusters.len());
    let parts = reviews(clusters);
    markdown::render(Comment {
        headline: headline.as_ref().map_or("No plan could be made.", |(_, headline)| headline),
        notices: paragraphs(
            [errors.iter().map(Line::plain).collect()].into_iter().chain(said).chain([table(clusters)]),
        ),
        reviews: parts.iter().map(|(names, review)| (Some(words::some_of(names, clusters.len())), review)).collect(),
        detail,
    })
}

fn reviews(clusters: &Clusters) -> Vec<(Vec<&str>, Review)> {
    review::across(&clusters.iter().map(|(name, cluster)| (name.as_str(), &cluster.review)).collect::<Vec<_>>())
}

fn changes(clusters: &Clusters, detail: Detail) -> Vec<Line> {
    paragraphs(reviews(clusters).into_iter().map(|(names, review)| {
        let title = Line::new(Tone::Strong, format!("## On {}", names.join(", "))).prose(3);
        paragraphs([vec![title], review.lines(detail)])
    }))
}

/// Each distinct paragraph once, and those together that the same clusters have.
fn shared(clusters: &[(&String, &Cluster)], all: usize) -> Vec<Vec<Line>> {
    let mut distinct = IndexMap::<Vec<String>, (Vec<Line>, Vec<&str>)>::new();
    for (name, cluster) in clusters {
        for lines in cluster.results.iter().cloned().chain(status::problems(cluster)).chain(blocked(cluster)) {
            let text = lines.iter().map(|line| line.render(false)).collect();
            let (_, names) = distinct.entry(text).or_insert((lines, Vec::new()));
            if names.last() != Some(&name.as_str()) {
                names.push(name);
            }
        }
    }
    let mut groups = IndexMap::<Vec<&str>, Vec<Line>>::new();
    for (lines, names) in distinct.into_values() {
        groups.entry(names).or_default().extend(lines);
    }
    let block = |(names, said): (Vec<&str>, Vec<Line>)| {
        let title = Line::new(Tone::Strong, format!("On {}:", words::some_of(&names, all))).prose(2);
        [vec![title], said].concat()
    };
    groups.into_iter().map(block).collect()
}

fn blocked(cluster: &Cluster) -> Option<Vec<Line>> {
    let hold = cluster.result()?.hold.as_ref()?;
    let line = Line::new(Tone::Caution, "Nothing was written: ").and(Tone::Plain, words::hold(hold, 0)).prose(2);
    Some([vec![line], help("", &words::remedy(hold)?)].concat())
}

fn table(clusters: &Clusters) -> Vec<Line> {
    let mut rows = Vec::new();
    for (name, cluster) in clusters {
        let Some(result) = cluster.result() else { continue };
        let summary = result.summary.as_ref();
        let (tone, outcome) = words::outcome(result.outcome);
        let mut row: Vec<Cell> = vec![(Tone::Strong, name.clone())];
        match summary {
            Some(summary) if summary.command == Command::Plan && !result.outcome.is_failure() => {
                row.push(crate::ui::summary::plan(&summary.counts));
            }
            _ => {
                let remark = elide(&words::remark(cluster), REMARK_WIDTH);
                let revision = summary.and_then(|summary| summary.revision);
                let revision = revision.map(|revision| format!(" (revision {revision})")).unwrap_or_default();
                let separator = if remark.is_empty() { "" } else { ": " };
                row.push((tone, format!("{outcome}{revision}{separator}{remark}")));
            }
        }
        rows.push(row);
    }
    tables::aligned(&rows)
}

fn outcomes(clusters: &Clusters) -> impl Iterator<Item = ClusterOutcome> {
    clusters.values().map(|cluster| cluster.result().map_or(ClusterOutcome::Skipped, |result| result.outcome))
}

/// The verdict in one sentence; None where what was printed has said it all.
pub fn headline(clusters: &Clusters, summary: &Summary) -> Option<(Tone, String)> {
    use ClusterOutcome::{BadInput, Blocked, Done, Failed, Interrupted, Refused, Skipped, Unreachable};
    let with = |wanted| (outcomes(clusters).filter(|outcome| *outcome == wanted).count(), words::outcome(wanted).1);
    let amiss = [Failed, Refused, BadInput, Unreachable, Interrupted, Blocked, Skipped].map(with);
    let all = count(clusters.len(), "cluster");
    let time = duration(summary.elapsed_ms);
    let tone = match summary.result {
        Ending::Done => Tone::Good,
        Ending::Differs | Ending::Interrupted => Tone::Caution,
        _ => Tone::Bad,
    };
    let said = match summary.command {
        Command::Install | Command::Rollback => tally(amiss.into_iter().chain([with(Done)])),
        Command::Plan => {
            let planned: Vec<_> = clusters.values().filter(|cluster| cluster.phase() == Phase::Done).collect();
            let changing = planned.iter().filter(|cluster| would_change(cluster)).count();
            tally(amiss.into_iter().chain([(changing, "to change"), (planned.len() - changing, "unchanged")]))
        }
        Command::Status => return Some(status::headline(clusters, &amiss)),
        _ if summary.result == Ending::Done => return None,
        _ => tally(amiss),
    };
    Some((tone, if said.is_empty() { format!("{all} in {time}.") } else { format!("{all} in {time}: {said}.") }))
}

fn would_change(cluster: &Cluster) -> bool {
    let summary = cluster.result().and_then(|result| result.summary.as_ref());
    summary.is_some_and(|summary| crate::ui::summary::changes_anything(&summary.counts))
}

fn advice(clusters: &Clusters, summary: &Summary) -> Option<&'static str> {
    if !matches!(summary.command, Command::Install | Command::Rollback) {
        return None;
    }
    if summary.result == Ending::Interrupted {
        Some("Run the command again to finish.")
    } else if summary.result == Ending::Refused {
        Some("Nothing was written to any cluster.")
    } else if outcomes(clusters).any(|outcome| outcome == ClusterOutcome::Skipped) {
        Some("More clusters failed than `max_failures` allows. Put that right and run the command again.")
    } else if outcomes(clusters).any(ClusterOutcome::is_failure) {
        Some("Put the cause right and run the command again: it does only what is left.")
    } else {
        None
    }
}
