//! `component.yaml`. The doc comments here become the JSON Schema's descriptions.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::kind::{Kind, Rule};
use super::order;
use super::variables;
use crate::inventory::Chart;
use crate::model::InputError;
use crate::source::location::Location;
use crate::yaml::{Content, Node, TextOr};

pub const FILE_NAME: &str = "component.yaml";

/// The names that expressions have besides the variables.
pub const RESERVED: [&str; 2] = ["cluster", "ansible"];

pub struct Definition {
    pub folder: Location,
    /// The file as parsed, which knows lines and holds the tasks' arguments.
    pub node: Node,
    pub file: DefinitionFile,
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
    pub derived: IndexMap<String, Arguments<Value>>,
    /// Conditions on the variables. All that fail are reported together.
    #[serde(default)]
    pub checks: Vec<Check>,
    /// What a run's summary tells the user.
    #[serde(default)]
    pub notes: Vec<Note>,
    /// Images that the manifests hide in arguments or configuration.
    #[serde(rename = "images")]
    _images: Option<Arguments<TextOr<Vec<Value>>>>,
    pub tasks: IndexMap<String, TaskFile>,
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
    _default: Option<Arguments<Value>>,
    /// The only values allowed; for a list, of its items.
    #[serde(default)]
    #[schemars(with = "Vec<Value>")]
    pub choices: Vec<String>,
    /// A value that the user gives is masked wherever it lands.
    #[serde(default)]
    pub secret: bool,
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

/// Exactly one action, and when to take it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Task")]
pub struct TaskFile {
    #[serde(default)]
    pub description: String,
    /// An expression; the task is left out unless it is true.
    #[schemars(with = "Option<TextOr<bool>>")]
    pub when: Option<String>,
    /// Tasks of this component that must be ready first.
    needs: Option<TextOr<Vec<String>>>,
    /// Files or folders of manifests. Only `.j2` files are templated.
    apply: Option<Arguments<Paths>>,
    /// Keeps only the objects of these kinds. It is an error if there are none.
    #[serde(default)]
    pub only_kinds: Vec<String>,
    /// An OpenShift Template, processed as `oc process` would.
    openshift_template: Option<Arguments<TemplateArguments>>,
    /// A chart, rendered by `helm`.
    helm: Option<Arguments<HelmArguments>>,
    /// The folder of a kustomization.
    kustomize: Option<Arguments<String>>,
    /// Files that hold some fields of objects that someone else owns.
    patch: Option<Arguments<Paths>>,
    /// Keys inside a ConfigMap's YAML document that others edit too.
    merge_config: Option<Arguments<MergeConfigArguments>>,
    /// Labels that a schedulable node must have.
    require_nodes: Option<Arguments<TextOr<BTreeMap<String, Value>>>>,
    /// A namespace to join to OpenShift's global network.
    join_global_network: Option<Arguments<String>>,
    /// Something that an operator will make true.
    wait: Option<Arguments<WaitArguments>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Apply,
    OpenshiftTemplate,
    Helm,
    Kustomize,
    Patch,
    MergeConfig,
    RequireNodes,
    JoinGlobalNetwork,
    Wait,
}

impl TaskFile {
    pub fn needs(&self) -> &[String] {
        self.needs.as_ref().map_or(&[], TextOr::as_slice)
    }

    /// Its action, and the key that holds the arguments.
    pub fn action(&self) -> Result<(Action, &'static str), InputError> {
        let all = [
            (Action::Apply, "apply", self.apply.is_some()),
            (Action::OpenshiftTemplate, "openshift_template", self.openshift_template.is_some()),
            (Action::Helm, "helm", self.helm.is_some()),
            (Action::Kustomize, "kustomize", self.kustomize.is_some()),
            (Action::Patch, "patch", self.patch.is_some()),
            (Action::MergeConfig, "merge_config", self.merge_config.is_some()),
            (Action::RequireNodes, "require_nodes", self.require_nodes.is_some()),
            (Action::JoinGlobalNetwork, "join_global_network", self.join_global_network.is_some()),
            (Action::Wait, "wait", self.wait.is_some()),
        ];
        let mut given = all.iter().filter(|(.., given)| *given);
        match (given.next(), given.next()) {
            (Some((action, key, _)), None) => Ok((*action, key)),
            (Some((_, first, _)), Some((_, second, _))) => {
                Err(InputError::new(format!("it has both `{first}` and `{second}`"))
                    .help("make each a task of its own"))
            }
            _ => Err(InputError::new("it has no action")
                .help(format!("give it one of: {}", all.map(|(_, key, _)| key).join(", ")))),
        }
    }
}

/// Stands for a value that is read later, from its node, once its templates have been filled in.
pub struct Arguments<T>(PhantomData<T>);

impl<'de, T> Deserialize<'de> for Arguments<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self(PhantomData))
    }
}

