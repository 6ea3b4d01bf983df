//! What a fleet's events print as.
//!
//! Each cluster at work has a [`Transcript`](super::transcript::Transcript) of its own, so it is told of as it would be
//! alone. The [`View`] puts the cluster's name before those lines, or holds them back to say once what several
//! clusters have in common. When a cluster is over, only its results are kept.

mod cluster;
mod live;
mod report;
mod results;
mod status;
#[cfg(test)]
mod tests;
mod view;
mod words;

pub use view::View;
