//! fitout's own decisions about objects, as pure functions: no I/O, and no clock.
//!
//! Each is made in one place, and is asked twice: by the planner about the snapshot, and by a step about what it has
//! just read. So a plan and its run cannot disagree about the same cluster. Where the evidence is incomplete, a decision
//! leans towards losing nothing.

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
