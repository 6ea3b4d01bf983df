//! Helm charts: rendered by the real `helm`, and installed by fitout like any other objects.
//!
//! A [`Release`] becomes a [`crate::model::ChartRender`] through an [`Attempt`], and [`tasks`] lays that out in
//! Helm's order.
//!
//! - Helm writes nothing to the cluster, and values reach it on its standard input alone.
//! - A render is recorded and used again until the chart or its values change, so a run with nothing to change
//!   starts no program.
//! - What a chart makes up is made once: `generated` carries it into each later render, and `secret_keys` tells the
//!   planner which keys of a Secret those are.

mod attempt;
mod chart;
mod command;
mod generated;
mod hooks;
mod output;
mod program;
mod release;
mod remote;
mod secret_keys;

pub use self::attempt::{Attempt, Past, Rendering, new_apis};
pub use self::hooks::{dormant, tasks};
pub use self::release::{Chart, Release};
pub use self::remote::Remote;
