//! Makes the target that each command plans for, from what it asks for and what is recorded.
//!
//! A goal is always the whole installation. What a command does not select is carried over from the record, so one
//! revision describes everything, and only the selected components get steps. [`Declarations`] then settles which
//! component an object belongs to where several declare it.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::unknown;
use crate::kube::fields;
use crate::model::{
    Component, FAIL_WHEN, Fields, HookPhase, IF_ABSENT, InputError, Intent, Key, Ledger, Object, Origin, READY_WHEN,
    Record, Target, Task, Until,
};
use crate::policy::edit;
use crate::template::expression;

/// What a command wants.
#[derive(Clone, Debug, Default)]
pub struct Goal {
    /// The whole installation.
    pub target: Target,
    /// The components to act on. One that is not in `target` is removed.
    pub selected: BTreeSet<String>,
    /// Objects that are not pruned, although nothing declares them.
    pub spared: BTreeSet<Key>,
    /// Selected components that the user did not name, so that `--delete-data` does not speak for them.
    pub unnamed: BTreeSet<String>,
    /// In a rollback, the components whose restored hooks count as run.
    pub restored: BTreeSet<String>,
    /// Set once edits have been folded into `target`.
    pub(super) folded: Option<Folded>,
}

#[derive(Clone, Debug)]
pub(super) struct Folded {
    /// The target as it was before.
    pub revision: Target,
    /// Of the components that are not selected, the objects that a selected one edits or has edited.
    pub borrowed: Vec<Component>,
}

impl Goal {
    /// Everything in `target`, as it is.
    pub fn whole(target: Target) -> Self {
        let selected = target.components.iter().map(|component| component.name.clone()).collect();
        Self { target, selected, ..Self::default() }
    }

    /// The `rendered` components, with the other recorded ones beside them. An object passes to a rendered
    /// component from one that is no longer `declared`, which is how a component is renamed.
    pub fn install(rendered: Target, current: &Target, declared: &[String]) -> Self {
        let Self { mut target, mut selected, .. } = Self::whole(rendered);
        share_manifests(&mut target, current);
        leave_versions_unknown(&mut target, current);
        unknown::carry(&mut target, current);
        let taken: HashSet<Key> = target.objects().map(Object::key).collect();
        let edits: Vec<Intent> = target
            .components
            .iter()
            .flat_map(Component::intents)
            .filter(|intent| matches!(intent, Intent::Edit(_)))
            .cloned()
            .collect();
        let has_moved = |intent: &Intent| {
            intent.as_object().map_or_else(|| edits.contains(intent), |object| taken.contains(&object.key()))
        };
        let owned = |component: &Component| {
            component.intents().filter(|intent| matches!(intent, Intent::Object(_) | Intent::Edit(_))).count()
        };
        for recorded in &current.components {
            if selected.contains(&recorded.name) {
                continue;
            }
            let mut carried = recorded.clone();
            if !declared.contains(&carried.name) {
                carried.tasks.iter_mut().for_each(|task| task.intents.retain(|intent| !has_moved(intent)));
            }
            if owned(&carried) == 0 && owned(recorded) > 0 {
                selected.insert(carried.name);
            } else {
                target.components.push(carried);
            }
        }
        // A fixed order, so that `--tags` alone makes no new revision.
        target.components.sort_by(|a, b| a.name.cmp(&b.name));
        Self { target, selected, ..Self::default() }
    }

    /// The same, and the `gone` components are removed.
    pub fn without(mut self, gone: &[String]) -> Self {
        self.target.components.retain(|component| !gone.contains(&component.name));
        self.selected.extend(gone.iter().cloned());
        self
    }

