//! Plans the removal of what is recorded but no longer declared, and guards data while doing so.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::{Action, Declarations, Goal, Inputs, Layout, Part, Planner, Removal, Step};
use crate::model::{
    ADMISSION, Component, EditedField, Fields, Finding, IF_ABSENT, Intent, KEEP, Key, Ledger, Object, Origin, RBAC,
    Receipt, Severity, Target, Task,
};
use crate::rules::{adoption, data, drift, edit, fields, workload};

/// The receipts of the selected components for objects that nothing declares any more.
pub fn stale_objects<'a>(goal: &Goal, ledger: &'a Ledger) -> Vec<(&'a Key, &'a Receipt)> {
    let declared: HashSet<Key> = goal.target.objects().map(Object::key).collect();
    ledger
        .objects
        .iter()
        .filter(|(key, receipt)| goal.selected.contains(&receipt.component) && !declared.contains(key))
        .collect()
}

/// Why deleting this object would lose data of its own, or claims that it owns.
pub fn data_at_stake(inputs: Inputs, key: &Key, live: &Value) -> Option<String> {
    let claims = inputs.snapshot.claims.get(&key.namespace).into_iter().flat_map(|census| &census.residents);
    let owned = claims.filter(|claim| claim.owners().iter().any(|owner| owner["uid"] == live.uid()));
    let owned: Vec<_> = owned.map(|claim| claim.key.to_string()).collect();
    let with_claims = || (!owned.is_empty()).then(|| format!("it would take {} with it", data::some_of(&owned)));
    data::own_data(key, live).map(String::from).or_else(with_claims)
}

/// A stale object that is still in the cluster, and still ours.
struct Stale<'a> {
    receipt: Receipt,
    object: Object,
    live: &'a Value,
    kept: Option<Kept>,
}

#[derive(Clone)]
enum Kept {
    /// It is not ours to delete, so it leaves the installation.
    Forever(String),
    /// It stays in the record until the user consents, or its component goes.
    ForNow(String),
}

impl<'a> Planner<'a> {
    /// Appends the steps that remove, in the reverse of the order that installed.
    pub(super) fn plan_removals(
        &mut self,
        installs: &Layout,
        declarations: &Declarations,
        steps: &mut Vec<Step>,
        edges: &mut Vec<(usize, usize)>,
    ) {
        let mut stale = self.find_stale();
        self.guard_containers(&mut stale);
        self.guard_remaining_components(&stale, declarations);
        let mut reverts = self.stale_edits();
        let removed = self.removed_target(&stale, &reverts);
        let Ok(removed_declarations) = Declarations::of(&removed) else { return };
        let mut layout = Layout::new(removed.components.iter(), &removed_declarations, &self.inputs.facts.apis);
        order_around_operators(&mut layout);

        let offset = steps.len();
        steps.extend(layout.nodes.iter().map(|node| match node.part {
            Part::Write(object) if let Some(stale) = stale.get(&object.key()) => self.removal_step(stale),
            _ => Step::gate(node.component),
        }));
        edges.extend(layout.graph().edges().map(|(first, then)| (offset + then, offset + first)));
        for component in &removed.components {
            // What replaces an object is ready before that object goes.
            let installed = installs.bounds.get(component.name.as_str()).map(|(_, end)| *end);
            let begin = offset + layout.bounds[component.name.as_str()].1;
            edges.extend(installed.map(|end| (end, begin)));
            for fields in reverts.remove(&component.name).unwrap_or_default() {
                edges.extend(installed.map(|end| (end, steps.len())).into_iter().chain([(steps.len(), begin)]));
                // Unasked, just as a field that leaves a manifest is removed unasked.
                steps.push(Step::new(&component.name, Action::Revert(fields)));
            }
        }
    }

