//! What an installation should hold: the rendered inventory. A revision is a recorded [`Target`],
//! so a change to these types is a change to the record's format.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Key, Object};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub components: Vec<Component>,
}

impl Target {
    pub fn component(&self, name: &str) -> Option<&Component> {
        self.components.iter().find(|component| component.name == name)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.components.iter().flat_map(Component::objects)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Component {
    pub name: String,
    /// Its tags besides its name, so that `uninstall --tags` works from the record.
    pub tags: Vec<String>,
    /// Components that must be ready first. One that is not part of the run is not waited for.
    pub needs: Vec<String>,
    pub tasks: Vec<Task>,
    /// What the summary of a run tells the user, such as that the descheduler only pretends.
    pub notes: Vec<String>,
    /// Values that were declared secret, to be masked wherever they land.
    pub secrets: BTreeSet<String>,
    /// Template parameters that were generated once and are kept, by `task/PARAMETER`.
    pub generated: BTreeMap<String, String>,
    /// What Helm rendered, by task, to be used again while the inputs stay the same.
    pub charts: BTreeMap<String, ChartRender>,
    /// The limit on each of its waits, in place of the run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// For people: the version of a source that was fetched, such as `4.11.2` or `v3 (1a2b3c4d5e6f)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_version: Option<String>,
}

impl Component {
    pub fn intents(&self) -> impl Iterator<Item = &Intent> {
        self.tasks.iter().flat_map(|task| &task.intents)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.intents().filter_map(Intent::as_object)
    }
}

/// Its objects are as Helm printed them: not yet normalised, overridden or mirrored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChartRender {
    /// A digest of the chart and its values.
    pub inputs: String,
    /// Whether upgrade hooks run, and not install hooks.
    pub upgrade: bool,
    /// From the chart's `crds/`.
    pub crds: Vec<Object>,
    /// From its templates, hooks included.
    pub objects: Vec<Object>,
    /// Hooks of the first install that the upgrades since then have not replaced.
    pub leftovers: Vec<Object>,
    /// Whether its Secrets have their [`Object::generated`]. Older records hold renders that do not.
    #[serde(default)]
    pub marks_generated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub name: String,
    /// Tasks of the same component that must be ready first. All of them exist.
    pub needs: Vec<String>,
    pub intents: Vec<Intent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    Object(Object),
    Edit(Edit),
    Wait(Wait),
    /// A schedulable node has these labels.
    RequireNodes(BTreeMap<String, String>),
    /// This namespace is part of OpenShift's global network.
    JoinGlobalNetwork(String),
}

impl Intent {
    pub fn as_object(&self) -> Option<&Object> {
        match self {
            Self::Object(object) => Some(object),
            _ => None,
        }
    }
}

/// Some fields of an object that someone else owns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub api_version: String,
    pub key: Key,
    /// For `merge_config`, the ConfigMap key whose YAML document is edited, in place of the object.
    pub document: Option<String>,
    /// The fields to set, without `apiVersion`, `kind`, name or namespace. A null removes its field.
    pub values: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// For a CRD, `apiextensions.k8s.io/v1`; any served version will do.
    pub api_version: String,
    pub key: Key,
    pub until: Until,
    /// Without it, the run's `--timeout` holds.
    pub patience: Option<Patience>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    /// It exists and is ready by the rules of its kind; a CRD is established.
    Ready,
    /// The condition of this type is `True`.
    Condition(String),
    /// An expression over `object` is true.
    Expression(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patience {
    pub retries: u32,
    pub delay_ms: u64,
}
