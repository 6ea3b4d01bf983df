//! fitout fits out a bare Kubernetes or OpenShift cluster with its platform.
//!
//! The product is the `fitout` program. The library offers only its entry point and the
//! [`sandbox`], which is useful to any test that wants a real API server.

mod cache;
mod cli;
mod client;
mod command;
mod component;
mod inventory;
mod kube;
mod model;
mod plan;
mod policy;
mod record;
mod render;
mod run;
pub mod sandbox;
mod scheduler;
mod secret;
mod source;
mod template;
mod ui;
mod yaml;

pub use cli::main;
pub use model::Platform;
