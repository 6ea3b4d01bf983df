//! The expressions of a Template's generated parameters, such as `user[a-z0-9]{8}`.
//!
//! They only look like regular expressions: `[class]{count}` is replaced, and all else is literal.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::InputError;

/// In the order that ranges follow, so `a-Z` is every letter.
const ALPHANUMERIC: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const SYMBOLS: &str = "~!@#$%^&*()-_+={}[]\\|<,>.?/\"';:`";
/// OpenShift's own limit for one class.
const MAX_COUNT: usize = 255;
const MAX_LENGTH: usize = 4096;

static GENERATOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([a-zA-Z0-9\\-]+)\]\{([0-9]+)\}").expect("the pattern is valid"));

/// Expands the expression. `random` gives evenly spread numbers.
pub fn generate(expression: &str, mut random: impl FnMut() -> Result<u64, InputError>) -> Result<String, InputError> {
    let too_long = || InputError::new(format!("a generated value is limited to {MAX_LENGTH} bytes"));
    let mut value = String::new();
    let mut copied = 0;
    for found in GENERATOR.captures_iter(expression) {
        let (whole, [class, count]) = found.extract();
        let start = found.get_match().start();
        value.push_str(&expression[copied..start]);
        copied = start + whole.len();

        let alphabet = alphabet(class).ok_or_else(|| {
            InputError::new(format!("`[{class}]` is not a class of characters"))
                .help(r"use ranges such as a-z, A-F and 0-9, or \w, \d, \a and \A")
        })?;
        let count = count.parse().ok().filter(|count| (1..=MAX_COUNT).contains(count));
        let count = count.ok_or_else(|| InputError::new(format!("the count in `{whole}` must be 1 to {MAX_COUNT}")))?;
        if value.len() + count > MAX_LENGTH {
            return Err(too_long());
        }
        for _ in 0..count {
            value.push(alphabet[(random()? % alphabet.len() as u64) as usize]);
        }
    }
    value.push_str(&expression[copied..]);
    if value.len() > MAX_LENGTH { Err(too_long()) } else { Ok(value) }
}

/// The distinct characters of a class: never none.
fn alphabet(class: &str) -> Option<Vec<char>> {
    let range = |from: u8, to: u8| {
        let (from, to) = (ALPHANUMERIC.find(char::from(from))?, ALPHANUMERIC.find(char::from(to))?);
        ALPHANUMERIC.get(from..=to).filter(|range| !range.is_empty())
    };
    let mut characters = std::collections::BTreeSet::new();
    let mut rest = class.as_bytes();
    while !rest.is_empty() {
        let (more, width) = match *rest {
            [b'\\', b'w', ..] => {
                characters.insert('_');
                (ALPHANUMERIC, 2)
            }
            [b'\\', b'a', ..] => (ALPHANUMERIC, 2),
            [b'\\', b'd', ..] => ("0123456789", 2),
            [b'\\', b'A', ..] => (SYMBOLS, 2),
            [from, b'-', to, ..] => (range(from, to)?, 3),
            [single, ..] => (range(single, single)?, 1),
            [] => break,
        };
        characters.extend(more.chars());
        rest = &rest[width..];
    }
    (!characters.is_empty()).then(|| characters.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seeded(expression: &str, seed: u64) -> Result<String, InputError> {
        let mut rng = fastrand::Rng::with_seed(seed);
        generate(expression, || Ok(rng.u64(..)))
    }

    #[test]
    fn values_match_their_expression() {
        for (expression, pattern) in [
            ("user[A-Z0-9]{3}", "user[A-Z0-9]{3}"),
            (r"[\w]{255}", "[a-zA-Z0-9_]{255}"),
            (r"[\d]{4}-[\a]{4}é", "[0-9]{4}-[a-zA-Z0-9]{4}é"),
            (r"[\A]{40}", "[[:punct:]]{40}"),
            ("0x[A-F0-9]{4}", "0x[A-F0-9]{4}"),
            ("[a-z] and {3}", r"\[a-z\] and \{3\}"),
        ] {
            let value = seeded(expression, 1).unwrap();
            assert!(Regex::new(&format!("^{pattern}$")).unwrap().is_match(&value), "{expression} gave {value}");
        }
    }

    #[test]
    fn bad_expressions_name_their_fault() {
        for (expression, fault) in [
            ("[z-a]{3}", "not a class"),
            (r"[\q]{3}", "not a class"),
            ("[a-z]{0}", "1 to 255"),
            ("[a-z]{99999999999999999999}", "1 to 255"),
            (&"[a-z]{255}".repeat(17), "4096"),
        ] {
            assert!(seeded(expression, 1).unwrap_err().message.contains(fault), "{expression}");
        }
    }

    #[test]
    fn any_expression_gives_a_bounded_value_or_an_error() {
        let pieces = ["[", "]", "{", "}", "]{255}", "]{2}", "[a-z", "-", "\\", "w", "A", "9", "é"];
        let mut rng = fastrand::Rng::with_seed(7);
        for seed in 0..2000 {
            let expression: String = (0..rng.usize(..60)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            assert!(seeded(&expression, seed).map_or(true, |value| value.len() <= MAX_LENGTH), "{expression}");
        }
    }
}
