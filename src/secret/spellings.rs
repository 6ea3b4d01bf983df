//! The forms that a secret takes on its way through templates, charts and servers.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A shorter line of a secret document, such as `receivers:`, gives nothing away.
const TELLING_LINE: usize = 16;

/// As it is, indented, quoted, in a URL, and anywhere within base64.
pub fn of_data(value: &[u8]) -> Vec<String> {
    let mut found = vec![BASE64_STANDARD.encode(value)];
    if let Ok(text) = str::from_utf8(value) {
        let quoted = Value::from(text).to_string();
        let quoted = &quoted[1..quoted.len() - 1];
        // Go's, and so Helm's.
        let html_safe = quoted.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
        let in_url = utf8_percent_encode(text, URL_RESERVED).to_string();
        found.extend([text, text.trim(), quoted].map(String::from));
        found.extend([flush_left(text.trim()), text.replace('\'', "''"), html_safe]);
        found.extend([in_url.replace("%20", "+"), in_url.replace("%2F", "/"), in_url]);
    }
    // Three bytes make four characters, so the text depends on where in a triple the value starts.
    for rest in (0..3).filter_map(|skip| value.get(skip..)).filter(|rest| rest.len() >= 6) {
        found.push(BASE64_STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3]));
    }
    found
}

/// Line by line too, since a document that is parsed and written out again keeps little more than its lines.
pub fn of_declared(value: &str) -> Vec<String> {
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= TELLING_LINE);
    of_data(value.as_bytes()).into_iter().chain(lines.map(String::from)).collect()
}

pub fn unindent(line: &str) -> &str {
    line.trim_start_matches([' ', '\t'])
}

pub fn flush_left(text: &str) -> String {
    text.split('\n').map(unindent).collect::<Vec<_>>().join("\n")
}
