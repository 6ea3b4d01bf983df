//! Spells a JSON patch as the server needs it, and reads the server's objections to one.

use serde_json::Value;

use super::error::ApiError;

const UNKNOWN_FIELD: &str = "strict decoding error: ";

/// A `test` compares scalars by their JSON text (`equal` in
/// <https://github.com/evanphx/json-patch/blob/master/patch.go>), so ours must escape what Go's does.
pub(super) fn encode(operations: &Value) -> String {
    let mut text = String::new();
    for character in operations.to_string().chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => text += &format!("\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    text
}

impl ApiError {
    /// One of the patch's own operations failed. The server does not say which, and names no cause.
    pub fn is_failed_test(&self) -> bool {
        self.code() == Some(422) && self.causes().is_empty() && !self.is_denial()
    }

    pub fn is_unknown_field(&self) -> bool {
        self.to_string().contains(UNKNOWN_FIELD)
    }

    /// The message, less the copy of the whole patched object that comes before a fault in decoding it.
    pub fn patch_fault(&self) -> String {
        let message = self.to_string();
        let is_decoding = self.causes().iter().any(|cause| cause.field == "patch");
        match message.rsplit_once("}\": ") {
            Some((_, fault)) if is_decoding => fault.trim_start_matches(UNKNOWN_FIELD).to_owned(),
            _ => message,
        }
    }
}
