//! Which values are secret: those declared so, and the data of Secrets, wherever fitout keeps a copy of them.

use std::collections::{BTreeSet, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::search::{DISTINCTIVE, is_in_word};
use super::spellings;
use crate::model::{Component, Fields, Intent, Ledger, Segment, Target};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Secret {
    Declared(String),
    /// The value of one key of a Secret.
    Data(Vec<u8>),
}

impl Secret {
    fn decoded(value: &Value) -> Option<Self> {
        let text = value.as_str()?;
        Some(Self::Data(BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.into())))
    }

    pub fn spellings(&self) -> Vec<String> {
        match self {
            Self::Declared(text) => spellings::of_declared(text),
            Self::Data(bytes) => spellings::of_data(bytes),
        }
    }
}

fn in_data(data: &Value) -> impl Iterator<Item = Secret> {
    data.as_object().into_iter().flat_map(|data| data.values()).filter_map(Secret::decoded)
}

pub(super) fn in_object(object: &Value) -> impl Iterator<Item = Secret> {
    in_data(if object["kind"] == "Secret" { &object["data"] } else { &Value::Null })
}

pub(super) fn in_target(target: &Target) -> Vec<Secret> {
    let mut found = Vec::new();
    for component in &target.components {
        found.extend(component.secrets.iter().cloned().map(Secret::Declared));
        for intent in component.intents() {
            match intent {
                Intent::Object(object) => found.extend(in_object(&object.manifest)),
                Intent::Edit(edit) if edit.key.is_secret() => {
                    found.extend(in_data(&edit.values["data"]));
                    let operations = edit.json_patch.iter().flat_map(|patch| &patch.operations);
                    for operation in operations.filter(|operation| !operation.text("/path").starts_with("/metadata")) {
                        found.extend(in_data(&operation["value"]).chain(Secret::decoded(&operation["value"])));
                    }
                }
                _ => {}
            }
        }
    }
    found
}

/// What earlier runs wrote, and the cluster may still hold.
pub(super) fn in_ledger(ledger: &Ledger) -> Vec<Secret> {
    let mut found: Vec<_> = ledger.retired_secrets.iter().cloned().map(Secret::Declared).collect();
    for object in ledger.objects.values().flat_map(|receipt| receipt.manifests()) {
        found.extend(in_object(&object.manifest));
    }
    for field in ledger.edits.iter().filter(|field| field.key.is_secret()) {
        if matches!(field.path.first(), Some(Segment::Field(name)) if name == "data") {
            found.extend([&field.value, &field.prior, &field.stored].into_iter().filter_map(Secret::decoded));
        }
    }
    found
}

/// A Secret often holds the name of a namespace or Service, which is public and must stay readable.
pub(super) fn public_names(target: &Target) -> impl Iterator<Item = &str> {
    target.objects().flat_map(|object| ["/metadata/name", "/metadata/namespace"].map(|name| object.manifest.text(name)))
}

/// Visits every text and number within a value, but not the keys of its maps.
pub fn each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Number(number) => visit(&number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| each_text(item, visit)),
        Value::Object(fields) => fields.values().for_each(|field| each_text(field, visit)),
        Value::Bool(_) | Value::Null => {}
    }
}

/// The words that a component's templates have built around a short secret, such as `-pdns` around `dns`. A
/// search finds such a secret only as a word of its own, so these are secrets too. They are told from public
/// words such as `external-dns` by the `sources`, in which only those are written out. The sources are read
/// only if there is a word to judge.
pub fn words_built_on_secrets(component: &Component, sources: impl FnOnce() -> Vec<String>) -> BTreeSet<String> {
    let short: Vec<&str> =
        component.secrets.iter().map(|text| text.trim()).filter(|text| text.len() < DISTINCTIVE).collect();
    if short.is_empty() {
        return BTreeSet::new();
    }
    let mut words = BTreeSet::new();
    let mut collect = |text: &str| words.extend(words_around(text, &short).into_iter().map(String::from));
    for intent in component.intents() {
        match intent {
            Intent::Object(object) => each_text(&object.manifest, &mut collect),
            Intent::Edit(edit) => {
                let operations = edit.json_patch.iter().flat_map(|patch| &patch.operations);
                operations.chain([&edit.values]).for_each(|value| each_text(value, &mut collect));
            }
            _ => {}
        }
    }
    if !words.is_empty() {
        let sources = sources();
        let written: HashSet<&str> = sources.iter().flat_map(|text| words_around(text, &short)).collect();
        // A chart builds names such as `external-dns-viewer` from a word that is written out.
        words.retain(|word| !written.contains(word.as_str()) && !written.iter().any(|public| word.contains(public)));
    }
    words
}

/// The words of `text` that hold one of the secrets and more besides.
fn words_around<'a>(text: &'a str, secrets: &[&str]) -> Vec<&'a str> {
    let mut words = Vec::new();
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        let mut done = 0;
        for (at, _) in text.match_indices(secret) {
            if at < done {
                continue;
            }
            let start = text[..at].trim_end_matches(is_in_word).len();
            done = text.len() - text[at + secret.len()..].trim_start_matches(is_in_word).len();
            if done - start > secret.len() {
                words.push(&text[start..done]);
            }
        }
    }
    words
}
