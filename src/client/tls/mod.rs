//! TLS that accepts the kubeconfigs that kubectl accepts, and verifies as much as kubectl does.
//!
//! rustls with ring is narrower than Go in three ways that real clusters meet:
//!
//! - It cannot read an X.509 v1 certificate, which is what `openssl x509 -req` made before OpenSSL 3.2. A client's
//!   certificate is for the server to judge, so here it is only read to see that the key belongs to it.
//! - It has no P-521, which `nistp521` adds.
//! - It does not take a server's own certificate as the authority, which `verifier` does.

mod certificate;
mod nistp521;
mod verifier;

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::Config;
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use rustls::ClientConfig;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;

use self::certificate::Certificate;
use self::verifier::Verifier;

/// A client certificate and its key, as PEM.
pub(super) struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Identity {
    /// The one that the kubeconfig holds or names.
    pub fn of(user: &AuthInfo) -> Result<Option<Self>, String> {
        let certificate =
            load("client-certificate", user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?;
        let key_data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        match (certificate, load("client-key", key_data, user.client_key.as_deref())?) {
            (Some(certificate), Some(key)) => Ok(Some(Self { certificate, key })),
            (Some(_), None) => Err("the user has a client-certificate, but no client-key".into()),
            (None, _) => Ok(None),
        }
    }

    fn certified(&self, provider: &CryptoProvider) -> Result<CertifiedKey, String> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&self.certificate).collect();
        let chain = chain.unwrap_or_default();
        let Some(own) = chain.first().and_then(|der| Certificate::parse(der).ok()) else {
            return Err("the client certificate is not a PEM certificate".into());
        };
        let der =
            PrivateKeyDer::from_pem_slice(&self.key).map_err(|_| "the client key is not an unencrypted PEM key")?;
        let Some(key) = nistp521::signing_key(&der).or_else(|| provider.key_provider.load_private_key(der).ok()) else {
            return Err("the client key is not RSA of 2048 to 4096 bits, P-256, P-384, P-521 or Ed25519".into());
        };
        if key.public_key().is_some_and(|public| *public != *own.public_key) {
            return Err("the client key does not belong to the client certificate".into());
        }
        Ok(CertifiedKey::new(chain, key))
    }
}

/// A kubeconfig's `FIELD-data`, or else the file that its `FIELD` names. The error never quotes the data.
pub(super) fn load(field: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    // `base64` breaks its lines unless told not to, and Go's decoder passes over that.
    let data: String = data.unwrap_or_default().split_whitespace().collect();
    if !data.is_empty() {
        return BASE64_STANDARD.decode(data).map(Some).map_err(|_| format!("{field}-data is not base64"));
    }
    let Some(file) = file.filter(|file| !file.is_empty()).map(Path::new) else { return Ok(None) };
    std::fs::read(file).map(Some).map_err(|error| format!("cannot read the {field} {}: {error}", file.display()))
}

pub(super) fn configure(config: &Config, identity: Option<&Identity>) -> Result<ClientConfig, String> {
    install_provider();
    // kube chooses among the system's authorities, a pod's, the kubeconfig's and none.
    let mut anonymous = config.clone();
    anonymous.auth_info = AuthInfo::default();
    let mut tls = anonymous.rustls_client_config().map_err(|error| error.to_string())?;
    if let Some(authorities) = &config.root_cert
        && config.root_cert_file.is_none()
        && !config.accept_invalid_certs
    {
        let verifier = Verifier::new(authorities, tls.crypto_provider().clone())?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    if let Some(identity) = identity {
        let certified = identity.certified(tls.crypto_provider())?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certified));
    }
    Ok(tls)
}

fn install_provider() {
    #[allow(deprecated)]
    let usual = ring::default_provider();
    let provider = CryptoProvider {
        // rustls would offer P-384 first, which costs both ends several milliseconds for each connection.
        kx_groups: vec![ring::kx_group::SECP256R1, ring::kx_group::X25519, ring::kx_group::SECP384R1],
        signature_verification_algorithms: nistp521::added_to(usual.signature_verification_algorithms),
        ..usual
    };
    // It fails only if there is a choice already.
    let _ = provider.install_default();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_may_have_line_breaks_and_is_never_quoted() {
        for data in ["aHVudGVyMg==", "aHVu\ndGVy\nMg==\n", "aHVu\r\ndGVyMg=="] {
            assert_eq!(load("client-key", Some(data), Some("absent")), Ok(Some(b"hunter2".to_vec())));
        }
        assert_eq!(load("client-key", Some("hunter2!"), None), Err("client-key-data is not base64".into()));
        assert_eq!(load("client-key", Some(""), Some("")), Ok(None));
        assert!(load("client-key", Some(""), Some("absent")).unwrap_err().contains("the client-key absent"));
    }
}
