//! What ends a run, other than a step that fails.

use crate::client::ApiError;
use crate::model::InputError;
use crate::record::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Only for a job that follows another.
    #[error("another run has taken the lock since")]
    Overtaken,
}