    /// Also forgets what is confirmed gone, or has passed to someone else.
    fn find_stale(&mut self) -> BTreeMap<Key, Stale<'a>> {
        let Inputs { installation, snapshot, goal, .. } = self.inputs;
        let mut found = BTreeMap::new();
        let candidates: Vec<_> =
            stale_objects(goal, &self.ledger).into_iter().map(|(key, it)| (key.clone(), it.clone())).collect();
        for (key, receipt) in candidates {
            let live = snapshot.live.get(&key).filter(|live| adoption::is_ours(installation, &receipt, live));
            if let Some(cause) = snapshot.unreadable.get(&key) {
                let severity = if self.inputs.options.prune { Severity::Refused } else { Severity::Unverified };
                let (component, object) = (Some(receipt.component), Some(key.to_string()));
                let message = format!("it is no longer declared, but cannot be read: {cause}");
                self.findings.push(Finding { severity, component, object, message, help: None });
            } else if let Some((live, object)) = live.zip(receipt.latest().cloned()) {
                let kept = self.guard(&key, &receipt, &object, live);
                found.insert(key, Stale { receipt, object, live, kept });
            } else {
                self.ledger.objects.remove(&key);
            }
        }
        found
    }

    /// Why one object stays, whatever happens to the others.
    fn guard(&self, key: &Key, receipt: &Receipt, object: &Object, live: &Value) -> Option<Kept> {
        let Inputs { options, installation, .. } = self.inputs;
        let forever = |reason: &str| Some(Kept::Forever(reason.into()));
        let edited = || receipt.applied.as_ref().is_some_and(|applied| drift::has_drifted(applied, live, true));
        let at_stake = || {
            let by_hand = (object.marked(IF_ABSENT) && edited())
                .then(|| "it is if-absent, and someone has changed it".to_owned());
            data_at_stake(self.inputs, key, live).or(by_hand)
        };
        // Someone who wants to save an object in a hurry annotates the live one.
        if object.marked(KEEP) || live.annotation(KEEP).is_some_and(|value| value != "false") {
            forever(&format!("it is marked {KEEP}"))
        } else if receipt.origin == Origin::Adopted
            && (object.marked(IF_ABSENT) || (data::is_container(key) && !key.is_crd()))
        {
            forever("fitout did not create it")
        } else if key.is_namespace() && key.name == installation.record_namespace {
            forever("it holds the record")
        } else if !options.prune {
            Some(Kept::ForNow("it is no longer declared; --prune deletes it".into()))
        } else {
            at_stake()
                .filter(|_| !options.delete_data)
                .map(|loss| Kept::ForNow(format!("{loss}; only --delete-data deletes it")))
        }
    }

    /// Keeps each CRD and Namespace that holds something that stays, and such a Namespace's policies.
    fn guard_containers(&self, stale: &mut BTreeMap<Key, Stale>) {
        let Inputs { snapshot, facts, options, .. } = self.inputs;
        if !options.prune {
            return;
        }
        let going: HashSet<String> =
            stale.values().filter(|it| it.kept.is_none()).map(|it| it.live.uid().to_owned()).collect();
        let recorded =
            self.ledger.objects.keys().filter(|key| stale.get(key).is_none_or(|it| it.kept.is_some())).cloned();
        let staying: Vec<Key> = recorded.chain(self.inputs.goal.target.objects().map(Object::key)).collect();
        let mut guarded_namespaces = HashSet::new();
        for (key, container) in stale.iter_mut().filter(|(key, _)| data::is_container(key)) {
            let (group, kind) = (container.live.text("/spec/group"), container.live.text("/spec/names/kind"));
            let holds = |other: &&Key| if key.is_crd() { other.is(group, kind) } else { other.namespace == key.name };
            let census = snapshot.contents.get(key);
            let residents = census.into_iter().flat_map(|census| &census.residents);
            // Not even --delete-data takes what is still declared, marked to be kept, or another's record.
            let protected =
                residents.filter(|it| data::is_protected(it)).map(|it| &it.key).chain(staying.iter().filter(holds));
            let mut protected: Vec<_> = protected.map(Key::to_string).collect();
            protected.sort();
            protected.dedup();
            let lost = census
                .map_or(vec!["what could not be counted".into()], |it| data::losses(key, it, &going, &facts.apis));
            let reason = match (lost.is_empty() || options.delete_data, protected.is_empty()) {
                (false, _) => format!("it holds {}; only --delete-data deletes it", data::some_of(&lost)),
                (true, false) => format!("it holds {}", data::some_of(&protected)),
                (true, true) => continue,
            };
            if !container.live.is_terminating() {
                container.kept.get_or_insert(Kept::ForNow(reason));
                guarded_namespaces.insert(key.name.clone());
            }
        }
        for (_, policy) in stale
            .iter_mut()
            .filter(|(key, _)| data::is_namespace_policy(key) && guarded_namespaces.contains(&key.namespace))
        {
            policy.kept.get_or_insert(Kept::ForNow("it protects a Namespace that is kept".into()));
        }
    }

    /// Refuses to remove a component that a remaining one needs, by its word or for a kind that it defines.
    fn guard_remaining_components(&mut self, stale: &BTreeMap<Key, Stale>, declarations: &Declarations) {
        let Inputs { goal, record, .. } = self.inputs;
        // A component that was renamed has handed over its objects, and is not missed.
        let handed_over = |gone: &Component| {
            gone.objects().all(|it| declarations.get(it).is_some()) && goal.components().next().is_some()
        };
        let leaves = |it: &&Component| {
            goal.selected.contains(&it.name) && goal.target.component(&it.name).is_none() && !handed_over(it)
        };
        for gone in record.current.components.iter().filter(leaves) {
            let crds = stale.iter().filter(|(key, it)| key.is_crd() && it.receipt.component == gone.name);
            let kinds: HashSet<_> =
                crds.map(|(_, it)| (it.live.text("/spec/group"), it.live.text("/spec/names/kind"))).collect();
            let uses_kind =
                |it: &Component| it.objects().map(Object::key).any(|key| kinds.contains(&(&key.group, &key.kind)));
            for user in goal.target.components.iter().filter(|it| it.needs.contains(&gone.name) || uses_kind(it)) {
                self.findings.push(Finding {
                    severity: Severity::Refused,
                    component: Some(gone.name.clone()),
                    object: None,
                    message: format!("{} still needs it", user.name),
                    help: Some(format!("uninstall {} too, or install it without that need first", user.name)),
                });
            }
        }
    }

    /// By component, the recorded fields that no edit sets any more, grouped by object and document.
    fn stale_edits(&self) -> BTreeMap<String, Vec<Vec<EditedField>>> {
        let goal = self.inputs.goal;
        let declared: Vec<_> = edit::declared(&goal.target)
            .flat_map(|(_, it)| fields::leaves(&it.values).into_iter().map(move |(path, _)| (it, path)))
            .collect();
        let is_stale = |field: &&EditedField| {
            goal.selected.contains(&field.component)
                && !declared.iter().any(|(edit, path)| edit::is_about(field, edit, path))
        };
        let mut groups: BTreeMap<_, Vec<EditedField>> = BTreeMap::new();
        for field in self.ledger.edits.iter().filter(is_stale) {
            groups.entry((&field.component, &field.key, &field.document)).or_default().push(field.clone());
        }
        let mut by_component: BTreeMap<String, Vec<_>> = BTreeMap::new();
        groups
            .into_iter()
            .for_each(|((component, ..), fields)| by_component.entry(component.clone()).or_default().push(fields));
        by_component
    }

    /// The stale objects, in the tasks that the current revision has them in, if it does.
    fn removed_target(
        &self,
        stale: &BTreeMap<Key, Stale>,
        reverts: &BTreeMap<String, Vec<Vec<EditedField>>>,
    ) -> Target {
        let mut unplaced: HashMap<&Key, &Stale> = stale.iter().collect();
        let mut components = Vec::new();
        for name in self.inputs.goal.selected.iter().filter(|_| !stale.is_empty() || !reverts.is_empty()) {
            let recorded = self.inputs.record.current.component(name);
            let mut take = |key: &Key| {
                let ours = unplaced.get(key).is_some_and(|it| it.receipt.component == *name);
                ours.then(|| unplaced.remove(key))
                    .flatten()
                    .map(|it| Intent::Object(Object { hook: None, ..it.object.clone() }))
            };
            let mut tasks = Vec::new();
            for task in recorded.into_iter().flat_map(|component| &component.tasks) {
                let intents =
                    task.intents.iter().filter_map(Intent::as_object).filter_map(|it| take(&it.key())).collect();
                tasks.push(Task { name: task.name.clone(), needs: task.needs.clone(), intents });
            }
            tasks.push(Task { intents: stale.keys().filter_map(take).collect(), ..Task::default() });
            let needs = recorded.map(|component| component.needs.clone()).unwrap_or_default();
            components.push(Component { name: name.clone(), needs, tasks, ..Component::default() });
        }
        Target { components }
    }

    fn removal_step(&self, stale: &Stale) -> Step {
        let component = &stale.receipt.component;
        let removal = Removal {
            key: stale.object.key(),
            api_version: stale.object.api_version().into(),
            uid: stale.live.uid().into(),
        };
        let component_goes = self.inputs.goal.target.component(component).is_none() && self.inputs.options.prune;
        match stale.kept.clone() {
            None => Step::new(component, Action::Delete(removal)),
            Some(Kept::Forever(reason)) => {
                Step::new(component, Action::Keep { removal, release: true }).because(reason)
            }
            Some(Kept::ForNow(reason)) => {
                Step::new(component, Action::Keep { removal, release: component_goes }).because(reason)
            }
        }
    }
}

