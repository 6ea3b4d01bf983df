//! Which names are valid.

use crate::model::InputError;

/// A DNS label, as a namespace's name must be. `what` says whose name it is.
pub fn check_label(what: &str, name: &str) -> Result<(), InputError> {
    if is_word(name, |c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-') {
        return Ok(());
    }
    Err(InputError::new(format!("`{name}` is not a valid {what}"))
        .help("use up to 63 lower-case letters, digits and `-`, with a letter or digit at each end"))
}

/// A dot would be ambiguous in `-e component.variable`, and a comma in `--tags`.
pub fn check_component(name: &str) -> Result<(), InputError> {
    if is_word(name, |c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
        return Ok(());
    }
    Err(InputError::new(format!("`{name}` is not a valid name for a component"))
        .help("use up to 63 letters, digits, `-` and `_`, with a letter or digit at each end"))
}

/// It is usually a context's name too. `=`, `,` and `+` would be ambiguous in `--clusters`.
pub fn check_cluster(name: &str) -> Result<(), InputError> {
    if is_word(name, |c| c.is_ascii_alphanumeric() || "-_.@:/".contains(c)) {
        return Ok(());
    }
    Err(InputError::new(format!("`{name}` is not a valid name for a cluster"))
        .help("use up to 63 letters, digits and any of `-_.@:/`, and give a longer name as its `context`"))
}

fn is_word(name: &str, allowed: impl Fn(char) -> bool) -> bool {
    let end = |c: char| c.is_ascii_alphanumeric();
    name.len() <= 63 && name.starts_with(end) && name.ends_with(end) && name.chars().all(allowed)
}
