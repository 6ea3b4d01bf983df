//! Reads all that a plan will look at.

pub mod census;
pub mod read;
pub mod snapshot;
mod stakes;
