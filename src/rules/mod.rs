//! rules
pub mod jinja;
