//! Pins what the components declare, and compares a later render with those pins.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::difference::{Difference, Mismatch};
use super::key::PlanKey;
use super::view::{View, differing, without};
use crate::model::{Component, Key, Pin, PinnedComponent, Random, Target, Task, digest};
use crate::policy::diff;
use crate::secret::mask::Mask;

/// For each object that is named at random, its name in the saved plan by its name now.
pub type Renamed = HashMap<String, String>;

/// One render of the selected components.
pub struct Declared<'a> {
    components: Vec<&'a Component>,
    /// Made from this render alone. The run's mask also knows the cluster's secrets, and those come and go.
    mask: Mask,
    has_secrets: bool,
}

impl<'a> Declared<'a> {
    pub fn new(target: &'a Target, selected: &BTreeSet<String>) -> Self {
        let components = target.components.iter().filter(|component| selected.contains(&component.name)).collect();
        let has_secrets = target.components.iter().any(|component| !component.secrets.is_empty());
        Self { components, mask: Mask::default().with_targets(&[target], []), has_secrets }
    }

    fn component(&self, name: &str) -> Option<&'a Component> {
        self.components.iter().copied().find(|component| component.name == name)
    }

    fn views(&self, task: &Task) -> Vec<View> {
        task.intents.iter().map(|intent| View::of(intent, &self.mask, self.has_secrets)).collect()
    }

    fn views_of(&self, component: &str, task: &str) -> Vec<View> {
        let tasks = self.component(component).into_iter().flat_map(|component| &component.tasks);
        tasks.filter(|known| known.name == task).flat_map(|task| self.views(task)).collect()
    }

    /// `renders` are two of the same inputs, before preflight has trimmed either. The `written` objects have their
    /// manifests kept, under the run's `mask` too.
    pub fn pin(
        &self,
        renders: [&Declared; 2],
        written: &HashSet<&str>,
        mask: &Mask,
        key: Option<&PlanKey>,
    ) -> Vec<PinnedComponent> {
        let pin_component = |component: &&Component| {
            let mut pins = Vec::new();
            for task in component.tasks.iter().filter(|task| !is_deferred(component, task)) {
                let [first, second] = renders.map(|render| render.views_of(&component.name, &task.name));
                for (index, view) in self.views(task).into_iter().enumerate() {
                    let random = match (first.get(index), second.get(index)) {
                        (Some(one), Some(other)) if first.len() == second.len() => random_between(one, other),
                        _ => Random::default(),
                    };
                    let manifest = &view.shown["manifest"];
                    // A CRD is bulky, and anyone can read it at its source.
                    let is_kept =
                        written.contains(view.subject.as_str()) && manifest.is_object() && !Key::of(manifest).is_crd();
                    pins.push(Pin {
                        task: task.name.clone(),
                        digest: digest(&without(&view.shown, &random.shown)),
                        keyed_digest: key.map(|key| key.digest(&without(&view.exact, &random.fields))),
                        manifest: is_kept.then(|| mask.object(&without(&view.shown, &random.shown)["manifest"])),
                        subject: view.subject,
                        random,
                    });
                }
            }
            let [first, second] = renders.map(|render| keyed_inputs(render.component(&component.name), key));
            let unknown = component.tasks.iter().filter(|task| is_deferred(component, task));
            PinnedComponent {
                name: component.name.clone(),
                pins,
                deferred: component.unknown.deferred.keys().cloned().collect(),
                carried: unknown.flat_map(|task| self.views(task)).map(|view| view.subject).collect(),
                // One that is not complete also has the record's secrets, and will lose them.
                keyed_inputs: if component.is_complete() { &first & &second } else { BTreeSet::new() },
                fingerprint: None,
                keyed_fingerprint: None,
            }
        };
        self.components.iter().map(pin_component).collect()
    }

    /// With no `key`, secrets are not compared.
    pub fn compare(&self, saved: &[PinnedComponent], mask: &Mask, key: Option<&PlanKey>) -> (Vec<Difference>, Renamed) {
        let mut differences = Vec::new();
        let mut renamed = Renamed::new();
        let whole = |name: &str, mismatch| Difference { component: name.to_owned(), object: None, mismatch };
        for component in &self.components {
            let Some(pinned) = saved.iter().find(|pinned| pinned.name == component.name) else {
                differences.push(whole(&component.name, Mismatch::NewlyDeclared));
                continue;
            };
            let found = self.compare_component(component, pinned, mask, key, &mut renamed);
            if found.is_empty() && key.is_some() && !pinned.keyed_inputs.is_subset(&keyed_inputs(Some(component), key))
            {
                differences.push(whole(&component.name, Mismatch::Secret));
            }
            differences.extend(found);
        }
        let gone = saved.iter().filter(|pinned| self.component(&pinned.name).is_none());
        differences.extend(gone.map(|pinned| whole(&pinned.name, Mismatch::NoLongerDeclared)));
        (differences, renamed)
    }

    /// The components and subjects of the steps that the plan could not foresee, since their task was not known.
    pub fn left_open(&self, saved: &[PinnedComponent]) -> HashSet<(String, String)> {
        let mut open = HashSet::new();
        for pinned in saved.iter().filter(|pinned| !pinned.deferred.is_empty()) {
            let tasks = self.component(&pinned.name).into_iter().flat_map(|component| &component.tasks);
            let mut subjects = pinned.carried.clone();
            subjects.extend(pinned.deferred.iter().map(|task| format!("task {task}")));
            for task in tasks.filter(|task| pinned.leaves_open(&task.name)) {
                subjects.extend(self.views(task).into_iter().map(|view| view.subject));
                subjects.insert(format!("task {}", task.name));
            }
            open.extend(subjects.into_iter().map(|subject| (pinned.name.clone(), subject)));
        }
        open
    }

    fn compare_component(
        &self,
        component: &Component,
        pinned: &PinnedComponent,
        mask: &Mask,
        key: Option<&PlanKey>,
        renamed: &mut Renamed,
    ) -> Vec<Difference> {
        let difference = |task: &str, subject: &str, mismatch| {
            let object = if subject.is_empty() { format!("task {task}") } else { subject.to_owned() };
            Difference { component: component.name.clone(), object: Some(object), mismatch }
        };
        // By task and subject, last first. Those with random names go by their order alone.
        let mut unmatched = indexmap::IndexMap::<(&str, Option<String>), Vec<&Pin>>::new();
        for pin in pinned.pins.iter().rev() {
            unmatched.entry((&pin.task, (!pin.random.name).then(|| pin.subject.clone()))).or_default().push(pin);
        }
        let mut differences = Vec::new();
        for task in component.tasks.iter().filter(|task| !pinned.leaves_open(&task.name)) {
            // It is compared once it is known again, before any step of it.
            if is_deferred(component, task) {
                unmatched.retain(|(name, _), _| *name != task.name);
                continue;
            }
            for view in self.views(task) {
                let mut take = |subject| unmatched.get_mut(&(task.name.as_str(), subject))?.pop();
                let Some(pin) = take(Some(view.subject.clone())).or_else(|| take(None)) else {
                    differences.push(difference(&task.name, &view.subject, Mismatch::NewlyDeclared));
                    continue;
                };
                if pin.random.name {
                    renamed.insert(view.subject.clone(), pin.subject.clone());
                }
                let found = mismatch(pin, &view, mask, key);
                differences.extend(found.map(|mismatch| difference(&task.name, &view.subject, mismatch)));
            }
        }
        let gone = unmatched.into_values().rev().flatten();
        differences.extend(gone.map(|pin| difference(&pin.task, &pin.subject, Mismatch::NoLongerDeclared)));
        differences
    }
}

