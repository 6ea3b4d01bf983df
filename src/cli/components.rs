//! `fitout components`: what can be installed, and what can be set.

use serde::Serialize;
use serde_json::Value;

use crate::component::{self, Definition, Kind};
use crate::inventory::{self, Inventory, Source};
use crate::model::InputError;
use crate::secret::mask;
use crate::template::jinja;
use crate::ui;

/// It shows definitions only. The inventory's values stay out of it, as they may be secret.
#[derive(Serialize)]
#[serde(tag = "event", rename = "definition")]
struct Description {
    name: String,
    state: State,
    source: String,
    tags: Vec<String>,
    needs: Vec<String>,
    description: String,
    variables: Vec<Variable>,
    tasks: Vec<Task>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Enabled,
    Disabled,
    /// Built in, and not in the inventory.
    Available,
}

#[derive(Serialize)]
struct Variable {
    name: String,
    #[serde(rename = "type")]
    kind: Kind,
    /// Absent if it is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<Value>,
    choices: Vec<String>,
    secret: bool,
    ansible: Vec<String>,
    description: String,
}

#[derive(Serialize)]
struct Task {
    name: String,
    action: &'static str,
    needs: Vec<String>,
    when: Option<String>,
    description: String,
}

pub fn describe(request: &inventory::Request, name: Option<&str>, json: bool) -> Result<String, InputError> {
    let inventory = if request.finds_nothing() { Inventory::default() } else { inventory::load(request)? };
    let all = descriptions(&inventory)?;
    let find = |name: &str| {
        let found = all.iter().find(|it| it.name == name);
        found.ok_or_else(|| InputError::unknown("component", name, all.iter().map(|it| &it.name)))
    };
    let line = |description: &Description| format!("{}\n", serde_json::json!(description));
    Ok(match (name.map(find).transpose()?, json) {
        (Some(one), true) => line(one),
        (Some(one), false) => details(one),
        (None, true) => all.iter().map(line).collect(),
        (None, false) => overview(&all),
    })
}

fn descriptions(inventory: &Inventory) -> Result<Vec<Description>, InputError> {
    let mut all = Vec::new();
    for declared in component::declare(inventory)? {
        let source = match &declared.entry.source {
            None => BUILT_IN.to_owned(),
            Some(Source::Path(path)) => path.display().to_string(),
            Some(Source::Chart(chart)) => format!("chart {}", chart.chart),
        };
        let state = if declared.enabled { State::Enabled } else { State::Disabled };
        let defined = Description::new(&declared.entry.name, declared.definition.as_ref())?;
        all.push(Description { state, source, tags: declared.tags, needs: declared.entry.needs, ..defined });
    }
    for name in component::built_in_names() {
        if !all.iter().any(|it| it.name == name) {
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
            tags: definition.map(|it| it.file.tags.clone()).unwrap_or_default(),
            needs: Vec::new(),
            description: definition.map(|it| one_line(&it.file.description)).unwrap_or_default(),
            variables: definition.map(variables).unwrap_or_default(),
            tasks: definition.map(tasks).transpose()?.unwrap_or_default(),
        })
    }

    fn state(&self) -> String {
        jinja::print(&serde_json::json!(self.state))
    }
}

fn variables(definition: &Definition) -> Vec<Variable> {
    let described = definition.file.vars.iter().map(|(name, variable)| Variable {
        name: name.clone(),
        kind: variable.kind,
        default: definition.default_of(name).map(|node| match variable.kind.shown(node) {
            default if variable.secret && !default.is_null() => mask::HIDDEN.into(),
            default => default,
        }),
        choices: variable.choices.clone(),
        secret: variable.secret,
        ansible: variable.ansible_names().to_vec(),
        description: one_line(&variable.description),
    });
    described.collect()
}

fn tasks(definition: &Definition) -> Result<Vec<Task>, InputError> {
    let described = definition.file.tasks.iter().map(|(name, task)| {
        Ok(Task {
            name: name.clone(),
            action: task.action()?.1,
            needs: task.needs().to_vec(),
            when: task.when.as_deref().map(one_line),
            description: one_line(&task.description),
        })
    });
    described.collect()
}

fn overview(all: &[Description]) -> String {
    let header = ["NAME", "STATE", "SOURCE", "TAGS", "DESCRIPTION"].map(str::to_owned);
    let rows = all
        .iter()
        .map(|it| [it.name.clone(), it.state(), it.source.clone(), it.tags.join(","), it.description.clone()]);
    ui::in_columns(std::iter::once(header).chain(rows))
}

