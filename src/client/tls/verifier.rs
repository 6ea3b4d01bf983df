//! Verifies a server against a kubeconfig's authorities.
//!
//! As in Go, a certificate that is itself one of them needs no issuer, and may be marked as an authority. Its
//! name, dates and purpose are checked all the same, and the handshake proves that the server has its key.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::certificate::Certificate;

#[derive(Debug)]
pub struct Verifier {
    /// As DER.
    authorities: Vec<Vec<u8>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl Verifier {
    pub fn new(authorities: &[Vec<u8>], provider: Arc<CryptoProvider>) -> Result<Self, String> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().map(|der| CertificateDer::from_slice(der)));
        let chains = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build();
        let chains = chains.map_err(|error| error.to_string())?;
        Ok(Self { authorities: authorities.to_vec(), chains })
    }
}

fn verify_authority(der: &CertificateDer<'_>, name: &ServerName<'_>, now: UnixTime) -> Result<(), Error> {
    verify_server_name(&ParsedCertificate::try_from(der)?, name)?;
    let certificate = Certificate::parse(der).map_err(|_| CertificateError::BadEncoding)?;
    let now = now.as_secs().cast_signed();
    if now < *certificate.validity.start() {
        Err(CertificateError::NotValidYet.into())
    } else if now > *certificate.validity.end() {
        Err(CertificateError::Expired.into())
    } else if !certificate.may_serve {
        Err(CertificateError::InvalidPurpose.into())
    } else {
        Ok(())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.authorities.iter().any(|authority| **authority == **certificate) {
            return verify_authority(certificate, name, now).map(|()| ServerCertVerified::assertion());
        }
        self.chains.verify_server_cert(certificate, intermediates, name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    fn self_signed(change: fn(&mut CertificateParams)) -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["api.example".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        change(&mut params);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().der().clone()
    }

    fn verdict(authority: &CertificateDer, server: &CertificateDer, name: &'static str) -> String {
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Verifier::new(&[authority.to_vec()], provider).unwrap();
        format!("{:?}", verifier.verify_server_cert(server, &[], &name.try_into().unwrap(), &[], UnixTime::now()))
    }

    #[test]
    fn a_server_that_is_its_own_authority_is_still_checked() {
        for (certificate, name, expected) in [
            (self_signed(|_| ()), "api.example", "Ok("),
            (self_signed(|params| params.extended_key_usages = vec![ClientAuth, ServerAuth]), "api.example", "Ok("),
            (self_signed(|_| ()), "other.example", "NotValidForName"),
            (self_signed(|params| params.not_after = date_time_ymd(2001, 1, 1)), "api.example", "Expired"),
            (self_signed(|params| params.not_before = date_time_ymd(3001, 1, 1)), "api.example", "NotValidYet"),
            (self_signed(|params| params.extended_key_usages = vec![ClientAuth]), "api.example", "InvalidPurpose"),
        ] {
            let verdict = verdict(&certificate, &certificate, name);
            assert!(verdict.contains(expected), "no {expected} in {verdict}");
        }
        let look_alike = verdict(&self_signed(|_| ()), &self_signed(|_| ()), "api.example");
        assert!(look_alike.starts_with("Err("), "{look_alike}");
    }
}
