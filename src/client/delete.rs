//! The only request that deletes.
//!
//! It demands a [`Clearance`], which only [`policy::deletion`](crate::policy::deletion) can make.

use http::Method;
use serde_json::{Value, json};

use super::api::{object_url, or_absent};
use super::transport::JSON;
use super::{ApiError, Client};
use crate::model::Resource;
use crate::policy::deletion::{Clearance, Propagation};

impl Client {
    /// Fails with a conflict if the object is no longer the one that was cleared. Returns it if it may linger, as
    /// with finalizers.
    pub async fn delete(&self, resource: &Resource, clearance: &Clearance) -> Result<Option<Value>, ApiError> {
        // Always stated, since by default a Job leaves its pods behind.
        let policy = match clearance.propagation() {
            Propagation::Background => "Background",
            Propagation::Orphan => "Orphan",
        };
        let options = json!({
            "apiVersion": "v1", "kind": "DeleteOptions",
            "propagationPolicy": policy, "preconditions": clearance.preconditions(),
        });
        let url = object_url(resource, clearance.key());
        let reply = or_absent(self.submit(Method::DELETE, url, JSON, &options).await)?;
        Ok(reply.filter(|reply| reply["kind"] != "Status"))
    }
}
