//! A task as it is written: exactly one action, and when to take it.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use super::action::Action;
use super::registry::{ACTIONS, WITH_VALUE};
use crate::model::InputError;
use crate::yaml::{Node, TextOr};

const SETTINGS: [&str; 4] = ["description", "when", "needs", "only_kinds"];

pub struct Task {
    pub settings: Settings,
    pub action: &'static Action,
    /// The action's, with their templates still in them.
    pub arguments: Node,
}

/// Exactly one action, and when to take it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    pub description: String,
    /// An expression; the task is left out unless it is true.
    #[schemars(with = "Option<TextOr<bool>>")]
    pub when: Option<String>,
    /// Tasks of this component that must be ready first.
    needs: Option<TextOr<Vec<String>>>,
    /// Keeps only the objects of these kinds. It is an error if there are none.
    #[serde(default)]
    pub only_kinds: Vec<String>,
}

impl Task {
    pub fn read(name: &str, node: &Node) -> Result<Self, InputError> {
        let actions: Vec<&str> = ACTIONS.iter().map(|action| action.key).collect();
        node.check_keys("key", &[&SETTINGS[..], &actions].concat())?;
        let settings = node.without(&actions).typed()?;

        let mut given = Vec::new();
        for action in ACTIONS {
            if let Some(arguments) = node.get(action.key).filter(|arguments| !arguments.is_null()) {
                given.push((action, arguments));
            }
        }
        let error = match given[..] {
            [(action, arguments)] => return Ok(Self { settings, action, arguments: arguments.clone() }),
            [] => InputError::new("it has no action").help(format!("give it one of: {}", actions.join(", "))),
            [(first, _), (second, _), ..] => {
                InputError::new(format!("it has both `{}` and `{}`", first.key, second.key))
                    .help("make each a task of its own")
            }
        };
        Err(error.within(format_args!("task `{name}`")).at(node.place()))
    }

    pub fn gives_value(&self) -> bool {
        WITH_VALUE.contains(&self.action.key)
    }

    pub fn needs(&self) -> &[String] {
        self.settings.needs.as_ref().map_or(&[], TextOr::as_slice)
    }
}

impl JsonSchema for Task {
    fn schema_name() -> Cow<'static, str> {
        "Task".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Settings::json_schema(generator);
        for action in ACTIONS {
            let mut arguments = (action.schema)(generator);
            arguments.insert("description".into(), action.description.into());
            schema.ensure_object()["properties"][action.key] = arguments.to_value();
        }
        schema
    }
}
