//! Hides secrets in text and in objects.

use std::collections::{BTreeSet, HashSet};

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::model::{Fields, Key, LAST_APPLIED, Target};

pub const HIDDEN: &str = "(secret)";

/// Shorter Secret data, such as `admin` or `true`, is too common a text to be hidden everywhere.
const DISTINCTIVE: usize = 8;

const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Default)]
pub struct Mask {
    /// Several, because one automaton for megabytes of certificates takes long to build.
    short: Option<AhoCorasick>,
    long: Vec<String>,
}

impl Mask {
    /// Hides what the targets declare secret, and the data of their Secrets and of the `live` ones.
    pub fn new<'a>(targets: &[&'a Target], live: impl IntoIterator<Item = &'a Value>) -> Self {
        let components = || targets.iter().flat_map(|target| &target.components);
        let manifests = || components().flat_map(|it| it.objects()).map(|object| object.manifest.as_ref());
        // A Secret often holds the name of a namespace or Service, which is public and must stay readable.
        let names: HashSet<&str> =
            manifests().flat_map(|it| [it.text("/metadata/name"), it.text("/metadata/namespace")]).collect();
        let data = manifests().chain(live).flat_map(secret_data);
        let mut patterns = BTreeSet::new();
        for value in
            data.filter(|it| it.len() >= DISTINCTIVE && !str::from_utf8(it).is_ok_and(|text| names.contains(text)))
        {
            patterns.extend(spellings(&value));
        }
        patterns.extend(components().flat_map(|component| &component.secrets).flat_map(|it| declared_spellings(it)));
        Self::of(patterns)
    }

    /// Hides values that were declared secret, before there is a target.
    pub fn declared<'a>(values: impl IntoIterator<Item = &'a String>) -> Self {
        Self::of(values.into_iter().flat_map(|it| declared_spellings(it)).collect())
    }

    /// Hides even the short values of these Secrets, for a message that is about one of them.
    pub fn strict<'a>(secrets: impl IntoIterator<Item = &'a Value>) -> Self {
        let data = secrets.into_iter().flat_map(secret_data).filter(|value| value.len() > 2);
        Self::of(data.flat_map(|value| spellings(&value)).collect())
    }

    fn of(patterns: BTreeSet<String>) -> Self {
        let (long, short): (Vec<_>, Vec<_>) =
            patterns.into_iter().filter(|it| !it.is_empty()).partition(|it| it.len() > 256);
        let automaton =
            AhoCorasick::builder().kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA)).build(&short);
        match automaton {
            Ok(automaton) => Self { short: Some(automaton), long },
            Err(_) => Self { short: None, long: [long, short].concat() },
        }
    }

    fn spans(&self, text: &str) -> Vec<(usize, usize)> {
        let short = self.short.iter().flat_map(|it| it.find_overlapping_iter(text)).map(|it| (it.start(), it.end()));
        let long = self.long.iter().filter(|it| it.len() <= text.len()).flat_map(|it| text.match_indices(it.as_str()));
        short.chain(long.map(|(start, it)| (start, start + it.len()))).collect()
    }

    /// Embedded in a document, a value of several lines is indented, and matches only once that is undone.
    fn indented_spans(&self, text: &str) -> Vec<(usize, usize)> {
        if !text.contains("\n ") && !text.contains("\n\t") {
            return Vec::new();
        }
        // For each line, where it starts without indentation, and how much of that has gone by then.
        let (mut lines, mut start, mut removed) = (Vec::new(), 0, 0);
        for line in text.split('\n') {
            removed += line.len() - unindent(line).len();
            lines.push((start, removed));
            start += unindent(line).len() + 1;
        }
        let original = |at: usize| at + lines[lines.partition_point(|(start, _)| *start <= at) - 1].1;
        self.spans(&flush_left(text)).into_iter().map(|(start, end)| (original(start), original(end - 1) + 1)).collect()
    }

    pub fn text(&self, text: &str) -> String {
        let mut spans = [self.spans(text), self.indented_spans(text)].concat();
        spans.sort_unstable();
        let (mut result, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start > done || done == 0 {
                result += &text[done..start];
                result += HIDDEN;
            }
            done = done.max(end);
        }
        result + &text[done..]
    }

    pub fn value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Number(number) if self.text(&number.to_string()) == HIDDEN => HIDDEN.into(),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(name, value)| (self.text(name), self.value(value))).collect(),
            _ => value.clone(),
        }
    }

    /// A whole manifest. A Secret keeps its keys and loses its values.
    pub fn object(&self, object: &Value) -> Value {
        let mut masked = self.value(object);
        if Key::of(object).is_secret() {
            for (name, fields) in masked.as_object_mut().into_iter().flatten() {
                let values = fields.as_object_mut().filter(|_| name == "data" || name == "stringData");
                values.into_iter().flatten().for_each(|(_, value)| *value = HIDDEN.into());
            }
        }
        crate::kube::fields::set(
            &mut masked,
            &crate::kube::fields::path(&["metadata", "annotations", LAST_APPLIED]),
            Value::Null,
        );
        masked
    }
}

