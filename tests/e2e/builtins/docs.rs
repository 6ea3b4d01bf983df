//! The variable tables of docs/built-ins.md say what the definitions say.

use std::fs;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::in_checkout;

#[derive(Deserialize)]
struct Definition {
    vars: IndexMap<String, Variable>,
}

#[derive(Deserialize)]
struct Variable {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    default: Value,
    generate: Option<Value>,
    description: String,
}

#[test]
fn the_variable_tables_match_the_definitions() {
    let page = fs::read_to_string(in_checkout("docs/built-ins.md")).unwrap();
    for component in ["monitoring", "descheduler", "poolboy"] {
        let text = fs::read_to_string(in_checkout(&format!("components/{component}/component.yaml"))).unwrap();
        let definition: Definition = serde_saphyr::from_str(&text).unwrap();
        let (_, section) = page.split_once(&format!("### Variables of {component}\n")).unwrap();
        let rows = section.lines().skip_while(|line| !line.starts_with("| `")).take_while(|line| !line.is_empty());
        let rows: Vec<Vec<&str>> = rows.map(|row| row.trim_matches('|').split('|').map(str::trim).collect()).collect();
        assert_eq!(rows.len(), definition.vars.len(), "the number of {component}'s variables");

        for (row, (name, variable)) in rows.iter().zip(&definition.vars) {
            let default = match &variable.default {
                Value::Null if variable.generate.is_some() => "generated".to_owned(),
                Value::Null => "unset".to_owned(),
                // The page puts a computed default in words.
                Value::String(text) if text.contains("{{") => row[2].to_owned(),
                Value::String(text) => format!("`{text}`"),
                other => format!("`{other}`"),
            };
            assert_eq!(*row, [&format!("`{name}`"), &variable.kind, &default, &variable.description]);
        }
    }
}
