//! Tells what one revision changed, from the record alone: its manifests against those of the revision before.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Session, preview};
use crate::model::{Change, Effect, Event, Key, Target, Verb};
use crate::policy::effects::{self, Transition};
use crate::policy::{diff, edit};

/// What a target says of one object: its manifest, or the fields that one component's edits set.
struct Declared<'a> {
    component: &'a str,
    value: Value,
    is_hook: bool,
}

/// An object that is edited has the editing component beside its key.
type Subject<'a> = (Key, Option<&'a str>);

fn declared(target: &Target) -> BTreeMap<Subject<'_>, Declared<'_>> {
    let mut found = BTreeMap::new();
    for component in &target.components {
        for object in component.objects() {
            let value = Value::clone(&object.manifest);
            let declared = Declared { component: &component.name, value, is_hook: object.hook.is_some() };
            found.entry((object.key(), None)).or_insert(declared);
        }
    }
    for (component, edit) in edit::declared(target) {
        let empty = Declared { component, value: Value::Null, is_hook: false };
        edit::sketch(edit, &mut found.entry((edit.key.clone(), Some(component))).or_insert(empty).value);
    }
    found
}

pub fn show_revision(session: &Session, before: &Target, after: &Target) {
    session.reporter.hide(&[before, after], []);
    preview::show_versions(session, before, after);
    let mask = session.reporter.mask();
    let (mut old, new) = (declared(before), declared(after));
    let mut pairs: Vec<_> = new.into_iter().map(|(subject, new)| (old.remove(&subject), Some(new), subject)).collect();
    pairs.extend(old.into_iter().map(|(subject, old)| (Some(old), None, subject)));

    let mut changes = Vec::new();
    for (old, new, (key, editor)) in &pairs {
        let [before, after] =
            [old, new].map(|declared| declared.as_ref().map_or(&Value::Null, |declared| &declared.value));
        let Some(latest) = new.as_ref().or(old.as_ref()) else { continue };
        let action = match (old, new, editor) {
            (_, Some(_), Some(_)) => Verb::Edit,
            (_, None, Some(_)) => Verb::Revert,
            (None, ..) => Verb::Create,
            (_, None, _) => Verb::Delete,
            _ => Verb::Update,
        };
        let has_fields = !matches!(action, Verb::Create | Verb::Delete);
        let fields = if has_fields { diff::changes(key, before, after, &[], &mask) } else { Vec::new() };
        let reason = match old {
            Some(old) if old.component != latest.component => Some(format!("from {}", old.component)),
            // Whether it was deleted then depended on the run's flags, and on what it held.
            _ if action == Verb::Delete => Some("no longer declared".into()),
            _ if has_fields && fields.is_empty() => continue,
            _ => None,
        };
        let transition = Transition { key, before, after, fields: &fields, is_recreated: false, reconfigured: None };
        let mut effects = if new.is_some() { effects::of(&transition) } else { Vec::new() };
        effects.extend(latest.is_hook.then_some(Effect::Hook));
        let (component, object) = (latest.component.to_owned(), key.to_string());
        changes.push(Change { component, action, object, reason, unverified: None, fields, effects });
    }
    changes.sort_by(|a, b| a.component.cmp(&b.component));
    changes.into_iter().for_each(|change| session.reporter.emit(Event::Change(change)));
}
