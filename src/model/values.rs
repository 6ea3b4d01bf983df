//! The values that tasks give, and what is left out of a target while they are not known.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A field that says how to treat a value, and is no part of it: it is not stored, and never makes two differ.
#[derive(Clone, Debug, Default)]
pub struct Unrecorded<T>(pub T);

impl<T> PartialEq for Unrecorded<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Deref for Unrecorded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    pub component: String,
    pub task: String,
}

impl TaskId {
    pub fn new(component: &str, task: &str) -> Self {
        Self { component: component.to_owned(), task: task.to_owned() }
    }

    /// Stands for all of a component. It has no value but to have ended.
    pub fn whole(component: &str) -> Self {
        Self::new(component, "*")
    }

    pub fn is_whole(&self) -> bool {
        self.task == "*"
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.component, self.task)
    }
}

/// What a run knows of the tasks' values, beyond what the cluster and the record say.
#[derive(Clone, Debug, Default)]
pub struct TaskValues {
    /// What the steps of this run have given, as `tasks.NAME`. It holds for the rest of the run.
    pub settled: BTreeMap<TaskId, Arc<Value>>,
    /// Reads whose present answer is no guide, since the run is about to change it.
    pub stale: BTreeSet<TaskId>,
}

/// The part of a component that cannot be rendered yet.
#[derive(Clone, Debug, Default)]
pub struct Unknown {
    /// The tasks that are left out, each with those whose values it lacks.
    pub deferred: BTreeMap<String, BTreeSet<TaskId>>,
    /// Tasks that are copied from the record meanwhile, so that what they own stays declared. They get no steps.
    pub carried: BTreeSet<String>,
}

/// A value that a component offers to people and to other components.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub value: Value,
    /// It was made from a secret.
    pub is_secret: bool,
}

/// What the ledger keeps for a component, whichever revision is current.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The values of `generate`, and those that a Template or a chart has made and no longer uses. Each is under its
    /// key in [`super::Component::generated`], or its [`chart_field_key`].
    pub generated: BTreeMap<String, String>,
    /// By task, the last `run` or `exec` that succeeded.
    pub programs: BTreeMap<String, Completion>,
}

/// How the keys of `generate`'s values begin, unlike those of a Template's parameters.
pub const GENERATED_VARIABLE: &str = "$generate/";

/// Names a field of an object as a chart prints it.
pub fn chart_field_key(task: &str, object: &super::Key, pointer: &str) -> String {
    format!("$chart/{task}/{object}{pointer}")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    /// Of its arguments.
    pub digest: String,
    /// Of the files that those name, as it left them.
    pub files: String,
    /// None if it was too long to keep.
    pub stdout: Option<String>,
}

impl Completion {
    /// As `tasks.NAME`.
    pub fn value(&self) -> Value {
        match &self.stdout {
            Some(stdout) => serde_json::json!({"stdout": stdout}),
            None => serde_json::json!({}),
        }
    }
}
