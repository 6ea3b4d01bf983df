//! What `fitout components` prints.

use serde_json::Value;

use super::tables::in_columns;
use crate::command::components::{Description, Listing, State, Task, Variable, one_line};
use crate::template::jinja;

pub fn as_text(listing: &Listing) -> String {
    match listing {
        Listing::All(all) => overview(all),
        Listing::One(one) => details(one),
    }
}

/// One `definition` event a line.
pub fn as_json(listing: &Listing) -> String {
    let line = |description: &Description| format!("{}\n", serde_json::json!(description));
    match listing {
        Listing::All(all) => all.iter().map(line).collect(),
        Listing::One(one) => line(one),
    }
}

fn word(state: State) -> String {
    match state {
        State::Enabled => "enabled".into(),
        State::Disabled => "disabled".into(),
        State::Available => "available".into(),
    }
}

fn overview(all: &[Description]) -> String {
    let header = ["NAME", "STATE", "SOURCE", "TAGS", "DESCRIPTION"].map(str::to_owned);
    let rows = all.iter().map(|Description { name, state, source, tags, description, .. }| {
        [name.clone(), word(*state), source.clone(), tags.join(","), description.clone()]
    });
    in_columns(std::iter::once(header).chain(rows))
}

fn details(component: &Description) -> String {
    let mut facts = vec![word(component.state), component.source.clone()];
    facts.extend(labelled("tags:", &component.tags).into_iter().chain(labelled("needs:", &component.needs)));
    let mut lines = vec![format!("{} ({})", component.name, facts.join("; "))];
    lines.extend(Some(component.description.clone()).filter(|text| !text.is_empty()));
    if !component.upstream.is_empty() {
        let rows = component.upstream.iter().map(|(program, version)| [format!("  {program}"), version.clone()]);
        lines.push(format!("\nUpstream\n{}", in_columns(rows).trim_end()));
    }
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
        lines.push(format!("\nTasks\n{}", in_columns(component.tasks.iter().map(task_row))));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::InputError;
    use crate::source::location::built_in_names;
    use crate::{command, inventory};

    fn describe_with(inventory: &str, name: Option<&str>, json: bool) -> Result<String, InputError> {
        let folder = tempfile::tempdir().unwrap();
        let definition = "
description: A shop
upstream: {till: 1.10}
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
        let listing = command::components::run(&request, name)?;
        let text = if json { as_json(&listing) } else { as_text(&listing) };
        Ok(text.replace(folder.path().to_str().unwrap(), "DIR"))
    }

    const SHOP: &str = "components: {shop: {source: ., tags: web, vars: {token: hunter2}}}";

    #[test]
    fn one_component_shows_its_variables_and_tasks_but_not_the_values_given() {
        let expected = r#"shop (enabled; DIR; tags: web)
A shop

Upstream
  till  1.10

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
        assert_eq!(lines.len(), 1 + built_in_names().len());
        assert_eq!([&lines[0]["event"], &lines[0]["name"], &lines[0]["state"]], ["definition", "shop", "enabled"]);
        assert!(lines[1..].iter().all(|line| line["state"] == "available"));
    }
}
