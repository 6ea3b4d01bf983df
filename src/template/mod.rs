//! Jinja, with its filters and budgets.

pub mod expression;
pub mod jinja;
pub mod manifest;
pub mod scope;
