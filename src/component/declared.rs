//! The inventory's components, each with its definition if it has one. Nothing is resolved yet.

use rayon::prelude::*;

use super::agenda::Additions;
use super::ansible;
use super::definition::{self, Definition};
use super::order;
use super::variables;
use crate::inventory::{Chart, Entry, Inventory, Source, offering_components};
use crate::model::{InputError, Place, nearest};
use crate::source::location::{Location, built_in_names};
use crate::source::{helm, in_order};
use crate::template::jinja;
use crate::yaml::Node;

pub struct Declared {
    pub entry: Entry,
    /// `None` for a source that has no `component.yaml`.
    pub definition: Option<Definition>,
    pub enabled: bool,
    /// The entry's and the definition's, without the name.
    pub tags: Vec<String>,
}

impl Declared {
    /// Its `vars` with `-e` merged in, if it has a definition; each is a variable that it has.
    pub fn vars(&self, inventory: &Inventory) -> Result<Option<Node>, InputError> {
        let Some(definition) = &self.definition else { return Ok(None) };
        let known = &definition.file.vars;
        let is_text = |name: &str| known.get(name).is_none_or(|variable| variable.kind.is_text());
        let vars = variables::written(&self.entry, &inventory.assignments, is_text)?;
        vars.check_keys("variable", &known.keys().collect::<Vec<_>>())?;
        Ok(Some(vars))
    }

    /// The charts that its files name outright, and the `helm` tasks whose chart only a render would tell.
    pub fn charts(&self) -> (Vec<Chart>, Vec<&str>) {
        let Some(definition) = &self.definition else {
            let chart = match &self.entry.source {
                Some(Source::Path(path)) if helm::Chart::is_at(path) => {
                    Some(Chart { chart: path.display().to_string(), ..Chart::default() })
                }
                Some(Source::Chart(chart)) => Some(chart.clone()),
                _ => None,
            };
            return (Vec::from_iter(chart), Vec::new());
        };
        let (mut charts, mut templated) = (Vec::new(), Vec::new());
        for (name, task) in definition.tasks.iter().filter(|(_, task)| task.action.key == "helm") {
            let address = task.arguments.without(&["namespace", "values", "release"]);
            let is_literal = address.entries().iter().all(|(_, part)| !part.text().is_some_and(jinja::is_template));
            match address.typed::<Chart>() {
                Ok(chart) if is_literal => charts.push(Chart { folder: definition.folder.path().to_owned(), ..chart }),
                _ => templated.push(name.as_str()),
            }
        }
        (charts, templated)
    }
}

/// Also checks every name that the inventory uses, selected or not, so that a slip shows at once.
pub fn declare(inventory: &Inventory) -> Result<Vec<Declared>, InputError> {
    let mut entries: Vec<(Entry, bool)> = inventory.entries.iter().map(|entry| (entry.clone(), true)).collect();
    if let Some(ansible) = &inventory.ansible {
        let place = ansible.file.clone().unwrap_or_else(|| Place::file("-e"));
        let unlisted =
            built_in_names().into_iter().filter(|name| !inventory.entries.iter().any(|entry| entry.name == *name));
        entries.extend(unlisted.map(|name| (Entry::bare(name, &place), false)));
    }
    imply_needs(&mut entries, inventory)?;
    let declared = in_order(entries.into_par_iter().map(|(entry, listed)| declare_one(entry, listed, inventory)))?;
    let names = || declared.iter().map(|component| component.entry.name.as_str());
    if let Some(stray) = inventory.assignments.iter().find(|flag| !names().any(|name| name == flag.component)) {
        return Err(InputError::unknown("component", &stray.component, names()).at(stray.place()));
    }
    let needs =
        declared.iter().map(|component| (component.entry.name.as_str(), component.entry.needs.as_slice())).collect();
    let place_of = |name: &str| {
        declared.iter().find(|component| component.entry.name == name).map(|component| component.entry.place("needs"))
    };
    order::sorted("component", &needs, place_of)?;
    Ok(declared)
}

/// To use a component's output is to need it.
fn imply_needs(entries: &mut [(Entry, bool)], inventory: &Inventory) -> Result<(), InputError> {
    let names: Vec<String> = entries.iter().map(|(entry, _)| entry.name.clone()).collect();
    for (entry, _) in entries {
        for (component, place) in offering_components(entry, inventory.shared.as_ref()) {
            if !names.contains(&component) {
                return Err(InputError::unknown("component", &component, &names).within(&entry.name).at(place));
            }
            if !entry.needs.contains(&component) {
                entry.needs.push(component);
            }
        }
    }
    Ok(())
}

fn declare_one(entry: Entry, listed: bool, inventory: &Inventory) -> Result<Declared, InputError> {
    let name = entry.name.clone();
    let definition = match &entry.source {
        None => Some(built_in(&entry)?),
        // Its files need not be there: it may be off for that very reason.
        Some(Source::Path(path)) if entry.enabled == Some(false) && !path.exists() => None,
        Some(Source::Path(path)) => from_path(Location::of_source(path, entry.fetched.as_ref()))
            .map_err(|error| error.at(entry.place("source")).within(&name))?,
        Some(Source::Chart(_) | Source::Remote(_) | Source::Operator(_)) => None,
    };
    let enabled = match definition.as_ref().zip(inventory.ansible.as_ref()) {
        Some((definition, variables)) => ansible::is_enabled(&entry, listed, definition, variables)?,
        None => entry.enabled.unwrap_or(true),
    };
    let mut tags: Vec<String> =
        definition.iter().flat_map(|definition| &definition.file.tags).chain(&entry.tags).cloned().collect();
    tags.sort();
    tags.dedup();
    Additions::of(&entry).map_err(|error| error.within(&name))?;
    let declared = Declared { entry, definition, enabled, tags };
    declared.vars(inventory).map_err(|error| error.within(&name))?;
    Ok(declared)
}

fn built_in(entry: &Entry) -> Result<Definition, InputError> {
    let names = built_in_names();
    if names.contains(&entry.name.as_str()) {
        return Definition::built_in(&entry.name);
    }
    let error = InputError::unknown("component", &entry.name, &names).at(entry.node.place());
    Err(match nearest(&entry.name, &names) {
        Some(_) => error,
        None => error.help(format!("give it a `source`, or choose a built-in one: {}", names.join(", "))),
    })
}

fn from_path(location: Location) -> Result<Option<Definition>, InputError> {
    location.require()?;
    let folder = if location.path().ends_with(definition::FILE_NAME) { location.parent() } else { location };
    if folder.join(definition::FILE_NAME).exists() {
        return Definition::read(folder).map(Some);
    }
    if folder.join("component.yml").exists() {
        return Err(
            InputError::new(format!("{} holds component.yml", folder.name())).help("rename it to component.yaml")
        );
    }
    Ok(None)
}
