//! What a run declares, indexed for a diagnosis: who may be an object's operator, and what may yet be made.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::kube::{known_apis, workload};
use crate::model::{Fields, Key, Object};
use crate::plan::{Action, Plan};

/// How many workloads are looked at as one object's operator.
const MOST_OPERATORS: usize = 8;

#[derive(Default)]
pub struct Declared {
    keys: HashSet<Key>,
    changed: HashSet<Key>,
    /// Those that keep running, in the plan's order.
    workloads: Vec<Key>,
    workloads_by_component: HashMap<String, Vec<Key>>,
    /// By API group, the component that brings its CRDs.
    definers: HashMap<String, String>,
    /// By namespace.
    custom: HashMap<String, Vec<Object>>,
    custom_apis: BTreeSet<String>,
    /// The namespaces with a Job, which may make anything.
    with_jobs: HashSet<String>,
}

impl Declared {
    pub fn of(plan: &Plan) -> Self {
        let mut declared = Self::default();
        for step in &plan.steps {
            let Action::Write(write) = &step.action else { continue };
            declared.add(&step.component, &write.desired.object);
            if step.writes() {
                declared.note_change(write.desired.object.key());
            }
        }
        declared
    }

    pub fn add(&mut self, component: &str, object: &Object) {
        let key = object.key();
        if workload::rolls(&key) {
            self.workloads.push(key.clone());
            self.workloads_by_component.entry(component.to_owned()).or_default().push(key.clone());
        } else if key.is_crd() {
            self.definers.insert(object.manifest.text("/spec/group").to_owned(), component.to_owned());
        } else if workload::runs_once(&key) {
            self.with_jobs.insert(key.namespace.clone());
        } else if !known_apis::is_built_in(&key.group) {
            self.custom_apis.insert(object.api_version().to_owned());
            self.custom.entry(key.namespace.clone()).or_default().push(object.clone());
        }
        self.keys.insert(key);
    }

    pub fn note_change(&mut self, key: Key) {
        self.changed.insert(key);
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.keys.contains(key)
    }

    pub fn changes(&self, key: &Key) -> bool {
        self.changed.contains(key)
    }

    /// The workloads of the component that defines the object's kind, and of the component that awaits it.
    pub fn likely_operators(&self, component: &str, key: &Key) -> Vec<&Key> {
        let definer = self.definers.get(&key.group).map(String::as_str).filter(|definer| *definer != component);
        let components = definer.into_iter().chain([component]);
        components.filter_map(|name| self.workloads_by_component.get(name)).flatten().take(MOST_OPERATORS).collect()
    }

    pub fn any_operators(&self) -> Vec<&Key> {
        self.workloads.iter().take(MOST_OPERATORS).collect()
    }

    /// The custom resources whose spec names this object, as a Certificate names the Secret that it fills.
    pub fn makers(&self, key: &Key) -> impl Iterator<Item = &Object> {
        let beside = self.custom.get(&key.namespace).into_iter().flatten();
        beside.filter(|object| mentions(&object.manifest["spec"], &key.name)).take(MOST_OPERATORS)
    }

    /// Whether the run, or a Job or an operator that it sets going, could still make this object.
    pub fn may_make(&self, key: &Key) -> bool {
        let has_makers = self.with_jobs.contains(&key.namespace) || self.custom.contains_key(&key.namespace);
        self.contains(key) || (!key.namespace.is_empty() && has_makers)
    }

    /// The API versions of its custom resources.
    pub fn custom_apis(&self) -> &BTreeSet<String> {
        &self.custom_apis
    }
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => text == name,
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, name)),
        _ => false,
    }
}
