//! `fitout components`: what can be installed, and what can be set.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use crate::component::{self, Definition, Kind};
use crate::inventory::{self, Inventory, Source};
use crate::model::InputError;
use crate::secret::mask;
use crate::source::location::built_in_names;

/// It shows definitions only. The inventory's values stay out of it, as they may be secret.
#[derive(Serialize)]
#[serde(tag = "event", rename = "definition")]
pub struct Description {
    pub name: String,
    pub state: State,
    pub source: String,
    pub tags: Vec<String>,
    pub needs: Vec<String>,
    pub description: String,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub upstream: IndexMap<String, String>,
    pub variables: Vec<Variable>,
    pub tasks: Vec<Task>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Enabled,
    Disabled,
    /// Built in, and not in the inventory.
    Available,
}

#[derive(Serialize)]
pub struct Variable {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    /// Absent if it is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    pub choices: Vec<String>,
    pub secret: bool,
    pub ansible: Vec<String>,
    pub description: String,
}

#[derive(Serialize)]
pub struct Task {
    pub name: String,
    pub action: &'static str,
    pub needs: Vec<String>,
    pub when: Option<String>,
    pub description: String,
}

pub enum Listing {
    All(Vec<Description>),
    One(Box<Description>),
}

pub fn run(request: &inventory::Request, name: Option<&str>) -> Result<Listing, InputError> {
    let inventory = if request.finds_nothing() { Inventory::default() } else { inventory::load(request)? };
    let mut all = descriptions(&inventory)?;
    let Some(name) = name else { return Ok(Listing::All(all)) };
    let Some(position) = all.iter().position(|component| component.name == name) else {
        return Err(InputError::unknown("component", name, all.iter().map(|component| &component.name)));
    };
    Ok(Listing::One(Box::new(all.swap_remove(position))))
}

fn descriptions(inventory: &Inventory) -> Result<Vec<Description>, InputError> {
    let mut all = Vec::new();
    for declared in component::declare(inventory)? {
        let source = match &declared.entry.source {
            None => BUILT_IN.to_owned(),
            Some(Source::Path(path)) => path.display().to_string(),
            Some(Source::Chart(chart)) => format!("chart {}", chart.chart),
            Some(Source::Operator(operator)) => format!("operator {}", operator.name),
            Some(Source::Remote(remote)) => remote.origin.address().to_owned(),
        };
        let state = if declared.enabled { State::Enabled } else { State::Disabled };
        let defined = Description::new(&declared.entry.name, declared.definition.as_ref())?;
        all.push(Description { state, source, tags: declared.tags, needs: declared.entry.needs, ..defined });
    }
    for name in built_in_names() {
        if !all.iter().any(|component| component.name == name) {
            all.push(Description::new(name, Some(&Definition::built_in(name)?))?);
        }
    }
    Ok(all)
}

const BUILT_IN: &str = "built in";

impl Description {
    fn new(name: &str, definition: Option<&Definition>) -> Result<Self, InputError> {
        Ok(Self {
            name: name.to_owned(),
            state: State::Available,
            source: BUILT_IN.to_owned(),
            tags: definition.map(|definition| definition.file.tags.clone()).unwrap_or_default(),
            needs: Vec::new(),
            description: definition.map(|definition| one_line(&definition.file.description)).unwrap_or_default(),
            upstream: definition.map(|definition| definition.file.upstream.clone()).unwrap_or_default(),
            variables: definition.map(variables).unwrap_or_default(),
            tasks: definition.map(tasks).unwrap_or_default(),
        })
    }
}

fn variables(definition: &Definition) -> Vec<Variable> {
    let described = definition.file.vars.iter().map(|(name, variable)| Variable {
        name: name.clone(),
        kind: variable.kind,
        default: definition
            .default_of(name)
            .map(|node| match variable.kind.shown(node) {
                default if variable.secret && !default.is_null() => mask::HIDDEN.into(),
                default => default,
            })
            .or(variable.generate.as_ref().map(|_| "(generated)".into())),
        choices: variable.choices.clone(),
        secret: variable.secret || variable.generate.is_some(),
        ansible: variable.ansible_names().to_vec(),
        description: one_line(&variable.description),
    });
    described.collect()
}

fn tasks(definition: &Definition) -> Vec<Task> {
    let described = definition.tasks.iter().map(|(name, task)| Task {
        name: name.clone(),
        action: task.action.key,
        needs: task.needs().to_vec(),
        when: task.settings.when.as_deref().map(one_line),
        description: one_line(&task.settings.description),
    });
    described.collect()
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
