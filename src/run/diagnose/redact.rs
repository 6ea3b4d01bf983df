//! Makes the cluster's texts fit to show: no secret, no terminal control, and no more than a stated length.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use serde_json::Value;

use super::pod;
use crate::model::{Fields, is_unprintable};
use crate::secret::mask::{HIDDEN, Mask};

/// In characters, for a message or a line of a log.
const LONGEST_TEXT: usize = 1000;
/// A shorter value, such as `1`, would hide more of a log than it protects.
const SHORTEST_SECRET: usize = 3;
/// The same for one line of a value that has several.
const SHORTEST_LINE: usize = 8;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a valid constant")
}

pub struct Redactor {
    mask: Mask,
}

impl Redactor {
    pub fn new(mask: &Mask) -> Self {
        Self { mask: mask.clone() }
    }

    /// Also hides the Secrets that a pod uses, whoever made them.
    pub fn for_pod(mask: &Mask, pod: &Value, secrets: &[Value]) -> Self {
        let data = secrets.iter().filter_map(|secret| secret["data"].as_object()).flat_map(|data| data.values());
        let values = data.filter_map(|value| BASE64_STANDARD.decode(value.as_str()?).ok());
        let mut parts = BTreeSet::new();
        for value in values {
            parts.extend(telling_parts(&String::from_utf8_lossy(&value)));
        }
        let is_public = |part: &str| {
            part == pod.text("/metadata/namespace")
                || pod::container_spec(pod, part).is_object()
                || matches!(part, "true" | "false")
        };
        parts.retain(|part| part.len() >= SHORTEST_SECRET && !is_public(part));
        Self { mask: mask.with_secrets(secrets).with_declared(&parts) }
    }

    pub fn text(&self, text: &str) -> String {
        // The account's token is in no Secret.
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"));
        // A secret may hold a control character, and a colour may be set in the middle of one.
        let plain = without_controls(&self.mask.text(text));
        let masked = self.mask.text(&TOKEN.replace_all(&plain, HIDDEN));
        // No mask knows a part of a secret, so the cut comes last.
        match masked.char_indices().nth(LONGEST_TEXT) {
            Some((end, _)) => format!("{}…", &masked[..end]),
            None => masked,
        }
    }
}

/// A Secret's value, and what a program may print of it: a line, since a log is read by lines, or the password
/// within a configuration file or a URL.
fn telling_parts(value: &str) -> Vec<String> {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?i)(?:pass|pwd|secret|token|key|auth)[\w.-]*["']?[ \t]*[=:][ \t]*["']?([^\s"',;]+)|://[^/:@\s]*:([^@\s]+)@"#,
        )
    });
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
    let credentials = CREDENTIAL.captures_iter(value).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    [value.trim()].into_iter().chain(lines).chain(credentials).map(String::from).collect()
}

fn without_controls(text: &str) -> String {
    // Control sequences, such as colours, and commands to the terminal itself, such as to set its title.
    static SEQUENCE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:\x1b\[|\u{9b})[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?"));
    let shown = |character: char| match character {
        '\t' | '\n' | '\r' => Some(' '),
        _ if is_unprintable(character) => None,
        _ => Some(character),
    };
    SEQUENCE.replace_all(text, "").chars().filter_map(shown).collect()
}

/// Whether the pod starts without this Secret.
pub fn is_optional(pod: &Value, secret: &str) -> bool {
    fn marks(value: &Value, secret: &str) -> bool {
        match value {
            Value::Array(items) => items.iter().any(|item| marks(item, secret)),
            Value::Object(fields) => {
                let is_reference = value["name"] == secret || value["secretName"] == secret;
                (is_reference && value["optional"] == true) || fields.values().any(|field| marks(field, secret))
            }
            _ => false,
        }
    }
    marks(&pod["spec"], secret)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_log_line_loses_its_secrets_and_controls() {
        let values = [
            "pin7",
            "-----BEGIN KEY-----\nMIIEvQIBADANBg\n",
            "db:\n  password: s3cr3t\nurl: pg://u:w0rd@db",
            "1",
            "app",
        ];
        let data: serde_json::Map<_, _> = values
            .iter()
            .enumerate()
            .map(|(index, value)| (index.to_string(), BASE64_STANDARD.encode(value).into()))
            .collect();
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": data});
        let pod = json!({"spec": {"containers": [{"name": "app"}]}});
        let redactor = Redactor::for_pod(&Mask::default(), &pod, &[secret]);
        let padding = "x".repeat(LONGEST_TEXT - 5);
        for (line, expected) in [
            ("app 1: the pin is pin7", "app 1: the pin is (secret)".to_owned()),
            ("bad key MIIEvQIBADANBg", "bad key (secret)".into()),
            ("tried s3cr3t and w0rd", "tried (secret) and (secret)".into()),
            ("\u{1b}[31mMIIEvQ\u{1b}[0mIBADANBg\u{1b}]0;title\u{7}\u{202e}\tend", "(secret) end".into()),
            ("Bearer eyJhbGciOiJSUzI1.eyJhdWQiOlsiaHR0.c2ln", "Bearer (secret)".into()),
            (&format!("{padding}MIIEvQIBADANBg"), format!("{padding}(secr…")),
        ] {
            assert_eq!(redactor.text(line), expected);
        }
    }
}
