//! The edges that the objects themselves imply.
//!
//! They are soft: one that would close a cycle is dropped, so `needs` always wins. Where many steps follow the
//! same many others, as each workload follows each policy of its namespace, they meet in a gate. The number of
//! edges so grows with the number of objects, and not with its square.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::compose::Declarations;
use super::layout::{Layout, Part, Placed, Stage};
use super::{olm, webhooks};
use crate::kube::{answers, crd, workload};
use crate::model::{Address, Apis, CORE, Component, Fields, Intent, Key, Lookup, RBAC, Read};
use crate::policy::data;
use crate::scheduler::{StepId, numbered};

impl<'a> Layout<'a> {
    pub fn new(components: impl Iterator<Item = &'a Component>, declarations: &Declarations<'a>, apis: &Apis) -> Self {
        let mut layout = Self::declared(components, declarations);
        let shared = gather_shared(&mut layout);
        let index = Index::of(&layout, shared);
        let mut edges = Vec::new();
        // The later edge of a cycle is dropped, so those that a write cannot do without come first.
        for rule in [Index::prerequisites, Index::references] {
            for (node, part) in numbered(layout.nodes.iter().map(|node| node.part)) {
                edges.extend(rule(&index, part).into_iter().map(|first| (first, node)));
            }
        }
        for (id, node) in numbered(&layout.nodes) {
            if let Part::Read { read: Read::Objects(lookup), .. } = node.part {
                edges.extend(index.answers(&layout, node.component, lookup).into_iter().map(|first| (first, id)));
            }
        }
        let last: HashMap<&Key, &Placed> = layout.objects.iter().map(|placed| (&placed.key, placed)).collect();
        for (id, node) in numbered(&layout.nodes) {
            let Part::Edit(edit) = node.part else { continue };
            let Some(placed) = last.get(&edit.key) else { continue };
            if edit.is_empty() {
                // An edit that has become part of a manifest is done when that object is ready.
                edges.push((placed.ready, id));
            } else if placed.object.hook.is_some() {
                // A hook's second phase would make it again without the edit.
                edges.push((placed.write, id));
            }
        }
        layout.soft.extend(edges);
        webhooks::add_edges(&mut layout, apis);
        olm::add_edges(&mut layout, apis);
        layout
    }
}

/// The nodes after which all that bears on some pods is written: by Namespace for its policies, and by
/// ServiceAccount for its bindings.
type Shared = HashMap<Key, Vec<StepId>>;

fn gather_shared(layout: &mut Layout) -> Shared {
    let mut groups: BTreeMap<(Key, Stage), Vec<StepId>> = BTreeMap::new();
    for placed in &layout.objects {
        for scope in bears_on(placed) {
            groups.entry((scope, placed.stage)).or_default().push(placed.write);
        }
    }
    let mut shared = Shared::new();
    for ((scope, _), writes) in groups {
        let node = match writes[..] {
            [only] => only,
            _ => layout.add(layout.nodes[writes[0]].component, Part::Gate, writes),
        };
        shared.entry(scope).or_default().push(node);
    }
    shared
}

/// The Namespace that a policy governs, or the ServiceAccounts that a binding names.
fn bears_on(placed: &Placed) -> Vec<Key> {
    let key = &placed.key;
    if data::is_namespace_policy(key) {
        return vec![Key::namespace(&key.namespace)];
    }
    if !is_binding(key) {
        return Vec::new();
    }
    let account = |subject: &Value| {
        let namespace = subject["namespace"].as_str().unwrap_or(&key.namespace);
        Key::new(CORE, "ServiceAccount", namespace, subject.text("/name"))
    };
    let subjects = placed.object.manifest.items("/subjects").iter();
    subjects.filter(|subject| subject["kind"] == "ServiceAccount").map(account).collect()
}

#[derive(Default)]
struct Index<'a> {
    /// The node that writes each object.
    writes: HashMap<&'a Key, StepId>,
    /// By group and kind, the node at which a CRD is established.
    crds: HashMap<(&'a str, &'a str), StepId>,
    /// By group, the waits for CRDs that someone else creates.
    crd_waits: HashMap<&'a str, Vec<StepId>>,
    edits: HashMap<&'a Key, Vec<StepId>>,
    shared: Shared,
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

/// On OpenShift, the other object that makes a namespace.
pub fn project(namespace: &str) -> Key {
    Key::new("project.openshift.io", "Project", "", namespace)
}

