//! The limits that every reader of YAML shares, and the measure of memory that they go by.

use serde_json::Value;

use crate::model::InputError;

pub const MAX_FILE_BYTES: usize = 64 << 20;
pub const MAX_OBJECTS: usize = 50_000;
pub const MAX_DEPTH: usize = 200;

// A node's weight is about the bytes that it takes as a JSON value.
pub const NODE_WEIGHT: usize = 96;
pub const MAP_WEIGHT: usize = 640;

/// About the bytes of memory that a value takes.
pub fn weight(value: &Value) -> usize {
    match value {
        Value::Array(items) => NODE_WEIGHT + items.iter().map(weight).sum::<usize>(),
        Value::Object(map) => MAP_WEIGHT + map.iter().map(|(key, value)| key.len() + weight(value)).sum::<usize>(),
        scalar => NODE_WEIGHT + scalar.as_str().map_or(0, str::len),
    }
}

pub fn too_many_objects() -> InputError {
    InputError::new("more than the limit of 50,000 objects").help("divide them among several installations")
}

pub fn too_deep() -> InputError {
    InputError::new(format!("nested deeper than the limit of {MAX_DEPTH} levels"))
}
