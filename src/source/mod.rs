//! Where objects come from: manifests, Helm charts, kustomizations and OpenShift Templates.
//!
//! A source is a module here that turns files into manifests, and knows nothing of components or tasks. To add one:
//!
//! - **A new format** gets a module, and a variant of [`Format`], which recognises it. The compiler then points to
//!   `component::body`, which says what its `vars` mean.
//! - **A new place to fetch from** gets a variant of [`crate::inventory::Origin`] and a module in [`remote`] that
//!   fills a folder. That folder is then read like any other.
//!
//! Every source keeps to these:
//!
//! - It writes nothing to the cluster, and learns of it only through the [`Context`].
//! - Its objects count against the run's [`Tally`], and pass through [`normalise`] before anything else sees them.
//! - What it generates is generated once, and its errors quote no secret.

mod contents;
mod context;
mod format;
pub mod generate_name;
pub mod helm;
pub mod kustomize;
mod limits;
pub mod location;
pub mod manifests;
pub mod named_files;
pub mod normalise;
pub mod openshift;
mod parallel;
pub mod program;
mod redact;
pub mod remote;
mod store;
mod tally;

pub use self::contents::Contents;
pub use self::context::{Cluster, Context, LookUp, Refusal, in_namespace};
pub use self::format::Format;
pub use self::parallel::{all_or_errors, in_order};
pub use self::redact::{without_parts_of_secrets, without_secrets};
pub use self::store::Store;
pub use self::tally::Tally;