    /// An earlier revision with today's CRDs, since an older schema can drop stored fields. It takes no object from
    /// the `untouched` components.
    pub fn rollback(mut earlier: Target, current: &Target, untouched: &[String]) -> Self {
        let is_crd = |intent: &Intent| intent.as_object().is_some_and(|object| object.key().is_crd());
        let today: HashMap<Key, &Object> =
            current.objects().map(|object| (object.key(), object)).filter(|(key, _)| key.is_crd()).collect();
        let then: HashSet<Key> = earlier.objects().map(Object::key).collect();
        for component in &mut earlier.components {
            for intent in component.tasks.iter_mut().flat_map(|task| &mut task.intents) {
                if let Some(newer) = intent.as_object().and_then(|object| today.get(&object.key())) {
                    *intent = Intent::Object((*newer).clone());
                }
            }
            let since = current
                .component(&component.name)
                .into_iter()
                .flat_map(Component::intents)
                .filter(|intent| is_crd(intent));
            let intents: Vec<_> = since
                .filter(|intent| intent.as_object().is_some_and(|crd| !then.contains(&crd.key())))
                .cloned()
                .collect();
            if !intents.is_empty() {
                component.tasks.push(Task {
                    name: format!("(CRDs {})", component.tasks.len()),
                    needs: Vec::new(),
                    intents,
                });
            }
        }
        Self::install(earlier, current, untouched)
    }

    /// Limits a rollback's deletions: CRDs stay, and so does what was in the cluster before fitout took it
    /// over, and whatever is among the `older` objects.
    pub fn sparing(self, ledger: &Ledger, older: &BTreeSet<Key>) -> Self {
        let spared = ledger
            .objects
            .iter()
            .filter(|(key, receipt)| key.is_crd() || receipt.origin == Origin::Adopted || older.contains(key));
        Self { spared: spared.map(|(key, _)| key.clone()).collect(), ..self }
    }

    /// The current revision less the `chosen` components; with none chosen, less everything.
    pub fn uninstall(record: &Record, chosen: Option<BTreeSet<String>>) -> Self {
        let stays = |component: &&Component| chosen.as_ref().is_some_and(|chosen| !chosen.contains(&component.name));
        let components: Vec<_> = record.current.components.iter().filter(stays).cloned().collect();
        // With the last component goes what earlier ones had to leave in the record.
        let selected = match &chosen {
            Some(chosen) if !components.is_empty() => chosen.clone(),
            _ => {
                let recorded = record.current.components.iter().map(|component| component.name.as_str());
                recorded.chain(record.ledger.components()).map(String::from).collect()
            }
        };
        let unnamed = chosen.map(|chosen| &selected - &chosen).unwrap_or_default();
        Self { target: Target { components }, selected, unnamed, ..Self::default() }
    }

    /// The components of the target that are acted on.
    pub fn components(&self) -> impl Iterator<Item = &Component> {
        let selected = self.target.components.iter().filter(|component| self.selected.contains(&component.name));
        selected.chain(self.folded.iter().flat_map(|folded| &folded.borrowed))
    }

    /// The target as it will be recorded.
    pub fn revision(&self) -> &Target {
        self.folded.as_ref().map_or(&self.target, |folded| &folded.revision)
    }
}

/// Has each unchanged object point to its recorded manifest, so that the many later comparisons cost nothing.
fn share_manifests(target: &mut Target, current: &Target) {
    let recorded: HashMap<Key, &Object> = current.objects().map(|object| (object.key(), object)).collect();
    for intent in
        target.components.iter_mut().flat_map(|component| &mut component.tasks).flat_map(|task| &mut task.intents)
    {
        if let Intent::Object(object) = intent
            && let Some(same) = recorded.get(&object.key()).filter(|known| known.manifest == object.manifest)
        {
            object.manifest = same.manifest.clone();
        }
    }
}

/// An earlier release recorded no versions, and learning one is no reason for a revision.
fn leave_versions_unknown(target: &mut Target, current: &Target) {
    for component in &mut target.components {
        let version = component.source_version.take();
        if version.is_some() && current.component(&component.name) != Some(component) {
            component.source_version = version;
        }
    }
}

#[derive(Clone, Copy)]
pub struct Declaration<'a> {
    pub component: &'a str,
    pub object: &'a Object,
}

/// The one declaration of each object that counts.
pub struct Declarations<'a>(HashMap<(Key, Option<HookPhase>), Declaration<'a>>);

