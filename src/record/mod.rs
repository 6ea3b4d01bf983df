//! What fitout remembers of an installation, as Secrets in its cluster: their format, and the lock on them.
//!
//! `format` is the bytes, `store` the Secrets, and `journal` one run's hold on them. Chunks are immutable and are written
//! first; one conditional write of the head commits them, and takes, renews or releases the lock. So a reader sees a whole
//! record or the one before it, wherever a writer was killed. `docs/record.md` has the format and its rules.

mod attestation;
mod format;
mod journal;
mod store;
mod version;

pub use journal::{Journal, await_turn};
pub use store::{Store, StoreError, Stored};
