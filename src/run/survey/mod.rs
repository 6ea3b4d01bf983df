//! Reads all that a plan will look at.
//!
//! The planner cannot ask for more, so everything is read here, with a few requests for each kind and not one for each
//! object. What the account may not read is noted as unreadable, and is not taken for absent.

mod autoscalers;
pub mod census;
pub mod read;
pub mod related;
pub mod snapshot;
pub mod stakes;
