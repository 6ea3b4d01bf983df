//! A fleet's run as one HTML page: a lane for each cluster, which opens into that cluster's own timeline.

use indexmap::IndexMap;
use serde::Serialize;

use super::cluster::{Cluster, Phase};
use super::{results, words};
use crate::model::{Ending, Summary};
use crate::ui::report::{self, Tick, percent, ticks};
use crate::ui::text::duration;

#[derive(Serialize)]
struct Overview<'a> {
    errors: &'a [String],
    ticks: Vec<Tick>,
    lanes: Vec<Lane<'a>>,
}

#[derive(Serialize)]
struct Lane<'a> {
    name: &'a str,
    outcome: &'static str,
    failed: bool,
    remark: String,
    time: String,
    /// For the clusters that it needs.
    wait: Option<Bar>,
    work: Option<Bar>,
    /// HTML.
    timeline: Option<&'a str>,
}

/// Percentages of the whole run.
#[derive(Serialize)]
struct Bar {
    left: String,
    width: String,
}

pub fn page(clusters: &IndexMap<String, Cluster>, summary: Option<&Summary>, errors: &[String]) -> String {
    let span = clusters.values().map(|cluster| cluster.finished_ms).max().unwrap_or(0).max(1);
    let lanes = clusters.iter().filter_map(|(name, cluster)| lane(name, cluster, span)).collect();
    let body = report::fill(include_str!("report.html"), &Overview { errors, ticks: ticks(span), lanes });
    let verdict = summary.and_then(|summary| results::headline(clusters, summary));
    let succeeded = summary.is_some_and(|summary| summary.result == Ending::Done);
    report::document(verdict.map(|(_, headline)| headline), succeeded, &body)
}

fn lane<'a>(name: &'a str, cluster: &'a Cluster, span: u64) -> Option<Lane<'a>> {
    let bar = |from: u64, to: u64| Bar { left: percent(from, span), width: percent(to.saturating_sub(from), span) };
    let elapsed = cluster.elapsed_ms(span);
    let waited_until = if elapsed.is_some() { cluster.started_ms } else { cluster.finished_ms };
    Some(Lane {
        name,
        outcome: words::outcome(cluster.result()?.outcome).1,
        failed: cluster.phase() == Phase::Failed,
        remark: words::remark(cluster),
        time: elapsed.map(duration).unwrap_or_default(),
        wait: cluster.first_started_ms.filter(|first| *first < waited_until).map(|first| bar(first, waited_until)),
        work: elapsed.map(|_| bar(cluster.started_ms, cluster.finished_ms)),
        timeline: cluster.timeline.as_deref(),
    })
}
