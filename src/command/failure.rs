//! What ends a command early, and how the user is told of it.

use crate::model::{Ending, Event, Finding, InputError};
use crate::{run, sandbox};

#[derive(Debug)]
pub enum Failure {
    BadInput(InputError),
    /// No cluster could be reached, which some commands can do without.
    NoCluster(InputError),
    /// What preflight would have found, had the command got that far.
    Refused(Box<Finding>),
    Other {
        message: String,
        help: Option<String>,
    },
}

impl Failure {
    pub fn new(message: String) -> Self {
        Self::Other { message, help: None }
    }

    pub fn ending(&self) -> Ending {
        match self {
            Self::BadInput(_) | Self::NoCluster(_) => Ending::BadInput,
            Self::Refused(_) => Ending::Refused,
            Self::Other { .. } => Ending::Failed,
        }
    }

    /// Without its help.
    pub fn message(self) -> String {
        match self {
            Self::BadInput(error) | Self::NoCluster(error) => error.to_string(),
            Self::Refused(finding) => finding.message,
            Self::Other { message, .. } => message,
        }
    }

    pub fn into_event(self) -> Event {
        match self {
            Self::BadInput(error) | Self::NoCluster(error) => {
                Event::Error { message: error.to_string(), help: error.help }
            }
            Self::Refused(finding) => Event::Finding(*finding),
            Self::Other { message, help } => Event::Error { message, help },
        }
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::BadInput(error)
    }
}

impl From<sandbox::Error> for Failure {
    fn from(error: sandbox::Error) -> Self {
        Self::Other { message: error.message, help: error.help }
    }
}

impl From<run::Error> for Failure {
    fn from(error: run::Error) -> Self {
        match error {
            run::Error::Input(error) => error.into(),
            run::Error::Store(error) => Self::Other { message: error.to_string(), help: error.help() },
            overtaken @ run::Error::Overtaken => Self::new(overtaken.to_string()),
            run::Error::Api(error) => Self::Other {
                message: error.to_string(),
                help: Some(error.help().unwrap_or("run again: what is done is not repeated").into()),
            },
        }
    }
}