impl<'a> Declarations<'a> {
    /// An object may be declared more than once if the declarations are equal, or all but one are `if-absent`.
    pub fn of(target: &'a Target) -> Result<Self, InputError> {
        let mut found = HashMap::new();
        for component in &target.components {
            for object in component.objects() {
                let new = Declaration { component: &component.name, object };
                match found.entry(slot(object)) {
                    Entry::Vacant(entry) => drop(entry.insert(new)),
                    Entry::Occupied(entry) if entry.get().object == object || object.marked(IF_ABSENT) => {}
                    Entry::Occupied(mut entry) if entry.get().object.marked(IF_ABSENT) => drop(entry.insert(new)),
                    Entry::Occupied(entry) => return Err(declared_twice(*entry.get(), new)),
                }
            }
        }
        check_expressions(target)?;
        check_edits(target)?;
        let declarations = Self(found);
        declarations.check_absences(target)?;
        Ok(declarations)
    }

    /// One run would delete what it has just written.
    fn check_absences(&self, target: &Target) -> Result<(), InputError> {
        for component in &target.components {
            for intent in component.intents() {
                if let Intent::Absent(absent) = intent
                    && *absent.is_asked
                    && let Some(declaration) = self.by_key(&absent.key)
                {
                    let (key, declarer) = (&absent.key, declaration.component);
                    let message = format!("{} wants {key} absent, and {declarer} declares it", component.name);
                    return Err(InputError::new(message)
                        .at(declaration.object.place.clone())
                        .help("take one of them away"));
                }
            }
        }
        Ok(())
    }

    pub fn get(&self, object: &Object) -> Option<Declaration<'a>> {
        self.0.get(&slot(object)).copied()
    }

    pub fn by_key(&self, key: &Key) -> Option<Declaration<'a>> {
        [None, Some(HookPhase::Pre), Some(HookPhase::Post)]
            .into_iter()
            .find_map(|phase| self.0.get(&(key.clone(), phase)).copied())
    }
}

pub fn slot(object: &Object) -> (Key, Option<HookPhase>) {
    (object.key(), object.hook_phase())
}

fn declared_twice(first: Declaration, second: Declaration) -> InputError {
    let place = first.object.place.as_ref().map(|place| format!(" ({place})")).unwrap_or_default();
    let (key, one, other) = (first.object.key(), first.component, second.component);
    InputError::new(format!("{other} declares {key}, which {one} declares differently{place}"))
        .at(second.object.place.clone())
        .help("declare it once; to move it between components, run both of them")
}

fn check_expressions(target: &Target) -> Result<(), InputError> {
    for component in &target.components {
        for intent in component.intents() {
            let (texts, key, place) = match intent {
                Intent::Wait(wait) if let Until::Expression(text) = &wait.until => {
                    ([Some(text.as_str()), None], wait.key.clone(), None)
                }
                Intent::Object(object) => match [READY_WHEN, FAIL_WHEN].map(|name| object.manifest.annotation(name)) {
                    [None, None] => continue,
                    texts => (texts, object.key(), object.place.clone()),
                },
                _ => continue,
            };
            let checked = texts.into_iter().flatten().try_for_each(expression::check);
            checked.map_err(|error| error.within(format!("{}: {key}", component.name)).at(place))?;
        }
    }
    Ok(())
}

/// Two edits that disagree would undo each other on every run.
fn check_edits(target: &Target) -> Result<(), InputError> {
    let fields = edit::declared_fields(target);
    for (component, edit) in edit::declared(target) {
        for (path, value) in edit::leaves(edit) {
            for end in 1..=path.len() {
                let id = (&edit.key, edit.document.as_deref(), path[..end].to_vec());
                let Some((other, theirs)) = fields.get(&id) else { continue };
                let agrees = if end == path.len() { *theirs == value } else { theirs.is_object() || value.is_null() };
                if !agrees {
                    let field = fields::describe(&path[..end]);
                    let message = format!("{other} and {component} set {field} of {} to different values", edit.key);
                    return Err(InputError::new(message).help("set it in one place"));
                }
            }
        }
    }
    Ok(())
}
