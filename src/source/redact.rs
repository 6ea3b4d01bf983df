//! Keeps secrets out of the errors of a render.

use crate::model::InputError;
use crate::secret::mask::Mask;

/// An error may quote a name or a choice that came from a secret, and nobody else yet knows to mask it.
pub fn without_secrets<'a>(error: InputError, secrets: impl IntoIterator<Item = &'a String>) -> InputError {
    let mask = Mask::declared(secrets);
    InputError { message: mask.text(&error.message), help: error.help.map(|help| mask.text(&help)), ..error }
}
