//! Reads a selected component as far as that can be done without a cluster.

use std::collections::BTreeSet;

use super::body::Body;
use super::declared::Declared;
use super::variables;
use crate::inventory::{Entry, Inventory, Nulls, Resolver, Source, lay_below_vars, name_generated, path_of_item};
use crate::model::InputError;
use crate::source::location::Location;
use crate::source::{Format, Tally, without_secrets};

pub struct Loaded {
    /// The references in its overrides are resolved.
    pub entry: Entry,
    pub tags: Vec<String>,
    pub body: Body,
    pub secrets: BTreeSet<String>,
}

impl Loaded {
    pub fn read(
        mut declared: Declared,
        inventory: &Inventory,
        tally: &Tally,
        mut resolver: Resolver,
    ) -> Result<Self, InputError> {
        match read_body(&mut declared, inventory, tally, &mut resolver) {
            Ok(body) => Ok(Self { entry: declared.entry, tags: declared.tags, body, secrets: resolver.secrets }),
            Err(error) => Err(without_secrets(error.within(&declared.entry.name), &resolver.secrets)),
        }
    }
}

fn read_body(
    declared: &mut Declared,
    inventory: &Inventory,
    tally: &Tally,
    resolver: &mut Resolver,
) -> Result<Body, InputError> {
    if !declared.entry.vars_files.is_empty() {
        let nulls = if declared.definition.is_some() { Nulls::Unset } else { Nulls::Stay };
        declared.entry.vars = lay_below_vars(&declared.entry, nulls, resolver)?;
    }
    name_generated(&mut declared.entry.vars, "vars");
    let vars = declared.vars(inventory)?;
    for (index, change) in declared.entry.overrides.iter_mut().enumerate() {
        let written = declared.entry.node.get("overrides").and_then(|overrides| overrides.items().get(index));
        let path = written.and_then(|written| path_of_item(written, "overrides"));
        for (key, patch) in [("patch", &mut change.patch), ("json_patch", &mut change.json_patch)] {
            let Some(patch) = patch else { continue };
            if let Some(path) = &path {
                name_generated(patch, &format!("{path}.{key}"));
            }
            *patch = resolver.resolve(patch)?;
        }
    }
    let entry = &declared.entry;
    if let Some((definition, vars)) = declared.definition.take().zip(vars) {
        let given = variables::given(&definition, entry, &vars, inventory, resolver)?;
        return Ok(Body::Defined { definition: Box::new(definition), given });
    }
    let format = match &entry.source {
        Some(Source::Chart(chart)) => Ok(Format::Chart(chart.clone())),
        Some(Source::Path(path)) => Format::read(Location::of_source(path, entry.fetched.as_ref()), tally),
        Some(Source::Operator(operator)) => Ok(Format::Operator(operator.clone())),
        Some(Source::Remote(remote)) => Err(InputError::new(format!("{} is not fetched", remote.origin.address()))),
        None => Err(InputError::new("it has no `source`")),
    };
    let body = format.and_then(|format| Body::of(format, entry, &inventory.assignments, resolver));
    body.map_err(|error| error.at(entry.place("source")))
}
