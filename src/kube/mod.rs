//! Facts about Kubernetes, as pure functions: its kinds, their versions, and what their fields mean.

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
