//! What the end-to-end tests stand on. Everything here is synchronous, and panics when it fails.
//!
//! ```ignore
//! let cluster = support::kubernetes();
//! let project = Project::on(cluster);
//! project.write("inventory.yaml", "components: {shop: {source: shop.yaml, namespace: @NS@}}");
//! project.write("shop.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
//! assert_eq!(project.run("install --json").succeeds().count("created"), 2);
//! cluster.get(&project.expand("/api/v1/namespaces/@NS@/configmaps/a"));
//! ```
//!
//! Tests share servers, so a test puts `@ID@` in the name of anything cluster-scoped. One that would
//! disturb others (fixed names, a broad webhook, a dead APIService, a restart) takes a private [`Cluster`].

mod api;
mod cluster;
mod files;
mod output;
mod project;
mod proxy;
mod site;
mod tools;

use std::time::{Duration, Instant};

pub use api::{Api, Reply};
pub use cluster::{Cluster, kubernetes, openshift3, openshift4};
pub use files::{documents, original};
pub use output::Output;
pub use project::{Project, Running};
pub use proxy::{Action, Authority, Proxy, Request, TlsFront, Tunnel};
pub use site::{Fault, Site, sha256};
pub use tools::tool;

/// Ends a test that would otherwise hang. It is no measure of speed.
const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `check` holds. `what` completes "gave up waiting until".
#[track_caller]
pub fn eventually(what: &str, mut check: impl FnMut() -> bool) {
    eventually_some(what, || check().then_some(()));
}

#[track_caller]
pub fn eventually_some<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
