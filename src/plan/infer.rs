//! The edges that the objects themselves imply.

use std::collections::HashMap;

use serde_json::Value;

use super::layout::{Layout, Part, Placed};
use super::webhooks;
use crate::kube::{crd, workload};
use crate::model::{Apis, CORE, Fields, Key, RBAC};
use crate::policy::data;

pub fn add_edges(layout: &mut Layout, apis: &Apis) {
    let index = Index::of(layout);
    let mut edges = Vec::new();
    // An edge that would close a cycle is dropped, so those that a write cannot do without come first.
    for rule in [Index::prerequisites, Index::references] {
        for (node, part) in layout.nodes.iter().map(|node| node.part).enumerate() {
            edges.extend(rule(&index, part).into_iter().map(|first| (first, node)));
        }
    }
    layout.soft.extend(edges);
    webhooks::add_edges(layout, apis);
}

#[derive(Default)]
struct Index<'a> {
    objects: HashMap<&'a Key, &'a Placed<'a>>,
    /// By group and kind, the node at which a CRD is established.
    crds: HashMap<(&'a str, &'a str), usize>,
    /// By group, the waits for CRDs that someone else creates.
    crd_waits: HashMap<&'a str, Vec<usize>>,
    /// By service account.
    bindings: HashMap<Key, Vec<usize>>,
    /// By namespace.
    policies: HashMap<&'a str, Vec<usize>>,
    edits: HashMap<&'a Key, Vec<usize>>,
}

fn is_binding(key: &Key) -> bool {
    key.group == RBAC && key.kind.ends_with("Binding")
}

/// The role that a binding grants.
pub fn bound_role(binding: &Value) -> Key {
    let kind = binding.text("/roleRef/kind");
    let namespace = if kind == "Role" { binding.text("/metadata/namespace") } else { "" };
    Key::new(RBAC, kind, namespace, binding.text("/roleRef/name"))
}

impl<'a> Index<'a> {
    fn of(layout: &'a Layout) -> Self {
        let mut index = Self::default();
        for placed in &layout.objects {
            let (key, manifest) = (&placed.key, &placed.object.manifest);
            index.objects.entry(key).or_insert(placed);
            if key.is_crd() {
                index.crds.insert((manifest.text("/spec/group"), manifest.text("/spec/names/kind")), placed.ready);
            } else if data::is_namespace_policy(key) {
                index.policies.entry(&key.namespace).or_default().push(placed.write);
            } else if is_binding(key) {
                for subject in manifest.items("/subjects").iter().filter(|it| it["kind"] == "ServiceAccount") {
                    let namespace = subject["namespace"].as_str().unwrap_or(&key.namespace);
                    let account = Key::new(CORE, "ServiceAccount", namespace, subject.text("/name"));
                    index.bindings.entry(account).or_default().push(placed.write);
                }
            }
        }
        for (node, part) in layout.nodes.iter().map(|node| node.part).enumerate() {
            match part {
                Part::Wait(wait) if wait.key.is_crd() => {
                    index.crd_waits.entry(crd::split_name(&wait.key.name).1).or_default().push(node)
                }
                Part::Edit(edit) => index.edits.entry(&edit.key).or_default().push(node),
                _ => {}
            }
        }
        index
    }

    fn written(&self, key: &Key) -> Option<usize> {
        self.objects.get(key).map(|placed| placed.write)
    }

    /// What must exist for the server to accept a write at all.
    fn prerequisites(&self, part: Part) -> Vec<usize> {
        let (key, is_own) = match part {
            Part::Write(object) => (object.key(), true),
            Part::Edit(edit) => (edit.key.clone(), false),
            Part::Wait(wait) => (wait.key.clone(), false),
            Part::JoinGlobalNetwork(namespace) => (Key::namespace(namespace), false),
            _ => return Vec::new(),
        };
        let mut first = match self.crds.get(&(&key.group, &key.kind)) {
            Some(established) => vec![*established],
            None => self.crd_waits.get(key.group.as_str()).cloned().unwrap_or_default(),
        };
        first.extend(self.written(&Key::namespace(&key.namespace)));
        first.extend(self.written(&Key::new("project.openshift.io", "Project", "", &key.namespace)));
        first.extend(self.written(&key).filter(|_| !is_own));
        first
    }

    /// What an object names, and works wrongly without.
    fn references(&self, part: Part) -> Vec<usize> {
        let Part::Write(object) = part else { return Vec::new() };
        let (key, manifest) = (object.key(), object.manifest.as_ref());
        let named = if is_binding(&key) {
            bound_role(manifest)
        } else if data::is_claim(&key) {
            workload::storage_class(manifest)
        } else if let Some(account) =
            manifest.annotation("kubernetes.io/service-account.name").filter(|_| key.is_secret())
        {
            Key::new(CORE, "ServiceAccount", &key.namespace, account)
        } else if workload::is_workload(&key) {
            return self.pod_needs(&key, manifest);
        } else {
            return Vec::new();
        };
        self.written(&named).into_iter().collect()
    }

    fn pod_needs(&self, key: &Key, manifest: &Value) -> Vec<usize> {
        let named = workload::named_objects(key, manifest);
        let edits = named.iter().filter_map(|key| self.edits.get(key));
        let bindings = self.bindings.get(&workload::service_account(key, manifest));
        let shared = edits.chain(bindings).chain(self.policies.get(key.namespace.as_str())).flatten().copied();
        named.iter().filter_map(|key| self.written(key)).chain(shared).collect()
    }
}
