//! Reads and writes YAML as kubectl does. Every file and embedded document passes through here.
//!
//! Text is parsed into [`Node`]s, which keep each scalar as it was typed and the line that it is
//! on. A node then becomes a JSON value, with kubectl's reading of scalars, or one of our own
//! types. JSON is YAML, so it takes the same way.

mod node;
mod reader;
mod scalar;
#[cfg(test)]
mod tests;
mod typed;
mod writer;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::model::{InputError, Place};

pub use node::{Content, Node};
pub use reader::{Dialect, Reader, UNSAFE_KEY, VAULT_KEY, weight};
pub use typed::TextOr;
pub use writer::{to_json, to_string};

pub const MAX_FILE_BYTES: usize = 64 << 20;
pub const MAX_OBJECTS: usize = 50_000;
pub const MAX_DEPTH: usize = 200;

/// A file's text, exactly as it is.
pub fn read(path: &Path) -> Result<String, InputError> {
    let place = || Place::file(path.display());
    let unreadable = |error| InputError::new(format!("cannot read it: {error}")).at(place());
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let limit = MAX_FILE_BYTES as u64;
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve(size as usize);
        // A pipe has no size to go by.
        file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    if size > limit || bytes.len() > MAX_FILE_BYTES {
        return Err(InputError::new("larger than the limit of 64 MiB for one file").at(place()).help("split it"));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + valid.iter().filter(|byte| **byte == b'\n').count();
        InputError::new("not UTF-8 text").at(Place::line(path.display(), line)).help("save the file as UTF-8")
    })
}

/// Parses one document that is not a file of its own; an empty one is null.
pub fn parse(text: &str) -> Result<Value, InputError> {
    Node::parse(text, "").map(Node::into_value).map_err(|error| {
        let line = error.place.as_ref().and_then(|place| place.line);
        let error = InputError { place: None, ..error };
        match line {
            Some(line) => error.within(format_args!("line {line}")),
            None => error,
        }
    })
}

/// Every document that is not empty, and where it starts.
pub fn documents(text: &str, file: &str) -> Result<Vec<(Value, Place)>, InputError> {
    Reader::new(text, file).values()
}

pub fn too_many_objects() -> InputError {
    InputError::new("more than the limit of 50,000 objects").help("divide them among several installations")
}

pub fn too_deep() -> InputError {
    InputError::new(format!("nested deeper than the limit of {MAX_DEPTH} levels"))
}

/// Whether an unquoted scalar is a number that would be written back differently, as `1.10` and `012` are.
pub fn is_respelt(text: &str) -> bool {
    number(text).is_some_and(|number| number.to_string() != text)
}

/// The number that an unquoted scalar spells.
pub fn number(text: &str) -> Option<serde_json::Number> {
    scalar::resolve(text)?.as_number().cloned()
}
