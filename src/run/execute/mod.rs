//! Carries out a plan.
//!
//! `drive` is the one loop: it starts steps as the scheduler and `pace` allow, and reports what becomes of each.
//! A step is a task of its own, which `perform` hands to the file for its kind. `step` holds what they all share,
//! and `wait` the following of one object. A step never reports for itself, so each has exactly one ending.

mod absent;
mod annotate;
pub mod drive;
pub mod edit;
pub mod gate;
pub mod late;
pub mod obstacles;
mod pace;
mod perform;
mod printed;
mod program;
pub mod read;
pub mod ready;
pub mod recreate;
pub mod related;
mod remove;
pub mod step;
pub mod timeline;
pub mod wait;
pub mod write;
