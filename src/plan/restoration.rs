//! Chooses what a rollback puts back.
//!
//! A rollback that was cut short is picked up, and not undone: by then the last good revision is the one that it was
//! leaving, and the one that it was going to may be gone.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::revisions::last_good;
use crate::model::{
    Component, IF_ABSENT, InputError, Key, Object, Purpose, Record, RevisionInfo, RevisionState, Target,
};

/// What a rollback is to do.
#[derive(Debug, PartialEq)]
pub struct Restoration {
    pub source: Source,
    pub purpose: Purpose,
}

#[derive(Debug, PartialEq)]
pub enum Source {
    /// Every component of this revision.
    Whole(u64),
    /// These components alone, each from its own revision.
    Each(BTreeMap<String, u64>),
}

impl Source {
    /// The components of `earlier` whose hooks count as run: those that were good in the revision that they come
    /// from, and those that go back to an install which a later run has finished. One that has been uninstalled since
    /// may have lost what they made.
    pub fn with_hooks_run(&self, record: &Record, earlier: &Target) -> BTreeSet<String> {
        let was_good = |name: &String| match self {
            Self::Whole(number) => was_good_in(&record.revisions, *number, name),
            Self::Each(each) => each.get(name).is_some_and(|number| was_good_in(&record.revisions, *number, name)),
        };
        let today: HashSet<Key> = record.current.objects().map(Object::key).collect();
        let is_there = |component: &&Component| {
            record.current.component(&component.name).is_some()
                || component.objects().map(Object::key).any(|key| !key.namespace.is_empty() && today.contains(&key))
        };
        let is_upgrade = |component: &Component| component.charts.values().any(|render| render.upgrade);
        let is_installed = |name: &String| {
            record.current.component(name).is_some_and(is_upgrade)
                || record.revisions.last().is_some_and(|newest| newest.is_good_for(name))
        };
        let has_run = |component: &&Component| {
            let is_install = !component.charts.is_empty() && !is_upgrade(component);
            was_good(&component.name) || (is_install && is_installed(&component.name))
        };
        earlier.components.iter().filter(is_there).filter(has_run).map(|component| component.name.clone()).collect()
    }
}

/// A rollback that was cut short is as good as what it was going to.
fn was_good_in(revisions: &[RevisionInfo], number: u64, component: &str) -> bool {
    let Some(info) = revisions.iter().find(|info| info.revision == number) else { return false };
    match &info.purpose {
        Purpose::Rollback { to, components } if is_cut_short(info) => {
            let source = components.get(component).unwrap_or(to);
            revisions.iter().any(|info| info.revision == *source && info.is_good_for(component))
        }
        _ => info.is_good_for(component),
    }
}

impl Restoration {
    pub fn of_revision(to: u64) -> Self {
        Self { source: Source::Whole(to), purpose: Purpose::Rollback { to, components: BTreeMap::new() } }
    }

    /// The newest of `revisions` that succeeded. A run of some components succeeds though it carries another whose
    /// change has failed, and that one goes back to its own last good state.
    pub fn of_last_good(revisions: &[RevisionInfo]) -> Option<Self> {
        let good = last_good(revisions)?;
        let mut until = revisions.iter().rev().skip_while(|info| info.revision != good).peekable();
        let info = *until.peek()?;
        if info.unproven.is_empty() {
            return Some(Self::of_revision(good));
        }
        let source = |name: &String| Some((name.clone(), until.clone().find(|info| info.is_good_for(name))?.revision));
        Self::of_components(info.components.iter().filter_map(source).collect())
    }

    /// None if there are no components.
    pub fn of_components(components: BTreeMap<String, u64>) -> Option<Self> {
        let to = *components.values().max()?;
        Some(Self { source: Source::Each(components.clone()), purpose: Purpose::Rollback { to, components } })
    }
}

fn is_cut_short(info: &RevisionInfo) -> bool {
    matches!(info.state, RevisionState::Pending | RevisionState::Interrupted)
}

fn not_kept(message: impl Into<String>) -> InputError {
    InputError::new(message).help("`fitout history` lists those that are kept")
}

pub fn no_such_revision(revision: u64) -> InputError {
    not_kept(format!("there is no revision {revision}"))
}