impl<'a> Index<'a> {
    fn of(layout: &'a Layout, shared: Shared) -> Self {
        let mut index = Self { shared, ..Self::default() };
        for placed in &layout.objects {
            index.writes.entry(&placed.key).or_insert(placed.write);
            if placed.key.is_crd() {
                let manifest = &placed.object.manifest;
                index.crds.insert((manifest.text("/spec/group"), manifest.text("/spec/names/kind")), placed.ready);
            }
        }
        for (node, part) in numbered(layout.nodes.iter().map(|node| node.part)) {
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

    fn written(&self, key: &Key) -> Option<StepId> {
        self.writes.get(key).copied()
    }

    /// What must exist for the server to accept a request at all.
    fn prerequisites(&self, part: Part) -> Vec<StepId> {
        let subject = match part {
            Part::Write(object) => {
                let key = object.key();
                // A Project cannot be given our label once its Namespace exists.
                let project = if key.is_namespace() { self.written(&project(&key.name)) } else { None };
                return self.kind_and_namespace(&key).chain(project).collect();
            }
            Part::Edit(edit) => &edit.key,
            Part::Wait(wait) => &wait.key,
            Part::Read { read: Read::Http(probe), .. } if let Address::Service { key, .. } = &probe.address => key,
            Part::Operate { operation, .. } if let Some(name) = operation.namespace() => &Key::namespace(name),
            _ => return Vec::new(),
        };
        self.kind_and_namespace(subject).chain(self.written(subject)).collect()
    }

    /// What makes or changes the objects that a lookup may find. An optional one asks how things stand before its
    /// own component acts.
    fn answers(&self, layout: &Layout, component: &str, lookup: &Lookup) -> Vec<StepId> {
        let mut found: Vec<StepId> = self.kind_and_namespace(&lookup.key).collect();
        if lookup.is_list() {
            let of_kind = layout.objects.iter().filter(|placed| placed.key.kind == lookup.key.kind);
            let fitting = of_kind.filter(|placed| answers::may_find(lookup, &placed.object.manifest));
            found.extend(fitting.map(|placed| placed.write));
        } else {
            found.extend(self.written(&lookup.key));
            found.extend(self.edits.get(&lookup.key).into_iter().flatten());
        }
        let may_change_it = |intent: &Intent| match intent {
            Intent::Object(object) => answers::may_find(lookup, &object.manifest),
            Intent::Edit(edit) => edit.key == lookup.key,
            _ => false,
        };
        found.extend(layout.expected.iter().filter(|(_, intent)| may_change_it(intent)).map(|(node, _)| *node));
        found.retain(|first| !lookup.is_optional() || layout.nodes[*first].component != component);
        found
    }

    fn kind_and_namespace(&self, key: &Key) -> impl Iterator<Item = StepId> {
        let kind = match self.crds.get(&(&key.group, &key.kind)) {
            Some(established) => vec![*established],
            None => self.crd_waits.get(key.group.as_str()).cloned().unwrap_or_default(),
        };
        let namespace = [Key::namespace(&key.namespace), project(&key.namespace)].map(|maker| self.written(&maker));
        kind.into_iter().chain(namespace.into_iter().flatten())
    }

    /// What an object names, and works wrongly without.
    fn references(&self, part: Part) -> Vec<StepId> {
        let Part::Write(object) = part else { return Vec::new() };
        let (key, manifest) = (object.key(), object.manifest.as_ref());
        let named = if is_binding(&key) {
            bound_role(manifest)
        } else if data::is_claim(&key) {
            workload::storage_class(manifest)
        } else if key.is_secret()
            && let Some(account) = manifest.annotation("kubernetes.io/service-account.name")
        {
            Key::new(CORE, "ServiceAccount", &key.namespace, account)
        } else if workload::is_workload(&key) {
            return self.pod_needs(&key, manifest);
        } else {
            return Vec::new();
        };
        self.written(&named).into_iter().collect()
    }

    fn pod_needs(&self, key: &Key, manifest: &Value) -> Vec<StepId> {
        let named = workload::named_objects(key, manifest);
        let scopes = [workload::service_account(key, manifest), Key::namespace(&key.namespace)];
        let mut needs: Vec<StepId> = named.iter().filter_map(|key| self.written(key)).collect();
        needs.extend(named.iter().filter_map(|key| self.edits.get(key)).flatten());
        needs.extend(scopes.iter().filter_map(|scope| self.shared.get(scope)).flatten());
        needs
    }
}
