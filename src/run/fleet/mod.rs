//! One cluster's part in a fleet: to say what it has installed, and to read that of another.
//!
//! A fleet keeps no state of its own. Each cluster has an [`Attestation`](crate::model::Attestation), which `attest`
//! writes and `needs` reads. One invariant makes that safe: **an entry that says `succeeded` is withdrawn, under the
//! record's lock, before the first write that changes its component**, by whichever command does so, with `--fleet`
//! or without. So a run that is killed at any point leaves no claim that is untrue. Health is never attested: it is
//! read from the workloads each time.

mod attest;
mod needs;
#[cfg(test)]
mod tests;

pub use self::attest::Attester;
pub use self::needs::{behind, unmet};
