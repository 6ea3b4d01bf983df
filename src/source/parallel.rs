//! Work that goes side by side, and still fails the same way on every run.

use rayon::prelude::*;

use crate::model::InputError;

/// Like `collect`, but the error is the first in order and not the first in time.
pub fn in_order<T: Send>(results: impl ParallelIterator<Item = Result<T, InputError>>) -> Result<Vec<T>, InputError> {
    results.collect::<Vec<_>>().into_iter().collect()
}
