//! Hides known secrets in text.
//!
//! A mask only grows. Each `with_…` returns one that shares the layers of the old one, and has a further layer
//! for the values that are new, so telling it the same thing twice costs no second automaton.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::search::{DISTINCTIVE, Patterns};
use super::spellings::{flush_left, unindent};
use super::values::{self, Secret};
use crate::model::{Record, Target};

pub const HIDDEN: &str = "(secret)";

#[derive(Clone, Default)]
pub struct Mask {
    layers: Vec<Arc<Layer>>,
    /// Names, which do not become secret by being the data of a Secret.
    public: Arc<HashSet<String>>,
}

struct Layer {
    secrets: HashSet<Secret>,
    patterns: Patterns,
}

impl Mask {
    pub fn declared<'a>(values: impl IntoIterator<Item = &'a String>) -> Self {
        Self::default().with_declared(values)
    }

    /// Also hides what the targets declare secret, and the data of their Secrets and of the `live` ones.
    pub fn with_targets<'a>(&self, targets: &[&'a Target], live: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut mask = self.clone();
        let names = targets.iter().flat_map(|target| values::public_names(target));
        Arc::make_mut(&mut mask.public).extend(names.map(String::from));
        let declared = targets.iter().flat_map(|target| values::in_target(target));
        mask.with_telling(declared.chain(live.into_iter().flat_map(values::in_object)))
    }

    /// Also hides the secrets of the current revision, and the older ones that the cluster may still hold.
    pub fn with_record(&self, record: &Record) -> Self {
        self.with_targets(&[&record.current], []).with_telling(values::in_ledger(&record.ledger))
    }

    /// Also hides the data of these Secrets.
    pub fn with_secrets<'a>(&self, secrets: impl IntoIterator<Item = &'a Value>) -> Self {
        self.with_telling(secrets.into_iter().flat_map(values::in_object))
    }

    /// Also hides values that were declared secret.
    pub fn with_declared<'a>(&self, values: impl IntoIterator<Item = &'a String>) -> Self {
        self.with(values.into_iter().cloned().map(Secret::Declared))
    }

    /// Leaves out the Secret data that is too common a text to be hidden everywhere, such as `true` or a name.
    fn with_telling(&self, secrets: impl IntoIterator<Item = Secret>) -> Self {
        self.with(secrets.into_iter().filter(|secret| match secret {
            Secret::Declared(_) => true,
            Secret::Data(bytes) => {
                bytes.len() >= DISTINCTIVE && !str::from_utf8(bytes).is_ok_and(|text| self.public.contains(text))
            }
        }))
    }

    pub(super) fn with(&self, secrets: impl IntoIterator<Item = Secret>) -> Self {
        let is_new = |secret: &Secret| !self.layers.iter().any(|layer| layer.secrets.contains(secret));
        let secrets: HashSet<Secret> = secrets.into_iter().filter(is_new).collect();
        let mut mask = self.clone();
        if !secrets.is_empty() {
            let patterns = Patterns::new(secrets.iter().flat_map(Secret::spellings));
            mask.layers.push(Arc::new(Layer { secrets, patterns }));
        }
        mask
    }

    pub fn text(&self, text: &str) -> String {
        self.replace(text, |_| HIDDEN.into())
    }

    /// Puts something else in the place of each secret.
    pub(super) fn replace(&self, text: &str, mut stand_in: impl FnMut(&str) -> String) -> String {
        let mut result = String::new();
        let mut done = 0;
        for span in self.spans(text) {
            result += &text[done..span.start];
            done = span.end;
            result += &stand_in(&text[span]);
        }
        result + &text[done..]
    }

    /// Where the secrets are, in order. Those that overlap or touch count as one.
    pub(super) fn spans(&self, text: &str) -> Vec<Range<usize>> {
        if self.layers.is_empty() {
            return Vec::new();
        }
        let mut found = self.find(text);
        found.extend(self.find_indented(text));
        found.sort_unstable_by_key(|span| span.start);
        let mut joined: Vec<Range<usize>> = Vec::new();
        for span in found {
            match joined.last_mut() {
                Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
                _ => joined.push(span),
            }
        }
        joined
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        self.layers.iter().flat_map(|layer| layer.patterns.find(text)).collect()
    }

    /// Embedded in a document, a value of several lines is indented, and matches only once that is undone.
    fn find_indented(&self, text: &str) -> Vec<Range<usize>> {
        if !text.contains("\n ") && !text.contains("\n\t") {
            return Vec::new();
        }
        // For each line, where it starts without indentation, and how much of that has gone by then.
        let mut lines = Vec::new();
        let (mut start, mut removed) = (0, 0);
        for line in text.split('\n') {
            removed += line.len() - unindent(line).len();
            lines.push((start, removed));
            start += unindent(line).len() + 1;
        }
        let original = |at: usize| at + lines[lines.partition_point(|(start, _)| *start <= at) - 1].1;
        self.find(&flush_left(text)).into_iter().map(|span| original(span.start)..original(span.end - 1) + 1).collect()
    }
}

