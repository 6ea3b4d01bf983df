//! Quantities such as `500m` and `1Gi`, which the server spells in its own way.

use serde_json::Value;

/// Whether both are quantities, and the same one.
pub fn same(one: &Value, other: &Value) -> bool {
    millis(one).is_some_and(|amount| Some(amount) == millis(other))
}

/// A quantity in thousandths, the finest that the server keeps.
pub fn millis(quantity: &Value) -> Option<f64> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), String::from);
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = |letters: &str, letter: &str| letters.split(' ').position(|known| known == letter).map(|at| at as i32);
    let factor = match &text[number.len()..] {
        binary if binary.ends_with('i') => 1024f64.powi(power("Ki Mi Gi Ti Pi Ei", binary)? + 1) * 1000.0,
        decimal => 1000f64.powi(power("m  k M G T P E", decimal)?),
    };
    Some((number.parse::<f64>().ok()? * factor).round())
}
