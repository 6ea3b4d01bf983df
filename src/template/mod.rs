//! Jinja, with its filters and budgets. It knows nothing of components or inventories.
//!
//! - [`jinja`] is the engine, set up the same way for every use.
//! - [`scope`] holds the names that a template sees, and fills in parsed YAML.
//! - [`manifest`] renders a whole `.j2` file.
//! - [`expression`] judges a live object.
//!
//! Throughout, a value never becomes syntax, no error lists the values of variables, and a template that does too much
//! work is refused by the name of the limit.

pub mod expression;
pub mod jinja;
pub mod late;
pub mod manifest;
pub mod scope;
