//! The key under which a saved plan may hold digests of secrets. Without one, a digest would let anyone test guesses.

use ring::hmac;
use serde::Serialize;

#[derive(Clone)]
pub struct PlanKey(hmac::Key);

impl PlanKey {
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    /// A key for one plan alone, so that two files do not show which secrets they share.
    pub fn for_plan(&self, id: &str) -> Self {
        Self::new(hmac::sign(&self.0, format!("plan {id}").as_bytes()).as_ref())
    }

    pub fn digest(&self, value: &impl Serialize) -> String {
        hex::encode(&hmac::sign(&self.0, &serde_json::to_vec(value).unwrap_or_default()).as_ref()[..16])
    }
}