/// Until it is known, such a task holds what the record had.
fn is_deferred(component: &Component, task: &Task) -> bool {
    component.unknown.deferred.contains_key(&task.name) || component.unknown.carried.contains(&task.name)
}

fn random_between(one: &View, other: &View) -> Random {
    Random {
        name: one.subject != other.subject,
        fields: differing(&one.exact, &other.exact),
        shown: differing(&one.shown, &other.shown),
    }
}

/// These pin a secret that shares its field with something random, as in a URL with two passwords.
fn keyed_inputs(component: Option<&Component>, key: Option<&PlanKey>) -> BTreeSet<String> {
    let (Some(component), Some(key)) = (component, key) else { return BTreeSet::new() };
    let charts = component.charts.values().map(|chart| &chart.inputs);
    component.secrets.iter().chain(charts).map(|input| key.digest(input)).collect()
}

fn mismatch(pin: &Pin, view: &View, mask: &Mask, key: Option<&PlanKey>) -> Option<Mismatch> {
    let shown = without(&view.shown, &pin.random.shown);
    if digest(&shown) != pin.digest {
        let now = mask.object(&shown["manifest"]);
        let fields = |then: &Value| diff::changes(&Key::of(&now), then, &now, &[], mask);
        return Some(Mismatch::Declaration(pin.manifest.as_ref().map(fields).unwrap_or_default()));
    }
    let keyed_digest = key?.digest(&without(&view.exact, &pin.random.fields));
    (pin.keyed_digest != Some(keyed_digest)).then_some(Mismatch::Secret)
}
