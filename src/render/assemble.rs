//! The second half of a render: given a cluster's facts, makes one target of the selected components.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::draft::Draft;
use super::namespaces::{self, Scopes};
use super::recorded::HooksThatRan;
use super::selection::Selection;
use super::{charts, images, overrides, pool, waves, words};
use crate::component::{Doubt, Generator, Offers, Selected};
use crate::inventory::{Inventory, Mirrors, Namespace};
use crate::model::{Component, InputError, Intent, Key, Target};
use crate::source::{Context, Tally, in_order};

#[derive(Default)]
pub struct Rendered {
    /// The selected components only.
    pub target: Target,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub images: BTreeSet<String>,
    /// Each is an error unless the run changes the answer that it came of. Its task is deferred meanwhile.
    pub doubts: Vec<Doubt>,
}

pub fn render(selection: Selection, context: &Context) -> Result<Rendered, InputError> {
    let Selection { components, inventory, tally, .. } = selection;
    pool::run(&inventory, || {
        let mut drafts = draft_all(components, &inventory, context, &tally)?;
        // Vaults open as templates read them, so only now are their values known.
        let from_vaults = inventory.vault_secrets();
        for draft in &mut drafts {
            draft.component.secrets.extend(from_vaults.iter().cloned());
        }
        assemble(drafts, &inventory.mirrors, context, &tally)
    })
}

/// Side by side, except that a component which may use outputs comes after those that it needs.
fn draft_all(
    components: Vec<Selected>,
    inventory: &Inventory,
    context: &Context,
    tally: &Tally,
) -> Result<Vec<Draft>, InputError> {
    let (generator, mut offers) = (Generator::new(context, inventory), Offers::new());
    let (mut waiting, mut drafts): (Vec<_>, Vec<_>) = (components.into_iter().enumerate().collect(), Vec::new());
    // Needs have no cycle, so each round takes some.
    while !waiting.is_empty() {
        let names: BTreeSet<String> = waiting.iter().map(|(_, selected)| selected.name().to_owned()).collect();
        let (later, now): (Vec<_>, Vec<_>) =
            waiting.into_iter().partition(|(_, selected)| selected.awaits().iter().any(|need| names.contains(need)));
        let round = in_order(now.into_par_iter().map(|(index, selected)| {
            let loaded = selected.load(inventory, context, tally, &generator, &offers)?;
            Ok((index, Draft::render(loaded, inventory, context, tally)?))
        }))?;
        offers.extend(round.iter().map(|(_, draft)| (draft.entry.name.clone(), draft.offer.clone())));
        drafts.extend(round);
        waiting = later;
    }
    drafts.sort_by_key(|(index, _)| *index);
    Ok(drafts.into_iter().map(|(_, draft)| draft).collect())
}

/// Does what needs a view of all components, and then what needs each object's final name.
fn assemble(
    mut drafts: Vec<Draft>,
    mirrors: &Mirrors,
    context: &Context,
    tally: &Tally,
) -> Result<Rendered, InputError> {
    charts::render(&mut drafts, context, tally)?;
    add_namespaces(&mut drafts, context);
    let scopes = Scopes::new(context.facts, drafts.iter().flat_map(|draft| draft.component.objects()));
    let hooks_that_ran = HooksThatRan::new(context);
    let mut rendered = Rendered::default();
    for mut draft in drafts {
        // An override may be meant for an object that is not known yet.
        let must_match = draft.component.is_complete();
        let intents = draft.component.tasks.iter_mut().flat_map(|task| &mut task.intents);
        let mut intents: Vec<_> = intents.chain(&mut draft.dormant).collect();
        for intent in &mut intents {
            scopes.settle(intent, draft.entry.namespace_name());
        }
        let dropped = match overrides::apply(&draft.entry, &mut intents, must_match, context.facts, tally) {
            Ok(dropped) => dropped,
            Err(error) => return Err(draft.blame(error)),
        };
        intents.retain(|intent| !dropped.holds(intent));
        rendered.images.extend(images::mirror(intents.into_iter(), &draft.images, mirrors));
        dropped.take_from(&mut draft.component);
        let dormant = draft.dormant.iter().filter(|intent| !dropped.holds(intent)).filter_map(Intent::as_object);
        draft.component.delete_hooks.extend(dormant.filter(|object| object.hook.is_some()).cloned());
        let left_out = waves::arrange(&mut draft.component).map_err(|error| draft.blame(error))?;
        draft.notes.extend(left_out);
        hooks_that_ran.keep(&mut draft.component);
        let name = &draft.entry.name;
        rendered.notes.extend(draft.notes.iter().map(|note| format!("{name}: {note}")));
        rendered.warnings.extend(draft.warnings.iter().map(|warning| format!("{name}: {warning}")));
        words::mark_secret_words(&mut draft.component, &draft.entry);
        rendered.doubts.extend(draft.doubts);
        rendered.target.components.push(draft.component);
    }
    Ok(rendered)
}

/// A component that only names its namespace leaves it to one that says more about it.
fn add_namespaces(drafts: &mut [Draft], context: &Context) {
    let add_where = |drafts: &mut [Draft], wanted: &dyn Fn(&Namespace) -> bool| {
        for Draft { entry, component, .. } in drafts {
            if let Some(namespace) = entry.namespace.as_ref().filter(|namespace| wanted(namespace))
                && !is_in_deferred_task(component, &Key::namespace(&namespace.name), context)
            {
                namespaces::add(component, namespace, entry.place("namespace"));
            }
        }
    };
    add_where(drafts, &|namespace| !namespaces::is_bare(namespace));
    let recorded = context.previous.iter().flat_map(|target| &target.components);
    let is_rendered = |name: &str| drafts.iter().any(|draft| draft.entry.name == name && draft.component.is_complete());
    let unselected = recorded.filter(|component| !is_rendered(&component.name));
    let all = drafts.iter().map(|draft| &draft.component).chain(unselected);
    let declared = namespaces::declared(all.flat_map(Component::objects));
    add_where(drafts, &|namespace| namespaces::is_bare(namespace) && !declared.contains(&namespace.name));
}

/// Whether the record has the object in a task of the component's own that is not rendered this time.
fn is_in_deferred_task(component: &Component, key: &Key, context: &Context) -> bool {
    let Some(recorded) = context.previous.and_then(|target| target.component(&component.name)) else { return false };
    let is_rendered = |name: &String| {
        component.tasks.iter().any(|task| task.name == *name) && !component.unknown.deferred.contains_key(name)
    };
    let deferred =
        recorded.tasks.iter().filter(|task| !is_rendered(&task.name) && !namespaces::is_own_task(&task.name));
    !component.is_complete()
        && deferred.flat_map(|task| &task.intents).filter_map(Intent::as_object).any(|object| object.key() == *key)
}
