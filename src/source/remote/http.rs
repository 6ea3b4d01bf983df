//! Downloads over HTTP, within the limits of time and size.

use std::fs::File;
use std::io::{self, Read};
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

use crate::model::InputError;
use crate::source::limits::{MAX_SOURCE_BYTES, too_large, too_slow};
use crate::source::store::unwritable;

/// Of a reply that is read into memory, such as an OCI manifest.
const MAX_DOCUMENT_BYTES: u64 = 8 << 20;

/// Trusts the system's authorities.
pub fn tls() -> TlsConfig {
    // The provider that kube uses; rustls's default would add a large C library to the build.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(RootCerts::PlatformVerifier).build()
}

pub fn is_loopback(url: &str) -> bool {
    let Ok(uri) = url.parse::<Uri>() else { return false };
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub struct Reply {
    response: http::Response<ureq::Body>,
    timeout: Duration,
}

/// A redirect is followed without the `Authorization` header, and never from HTTPS to HTTP.
pub fn get(url: &str, headers: &[(&str, &str)], timeout: Duration) -> Result<Reply, InputError> {
    let config = ureq::Agent::config_builder()
        .tls_config(tls())
        .https_only(url.starts_with("https:"))
        .proxy(if is_loopback(url) { None } else { ureq::Proxy::try_from_env() })
        .http_status_as_error(false)
        .user_agent(concat!("fitout/", env!("CARGO_PKG_VERSION")))
        .timeout_global(Some(timeout));
    let mut request = config.build().new_agent().get(url);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let response = request.call().map_err(|error| failed(error, timeout))?;
    Ok(Reply { response, timeout })
}

fn failed(error: ureq::Error, timeout: Duration) -> InputError {
    match error {
        ureq::Error::Timeout(_) => too_slow(timeout),
        other => InputError::new(format!("the download failed: {other}")).help("check the address, and try again"),
    }
}

impl Reply {
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    pub fn save(self, path: &Path) -> Result<(), InputError> {
        self.copy_to(&mut File::create(path).map_err(|error| unwritable(path, &error))?, MAX_SOURCE_BYTES)
    }

    pub fn into_bytes(self) -> Result<Vec<u8>, InputError> {
        let mut bytes = Vec::new();
        self.copy_to(&mut bytes, MAX_DOCUMENT_BYTES).map(|()| bytes)
    }

    fn copy_to(self, out: &mut impl io::Write, limit: u64) -> Result<(), InputError> {
        if self.status() != 200 {
            return Err(InputError::new(format!("the server answered {}", self.response.status())));
        }
        if self.header("content-length").and_then(|length| length.parse().ok()) > Some(limit) {
            return Err(too_large());
        }
        match io::copy(&mut self.response.into_body().into_reader().take(limit + 1), out) {
            Ok(length) if length > limit => Err(too_large()),
            Ok(_) => Ok(()),
            Err(error) => Err(failed(error.into(), self.timeout)),
        }
    }
}
