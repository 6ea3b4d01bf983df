//! What ends a command early, as the user is told of it.

use crate::model::{Ending, InputError};
use crate::{run, sandbox};

pub struct Failure {
    pub message: String,
    pub help: Option<String>,
    pub ending: Ending,
}

impl Failure {
    pub fn new(message: String) -> Self {
        Self { message, help: None, ending: Ending::Failed }
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self { message: error.to_string(), help: error.help, ending: Ending::BadInput }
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
                help: Some("check the connection and the credentials, and run again".into()),
                ..Self::new(error.to_string())
            },
        }
    }
}
