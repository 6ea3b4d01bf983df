//! The order of removal: the leftovers are laid out as if to install them, and the edges are then reversed.
//!
//! So "last" here means removed first. One thing differs from an install: an operator must outlive the resources
//! whose finalizers it clears, whatever its tasks need.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::leftovers::Leftovers;
use crate::kube::{known_apis, workload};
use crate::model::{ADMISSION, Component, EditedField, Fields, Intent, Key, Object, RBAC, Target, Task};
use crate::plan::{Inputs, Layout, Part};
use crate::scheduler::StepId;

/// By component, fields to revert, grouped by object and document.
pub type Reverts = BTreeMap<String, Vec<Vec<EditedField>>>;

/// The group and kind that a CRD defines.
pub fn defined_kind(crd: &Value) -> (&str, &str) {
    (crd.text("/spec/group"), crd.text("/spec/names/kind"))
}

/// The leftovers, in the tasks that the current revision has them in, if it does. What components share is in each
/// of them, so that it goes after the last, whichever one it is credited to.
pub fn removed_target(inputs: Inputs, leftovers: &Leftovers, reverts: &Reverts) -> Target {
    if leftovers.is_empty() && reverts.is_empty() {
        return Target::default();
    }
    let intent = |key: &Key| Some(Intent::Object(Object { hook: None, ..leftovers.get(key)?.object.clone() }));
    // By component, its leftovers and the Namespaces of all that it removes or reverts.
    let mut concerned: HashMap<&String, BTreeSet<Key>> = HashMap::new();
    for (key, leftover) in leftovers {
        concerned.entry(&leftover.component).or_default().extend([key.clone(), Key::namespace(&key.namespace)]);
    }
    for (component, groups) in reverts {
        let namespaces = groups.iter().flatten().map(|field| Key::namespace(&field.key.namespace));
        concerned.entry(component).or_default().extend(namespaces);
    }
    let mut components = Vec::new();
    for name in &inputs.goal.selected {
        let recorded = inputs.record.current.component(name);
        let mut unplaced = concerned.remove(name).unwrap_or_default();
        let mut tasks = Vec::new();
        for task in recorded.into_iter().flat_map(|component| &component.tasks) {
            let keys = task.intents.iter().filter_map(Intent::as_object).map(Object::key);
            let intents = keys.filter_map(|key| intent(&unplaced.take(&key).unwrap_or(key))).collect();
            tasks.push(Task { name: task.name.clone(), needs: task.needs.clone(), intents });
        }
        tasks.push(Task { intents: unplaced.iter().filter_map(intent).collect(), ..Task::default() });
        if let Some(recorded) = recorded {
            put_last(&mut tasks, &needing_operator(inputs, recorded, leftovers));
        }
        let needs = recorded.map(|component| component.needs.clone()).unwrap_or_default();
        components.push(Component { name: name.clone(), needs, tasks, ..Component::default() });
    }
    Target { components }
}

/// The leftovers whose deletion waits for the component's own operator: its resources that have a finalizer, and
/// each CRD of which someone else's resource has one, with all of our resources of that kind.
fn needing_operator(inputs: Inputs, component: &Component, leftovers: &Leftovers) -> HashSet<Key> {
    let mut found = HashSet::new();
    let mut goes_whole = HashMap::new();
    for crd in component.objects().filter(|object| object.key().is_crd()) {
        let census = inputs.snapshot.stakes.contents.get(&crd.key());
        let mut resources = census.into_iter().flat_map(|census| &census.residents);
        let is_held = resources.any(|resource| resource.has_finalizer() && !leftovers.contains_key(&resource.key));
        goes_whole.insert(defined_kind(&crd.manifest), is_held);
        if is_held {
            found.insert(crd.key());
        }
    }
    if goes_whole.is_empty() {
        return found;
    }
    for (key, leftover) in leftovers {
        if let Some(is_held) = goes_whole.get(&(&key.group, &key.kind))
            && (*is_held || !leftover.live.items("/metadata/finalizers").is_empty())
        {
            found.insert(key.clone());
        }
    }
    found
}

/// Moves some objects after all the others, so that they are removed first. Among themselves they keep their order.
fn put_last(tasks: &mut Vec<Task>, last: &HashSet<Key>) {
    let is_last = |intent: &mut Intent| intent.as_object().is_some_and(|object| last.contains(&object.key()));
    let twin = |name: &String| format!("(last) {name}");
    let all: Vec<_> = tasks.iter().map(|task| task.name.clone()).collect();
    let split = |task: &mut Task| Task {
        name: twin(&task.name),
        needs: task.needs.iter().map(twin).chain(all.clone()).collect(),
        intents: task.intents.extract_if(.., is_last).collect(),
    };
    let twins: Vec<_> = tasks.iter_mut().map(split).collect();
    if twins.iter().any(|task| !task.intents.is_empty()) {
        tasks.extend(twins);
    }
}

/// The nodes of one component's custom resources, its CRDs, and what runs their operator.
#[derive(Default)]
struct Operated {
    resources: Vec<StepId>,
    definitions: Vec<StepId>,
    operator: Vec<StepId>,
}

/// An operator clears its resources' finalizers, so they and their CRD must go while it still runs.
pub fn order_around_operators(layout: &mut Layout) {
    let mut by_component: BTreeMap<&str, Operated> = BTreeMap::new();
    let mut definers = HashMap::new();
    for crd in layout.objects.iter().filter(|placed| placed.key.is_crd()) {
        definers.insert(defined_kind(&crd.object.manifest), crd.component);
        by_component.entry(crd.component).or_default().definitions.push(crd.write);
    }
    for resource in layout.objects.iter().filter(|placed| !known_apis::is_built_in(&placed.key.group)) {
        // Where the CRD stays or is the operator's own work, the operator is most likely beside the resource.
        let component = definers.get(&(&resource.key.group, &resource.key.kind)).unwrap_or(&resource.component);
        by_component.entry(component).or_default().resources.push(resource.write);
    }
    let runs_operator = |key: &Key| {
        workload::is_workload(key)
            || [RBAC, ADMISSION].contains(&key.group.as_str())
            || matches!(key.kind.as_str(), "ServiceAccount" | "Service")
    };
    for part in layout.objects.iter().filter(|placed| runs_operator(&placed.key)) {
        if let Some(operated) = by_component.get_mut(part.component) {
            operated.operator.push(part.write);
        }
    }
    for (component, Operated { resources, definitions, operator }) in by_component {
        for dependents in [resources, definitions] {
            let gate = layout.add(component, Part::Gate, operator.clone());
            layout.soft.extend(dependents.into_iter().map(|write| (gate, write)));
        }
    }
}
