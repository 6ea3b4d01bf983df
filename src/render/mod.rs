//! From an inventory to a [`Target`], in two halves.
//!
//! [`load`] needs no cluster, so it can run while one is being reached: it reads definitions,
//! chooses by tags, gives variables their values and parses plain manifests. [`render`] then fills
//! in templates and normalises every object. Components, tasks and files all go in parallel.

mod charts;
mod draft;
mod images;
mod load;
mod namespaces;
mod overrides;
mod recorded;
mod select;
#[cfg(test)]
mod tests;
mod translate;
mod words;

use std::collections::BTreeSet;

use rayon::prelude::*;

use self::draft::Draft;
use self::load::Loaded;
use self::namespaces::Scopes;
use self::recorded::HooksThatRan;
use self::select::Candidate;
use crate::component::{ansible, declare};
use crate::inventory::{Inventory, Mirrors, Namespace};
use crate::model::{Component, InputError, Target};
use crate::source::manifests::{Tally, in_order};
use crate::source::without_secrets;

pub use self::select::Tags;
pub use self::translate::{Setting, translate};
pub use crate::source::Context;

/// The chosen components, read and waiting for a cluster.
pub struct Selection {
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// Every enabled component of the inventory, selected or not.
    pub declared: Vec<String>,
    pub disabled: Vec<String>,
    components: Vec<Loaded>,
    inventory: Inventory,
    tally: Tally,
}

#[derive(Default)]
pub struct Rendered {
    /// The selected components only.
    pub target: Target,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub images: BTreeSet<String>,
}

pub fn load(inventory: &Inventory, tags: &Tags) -> Result<Selection, InputError> {
    in_pool(|| select_and_read(inventory, tags)).map_err(|error| without_secrets(error, &vault_secrets(inventory)))
}

fn select_and_read(inventory: &Inventory, tags: &Tags) -> Result<Selection, InputError> {
    let all = declare(inventory)?;
    let mut warnings = match &inventory.ansible {
        Some(variables) => ansible::check_names(all.iter().filter_map(|it| it.definition.as_ref()), variables)?,
        None => Vec::new(),
    };
    let candidates: Vec<Candidate> = all
        .iter()
        .map(|it| Candidate { name: &it.entry.name, tags: &it.tags, needs: &it.entry.needs, enabled: it.enabled })
        .collect();
    let (chosen, notes) = select::select(&candidates, tags)?;
    let chosen: BTreeSet<String> = chosen.into_iter().map(str::to_owned).collect();
    let names = |enabled| all.iter().filter(|it| it.enabled == enabled).map(|it| it.entry.name.clone()).collect();
    let (declared, disabled): (Vec<String>, _) = (names(true), names(false));
    if declared.is_empty() {
        warnings.push("the inventory enables no component".to_owned());
    }
    let tally = Tally::default();
    let selected = all.into_par_iter().filter(|it| chosen.contains(&it.entry.name));
    let components = in_order(selected.map(|it| load::load(it, inventory, &tally)))?;
    Ok(Selection { notes, warnings, declared, disabled, components, inventory: inventory.clone(), tally })
}

pub fn render(selection: Selection, context: &Context) -> Result<Rendered, InputError> {
    in_pool(|| render_all(selection, context))
}

/// The template engine recurses over expressions and values whose depth it does not bound, so the
/// threads that run it get far more stack than usual. Only what they touch becomes memory.
fn in_pool<T: Send>(work: impl FnOnce() -> Result<T, InputError> + Send) -> Result<T, InputError> {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(128 << 20).build();
    pool.map_err(|error| InputError::new(format!("cannot start threads: {error}")))?.install(work)
}

fn render_all(selection: Selection, context: &Context) -> Result<Rendered, InputError> {
    let Selection { components, inventory, tally, .. } = selection;
    let drafts = in_order(components.into_par_iter().map(|it| draft::render(it, &inventory, context, &tally)));
    // Vaults open as templates read them, so only now are their values known.
    let from_vaults = vault_secrets(&inventory);
    let rendered = drafts.and_then(|mut drafts| {
        for draft in &mut drafts {
            draft.component.secrets.extend(from_vaults.iter().cloned());
        }
        assemble(drafts, &inventory.mirrors, context, &tally)
    });
    rendered.map_err(|error| without_secrets(error, &from_vaults))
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
        intents.iter_mut().for_each(|intent| scopes.settle(intent, draft.entry.namespace_name()));
        let images = overrides::apply(&draft.entry.overrides, &mut intents, context.facts)
            .map(|()| images::mirror(intents.into_iter(), &draft.images, mirrors));
        rendered.images.extend(images.map_err(|error| draft.blame(error))?);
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
    let unselected = recorded.filter(|it| !drafts.iter().any(|draft| draft.entry.name == it.name));
    let all = drafts.iter().map(|draft| &draft.component).chain(unselected);
    let declared = namespaces::declared(all.flat_map(Component::objects));
    add_where(drafts, &|namespace| namespaces::is_bare(namespace) && !declared.contains(&namespace.name));
}

fn vault_secrets(inventory: &Inventory) -> Vec<String> {
    inventory.ansible.as_ref().map(|ansible| ansible.variables.secrets()).unwrap_or_default()
}
