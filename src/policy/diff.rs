//! The differences between two states of an object, field by field, with secrets hidden.
//!
//! The walk goes down both states at once, and down the manifests that fitout has for the object as well. Those
//! are never shown: they only tell where a secret is or was, so that the field is hidden on both sides.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::kube::fields::{counterpart, describe, is_empty, shared_item_key};
use crate::kube::quantity;
use crate::model::{FieldChange, INTO_DOCUMENT, Key, LAST_APPLIED, STAMP, Segment};
use crate::secret::mask::{HIDDEN, Mask};
use crate::secret::place::Documents;

pub fn changes(key: &Key, before: &Value, after: &Value, manifests: &[&Value], mask: &Mask) -> Vec<FieldChange> {
    let mut differ =
        Differ { mask, is_secret: key.is_secret(), within: String::new(), path: Vec::new(), found: Vec::new() };
    differ.compare(&Versions { before, after, manifests: manifests.to_vec() });
    differ.found
}

/// What one field holds in each version of the object.
struct Versions<'a> {
    before: &'a Value,
    after: &'a Value,
    manifests: Vec<&'a Value>,
}

impl<'a> Versions<'a> {
    fn child(&self, pick: impl Fn(&'a Value) -> &'a Value) -> Self {
        let manifests = self.manifests.iter().map(|manifest| pick(manifest)).collect();
        Self { before: pick(self.before), after: pick(self.after), manifests }
    }
}

struct Differ<'a> {
    mask: &'a Mask,
    is_secret: bool,
    /// The field that holds the embedded document being compared, if any.
    within: String,
    path: Vec<Segment>,
    found: Vec<FieldChange>,
}

impl Differ<'_> {
    fn name(&self, depth: usize) -> &str {
        match self.path.get(depth) {
            Some(Segment::Field(name)) if self.within.is_empty() => name,
            _ => "",
        }
    }

    /// Whether the path is one that the server or fitout keeps for itself.
    fn is_bookkeeping(&self) -> bool {
        match (self.name(0), self.name(1), self.name(2)) {
            ("status" | "apiVersion" | "kind", _, _) | ("metadata", _, STAMP | LAST_APPLIED) => true,
            ("metadata", name, _) => !matches!(name, "" | "labels" | "annotations" | "finalizers" | "ownerReferences"),
            _ => false,
        }
    }

    /// Whether the server respells the value here, as it does `1000m`.
    fn is_quantity(&self) -> bool {
        matches!(self.name(self.path.len().saturating_sub(2)), "requests" | "limits" | "hard" | "capacity")
    }

    fn is_secret_data(&self) -> bool {
        self.is_secret && matches!(self.name(0), "data" | "stringData")
    }

    fn descend(&mut self, segment: Segment, versions: &Versions) {
        self.path.push(segment);
        self.compare(versions);
        self.path.pop();
    }

    fn compare(&mut self, versions: &Versions) {
        let Versions { before, after, .. } = *versions;
        if before == after || self.is_bookkeeping() {
            return;
        }
        // Near the root, maps are always opened, so that what is hidden or left out within them is.
        let opens = self.within.is_empty() && self.path.len() < if self.name(0) == "metadata" { 3 } else { 2 };
        match (before, after) {
            (Value::Object(_), Value::Object(_)) => self.compare_maps(versions),
            (Value::Object(_), Value::Null) | (Value::Null, Value::Object(_)) if opens => self.compare_maps(versions),
            (Value::Array(before), Value::Array(after)) if self.compare_lists(before, after, versions) => {}
            (Value::String(_), Value::String(_)) if !self.is_secret_data() && self.compare_documents(versions) => {}
            _ if is_empty(before) && is_empty(after) => {}
            _ if self.is_quantity() && quantity::same(before, after) => {}
            _ => self.report(versions),
        }
    }

    fn compare_maps(&mut self, versions: &Versions) {
        let maps = [versions.before, versions.after].into_iter().filter_map(Value::as_object);
        for name in maps.flat_map(|map| map.keys()).collect::<BTreeSet<_>>() {
            self.descend(Segment::Field(name.clone()), &versions.child(|map| &map[name]));
        }
    }

    /// False if the lists are best shown whole.
    fn compare_lists(&mut self, before: &[Value], after: &[Value], versions: &Versions) -> bool {
        let name = if let Some(Segment::Field(name)) = self.path.last() { name.as_str() } else { "" };
        let so_far = self.found.len();
        if let Some(key) = shared_item_key(name, before, after) {
            let added = after.iter().filter(|item| counterpart(before, key, item).is_none());
            for item in before.iter().chain(added) {
                let same = versions.child(|list| {
                    list.as_array().and_then(|items| counterpart(items, key, item)).unwrap_or(&Value::Null)
                });
                self.descend(Segment::Item { key: key.into(), value: item[key].clone() }, &same);
            }
        } else if before.len() == after.len() && before.iter().all(Value::is_object) {
            for index in 0..before.len() {
                let segment = Segment::Item { key: String::new(), value: index.into() };
                self.descend(segment, &versions.child(|list| &list[index]));
            }
        }
        self.found.len() > so_far
    }

    /// False unless the texts are YAML or JSON maps that differ in more than their layout.
    fn compare_documents(&mut self, versions: &Versions) -> bool {
        let mut documents = Documents::default();
        let mut open = |text: &Value| documents.open(self.mask, text);
        let (Some(before), Some(after)) = (open(versions.before), open(versions.after)) else { return false };
        let manifests: Vec<Value> =
            versions.manifests.iter().map(|text| open(text).unwrap_or_else(|| Value::clone(text))).collect();
        // A manifest in which the whole text is one secret speaks for every key.
        if manifests.iter().any(|text| text.is_string() && self.mask.field(text, &[]) == HIDDEN) {
            return false;
        }
        let within = format!("{}{}{INTO_DOCUMENT}", self.within, describe(&self.path));
        let mut inner = Differ { mask: self.mask, is_secret: false, within, path: Vec::new(), found: Vec::new() };
        inner.compare(&Versions { before: &before, after: &after, manifests: manifests.iter().collect() });
        let differs = !inner.found.is_empty();
        self.found.append(&mut inner.found);
        differs
    }

    fn report(&mut self, versions: &Versions) {
        let peers = [&[versions.before, versions.after], versions.manifests.as_slice()].concat();
        let show = |value: &Value| match value {
            Value::Null => None,
            _ if self.is_secret_data() => Some(HIDDEN.into()),
            _ => Some(self.mask.field(value, &peers)),
        };
        let before = show(versions.before);
        let mut after = show(versions.after);
        if before == after {
            after = after.map(|shown| mark_changed(shown, versions.before, versions.after));
        }
        let path = self.mask.text(&format!("{}{}", self.within, describe(&self.path)));
        self.found.push(FieldChange { path, before, after });
    }
}

