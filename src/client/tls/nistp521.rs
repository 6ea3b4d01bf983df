//! ECDSA on the curve P-521, for a client's key, a server's and an authority's. ring has no such curve.

use std::sync::{Arc, OnceLock};

use p521::SecretKey;
use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, SigningKey, VerifyingKey};
use p521::pkcs8::DecodePrivateKey;
use ring::digest;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
    alg_id,
};
use rustls::{SignatureAlgorithm, SignatureScheme, sign};

const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

static SHA256: Verification = Verification { id: alg_id::ECDSA_SHA256, hash: &digest::SHA256 };
static SHA384: Verification = Verification { id: alg_id::ECDSA_SHA384, hash: &digest::SHA384 };
static SHA512: Verification = Verification { id: alg_id::ECDSA_SHA512, hash: &digest::SHA512 };
/// A certificate may be signed with any of these hashes; a handshake is signed with SHA-512.
static OF_CERTIFICATES: [&dyn SignatureVerificationAlgorithm; 3] = [&SHA256, &SHA384, &SHA512];
static OF_HANDSHAKES: [&dyn SignatureVerificationAlgorithm; 1] = [&SHA512];

pub fn added_to(usual: WebPkiSupportedAlgorithms) -> WebPkiSupportedAlgorithms {
    static EXTENDED: OnceLock<WebPkiSupportedAlgorithms> = OnceLock::new();
    *EXTENDED.get_or_init(|| WebPkiSupportedAlgorithms {
        all: [usual.all, &OF_CERTIFICATES].concat().leak(),
        mapping: [usual.mapping, &[(SCHEME, &OF_HANDSHAKES[..])]].concat().leak(),
    })
}

#[derive(Debug)]
struct Verification {
    id: AlgorithmIdentifier,
    hash: &'static digest::Algorithm,
}

impl SignatureVerificationAlgorithm for Verification {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let key = VerifyingKey::from_sec1_bytes(public_key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        key.verify_prehash(digest::digest(self.hash, message).as_ref(), &signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.id
    }
}

/// None for a key of any other kind.
pub fn signing_key(der: &PrivateKeyDer) -> Option<Arc<dyn sign::SigningKey>> {
    let secret = match der {
        PrivateKeyDer::Pkcs8(der) => SecretKey::from_pkcs8_der(der.secret_pkcs8_der()).ok()?,
        PrivateKeyDer::Sec1(der) => SecretKey::from_sec1_der(der.secret_sec1_der()).ok()?,
        _ => return None,
    };
    Some(Arc::new(Key(secret.into())))
}

#[derive(Clone, Debug)]
struct Key(SigningKey);

impl sign::SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn sign::Signer>> {
        if offered.contains(&SCHEME) { Some(Box::new(self.clone())) } else { None }
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(sign::public_key_to_spki(&alg_id::ECDSA_P521, self.0.verifying_key().to_sec1_point(false)))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl sign::Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: Signature =
            self.0.try_sign(message).map_err(|error| rustls::Error::General(error.to_string()))?;
        Ok(signature.to_der().as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}
