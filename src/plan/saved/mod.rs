//! Pins a plan, and later tells whether a new one would do the same.
//!
//! A saved plan is never carried out as it stands: `install --plan` plans afresh and compares. Two things are compared.
//!
//! - What is declared ([`pins`]), changed or not. This follows from the inventory, the sources and the secrets.
//! - The steps that write ([`changes`]), with the values that they replace. This follows from the cluster too, but
//!   only from the fields that fitout writes, so a new status is no difference.
//!
//! Whatever is random is found by rendering twice, so nothing here knows how a chart or a Template makes a password.

mod changes;
mod difference;
mod key;
mod pins;
#[cfg(test)]
mod tests;
mod view;

pub use changes::{Progress, compare as compare_changes};
pub use difference::{Difference, Mismatch};
pub use key::PlanKey;
pub use pins::Declared;
pub use view::hide_digests;
