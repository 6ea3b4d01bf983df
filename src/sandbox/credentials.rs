//! Keys and certificates, made anew for each sandbox. They are ECDSA: an RSA key can take a second to find.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use ring::rand::{SystemRandom, generate};
use serde_json::{Value, json};

pub struct Credentials {
    pub authority_pem: String,
    pub authority_der: Vec<u8>,
    pub server_certificate: String,
    pub server_key: String,
    /// Signs the tokens of service accounts.
    pub account_key: String,
    pub account_public_key: String,
    pub token: String,
    storage_key: [u8; 32],
}

/// rcgen's own choice, P-384, makes each handshake several times as costly as a real cluster's.
fn key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

impl Credentials {
    pub fn generate() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "fitout sandbox authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(params, key()?)?;

        let mut params = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, "fitout sandbox");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let server_key = key()?;
        let account_key = key()?;
        Ok(Self {
            authority_pem: authority.pem(),
            authority_der: authority.der().to_vec(),
            server_certificate: params.signed_by(&server_key, &authority)?.pem(),
            server_key: server_key.serialize_pem(),
            account_key: account_key.serialize_pem(),
            account_public_key: account_key.public_key_pem(),
            token: hex::encode(random()?),
            storage_key: random()?,
        })
    }

    pub fn token_file(&self) -> String {
        format!("{},admin,admin,system:masters\n", self.token)
    }

    pub fn kubeconfig(&self, server: &str) -> Value {
        let cluster = json!({"server": server, "certificate-authority-data": STANDARD.encode(&self.authority_pem)});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "admin"}}],
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
        })
    }

    /// A rehearsal installs the user's real Secrets, and etcd's files are in a temporary folder.
    pub fn encryption_config(&self) -> Value {
        let keys = json!([{"name": "sandbox", "secret": STANDARD.encode(self.storage_key)}]);
        json!({
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [{"resources": ["secrets"], "providers": [{"aesgcm": {"keys": keys}}]}],
        })
    }
}

fn random() -> Result<[u8; 32], rcgen::Error> {
    generate(&SystemRandom::new()).map(|bytes| bytes.expose()).map_err(|_| rcgen::Error::RingUnspecified)
}
