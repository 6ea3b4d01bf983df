//! What comes of resolving one variable.

use serde_json::Value;

use crate::model::InputError;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Variable {
    pub host: String,
    pub name: String,
}

/// `None` is a variable that is not set.
pub type Outcome = Result<Option<Resolved>, Failure>;

#[derive(Clone)]
pub struct Resolved {
    pub value: Value,
    pub secret: bool,
}

#[derive(Clone)]
pub enum Failure {
    /// It names something that is not set. Ansible lets another template's `default` cover for that.
    Undefined(InputError),
    Fault(InputError),
}

impl Failure {
    pub fn map(self, change: impl FnOnce(InputError) -> InputError) -> Self {
        match self {
            Self::Undefined(error) => Self::Undefined(change(error)),
            Self::Fault(error) => Self::Fault(change(error)),
        }
    }
}
