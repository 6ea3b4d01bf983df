//! Where objects come from: manifests, Helm charts, kustomizations and OpenShift Templates.

mod context;
pub mod helm;
pub mod kustomize;
pub mod location;
pub mod manifests;
pub mod normalise;
pub mod openshift;
mod program;
mod redact;

pub use self::context::Context;
pub use self::redact::{without_parts_of_secrets, without_secrets};
