//! How a run changes the list of revisions.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Record, RevisionInfo, RevisionState, Target};
use crate::secret::mask;

/// Makes `target` the current revision, if it is not already, and keeps the last `keep` and the last good one.
pub fn begin(record: &mut Record, target: &Target, description: &str, keep: usize, time: jiff::Timestamp) {
    if record.current == *target && !record.revisions.is_empty() {
        return;
    }
    let revision = record.revisions.last().map_or(1, |newest| newest.revision.saturating_add(1));
    let changed_in = |component: &crate::model::Component| {
        let earlier = record
            .ledger
            .changed_in
            .get(&component.name)
            .filter(|_| record.current.component(&component.name) == Some(component));
        (component.name.clone(), earlier.copied().unwrap_or(revision))
    };
    record.ledger.changed_in = target.components.iter().map(changed_in).collect::<BTreeMap<_, _>>();
    record.ledger.retired_secrets = mask::retired(record, target);
    record.current = target.clone();

    for earlier in record.revisions.iter_mut().filter(|it| it.state == RevisionState::Pending) {
        earlier.state = RevisionState::Interrupted;
    }
    let good = last_good(&record.revisions);
    let components = target.components.iter().map(|component| component.name.clone()).collect();
    record.revisions.push(RevisionInfo {
        revision,
        time,
        state: RevisionState::Pending,
        description: description.into(),
        components,
    });
    record
        .revisions
        .retain(|it| revision.saturating_sub(it.revision) < keep.max(1) as u64 || Some(it.revision) == good);
}

/// Whether a run of the `selected` components covers all that the newest revision changed.
pub fn is_covered(record: &Record, selected: &BTreeSet<String>) -> bool {
    let newest = record.revisions.last().map(|it| it.revision);
    record.ledger.changed_in.iter().all(|(component, at)| Some(*at) != newest || selected.contains(component))
}

/// Notes how a run ended. A revision that once succeeded stays good, and only a run that covers the
/// `whole` of it can make a failed one good.
pub fn end(record: &mut Record, state: RevisionState, whole: bool) {
    let Some(newest) = record.revisions.last_mut() else { return };
    if newest.state == RevisionState::Pending || (newest.state != RevisionState::Succeeded && whole) {
        newest.state = state;
    }
}

pub fn last_good(revisions: &[RevisionInfo]) -> Option<u64> {
    revisions.iter().rev().find(|it| it.state == RevisionState::Succeeded).map(|it| it.revision)
}

const ROLLBACK: &str = "rollback to ";

/// The revision that a rollback puts back, and how `history` describes the result. One that was cut short
/// is picked up: by then the last good revision is the one that it was leaving, and its own may be gone.
pub fn to_restore(revisions: &[RevisionInfo], asked: Option<u64>) -> Option<(u64, String)> {
    let (newest, earlier) = revisions.split_last()?;
    let was_cut_short = matches!(newest.state, RevisionState::Pending | RevisionState::Interrupted);
    let restoring: Option<u64> = newest.description.strip_prefix(ROLLBACK).and_then(|it| it.parse().ok());
    if was_cut_short && restoring.is_some() && (asked.is_none() || asked == restoring) {
        return Some((newest.revision, newest.description.clone()));
    }
    asked.or_else(|| last_good(earlier)).map(|revision| (revision, format!("{ROLLBACK}{revision}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Component;

    #[test]
    fn the_last_good_revision_outlives_the_limit() {
        let mut record = Record::default();
        for (name, state) in [
            ("a", RevisionState::Succeeded),
            ("b", RevisionState::Failed),
            ("c", RevisionState::Pending),
            ("d", RevisionState::Failed),
        ] {
            let components = ["same", name].map(|name| Component { name: name.into(), ..Component::default() }).into();
            let target = Target { components };
            for _ in 0..2 {
                begin(&mut record, &target, "install", 2, jiff::Timestamp::UNIX_EPOCH);
            }
            end(&mut record, state, true);
        }
        let kept: Vec<_> = record.revisions.iter().map(|it| (it.revision, it.state)).collect();
        assert_eq!(kept, [(1, RevisionState::Succeeded), (3, RevisionState::Interrupted), (4, RevisionState::Failed)]);
        assert_eq!(record.ledger.changed_in, [("d".into(), 4), ("same".into(), 1)].into());
    }
}
