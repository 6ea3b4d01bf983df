//! What an Ansible inventory sets, in the components' own names.

use serde_json::Value;

use super::pool;
use crate::component::body::Body;
use crate::component::{Loaded, declare, scope, variables};
use crate::inventory::{Inventory, Resolver};
use crate::model::{Facts, InputError};
use crate::source::{Tally, without_secrets};
use crate::template::jinja;
use crate::template::late::Board;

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
    pool::run(inventory, || {
        let declared = declare(inventory)?.into_iter().find(|declared| declared.entry.name == component);
        let Some(declared) = declared else { return Ok(Vec::new()) };
        let loaded = Loaded::read(declared, inventory, &Tally::default(), Resolver::default())?;
        settings_of(&loaded, inventory, facts)
            .map_err(|error| without_secrets(error.within(component), &loaded.secrets))
    })
}

fn settings_of(loaded: &Loaded, inventory: &Inventory, facts: &Facts) -> Result<Vec<Setting>, InputError> {
    let Body::Defined { definition, given } = &loaded.body else { return Ok(Vec::new()) };
    let scope_in =
        |inventory| scope::of(&loaded.entry, &loaded.body, &loaded.secrets, inventory, facts, &Board::default());
    let native = Inventory { ansible: None, ..inventory.clone() };
    let (with_ansible, without) = (scope_in(inventory), scope_in(&native));
    let mut settings = Vec::new();
    for (name, variable) in &definition.file.vars {
        let given = given.get(name);
        let value = match (given, with_ansible.get(name)?) {
            (Some(given), _) => given.clone(),
            (None, Some(default)) if without.get(name)?.as_ref() != Some(&default) => {
                jinja::to_json(&default).map_err(|error| jinja::fault(&error))?
            }
            _ => continue,
        };
        let origin = match &inventory.ansible {
            Some(ansible) if given.is_some() => {
                variables::first_set(variable, ansible, |_| true)?.map(|(name, _)| name.to_owned())
            }
            _ => None,
        };
        settings.push(Setting { variable: name.clone(), value, origin, secret: variable.secret });
    }
    Ok(settings)
}
