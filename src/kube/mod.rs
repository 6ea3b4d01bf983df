//! Facts about Kubernetes, as pure functions: its kinds, their versions, and what their fields mean.
//!
//! What is here would be true of any installer; what fitout chooses to do about it is in `policy`. Objects are untyped
//! JSON, since any kind may turn up, and a field that is absent or of the wrong type reads as null.

pub mod answers;
pub mod conditions;
pub mod convert;
pub mod crd;
pub mod exclusive;
pub mod fields;
pub mod immutable;
pub mod known_apis;
pub mod managers;
pub mod merge_keys;
pub mod names;
pub mod olm;
pub mod openshift;
pub mod quantity;
pub mod readiness;
pub mod related;
pub mod schema;
mod verdict;
pub mod webhook;
pub mod workload;
