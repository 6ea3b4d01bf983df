//! Reads all that a plan will look at.

pub mod census;
pub mod read;
pub mod snapshot;
pub mod stakes;