pub fn of_installation(revisions: &[RevisionInfo], asked: Option<u64>) -> Result<Restoration, InputError> {
    let none = || not_kept("there is no earlier good revision");
    let (newest, earlier) = revisions.split_last().ok_or_else(none)?;
    if let Purpose::Rollback { to, components } = &newest.purpose
        && is_cut_short(newest)
        && asked.is_none_or(|asked| asked == *to && components.is_empty())
    {
        let each: BTreeMap<String, u64> = components.keys().map(|name| (name.clone(), newest.revision)).collect();
        let source = if each.is_empty() { Source::Whole(newest.revision) } else { Source::Each(each) };
        return Ok(Restoration { source, purpose: newest.purpose.clone() });
    }
    asked.map(Restoration::of_revision).or_else(|| Restoration::of_last_good(earlier)).ok_or_else(none)
}

/// The newest revision from before a component's last change in which it was seen to work.
pub fn earlier_good(record: &Record, component: &str) -> Option<u64> {
    let changed_in = record.ledger.changed_in.get(component).copied().unwrap_or(u64::MAX);
    let good = record.revisions.iter().rfind(|info| info.revision < changed_in && info.is_good_for(component));
    good.map(|info| info.revision)
}

/// Each of the `picked` components as it was in the revision that is `asked` for, or else at its last good state.
/// Also returns those that have no such state.
pub fn of_components(
    record: &Record,
    picked: &BTreeSet<String>,
    asked: Option<u64>,
) -> Result<(Restoration, Vec<String>), InputError> {
    let find = |number: u64| record.revisions.iter().find(|info| info.revision == number);
    let source = |name: &String| {
        let changed_in = record.ledger.changed_in.get(name).and_then(|number| find(*number));
        if let (Some(changed_in), Some(newest)) = (changed_in, record.revisions.last())
            && let Purpose::Rollback { to, components } = &changed_in.purpose
            && is_cut_short(changed_in)
            && !newest.is_good_for(name)
            && asked.is_none_or(|asked| asked == *components.get(name).unwrap_or(to))
        {
            return Some(newest.revision);
        }
        match asked {
            Some(asked) => find(asked)?.components.contains(name).then_some(asked),
            None => earlier_good(record, name),
        }
    };
    let sources: BTreeMap<String, u64> = picked.iter().filter_map(|name| Some((name.clone(), source(name)?))).collect();
    let lacking: Vec<String> = picked.iter().filter(|name| !sources.contains_key(*name)).cloned().collect();
    match (Restoration::of_components(sources), asked) {
        (Some(restoration), _) => Ok((restoration, lacking)),
        (None, _) if picked.is_empty() => Err(InputError::new("the tags leave no component to roll back")),
        (None, Some(asked)) if find(asked).is_none() => Err(no_such_revision(asked)),
        (None, Some(asked)) => Err(not_kept(format!("revision {asked} does not have {}", lacking.join(" or ")))),
        (None, None) => Err(not_kept(format!("there is no earlier good revision of {}", lacking.join(" or ")))),
    }
}

/// Makes one target of components from several revisions. An object that has since passed to a component which is not
/// among them stays as that one has it. One that several of them had in turn goes to the first.
pub fn assemble(mut earlier: Vec<Component>, current: &Target) -> Target {
    let keys = |component: &Component| component.objects().map(Object::key).collect::<HashSet<Key>>();
    let is_restored = |component: &&Component| earlier.iter().any(|restored| restored.name == component.name);
    let of_others = current.components.iter().filter(|component| !is_restored(component)).flat_map(Component::objects);
    let mut taken: BTreeMap<Key, Object> = of_others.map(|object| (object.key(), object.clone())).collect();
    for component in &mut earlier {
        // What both declare today, such as their Namespace, both may go on declaring.
        let today = current.component(&component.name).map(keys).unwrap_or_default();
        let may_keep = |object: &Object| {
            taken.get(&object.key()).is_none_or(|theirs| today.contains(&object.key()) && is_compatible(theirs, object))
        };
        for task in &mut component.tasks {
            task.intents.retain(|intent| intent.as_object().is_none_or(may_keep));
        }
        for object in component.objects() {
            taken.entry(object.key()).or_insert_with(|| object.clone());
        }
    }
    Target { components: earlier }
}

