//! The `http` of a `wait`: an address, and the response to wait for.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue, Uri};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::job::Job;
use crate::model::{Address, InputError, Probe, Trust};
use crate::source::normalise::checked_key;
use crate::yaml::TextOr;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpArguments {
    url: Option<String>,
    /// In place of `url`: a Service, reached through the API server.
    service: Option<Service>,
    /// One status or several. The default is any 2xx.
    #[schemars(with = "Option<Value>")]
    status: Option<TextOr<Vec<String>>>,
    /// An expression over `response.status`, `response.text` and `response.json` that must be true.
    pub until: Option<String>,
    /// Such an expression that ends the wait as a failure.
    pub fail_when: Option<String>,
    /// The authority to trust in place of the system's: PEM text, or the path of a file.
    ca: Option<String>,
    /// Trust any certificate.
    #[serde(default)]
    #[schemars(with = "TextOr<bool>")]
    insecure: bool,
    #[serde(default)]
    #[schemars(with = "TextOr<BTreeMap<String, Value>>")]
    headers: BTreeMap<String, String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Service {
    /// The default is the component's.
    namespace: Option<String>,
    name: String,
    /// Its number or name; `https:8443` for TLS. A Service with one unnamed port needs none.
    #[schemars(with = "Option<TextOr<u16>>")]
    port: Option<String>,
    path: Option<String>,
}

impl HttpArguments {
    pub fn into_probe(self, job: &Job) -> Result<Probe, InputError> {
        check_headers(&self.headers, self.service.is_some())?;
        let address = match (self.url, self.service) {
            (Some(url), None) => Address::Url { url: checked_url(url)?, trust: trust(job, self.ca, self.insecure)? },
            (None, Some(_)) if self.ca.is_some() => {
                return Err(InputError::new("`ca` goes with `url`: the API server does not verify a Service"));
            }
            (None, Some(service)) => service.into_address(job)?,
            _ => return Err(InputError::new("`http` takes either `url` or `service`")),
        };
        let status = |text: &String| {
            let status = text.parse().ok().filter(|status| (100..600).contains(status));
            status.ok_or_else(|| InputError::new(format!("`{text}` is not an HTTP status such as 200")))
        };
        let statuses = self.status.iter().flat_map(TextOr::as_slice).map(status).collect::<Result<_, _>>()?;
        let Self { headers, until, fail_when, .. } = self;
        Ok(Probe { address, headers, statuses, until, fail_when, patience: None })
    }
}

impl Service {
    fn into_address(self, job: &Job) -> Result<Address, InputError> {
        let key = checked_key(
            "v1",
            "Service",
            Some(self.namespace.as_deref().unwrap_or(job.default_namespace())),
            &self.name,
        )?;
        let path = format!("/{}", self.path.unwrap_or_default().trim_start_matches('/'));
        // It is joined to a path of the API server's, and must stay below that.
        let climbs =
            path.to_lowercase().replace("%2e", ".").replace("%2f", "/").split(['/', '?']).any(|part| part == "..");
        if climbs || path.parse::<Uri>().is_err() {
            return Err(InputError::new(format!("`{path}` is not a path such as /healthz")));
        }
        Ok(Address::Service { key, port: self.port.unwrap_or_default(), path })
    }
}

/// No error quotes it, since it may hold a password.
fn checked_url(url: String) -> Result<String, InputError> {
    let parsed = url.parse::<Uri>().ok().filter(|parsed| matches!(parsed.scheme_str(), Some("http" | "https")));
    match parsed.as_ref().and_then(Uri::authority) {
        Some(authority) if authority.as_str().contains('@') => {
            Err(InputError::new("`url` holds a login").help("send it in `headers`, as Authorization"))
        }
        Some(authority) if !authority.host().is_empty() => Ok(url),
        _ => Err(InputError::new("`url` is not a URL that begins with http:// or https://")),
    }
}

fn check_headers(headers: &BTreeMap<String, String>, is_proxied: bool) -> Result<(), InputError> {
    for (name, value) in headers {
        let (Ok(parsed), Ok(_)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(InputError::new(format!("`{name}` cannot be sent as a header")));
        };
        if is_proxied && (parsed == "authorization" || parsed.as_str().starts_with("impersonate-")) {
            return Err(InputError::new(format!("the API server keeps the header `{name}` for itself"))
                .help("use `url`, or another header"));
        }
    }
    Ok(())
}

fn trust(job: &Job, ca: Option<String>, insecure: bool) -> Result<Trust, InputError> {
    let pem = match ca {
        None => return Ok(if insecure { Trust::Anyone } else { Trust::System }),
        Some(_) if insecure => return Err(InputError::new("`http` takes either `ca` or `insecure`")),
        Some(text) if text.contains("-----BEGIN") => text,
        Some(path) => job.folder.join(&path).read()?.into_owned(),
    };
    match CertificateDer::pem_slice_iter(pem.as_bytes()).next() {
        Some(Ok(_)) => Ok(Trust::Authority(pem)),
        _ => Err(InputError::new("`ca` is not a PEM certificate")),
    }
}
