//! Ansible's filters on lists.
//!
//! Ansible leaves the order of a union, difference or intersection to Python's sets. Here it is that of the lists,
//! since a manifest must be the same from run to run.

use indexmap::IndexSet;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, Value as Jinja};
use serde_json::Value;

use super::value::{from_json, invalid, or_named, to_json};

pub fn add_to(env: &mut Environment<'static>) {
    env.add_filter("flatten", flatten);
    env.add_filter("union", |one: &Jinja, other: &Jinja| {
        combine("union", one, other, |one, other| one.union(other).cloned().collect())
    });
    env.add_filter("difference", |one: &Jinja, other: &Jinja| {
        combine("difference", one, other, |one, other| one.difference(other).cloned().collect())
    });
    env.add_filter("intersect", |one: &Jinja, other: &Jinja| {
        combine("intersect", one, other, |one, other| one.intersection(other).cloned().collect())
    });
}

fn combine(
    filter: &str,
    one: &Jinja,
    other: &Jinja,
    operation: fn(&IndexSet<Value>, &IndexSet<Value>) -> Value,
) -> Result<Jinja, Error> {
    let one = items(filter, one)?.into_iter().collect();
    let other = items(filter, other)?.into_iter().collect();
    Ok(from_json(&operation(&one, &other)))
}

/// As in Python, the items of a map are its keys.
fn items(filter: &str, list: &Jinja) -> Result<Vec<Value>, Error> {
    match to_json(list)? {
        Value::Array(items) => Ok(items),
        Value::Object(map) => Ok(map.into_iter().map(|(key, _)| key.into()).collect()),
        _ => Err(invalid(format!("`{filter}` takes lists"))),
    }
}

fn flatten(list: &Jinja, levels: Option<usize>, skip_nulls: Option<bool>, options: Kwargs) -> Result<Jinja, Error> {
    let levels = or_named(levels, &options, "levels")?.unwrap_or(usize::MAX);
    let skip_nulls = or_named(skip_nulls, &options, "skip_nulls")?.unwrap_or(true);
    options.assert_all_used()?;
    let mut flat = Vec::new();
    flatten_into(&mut flat, items("flatten", list)?, levels, skip_nulls);
    Ok(from_json(&flat.into()))
}

fn flatten_into(flat: &mut Vec<Value>, items: Vec<Value>, levels: usize, skip_nulls: bool) {
    for item in items {
        match item {
            Value::Array(inner) if levels > 0 => flatten_into(flat, inner, levels - 1, skip_nulls),
            // Ansible takes these two words for null too.
            _ if skip_nulls && (item.is_null() || item == "None" || item == "null") => {}
            _ => flat.push(item),
        }
    }
}
