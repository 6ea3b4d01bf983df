//! Finds out why an object is not ready, from the cluster's own evidence.
//!
//! The reasoning is pure. It reads through [`evidence::Evidence`], which either has the answer to a query or
//! makes the reasoning stop and name that query; [`gather`] then fetches it and reasons again. So nothing is read
//! that the chain does not lead to, and a test can answer from a recording of a real cluster.
//!
//! | File | Holds |
//! |---|---|
//! | [`pod`] | What is wrong with one pod |
//! | [`chain`] | From the awaited object to the root: its pods, their claims, its operator |
//! | [`rollout`] | Which pods are a workload's, and the verdicts that take those pods to tell |
//! | [`messages`] | The only place where the cluster's sentences are read, to make types of them |
//! | [`explanation`], [`redact`] | The result as it may be shown: masked and bounded |
//! | [`diagnoser`], [`follow`] | The way in, and the reading of logs |
//!
//! A diagnosis never fails and never hangs: what cannot be read in time is named, and the rest is used.

mod advice;
mod chain;
mod declared;
mod diagnoser;
mod events;
mod evidence;
mod explanation;
mod fault;
mod follow;
mod gather;
mod jobs;
mod messages;
mod pod;
mod redact;
mod rollout;
#[cfg(test)]
mod tests;

pub use advice::{but_for, for_unexplained};
pub use chain::{Depth, Subject};
pub use diagnoser::{Case, Diagnoser};
pub use explanation::Explanation;
pub use fault::Outlook;
pub use follow::follow_logs;
pub use jobs::{job_ending, recall_job_endings};
pub use rollout::Probation;
