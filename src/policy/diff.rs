//! The differences between two states of an object, field by field, with secrets hidden.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::kube::fields::{counterpart, describe, is_empty, shared_item_key};
use crate::model::{FieldChange, Key, LAST_APPLIED, STAMP, Segment};
use crate::secret::mask::{HIDDEN, Mask};
use crate::yaml;

pub fn changes(key: &Key, before: &Value, after: &Value, mask: &Mask) -> Vec<FieldChange> {
    let mut differ =
        Differ { mask, secret: key.is_secret(), within: String::new(), path: Vec::new(), found: Vec::new() };
    differ.compare(before, after);
    differ.found
}

struct Differ<'a> {
    mask: &'a Mask,
    secret: bool,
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

    fn descend(&mut self, segment: Segment, before: &Value, after: &Value) {
        self.path.push(segment);
        self.compare(before, after);
        self.path.pop();
    }

    fn compare(&mut self, before: &Value, after: &Value) {
        if before == after || self.is_bookkeeping() {
            return;
        }
        let hidden = self.secret && matches!(self.name(0), "data" | "stringData");
        // Near the root, maps are always opened, so that what is hidden or left out within them is.
        let opens = self.within.is_empty() && self.path.len() < if self.name(0) == "metadata" { 3 } else { 2 };
        match (before, after) {
            (Value::Object(_), Value::Object(_)) => self.compare_maps(before, after),
            (Value::Object(_), Value::Null) | (Value::Null, Value::Object(_)) if opens => {
                self.compare_maps(before, after)
            }
            (Value::Array(before), Value::Array(after)) if self.compare_lists(before, after) => {}
            (Value::String(before), Value::String(after)) if !hidden && self.compare_documents(before, after) => {}
            _ if is_empty(before) && is_empty(after) => {}
            _ if self.is_quantity() && millis(before).is_some_and(|it| Some(it) == millis(after)) => {}
            _ => self.report(before, after, hidden),
        }
    }

    fn compare_maps(&mut self, before: &Value, after: &Value) {
        let names: BTreeSet<_> =
            [before, after].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
        for name in names {
            self.descend(Segment::Field(name.clone()), &before[name], &after[name]);
        }
    }

    /// False if the lists are best shown whole.
    fn compare_lists(&mut self, before: &[Value], after: &[Value]) -> bool {
        let name = if let Some(Segment::Field(name)) = self.path.last() { name.as_str() } else { "" };
        let so_far = self.found.len();
        if let Some(key) = shared_item_key(name, before, after) {
            let added = after.iter().filter(|item| counterpart(before, key, item).is_none());
            for item in before.iter().chain(added) {
                let [before, after] =
                    [before, after].map(|items| counterpart(items, key, item).unwrap_or(&Value::Null));
                self.descend(Segment::Item { key: key.into(), value: item[key].clone() }, before, after);
            }
        } else if before.len() == after.len() && before.iter().all(Value::is_object) {
            for (index, (before, after)) in before.iter().zip(after).enumerate() {
                self.descend(Segment::Item { key: String::new(), value: index.into() }, before, after);
            }
        }
        self.found.len() > so_far
    }

    /// False unless both texts are YAML or JSON maps that differ in more than their layout.
    fn compare_documents(&mut self, before: &str, after: &str) -> bool {
        let parse = |text: &str| {
            // Hidden first, since a secret that is a whole document would not be known by its parts.
            let masked = Some(self.mask.text(text)).filter(|it| it.contains('\n') || it.starts_with('{'))?;
            yaml::parse(&masked).ok().filter(Value::is_object)
        };
        let (Some(before), Some(after)) = (parse(before), parse(after)) else { return false };
        let within = format!("{}{} > ", self.within, describe(&self.path));
        let mut inner = Differ { mask: self.mask, secret: false, within, path: Vec::new(), found: Vec::new() };
        inner.compare(&before, &after);
        let differs = !inner.found.is_empty();
        self.found.append(&mut inner.found);
        differs
    }

    fn report(&mut self, before: &Value, after: &Value, hidden: bool) {
        let show = |value: &Value| if hidden && !value.is_null() { HIDDEN.into() } else { self.mask.value(value) };
        let (mut before, mut after) = (show(before), show(after));
        // What a secret replaces was most likely one too, though we were never told of it.
        if before.is_string() && after.as_str().is_some_and(|text| text.contains(HIDDEN)) {
            before = HIDDEN.into();
        }
        if before == after {
            after = "(another secret)".into();
        }
        let path = self.mask.text(&format!("{}{}", self.within, describe(&self.path)));
        let [before, after] = [before, after].map(|value| Some(value).filter(|value| !value.is_null()));
        self.found.push(FieldChange { path, before, after });
    }
}

/// A quantity in thousandths, the finest that the server keeps.
fn millis(quantity: &Value) -> Option<f64> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), String::from);
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = |letters: &str, letter: &str| letters.split(' ').position(|it| it == letter).map(|at| at as i32);
    let factor = match &text[number.len()..] {
        binary if binary.ends_with('i') => 1024f64.powi(power("Ki Mi Gi Ti Pi Ei", binary)? + 1) * 1000.0,
        decimal => 1000f64.powi(power("m  k M G T P E", decimal)?),
    };
    Some((number.parse::<f64>().ok()? * factor).round())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
            let found = changes(&Key::new("", kind, "n", "x"), &before, &after, &Mask::default());
            let lines: Vec<_> =
                found.iter().map(|it| format!("{}: {} -> {}", it.path, json!(it.before), json!(it.after))).collect();
            assert_eq!(lines.join("\n"), expected);
        }
    }
}
