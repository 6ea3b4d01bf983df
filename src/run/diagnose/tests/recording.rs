//! Answers the reasoning's queries from `tests/fixtures/real-node`: objects and Events as a real kubelet, scheduler
//! and controller manager left them, less the fields that nothing here reads.

use jiff::Timestamp;
use serde_json::Value;

use crate::model::{Fields, Key, Object};
use crate::run::diagnose::chain::{Depth, Subject, Tracer};
use crate::run::diagnose::declared::Declared;
use crate::run::diagnose::evidence::{Evidence, Query, Reasoned};
use crate::run::diagnose::fault::Fault;

pub struct Recording {
    pub objects: Vec<Value>,
    pub now: Timestamp,
}

impl Recording {
    pub fn of(name: &str) -> Self {
        let path = format!("{}/tests/fixtures/real-node/{name}.json", env!("CARGO_MANIFEST_DIR"));
        let objects = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        Self { objects, now: "2026-12-27T07:33:20Z".parse().unwrap() }
    }

    /// The first object of this kind.
    pub fn get(&self, kind: &str) -> &Value {
        self.objects.iter().find(|object| object["kind"] == kind).unwrap()
    }

    /// Changes each object of this kind by a merge patch.
    pub fn change(mut self, kind: &str, patch: Value) -> Self {
        for object in self.objects.iter_mut().filter(|object| object["kind"] == kind) {
            json_patch::merge(object, &patch);
        }
        self
    }

    pub fn with(mut self, object: Value) -> Self {
        self.objects.push(object);
        self
    }

    /// The conclusion, and what was asked on the way to it.
    pub fn solve<T>(&self, reason: impl Fn(&Evidence) -> Reasoned<T>) -> (T, Vec<Query>) {
        let (mut evidence, mut asked) = (Evidence::new(self.now), Vec::new());
        loop {
            match reason(&evidence) {
                Ok(conclusion) => return (conclusion, asked),
                Err(query) => {
                    let found = self.objects.iter().filter(|object| answers(object, &query));
                    evidence.add(query.clone(), Ok(found.cloned().collect()));
                    asked.push(query);
                }
            }
        }
    }

    /// The run declares all that has no owner, as one component.
    pub fn trace(&self, subject: Subject, depth: Depth) -> (Option<Fault>, Vec<Query>) {
        let mut declared = Declared::default();
        for object in &self.objects {
            if object["kind"] != "Event" && object.items("/metadata/ownerReferences").is_empty() {
                declared.add("app", &Object::new(object.clone()));
            }
        }
        self.solve(|evidence| Tracer::new(evidence, &declared, "app", depth).trace(subject))
    }

    pub fn fault_of(&self, live: &Value, depth: Depth) -> Option<Fault> {
        self.trace(Subject::Object { key: &Key::of(live), live: Some(live) }, depth).0
    }
}

fn answers(object: &Value, query: &Query) -> bool {
    let is_in = |namespace: &str| object.text("/metadata/namespace") == namespace;
    match query {
        Query::Object { key, .. } => Key::of(object) == *key,
        Query::List { kind, namespace, labels, .. } => {
            let mut wanted = labels.split(',').filter_map(|label| label.split_once('='));
            object["kind"] == *kind && is_in(namespace) && wanted.all(|(name, value)| object.label(name) == Some(value))
        }
        Query::Events(key) => {
            let about = &object["involvedObject"];
            is_in(&key.namespace) && about["kind"] == key.kind && about["name"] == key.name
        }
        Query::Owned { namespace, .. } => is_in(namespace) && !object.items("/metadata/ownerReferences").is_empty(),
    }
}
