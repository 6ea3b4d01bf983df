//! The kinds of task. Each is one file, which holds the type of its arguments and lowers them to intents.
//!
//! To add a kind, write such a file and name its `ACTION` in [`registry`]. The reader of `component.yaml`, its JSON
//! Schema and `fitout components` all go by that list.
//!
//! Lowering writes nothing anywhere. A task sees only its [`Job`], so tasks are lowered side by side, and what needs a
//! view of all of them, such as the scope of a kind, is left to [`crate::render`].

mod absent;
mod action;
mod apply;
mod exec;
pub mod helm;
mod job;
mod join_global_network;
mod json_patch;
mod kustomize;
mod merge_config;
pub mod openshift_template;
pub mod operator;
mod patch;
mod probe;
mod program;
mod query;
mod read;
mod registry;
mod require_nodes;
mod run;
mod task;
mod wait;

pub use self::job::{Job, Output};
pub use self::task::Task;
