//! An administrator's JSON client, by path. Going around fitout's own client keeps it an independent witness.

use std::sync::Arc;

use fitout::sandbox::Sandbox;
use serde_json::{Value, json};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";

#[derive(Clone)]
pub struct Api {
    agent: ureq::Agent,
    server: String,
    token: String,
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
}

impl Reply {
    /// The body of a successful reply.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.code < 300, "the server answered {}: {}", self.code, self.body);
        self.body
    }
}

impl Api {
    pub fn new(sandbox: &Sandbox) -> Self {
        let authority = Certificate::from_pem(sandbox.certificate_authority().as_bytes()).unwrap();
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider)
            .root_certs(RootCerts::new_with_certs(&[authority]));
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0)
            // The default buffers are zeroed for each connection, which shows in an unoptimised build.
            .input_buffer_size(32 << 10)
            .output_buffer_size(16 << 10)
            .max_idle_connections(64)
            .max_idle_connections_per_host(64)
            .timeout_recv_response(Some(super::PATIENCE));
        Self { agent: config.build().new_agent(), server: sandbox.server().into(), token: sandbox.token().into() }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request("GET", path, &[], None).ok()
    }

    /// `None` if there is no such object.
    #[track_caller]
    pub fn try_get(&self, path: &str) -> Option<Value> {
        let reply = self.request("GET", path, &[], None);
        if reply.code == 404 { None } else { Some(reply.ok()) }
    }

    /// The items of a collection. The path may end in a query such as `?labelSelector=app%3Dweb`.
    #[track_caller]
    pub fn list(&self, collection: &str) -> Vec<Value> {
        self.get(collection)["items"].as_array().cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn create(&self, collection: &str, object: Value) -> Value {
        self.request("POST", collection, &[("content-type", JSON)], Some(&object)).ok()
    }

    /// Returns once pods can be created in it.
    #[track_caller]
    pub fn create_namespace(&self, name: &str) {
        self.create("/api/v1/namespaces", json!({"metadata": {"name": name}}));
        self.wait_for(&format!("/api/v1/namespaces/{name}/serviceaccounts/default"), |_| true);
    }

    /// A forced server-side apply.
    #[track_caller]
    pub fn apply(&self, path: &str, manager: &str, object: Value) -> Value {
        let path = format!("{path}?fieldManager={manager}&force=true");
        self.request("PATCH", &path, &[("content-type", "application/apply-patch+yaml")], Some(&object)).ok()
    }

    #[track_caller]
    pub fn merge_patch(&self, path: &str, patch: Value) -> Value {
        self.request("PATCH", path, &[("content-type", MERGE_PATCH)], Some(&patch)).ok()
    }

    /// Merges `status` into the object's status, through the subresource.
    #[track_caller]
    pub fn patch_status(&self, path: &str, status: Value) -> Value {
        self.merge_patch(&format!("{path}/status"), json!({"status": status}))
    }

    /// Does not wait for the object to go; see [`Self::wait_until_gone`].
    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.request("DELETE", &format!("{path}?propagationPolicy=Background"), &[], None).ok();
    }

    /// Waits until the object exists and passes `check`.
    #[track_caller]
    pub fn wait_for(&self, path: &str, check: impl Fn(&Value) -> bool) -> Value {
        super::eventually_some(&format!("{path} is as expected"), || self.try_get(path).filter(&check))
    }

    #[track_caller]
    pub fn wait_until_gone(&self, path: &str) {
        super::eventually(&format!("{path} is gone"), || self.try_get(path).is_none());
    }

    /// Any request, whatever its answer. The header `impersonate-user` makes it someone else's.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: Option<&Value>) -> Reply {
        let body = body.map(Value::to_string).unwrap_or_default();
        let mut response = self.send(method, path, headers.iter().copied(), body.as_bytes()).unwrap();
        let text = response.body_mut().with_config().read_to_string().unwrap();
        Reply { code: response.status().as_u16(), body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
    }

    pub(super) fn send<'a>(
        &self,
        method: &str,
        path: &str,
        headers: impl Iterator<Item = (&'a str, &'a str)>,
        body: &[u8],
    ) -> Result<http::Response<ureq::Body>, ureq::Error> {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", self.server));
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let request = request.header("authorization", format!("Bearer {}", self.token));
        if body.is_empty() { self.agent.run(request.body(())?) } else { self.agent.run(request.body(body)?) }
    }
}
