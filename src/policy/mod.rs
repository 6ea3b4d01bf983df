//! fitout's own decisions about objects, as pure functions: no I/O, and no clock.

pub mod adoption;
pub mod data;
pub mod deletion;
pub mod diff;
pub mod drift;
pub mod edit;
pub mod effects;
pub mod platform;
pub mod sharing;
pub mod write;
