//! `component.yaml`. The doc comments here become the JSON Schema's descriptions.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::generate::Recipe;
use super::kind::{Kind, Rule};
use super::later::Later;
use super::order;
use super::tasks::Task;
use crate::model::InputError;
use crate::source::location::Location;
use crate::yaml::{Node, TextOr};

pub const FILE_NAME: &str = "component.yaml";

/// The names that expressions have besides the variables.
pub const RESERVED: [&str; 2] = ["cluster", "ansible"];

pub struct Definition {
    pub folder: Location,
    /// The file as parsed, which knows lines and holds what is read later.
    pub node: Node,
    pub file: DefinitionFile,
    pub tasks: IndexMap<String, Task>,
}

/// A component: its variables, and the tasks that install it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Component")]
pub struct DefinitionFile {
    #[serde(default)]
    pub description: String,
    /// For `--tags` and `--skip-tags`, besides the component's name.
    #[serde(default)]
    pub tags: Vec<String>,
    /// The programs that it installs, each with its version.
    #[serde(default)]
    pub upstream: IndexMap<String, String>,
    /// An expression over `ansible`: whether an Ansible inventory asks for this component.
    #[schemars(with = "Option<TextOr<bool>>")]
    pub ansible_enabled: Option<String>,
    /// An Ansible variable that starts with one of these, and that nothing reads, gets a warning.
    #[serde(default)]
    pub ansible_prefixes: Vec<String>,
    /// Ansible variables that have no effect on purpose. A name may end in `*`.
    #[serde(default)]
    pub ansible_ignored: Vec<String>,
    #[serde(default)]
    pub vars: IndexMap<String, Variable>,
    /// Names for values that are worked out from the variables. Users cannot set them.
    #[serde(default, rename = "let")]
    pub derived: IndexMap<String, Later<Value>>,
    /// Conditions on the variables. All that fail are reported together.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// What a run's summary tells the user.
    #[serde(default)]
    pub notes: Vec<Note>,
    /// Images that the manifests hide in arguments or configuration.
    #[serde(rename = "images")]
    _images: Option<Later<TextOr<Vec<Value>>>>,
    /// Values for people and for other components. Their templates see `tasks`.
    #[serde(rename = "outputs")]
    _outputs: Option<IndexMap<String, Later<Value>>>,
    #[serde(rename = "tasks")]
    _tasks: IndexMap<String, Later<Task>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variable {
    #[serde(rename = "type", default)]
    pub kind: Kind,
    #[serde(default)]
    pub description: String,
    /// It may be a template. `null` makes the variable optional; with no default, it is required.
    #[serde(rename = "default")]
    _default: Option<Later<Value>>,
    /// The only values allowed; for a list, of its items.
    #[serde(default)]
    #[schemars(with = "Vec<Value>")]
    pub choices: Vec<String>,
    /// A value that the user gives is masked wherever it lands.
    #[serde(default)]
    pub secret: bool,
    /// Unless the user gives a value, one is made, and kept from then on.
    pub generate: Option<Recipe>,
    /// Its name in an Ansible inventory, or several, of which the first that is set counts.
    pub ansible: Option<TextOr<Vec<String>>>,
}

impl Variable {
    pub fn rule(&self) -> Rule {
        Rule { kind: self.kind, choices: self.choices.clone() }
    }

    pub fn ansible_names(&self) -> &[String] {
        self.ansible.as_ref().map_or(&[], TextOr::as_slice)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// An expression; the check applies only if it is true.
    #[schemars(with = "Option<TextOr<bool>>")]
    pub when: Option<String>,
    /// An expression that must be true.
    #[schemars(with = "TextOr<bool>")]
    pub that: String,
    pub message: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Note {
    /// An expression; the note is shown only if it is true.
    #[schemars(with = "Option<TextOr<bool>>")]
    pub when: Option<String>,
    pub message: String,
}

impl Definition {
    pub fn read(folder: Location) -> Result<Self, InputError> {
        let location = folder.join(FILE_NAME);
        let node = Node::parse(&location.read()?, &location.name())?;
        let file = node.typed()?;
        let mut tasks = IndexMap::new();
        for (name, task) in node.get("tasks").map_or(&[][..], Node::entries) {
            tasks.insert(name.clone(), Task::read(name, task)?);
        }
        let definition = Self { folder, node, file, tasks };
        definition.check_variables()?;
        definition.check_recipes()?;
        definition.check_needs()?;
        Ok(definition)
    }

    pub fn built_in(name: &str) -> Result<Self, InputError> {
        Self::read(Location::BuiltIn(name.into()))
    }

    /// `None` if the variable is required.
    pub fn default_of(&self, variable: &str) -> Option<&Node> {
        self.node.get("vars")?.get(variable)?.get("default")
    }

    fn check_variables(&self) -> Result<(), InputError> {
        let is_name = |name: &str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let vars = self.file.vars.keys().map(|name| ("vars", name));
        for (section, name) in vars.chain(self.file.derived.keys().map(|name| ("let", name))) {
            let is_taken = RESERVED.contains(&name.as_str()) || (section == "let" && self.file.vars.contains_key(name));
            let error = if !is_name(name) {
                InputError::new(format!("`{name}` is not a name of letters, digits and `_`"))
            } else if is_taken {
                InputError::new(format!("the name `{name}` is taken"))
            } else {
                continue;
            };
            return Err(error.at(self.node.place_of(&[section, name])).help("choose another name"));
        }
        Ok(())
    }

    fn check_recipes(&self) -> Result<(), InputError> {
        for (name, variable) in &self.file.vars {
            let Some(recipe) = &variable.generate else { continue };
            let checked = if variable.kind != Kind::String || self.default_of(name).is_some() {
                Err(InputError::new("a variable with `generate` is a string, and has no `default`"))
            } else {
                recipe.check()
            };
            checked.map_err(|error| error.at(self.node.place_of(&["vars", name, "generate"])))?;
        }
        Ok(())
    }

    fn check_needs(&self) -> Result<(), InputError> {
        let needs = self.tasks.iter().map(|(name, task)| (name.as_str(), task.needs())).collect();
        order::sorted("task", &needs, |name| Some(self.node.place_of(&["tasks", name, "needs"]))).map(drop)
    }
}
