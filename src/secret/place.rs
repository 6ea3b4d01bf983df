//! Hides secrets by where they are.
//!
//! A field that holds a secret is hidden whole, since the rest of it may be made from that secret. So is the same
//! field in the object's other versions, its `peers`: what a secret replaces, or is replaced by, is most likely
//! one too. The keys of an embedded YAML or JSON document count as fields.

use std::collections::HashSet;

use serde_json::Value;

use super::mask::{HIDDEN, Mask};
use super::values::{self, Secret};
use crate::kube::fields;
use crate::model::{Key, LAST_APPLIED};
use crate::yaml;

/// Opens the texts that hold a map. Secrets go first, since one that is a whole branch would not be known by
/// its parts. Each gets a stand-in of its own, so that two documents still differ where their secrets do.
#[derive(Default)]
pub struct Documents {
    secrets: indexmap::IndexSet<String>,
}

impl Documents {
    pub fn open(&mut self, mask: &Mask, value: &Value) -> Option<Value> {
        let text = value.as_str()?;
        if !text.contains('\n') && !text.starts_with('{') {
            return None;
        }
        let masked = mask.replace(text, |secret| match self.secrets.insert_full(secret.to_owned()) {
            (0, _) => HIDDEN.into(),
            (number, _) => format!("{HIDDEN}{number}"),
        });
        yaml::parse(&masked).ok().filter(Value::is_object)
    }
}

impl Mask {
    /// A whole manifest. A Secret keeps its keys and loses its values.
    pub fn object(&self, object: &Value) -> Value {
        let mut object = object.clone();
        fields::set(&mut object, &fields::path(&["metadata", "annotations", LAST_APPLIED]), Value::Null);
        if Key::of(&object).is_secret() {
            for name in ["data", "stringData"] {
                let data = object.get_mut(name).and_then(Value::as_object_mut);
                data.into_iter().flatten().for_each(|(_, value)| *value = HIDDEN.into());
            }
        }
        self.field(&object, &[])
    }

    /// A field at any depth, where `peers` is what the same field holds in other versions of the object.
    pub fn field(&self, value: &Value, peers: &[&Value]) -> Value {
        self.hide(value, peers, &mut Vec::new())
    }

    /// Hides in a message about an object whatever [`Self::field`] would hide in any of its `versions`, and the
    /// data of a Secret even where it is short.
    pub fn message(&self, message: &str, versions: &[&Value]) -> String {
        let mut hidden = Vec::new();
        for version in versions {
            self.hide(version, versions, &mut hidden);
        }
        let data = versions.iter().flat_map(|version| values::in_object(version));
        let data = data.filter(|secret| matches!(secret, Secret::Data(bytes) if bytes.len() > 2));
        // An old server quotes an excerpt of the request, and no mask knows a part of a secret.
        let message = message.split(", error found in #").next().unwrap_or_default();
        self.with(data.chain(hidden.into_iter().map(Secret::Declared))).text(message)
    }

    /// Adds the texts that it hides to `hidden`.
    fn hide(&self, value: &Value, peers: &[&Value], hidden: &mut Vec<String>) -> Value {
        let peers: Vec<&Value> = peers.iter().copied().filter(|peer| self.holds_secret(peer)).collect();
        if value.is_null() || (peers.is_empty() && !self.holds_secret(value)) {
            return value.clone();
        }
        match value {
            Value::Object(map) if peers.iter().all(|peer| peer.is_object()) => {
                let field = |(name, value): (&String, &Value)| {
                    let peers: Vec<_> = peers.iter().map(|peer| &peer[name]).collect();
                    (self.text(name), self.hide(value, &peers, hidden))
                };
                map.iter().map(field).collect()
            }
            Value::Array(items) if peers.iter().all(|peer| peer.is_array()) => self.hide_items(items, &peers, hidden),
            _ => self.hide_in_document(value, &peers, hidden).unwrap_or_else(|| hide_whole(value, hidden)),
        }
    }

