//! Who holds a field, by an object's `managedFields`.
//!
//! An entry's `fieldsV1` is a tree: `f:NAME` is a field of a map, `k:{…}` the item of a list that has these
//! values, and `v:VALUE` a member of a set. It ends above a field where the server treats the container as one
//! value. Whoever removes a field is not noted at all.
//! <https://kubernetes.io/docs/reference/using-api/server-side-apply/#field-management>

use serde_json::{Map, Value};

use super::fields;
use crate::model::{Fields, Segment};

pub const MANAGED_FIELDS: &str = "/metadata/managedFields";

/// One manager's hold on one field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub manager: String,
    /// `Apply` or `Update`.
    pub operation: String,
    /// Empty for the object itself. Servers before 1.22 do not say.
    pub subresource: String,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The field itself, as one value.
    Whole,
    /// Some of what is inside it.
    Parts,
    /// A container above it, as one value. An apply of that container replaces the field.
    Container,
}

/// Every hold on the field at `path`.
pub fn holds(live: &Value, path: &[Segment]) -> Vec<Hold> {
    let hold = |entry: &Value| Some(Hold::of(entry, extent(&entry["fieldsV1"], live, path)?));
    live.items(MANAGED_FIELDS).iter().filter_map(hold).collect()
}

impl Hold {
    pub fn of(entry: &Value, extent: Extent) -> Self {
        let [manager, operation, subresource] =
            ["/manager", "/operation", "/subresource"].map(|pointer| entry.text(pointer).to_owned());
        Self { manager, operation, subresource, extent }
    }
}

fn extent(mut held: &Value, mut value: &Value, path: &[Segment]) -> Option<Extent> {
    for (depth, segment) in path.iter().enumerate() {
        let children = held.as_object()?;
        // An item with no fields under it is held for its mere presence.
        let is_in_field = depth > 0 && matches!(path[depth - 1], Segment::Field(_));
        if children.is_empty() && is_in_field {
            return Some(Extent::Container);
        }
        value = fields::get(value, std::slice::from_ref(segment));
        held = match segment {
            Segment::Field(name) => children.get(&format!("f:{name}"))?,
            Segment::Item { .. } => children.iter().find(|(step, _)| names_item(step, value))?.1,
        };
    }
    Some(if fields::is_empty(held) { Extent::Whole } else { Extent::Parts })
}

fn names_item(step: &str, item: &Value) -> bool {
    let identity = step.strip_prefix("k:").and_then(|json| serde_json::from_str::<Map<String, Value>>(json).ok());
    identity.is_some_and(|identity| identity.iter().all(|(name, value)| item[name] == *value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_hold_is_on_the_field_its_parts_or_its_container() {
        let held = json!({"f:spec": {
            "f:selector": {},
            "f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:name": {}}},
        }});
        let live = json!({
            "metadata": {"managedFields": [{"manager": "m", "fieldsV1": held}]},
            "spec": {"selector": {"a": "1"}, "ports": [{"port": 80, "protocol": "TCP", "name": "http"}], "type": "x"},
        });
        let port =
            |item: Segment, rest: &[&str]| [fields::path(&["spec", "ports"]), vec![item], fields::path(rest)].concat();
        let by_key = || Segment::Item { key: "port".into(), value: json!(80) };
        for (path, expected) in [
            (fields::path(&["spec", "selector"]), Some(Extent::Whole)),
            (fields::path(&["spec", "selector", "a"]), Some(Extent::Container)),
            (fields::path(&["spec", "ports"]), Some(Extent::Parts)),
            (fields::path(&["spec", "type"]), None),
            (port(by_key(), &["name"]), Some(Extent::Whole)),
            (port(by_key(), &["protocol"]), None),
            (port(Segment::position(0), &["name"]), Some(Extent::Whole)),
        ] {
            assert_eq!(holds(&live, &path).first().map(|hold| hold.extent), expected, "{path:?}");
        }
    }
}