/// An operator clears its resources' finalizers, so they and their CRD must go while it still runs.
fn order_around_operators(layout: &mut Layout) {
    let crds = layout.objects.iter().filter(|placed| placed.key.is_crd());
    let mut by_component: BTreeMap<&str, (Vec<usize>, Vec<usize>)> = BTreeMap::new();
    for crd in crds {
        let (group, kind) = (crd.object.manifest.text("/spec/group"), crd.object.manifest.text("/spec/names/kind"));
        let (resources, definitions) = by_component.entry(crd.component).or_default();
        resources.extend(layout.objects.iter().filter(|it| it.key.is(group, kind)).map(|it| it.write));
        definitions.push(crd.write);
    }
    let runs_operator = |key: &Key| {
        workload::is_workload(key)
            || [RBAC, ADMISSION].contains(&key.group.as_str())
            || matches!(key.kind.as_str(), "ServiceAccount" | "Service")
    };
    for (component, (resources, definitions)) in by_component {
        let operator = layout.objects.iter().filter(|it| it.component == component && runs_operator(&it.key));
        let operator: Vec<_> = operator.map(|it| it.write).collect();
        for dependents in [resources, definitions] {
            let gate = layout.add(component, Part::Gate, operator.clone());
            layout.soft.extend(dependents.into_iter().map(|write| (gate, write)));
        }
    }
}
