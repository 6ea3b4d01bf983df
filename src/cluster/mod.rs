//! All traffic with the API server.

mod api;
mod client;
mod connect;
mod credentials;
mod discovery;
mod error;
mod format;
mod journal;
mod origin;
mod proxy;
mod retry;
mod store;
mod watch;

pub use api::{Listing, Patch};
pub use client::Client;
pub use connect::{Connection, connect};
pub use discovery::{facts, rediscover};
pub use error::ApiError;
pub use journal::{Journal, await_turn};
pub use retry::Limits;
pub use store::{Store, StoreError, Stored};
pub use watch::{Sighting, Watches};
