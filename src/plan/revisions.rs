//! How a run changes the list of revisions.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    Component, ComponentChange, Provenance, Purpose, Record, RevisionInfo, RevisionState, SavedRun, Target,
};
use crate::secret::mask;

/// What a new revision is told of its run.
pub struct Beginning<'a> {
    pub purpose: &'a Purpose,
    pub provenance: &'a Provenance,
    pub keep: usize,
    pub time: jiff::Timestamp,
}

/// Makes `target` the current revision, if it is not already. It keeps the last `keep`, the last good one, and the
/// last that was good for each component.
pub fn begin(record: &mut Record, target: &Target, Beginning { purpose, provenance, keep, time }: Beginning) {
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
    let changed = ComponentChange::between(&record.current, target);
    record.current = target.clone();

    for earlier in record.revisions.iter_mut().filter(|info| info.state == RevisionState::Pending) {
        earlier.state = RevisionState::Interrupted;
    }
    let good = last_good(&record.revisions);
    let components: Vec<String> = target.components.iter().map(|component| component.name.clone()).collect();
    let is_unproven = |name: &&String| {
        record.ledger.changed_in.get(*name) == Some(&revision)
            || record.revisions.last().is_none_or(|newest| newest.unproven.contains(*name))
    };
    let unproven: BTreeSet<String> = components.iter().filter(is_unproven).cloned().collect();
    let good_for = |name: &String| Some(record.revisions.iter().rfind(|info| info.is_good_for(name))?.revision);
    let needed: BTreeSet<u64> = unproven.iter().filter_map(good_for).chain(good).collect();
    record.revisions.push(RevisionInfo {
        revision,
        time,
        state: RevisionState::Pending,
        purpose: purpose.clone(),
        description: purpose.to_string(),
        components,
        unproven,
        provenance: Some(provenance.clone()),
        changed: Some(changed),
        saved_run: None,
    });
    record
        .revisions
        .retain(|info| revision.saturating_sub(info.revision) < keep.max(1) as u64 || needed.contains(&info.revision));
}

/// Whether a run of the `selected` components covers all that the newest revision changed.
pub fn is_covered(record: &Record, selected: &BTreeSet<String>) -> bool {
    let newest = record.revisions.last().map(|info| info.revision);
    record.ledger.changed_in.iter().all(|(component, at)| Some(*at) != newest || selected.contains(component))
}

/// Notes how a run ended. A revision that once succeeded stays good, and only a run that covers the
/// `whole` of it can make a failed one good. The `proven` components are those whose steps all succeeded.
pub fn end(record: &mut Record, state: RevisionState, whole: bool, proven: &BTreeSet<String>) {
    let Some(newest) = record.revisions.last_mut() else { return };
    newest.unproven.retain(|name| !proven.contains(name));
    if let Some(run) = &mut newest.saved_run {
        run.is_finished = state == RevisionState::Succeeded;
    }
    if newest.state == RevisionState::Pending || (newest.state != RevisionState::Succeeded && whole) {
        newest.state = state;
    }
}

/// Notes which saved plan the run that is beginning follows, if any.
pub fn follow(record: &mut Record, plan: Option<&str>) {
    if let Some(newest) = record.revisions.last_mut() {
        newest.saved_run = plan.map(|plan| SavedRun { plan: plan.to_owned(), is_finished: false });
    }
}

/// Whether a run of the `selected` components could show that one of them works, which no run has yet.
pub fn has_unproven(record: &Record, selected: &BTreeSet<String>) -> bool {
    record.revisions.last().is_some_and(|newest| !newest.unproven.is_disjoint(selected))
}

pub fn last_good(revisions: &[RevisionInfo]) -> Option<u64> {
    revisions.iter().rev().find(|info| info.state == RevisionState::Succeeded).map(|info| info.revision)
}

#[cfg(test)]
mod tests {
    use super::*;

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
                let (provenance, time) = (&Provenance::default(), jiff::Timestamp::UNIX_EPOCH);
                begin(&mut record, &target, Beginning { purpose: &Purpose::Install, provenance, keep: 2, time });
            }
            end(&mut record, state, true, &BTreeSet::new());
        }
        let kept: Vec<_> = record.revisions.iter().map(|info| (info.revision, info.state)).collect();
        assert_eq!(kept, [(1, RevisionState::Succeeded), (3, RevisionState::Interrupted), (4, RevisionState::Failed)]);
        assert_eq!(record.ledger.changed_in, [("d".into(), 4), ("same".into(), 1)].into());
    }
}
