//! Reads what tests are given and what `render` prints.

use serde_json::Value;

/// The documents of a YAML stream.
#[track_caller]
pub fn documents(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap_or_else(|error| panic!("{error}, in:\n{text}"))
}

/// One of the files that fitout replaces. They lie beside the checkout, so a test that reads one is `#[ignore]`d.
pub fn original(name: &str) -> String {
    let path = format!("{}/../shared/originals/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}
