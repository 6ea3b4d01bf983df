//! Work that goes side by side, and still fails the same way on every run.

use rayon::prelude::*;

use crate::model::InputError;

/// Like `collect`, but the error is the first in order and not the first in time.
pub fn in_order<T: Send>(results: impl ParallelIterator<Item = Result<T, InputError>>) -> Result<Vec<T>, InputError> {
    results.collect::<Vec<_>>().into_iter().collect()
}

/// The values, or all of the errors in one.
pub fn all_or_errors<T>(results: Vec<Result<T, InputError>>, what: &str) -> Result<Vec<T>, InputError> {
    let errors: Vec<&InputError> = results.iter().filter_map(|result| result.as_ref().err()).collect();
    if errors.len() < 2 {
        return results.into_iter().collect();
    }
    let mut message = format!("{} {what}:", errors.len());
    for error in errors {
        message += &format!("\n- {}", error.to_string().replace('\n', "\n  "));
        message.extend(error.help.iter().map(|help| format!("\n  {help}")));
    }
    Err(InputError::new(message))
}
