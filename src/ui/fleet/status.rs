//! A fleet's `status`: clusters by components.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;

use super::cluster::{Cluster, Phase};
use super::words;
use crate::model::Health;
use crate::ui::tables::{self, Cell};
use crate::ui::text::{Line, Tone, count, tally};

/// Of clusters and components, whichever are more go down the page.
pub fn table(clusters: &IndexMap<String, Cluster>) -> Vec<Line> {
    let mut components = BTreeSet::new();
    for cluster in clusters.values() {
        components.extend(cluster.components.iter().map(|status| &status.component));
        components.extend(behind(cluster));
    }
    let is_turned = components.len() > clusters.len();
    let (corner, across, down) =
        if is_turned { ("COMPONENT", Tone::Strong, Tone::Faint) } else { ("CLUSTER", Tone::Faint, Tone::Strong) };
    let mut rows: Vec<Vec<Cell>> = vec![vec![(Tone::Faint, corner.to_owned())]];
    rows[0].extend(components.iter().map(|name| (across, name.to_string())));
    for (name, cluster) in clusters {
        let cells = components.iter().map(|component| cell(cluster, component));
        rows.push([(down, name.clone())].into_iter().chain(cells).collect());
    }
    if is_turned {
        rows = transposed(&rows);
    }
    if components.is_empty() { Vec::new() } else { tables::aligned(&rows) }
}

fn transposed(rows: &[Vec<Cell>]) -> Vec<Vec<Cell>> {
    let column = |index: usize| rows.iter().map(|row| row[index].clone()).collect();
    (0..rows[0].len()).map(column).collect()
}

fn behind(cluster: &Cluster) -> &[String] {
    cluster.result().map_or(&[], |result| &result.behind)
}

fn cell(cluster: &Cluster, component: &String) -> Cell {
    if let Some(result) = cluster.result()
        && cluster.phase() != Phase::Done
    {
        let (tone, word) = words::outcome(result.outcome);
        return (tone, word.to_owned());
    }
    let is_behind = behind(cluster).contains(component);
    let Some(status) = cluster.components.iter().find(|status| status.component == *component) else {
        return if is_behind { (Tone::Caution, "not installed".to_owned()) } else { (Tone::Faint, "-".to_owned()) };
    };
    let (mut tone, health) = tables::health(status.health);
    let mut said = vec![health];
    said.extend((status.drifted > 0).then_some("drifted"));
    said.extend(is_behind.then_some("behind"));
    if tone == Tone::Good && said.len() > 1 {
        tone = Tone::Caution;
    }
    (tone, said.join(", "))
}

/// A paragraph for each component that has any.
pub fn problems(cluster: &Cluster) -> Vec<Vec<Line>> {
    let mut evidenced = HashSet::new();
    let all = cluster.components.iter().map(|status| tables::problems(status, &mut evidenced));
    all.filter(|lines| !lines.is_empty()).collect()
}

/// `amiss` counts the clusters that gave no status.
pub fn headline(clusters: &IndexMap<String, Cluster>, amiss: &[(usize, &str)]) -> (Tone, String) {
    let with = |test: fn(&Cluster) -> bool| clusters.values().filter(|cluster| test(cluster)).count();
    let found = [
        (with(|cluster| cluster.components.iter().any(|status| status.health > Health::Unverified)), "unhealthy"),
        (with(|cluster| cluster.components.iter().any(|status| status.health == Health::Unverified)), "unverified"),
        (with(|cluster| cluster.components.iter().any(|status| status.drifted > 0)), "drifted"),
        (with(|cluster| !behind(cluster).is_empty()), "behind"),
    ];
    let all = count(clusters.len(), "cluster");
    match tally(amiss.iter().copied().chain(found)) {
        said if said.is_empty() => (Tone::Good, format!("{all}: ready, with no drift, and none behind.")),
        said => (Tone::Caution, format!("{all}: {said}.")),
    }
}