fn details(component: &Description) -> String {
    let mut facts = vec![component.state(), component.source.clone()];
    facts.extend(labelled("tags:", &component.tags).into_iter().chain(labelled("needs:", &component.needs)));
    let mut lines = vec![format!("{} ({})", component.name, facts.join("; "))];
    lines.extend(Some(component.description.clone()).filter(|text| !text.is_empty()));
    if !component.variables.is_empty() {
        lines.push("\nVariables".to_owned());
        lines.extend(component.variables.iter().flat_map(variable_lines));
    }
    let task_row = |task: &Task| {
        let when = task.when.as_ref().map(|when| format!("when {when}"));
        let about = labelled("after", &task.needs).into_iter().chain(when).chain([task.description.clone()]);
        let about: Vec<String> = about.filter(|part| !part.is_empty()).collect();
        [format!("  {}", task.name), task.action.to_owned(), about.join("; ")]
    };
    if !component.tasks.is_empty() {
        lines.push(format!("\nTasks\n{}", ui::in_columns(component.tasks.iter().map(task_row))));
    }
    format!("{}\n", lines.join("\n").trim_end())
}

fn variable_lines(variable: &Variable) -> Vec<String> {
    let secret = if variable.secret { ", secret" } else { "" };
    let default = match &variable.default {
        None => ", required".to_owned(),
        Some(Value::Null) => ", optional".to_owned(),
        Some(Value::String(text)) if variable.secret || jinja::is_template(text) => format!(" = {}", one_line(text)),
        Some(value) => format!(" = {value}"),
    };
    let more = [
        Some(variable.description.clone()),
        labelled("One of:", &variable.choices),
        labelled("Ansible:", &variable.ansible),
    ];
    let more = more.into_iter().flatten().filter(|line| !line.is_empty()).map(|line| format!("      {line}"));
    std::iter::once(format!("  {}: {}{secret}{default}", variable.name, variable.kind)).chain(more).collect()
}

fn labelled(label: &str, items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| format!("{label} {}", items.join(", ")))
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe_with(inventory: &str, name: Option<&str>, json: bool) -> Result<String, InputError> {
        let folder = tempfile::tempdir().unwrap();
        let definition = "
description: A shop
vars:
  code: {default: 004, description: Its code., ansible: shop_code}
  size: {type: string, choices: [s, m], default: '{{ cluster.platform }}'}
  token: {secret: true}
  pin: {secret: true, default: hunter2}
tasks:
  one: {apply: a.yaml}
  second: {needs: [one], when: code, wait: {crd: a.b}}
";
        std::fs::write(folder.path().join("component.yaml"), definition).unwrap();
        std::fs::write(folder.path().join("inventory.yaml"), inventory).unwrap();
        let request = inventory::Request { files: vec![folder.path().join("inventory.yaml")], ..Default::default() };
        describe(&request, name, json).map(|text| text.replace(folder.path().to_str().unwrap(), "DIR"))
    }

    const SHOP: &str = "components: {shop: {source: ., tags: web, vars: {token: hunter2}}}";

    #[test]
    fn one_component_shows_its_variables_and_tasks_but_not_the_values_given() {
        let expected = r#"shop (enabled; DIR; tags: web)
A shop

Variables
  code: string = "004"
      Its code.
      Ansible: shop_code
  size: string = {{ cluster.platform }}
      One of: s, m
  token: string, secret, required
  pin: string, secret = (secret)

Tasks
  one     apply
  second  wait   after one; when code
"#;
        assert_eq!(describe_with(SHOP, Some("shop"), false).unwrap(), expected);
        assert_eq!(describe_with(SHOP, Some("shpo"), false).unwrap_err().help.unwrap(), "did you mean `shop`?");
    }

    #[test]
    fn a_cell_may_be_of_any_length() {
        let tag = "x".repeat(70_000);
        assert!(describe_with(&SHOP.replace("web", &tag), None, false).unwrap().contains(&tag));
    }

    #[test]
    fn the_list_has_the_inventory_and_then_the_other_built_ins() {
        let text = describe_with(SHOP, None, true).unwrap();
        let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(lines.len(), 1 + component::built_in_names().len());
        assert_eq!([&lines[0]["event"], &lines[0]["name"], &lines[0]["state"]], ["definition", "shop", "enabled"]);
        assert!(lines[1..].iter().all(|line| line["state"] == "available"));
    }
}
