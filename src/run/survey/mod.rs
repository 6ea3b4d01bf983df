//! Reads all that a plan will look at.

mod autoscalers;
pub mod census;
pub mod read;
pub mod related;
pub mod snapshot;
pub mod stakes;
