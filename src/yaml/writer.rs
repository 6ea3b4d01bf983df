//! Writes values so that a YAML reader gets the same ones back.

use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

use crate::model::is_unprintable;

/// One document, ending in a newline.
pub fn to_string(value: &Value) -> String {
    serde_saphyr::to_string(&Printable(value)).unwrap_or_else(|_| to_json(value) + "\n")
}

/// JSON for a program that reads it as YAML, which refuses some characters that JSON leaves bare, and
/// takes others for line ends.
pub fn to_json(value: &Value) -> String {
    let is_special =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let json = serde_json::to_string(value).unwrap_or_default();
    if !json.contains(is_special) {
        return json;
    }
    json.chars().map(|c| if is_special(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() }).collect()
}

/// Some characters are escaped when printed, and only within double quotes does the escape mean the same.
struct Printable<'a>(&'a Value);

impl Serialize for Printable<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_escaped = |c| is_unprintable(c) && !matches!(c, '\n' | '\t');
        match self.0 {
            Value::String(text) if text.contains(is_escaped) => DoubleQuoted(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Printable)),
            // A key cannot be put in quotes, so the document is written as JSON.
            Value::Object(fields) if fields.keys().any(|name| name.contains(is_escaped)) => Err(S::Error::custom("")),
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(name, value)| (name, Printable(value))))
            }
            scalar => scalar.serialize(serializer),
        }
    }
}