fn secret_data(object: &Value) -> impl Iterator<Item = Vec<u8>> {
    let data = object["data"].as_object().filter(|_| object["kind"] == "Secret");
    let texts = data.into_iter().flatten().filter_map(|(_, value)| value.as_str());
    texts.map(|text| BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.into()))
}

fn declared_spellings(value: &str) -> impl Iterator<Item = String> {
    // A document that is parsed and written out again keeps little more than its lines.
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= 2 * DISTINCTIVE);
    spellings(value.as_bytes()).into_iter().chain(lines.chain([value.trim()]).map(String::from))
}

fn unindent(line: &str) -> &str {
    line.trim_start_matches([' ', '\t'])
}

fn flush_left(text: &str) -> String {
    text.split('\n').map(unindent).collect::<Vec<_>>().join("\n")
}

/// The ways in which a value can show up: as it is, indented, quoted, in a URL, and anywhere within base64.
fn spellings(value: &[u8]) -> Vec<String> {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Component, Intent, Object, Task};

    #[test]
    fn hides_a_secret_that_a_chart_has_encoded_or_indented() {
        let mask = Mask::declared(&["a&b <c>/é".to_owned(), "é1\n  é2\né3\n".to_owned()]);
        let cases = [
            (r#"{"p":"a\u0026b \u003cc\u003e/é"}"#, r#"{"p":"(secret)"}"#),
            ("pg://u:a%26b+%3Cc%3E%2F%C3%A9@h", "pg://u:(secret)@h"),
            ("pg://u:a%26b%20%3Cc%3E/%C3%A9@h", "pg://u:(secret)@h"),
            ("k:\n  key: |\n    é1\n      é2\n    é3\n  next: é1", "k:\n  key: |\n    (secret)\n  next: é1"),
            ("k: |-\n\té1\n\té2\n\té3", "k: |-\n\t(secret)"),
        ];
        for (text, expected) in cases {
            assert_eq!(mask.text(text), expected);
        }
    }

    #[test]
    fn hides_a_secret_however_it_is_spelt() {
        let data = json!({"a": BASE64_STANDARD.encode("from-a-secret"), "b": BASE64_STANDARD.encode("monitoring"), "c": "YWJj"});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "monitoring"}, "data": data});
        let tasks = vec![Task { intents: vec![Intent::Object(Object::new(secret.clone()))], ..Task::default() }];
        let secrets = ["pa\"ss-wörd-1".to_owned(), "x".repeat(300)].into();
        let target = Target { components: vec![Component { tasks, secrets, ..Component::default() }] };
        let mask = Mask::new(&[&target], []);

        assert_eq!(mask.text("a pa\"ss-wörd-1, from-a-secret in monitoring"), "a (secret), (secret) in monitoring");
        assert_eq!(mask.text(r#"{"p":"pa\"ss-wörd-1"}"#), r#"{"p":"(secret)"}"#);
        assert_eq!(mask.text(&"x".repeat(300)), HIDDEN);
        for prefix in ["", "u", "u:", "us:"] {
            assert!(mask.text(&BASE64_STANDARD.encode(format!("{prefix}pa\"ss-wörd-1 more"))).contains(HIDDEN));
        }
        assert_eq!(mask.object(&secret)["data"], json!({"a": HIDDEN, "b": HIDDEN, "c": HIDDEN}));
        assert_eq!(Mask::strict([&secret]).text("bad value abc"), "bad value (secret)");
    }
}
