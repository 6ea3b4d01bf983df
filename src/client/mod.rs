//! All traffic with the API server.

pub mod api;
mod connect;
mod credentials;
mod delete;
mod discovery;
mod error;
mod json_patch;
pub mod openapi;
mod origin;
mod proxy;
mod retry;
pub mod transport;
mod watch;

pub use api::{Listing, Patch};
pub use connect::{Connection, connect};
pub use discovery::{facts, rediscover};
pub use error::ApiError;
pub use retry::Limits;
pub use transport::Client;
pub use watch::{Sighting, Watches};
