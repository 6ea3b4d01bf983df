//! What an Ansible inventory sets, in the components' own names.

use serde_json::Value;

use super::definition::Definition;
use super::images::Mirrors;
use super::source::{Body, Loaded};
use super::{Context, Selection, draft};
use crate::inventory::Inventory;
use crate::model::InputError;
use crate::rules::jinja;

/// A variable that a native inventory must set to get the same objects.
pub struct Setting {
    pub component: String,
    pub variable: String,
    pub value: Value,
    /// The Ansible variable that gave it; `None` if its default reads the inventory.
    pub origin: Option<String>,
    /// Its definition marks it secret.
    pub secret: bool,
}

/// The settings of the selected components, in the order of their definitions.
pub fn translate(selection: &Selection, context: &Context) -> Result<Vec<Setting>, InputError> {
    let mut settings = Vec::new();
    for loaded in &selection.components {
        if let Body::Defined(definition) = &loaded.body {
            settings.extend(settings_of(loaded, definition, &selection.inventory, context)?);
        }
    }
    Ok(settings)
}

fn settings_of(
    loaded: &Loaded,
    definition: &Definition,
    inventory: &Inventory,
    context: &Context,
) -> Result<Vec<Setting>, InputError> {
    let with_ansible = draft::scope_of(loaded, inventory, Mirrors::default(), context);
    let without =
        draft::scope_of(loaded, &Inventory { ansible: None, ..inventory.clone() }, Mirrors::default(), context);
    let mut settings = Vec::new();
    for (name, variable) in &definition.file.vars {
        let given = loaded.given.get(name);
        let value = match (given, with_ansible.get(name)?) {
            (Some(given), _) => given.clone(),
            (None, Some(default)) if without.get(name)?.as_ref() != Some(&default) => {
                jinja::to_json(&default).map_err(|error| jinja::fault(&error))?
            }
            _ => continue,
        };
        let origin = match inventory.ansible.as_ref().filter(|_| given.is_some()) {
            Some(ansible) => super::variables::first_set(variable, ansible, |_| true)?.map(|(name, _)| name.to_owned()),
            None => None,
        };
        let component = loaded.entry.name.clone();
        settings.push(Setting { component, variable: name.clone(), value, origin, secret: variable.secret });
    }
    Ok(settings)
}
