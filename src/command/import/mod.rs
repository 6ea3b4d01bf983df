//! `fitout init` from what Helm and helmfile have: a helmfile, or the releases in a cluster.
//!
//! Each gives [`platform::Environment`]s, which [`platform::write`] turns into an inventory and its layers. The measure
//! is that `fitout plan --adopt` then shows only a change of owner. So values keep Helm's order and Helm's reading of a
//! null, whatever cannot be carried over is said, and no secret is written in the clear (`secrets`).

pub mod cluster;
pub mod helmfile;
mod platform;
mod secrets;
mod set;
mod state;
