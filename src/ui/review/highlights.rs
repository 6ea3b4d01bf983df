//! What a reviewer must not miss, on one screen.

use indexmap::{IndexMap, IndexSet};

use crate::model::{Change, ChangeKind, ComponentChange, Effect, Grant, RestartCause, Verb};
use crate::ui::text::{Line, Tone, capped, count, listed};

/// Of one kind of highlight. The rest are counted.
const MOST_ROWS: usize = 15;
const MOST_IN_ROW: usize = 4;

pub fn highlights(sources: &[ComponentChange], changes: &[Change], is_full: bool) -> Vec<Line> {
    let most_in_row = if is_full { usize::MAX } else { MOST_IN_ROW };
    // A hook comes and goes with every upgrade, with the rights that it needs.
    let lasting: Vec<&Change> = changes.iter().filter(|change| !change.effects.contains(&Effect::Hook)).collect();
    let topics = [
        ("Deleted", Tone::Bad, destroyed(&lasting, Verb::Delete)),
        ("Recreated", Tone::Bad, destroyed(&lasting, Verb::Recreate)),
        (
            "Versions",
            Tone::Plain,
            sources.iter().map(|source| format!("{} {}", source.component, versions(source))).collect(),
        ),
        ("Images", Tone::Plain, images(changes)),
        ("Restarts", Tone::Caution, restarts(&lasting, most_in_row)),
        ("Hooks", Tone::Plain, hooks(changes, most_in_row)),
        ("Secrets", Tone::Caution, secrets(&lasting, most_in_row)),
        ("Rights", Tone::Caution, rights(&lasting, most_in_row)),
    ];
    let mut lines = Vec::new();
    for (title, tone, rows) in topics {
        let row = |(index, text): (usize, String)| {
            let title = format!("  {:<11}", if index == 0 { title } else { "" });
            vec![Line::new(Tone::Strong, title).and(tone, text).prose(15)]
        };
        let most = if is_full { rows.len() } else { MOST_ROWS };
        lines.extend(capped(rows.into_iter().enumerate().map(row).collect(), most, &" ".repeat(13)));
    }
    if !lines.is_empty() {
        lines.insert(0, Line::new(Tone::Strong, "# Summary"));
    }
    lines
}

/// Such as `1.2 → 1.3`, or `1.3 (new)`.
pub fn versions(source: &ComponentChange) -> String {
    let [before, after] = [&source.before, &source.after].map(|version| version.as_deref());
    let text = match source.change {
        ChangeKind::Added => format!("{} (new)", after.unwrap_or_default()),
        ChangeKind::Removed => format!("{} (removed)", before.unwrap_or_default()),
        ChangeKind::Changed if before == after => after.unwrap_or_default().to_owned(),
        ChangeKind::Changed => format!("{} → {}", before.unwrap_or("unknown"), after.unwrap_or("unknown")),
    };
    text.trim_start().to_owned()
}

/// Data is in claims, volumes and what holds other objects, so a long list must not cut those off.
fn destroyed(changes: &[&Change], action: Verb) -> Vec<String> {
    const WEIGHTY: [&str; 7] = [
        "Namespace",
        "CustomResourceDefinition",
        "PersistentVolumeClaim",
        "PersistentVolume",
        "StatefulSet",
        "Secret",
        "Deployment",
    ];
    let mut found: Vec<&&Change> = changes.iter().filter(|change| change.action == action).collect();
    found.sort_by_key(|change| WEIGHTY.iter().position(|kind| change.kind() == *kind).unwrap_or(WEIGHTY.len()));
    let row = |change: &&Change| match &change.reason {
        Some(reason) => format!("{}: {reason}", change.object),
        None => change.object.clone(),
    };
    found.into_iter().map(row).collect()
}

fn effects<'a>(changes: &'a [&'a Change]) -> impl Iterator<Item = (&'a Change, &'a Effect)> {
    changes.iter().flat_map(|change| change.effects.iter().map(|effect| (*change, effect)))
}

fn images(changes: &[Change]) -> Vec<String> {
    let row = |effect: &Effect| match effect {
        Effect::Image { before: Some(before), after: Some(after) } => Some(image_change(before, after)),
        Effect::Image { after: Some(image), .. } => Some(format!("{} (new)", short_digest(image))),
        Effect::Image { before: Some(image), .. } => Some(format!("{} (no longer used here)", short_digest(image))),
        _ => None,
    };
    let rows: IndexSet<String> = changes.iter().flat_map(|change| &change.effects).filter_map(row).collect();
    rows.into_iter().collect()
}

