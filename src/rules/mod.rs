//! Decisions about objects, as pure functions: no I/O, and no clock.

pub mod adoption;
pub mod convert;
pub mod crd;
pub mod data;
pub mod diff;
pub mod digest;
pub mod drift;
pub mod edit;
pub mod expression;
pub mod fields;
pub mod immutable;
pub mod jinja;
pub mod known_apis;
pub mod mask;
pub mod names;
pub mod readiness;
pub mod webhook;
pub mod workload;
pub mod write;
