//! Reads and writes YAML as kubectl does. Every file and embedded document passes through here.
//!
//! Text is parsed into [`Node`]s, which keep each scalar as it was typed and the line that it is
//! on. A node then becomes a JSON value, with kubectl's reading of scalars, or one of our own
//! types. JSON is YAML, so it takes the same way.
//!
//! Size and depth are refused while reading, before anything recurses. No error quotes a value, which may be a secret.

mod limits;
mod load;
mod node;
mod reader;
mod rewrite;
mod scalar;
#[cfg(test)]
mod tests;
mod typed;
mod writer;

pub use self::limits::{MAX_DEPTH, MAX_FILE_BYTES, MAX_OBJECTS, too_deep, too_many_objects, weight};
pub use self::load::{documents, parse, read};
pub use self::node::{Content, Node};
pub use self::reader::{Dialect, Reader, UNSAFE_KEY, VAULT_KEY};
pub use self::rewrite::rewrite;
pub use self::scalar::{is_respelt, number};
pub use self::typed::TextOr;
pub use self::writer::{to_json, to_string};
