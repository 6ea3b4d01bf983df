//! Why a step does what it does, where the manifests alone do not say. `ui::wording` has the words.

use crate::model::{Key, TaskId};
use crate::policy::deletion::Objection;

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Hook,
    /// It was written once, and is gone.
    Missing,
    Drifted,
    /// An earlier run recorded that it would write the object, and never that it had.
    Unfinished,
    /// A workload rolls for a ConfigMap or Secret that it uses.
    Reconfigured,
    /// No value changes: the write is for the record, or for the ownership of fields.
    AlreadySo,
    /// The object of an edit is yet to appear.
    NotYetThere,
    /// It is `if-absent`, and someone has changed it.
    LeftAlone,
    Takes(Vec<TakenField>),
    /// The tool that it is adopted from.
    AdoptedFrom(String),
    /// The field that a recreate is for.
    Immutable(String),
    PodsKeepRunning,
    TakesDown(Vec<Casualty>),

    KnownAfter(Vec<TaskId>),
    Runs {
        command: Vec<String>,
        /// None for this machine.
        pods: Option<String>,
    },
    /// It must be absent, and only a recorded revision says so.
    Returned,

    /// What is deleted had been adopted.
    ExistedBefore,
    /// Someone's resource must go ahead of this Namespace or CRD, while its operator runs.
    HasFinalizer(Key),

    /// It is a leftover, and the run does not prune.
    Undeclared,
    Objection(Objection),
    /// Our objects that stay, and that would go with it.
    Holds(Vec<String>),
    Owns(Vec<String>),
    /// The claims whose data a Secret may open.
    Opens(Vec<String>),
    ProtectsNamespace,
    /// It is left for another tool to take over.
    Orphaned,
    /// The Subscriptions that stay, and that need this OperatorGroup or CSV.
    Subscribed(Vec<String>),
    /// `--delete-data` would delete it. With a component, only an uninstall of that still can.
    NeedsDeleteData(Option<String>),
}

/// What goes down with a recreated object.
#[derive(Clone, Debug, PartialEq)]
pub enum Casualty {
    Pods,
    /// Of a Namespace or CRD.
    Contents,
    Dependent(Key),
}

/// A field that a write takes from another manager.
#[derive(Clone, Debug, PartialEq)]
pub struct TakenField {
    pub field: String,
    pub manager: String,
}
