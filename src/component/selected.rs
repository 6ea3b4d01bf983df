//! A selected component, which is read at once unless its values may depend on the cluster.

use std::collections::BTreeSet;

use super::body::Body;
use super::declared::Declared;
use super::definition::Definition;
use super::generate::Generator;
use super::loaded::Loaded;
use super::offer::Offers;
use super::supply::{Supplied, Supply};
use crate::inventory::{self, CLUSTER, Entry, GENERATE, Inventory, OUTPUT, Resolver, TEMPLATE};
use crate::model::InputError;
use crate::source::{Context, Tally, without_secrets};

pub enum Selected {
    Loaded(Box<Loaded>),
    /// It is read once the cluster is known, and the components that it needs are rendered.
    Late(Box<Declared>),
}

impl Selected {
    pub fn of(declared: Declared, inventory: &Inventory, tally: &Tally) -> Result<Self, InputError> {
        let generates = generated_variables(declared.definition.as_ref()).next().is_some();
        if generates || is_late(&declared.entry, inventory) {
            return Ok(Self::Late(Box::new(declared)));
        }
        Ok(Self::Loaded(Box::new(Loaded::read(
            declared,
            inventory,
            tally,
            Resolver::default().with_memo(inventory.memo()),
        )?)))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Loaded(loaded) => &loaded.entry.name,
            Self::Late(declared) => &declared.entry.name,
        }
    }

    /// The components whose outputs it may use.
    pub fn awaits(&self) -> &[String] {
        match self {
            Self::Loaded(_) => &[],
            Self::Late(declared) => &declared.entry.needs,
        }
    }

    pub fn load(
        self,
        inventory: &Inventory,
        context: &Context,
        tally: &Tally,
        generator: &Generator,
        offers: &Offers,
    ) -> Result<(Loaded, Supplied), InputError> {
        let declared = match self {
            Self::Loaded(loaded) => return Ok((*loaded, Supplied::default())),
            Self::Late(declared) => *declared,
        };
        let entry = declared.entry.clone();
        let supply = Supply::new(&entry, context, generator, generated_names(&declared), offers);
        let resolver =
            Resolver::new(inventory.shared.clone(), supply.names(inventory), &supply).with_memo(inventory.memo());
        let loaded = Loaded::read(declared, inventory, tally, resolver).and_then(|mut loaded| {
            generate_variables(&mut loaded.body, &supply)
                .map_err(|error| error.within(&entry.name).at(entry.node.place()))?;
            Ok(loaded)
        });
        let mut supplied = supply.finish();
        let mut loaded = loaded.map_err(|error| without_secrets(error, &supplied.secrets))?;
        loaded.secrets.append(&mut supplied.secrets);
        Ok((loaded, supplied))
    }
}

/// Whether it may hold a reference that only a render resolves. A file of variables may, and is not opened to find out.
fn is_late(entry: &Entry, inventory: &Inventory) -> bool {
    let is_mentioned = |kind: &&str| {
        let mut assignments = inventory.assignments.iter().filter(|flag| flag.component == entry.name);
        entry.node.holds_key(kind) || assignments.any(|flag| flag.mentions(kind))
    };
    !entry.vars_files.is_empty() || [TEMPLATE, OUTPUT, CLUSTER, GENERATE].iter().any(is_mentioned)
}

fn generated_variables(definition: Option<&Definition>) -> impl Iterator<Item = &String> {
    let variables = definition.into_iter().flat_map(|definition| &definition.file.vars);
    variables.filter(|(_, variable)| variable.generate.is_some()).map(|(name, _)| name)
}

/// None if a file of variables may add to them.
fn generated_names(declared: &Declared) -> Option<BTreeSet<String>> {
    if !declared.entry.vars_files.is_empty() {
        return None;
    }
    let mut names: BTreeSet<String> =
        generated_variables(declared.definition.as_ref()).map(|name| format!("vars.{name}")).collect();
    for section in ["vars", "overrides"] {
        let Some(mut node) = declared.entry.node.get(section).cloned() else { continue };
        inventory::name_generated(&mut node, section);
        let arguments = inventory::arguments_of(GENERATE, &node);
        names.extend(arguments.iter().filter_map(|argument| argument.get("name")?.text()).map(String::from));
    }
    Some(names)
}

/// A value that the user has given wins.
fn generate_variables(body: &mut Body, supply: &Supply) -> Result<(), InputError> {
    let Body::Defined { definition, given } = body else { return Ok(()) };
    for (name, variable) in &definition.file.vars {
        if let Some(recipe) = &variable.generate
            && !given.contains_key(name)
        {
            given.insert(name.clone(), supply.generate(&format!("vars.{name}"), recipe)?.into());
        }
    }
    Ok(())
}
