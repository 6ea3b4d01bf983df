//! How a new plan departs from a saved one. `ui::wording` has the words.

use crate::model::{FieldChange, Verb};

#[derive(Debug, PartialEq)]
pub struct Difference {
    pub component: String,
    /// None if it is about the whole component.
    pub object: Option<String>,
    pub mismatch: Mismatch,
}

#[derive(Debug, PartialEq)]
pub enum Mismatch {
    NewlyDeclared,
    NoLongerDeclared,
    /// From the saved value to today's; empty if the plan did not keep the manifest.
    Declaration(Vec<FieldChange>),
    /// Only a keyed digest tells the two apart.
    Secret,
    /// The files or values of a component with deferred tasks.
    Inputs,
    Unplanned(Verb, Vec<FieldChange>),
    NoLongerNeeded(Verb),
    /// Another object has taken its name.
    Replaced,
    /// From what the plan found in the cluster to what is there now.
    Live(Vec<FieldChange>),
    LiveSecret,
}
