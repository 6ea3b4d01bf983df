//! What an installation should hold: the rendered inventory. A revision is a recorded [`Target`],
//! so a change to these types is a change to the record's format.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AdoptedRelease, Intent, Object, Observed, Output, Unknown, Unrecorded};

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

    /// Whether every task could be rendered.
    pub fn is_complete(&self) -> bool {
        self.components.iter().all(Component::is_complete)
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
    /// What was generated once and is kept: Template parameters by `task/PARAMETER`, and variables.
    pub generated: BTreeMap<String, String>,
    /// What Helm rendered, by task, to be used again while the inputs stay the same.
    pub charts: BTreeMap<String, ChartRender>,
    /// In order. They are no part of an install, and run only under `uninstall --run-hooks`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub delete_hooks: Vec<Object>,
    /// Why its render must not be installed: adopting a Helm release would change a Secret.
    #[serde(skip)]
    pub refusals: Unrecorded<Vec<String>>,
    /// The limit on each of its waits, in place of the run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// For people: the version of a source that was fetched, such as `4.11.2` or `v3 (1a2b3c4d5e6f)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_version: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, Output>,
    #[serde(skip)]
    pub unknown: Unrecorded<Unknown>,
}

impl Component {
    pub fn is_complete(&self) -> bool {
        self.unknown.deferred.is_empty()
    }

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
    /// As Helm would count it. Older records have 0.
    #[serde(default)]
    pub revision: u64,
    /// `None` in older records.
    #[serde(default)]
    pub observed: Option<Observed>,
    /// The digest of the chart's archive, if the lock file pinned it.
    #[serde(default)]
    pub archive: Option<String>,
    /// What its `NOTES.txt` gave.
    #[serde(default)]
    pub notes: String,
    /// What it has copied from the Secrets that it looked up.
    #[serde(default)]
    pub secrets: BTreeSet<String>,
    #[serde(default)]
    pub adopted: Option<AdoptedRelease>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub name: String,
    /// Tasks of the same component that must be ready first. All of them exist.
    pub needs: Vec<String>,
    pub intents: Vec<Intent>,
}
