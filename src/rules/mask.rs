//! Hides secrets in text and in objects.

use std::collections::{BTreeSet, HashSet};

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use serde_json::Value;

use super::adoption::LAST_APPLIED;
use crate::model::{Fields, Key, Target};

pub const HIDDEN: &str = "(secret)";

/// Shorter Secret data, such as `admin` or `true`, is too common a text to be hidden everywhere.
const DISTINCTIVE: usize = 8;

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

    pub fn text(&self, text: &str) -> String {
        let short = self.short.iter().flat_map(|it| it.find_overlapping_iter(text)).map(|it| (it.start(), it.end()));
        let long = self.long.iter().filter(|it| it.len() <= text.len()).flat_map(|it| text.match_indices(it.as_str()));
        let mut spans: Vec<_> = short.chain(long.map(|(start, it)| (start, start + it.len()))).collect();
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
        super::fields::set(&mut masked, &super::fields::path(&["metadata", "annotations", LAST_APPLIED]), Value::Null);
        masked
    }
}

fn secret_data(object: &Value) -> impl Iterator<Item = Vec<u8>> {
    let data = object["data"].as_object().filter(|_| object["kind"] == "Secret");
    let texts = data.into_iter().flatten().filter_map(|(_, value)| value.as_str());
    texts.map(|text| BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.into()))
}

fn declared_spellings(value: &str) -> impl Iterator<Item = String> {
    // Embedded in a document, a value of several lines is indented, and no longer matches whole.
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= 2 * DISTINCTIVE);
    spellings(value.as_bytes()).into_iter().chain(lines.chain([value.trim()]).map(String::from))
}

/// The ways in which a value can show up: as it is, quoted, and anywhere within base64.
fn spellings(value: &[u8]) -> Vec<String> {
    let mut found = vec![BASE64_STANDARD.encode(value)];
    if let Ok(text) = str::from_utf8(value) {
        let quoted = Value::from(text).to_string();
        found.extend([text, text.trim(), &quoted[1..quoted.len() - 1], &text.replace('\'', "''")].map(String::from));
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
