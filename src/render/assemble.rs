//! The second half of a render: given a cluster's facts, makes one target of the selected components.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::draft::Draft;
use super::namespaces::{self, Scopes};
use super::recorded::HooksThatRan;
use super::selection::Selection;
use super::{charts, images, overrides, pool, words};
use crate::inventory::{Mirrors, Namespace};
use crate::model::{Component, InputError, Target};
use crate::source::{Context, Tally, in_order};

#[derive(Default)]
pub struct Rendered {
    /// The selected components only.
    pub target: Target,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub images: BTreeSet<String>,
}

pub fn render(selection: Selection, context: &Context) -> Result<Rendered, InputError> {
    let Selection { components, inventory, tally, .. } = selection;
    pool::run(&inventory, || {
        let drafts = components
            .into_par_iter()
            .map(|selected| Draft::render(selected.load(&inventory, context, &tally)?, &inventory, context, &tally));
        let mut drafts = in_order(drafts)?;
        // Vaults open as templates read them, so only now are their values known.
        let from_vaults = inventory.vault_secrets();
        for draft in &mut drafts {
            draft.component.secrets.extend(from_vaults.iter().cloned());
        }
        assemble(drafts, &inventory.mirrors, context, &tally)
    })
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
        let intents = draft.component.tasks.iter_mut().flat_map(|task| &mut task.intents);
        let mut intents: Vec<_> = intents.chain(&mut draft.dormant).collect();
        for intent in &mut intents {
            scopes.settle(intent, draft.entry.namespace_name());
        }
        let dropped = match overrides::apply(&draft.entry, &mut intents, context.facts, tally) {
            Ok(dropped) => dropped,
            Err(error) => return Err(draft.blame(error)),
        };
        intents.retain(|intent| !dropped.holds(intent));
        rendered.images.extend(images::mirror(intents.into_iter(), &draft.images, mirrors));
        dropped.take_from(&mut draft.component);
        hooks_that_ran.keep(&mut draft.component);
        let name = &draft.entry.name;
        rendered.notes.extend(draft.notes.iter().map(|note| format!("{name}: {note}")));
        rendered.warnings.extend(draft.warnings.iter().map(|warning| format!("{name}: {warning}")));
        words::mark_secret_words(&mut draft.component, &draft.entry);
        rendered.target.components.push(draft.component);
    }
    Ok(rendered)
}

/// A component that only names its namespace leaves it to one that says more about it.
fn add_namespaces(drafts: &mut [Draft], context: &Context) {
    let add_where = |drafts: &mut [Draft], wanted: &dyn Fn(&Namespace) -> bool| {
        for Draft { entry, component, .. } in drafts {
            if let Some(namespace) = entry.namespace.as_ref().filter(|namespace| wanted(namespace)) {
                namespaces::add(component, namespace, entry.place("namespace"));
            }
        }
    };
    add_where(drafts, &|namespace| !namespaces::is_bare(namespace));
    let recorded = context.previous.iter().flat_map(|target| &target.components);
    let unselected = recorded.filter(|component| !drafts.iter().any(|draft| draft.entry.name == component.name));
    let all = drafts.iter().map(|draft| &draft.component).chain(unselected);
    let declared = namespaces::declared(all.flat_map(Component::objects));
    add_where(drafts, &|namespace| namespaces::is_bare(namespace) && !declared.contains(&namespace.name));
}
