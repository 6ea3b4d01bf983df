//! Gives a component's variables the values that the user set, wherever they were set.
//!
//! The strongest wins: `-e component.variable`, an `-e` of its Ansible name, the native inventory, the Ansible one.

use std::collections::BTreeMap;

use serde_json::Value;

use super::definition::{Definition, Variable};
use super::kind::Kind;
use crate::inventory::{Ansible, Assignment, Entry, Inventory, Resolver};
use crate::model::InputError;
use crate::source::location::Location;
use crate::yaml::Node;

/// The entry's `vars` with `-e` merged in. Without a definition, `is_text` says how to read those.
pub fn written(entry: &Entry, assignments: &[Assignment], is_text: impl Fn(&str) -> bool) -> Result<Node, InputError> {
    let mut vars = entry.vars.clone();
    for assignment in assignments.iter().filter(|assignment| assignment.component == entry.name) {
        assignment.apply(&mut vars, is_text(&assignment.variable))?;
    }
    Ok(vars)
}

/// The values that the user gave, typed. The others are left to their defaults.
pub fn given(
    definition: &Definition,
    entry: &Entry,
    vars: &Node,
    inventory: &Inventory,
    resolver: &mut Resolver,
) -> Result<BTreeMap<String, Value>, InputError> {
    let mut given = BTreeMap::new();
    for (name, variable) in &definition.file.vars {
        // A component that has a namespace and a variable of that name means one thing by both.
        let mut native = vars.get(name);
        if native.is_none() && name == "namespace" && variable.kind == Kind::String {
            native = entry.node.get("namespace").map(|node| node.get("name").unwrap_or(node));
        }
        // Nothing of Ansible's outranks `-e component.variable`.
        let assigned = inventory.assignments.iter().any(|flag| flag.component == entry.name && flag.variable == *name);
        let ansible = if assigned && native.is_some() { None } else { inventory.ansible.as_ref() };
        match read(name, variable, native, ansible, resolver)? {
            Some(value) => {
                given.insert(name.clone(), value);
            }
            None if definition.default_of(name).is_some() || variable.generate.is_some() || resolver.lacks_any() => {}
            None => {
                return Err(InputError::new(format!("the variable `{name}` is required"))
                    .at(entry.node.place())
                    .help(format!("set it under `vars`, or with -e {}.{name}=VALUE", entry.name)));
            }
        }
    }
    Ok(given)
}

fn read(
    name: &str,
    variable: &Variable,
    native: Option<&Node>,
    ansible: Option<&Ansible>,
    resolver: &mut Resolver,
) -> Result<Option<Value>, InputError> {
    let from_ansible = match ansible {
        Some(ansible) => first_set(variable, ansible, |name| native.is_none() || ansible.overriding.contains(name))?,
        None => None,
    };
    let name = from_ansible.as_ref().map_or(name, |(name, _)| name);
    let within = |error: InputError| error.within(format_args!("the variable `{name}`"));
    let node = match (from_ansible, native) {
        (Some((_, node)), _) => variable.kind.parse_ansible(node),
        (None, Some(node)) if !node.is_null() => resolver.resolve(node).map_err(within)?,
        (None, _) => return Ok(None),
    };
    if variable.secret || variable.generate.is_some() {
        resolver.mark_secret(&node).map_err(within)?;
    }
    match variable.rule().read(&node).map_err(within)? {
        Value::String(path) if variable.kind == Kind::Path => absolute(&node, &path).map(Some).map_err(within),
        value => Ok(Some(value)),
    }
}

/// The first of the variable's Ansible names that has a value. `name=` is how people leave one out.
pub fn first_set<'a>(
    variable: &'a Variable,
    ansible: &Ansible,
    counts: impl Fn(&str) -> bool,
) -> Result<Option<(&'a str, Node)>, InputError> {
    for name in variable.ansible_names().iter().filter(|name| counts(name)) {
        let value = ansible.variables.get(name)?.filter(|value| !value.is_null() && value != "");
        if let Some((value, place)) = value.zip(ansible.variables.place(name)) {
            return Ok(Some((name, Node::of(&place, value))));
        }
    }
    Ok(None)
}

/// A task would take a relative path to be within its component.
fn absolute(node: &Node, written: &str) -> Result<Value, InputError> {
    let path = node.path(written);
    Location::Disk(path.clone()).require().map_err(|error| error.at(node.place()))?;
    let path = std::path::absolute(path).map_err(|error| InputError::new(error.to_string()).at(node.place()))?;
    Ok(path.to_string_lossy().into())
}
