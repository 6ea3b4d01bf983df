//! rules
pub mod convert;
pub mod digest;
pub mod jinja;
pub mod known_apis;
pub mod names;
