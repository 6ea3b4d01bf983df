//! Edges around webhooks and aggregated APIs, which make the server call a workload.
//!
//! A configuration follows its backend, and what it is asked about follows both. The backend itself, and what it
//! may need, go before the configuration instead, since no write gets past a fail-closed webhook that is not up.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::layout::{Layout, Part, Placed};
use crate::kube::webhook::{self, Request};
use crate::kube::{crd, workload};
use crate::model::{ADMISSION, Apis, CORE, Fields, Key, RBAC, split_api_version};
use crate::scheduler::StepId;

pub fn add_edges(layout: &mut Layout, apis: &Apis) {
    let is_caller = |placed: &&Placed| placed.key.group == ADMISSION || placed.key.kind == "APIService";
    let callers: Vec<&Placed> = layout.objects.iter().filter(is_caller).collect();
    if callers.is_empty() {
        return;
    }
    let targets = Targets::of(layout, apis);
    let (mut edges, mut early, mut gates) = (Vec::new(), Vec::new(), Vec::new());
    for caller in callers {
        let manifest = caller.object.manifest.as_ref();
        let api = targets.backend(manifest.at("/spec/service"));
        edges.extend(api.iter().map(|placed| (placed.write, caller.write)));
        if !api.is_empty() {
            let served = layout.objects.iter().filter(|placed| placed.key.group == manifest.text("/spec/group"));
            let dependents = served.map(|placed| placed.write).collect();
            gates.push(Gate { component: caller.component, after: vec![caller.ready], dependents });
        }

        for hook in manifest.items("/webhooks") {
            let backend = targets.backend(hook.at("/clientConfig/service"));
            let fails_closed = webhook::fails_closed(manifest, hook);
            // A webhook that would be asked about its backend's own pods must not be there before they are.
            let milestone = |placed: &&Placed| {
                if fails_closed && targets.stops_pods_of(hook, placed) { placed.ready } else { placed.write }
            };
            edges.extend(backend.iter().map(|placed| (milestone(placed), caller.write)));
            if fails_closed && !backend.is_empty() {
                let matched = targets.asked_about(hook).into_iter();
                let (ahead, behind): (Vec<_>, Vec<_>) = matched.partition(|placed| may_need(&backend, placed));
                early.extend(ahead.iter().map(|placed| (placed.write, caller.write)));
                let workloads = backend.iter().filter(|placed| workload::is_workload(&placed.key));
                let after = workloads.map(|placed| placed.ready).chain([caller.write]).collect();
                let dependents = behind.iter().map(|placed| placed.write).collect();
                gates.push(Gate { component: caller.component, after, dependents });
            }
        }
    }
    layout.soft.extend(edges.into_iter().chain(early));
    for Gate { component, after, dependents } in gates.into_iter().filter(|gate| !gate.dependents.is_empty()) {
        let gate = layout.add(component, Part::Gate, after);
        layout.soft.extend(dependents.into_iter().map(|write| (gate, write)));
    }
}

/// A gate to add: the writes that need a backend, and the nodes after which it answers.
struct Gate<'a> {
    component: &'a str,
    after: Vec<StepId>,
    dependents: Vec<StepId>,
}

/// The objects that a webhook may be served by, or asked about.
struct Targets<'a> {
    objects: &'a [Placed<'a>],
    plurals: HashMap<(String, String), String>,
    namespace_labels: HashMap<&'a str, &'a Value>,
}

impl<'a> Targets<'a> {
    fn of(layout: &'a Layout, apis: &Apis) -> Self {
        let objects = layout.objects.as_slice();
        let defined = objects
            .iter()
            .filter(|placed| placed.key.is_crd())
            .flat_map(|placed| crd::resources(&placed.object.manifest));
        let plurals = apis
            .resources
            .iter()
            .cloned()
            .chain(defined)
            .map(|resource| ((resource.group, resource.kind), resource.plural))
            .collect();
        let namespaces = objects.iter().filter(|placed| placed.key.is_namespace());
        let namespace_labels = namespaces
            .map(|placed| (placed.key.name.as_str(), placed.object.manifest.at("/metadata/labels")))
            .collect();
        Self { objects, plurals, namespace_labels }
    }

    /// The Service that `reference` names and the workloads behind it, as far as they are ours.
    fn backend(&self, reference: &Value) -> Vec<&'a Placed<'a>> {
        let key = Key::new(CORE, "Service", reference.text("/namespace"), reference.text("/name"));
        let Some(service) = self.objects.iter().find(|placed| placed.key == key) else { return Vec::new() };
        let selector = service.object.manifest.at("/spec/selector");
        let is_behind = |placed: &&Placed| {
            let labels = workload::pod_template(&placed.key, &placed.object.manifest).at("/metadata/labels");
            let serves = placed.key.group != "batch" && placed.key.namespace == key.namespace;
            serves && selector.is_object() && labels.is_object() && workload::has_labels(selector, labels)
        };
        self.objects.iter().filter(is_behind).chain([service]).collect()
    }

    fn matches(&self, hook: &Value, api_version: &str, key: &Key, labels: &Value) -> bool {
        let guess = || format!("{}s", key.kind.to_lowercase());
        let plural = self.plurals.get(&(key.group.clone(), key.kind.clone())).cloned().unwrap_or_else(guess);
        let namespace = if key.is_namespace() { &key.name } else { &key.namespace };
        let namespace_labels = (!namespace.is_empty()).then(|| {
            let mut labels = json!({"kubernetes.io/metadata.name": namespace});
            if let Some(declared @ Value::Object(_)) = self.namespace_labels.get(namespace.as_str()) {
                json_patch::merge(&mut labels, declared);
            }
            labels
        });
        let (group, _) = split_api_version(api_version);
        let request =
            Request { group, plural: &plural, namespaced: !key.namespace.is_empty(), labels, namespace_labels };
        webhook::matches(hook, &request)
    }

    fn stops_pods_of(&self, hook: &Value, backend: &Placed) -> bool {
        let labels = workload::pod_template(&backend.key, &backend.object.manifest).at("/metadata/labels");
        let made = [("v1", CORE, "Pod"), ("apps/v1", "apps", "ReplicaSet")];
        workload::is_workload(&backend.key)
            && made.into_iter().any(|(api_version, group, kind)| {
                self.matches(hook, api_version, &Key::new(group, kind, &backend.key.namespace, ""), labels)
            })
    }

    fn asked_about(&self, hook: &Value) -> Vec<&'a Placed<'a>> {
        // Most hooks name a group or two, which rules out nearly every object at little cost.
        let groups: Vec<&str> = hook.items("/rules").iter().flat_map(|rule| rule.texts("/apiGroups")).collect();
        let is_asked_about = |placed: &&Placed| {
            let Placed { key, object, .. } = placed;
            key.group != ADMISSION
                && groups.iter().any(|group| *group == "*" || *group == key.group)
                && self.matches(hook, object.api_version(), key, object.manifest.at("/metadata/labels"))
        };
        self.objects.iter().filter(is_asked_about).collect()
    }
}

/// A backend may need more of its component than its pods name, such as its CRDs, or the Job that makes
/// its certificate. These are written before the webhook is there to be asked.
fn may_need(backend: &[&Placed], placed: &Placed) -> bool {
    let key = &placed.key;
    let is_plumbing = matches!(key.group.as_str(), CORE | "apps" | "batch" | RBAC) || key.is_crd();
    let is_beside = |part: &&Placed| {
        part.component == placed.component && (key.namespace.is_empty() || key.namespace == part.key.namespace)
    };
    is_plumbing && backend.iter().any(is_beside)
}
