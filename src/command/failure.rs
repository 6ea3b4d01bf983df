//! What ends a command early, as the user is told of it.

use crate::model::{Ending, InputError};
use crate::{run, sandbox};

pub struct Failure {
    pub message: String,
    pub help: Option<String>,
    pub ending: Ending,
    /// No cluster could be reached, which some commands can do without.
    pub lacks_cluster: bool,
}

impl Failure {
    pub fn new(message: String) -> Self {
        Self { message, help: None, ending: Ending::Failed, lacks_cluster: false }
    }

    pub fn no_cluster(error: InputError) -> Self {
        Self { lacks_cluster: true, ..error.into() }
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self { message: error.to_string(), help: error.help, ending: Ending::BadInput, lacks_cluster: false }
    }
}

impl From<sandbox::Error> for Failure {
    fn from(error: sandbox::Error) -> Self {
        Self { help: error.help, ..Self::new(error.message) }
    }
}

impl From<run::Error> for Failure {
    fn from(error: run::Error) -> Self {
        match error {
            run::Error::Input(error) => error.into(),
            run::Error::Store(error) => Self { help: error.help(), ..Self::new(error.to_string()) },
            run::Error::Api(error) => Self {
                help: Some(error.help().unwrap_or("run again: what is done is not repeated").into()),
                ..Self::new(error.to_string())
            },
        }
    }
}
