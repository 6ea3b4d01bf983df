//! Gives the planner one manifest for an object that is both declared and edited.
//!
//! A revision keeps manifests and edits apart, as their components gave them, so that either can change or go
//! while the other is carried over from the record. They are joined anew for each plan, and only receipts hold
//! the joined manifest. From there on, status, drift and rollback see an ordinary object.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::compose::{Declarations, Folded, Goal};
use crate::kube::fields::project;
use crate::model::{Component, Edit, IF_ABSENT, InputError, Intent, Key, Object, Record, Target, Task};
use crate::policy::edit;

impl Goal {
    /// Folds edits into the objects that the target declares. Call it once the selection is final.
    pub fn with_edits_folded(mut self, record: &Record) -> Result<Self, InputError> {
        let edits = by_object(&self.target);
        let recorded = by_object(&record.current);
        let is_edited = |key: &Key| edits.contains_key(key) || recorded.contains_key(key);
        if (edits.is_empty() && recorded.is_empty()) || !self.target.objects().any(|object| is_edited(&object.key())) {
            return Ok(self);
        }
        let declarations = Declarations::of(&self.target)?;
        let selected: HashSet<Key> = self.components().flat_map(Component::objects).map(Object::key).collect();
        let mut objects = HashMap::new();
        let mut borrowed: BTreeMap<&str, Vec<Intent>> = BTreeMap::new();
        for key in edits.keys().chain(recorded.keys().filter(|key| !edits.contains_key(**key))) {
            let Some(declaration) = declarations.by_key(key).filter(|found| takes_edits(found.object)) else {
                continue;
            };
            let [now, before] = [&edits, &recorded].map(|edits| edits.get(key).map_or(&[][..], Vec::as_slice));
            let mut object = declaration.object.clone();
            for (_, edit) in now {
                edit::fold(&mut object, edit);
            }
            let is_unchanged = now.iter().all(|edit| before.contains(edit));
            if is_unchanged && was_written_apart(record, declaration.object, &object) {
                continue;
            }
            let is_selected = |edits: &[(&str, &Edit)]| edits.iter().any(|(name, _)| self.selected.contains(*name));
            let is_withdrawn = is_selected(before) && record.ledger.objects.contains_key(key);
            if !selected.contains(key) && (is_selected(now) || is_withdrawn) {
                borrowed.entry(declaration.component).or_default().push(Intent::Object(object));
            }
            objects.insert((*key).clone(), declaration.object.clone());
        }
        let borrowed = borrowed.into_iter().map(|(name, intents)| part_of(name, intents)).collect();
        self.folded = Some(Folded { revision: self.target.clone(), borrowed });
        fold_into(&mut self.target, objects);
        Ok(self)
    }

    /// Changes the target as it will be recorded, and folds its edits in again.
    pub fn amend(&mut self, record: &Record, change: impl FnOnce(&mut Target)) -> Result<(), InputError> {
        if let Some(folded) = self.folded.take() {
            self.target = folded.revision;
        }
        change(&mut self.target);
        *self = std::mem::take(self).with_edits_folded(record)?;
        Ok(())
    }
}

fn by_object(target: &Target) -> BTreeMap<&Key, Vec<(&str, &Edit)>> {
    let mut edits: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (component, edit) in edit::declared(target) {
        edits.entry(&edit.key).or_default().push((component, edit));
    }
    edits
}

/// A hook is not kept to its manifest, and an `if-absent` object may be someone else's, which is never written.
fn takes_edits(object: &Object) -> bool {
    object.hook.is_none() && !object.marked(IF_ABSENT)
}

/// Whether an earlier release wrote the manifest and its edits one after the other, and they share no field. They
/// stay apart until one of them changes, so that an upgrade of fitout alone writes nothing.
fn was_written_apart(record: &Record, declared: &Object, folded: &Object) -> bool {
    let Some(receipt) = record.ledger.objects.get(&declared.key()) else { return false };
    let manifest = &declared.manifest;
    receipt.attempts.is_empty()
        && receipt.applied.as_ref().is_some_and(|applied| applied.object == *declared)
        && declared != folded
        && project("", manifest, &folded.manifest) == project("", manifest, manifest)
}

fn part_of(component: &str, intents: Vec<Intent>) -> Component {
    let tasks = vec![Task { name: "(edited objects)".into(), needs: Vec::new(), intents }];
    Component { name: component.to_owned(), tasks, ..Component::default() }
}

/// An edit stays in its task even if nothing is left of it, so that what needs that task waits for the write.
fn fold_into(target: &mut Target, mut objects: HashMap<Key, Object>) {
    for intent in intents_mut(target) {
        if let Intent::Edit(edit) = intent
            && let Some(object) = objects.get_mut(&edit.key)
        {
            *edit = edit::fold(object, edit);
        }
    }
    for intent in intents_mut(target) {
        if let Intent::Object(object) = intent
            && let Some(folded) = objects.get(&object.key())
            && takes_edits(object)
        {
            *object = folded.clone();
        }
    }
}

fn intents_mut(target: &mut Target) -> impl Iterator<Item = &mut Intent> {
    target.components.iter_mut().flat_map(|component| &mut component.tasks).flat_map(|task| &mut task.intents)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::{Origin, Receipt};
    use crate::policy::sharing::Sharing;
    use crate::policy::write::Desired;

    fn config_map(data: Value) -> Object {
        Object::new(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": data}))
    }

    fn target(declared: &Value, patched: &Value) -> Target {
        let object = config_map(declared.clone());
        let edit = Edit::new("v1".into(), object.key(), json!({"data": patched}));
        Target {
            components: vec![part_of("app", vec![Intent::Object(object)]), part_of("tune", vec![Intent::Edit(edit)])],
        }
    }

    #[test]
    fn what_was_written_apart_stays_apart_until_it_changes_or_fights() {
        let declared = json!({"a": "1"});
        let cases = [
            (json!({"b": "1"}), (json!({"a": "1"}), json!({"b": "1"})), json!({"a": "1"})),
            (json!({"b": "1"}), (json!({"a": "2"}), json!({"b": "1"})), json!({"a": "2", "b": "1"})),
            (json!({"b": "1"}), (json!({"a": "1"}), json!({"b": "2"})), json!({"a": "1", "b": "2"})),
            (json!({"a": "2"}), (json!({"a": "1"}), json!({"a": "2"})), json!({"a": "2"})),
        ];
        for (patched, (next_declared, next_patched), expected) in cases {
            let mut record = Record { current: target(&declared, &patched), ..Record::default() };
            let object = config_map(declared.clone());
            let applied =
                Some(Desired::new(&object, None, 0, false).confirmed(&Sharing::default(), &object.manifest).into());
            record.ledger.objects.insert(object.key(), Receipt { applied, ..Receipt::new("app", Origin::Created) });

            let next = target(&next_declared, &next_patched);
            let goal = Goal::whole(next.clone()).with_edits_folded(&record).unwrap();
            assert_eq!(goal.target.objects().next().unwrap().manifest["data"], expected);
            assert_eq!(*goal.revision(), next);
        }
    }
}
