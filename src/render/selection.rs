//! The first half of a render, which needs no cluster: chooses components and reads them.

use rayon::prelude::*;

use super::pool;
use super::tags::{self, Choice, Tags};
use crate::component::{Selected, ansible, declare};
use crate::inventory::Inventory;
use crate::model::InputError;
use crate::source::{Tally, in_order};

/// The chosen components, read and waiting for a cluster.
pub struct Selection {
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// Every enabled component of the inventory, selected or not.
    pub declared: Vec<String>,
    pub disabled: Vec<String>,
    /// Those with `installed: false` that the tags choose.
    pub gone: Vec<String>,
    pub(super) components: Vec<Selected>,
    pub(super) inventory: Inventory,
    pub(super) tally: Tally,
}

pub fn load(inventory: &Inventory, tags: &Tags) -> Result<Selection, InputError> {
    pool::run(inventory, || select_and_read(inventory, tags))
}

fn select_and_read(inventory: &Inventory, tags: &Tags) -> Result<Selection, InputError> {
    let all = declare(inventory)?;
    let mut warnings = Vec::new();
    if let Some(ansible) = &inventory.ansible {
        warnings.extend_from_slice(ansible.variables.warnings());
        warnings
            .extend(ansible::check_names(all.iter().filter_map(|component| component.definition.as_ref()), ansible)?);
    }
    let Choice { names: chosen, gone, notes } = tags::choose(&all, tags)?;
    let mut declared = Vec::new();
    let mut disabled = Vec::new();
    for component in &all {
        let names = if component.enabled { &mut declared } else { &mut disabled };
        names.push(component.entry.name.clone());
    }
    if declared.is_empty() {
        warnings.push("the inventory enables no component".to_owned());
    }
    let tally = Tally::new(inventory.memo());
    let selected = all.into_par_iter().filter(|component| chosen.contains(&component.entry.name));
    let components = in_order(selected.map(|component| Selected::of(component, inventory, &tally)))?;
    Ok(Selection { notes, warnings, declared, disabled, gone, components, inventory: inventory.clone(), tally })
}

impl Selection {
    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }
}
