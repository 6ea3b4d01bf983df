//! Keeps the ledger's [`Memory`](crate::model::Memory), which no rollback reaches.
//!
//! A claim outlives the revision that made its password. So a generated value that a revision stops using is kept
//! here, for when a later one asks for it again.

use std::collections::{BTreeMap, HashSet};

use super::Planner;
use crate::model::{Component, GENERATED_VARIABLE, Intent, Object, Operation, chart_field_key};
use crate::source::helm;

impl Planner<'_> {
    pub(super) fn update_memory(&mut self) {
        for component in self.inputs.goal.components() {
            self.keep_generated(component);
        }
        // What a rollback takes away has still been run.
        if !self.inputs.options.no_hooks {
            self.forget_programs_that_are_gone();
        }
    }

    fn keep_generated(&mut self, component: &Component) {
        let now = generated_by(component);
        let before = self.inputs.record.current.component(&component.name).map(generated_by).unwrap_or_default();
        let withdrawn = before.into_iter().filter(|(key, _)| !now.contains_key(key));
        let variables = component.generated.iter().filter(|(key, _)| key.starts_with(GENERATED_VARIABLE));
        for (key, value) in withdrawn.chain(variables.map(|(key, value)| (key.clone(), value.as_str()))) {
            self.ledger.memory.entry(component.name.clone()).or_default().generated.insert(key, value.to_owned());
        }
    }

    /// A component that takes the objects of one that goes, as in a rename, gets its values too.
    pub(super) fn bequeath_generated(&mut self, former: &str, heir: &str) {
        if self.inputs.goal.target.component(former).is_some() {
            return;
        }
        let generated = self.ledger.memory.get(former).map(|memory| memory.generated.clone()).unwrap_or_default();
        for (key, value) in generated {
            self.ledger.memory.entry(heir.to_owned()).or_default().generated.entry(key).or_insert(value);
        }
    }

    fn forget_programs_that_are_gone(&mut self) {
        let goal = self.inputs.goal;
        for component in goal.target.components.iter().filter(|component| goal.selected.contains(&component.name)) {
            let Some(memory) = self.ledger.memory.get_mut(&component.name) else { continue };
            let is_program = |intent: &Intent| matches!(intent, Intent::Action(Operation::Program(_)));
            let programs = component.tasks.iter().filter(|task| task.intents.iter().any(is_program));
            let names: HashSet<&String> = programs.map(|task| &task.name).collect();
            memory.programs.retain(|task, _| names.contains(task));
        }
    }
}

/// Its variables, its Templates' parameters and the keys of its charts' Secrets, as the memory names them.
fn generated_by(component: &Component) -> BTreeMap<String, &str> {
    let mut values: BTreeMap<_, _> =
        component.generated.iter().map(|(key, value)| (key.clone(), value.as_str())).collect();
    for (task, render) in &component.charts {
        for secret in render.objects.iter().filter(|object| !object.generated.is_empty()) {
            for name in lasting_keys(secret) {
                for field in ["data", "stringData"] {
                    let key = chart_field_key(task, &secret.key(), &format!("/{field}/{name}"));
                    values.extend(secret.manifest[field][&name].as_str().map(|value| (key, value)));
                }
            }
        }
    }
    values
}

/// A Secret's generated keys, less a certificate and its private key. Those open no data, and must match a `caBundle`
/// that is made anew.
fn lasting_keys(secret: &Object) -> Vec<String> {
    let data = helm::secret_data(secret);
    let holds =
        |name: &String, mark: &str| data.get(name).is_some_and(|value| String::from_utf8_lossy(value).contains(mark));
    let has_certificate = secret.generated.iter().any(|name| holds(name, "-----BEGIN CERTIFICATE"));
    secret.generated.iter().filter(|name| !(has_certificate && holds(name, "-----BEGIN"))).cloned().collect()
}
