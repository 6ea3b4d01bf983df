//! The limit: ready-made apply requests, 64 at once, with no parsing, checks or record.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use rustls::crypto::{CryptoProvider, ring};
use serde_json::Value;

use crate::load::Load;
use crate::server::Server;

const IN_FLIGHT: usize = 64;
/// For a namespace or a kind that an earlier request is still creating.
const RETRY: Duration = Duration::from_millis(20);
const MOST_RETRIES: usize = 1500;

/// As fitout does, or raw would not be the limit. It must come before any use of TLS.
#[allow(deprecated)]
pub fn prefer_quick_handshakes() {
    let kx_groups = vec![ring::kx_group::SECP256R1];
    CryptoProvider { kx_groups, ..ring::default_provider() }.install_default().unwrap();
}

pub struct Raw {
    config: kube::Config,
    requests: Vec<(String, Bytes)>,
    runtime: tokio::runtime::Runtime,
}

impl Raw {
    pub fn prepare(server: &Server, load: &Load) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let kubeconfig = Kubeconfig::read_from(server.kubeconfig()).unwrap();
        let mut config =
            runtime.block_on(kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())).unwrap();
        config.proxy_url = None;
        config.disable_compression = true;
        let requests =
            paths(server, load).into_iter().map(|(path, object)| (path, object.to_string().into())).collect();
        Self { config, requests, runtime }
    }

    /// Connects anew each time, as a program would.
    pub fn apply(&self) {
        self.runtime.block_on(async {
            let client = kube::Client::try_from(self.config.clone()).unwrap();
            let requests = futures::stream::iter(&self.requests);
            requests.for_each_concurrent(IN_FLIGHT, |(path, body)| apply(&client, path, body)).await;
        });
    }
}

async fn apply(client: &kube::Client, path: &str, body: &Bytes) {
    for _ in 0..MOST_RETRIES {
        let request = http::Request::patch(format!("{path}?fieldManager=raw&force=true"))
            .header("content-type", "application/apply-patch+yaml")
            .body(body.clone().into());
        let (head, reply) = client.send(request.unwrap()).await.unwrap().into_parts();
        let reply = reply.collect().await.unwrap().to_bytes();
        if head.status != 404 {
            return assert!(head.status.is_success(), "{path}: {}", String::from_utf8_lossy(&reply));
        }
        tokio::time::sleep(RETRY).await;
    }
    panic!("{path}: its namespace or kind never appeared");
}

/// Each object and its path, with custom resources last so that they hold no slot while their CRD settles.
pub fn paths<'a>(server: &Server, load: &'a Load) -> Vec<(String, &'a Value)> {
    let text = |value: &'a Value| value.as_str().unwrap();
    let definitions: Vec<_> =
        load.objects().filter(|crd| crd["kind"] == "CustomResourceDefinition").map(|crd| &crd["spec"]).collect();
    let definition = |object: &Value| {
        let group = object["apiVersion"].as_str()?.split('/').next()?;
        definitions.iter().find(|spec| spec["group"] == group && spec["names"]["kind"] == object["kind"])
    };
    let mut discovered = HashMap::new();
    let mut objects: Vec<_> = load.objects().collect();
    objects.sort_by_key(|object| definition(object).is_some());
    let locate = |object: &'a Value| {
        let version = text(&object["apiVersion"]);
        let root = if version == "v1" { "/api/v1".into() } else { format!("/apis/{version}") };
        let (plural, namespaced) = if let Some(definition) = definition(object) {
            (&definition["names"]["plural"], definition["scope"] == "Namespaced")
        } else {
            let served = discovered.entry(version).or_insert_with(|| server.cluster.get(&root));
            let resource =
                served["resources"].as_array().unwrap().iter().find(|resource| resource["kind"] == object["kind"]);
            let resource = resource.unwrap_or_else(|| panic!("{version} has no kind {}", object["kind"]));
            (&resource["name"], resource["namespaced"] == true)
        };
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
        let scope = if namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        (format!("{root}{scope}/{}/{}", plural.as_str().unwrap(), text(&object["metadata"]["name"])), object)
    };
    objects.into_iter().map(locate).collect()
}
