//! Plans the removal of what is recorded but no longer declared: for a prune, an uninstall and a rollback alike.
//!
//! [`leftovers`] decides what stays, [`order`] in which order the rest goes, and [`ties`] notes what a later run will
//! need to decide the same. A receipt leaves the ledger here only if its object is gone or is another's already.

mod leftovers;
mod operators;
mod order;
mod ties;

use std::collections::{BTreeMap, HashSet};

pub use self::leftovers::stale_objects;
use self::leftovers::{Kept, Leftover, Leftovers, Stay};
use self::order::{Reverts, defined_kind};
use super::{Action, Declarations, Inputs, Layout, Part, Planner, Reason, Removal, Step};
use crate::kube::known_apis;
use crate::model::{Component, EditedField, Fields, Finding, Key, Object, Origin, Severity};
use crate::policy::deletion::{self, Purpose, Surroundings, Terms};
use crate::policy::{adoption, edit};
use crate::scheduler::{Edge, StepId};

impl<'a> Inputs<'a> {
    pub(super) fn surroundings(&self, going: &'a HashSet<String>) -> Surroundings<'a> {
        Surroundings { installation: self.installation, apis: &self.facts.apis, stakes: &self.snapshot.stakes, going }
    }
}

impl<'a> Planner<'a> {
    /// Appends the steps that remove, in the reverse of the order that installed.
    pub(super) fn plan_removals(
        &mut self,
        installs: &Layout,
        declarations: &Declarations,
        steps: &mut Vec<Step>,
        edges: &mut Vec<Edge>,
    ) {
        let inputs = self.inputs;
        ties::note_adoptions(inputs, steps, &mut self.ledger);
        let mut leftovers = self.find_leftovers();
        operators::add_csvs(inputs, &mut leftovers, &mut self.ledger);
        let mut reverts = self.stale_edits();
        ties::note_opened_claims(&inputs.snapshot.stakes, &mut leftovers, &mut self.ledger);
        leftovers::decide(inputs, &self.ledger, &mut leftovers, self.emptied_by(&reverts));
        self.guard_remaining_components(&leftovers, declarations);
        self.findings.extend(operators::stranded(inputs, &leftovers));

        let removed = order::removed_target(inputs, &leftovers, &reverts);
        let Ok(removed_declarations) = Declarations::of(&removed) else { return };
        let mut layout = Layout::new(removed.components.iter(), &removed_declarations, &inputs.facts.apis);
        order::order_around_operators(&mut layout);
        operators::remove_resources_first(&mut layout, inputs);
        let offset = StepId::next(steps);
        steps.extend(layout.nodes.iter().map(|node| match node.part {
            Part::Write(object) if let Some(leftover) = leftovers.get(&object.key()) => self.removal_step(leftover),
            _ => Step::gate(node.component),
        }));
        edges.extend(layout.graph().edges().map(|(first, then)| (then.moved_to(offset), first.moved_to(offset))));

        // What replaces an object is ready before that object goes.
        let installed = |component: &str| installs.bounds.get(component).map(|(_, end)| *end);
        let evictions = self.evictions(&leftovers);
        let evicted = evictions.first().map(|first| {
            let gate = StepId::next(steps);
            steps.push(Step::gate(&first.component));
            gate
        });
        for eviction in evictions {
            edges.extend(installed(&eviction.component).map(|end| (end, StepId::next(steps))));
            edges.extend(evicted.map(|gate| (StepId::next(steps), gate)));
            steps.push(eviction);
        }
        for component in &removed.components {
            let begin = layout.bounds[component.name.as_str()].1.moved_to(offset);
            edges.extend(installed(&component.name).into_iter().chain(evicted).map(|first| (first, begin)));
            for fields in reverts.remove(&component.name).unwrap_or_default() {
                edges.extend(installed(&component.name).map(|end| (end, StepId::next(steps))));
                edges.push((StepId::next(steps), begin));
                // Unasked, just as a field that leaves a manifest is removed unasked.
                steps.push(Step::new(&component.name, Action::Revert(fields)));
            }
        }
    }

    /// Appends the steps that let go of every leftover. Edits are forgotten as they stand.
    pub(super) fn plan_orphans(&mut self, steps: &mut Vec<Step>) {
        for Leftover { component, object, terms, .. } in self.find_leftovers().into_values() {
            let removal = Removal { api_version: object.api_version().into(), terms };
            steps.push(Step::new(&component, Action::Keep { removal, release: true }).because(Reason::Orphaned));
        }
        let goal = self.inputs.goal;
        self.ledger.edits.retain(|field| !goal.selected.contains(&field.component));
    }

    /// Also forgets what is confirmed gone, or has passed to another installation.
    fn find_leftovers(&mut self) -> Leftovers<'a> {
        let Inputs { installation, snapshot, goal, options, .. } = self.inputs;
        let stale = stale_objects(goal, &self.ledger);
        // A Namespace is shared, so the consent of any component that lives in it counts.
        let named = stale.iter().filter(|(_, receipt)| !goal.unnamed.contains(&receipt.component));
        let namespaces: HashSet<Key> = named.map(|(key, _)| Key::namespace(&key.namespace)).collect();
        let (mut found, mut forgotten) = (Leftovers::new(), Vec::new());
        for (key, receipt) in stale {
            let component = receipt.component.clone();
            if let Some(cause) = snapshot.unreadable.get(key) {
                self.findings.push(Finding {
                    severity: if options.prune { Severity::Refused } else { Severity::Unverified },
                    component: Some(component),
                    object: Some(key.to_string()),
                    message: format!("it is no longer declared, but cannot be read: {cause}"),
                    help: None,
                });
            } else if let Some(live) = snapshot.live.get(key)
                && let Some(object) = receipt.latest()
                && adoption::is_ours(installation, receipt, live)
            {
                let delete_data =
                    options.delete_data && (!goal.unnamed.contains(&component) || namespaces.contains(key));
                let terms = Terms::new(key, live, Purpose::Removal, Some(receipt), delete_data);
                found.insert(key.clone(), Leftover { component, object: object.clone(), live, terms, kept: None });
            } else {
                forgotten.push(key.clone());
            }
        }
        for key in forgotten {
            self.ledger.objects.remove(&key);
        }
        found
    }

