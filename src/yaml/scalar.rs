//! What an unquoted scalar means to kubectl: YAML 1.1 as Go reads it, passed through JSON.

use serde_json::{Number, Value};

pub fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// The null, bool or number that the text spells, or `None` if it is a string.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        _ if is_null(text) => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        _ if text.starts_with("._") => None,
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits)).map(Value::Number)
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if text.starts_with('-') { -size } else { size })
}

/// What overflows, such as the hash `123e456`, stays a string. JSON writes `1.0` as `1`.
fn float(text: &str) -> Option<Number> {
    const EXACT: f64 = (1u64 << 53) as f64;
    let number: f64 = text.parse().ok()?;
    if number.fract() == 0.0 && number.abs() <= EXACT { Some((number as i64).into()) } else { Number::from_f64(number) }
}

/// Whether an unquoted scalar is a number that would be written back differently, as `1.10` and `012` are.
pub fn is_respelt(text: &str) -> bool {
    number(text).is_some_and(|number| number.to_string() != text)
}

/// The number that an unquoted scalar spells.
pub fn number(text: &str) -> Option<Number> {
    resolve(text)?.as_number().cloned()
}
