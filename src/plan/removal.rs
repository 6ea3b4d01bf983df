//! Plans the removal of what is recorded but no longer declared, and guards data while doing so.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::{Action, Declarations, Goal, Inputs, Layout, Part, Planner, Removal, Step};
use crate::kube::{known_apis, workload};
use crate::model::{
    ADMISSION, Component, EditedField, Fields, Finding, IF_ABSENT, Intent, KEEP, Key, Ledger, Object, Origin, RBAC,
    Receipt, Severity, Target, Task,
};
use crate::policy::{adoption, data, drift, edit};

/// The receipts of the selected components for objects that nothing declares any more.
pub fn stale_objects<'a>(goal: &Goal, ledger: &'a Ledger) -> Vec<(&'a Key, &'a Receipt)> {
    let declared: HashSet<Key> = goal.target.objects().map(Object::key).collect();
    ledger
        .objects
        .iter()
        .filter(|(key, receipt)| goal.selected.contains(&receipt.component) && !declared.contains(key))
        .collect()
}

/// Why deleting this object would lose data of its own, or what it owns.
pub fn data_at_stake(inputs: Inputs, key: &Key, live: &Value) -> Option<String> {
    let is_beside = |namespace: &str| key.namespace.is_empty() || key.namespace == namespace;
    let beside =
        inputs.snapshot.stakes.ownable.iter().filter(|(namespace, _)| is_beside(namespace)).map(|(_, census)| census);
    let owned = data::dependents(live.uid(), beside.clone().flat_map(|census| &census.residents));
    let with_owned = || (!owned.is_empty()).then(|| format!("it would take {} with it", data::some_of(&owned)));
    // Only operators hand claims to an owner, and they choose their own resources.
    let unlisted = beside.flat_map(|census| &census.unlisted).min().filter(|_| !known_apis::is_built_in(&key.group));
    let unknown = || unlisted.map(|kind| format!("it may own data, and {kind} cannot be listed"));
    data::own_data(key, live).map(String::from).or_else(with_owned).or_else(unknown)
}

