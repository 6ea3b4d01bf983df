//! Helm charts: rendered by the real `helm`, and installed by fitout like any other objects.
//!
//! A [`Renderer`] makes a [`crate::model::ChartRender`] of a [`Release`], and [`tasks`] lays that out in Helm's order.
//!
//! - Helm never reaches the cluster. It talks to an `endpoint` on loopback, which answers from a [`View`]: the cluster
//!   as it will be by the chart's turn. So a render is a function of the chart, its values and those answers.
//! - The render is recorded with the answers, as a build system records what a step has read. It is used again for as
//!   long as they hold (`freshness`), so a run with nothing to change starts no program.
//! - Values reach Helm on its standard input alone.
//! - What a chart makes up is made once: `generated` carries it into each later render, and `secret_keys` tells the
//!   planner which keys of a Secret those are.

mod adoption;
mod chart;
mod command;
mod contents;
mod crds;
mod dependencies;
mod endpoint;
mod freshness;
mod generated;
mod hooks;
mod ignore;
mod opened;
mod output;
mod program;
mod release;
mod remote;
mod renderer;
mod secret_keys;
mod starts;
pub mod stored;
mod usage;
mod view;

pub use self::adoption::forget_release;
pub use self::crds::settle_shared_crds;
pub use self::generated::Withdrawn;
pub use self::hooks::{dormant, lasting, on_delete, tasks};
pub use self::output::parse;
pub use self::release::{Chart, Release};
pub use self::remote::{Remote, is_exact, repositories_with};
pub use self::renderer::{Attempt, Past, Renderer, Rendering};
pub use self::secret_keys::data as secret_data;
pub use self::view::{View, with_crds};