    /// The recorded fields that no edit sets any more.
    fn stale_edits(&self) -> Reverts {
        let goal = self.inputs.goal;
        let declared = edit::declared_fields(&goal.target);
        let is_stale = |field: &&EditedField| {
            goal.selected.contains(&field.component) && !declared.contains_key(&edit::declaration_id(field))
        };
        let mut groups: BTreeMap<_, Vec<EditedField>> = BTreeMap::new();
        for field in self.ledger.edits.iter().filter(is_stale) {
            groups.entry((&field.component, &field.key, &field.document)).or_default().push(field.clone());
        }
        let mut by_component = Reverts::new();
        for ((component, ..), fields) in groups {
            by_component.entry(component.clone()).or_default().push(fields);
        }
        by_component
    }

    /// The UIDs of the ConfigMaps that go with the edits that made them.
    fn emptied_by(&self, reverts: &Reverts) -> HashSet<String> {
        let emptied = reverts.values().flatten().filter_map(|fields| {
            let live = self.inputs.snapshot.live.get(&fields.first()?.key)?;
            matches!(edit::revert(fields, live), Ok(edit::Reverted::Deleted)).then(|| live.uid().to_owned())
        });
        emptied.collect()
    }

    /// Refuses to remove a component that a remaining one needs, by its word or for a kind that it defines.
    fn guard_remaining_components(&mut self, leftovers: &Leftovers, declarations: &Declarations) {
        let Inputs { goal, record, .. } = self.inputs;
        // A component that was renamed has handed over its objects, and is not missed.
        let handed_over = |gone: &Component| {
            gone.objects().all(|object| declarations.get(object).is_some()) && goal.components().next().is_some()
        };
        let leaves = |component: &&Component| {
            goal.selected.contains(&component.name)
                && goal.target.component(&component.name).is_none()
                && !handed_over(component)
        };
        let crds: Vec<&Leftover> = leftovers.iter().filter(|(key, _)| key.is_crd()).map(|(_, crd)| crd).collect();
        for gone in record.current.components.iter().filter(leaves) {
            let own_crds = crds.iter().filter(|crd| crd.component == gone.name);
            let kinds: HashSet<_> = own_crds.map(|crd| defined_kind(crd.live)).collect();
            let uses_its_kinds =
                |user: &Component| user.objects().map(Object::key).any(|key| kinds.contains(&(&key.group, &key.kind)));
            let needs_it =
                |user: &&Component| user.needs.contains(&gone.name) || (!kinds.is_empty() && uses_its_kinds(user));
            for user in goal.target.components.iter().filter(needs_it) {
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

    /// Steps that delete others' resources with finalizers out of the Namespaces and CRDs that go. They come before
    /// every other removal, since the operator that clears those finalizers may be in any component.
    fn evictions(&self, leftovers: &Leftovers) -> Vec<Step> {
        let going = HashSet::new();
        let mut steps = BTreeMap::new();
        for (key, container) in leftovers.iter().filter(|(_, leftover)| leftover.kept.is_none()) {
            let Some(census) = self.inputs.snapshot.stakes.contents.get(key) else { continue };
            for resident in census.residents.iter().filter(|resident| resident.has_finalizer()) {
                // One that has a controller would only be made again.
                if known_apis::is_built_in(&resident.key.group)
                    || resident.controller().is_some()
                    || leftovers.contains_key(&resident.key)
                {
                    continue;
                }
                let live = &resident.object;
                let terms = Terms::new(&resident.key, live, Purpose::Contents, None, container.terms.delete_data);
                if deletion::judge(&terms, live, self.inputs.surroundings(&going)).is_ok() {
                    let removal = Removal { api_version: live.text("/apiVersion").into(), terms };
                    let reason = Reason::HasFinalizer(key.clone());
                    steps.insert(
                        &resident.key,
                        Step::new(&container.component, Action::Delete(removal)).because(reason),
                    );
                }
            }
        }
        steps.into_values().collect()
    }

    fn removal_step(&self, leftover: &Leftover) -> Step {
        let component = &leftover.component;
        let removal = Removal { api_version: leftover.object.api_version().into(), terms: leftover.terms.clone() };
        let Some(Kept { stay, reason }) = &leftover.kept else {
            let was_adopted = leftover.terms.receipt.as_ref().is_some_and(|receipt| receipt.origin == Origin::Adopted);
            let step = Step::new(component, Action::Delete(removal));
            return if was_adopted { step.because(Reason::ExistedBefore) } else { step };
        };
        let component_goes = self.inputs.options.prune && self.inputs.goal.target.component(component).is_none();
        let release = *stay == Stay::Released || (*stay == Stay::WithComponent && component_goes);
        let step = Step::new(component, Action::Keep { removal, release }).because(reason.clone());
        if *stay != Stay::ForData {
            return step;
        }
        step.because(Reason::NeedsDeleteData(component_goes.then(|| component.clone())))
    }
}
