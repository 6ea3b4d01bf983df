//! One GET of an address that a task waits for: directly, or through the API server's proxy to a Service.
//!
//! A direct request shares nothing with the cluster's client, so no credential of the cluster's can reach a URL.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use super::api::escape;
use super::{ApiError, Client};
use crate::model::{Address, Fields, Key, Probe, Trust};

/// The rest of a longer body is not read.
const MOST_BYTES: usize = 1 << 20;
const MOST_REDIRECTS: u32 = 10;

pub enum Reply {
    Answered {
        status: u16,
        body: Vec<u8>,
    },
    /// Why nothing answered.
    Silent(String),
}

impl Client {
    /// It is not retried, and takes no longer than `limit`.
    pub async fn probe(&self, probe: &Probe, limit: Duration) -> Result<Reply, ApiError> {
        let exchange = async {
            match &probe.address {
                Address::Service { key, port, path } => self.get_proxied(key, port, path, &probe.headers).await,
                Address::Url { url, trust } => {
                    let (probe, url, trust) = (probe.clone(), url.clone(), trust.clone());
                    let (sender, receiver) = tokio::sync::oneshot::channel();
                    // A thread of its own, since the runtime would wait for one of its pool after an interrupt.
                    std::thread::spawn(move || drop(sender.send(get(&probe, &url, &trust, limit))));
                    let reply = receiver.await.map_err(|error| ApiError::Transport(error.to_string()))?;
                    Ok(reply.unwrap_or_else(|error| Reply::Silent(error.to_string())))
                }
            }
        };
        let silent = || Ok(Reply::Silent(format!("no reply within {}s", limit.as_secs())));
        tokio::time::timeout(limit, exchange).await.unwrap_or_else(|_| silent())
    }

    async fn get_proxied(
        &self,
        service: &Key,
        port: &str,
        path: &str,
        headers: &BTreeMap<String, String>,
    ) -> Result<Reply, ApiError> {
        let name = match port.strip_prefix("https:") {
            Some(port) => format!("https:{}:{port}", service.name),
            None if port.is_empty() => service.name.clone(),
            None => format!("{}:{port}", service.name),
        };
        let url = format!("/api/v1/namespaces/{}/services/{}/proxy{path}", escape(&service.namespace), escape(&name));
        let (kube, request) = self.authorized(http::Request::get(url)).await?;
        let request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let request = request.body(Body::empty()).map_err(|error| ApiError::Transport(error.to_string()))?;
        let response = kube.send(request).await.map_err(|error| ApiError::from_client(&error))?;
        let (status, mut stream, mut body) = (response.status().as_u16(), response.into_body(), Vec::new());
        while body.len() < MOST_BYTES
            && let Some(frame) = stream.frame().await
        {
            let frame = frame.map_err(|error| ApiError::from_client(&error))?;
            body.extend(frame.data_ref().into_iter().flatten());
        }
        // The server's own refusal, such as of a Service without endpoints, is no answer of the Service's.
        let refusal: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        if refusal.text("/kind") == "Status" && refusal.text("/status") == "Failure" {
            return Err(ApiError::from_reply(status, &body, None));
        }
        Ok(Reply::Answered { status, body })
    }
}

fn get(probe: &Probe, url: &str, trust: &Trust, limit: Duration) -> Result<Reply, ureq::Error> {
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    let tls = match trust {
        Trust::System => tls.root_certs(RootCerts::PlatformVerifier),
        Trust::Authority(pem) => {
            let certificates = parse_pem(pem.as_bytes()).filter_map(|item| match item {
                Ok(PemItem::Certificate(certificate)) => Some(certificate),
                _ => None,
            });
            tls.root_certs(RootCerts::new_with_certs(&certificates.collect::<Vec<_>>()))
        }
        Trust::Anyone => tls.disable_verification(true),
    };
    // A redirect could take the headers, which often hold a token, to another host.
    let follows = probe.headers.is_empty() && !probe.statuses.iter().any(|status| (300..400).contains(status));
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(if follows { MOST_REDIRECTS } else { 0 })
        .user_agent(concat!("fitout/", env!("CARGO_PKG_VERSION")))
        .timeout_global(Some(limit));
    let request = config.build().new_agent().get(url);
    let response = probe.headers.iter().fold(request, |request, (name, value)| request.header(name, value)).call()?;
    let (status, mut body) = (response.status().as_u16(), Vec::new());
    response.into_body().into_reader().take(MOST_BYTES as u64).read_to_end(&mut body)?;
    Ok(Reply::Answered { status, body })
}