/// By component, fields to revert, grouped by object and document.
type Reverts = BTreeMap<String, Vec<Vec<EditedField>>>;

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
    /// The same, where the consent is `--delete-data`.
    ForData(String),
    /// A remaining component lives in it, so it stays in the record even if its own goes.
    InUse(String),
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
        let (mut stale, mut reverts) = (self.find_stale(), self.stale_edits());
        self.guard_containers(&mut stale, &reverts);
        self.guard_remaining_components(&stale, declarations);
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
        let Inputs { options, installation, goal, .. } = self.inputs;
        let forever = |reason: &str| Some(Kept::Forever(reason.into()));
        let edited = || receipt.applied.as_ref().is_some_and(|applied| drift::has_drifted(applied, live, true));
        let at_stake = || {
            let by_hand = (object.marked(IF_ABSENT) && edited())
                .then(|| "it is if-absent, and someone has changed it".to_owned());
            data_at_stake(self.inputs, key, live).or(by_hand)
        };
        if object.marked(KEEP) || data::is_marked_keep(live) {
            forever(&format!("it is marked {KEEP}"))
        } else if receipt.origin == Origin::Adopted
            && (object.marked(IF_ABSENT) || (data::is_container(key) && !key.is_crd()))
        {
            forever("fitout did not create it")
        } else if key.is_namespace() && key.name == installation.record_namespace {
            forever("it holds the record")
        } else if !options.prune || goal.spared.contains(key) {
            Some(Kept::ForNow("it is no longer declared; `install --prune` deletes it".into()))
        } else {
            at_stake().filter(|_| !options.delete_data).map(Kept::ForData)
        }
    }

    /// Keeps each CRD and Namespace that holds something that stays, and such a Namespace's policies.
    fn guard_containers(&self, stale: &mut BTreeMap<Key, Stale>, reverts: &Reverts) {
        if !self.inputs.options.prune {
            return;
        }
        let unmade = reverts.values().flatten().filter_map(|fields| {
            let live = self.inputs.snapshot.live.get(&fields.first()?.key)?;
            matches!(edit::revert(fields, live), Ok(edit::Reverted::Deleted)).then(|| live.uid())
        });
        let deleted = stale.values().filter(|it| it.kept.is_none()).map(|it| it.live.uid());
        let going: HashSet<String> = deleted.chain(unmade).map(String::from).collect();
        let recorded = self.ledger.objects.keys().filter(|key| stale.get(key).is_none_or(|it| it.kept.is_some()));
        let staying: Vec<Key> = recorded.cloned().collect();

        let mut kept_namespaces = HashMap::new();
        for (key, container) in
            stale.iter_mut().filter(|(key, it)| data::is_container(key) && !it.live.is_terminating())
        {
            let marked = container.kept.clone().filter(|_| data::is_marked_keep(container.live));
            if let Some(kept) = self.guard_contents(key, container.live, &going, &staying).or(marked) {
                kept_namespaces.insert(key.name.clone(), container.kept.get_or_insert(kept).clone());
            }
        }
        for (key, policy) in stale.iter_mut().filter(|(key, it)| data::is_namespace_policy(key) && it.kept.is_none()) {
            let reason = || "it protects a Namespace that is kept".into();
            policy.kept = kept_namespaces.get(&key.namespace).map(|kept| match kept {
                Kept::InUse(_) => Kept::InUse(reason()),
                _ => Kept::ForNow(reason()),
            });
        }
    }

    /// Why a container stays for what it holds. Not even `--delete-data` takes what is still declared or
    /// recorded, is marked to be kept, or is an installation's record.
    fn guard_contents(&self, key: &Key, live: &Value, going: &HashSet<String>, staying: &[Key]) -> Option<Kept> {
        let Inputs { snapshot, facts, options, goal, .. } = self.inputs;
        let (group, kind) = (live.text("/spec/group"), live.text("/spec/names/kind"));
        let holds = |other: &Key| if key.is_crd() { other.is(group, kind) } else { other.namespace == key.name };
        let census = snapshot.stakes.contents.get(key);
        let residents = census.into_iter().flat_map(|census| &census.residents);
        let protected: Vec<_> = residents.filter(|it| data::is_protected(it)).map(|it| it.key.clone()).collect();
        let declared: Vec<_> = goal.target.objects().map(Object::key).filter(holds).collect();
        let lost = match census {
            _ if options.delete_data => Vec::new(),
            Some(census) => data::losses(key, census, going, &facts.apis),
            None => vec!["what could not be counted".into()],
        };
        let ours = staying.iter().filter(|it| holds(it)).chain(&declared).chain(&protected).map(Key::to_string);
        let held: Vec<_> = ours.chain(lost).collect::<BTreeSet<_>>().into_iter().collect();
        let reason = format!("it holds {}", data::some_of(&held));
        match () {
            () if held.is_empty() => None,
            () if !declared.is_empty() => Some(Kept::InUse(reason)),
            () if !protected.is_empty() || options.delete_data => Some(Kept::ForNow(reason)),
            () => Some(Kept::ForData(reason)),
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

    /// The recorded fields that no edit sets any more.
    fn stale_edits(&self) -> Reverts {
        let goal = self.inputs.goal;
        let declared = edit::declared_fields(&goal.target);
        let is_stale = |field: &&EditedField| {
            goal.selected.contains(&field.component) && !declared.contains_key(&edit::field_id(field))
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

    /// The stale objects, in the tasks that the current revision has them in, if it does. What components
    /// share is in each of them, so that it goes after the last, whichever one it is credited to.
    fn removed_target(&self, stale: &BTreeMap<Key, Stale>, reverts: &Reverts) -> Target {
        let intent = |key: &Key| stale.get(key).map(|it| Intent::Object(Object { hook: None, ..it.object.clone() }));
        let mut components = Vec::new();
        for name in self.inputs.goal.selected.iter().filter(|_| !stale.is_empty() || !reverts.is_empty()) {
            let recorded = self.inputs.record.current.component(name);
            let owned = stale.iter().filter(|(_, it)| it.receipt.component == *name).map(|(key, _)| key);
            let edited = reverts.get(name).into_iter().flatten().flatten().map(|field| &field.key);
            let homes = owned.clone().chain(edited).map(|key| Key::namespace(&key.namespace));
            let mut unplaced: BTreeSet<Key> = owned.cloned().chain(homes).collect();
            let mut tasks = Vec::new();
            for task in recorded.into_iter().flat_map(|component| &component.tasks) {
                let keys = task.intents.iter().filter_map(Intent::as_object).map(Object::key);
                let intents = keys.filter_map(|key| intent(&unplaced.take(&key).unwrap_or(key))).collect();
                tasks.push(Task { name: task.name.clone(), needs: task.needs.clone(), intents });
            }
            tasks.push(Task { intents: unplaced.iter().filter_map(intent).collect(), ..Task::default() });
            let defined: HashSet<_> = recorded
                .into_iter()
                .flat_map(Component::objects)
                .filter(|it| it.key().is_crd())
                .map(|it| (it.manifest.text("/spec/group"), it.manifest.text("/spec/names/kind")))
                .collect();
            put_last(&mut tasks, |key| {
                let has_finalizer = stale.get(key).is_some_and(|it| !it.live.items("/metadata/finalizers").is_empty());
                has_finalizer && defined.contains(&(&key.group, &key.kind))
            });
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
        let (reason, release) = match stale.kept.clone() {
            None => return Step::new(component, Action::Delete(removal)),
            Some(Kept::Forever(reason)) => (reason, true),
            Some(Kept::InUse(reason)) => (reason, false),
            Some(Kept::ForNow(reason)) => (reason, component_goes),
            // Once it has left the record, running again with the flag would do nothing.
            Some(Kept::ForData(loss)) if component_goes => {
                (format!("{loss}; without --delete-data it is left for you to delete"), true)
            }
            Some(Kept::ForData(loss)) => (format!("{loss}; only --delete-data deletes it"), false),
        };
        Step::new(component, Action::Keep { removal, release }).because(reason)
    }
}

/// Moves some objects after all the others, so that they are removed first. Among themselves they keep
/// their order. An operator's task may well `need` that of its own resources, and yet must outlive them.
fn put_last(tasks: &mut Vec<Task>, is_last: impl Fn(&Key) -> bool) {
    let twin = |name: &String| format!("(last) {name}");
    let all: Vec<_> = tasks.iter().map(|task| task.name.clone()).collect();
    let split = |task: &mut Task| {
        let intents = task.intents.extract_if(.., |it| it.as_object().is_some_and(|it| is_last(&it.key()))).collect();
        Task { name: twin(&task.name), needs: task.needs.iter().map(twin).chain(all.clone()).collect(), intents }
    };
    let twins: Vec<_> = tasks.iter_mut().map(split).collect();
    if twins.iter().any(|task| !task.intents.is_empty()) {
        tasks.extend(twins);
    }
}

/// An operator clears its resources' finalizers, so they and their CRD must go while it still runs.
fn order_around_operators(layout: &mut Layout) {
    let mut by_component: BTreeMap<&str, (Vec<usize>, Vec<usize>)> = BTreeMap::new();
    let mut definers = HashMap::new();
    for crd in layout.objects.iter().filter(|placed| placed.key.is_crd()) {
        let manifest = &crd.object.manifest;
        definers.insert((manifest.text("/spec/group"), manifest.text("/spec/names/kind")), crd.component);
        by_component.entry(crd.component).or_default().1.push(crd.write);
    }
    for resource in layout.objects.iter().filter(|it| !known_apis::is_built_in(&it.key.group)) {
        // Where the CRD stays or is the operator's own work, the operator is most likely beside the resource.
        let component = definers.get(&(&resource.key.group, &resource.key.kind)).unwrap_or(&resource.component);
        by_component.entry(component).or_default().0.push(resource.write);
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
