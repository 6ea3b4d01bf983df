//! Carries out a plan.

pub mod drive;
pub mod edit;
pub mod late;
mod pace;
pub mod gate;
mod perform;
pub mod recreate;
pub mod remove;
pub mod obstacles;
pub mod step;
pub mod wait;
pub mod write;
