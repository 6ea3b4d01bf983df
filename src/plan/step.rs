//! What a plan is made of.

use std::sync::Arc;

use serde_json::Value;

use super::reason::Reason;
use crate::kube::olm;
use crate::kube::readiness::Verdict;
use crate::model::{Absent, Edit, EditedField, Fields, Key, Object, Operation, Read, TaskId, Verb, Wait};
use crate::policy::deletion::Terms;
use crate::policy::write::Desired;
use crate::scheduler::StepId;

#[derive(Clone, Debug)]
pub struct Step {
    pub component: String,
    pub action: Action,
    pub reasons: Vec<Reason>,
    /// The immutable field that its write would change, once the plan has decided what to do about that.
    pub immutable_field: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// No work: a point where many edges meet.
    Gate,
    Write(Write),
    Wait(Await),
    Edit {
        edit: Edit,
        need: Need,
    },
    /// Fields of one object or document.
    Revert(Vec<EditedField>),
    Read {
        task: String,
        read: Read,
        is_due: bool,
    },
    Operate {
        task: String,
        operation: Operation,
        is_due: bool,
    },
    Absent {
        absent: Absent,
        need: Need,
    },
    /// Stands for all the steps of a task that cannot be rendered until those `after` have given their values.
    Deferred {
        task: String,
        after: Vec<TaskId>,
    },
    Delete(Removal),
    /// Deletes a hook that has succeeded; its receipt stays.
    Cleanup(Object),
    /// Leaves an object in the cluster. If `release`d, it also leaves the installation.
    Keep {
        removal: Removal,
        release: bool,
    },
}

/// What is left to do for an edit or an absence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// It holds now, but the steps before it may change that.
    Recheck,
    Write,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub desired: Desired,
    pub change: Change,
    /// As the snapshot has it.
    pub live: Option<Arc<Value>>,
    /// The snapshot could not read it, so it may exist although there is no `live`.
    pub is_unreadable: bool,
}

impl Write {
    /// Whether an earlier run may have sent this very manifest.
    pub fn is_retry(&self) -> bool {
        self.desired.bases.last() == Some(&self.desired.object.manifest)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    None,
    /// It is `if-absent`, and someone else's.
    Leave,
    Create,
    Adopt,
    Update,
    Recreate,
}

/// What to do, and why, where the manifests alone do not say.
pub(super) type Decision = (Change, Vec<Reason>);

#[derive(Clone, Debug)]
pub struct Await {
    pub wait: Wait,
    /// The object and the step that writes it, if this is the wait for its readiness.
    pub own: Option<(Object, StepId)>,
    /// As the snapshot has it; None if the run may change it.
    pub verdict: Option<Verdict>,
}

impl Await {
    /// The CSV that its Subscription is pinned to.
    pub fn pin(&self) -> Option<&str> {
        self.own.as_ref()?.0.manifest.annotation(olm::PIN)
    }

    /// Whether it may have to approve an InstallPlan.
    pub fn approves(&self) -> bool {
        self.pin().is_some() && matches!(self.verdict, None | Some(Verdict::Waiting(_)))
    }
}

#[derive(Clone, Debug)]
pub struct Removal {
    pub api_version: String,
    pub terms: Terms,
}

impl Step {
    pub fn gate(component: &str) -> Self {
        Self::new(component, Action::Gate)
    }

    pub fn new(component: &str, action: Action) -> Self {
        Self { component: component.to_owned(), action, reasons: Vec::new(), immutable_field: None }
    }

    pub fn because(mut self, reason: Reason) -> Self {
        self.reasons.push(reason);
        self
    }

    /// Its reasons as one text, for an event.
    pub fn reason(&self) -> Option<String> {
        let reasons: Vec<String> = self.reasons.iter().map(Reason::to_string).collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }

    /// None for a step that nobody needs to hear of.
    pub fn verb(&self) -> Option<Verb> {
        Some(match &self.action {
            Action::Gate | Action::Read { read: Read::Nodes(_), .. } => return None,
            Action::Write(write) => match write.change {
                Change::None | Change::Leave => Verb::None,
                Change::Create => Verb::Create,
                Change::Adopt => Verb::Adopt,
                Change::Update => Verb::Update,
                Change::Recreate => Verb::Recreate,
            },
            Action::Wait(_) | Action::Read { .. } => Verb::Wait,
            Action::Operate { operation: Operation::Program(_), is_due: true, .. } => Verb::Run,
            Action::Edit { need: Need::Write, .. } | Action::Operate { is_due: true, .. } => Verb::Edit,
            Action::Absent { need: Need::Write, .. } => Verb::Delete,
            Action::Edit { .. } | Action::Operate { .. } | Action::Absent { .. } => Verb::None,
            Action::Deferred { .. } => Verb::Deferred,
            Action::Revert(_) => Verb::Revert,
            Action::Delete(_) | Action::Cleanup(_) => Verb::Delete,
            Action::Keep { .. } => Verb::Keep,
        })
    }

    /// Whether it changes the cluster. Of a program and of a task that is not known yet, that is assumed.
    pub fn writes(&self) -> bool {
        match self.action {
            Action::Keep { release, .. } => release,
            Action::Wait(ref waiting) => waiting.approves(),
            _ => !matches!(self.verb(), None | Some(Verb::None | Verb::Wait)),
        }
    }

    /// The object that it is about, and an API version of it.
    pub fn subject(&self) -> Option<(Key, &str)> {
        Some(match &self.action {
            Action::Gate | Action::Read { .. } | Action::Deferred { .. } => return None,
            Action::Absent { absent, .. } => (absent.key.clone(), &absent.api_version),
            Action::Write(Write { desired: Desired { object, .. }, .. }) | Action::Cleanup(object) => {
                (object.key(), object.api_version())
            }
            Action::Wait(Await { wait, .. }) => (wait.key.clone(), &wait.api_version),
            Action::Edit { edit, .. } => (edit.key.clone(), &edit.api_version),
            Action::Revert(fields) => fields.first().map(|field| (field.key.clone(), field.api_version.as_str()))?,
            Action::Operate { operation, .. } => operation.subject()?,
            Action::Delete(removal) | Action::Keep { removal, .. } => (removal.terms.key.clone(), &removal.api_version),
        })
    }

    pub fn subject_name(&self) -> String {
        match (self.subject(), &self.action) {
            (Some((key, _)), _) => key.to_string(),
            (None, Action::Read { read, .. }) => read.to_string(),
            (None, Action::Operate { task, .. } | Action::Deferred { task, .. }) => format!("task {task}"),
            (None, _) => String::new(),
        }
    }
}
