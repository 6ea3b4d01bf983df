//! Short fingerprints of values. Maps are ordered, so equal values give equal digests.

use serde::Serialize;

use super::Object;

pub fn digest(value: &impl Serialize) -> String {
    let bytes = serde_json::to_vec(value).unwrap_or_default();
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, &bytes).as_ref()[..16])
}

/// What a receipt keeps of a hook that has run. [`Object::generated`] is left out: learning more about a Secret is no
/// reason to run it again.
pub fn hook_digest(hook: &Object) -> String {
    digest(&Object { generated: Default::default(), ..hook.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records hold digests, so they must not depend on key order or change between releases.
    #[test]
    fn digests_are_stable() {
        for text in [r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#] {
            let value: serde_json::Value = serde_json::from_str(text).unwrap();
            assert_eq!(digest(&value), "43258cff783fe7036d8a43033f830adf");
        }
    }
}