fn is_compatible(one: &Object, other: &Object) -> bool {
    one == other || one.marked(IF_ABSENT) || other.marked(IF_ABSENT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Provenance;
    use crate::plan::revisions::{Beginning, begin, end};

    /// Each run is the components' versions, as in `a1 b2`, then those that it proves. `None` is killed.
    fn record(runs: &[(&str, Purpose, Option<&str>)]) -> Record {
        let mut record = Record::default();
        for (versions, purpose, proven) in runs {
            let component =
                |text: &str| Component { name: text[..1].into(), notes: vec![text.into()], ..Default::default() };
            let target = Target { components: versions.split(' ').map(component).collect() };
            let time = jiff::Timestamp::UNIX_EPOCH;
            begin(&mut record, &target, Beginning { purpose, provenance: &Provenance::default(), keep: 2, time });
            if let Some(proven) = proven {
                let is_whole = proven.len() == target.components.len();
                let state = if is_whole { RevisionState::Succeeded } else { RevisionState::Failed };
                end(&mut record, state, true, &proven.chars().map(String::from).collect());
            }
        }
        record
    }

    fn sources(record: &Record, names: &str, asked: Option<u64>) -> String {
        match of_components(record, &names.chars().map(String::from).collect(), asked) {
            Ok((restoration, lacking)) => format!("{} {lacking:?}", restoration.purpose),
            Err(error) => error.message,
        }
    }

    #[test]
    fn each_component_has_its_own_last_good_state() {
        let install = |versions, proven| (versions, Purpose::Install, Some(proven));
        let record = record(&[
            install("a1 b1", "ab"),
            install("a2 b2", "a"),
            install("a3 b3", ""),
            install("a4 b3 c1", ""),
            install("a5 b3 c1", ""),
        ]);
        assert_eq!(record.revisions.iter().map(|info| info.revision).collect::<Vec<_>>(), [1, 2, 4, 5]);
        assert_eq!(sources(&record, "abc", None), r#"rollback a to 2, b to 1 ["c"]"#);
        assert_eq!(sources(&record, "a", Some(4)), "rollback a to 4 []");
        assert_eq!(sources(&record, "c", None), "there is no earlier good revision of c");
        assert_eq!(sources(&record, "c", Some(1)), "revision 1 does not have c");
        assert_eq!(sources(&record, "a", Some(3)), "there is no revision 3");
    }

    #[test]
    fn a_failed_change_does_not_come_back_with_a_revision_that_only_carried_it() {
        let install = |versions, proven| (versions, Purpose::Install, Some(proven));
        let mut record = record(&[install("a1 b1", "ab"), install("a2 b1 c1", ""), install("a2 b2 c1", "b")]);
        record.revisions.last_mut().unwrap().state = RevisionState::Succeeded;
        let restoration = Restoration::of_last_good(&record.revisions).unwrap();
        assert_eq!(restoration.purpose.to_string(), "rollback a to 1, b to 3");
    }

    #[test]
    fn a_rollback_that_was_cut_short_is_picked_up() {
        let after = |purpose: &Purpose, proven| {
            let installed = |versions| (versions, Purpose::Install, Some("ab"));
            record(&[installed("a1 b1"), installed("a2 b1"), ("a1 b1", purpose.clone(), proven)])
        };
        let whole = Restoration::of_revision(1).purpose;
        let of_a = Restoration::of_components([("a".into(), 1)].into()).unwrap().purpose;
        for (purpose, proven, asked, source) in [
            (&whole, None, None, Source::Whole(3)),
            (&whole, None, Some(1), Source::Whole(3)),
            (&whole, None, Some(2), Source::Whole(2)),
            (&whole, Some(""), None, Source::Whole(2)),
            (&Purpose::Install, None, None, Source::Whole(2)),
            (&of_a, None, None, Source::Each([("a".into(), 3)].into())),
        ] {
            assert_eq!(of_installation(&after(purpose, proven).revisions, asked).unwrap().source, source, "{purpose}");
        }
        for purpose in [&whole, &of_a] {
            assert_eq!(sources(&after(purpose, None), "a", None), "rollback a to 3 []");
            assert_eq!(sources(&after(purpose, None), "a", Some(1)), "rollback a to 3 []");
            assert_eq!(sources(&after(purpose, Some("ab")), "a", None), "rollback a to 2 []");
        }
    }
}