/// The repository is named once if it stays, and a digest only where the tag does not tell the two apart.
fn image_change(before: &str, after: &str) -> String {
    let [tagged_before, tagged_after] = [before, after].map(|image| image.split('@').next().unwrap_or(image));
    if tagged_before == tagged_after {
        return format!("{} → {}", short_digest(before), short_digest(after));
    }
    match [tagged_before, tagged_after].map(|image| image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'))) {
        [Some((old, from)), Some((new, to))] if old == new => format!("{old} {from} → {to}"),
        _ => format!("{tagged_before} → {tagged_after}"),
    }
}

fn short_digest(image: &str) -> String {
    match image.split_once("@sha256:") {
        Some((name, digest)) => format!("{name}@{}", digest.chars().take(12).collect::<String>()),
        None => image.to_owned(),
    }
}

/// Workloads of one kind and namespace that restart for the same causes share a row. StatefulSets come first.
fn restarts(changes: &[&Change], most: usize) -> Vec<String> {
    let mut rows = IndexMap::<(&str, String), IndexSet<&str>>::new();
    for (change, effect) in effects(changes) {
        let Effect::Restart { causes } = effect else { continue };
        let (place, name) = change.object.rsplit_once('/').unwrap_or_default();
        let causes: Vec<String> = causes.iter().map(|cause| restart_cause(cause, most)).collect();
        rows.entry((place, causes.join(", "))).or_default().insert(name);
    }
    rows.sort_by_cached_key(|(place, _), _| !place.starts_with("StatefulSet/"));
    let row = |((place, causes), names): ((&str, String), IndexSet<&str>)| match names.len() {
        1 => format!("{place}/{}: {causes}", names[0]),
        _ => format!("{place}/{{{}}}: {causes}", listed(names.iter(), most.saturating_mul(2))),
    };
    rows.into_iter().map(row).collect()
}

fn restart_cause(cause: &RestartCause, most: usize) -> String {
    match cause {
        RestartCause::Recreated => "it is recreated".into(),
        RestartCause::Image => "image".into(),
        RestartCause::ImageOfOperand => "image, by its operator".into(),
        RestartCause::Configuration { objects } if objects.is_empty() => "configuration".into(),
        RestartCause::Configuration { objects } => listed(objects.iter(), most),
        RestartCause::Labels => "pod labels".into(),
        RestartCause::Template { fields } => listed(fields.iter(), most),
    }
}

/// They also account for creations and deletions in the counts that a reviewer would otherwise look for.
fn hooks(changes: &[Change], most: usize) -> Vec<String> {
    let row = |changes: &[Change]| {
        let hooks = || changes.iter().filter(|change| change.effects.contains(&Effect::Hook));
        let objects: IndexSet<&str> = hooks().map(|change| change.object.as_str()).collect();
        let running = objects.iter().filter(|object| object.starts_with("Job/") || object.starts_with("Pod/"));
        let names: Vec<&str> = running.filter_map(|object| object.rsplit('/').next()).collect();
        let runs = if names.is_empty() { String::new() } else { format!(" runs {}", listed(names.iter(), most)) };
        let fate = if hooks().any(|change| change.action == Verb::Delete) { ", deleted afterwards" } else { "" };
        Some(format!("{}{runs} ({}{fate})", hooks().next()?.component, count(objects.len(), "object")))
    };
    changes.chunk_by(|a, b| a.component == b.component).filter_map(row).collect()
}

fn secrets(changes: &[&Change], most: usize) -> Vec<String> {
    let row = |(change, effect): (&Change, &Effect)| {
        let Effect::SecretKeys { added, changed, removed } = effect else { return None };
        let parts = [("changes", changed), ("adds", added), ("removes", removed)].into_iter();
        let parts = parts
            .filter(|(_, keys)| !keys.is_empty())
            .map(|(word, keys)| format!("{word} {}", listed(keys.iter(), most)));
        Some(format!("{}: {}", change.object, parts.collect::<Vec<_>>().join("; ")))
    };
    effects(changes).filter_map(row).collect()
}

/// What grows on a role that exists is easier to overlook than a new role, so it comes first.
fn rights(changes: &[&Change], most: usize) -> Vec<String> {
    let grant =
        |Grant { verbs, resources }: &Grant| format!("{} on {}", verbs.join(", "), listed(resources.iter(), most));
    let row = |(change, effect): (&Change, &Effect)| {
        let what = match effect {
            Effect::Allows { grants } => {
                let more =
                    if grants.len() > most { format!("; and {} more", grants.len() - most) } else { String::new() };
                grants.iter().take(most).map(grant).collect::<Vec<_>>().join("; ") + &more
            }
            Effect::Binds { role, subjects } => format!("{role} to {}", listed(subjects.iter(), most)),
            _ => return None,
        };
        Some((change.action == Verb::Create, format!("{}: {what}", change.object)))
    };
    let mut rows: Vec<(bool, String)> = effects(changes).filter_map(row).collect();
    rows.sort_by_key(|(is_new, _)| *is_new);
    rows.into_iter().map(|(_, row)| row).collect()
}