/// Where both sides look the same once hidden, says which secret has changed.
fn mark_changed(shown: Value, before: &Value, after: &Value) -> Value {
    match shown {
        _ if before == after => shown,
        Value::Array(items) => {
            items.into_iter().enumerate().map(|(at, item)| mark_changed(item, &before[at], &after[at])).collect()
        }
        _ => "(another secret)".into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn line(change: &FieldChange) -> String {
        format!("{}: {} -> {}", change.path, json!(change.before), json!(change.after))
    }

    #[test]
    fn hides_what_is_on_the_other_side_of_a_secret() {
        let mask = Mask::declared(&["known-one".to_owned(), "known-two".to_owned()]);
        let cases = [
            (
                json!(["-v", "-p=old"]),
                json!(["-v", "-p=known-one"]),
                json!(null),
                r#"x: ["-v","(secret)"] -> ["-v","(another secret)"]"#,
            ),
            (json!("by-hand"), json!(null), json!("known-one"), r#"x: "(secret)" -> null"#),
            (json!("a: known-one\n"), json!("a: theirs\n"), json!(null), r#"x > a: "(secret)" -> "(another secret)""#),
            (
                json!("a: known-one\nb: 1\n"),
                json!("a: known-two\nb: 2\n"),
                json!(null),
                "x > a: \"(secret)\" -> \"(another secret)\"\nx > b: 1 -> 2",
            ),
        ];
        for (before, after, recorded, expected) in cases {
            let [before, after, recorded] = [before, after, recorded].map(|value| json!({"x": value}));
            let found = changes(&Key::new("", "Pod", "n", "x"), &before, &after, &[&recorded], &mask);
            assert_eq!(found.iter().map(line).collect::<Vec<_>>().join("\n"), expected);
        }
    }

    #[test]
    fn shows_fields_and_hides_secrets() {
        let image = |tag: &str| json!({"spec": {"containers": [{"name": "web", "image": tag}]}});
        let limits = |cpu: Value, memory: &str| json!({"spec": {"limits": {"cpu": cpu, "memory": memory}}});
        let cases = [
            ("Pod", limits(json!("500m"), "1Gi"), limits(json!(0.5), "1024Mi"), ""),
            ("Pod", limits(json!("1"), "1G"), limits(json!("1000m"), "1Gi"), r#"spec.limits.memory: "1G" -> "1Gi""#),
            ("Pod", image("a"), image("b"), r#"spec.containers[name=web].image: "a" -> "b""#),
            (
                "Pod",
                json!({"metadata": {"uid": "1"}, "status": {"a": 1}}),
                json!({"metadata": {"labels": {STAMP: "x"}}}),
                "",
            ),
            (
                "ConfigMap",
                json!({"data": {"c.yaml": "a: {b: 1}\nz: 0\n"}}),
                json!({"data": {"c.yaml": "a: {b: 2}\nz: 0\n"}}),
                r#"data["c.yaml"] > a.b: 1 -> 2"#,
            ),
            (
                "Secret",
                json!({"data": {"a": "MQ=="}}),
                json!({"data": {"a": "Mg=="}}),
                r#"data.a: "(secret)" -> "(another secret)""#,
            ),
            (
                "Secret",
                json!({"metadata": {"annotations": {LAST_APPLIED: "leak"}}}),
                json!({"data": {"a": "Mg=="}}),
                r#"data.a: null -> "(secret)""#,
            ),
        ];
        for (kind, before, after, expected) in cases {
            let found = changes(&Key::new("", kind, "n", "x"), &before, &after, &[], &Mask::default());
            let lines: Vec<_> = found.iter().map(line).collect();
            assert_eq!(lines.join("\n"), expected);
        }
    }
}
