//! What fitout remembers of an installation, as Secrets in its cluster: their format, and the lock on them.

mod attestation;
mod format;
mod journal;
mod store;
mod version;

pub use journal::{Journal, await_turn};
pub use store::{Store, StoreError, Stored};
