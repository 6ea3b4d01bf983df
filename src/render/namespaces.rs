//! Settles which namespace each object is in, and adds the Namespace that a component asks for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::inventory::Namespace;
use crate::model::{Component, Facts, Fields, IF_ABSENT, Intent, Key, Object, Place, Read, Task};

/// The task that holds a component's Namespace, with underscores before it if the name is taken.
const TASK: &str = "namespace";

pub fn is_own_task(name: &str) -> bool {
    name.trim_start_matches('_') == TASK
}

/// Whether each kind, by group and name, is namespaced.
pub struct Scopes(HashMap<(String, String), bool>);

impl Scopes {
    pub fn new<'a>(facts: &Facts, objects: impl Iterator<Item = &'a Object>) -> Self {
        let served = facts
            .apis
            .resources
            .iter()
            .map(|resource| ((resource.group.clone(), resource.kind.clone()), resource.namespaced));
        let declared =
            objects.filter(|object| object.manifest.text("/kind") == "CustomResourceDefinition").map(|crd| {
                let text = |pointer| crd.manifest.text(pointer).to_owned();
                ((text("/spec/group"), text("/spec/names/kind")), crd.manifest.text("/spec/scope") != "Cluster")
            });
        Self(served.chain(declared).collect())
    }

    /// `default` is the component's namespace.
    pub fn settle(&self, intent: &mut Intent, default: Option<&str>) {
        match intent {
            Intent::Object(object) => {
                let namespace = self.namespace_of(&object.key(), default);
                if let Some(metadata) =
                    Arc::make_mut(&mut object.manifest).get_mut("metadata").and_then(Value::as_object_mut)
                {
                    match namespace.as_str() {
                        "" => metadata.remove("namespace"),
                        _ => metadata.insert("namespace".into(), namespace.into()),
                    };
                }
            }
            Intent::Edit(edit) => edit.key.namespace = self.namespace_of(&edit.key, default),
            Intent::Wait(wait) => wait.key.namespace = self.namespace_of(&wait.key, default),
            Intent::Absent(absent) => absent.key.namespace = self.namespace_of(&absent.key, default),
            // A list without a namespace is of them all.
            Intent::Read(Read::Objects(lookup)) if !lookup.is_list() || !lookup.key.namespace.is_empty() => {
                lookup.key.namespace = self.namespace_of(&lookup.key, default);
            }
            Intent::Read(_) | Intent::Action(_) => {}
        }
    }

    fn namespace_of(&self, key: &Key, default: Option<&str>) -> String {
        let written = Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty());
        match self.0.get(&(key.group.clone(), key.kind.clone())) {
            Some(false) => "",
            Some(true) => written.or(default).unwrap_or("default"),
            None => written.or(default).unwrap_or_default(),
        }
        .to_owned()
    }
}

/// The names of the Namespaces that someone declares in earnest, and not only in case they are absent.
pub fn declared<'a>(objects: impl Iterator<Item = &'a Object>) -> HashSet<String> {
    let name = |object: &'a Object| object.manifest.text("/metadata/name");
    let namespaces =
        objects.filter(|object| object.manifest.text("/kind") == "Namespace" && object.key().is_namespace());
    namespaces.filter(|object| *object.manifest != bare(name(object))).map(|object| name(object).to_owned()).collect()
}

fn bare(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "annotations": {IF_ABSENT: "true"}}})
}

pub fn is_bare(namespace: &Namespace) -> bool {
    namespace.labels.is_empty() && namespace.annotations.is_empty()
}

/// Gives the component its Namespace, or adds to the one that it declares itself.
pub fn add(component: &mut Component, namespace: &Namespace, place: Place) {
    let key = Key::namespace(&namespace.name);
    let intents = component.tasks.iter_mut().flat_map(|task| &mut task.intents);
    let mut own = intents.filter_map(|intent| match intent {
        Intent::Object(object) if object.manifest.text("/kind") == "Namespace" && object.key() == key => Some(object),
        _ => None,
    });
    if let Some(object) = own.next() {
        return decorate(Arc::make_mut(&mut object.manifest), namespace);
    }
    let mut manifest = if is_bare(namespace) {
        bare(&namespace.name)
    } else {
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace.name}})
    };
    decorate(&mut manifest, namespace);
    let mut name = String::from(TASK);
    while component.tasks.iter().any(|task| task.name == name) {
        name.insert(0, '_');
    }
    let object = Object { place: Some(place), ..Object::new(manifest) };
    component.tasks.insert(0, Task { name, needs: Vec::new(), intents: vec![Intent::Object(object)] });
}

fn decorate(manifest: &mut Value, namespace: &Namespace) {
    let given = [("labels", &namespace.labels), ("annotations", &namespace.annotations)];
    let metadata: Map<String, Value> =
        given.into_iter().filter(|(_, map)| !map.is_empty()).map(|(field, map)| (field.into(), json!(map))).collect();
    json_patch::merge(manifest, &json!({"metadata": metadata}));
}
