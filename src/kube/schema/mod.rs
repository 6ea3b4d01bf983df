//! Checks a manifest against the OpenAPI schema of its kind.
//!
//! A schema comes from a CRD, or from a [`Document`] that the server publishes. [`Schema::check`] walks it beside
//! the manifest and returns each [`Fault`]: what the server would refuse or silently drop, and what `kubectl apply`
//! accepts but server-side apply does not.
//!
//! Only the shape is judged: names, types and list keys. Values, required fields and validation rules are left to
//! the server, since defaults and webhooks may still change them. Whatever a schema leaves unclear passes, because
//! a false refusal has no way round it.

mod check;
mod document;
mod fault;
mod hint;
mod node;
#[cfg(test)]
mod tests;

pub use document::Document;
pub use fault::{Fault, Path, Problem, Token, without};
pub use node::Schema;