/// The record's secrets that `next` lacks, as they are spelt in the ledger's manifests and edits. The cluster
/// holds them until those are written over, which a failed or partial run puts off, so the record must keep them.
pub fn retired(record: &Record, next: &Target) -> BTreeSet<String> {
    let staying: HashSet<Secret> = values::in_target(next).into_iter().collect();
    let known = values::in_target(&record.current).into_iter().chain(values::in_ledger(&record.ledger));
    let public = values::public_names(&record.current).chain(values::public_names(next)).map(String::from).collect();
    let mask = Mask { layers: Vec::new(), public: Arc::new(public) };
    let leaving = mask.with_telling(known.filter(|secret| !staying.contains(secret)));
    if leaving.layers.is_empty() {
        return BTreeSet::new();
    }
    // The data of a Secret is known for what it is wherever the ledger has it.
    let receipts = record.ledger.objects.iter().filter(|(key, _)| !key.is_secret());
    let manifests = receipts.flat_map(|(_, receipt)| receipt.manifests()).map(|object| object.manifest.as_ref());
    let fields = record.ledger.edits.iter().filter(|field| !field.key.is_secret());
    let edited = fields.flat_map(|field| [&field.value, &field.prior, &field.stored]);
    let mut found = BTreeSet::new();
    for value in manifests.chain(edited) {
        values::each_text(value, &mut |text| {
            found.extend(leaving.spans(text).into_iter().map(|span| text[span].to_owned()));
        });
    }
    found
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use serde_json::json;

    use super::*;
    use crate::model::{Component, Intent, Object, Origin, Receipt, Task};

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
        let mask = Mask::default().with_targets(&[&target], []);

        assert_eq!(mask.text("a pa\"ss-wörd-1, from-a-secret in monitoring"), "a (secret), (secret) in monitoring");
        assert_eq!(mask.text(r#"{"p":"pa\"ss-wörd-1"}"#), r#"{"p":"(secret)"}"#);
        assert_eq!(mask.text(&"x".repeat(300)), HIDDEN);
        for prefix in ["", "u", "u:", "us:"] {
            assert!(mask.text(&BASE64_STANDARD.encode(format!("{prefix}pa\"ss-wörd-1 more"))).contains(HIDDEN));
        }
        assert_eq!(mask.object(&secret)["data"], json!({"a": HIDDEN, "b": HIDDEN, "c": HIDDEN}));
        assert_eq!(Mask::default().message("bad value abc", &[&secret]), "bad value (secret)");
    }

    #[test]
    fn a_short_secret_is_hidden_as_a_word_and_in_the_words_built_on_it() {
        let manifest = json!({"args": ["-pdns", "external-dns-viewer", "dns"]});
        let mut target = target("dns", &manifest);
        let built = values::words_built_on_secrets(&target.components[0], || vec!["name: external-dns".into()]);
        assert_eq!(built, ["-pdns".to_owned()].into());
        target.components[0].secrets.extend(built);
        let mask = Mask::default().with_targets(&[&target], []);
        assert_eq!(mask.text("external-dns dnsPolicy u:dns@h -pdns"), "external-dns dnsPolicy u:(secret)@h (secret)");
        assert_eq!(mask.text(r"a\ndns u%3Adns"), r"a\n(secret) u%3A(secret)");
    }

    #[test]
    fn a_mask_that_grows_forgets_nothing() {
        let first = Mask::declared(&["first-one".to_owned()]);
        let both = first.with_declared(&["second-one".to_owned()]);
        assert_eq!(both.text("first-one second-one"), "(secret) (secret)");
        assert_eq!(both.with_declared(&["first-one".to_owned()]).layers.len(), 2);
    }

    fn target(secret: &str, manifest: &Value) -> Target {
        let tasks = vec![Task { intents: vec![Intent::Object(Object::new(manifest.clone()))], ..Task::default() }];
        Target { components: vec![Component { tasks, secrets: [secret.into()].into(), ..Component::default() }] }
    }

    #[test]
    fn a_replaced_secret_is_remembered_while_the_ledger_holds_it() {
        let manifest = json!({"kind": "Pod", "args": ["--key=old-password"]});
        let mut record = Record { current: target("old-password", &manifest), ..Record::default() };
        let object = Object::new(manifest);
        let receipt = Receipt { attempts: vec![object.clone()], ..Receipt::new("c", Origin::Created) };
        record.ledger.objects.insert(object.key(), receipt);
        for next in ["new-password", "newer-password"].map(|secret| target(secret, &Value::Null)) {
            record.ledger.retired_secrets = retired(&record, &next);
            record.current = next;
            assert_eq!(Mask::default().with_record(&record).text("old-password"), HIDDEN);
        }
        record.ledger.objects.clear();
        assert!(retired(&record, &Target::default()).is_empty());
    }
}
