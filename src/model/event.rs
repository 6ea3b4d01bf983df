//! What a command reports. Secrets are masked before an event is made; control characters are not,
//! so whoever prints one must escape them. Serialised, these are the lines of `--json`.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fleet::{ClusterOutcome, Hold};
use super::revision::RevisionInfo;
use super::{ComponentChange, ContainerLine, Diagnosis, Effect, Platform};

/// Where a command sends its events. It must not block for long.
pub type Events = Arc<dyn Fn(Event) + Send + Sync>;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Work before the plan that takes a while, such as starting a sandbox or waiting for the lock.
    /// Each replaces the one before.
    Progress {
        message: String,
    },
    /// The cluster that the command talks to.
    Cluster {
        context: String,
        server: String,
        platform: Platform,
        version: String,
        sandbox: bool,
        installation: String,
    },
    Note {
        message: String,
    },
    Warning {
        message: String,
    },
    /// Something that preflight found.
    Finding(Finding),
    /// A component of a preview whose source has another version. These come before the changes.
    Source(ComponentChange),
    /// One entry of a preview: of `plan`, or of what `uninstall` and `rollback` ask about.
    /// They come grouped by component.
    Change(Change),
    /// A run begins. `--rollback-on-failure` can begin a second one, whose steps count from 0 again.
    Plan {
        steps: Vec<Arc<StepInfo>>,
    },
    /// A run goes on with what has become known. These steps are new, and their ids continue the others'.
    Stage {
        steps: Vec<Arc<StepInfo>>,
    },
    /// Only a step with work to do starts; the others just finish.
    Started {
        #[serde(flatten)]
        step: Arc<StepInfo>,
        /// Since the run began.
        at_ms: u64,
    },
    /// Why a started step is not done yet. Each replaces the one before.
    Waiting {
        #[serde(flatten)]
        step: Arc<StepInfo>,
        reason: String,
        /// Present once the wait is in trouble.
        #[serde(skip_serializing_if = "Option::is_none")]
        diagnosis: Option<Arc<Diagnosis>>,
    },
    /// A line that a Job's or a hook's container has printed, under `--follow-logs`.
    Log {
        #[serde(flatten)]
        step: Arc<StepInfo>,
        #[serde(flatten)]
        line: ContainerLine,
    },
    Finished {
        #[serde(flatten)]
        step: Arc<StepInfo>,
        outcome: Outcome,
        /// Why it failed, was kept or is unverified; for a blocked step, the step that failed.
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        /// What to do about it.
        #[serde(skip_serializing_if = "Option::is_none")]
        help: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        diagnosis: Option<Arc<Diagnosis>>,
        at_ms: u64,
    },
    /// A row of `status`.
    Component(ComponentStatus),
    /// A row of `history`, oldest first.
    Revision(RevisionInfo),
    /// What ended the command, if it was not a step.
    Error {
        message: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        help: Option<String>,
    },
    /// Always the last event.
    Summary(Summary),
    #[serde(untagged)]
    Fleet(FleetEvent),
}

/// How a fleet's clusters take their turns. All but the first are of the cluster that their envelope names.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum FleetEvent {
    /// The clusters that are chosen.
    Fleet {
        clusters: Vec<String>,
        parallel: usize,
    },
    /// It has no bad input.
    ClusterChecked,
    /// It comes again after each wait.
    ClusterStarted,
    ClusterWaiting {
        hold: Hold,
    },
    ClusterFinished(Box<ClusterResult>),
}

#[derive(Clone, Debug, Serialize)]
pub struct ClusterResult {
    pub outcome: ClusterOutcome,
    /// None unless its command came to an end.
    #[serde(flatten)]
    pub summary: Option<Summary>,
    /// Why it is blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// For `status`, the components that it has not installed as the fleet now declares them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub behind: Vec<String>,
}

impl ClusterResult {
    pub fn of(outcome: ClusterOutcome) -> Self {
        Self { outcome, summary: None, hold: None, behind: Vec::new() }
    }
}

/// A step's place among all that [`Event::Plan`] and the later stages have announced. It outlasts any one plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct StepNumber(pub usize);

#[derive(Clone, Debug, Serialize)]
pub struct StepInfo {
    pub id: StepNumber,
    pub component: String,
    pub action: Verb,
    /// Such as `Deployment/monitoring/grafana`.
    pub object: String,
}

