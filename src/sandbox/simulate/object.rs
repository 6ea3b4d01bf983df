//! Reads the objects that the stand-ins tend.

use serde_json::Value;

/// The annotation with which a test stages trouble.
pub const STAGE: &str = "sandbox.fitout.dev/stage";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Fail,
    Hang,
}

pub fn staged(object: &Value) -> Option<Trouble> {
    match object["metadata"]["annotations"][STAGE].as_str()? {
        "fail" => Some(Trouble::Fail),
        "hang" => Some(Trouble::Hang),
        _ => None,
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// The path of a core object in the same namespace as `object`.
pub fn beside(object: &Value, plural: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{}/{plural}/{name}", text(&object["metadata"]["namespace"]))
}
