//! Sharing an object with the controllers, webhooks and people who also write to it.
//!
//! One pure function, [`share`], decides each field in which a live object is not as its manifest says. `plan`,
//! `status`, `install` and `rollback` all ask it, on servers with and without server-side apply, and a write asks
//! again whenever it finds that the object has moved. It works in three parts:
//!
//! - `differences` finds those fields, and what fitout last wrote in each;
//! - `writers` says who set one, as far as the server tells, with the table in `controllers`;
//! - `rules` gives the verdict. Its rows are those of the table in `docs/day-2.md`, in the same order.
//!
//! The server respells, defaults and lets webhooks rewrite what it is sent. So a field is compared with what the
//! server *answered* to the last write, which `memory` keeps in the record wherever that was not the manifest's
//! value. What it keeps of a value is a digest, so the record never holds someone else's secret.

mod controllers;
mod differences;
mod memory;
mod rules;
mod subject;
#[cfg(test)]
mod tests;
mod verdict;
mod writers;

pub use memory::remember;
pub use rules::{is_scaled_by_controller, share};
pub use subject::Subject;
pub use verdict::{Field, Sharing, Verdict, Why};