/// What a step sets out to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Create,
    /// Take over an object that someone else made.
    Adopt,
    Update,
    /// Delete and create again, to change an immutable field or to run a hook.
    Recreate,
    /// Change some fields of someone else's object.
    Edit,
    /// Undo an edit.
    Revert,
    Delete,
    /// Leave in the cluster something that is no longer declared.
    Keep,
    /// The object is as it should be.
    None,
    Wait,
    /// Run a program.
    Run,
    /// A task that cannot be rendered until another has given its value.
    Deferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Created,
    Updated,
    Unchanged,
    Deleted,
    Kept,
    Ready,
    /// Only a running operator could make it true, and the sandbox runs none.
    Unverified,
    Failed,
    /// Never started, because a step that it needs failed.
    Blocked,
    /// Never started or given up, because the run was interrupted or the write that it waits on was not made.
    Skipped,
    /// A later stage of the run has other steps in its place.
    Superseded,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// The component and object, where it is about one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    pub message: String,
    /// What to do about it; it may span lines, as a role that grants missing permissions does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The run does not start.
    Refused,
    Warning,
    /// A check could not run.
    Unverified,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub component: String,
    pub action: Verb,
    pub object: String,
    /// Why, where the fields do not say: "changed in the cluster", "holds 3 objects of others".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why the server could not check this change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unverified: Option<String>,
    /// Empty for a creation or a deletion.
    pub fields: Vec<FieldChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Effect>,
}

impl Change {
    /// The first part of `object`, which a [`super::Key`] has written.
    pub fn kind(&self) -> &str {
        self.object.split('/').next().unwrap_or_default()
    }
}

/// In a path, it stands between a field that holds a document and a field of that document.
pub const INTO_DOCUMENT: &str = " > ";

/// One field's difference. A text of several lines is best shown as a line diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    /// Such as `spec.containers[name=web].image`, or `data["config.yaml"] > route.receiver` within embedded YAML.
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ComponentStatus {
    pub component: String,
    /// The revision that last changed it.
    pub revision: u64,
    /// Of its source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub objects: usize,
    pub health: Health,
    /// How many objects differ from the record, or are missing.
    pub drifted: usize,
    pub problems: Vec<Problem>,
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ready,
    Unverified,
    NotReady,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub object: String,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Arc<Diagnosis>>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub command: Command,
    pub result: Ending,
    /// For `plan`, the counts say what would happen.
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// Of the whole command.
    pub elapsed_ms: u64,
    /// The chain of steps that the run really waited for, first to last.
    pub critical_path: Vec<CriticalStep>,
    /// The components' own notes.
    pub notes: Vec<String>,
    /// For a fleet, what became of each cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clusters: Option<IndexMap<String, ClusterOutcome>>,
    /// By component and name, after a run that has succeeded.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, BTreeMap<String, Value>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    #[default]
    Install,
    Plan,
    Status,
    Uninstall,
    History,
    Rollback,
    /// One that only prints, such as `render`.
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Done,
    Failed,
    /// By preflight, or by the user when asked. Nothing was written.
    Refused,
    BadInput,
    /// `--check` found a change, drift or ill health.
    Differs,
    Interrupted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub created: usize,
    pub updated: usize,
    pub unchanged: usize,
    pub deleted: usize,
    pub failed: usize,
    pub blocked: usize,
    pub kept: usize,
    pub unverified: usize,
    /// Only in a plan: the tasks that are not known yet.
    #[serde(skip_serializing_if = "is_zero")]
    pub deferred: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl std::iter::Sum for Counts {
    fn sum<All: Iterator<Item = Self>>(all: All) -> Self {
        all.fold(Self::default(), |a, b| Self {
            created: a.created + b.created,
            updated: a.updated + b.updated,
            unchanged: a.unchanged + b.unchanged,
            deleted: a.deleted + b.deleted,
            failed: a.failed + b.failed,
            blocked: a.blocked + b.blocked,
            kept: a.kept + b.kept,
            unverified: a.unverified + b.unverified,
            deferred: a.deferred + b.deferred,
        })
    }
}

impl Counts {
    pub fn add(&mut self, outcome: Outcome) {
        *match outcome {
            Outcome::Created => &mut self.created,
            Outcome::Updated => &mut self.updated,
            Outcome::Unchanged => &mut self.unchanged,
            Outcome::Deleted => &mut self.deleted,
            Outcome::Kept => &mut self.kept,
            Outcome::Unverified => &mut self.unverified,
            Outcome::Failed => &mut self.failed,
            Outcome::Blocked => &mut self.blocked,
            Outcome::Ready | Outcome::Skipped | Outcome::Superseded => return,
        } += 1;
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct CriticalStep {
    #[serde(flatten)]
    pub step: Arc<StepInfo>,
    pub took_ms: u64,
}