    /// None unless the value and all its peers are documents.
    fn hide_in_document(&self, value: &Value, peers: &[&Value], hidden: &mut Vec<String>) -> Option<Value> {
        let mut documents = Documents::default();
        let document = documents.open(self, value)?;
        let peers: Vec<Value> = peers.iter().map(|peer| documents.open(self, peer)).collect::<Option<_>>()?;
        let shown = self.hide(&document, &peers.iter().collect::<Vec<_>>(), hidden);
        Some(yaml::to_string(&shown).into())
    }

    /// Named items are matched by name. Others, such as arguments, move about: where a peer has more secrets
    /// than this list is known to have, any item that the peer lacks may be one.
    fn hide_items(&self, items: &[Value], peers: &[&Value], hidden: &mut Vec<String>) -> Value {
        let peers: Vec<&[Value]> = peers.iter().filter_map(|peer| peer.as_array()).map(Vec::as_slice).collect();
        let secrets_in = |items: &[Value]| items.iter().filter(|item| self.holds_secret(item)).count();
        let known = secrets_in(items);
        let richer: Vec<HashSet<&Value>> =
            peers.iter().filter(|peer| secrets_in(peer) > known).map(|peer| peer.iter().collect()).collect();
        let hide_item = |item: &Value| {
            let mut namesakes = Vec::new();
            if item["name"].is_string() {
                namesakes.extend(peers.iter().filter_map(|peer| fields::counterpart(peer, "name", item)));
            }
            if namesakes.is_empty() && richer.iter().any(|peer| !peer.contains(item)) {
                return hide_whole(item, hidden);
            }
            self.hide(item, &namesakes, hidden)
        };
        items.iter().map(hide_item).collect()
    }

    fn holds_secret(&self, value: &Value) -> bool {
        let is_secret = |text: &str| text.contains(HIDDEN) || !self.spans(text).is_empty();
        match value {
            Value::String(text) => is_secret(text),
            Value::Number(number) => self.text(&number.to_string()) == HIDDEN,
            Value::Array(items) => items.iter().any(|item| self.holds_secret(item)),
            Value::Object(map) => map.iter().any(|(name, value)| is_secret(name) || self.holds_secret(value)),
            Value::Bool(_) | Value::Null => false,
        }
    }
}

fn hide_whole(value: &Value, hidden: &mut Vec<String>) -> Value {
    values::each_text(value, &mut |text| hidden.push(text.to_owned()));
    HIDDEN.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn mask() -> Mask {
        Mask::declared(&["known-one".to_owned(), "known-two".to_owned()])
    }

    #[test]
    fn a_field_that_holds_or_held_a_secret_is_hidden_whole() {
        let env = |value: &str| json!([{"name": "A", "value": "a"}, {"name": "B", "value": value}]);
        let cases = [
            (json!("known-one:5f4dcc"), json!(null), json!(HIDDEN)),
            (json!("unknown"), json!("known-one"), json!(HIDDEN)),
            (json!({"user": "u", "key": "k"}), json!("known-one"), json!(HIDDEN)),
            (json!({"user": "u", "key": 7}), json!({"key": "known-one"}), json!({"user": "u", "key": HIDDEN})),
            (json!(["-v", "-p", "unknown"]), json!(["-p", "known-one", "-v"]), json!(["-v", "-p", HIDDEN])),
            (json!(["-p", "known-two", "-v"]), json!(["-p", "known-one"]), json!(["-p", HIDDEN, "-v"])),
            (env("unknown"), env("known-one"), env(HIDDEN)),
            (json!("a: 1\nb: unknown\n"), json!("b: x-known-one\n"), json!("a: 1\nb: (secret)\n")),
            (json!("a = 1\nb = known-one\n"), json!(null), json!(HIDDEN)),
            (json!(["open"]), json!(["public"]), json!(["open"])),
        ];
        for (value, peer, expected) in cases {
            assert_eq!(mask().field(&value, &[&peer]), expected, "{value} beside {peer}");
        }
    }

    #[test]
    fn a_message_quotes_no_version_of_such_a_field() {
        let [wanted, live] = ["known-one:5f4dcc", "unknown"].map(|key| json!({"spec": {"key": key, "size": "large"}}));
        let message = mask().message(r#"large: "unknown" may not become "known-one:5f4dcc""#, &[&wanted, &live]);
        assert_eq!(message, r#"large: "(secret)" may not become "(secret)""#);
    }
}
