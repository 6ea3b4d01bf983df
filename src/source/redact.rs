//! Keeps secrets out of the errors of a render.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::model::InputError;
use crate::secret::mask::{HIDDEN, Mask};

/// An error may quote a name or a choice that came from a secret, and nobody else yet knows to mask it.
pub fn without_secrets<'a>(error: InputError, secrets: impl IntoIterator<Item = &'a String>) -> InputError {
    let mask = Mask::declared(secrets);
    InputError { message: mask.text(&error.message), help: error.help.map(|help| mask.text(&help)), ..error }
}

/// The same for the error of a program that has parsed the secrets, and may quote them in pieces: `*abc` comes back as
/// the anchor `abc`, and a long value is cut short.
pub fn without_parts_of_secrets(error: InputError, secrets: &BTreeSet<String>) -> InputError {
    /// Any secret of some length holds most words that are shorter.
    const TELLING: usize = 4;
    let is_part = |word: &str| {
        secrets.iter().any(|secret| {
            (word.len() >= TELLING && secret.contains(word))
                || secret.split(|c: char| !c.is_alphanumeric()).any(|own| own == word)
        })
    };
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\pL\pN]+").expect("the pattern is valid"));
    let error = without_secrets(error, secrets);
    let hide = |word: &Captures| if is_part(&word[0]) { HIDDEN.to_owned() } else { word[0].to_owned() };
    let pieces: Vec<_> = error.message.split(HIDDEN).map(|piece| WORD.replace_all(piece, hide)).collect();
    InputError { message: pieces.join(HIDDEN), ..error }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_piece_of_a_secret_is_left() {
        for (secret, message, expected) in [
            ("*abc", "unknown anchor 'abc' referenced", "unknown anchor '(secret)' referenced"),
            ("{p4,w0}", "invalid map key: {p4:nil, w0:nil}", "invalid map key: {(secret):nil, (secret):nil}"),
            ("correcthorse", "cannot unmarshal `correct...`", "cannot unmarshal `(secret)...`"),
            ("top secret", "no good: top secret", "no good: (secret)"),
        ] {
            let error = without_parts_of_secrets(InputError::new(message), &[secret.to_owned()].into());
            assert_eq!(error.message, expected);
        }
    }
}