impl<T: JsonSchema> JsonSchema for Arguments<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

pub type Paths = TextOr<Vec<String>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TemplateArguments {
    pub file: String,
    /// A parameter that is null keeps the Template's own value.
    #[serde(default)]
    #[schemars(with = "TextOr<BTreeMap<String, Value>>")]
    pub params: BTreeMap<String, Option<String>>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct HelmArguments {
    #[schemars(flatten)]
    pub chart: Chart,
    /// The release's namespace. The default is the component's.
    pub namespace: Option<String>,
    #[schemars(default, with = "TextOr<BTreeMap<String, Value>>")]
    pub values: BTreeMap<String, Value>,
}

impl HelmArguments {
    /// Serde's own `flatten` would lose the lines, and the text of a scalar such as `1.10`.
    pub fn read(node: &Node) -> Result<Self, InputError> {
        let schema = schemars::schema_for!(Self).to_value();
        let keys: Vec<&String> = schema["properties"].as_object().into_iter().flat_map(|it| it.keys()).collect();
        variables::check_names("key", node, &keys)?;
        let mut chart = node.clone();
        if let Content::Map(entries) = &mut chart.content {
            entries.retain(|(key, _)| key != "namespace" && key != "values");
        }
        Ok(Self {
            chart: chart.typed()?,
            namespace: node.get("namespace").map_or(Ok(None), Node::typed)?,
            values: node.get("values").map_or(Ok(BTreeMap::new()), Node::typed)?,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeConfigArguments {
    /// The ConfigMap's name. It is created if absent.
    pub configmap: String,
    pub namespace: Option<String>,
    /// The key that holds the YAML document.
    pub key: String,
    /// Merged into the document; a null removes its key.
    #[schemars(with = "TextOr<BTreeMap<String, Value>>")]
    pub values: serde_json::Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitArguments {
    /// The name of a CRD that must be established.
    pub crd: Option<String>,
    /// An object that must exist, and be ready unless `condition` or `until` says what to wait for.
    pub object: Option<ObjectName>,
    /// The type of a condition that must be `True`.
    pub condition: Option<String>,
    /// An expression over `object` that must be true.
    pub until: Option<String>,
    /// How often to look again. With neither this nor `delay`, the run's `--timeout` holds.
    #[schemars(with = "Option<TextOr<u32>>")]
    pub retries: Option<u32>,
    /// The time between looks, such as `30s`.
    #[schemars(with = "Option<TextOr<u32>>")]
    pub delay: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ObjectName {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
}

impl Definition {
    pub fn read(folder: Location) -> Result<Self, InputError> {
        let location = folder.join(FILE_NAME);
        let node = Node::parse(&location.read()?, &location.name())?;
        let definition = Self { file: node.typed()?, node, folder };
        definition.check_variables()?;
        definition.check_tasks()?;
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
            let error = match name.as_str() {
                _ if !is_name(name) => InputError::new(format!("`{name}` is not a name of letters, digits and `_`")),
                _ if RESERVED.contains(&name.as_str()) || (section == "let" && self.file.vars.contains_key(name)) => {
                    InputError::new(format!("the name `{name}` is taken"))
                }
                _ => continue,
            };
            return Err(error.at(self.node.place_of(&[section, name])).help("choose another name"));
        }
        Ok(())
    }

    fn check_tasks(&self) -> Result<(), InputError> {
        for (name, task) in &self.file.tasks {
            let place = self.node.place_of(&["tasks", name]);
            task.action().map_err(|error| error.within(format_args!("task `{name}`")).at(place))?;
        }
        let needs = self.file.tasks.iter().map(|(name, task)| (name.as_str(), task.needs())).collect();
        order::sorted("task", &needs, |name| Some(self.node.place_of(&["tasks", name, "needs"]))).map(drop)
    }
}
