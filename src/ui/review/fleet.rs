//! The previews of several clusters, with each change once.

use indexmap::IndexMap;
use serde::Serialize;

use super::whole::Review;

/// The parts of the previews, each with the clusters that share it; those of the most clusters first.
pub fn across<'a>(clusters: &[(&'a str, &'a Review)]) -> Vec<(Vec<&'a str>, Review)> {
    let mut parts = IndexMap::<Vec<&str>, Review>::new();
    for (names, source) in shared(clusters, |review| &review.sources) {
        parts.entry(names).or_default().sources.push(source.clone());
    }
    for (names, change) in shared(clusters, |review| &review.changes) {
        parts.entry(names).or_default().changes.push(change.clone());
    }
    for review in parts.values_mut() {
        review.changes.sort_by(|a, b| a.component.cmp(&b.component));
    }
    parts.sort_by(|one, _, other, _| other.len().cmp(&one.len()));
    parts.into_iter().collect()
}

fn shared<'a, T: Serialize + 'a>(
    clusters: &[(&'a str, &'a Review)],
    items: fn(&Review) -> &Vec<T>,
) -> impl Iterator<Item = (Vec<&'a str>, &'a T)> {
    let mut found = IndexMap::<String, (Vec<&str>, &T)>::new();
    for &(name, review) in clusters {
        for item in items(review) {
            let (names, _) = found.entry(serde_json::to_string(item).unwrap_or_default()).or_insert((Vec::new(), item));
            if names.last() != Some(&name) {
                names.push(name);
            }
        }
    }
    found.into_values()
}
