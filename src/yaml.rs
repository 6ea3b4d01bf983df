//! Reads and writes YAML as kubectl does. Every file and embedded document passes through here.

use serde_json::Value;

use crate::model::InputError;

/// Parses one document; an empty one is null.
pub fn parse(text: &str) -> Result<Value, InputError> {
    let options =
        serde_saphyr::options! { legacy_octal_numbers: true, reject_unsupported_tags: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| InputError::new(error.to_string()))
}

/// One document, ending in a newline.
pub fn to_string(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value}\n"))
}
