//! A plan as its reviewer reads it: first what must not be missed, then the changes with their repetition folded.
//!
//! All of this is presentation. The events, and so `--json`, have every field of every object. Folding drops nothing
//! in silence: what it does not print, it counts.

mod fleet;
mod fold;
pub(super) mod highlights;
pub(super) mod markdown;
mod schema;
mod sections;
#[cfg(test)]
mod tests;
mod whole;

pub use fleet::across;
pub use whole::{Detail, Format, Layout, Review};
