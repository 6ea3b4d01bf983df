//! All traffic with the API server.

mod api;
mod client;
mod connect;
mod discovery;
mod error;
mod format;
mod journal;
mod store;
mod watch;

pub use api::{Listing, Patch};
pub use client::{Client, Limits};
pub use connect::{Access, Connection, connect};
pub use discovery::{facts, rediscover};
pub use error::ApiError;
pub use journal::{Journal, await_turn};
pub use store::{Store, StoreError, Stored};
pub use watch::{Sighting, Watches};
