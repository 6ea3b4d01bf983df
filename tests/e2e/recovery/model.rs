//! Random sequences of edits, drift and commands, checked against a model made of maps.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;

const COMPONENTS: [&str; 2] = ["one", "two"];
const MOVABLE: [&str; 4] = ["a", "b", "c", "d"];
const KEPT_REVISIONS: usize = 5;

type Name = &'static str;

#[derive(Clone, Debug, PartialEq)]
struct Component {
    /// ConfigMaps and their values. One has the component's name, so that it is never empty.
    objects: BTreeMap<Name, String>,
    /// What it patches onto someone else's object; only the first component ever does.
    label: Option<String>,
}

type Target = BTreeMap<Name, Component>;

#[derive(Debug, Default)]
struct Model {
    revisions: Vec<Target>,
    /// For each revision, the components that a run has installed as they are in it.
    good: Vec<BTreeSet<Name>>,
    owners: BTreeMap<Name, Name>,
    live: BTreeMap<Name, String>,
    label: String,
    /// The label's value before the patch, and the patch's.
    edit: Option<(String, String)>,
}

impl Model {
    fn current(&self) -> Target {
        self.revisions.last().cloned().unwrap_or_default()
    }

    fn converge(&mut self, target: Target, selected: BTreeSet<Name>, prune: bool) {
        let mut declared = BTreeSet::new();
        for (component, own) in &target {
            declared.extend(own.objects.keys().copied());
            self.owners.extend(own.objects.keys().map(|name| (*name, *component)));
            if selected.contains(component) {
                self.live.extend(own.objects.clone());
            }
        }
        for (name, _) in
            self.owners.extract_if(.., |name, of| prune && selected.contains(of) && !declared.contains(name))
        {
            self.live.remove(name);
        }
        if selected.contains(COMPONENTS[0]) {
            self.set_label(target.get(COMPONENTS[0]).and_then(|declared| declared.label.clone()));
        }
        if target.is_empty() {
            self.revisions.clear();
            self.good.clear();
            return;
        }
        let current = self.current();
        if target != current {
            let earlier = self.good.last().into_iter().flatten().copied();
            self.good.push(earlier.filter(|name| target.get(name) == current.get(name)).collect());
            self.revisions.push(target.clone());
        }
        self.good.last_mut().unwrap().extend(selected.into_iter().filter(|name| target.contains_key(name)));
    }

    /// The newest revision from before the component's last change in which it was good.
    fn earlier_good(&self, name: Name) -> Option<usize> {
        let current = self.current();
        let last_other = self.revisions.iter().rposition(|target| target.get(name) != current.get(name))?;
        Some(self.good[..=last_other].iter().rposition(|good| good.contains(name))? + 1)
    }

    /// An object that has passed to another component stays there.
    fn roll_back_one(&mut self, name: Name, revision: usize) {
        let mut target = self.current();
        target.remove(name);
        let mut earlier = self.revisions[revision - 1][name].clone();
        earlier.objects.retain(|object, _| target.values().all(|other| !other.objects.contains_key(object)));
        target.insert(name, earlier);
        self.converge(target, [name].into(), true);
    }

    fn set_label(&mut self, wanted: Option<String>) {
        match (wanted, self.edit.take()) {
            (Some(value), edit) => {
                let held = std::mem::replace(&mut self.label, value.clone());
                self.edit = Some((edit.map_or(held, |(prior, _)| prior), value));
            }
            (None, Some((prior, ours))) if self.label == ours => self.label = prior,
            (None, _) => {}
        }
    }

    fn roll_back(&mut self, revision: usize) {
        let mut target = self.revisions[revision - 1].clone();
        let selected = target.keys().copied().collect();
        let taken: Vec<Name> = target.values().flat_map(|own| own.objects.keys().copied()).collect();
        for (name, mut later) in self.current() {
            later.objects.retain(|name, _| !taken.contains(name));
            target.entry(name).or_insert(later);
        }
        self.converge(target, selected, true);
    }
}

struct Trial {
    site: Site,
    random: Rng,
    inventory: Target,
    model: Model,
}

impl Trial {
    fn new(cluster: &'static Cluster, seed: u64) -> Self {
        let site = Site::new(cluster);
        site.inventory(&COMPONENTS).create("configmaps", labelling(json!({"shared": "theirs"})));
        let inventory = COMPONENTS.map(|name| (name, Component { objects: [(name, "0".into())].into(), label: None }));
        let model = Model { label: "theirs".into(), ..Model::default() };
        Self { site, random: Rng::with_seed(seed), inventory: inventory.into(), model }
    }

    /// Adds, changes, moves or drops an object, or changes the patch.
    fn edit(&mut self) {
        let (name, value) = (self.random.choice(MOVABLE).unwrap(), self.random.u8(..3).to_string());
        if self.random.u8(..4) == 0 {
            self.inventory.get_mut(COMPONENTS[0]).unwrap().label = Some(value).filter(|value| value != "0");
            return;
        }
        let home = self.random.usize(..=COMPONENTS.len());
        for (index, component) in self.inventory.values_mut().enumerate() {
            component.objects.remove(name);
            component.objects.extend((index == home).then(|| (name, value.clone())));
        }
    }

