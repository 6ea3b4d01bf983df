//! Reads a file, and parses whole texts.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::limits::MAX_FILE_BYTES;
use super::node::Node;
use super::reader::{Dialect, Reader};
use crate::model::{InputError, Place};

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

impl Node {
    /// Parses a file of one document; an empty one is null.
    pub fn parse(text: &str, file: &str) -> Result<Self, InputError> {
        Self::parse_as(Dialect::Kubernetes, text, file)
    }

    pub fn parse_as(dialect: Dialect, text: &str, file: &str) -> Result<Self, InputError> {
        let mut reader = Reader::new(text, file).dialect(dialect);
        let first = reader.document()?.unwrap_or_else(|| Self::of(&Place::line(file, 1), Value::Null));
        match reader.document()? {
            None => Ok(first),
            Some(second) => Err(InputError::new("a second YAML document, where only one is expected")
                .at(second.place())
                .help("remove the `---` above it")),
        }
    }
}
