//! The commands, one file each. They know neither the argument parser nor the terminal.
//!
//! A command takes an [`Invocation`], which holds the shared [`Flags`] and the way to the cluster. It tells of
//! its work in events, and returns a summary, a text to print or a [`Failure`]. `cli` makes the call and
//! turns the result into an exit code; `ui` words the events.

pub mod components;
mod failure;
mod flags;
pub mod fleet;
mod goal;
pub mod graph;
pub mod history;
pub mod images;
pub mod import;
pub mod init;
pub mod install;
mod invocation;
mod link;
pub mod outputs;
pub mod plan;
mod plan_file;
pub mod render;
mod restore;
pub mod rollback;
pub mod sandbox;
pub mod saved;
pub mod schema;
pub mod sources;
pub mod status;
mod tags;
pub mod uninstall;

pub use failure::Failure;
pub use flags::{Consent, Flags, Removal};
pub use invocation::Invocation;
pub use plan_file::PlanFile;
