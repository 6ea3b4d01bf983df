//! How a run changes the list of revisions.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Component, Purpose, Record, RevisionInfo, RevisionState, Target};
use crate::secret::mask;

/// Makes `target` the current revision, if it is not already, and keeps the last `keep` and the last good one.
pub fn begin(record: &mut Record, target: &Target, purpose: &Purpose, keep: usize, time: jiff::Timestamp) {
    if record.current == *target && !record.revisions.is_empty() {
        return;
    }
    let revision = record.revisions.last().map_or(1, |newest| newest.revision.saturating_add(1));
    let changed_in = |component: &Component| {
        let is_unchanged = record.current.component(&component.name) == Some(component);
        match record.ledger.changed_in.get(&component.name) {
            Some(earlier) if is_unchanged => (component.name.clone(), *earlier),
            _ => (component.name.clone(), revision),
        }
    };
    record.ledger.changed_in = target.components.iter().map(changed_in).collect::<BTreeMap<_, _>>();
    record.ledger.retired_secrets = mask::retired(record, target);
    record.current = target.clone();

    for earlier in record.revisions.iter_mut().filter(|info| info.state == RevisionState::Pending) {
        earlier.state = RevisionState::Interrupted;
    }
    let good = last_good(&record.revisions);
    let components = target.components.iter().map(|component| component.name.clone()).collect();
    record.revisions.push(RevisionInfo {
        revision,
        time,
        state: RevisionState::Pending,
        purpose: purpose.clone(),
        description: purpose.to_string(),
        components,
    });
    record
        .revisions
        .retain(|info| revision.saturating_sub(info.revision) < keep.max(1) as u64 || Some(info.revision) == good);
}

/// Whether a run of the `selected` components covers all that the newest revision changed.
pub fn is_covered(record: &Record, selected: &BTreeSet<String>) -> bool {
    let newest = record.revisions.last().map(|info| info.revision);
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
    revisions.iter().rev().find(|info| info.state == RevisionState::Succeeded).map(|info| info.revision)
}

/// What a rollback is to do.
#[derive(Debug, PartialEq)]
pub struct Restoration {
    /// The revision whose target is put back.
    pub source: u64,
    pub purpose: Purpose,
}

/// A rollback that was cut short is picked up: by then the last good revision is the one that it was leaving,
/// and the one that it was going to may be gone.
pub fn to_restore(revisions: &[RevisionInfo], asked: Option<u64>) -> Option<Restoration> {
    let (newest, earlier) = revisions.split_last()?;
    if let Purpose::Rollback { to } = newest.purpose
        && matches!(newest.state, RevisionState::Pending | RevisionState::Interrupted)
        && asked.is_none_or(|asked| asked == to)
    {
        return Some(Restoration { source: newest.revision, purpose: newest.purpose.clone() });
    }
    asked.or_else(|| last_good(earlier)).map(|to| Restoration { source: to, purpose: Purpose::Rollback { to } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollback_that_was_cut_short_is_picked_up() {
        let info = |revision, state, purpose| {
            let time = jiff::Timestamp::UNIX_EPOCH;
            RevisionInfo { revision, time, state, purpose, description: "rollback to 9".into(), components: Vec::new() }
        };
        let to_first = Purpose::Rollback { to: 1 };
        for (state, purpose, asked, source, to) in [
            (RevisionState::Interrupted, &to_first, None, 3, 1),
            (RevisionState::Pending, &to_first, Some(1), 3, 1),
            (RevisionState::Pending, &to_first, Some(2), 2, 2),
            (RevisionState::Failed, &to_first, None, 2, 2),
            (RevisionState::Interrupted, &Purpose::Install, None, 2, 2),
        ] {
            let revisions = [info(2, RevisionState::Succeeded, Purpose::Install), info(3, state, purpose.clone())];
            let expected = Restoration { source, purpose: Purpose::Rollback { to } };
            assert_eq!(to_restore(&revisions, asked), Some(expected), "{state:?} {purpose} {asked:?}");
        }
    }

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
                begin(&mut record, &target, &Purpose::Install, 2, jiff::Timestamp::UNIX_EPOCH);
            }
            end(&mut record, state, true);
        }
        let kept: Vec<_> = record.revisions.iter().map(|info| (info.revision, info.state)).collect();
        assert_eq!(kept, [(1, RevisionState::Succeeded), (3, RevisionState::Interrupted), (4, RevisionState::Failed)]);
        assert_eq!(record.ledger.changed_in, [("d".into(), 4), ("same".into(), 1)].into());
    }
}