    fn install(&mut self) -> String {
        for (name, Component { objects, label }) in &self.inventory {
            let patch = if label.is_some() { "label: {patch: patch.yaml}" } else { "" };
            self.site
                .write(&format!("{name}/component.yaml"), format!("tasks: {{all: {{apply: objects.yaml}}, {patch}}}"));
            self.site.declare(name, &objects.iter().map(|(name, value)| config(name, value)).collect::<Vec<_>>());
            self.site.file(&format!("{name}/patch.yaml"), &[labelling(json!({"shared": label}))]);
        }
        let prune = self.random.bool();
        self.model.converge(self.inventory.clone(), COMPONENTS.into(), prune);
        if prune { "install --prune" } else { "install" }.into()
    }

    fn drift(&mut self) {
        let value = format!("drift-{}", self.random.u32(..));
        match (self.random.choice(self.model.live.keys().copied()), self.random.u8(..3)) {
            (Some(name), 0) => {
                self.site.cluster.delete(&self.site.url(&format!("configmaps/{name}")));
                self.model.live.remove(name);
            }
            (Some(name), 1) => {
                self.site.patch(&format!("configmaps/{name}"), json!({"data": {"value": value}}));
                self.model.live.insert(name, value);
            }
            _ => {
                self.site.patch("configmaps/theirs", labelling(json!({"shared": value})));
                self.model.label = value;
            }
        }
    }

    fn uninstall(&mut self, only: Option<Name>) -> String {
        let mut target = self.model.current();
        target.retain(|name, _| only.is_some_and(|only| only != *name));
        self.model.converge(target, only.map_or(COMPONENTS.into(), |name| [name].into()), true);
        format!("uninstall --yes {}", only.unwrap_or_default())
    }

    fn change_all(&mut self, round: u8) -> String {
        (0..3).for_each(|_| self.edit());
        for (name, component) in &mut self.inventory {
            component.objects.insert(name, format!("round {round}"));
        }
        self.install()
    }

    /// None if no kept revision has the component that is chosen.
    fn roll_back_one(&mut self) -> Option<String> {
        let name = self.random.choice(self.model.current().into_keys())?;
        let newest = self.model.revisions.len();
        let kept = newest.saturating_sub(KEPT_REVISIONS) + 1..=newest;
        let by_default = self.model.earlier_good(name).filter(|revision| kept.contains(revision));
        let having: Vec<usize> =
            kept.filter(|revision| self.model.revisions[revision - 1].contains_key(name)).collect();
        let asked = if by_default.is_some() && self.random.u8(..3) > 0 { None } else { self.random.choice(having) };
        self.model.roll_back_one(name, asked.or(by_default)?);
        Some(format!("rollback --yes --tags {name} {}", asked.map(|asked| asked.to_string()).unwrap_or_default()))
    }

    /// Updates the model, and returns the command that should do the same to the cluster.
    fn next_command(&mut self) -> String {
        (0..self.random.u8(..4)).for_each(|_| self.edit());
        (0..self.random.u8(..2)).for_each(|_| self.drift());
        let newest = self.model.revisions.len();
        match self.random.u8(..16) {
            0..=2 if newest > 1 => {
                let revision = self.random.usize(newest.saturating_sub(KEPT_REVISIONS) + 1..=newest);
                self.model.roll_back(revision);
                if revision == newest - 1 { "rollback --yes".into() } else { format!("rollback --yes {revision}") }
            }
            3 | 4 if newest > 0 => {
                let only = self.random.choice(self.model.current().into_keys());
                self.uninstall(only)
            }
            12.. if newest > 1 => self.roll_back_one().unwrap_or_else(|| self.install()),
            5 => self.uninstall(None),
            _ => self.install(),
        }
    }

    fn check(&self, command: &str, story: &mut Vec<String>) {
        story.push(command.into());
        let output = self.site.run(&format!("{command} --json")).succeeds();
        let (mut live, mut label) = (BTreeMap::new(), "");
        let listed = self.site.cluster.list(&self.site.url("configmaps"));
        for object in &listed {
            let name = object["metadata"]["name"].as_str().unwrap();
            live.extend(object["data"]["value"].as_str().map(|value| (name, value.to_owned())));
            label = object["metadata"]["labels"]["shared"].as_str().unwrap_or(label);
        }
        let revision = output.summary()["revision"].as_u64().unwrap_or(0) as usize;
        let Model { live: expected, label: expected_label, revisions, .. } = &self.model;
        assert_eq!(
            (&live, label, revision),
            (expected, expected_label.as_str(), revisions.len()),
            "{story:?}\n{output}"
        );
    }
}

#[test]
fn any_sequence_of_commands_agrees_with_the_model() {
    on_both(|cluster| {
        for seed in 0..3 {
            let (mut trial, mut story) = (Trial::new(cluster, seed), vec![format!("seed {seed}")]);
            for _ in 0..12 {
                let command = trial.next_command();
                trial.check(&command, &mut story);
            }
            // Chance seldom gives both components two states to go back and forth between.
            for round in 0..4 {
                let command = if round < 2 { trial.change_all(round) } else { trial.roll_back_one().unwrap() };
                trial.check(&command, &mut story);
            }
            let command = trial.uninstall(None);
            trial.check(&command, &mut story);
            assert_eq!(trial.site.record(), [""; 0]);
        }
    });
}
