//! The Jinja that components, Ansible inventories and readiness expressions share.
//!
//! What is undefined is an error, named in our own words. Values cross to and from the rest of fitout as JSON.

mod budget;
mod engine;
mod fault;
mod filters;
mod hashes;
mod lists;
mod query;
#[cfg(test)]
mod tests;
mod url;
mod value;
mod version;

pub use self::budget::{check_length, check_tags};
pub use self::engine::{environment, evaluate, expand, is_template, try_expand};
pub use self::fault::{Fault, explain, fault};
pub use self::filters::read_bool;
pub use self::value::{OMIT, from_json, invalid, is_omitted, print, to_json};
