//! What an Ansible inventory sets, in the components' own names.

use serde_json::Value;

use super::draft;
use super::in_pool;
use super::load::{self, Body, Loaded};
use super::vault_secrets;
use crate::component::declare;
use crate::component::variables;
use crate::inventory::Inventory;
use crate::model::{Facts, InputError};
use crate::source::manifests::Tally;
use crate::source::without_secrets;
use crate::template::jinja;

/// A variable that a native inventory must set to get the same objects.
pub struct Setting {
    pub variable: String,
    pub value: Value,
    /// The Ansible variable that gave it; `None` if its default reads the inventory.
    pub origin: Option<String>,
    /// Its definition marks it secret.
    pub secret: bool,
}

/// A component's settings in the order of its definition, whether it is enabled or not.
pub fn translate(inventory: &Inventory, component: &str, facts: &Facts) -> Result<Vec<Setting>, InputError> {
    let settings = in_pool(|| {
        let declared = declare(inventory)?.into_iter().find(|it| it.entry.name == component);
        let Some(declared) = declared else { return Ok(Vec::new()) };
        let loaded = load::load(declared, inventory, &Tally::default())?;
        settings_of(&loaded, inventory, facts)
            .map_err(|error| without_secrets(error.within(component), &loaded.secrets))
    });
    settings.map_err(|error| without_secrets(error, &vault_secrets(inventory)))
}

fn settings_of(loaded: &Loaded, inventory: &Inventory, facts: &Facts) -> Result<Vec<Setting>, InputError> {
    let Body::Defined(definition) = &loaded.body else { return Ok(Vec::new()) };
    let with_ansible = draft::scope_of(loaded, inventory, facts);
    let without = draft::scope_of(loaded, &Inventory { ansible: None, ..inventory.clone() }, facts);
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
            Some(ansible) => variables::first_set(variable, ansible, |_| true)?.map(|(name, _)| name.to_owned()),
            None => None,
        };
        settings.push(Setting { variable: name.clone(), value, origin, secret: variable.secret });
    }
    Ok(settings)
}
