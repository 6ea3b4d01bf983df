//! Turns a record, a goal and a snapshot into a graph of steps. Every command plans this way, and
//! nothing here does I/O.
//!
//! `compose` makes the goal. `layout` and `infer` give its objects their order, which is the same whatever the
//! cluster holds. `passes` then decides what each step is to do, by `objects`, `hooks`, `edits`, `rolls` and
//! `removal`.

mod compose;
mod delete_hooks;
mod draft;
mod edits;
mod fold;
mod hooks;
mod infer;
mod inputs;
mod layout;
mod memory;
mod objects;
mod olm;
mod passes;
pub mod permissions;
mod prerequisites;
mod reason;
mod recreate;
mod removal;
pub mod restoration;
pub mod revisions;
mod rolls;
pub mod saved;
mod scaling;
mod shared;
mod stale;
mod step;
mod tasks;
#[cfg(test)]
mod tests;
mod unknown;
mod webhooks;

pub use compose::{Declarations, Goal};
pub(in crate::plan) use draft::Planner;
pub use draft::{Pending, Plan, finding};
pub use infer::bound_role;
pub use inputs::{Inputs, Options};
pub use layout::{Layout, Part};
pub use passes::plan;
pub use reason::{Casualty, Reason, TakenField};
pub use removal::stale_objects;
pub use stale::stale_reads;
pub use step::*;
