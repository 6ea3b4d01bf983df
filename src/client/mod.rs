//! All traffic with the API server.
//!
//! [`connect`] finds the cluster as kubectl does and gives a [`Client`], which is one run's alone. From the top:
//! `api` has the verbs, on untyped objects; `transport` sends one request, with the deadlines and retries that
//! `retry` decides; `credentials` keeps it logged in; `stack` and `tls` carry it. Every request has a deadline and is
//! safe to repeat, and a client that holds a lease writes only while that lasts.

pub mod api;
mod connect;
mod credentials;
mod delete;
mod discovery;
mod error;
mod evidence;
mod exec;
mod json_patch;
mod kubeconfig;
mod lookup;
pub mod openapi;
mod origin;
mod probe;
mod proxy;
mod retry;
mod stack;
mod tls;
pub mod transport;
mod watch;

pub use api::{Listing, Patch};
pub use connect::{Connection, connect, only_context};
pub use discovery::{facts, rediscover};
pub use error::ApiError;
pub use evidence::LogPart;
pub use exec::{Exit, Stream};
pub use kubeconfig::kubeconfig;
pub use lookup::named;
pub use probe::Reply;
pub use retry::Limits;
pub use transport::Client;
pub use watch::{Follower, Sighting, Watches};
