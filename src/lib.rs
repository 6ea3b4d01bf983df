//! fitout fits out a bare Kubernetes or OpenShift cluster with its platform.
//!
//! The product is the `fitout` program. The library offers only its entry point and the
//! [`sandbox`], which is useful to any test that wants a real API server.

mod cache;
mod cli;
mod cluster;
mod component;
mod inventory;
mod model;
mod plan;
mod rules;
mod run;
pub mod sandbox;
mod scheduler;
mod ui;
mod yaml;

pub use cli::main;
pub use model::Platform;
