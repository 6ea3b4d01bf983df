//! A selected component, which is read at once unless its values may depend on the cluster.

use std::collections::BTreeMap;

use super::declared::Declared;
use super::loaded::Loaded;
use super::scope;
use crate::inventory::{Entry, Inventory, Resolver, TEMPLATE};
use crate::model::InputError;
use crate::source::{Context, Tally};

pub enum Selected {
    Loaded(Box<Loaded>),
    /// It is read once the cluster is known.
    Late(Box<Declared>),
}

impl Selected {
    pub fn of(declared: Declared, inventory: &Inventory, tally: &Tally) -> Result<Self, InputError> {
        if is_late(&declared.entry, inventory) {
            return Ok(Self::Late(Box::new(declared)));
        }
        Ok(Self::Loaded(Box::new(Loaded::read(declared, inventory, tally, Resolver::default())?)))
    }

    pub fn load(self, inventory: &Inventory, context: &Context, tally: &Tally) -> Result<Loaded, InputError> {
        match self {
            Self::Loaded(loaded) => Ok(*loaded),
            Self::Late(declared) => {
                let names = BTreeMap::from([("cluster".to_owned(), scope::cluster(context.facts))]);
                Loaded::read(*declared, inventory, tally, Resolver::new(inventory.shared.clone(), names))
            }
        }
    }
}

/// Whether it may hold a template. A file of variables may, and is not opened to find out.
fn is_late(entry: &Entry, inventory: &Inventory) -> bool {
    let mut assignments = inventory.assignments.iter().filter(|flag| flag.component == entry.name);
    !entry.vars_files.is_empty() || entry.node.holds_key(TEMPLATE) || assignments.any(|flag| flag.mentions(TEMPLATE))
}
