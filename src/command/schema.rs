//! `fitout schema`: JSON Schemas for editors, generated from the types that read the files.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::component::{Definition, DefinitionFile, Kind, Task};
use crate::inventory::fleet::FleetFile;
use crate::inventory::{EntryFile, InventoryFile, Reference};
use crate::source::location::built_in_names;
use crate::template::jinja;

#[derive(Clone, Copy)]
pub enum SchemaOf {
    Inventory,
    Component,
    Fleet,
}

pub fn schema(of: SchemaOf) -> String {
    // The draft that editors' YAML support knows best.
    let generator = SchemaSettings::draft07().into_generator();
    let schema = match of {
        SchemaOf::Inventory => inventory(generator),
        SchemaOf::Component => generator.into_root_schema_for::<DefinitionFile>().to_value(),
        SchemaOf::Fleet => generator.into_root_schema_for::<FleetFile>().to_value(),
    };
    format!("{schema:#}\n")
}

fn inventory(mut generator: SchemaGenerator) -> Value {
    let entry = generator.subschema_for::<EntryFile>().to_value();
    let task = generator.subschema_for::<Option<Task>>().to_value();
    let reference = generator.subschema_for::<Reference>().to_value();
    let definitions = built_in_names().into_iter().filter_map(|name| Some((name, Definition::built_in(name).ok()?)));
    let built_in: Map<String, Value> =
        definitions.map(|(name, definition)| (name.to_owned(), built_in(&definition, &entry, &reference))).collect();
    let mut schema = generator.into_root_schema_for::<InventoryFile>().to_value();
    json_patch::merge(&mut schema, &json!({"properties": {"components": {"properties": built_in}}}));
    schema["definitions"]["Component"]["properties"]["tasks"]["additionalProperties"] = task;
    schema
}

/// A built-in's name with a `source` is a component of the user's own, with variables of its own.
fn built_in(definition: &Definition, entry: &Value, reference: &Value) -> Value {
    let variables: Map<String, Value> =
        definition.file.vars.keys().map(|name| (name.clone(), variable(definition, name, reference))).collect();
    let vars = json!({"type": ["object", "null"], "properties": variables, "additionalProperties": false});
    json!({
        "description": definition.file.description,
        "anyOf": [entry, {"type": "null"}],
        "if": {"required": ["source"]},
        "else": {"properties": {"vars": vars}},
    })
}

fn variable(definition: &Definition, name: &str, reference: &Value) -> Value {
    let variable = &definition.file.vars[name];
    let mut typed = match variable.kind {
        Kind::String | Kind::Path => json!({"type": ["string", "number", "boolean"]}),
        // An editor reads YAML 1.2, in which these are text.
        Kind::Bool => json!({"enum": [true, false, "yes", "no", "on", "off"]}),
        Kind::Int => json!({"type": "integer"}),
        Kind::Duration => json!({"type": ["string", "number"]}),
        Kind::List => json!({"type": "array"}),
        Kind::Map => json!({"type": "object"}),
        Kind::Labels => json!({"type": ["object", "string"]}),
    };
    if !variable.choices.is_empty() && variable.kind == Kind::String {
        typed = json!({"enum": variable.choices});
    }
    let mut schema = json!({"description": variable.description, "anyOf": [typed, reference, {"type": "null"}]});
    let default = definition.default_of(name).map(|node| variable.kind.shown(node));
    if let Some(default) = default.filter(|default| !default.as_str().is_some_and(jinja::is_template)) {
        schema["default"] = default;
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml;

    fn faults(of: SchemaOf, text: &str) -> Vec<String> {
        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.add_resource("urn:schema", serde_json::from_str(&schema(of)).unwrap()).unwrap();
        let index = compiler.compile("urn:schema", &mut schemas).unwrap();
        schemas.validate(&yaml::parse(text).unwrap(), index).err().iter().map(|error| format!("{error:#}")).collect()
    }

    fn in_repository(path: &str) -> String {
        std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }

    #[test]
    fn good_inventories_are_valid() {
        let full = "
components:
  monitoring: {vars: {alertmanager_config: {$sops: s.yaml, key: a.b}, crd_retries: {$env: RETRIES}, namespace: null}}
  poolboy: {source: ./mine, vars: {anything: 1}}
  lb:
    source: {chart: lb, repo: 'https://charts.example', version: 1.2.3}
    namespace: {name: lb, labels: {a: b}}
    overrides: [{match: {kind: Service}, ignore: [/spec/ports]}]
    vars_files: [lb.yaml]
  policies: {source: {git: 'https://git.example/a.git', ref: v1, path: a}, allow_run: true, installed: false}
  gateway: {source: {url: 'https://releases.example/a.yaml'}}
  tenants: {source: {oci: 'registry.example/a:1'}}
";
        let examples = ["inventory.example.yaml", "examples/openshift-4/inventory.yaml"].map(in_repository);
        for text in [&examples[0], &examples[1], full] {
            assert_eq!(faults(SchemaOf::Inventory, text), [""; 0]);
        }
    }

    #[test]
    fn the_built_in_definitions_are_valid() {
        for name in built_in_names() {
            let text = in_repository(&format!("components/{name}/component.yaml"));
            assert_eq!(faults(SchemaOf::Component, &text), [""; 0], "{name}");
        }
        for folder in ["certificate", "console", "login", "pipelines", "projects"] {
            let text = in_repository(&format!("examples/openshift-4/{folder}/component.yaml"));
            assert_eq!(faults(SchemaOf::Component, &text), [""; 0], "{folder}");
        }
        for helm in ["{chart: a}", "{chart: a, version: 1.2.3, namespace: b, values: {c: 1}}"] {
            assert_eq!(faults(SchemaOf::Component, &format!("tasks: {{a: {{helm: {helm}}}}}")), [""; 0]);
        }
    }

    #[test]
    fn good_fleets_are_valid() {
        for text in
            [&in_repository("examples/fleet/fleet.yaml"), "clusters: {a: , b: {needs: a, soak: 90, labels: {ring: 1}}}"]
        {
            assert_eq!(faults(SchemaOf::Fleet, text), [""; 0]);
        }
    }

    #[test]
    fn bad_files_are_not() {
        for (of, text) in [
            (SchemaOf::Inventory, "componets: {}"),
            (SchemaOf::Inventory, "platform: openshift-5"),
            (SchemaOf::Inventory, "components: {shop: {sorce: x}}"),
            (SchemaOf::Inventory, "components: {descheduler: {neds: []}}"),
            (SchemaOf::Inventory, "components: {descheduler: {vars: {dry_rn: true}}}"),
            (SchemaOf::Inventory, "components: {descheduler: {vars: {dry_run: maybe}}}"),
            (SchemaOf::Inventory, "components: {descheduler: {vars: {schedule: {$flie: x}}}}"),
            (SchemaOf::Fleet, "clusters: {a: {contxt: b}}"),
            (SchemaOf::Fleet, "{parallel: 0, clusters: {a: }}"),
            (SchemaOf::Component, "description: no tasks"),
            (SchemaOf::Component, "tasks: {a: {helm: {chart: x, valeus: {}}}}"),
            (SchemaOf::Component, "tasks: {a: {aply: x}}"),
            (SchemaOf::Component, "tasks: {a: {wait: {crds: x}}}"),
            (SchemaOf::Component, "{vars: {a: {type: text}}, tasks: {}}"),
        ] {
            assert_ne!(faults(of, text), [""; 0], "{text}");
        }
    }
}
