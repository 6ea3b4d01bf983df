//! Compares and merges objects field by field, as the server does, but without its schemas.
//!
//! Kubernetes treats some lists as maps, and some maps as one value. Here a field's name says which: that is right
//! for the built-in kinds, and for the pod templates and selectors that custom resources embed. Any other list is
//! one value. Throughout, null stands for an absent field.

use serde_json::{Map, Value};

use super::quantity;
use crate::model::{CORE, Key, Segment};

/// A set, to which each controller adds its own.
pub const FINALIZERS: &str = "finalizers";

/// The field that identifies the items of the list called `name`, if each has its own value of it.
pub fn item_key(name: &str, items: &[Value]) -> Option<&'static str> {
    let candidates: &[&str] = match name {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "secrets" | "webhooks" => &["name"],
        "volumeMounts" => &["mountPath"],
        "volumeDevices" => &["devicePath"],
        "ports" => &["containerPort", "port"],
        "hostAliases" => &["ip"],
        "ownerReferences" => &["uid"],
        _ => return None,
    };
    let identifies = |key: &&str| {
        let mut seen = std::collections::HashSet::new();
        items.iter().all(|item| item.get(key).is_some_and(|value| seen.insert(value)))
    };
    candidates.iter().copied().find(identifies)
}

/// The item key that two versions of a list agree on.
pub fn shared_item_key(name: &str, one: &[Value], other: &[Value]) -> Option<&'static str> {
    match (one.is_empty(), other.is_empty()) {
        (true, _) => item_key(name, other),
        (_, true) => item_key(name, one),
        _ => item_key(name, one).filter(|key| item_key(name, other) == Some(key)),
    }
}

pub fn counterpart<'a>(items: &'a [Value], key: &str, like: &Value) -> Option<&'a Value> {
    items.iter().find(|item| item[key] == like[key])
}

/// A selector means something else with one key more, so it is compared and replaced whole.
pub fn is_whole(name: &str) -> bool {
    name == "selector" || name.ends_with("Selector")
}

/// Whether others add entries to the map of this name, so that ours come and go one by one.
pub fn is_open(name: &str) -> bool {
    matches!(name, "metadata" | "labels" | "annotations" | "data" | "binaryData")
}

/// Whether the top-level field of this name holds the keys of a Secret or ConfigMap.
pub fn holds_keys(key: &Key, name: &str) -> bool {
    (key.is_secret() || key.is(CORE, "ConfigMap")) && matches!(name, "data" | "binaryData")
}

/// Whether `stored` could be the server's form of `sent`: with defaults, without zero values, or respelt.
pub fn resembles(sent: &Value, stored: &Value) -> bool {
    match (sent, stored) {
        (Value::Object(sent), Value::Object(_) | Value::Null) => {
            sent.iter().all(|(name, sent)| sent.is_null() || resembles(sent, &stored[name]))
        }
        (Value::Array(sent), Value::Array(stored)) => {
            sent.len() == stored.len() && sent.iter().zip(stored).all(|(sent, stored)| resembles(sent, stored))
        }
        (_, Value::Null) => is_blank(sent) || *sent == false || *sent == 0,
        _ => sent == stored || quantity::same(sent, stored),
    }
}

/// The values of `live` at the paths that `shape` has.
pub fn project(name: &str, shape: &Value, live: &Value) -> Value {
    match (shape, live) {
        (Value::Object(shape), Value::Object(_) | Value::Null) if !is_whole(name) => {
            shape.iter().map(|(name, shape)| (name.clone(), project(name, shape, &live[name]))).collect()
        }
        (Value::Array(shapes), Value::Array(items)) => match shared_item_key(name, shapes, items) {
            Some(key) if !shapes.is_empty() => shapes
                .iter()
                .map(|shape| project("", shape, counterpart(items, key, shape).unwrap_or(&Value::Null)))
                .collect(),
            Some(_) => Value::Null,
            None => live.clone(),
        },
        _ => live.clone(),
    }
}

/// Removes from `live` what `base` declared and `wanted` no longer does.
pub fn strip(name: &str, base: &Value, wanted: &Value, live: &mut Value) {
    match (base, live) {
        (Value::Object(base), Value::Object(live)) => {
            for (name, base) in base {
                let Some(held) = live.get_mut(name) else { continue };
                let wanted = &wanted[name];
                // Others add to these, so only our entries go. Anything else goes whole, with its defaults.
                let shared = is_open(name)
                    || name == FINALIZERS
                    || base.as_array().is_some_and(|items| item_key(name, items).is_some());
                if shared || !wanted.is_null() {
                    strip(name, base, wanted, held);
                }
                if wanted.is_null() && (!shared || is_empty(held)) {
                    live.remove(name);
                }
            }
        }
        (Value::Array(bases), Value::Array(items)) if name == FINALIZERS => {
            items.retain(|item| !bases.contains(item) || wanted.as_array().is_some_and(|wanted| wanted.contains(item)));
        }
        (Value::Array(bases), Value::Array(items)) => {
            let Some(key) = shared_item_key(name, bases, items) else { return };
            let wanted = wanted.as_array().map_or(&[][..], Vec::as_slice);
            items.retain_mut(|item| match (counterpart(bases, key, item), counterpart(wanted, key, item)) {
                (Some(base), Some(wanted)) => {
                    strip("", base, wanted, item);
                    true
                }
                (base, _) => base.is_none(),
            });
        }
        _ => {}
    }
}

/// Writes `wanted` over `live`, leaving what it does not mention.
pub fn overlay(name: &str, wanted: &Value, live: &mut Value) {
    match (wanted, &mut *live) {
        (Value::Object(wanted), Value::Object(held)) if !is_whole(name) => {
            for (name, wanted) in wanted {
                overlay(name, wanted, held.entry(name).or_insert(Value::Null));
            }
        }
        (Value::Array(wanted), Value::Array(held)) if name == FINALIZERS => {
            let missing: Vec<_> = wanted.iter().filter(|item| !held.contains(item)).cloned().collect();
            held.extend(missing);
        }
        (Value::Array(wanted), Value::Array(held)) if let Some(key) = shared_item_key(name, wanted, held) => {
            let ours = wanted.iter().map(|wanted| {
                let mut item = counterpart(held, key, wanted).cloned().unwrap_or_default();
                overlay("", wanted, &mut item);
                item
            });
            let theirs = held.iter().filter(|item| counterpart(wanted, key, item).is_none()).cloned();
            *live = ours.chain(theirs).collect();
        }
        _ => *live = wanted.clone(),
    }
}

/// The JSON merge patch that turns `before` into `after`.
pub fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Value::Object(before), Value::Object(after)) = (before, after) else { return after.clone() };
    let removed = before.keys().filter(|name| !after.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let changed = after.iter().filter(|(name, value)| before.get(*name) != Some(value));
    let changed =
        changed.map(|(name, value)| (name.clone(), merge_patch(before.get(name).unwrap_or(&Value::Null), value)));
    removed.chain(changed).collect()
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Object(fields) => fields.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

/// Whether it says nothing: it is empty, or text of spaces alone, as OpenShift's manifests give for an image.
pub fn is_blank(value: &Value) -> bool {
    is_empty(value) || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// A path of plain field names.
pub fn path(names: &[&str]) -> Vec<Segment> {
    names.iter().map(|name| Segment::Field((*name).to_owned())).collect()
}

/// The value at `path`, or null.
pub fn get<'a>(root: &'a Value, path: &[Segment]) -> &'a Value {
    path.iter().fold(root, |parent, segment| match segment {
        Segment::Field(name) => &parent[name],
        _ if let Some(index) = segment.index() => &parent[index],
        Segment::Item { key, value } => {
            parent.as_array().and_then(|items| items.iter().find(|item| item[key] == *value)).unwrap_or(&Value::Null)
        }
    })
}

/// Sets the value at `path`, making its parents. A null removes it.
pub fn set(root: &mut Value, path: &[Segment], new: Value) {
    let Some((segment, rest)) = path.split_first() else { return *root = new };
    if new.is_null() && get(root, path).is_null() {
        return;
    }
    if let Some(index) = segment.index() {
        if let Some(item) = root.get_mut(index) {
            set(item, rest, new);
        }
        return;
    }
    let removing = new.is_null() && rest.is_empty();
    match (segment, &mut *root) {
        (Segment::Field(name), Value::Object(fields)) if removing => drop(fields.remove(name)),
        (Segment::Field(name), Value::Object(fields)) => set(fields.entry(name).or_insert(Value::Null), rest, new),
        (Segment::Item { key, value }, Value::Array(items)) if removing => items.retain(|item| item[key] != *value),
        (Segment::Item { key, value }, Value::Array(items)) => {
            match items.iter_mut().find(|item| item[key] == *value) {
                Some(item) => set(item, rest, new),
                None => {
                    let mut item = Value::Object(Map::from_iter([(key.clone(), value.clone())]));
                    set(&mut item, rest, new);
                    items.push(item);
                }
            }
        }
        (segment, _) => {
            *root = if matches!(segment, Segment::Field(_)) { Map::new().into() } else { Value::Array(Vec::new()) };
            set(root, path, new);
        }
    }
}

/// Sets the value at a JSON pointer, making the maps above it. A null removes it. Within a list, only
/// an item that exists is reached.
pub fn set_pointer(root: &mut Value, pointer: &str, new: Value) {
    let Some(rest) = pointer.strip_prefix('/') else { return *root = new };
    let (token, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let name = token.replace("~1", "/").replace("~0", "~");
    if root.is_null() && !new.is_null() {
        *root = Map::new().into();
    }
    let child = match root {
        Value::Array(items) => name.parse().ok().and_then(|index: usize| items.get_mut(index)),
        Value::Object(fields) if new.is_null() && rest.is_empty() => return drop(fields.remove(&name)),
        Value::Object(fields) if new.is_null() => fields.get_mut(&name),
        Value::Object(fields) => Some(fields.entry(name).or_insert(Value::Null)),
        _ => None,
    };
    if let Some(child) = child {
        set_pointer(child, rest, new);
    }
}

/// A path as people read it: `spec.containers[name=web].image`, `data["app.yaml"]`.
pub fn describe(path: &[Segment]) -> String {
    let mut text = String::new();
    for segment in path {
        let plain = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        text += &match segment {
            Segment::Field(name) if plain(name) && text.is_empty() => name.clone(),
            Segment::Field(name) if plain(name) => format!(".{name}"),
            Segment::Field(name) => format!("[\"{name}\"]"),
            Segment::Item { key, value: Value::String(value) } => format!("[{key}={value}]"),
            Segment::Item { key, value } if key.is_empty() => format!("[{value}]"),
            Segment::Item { key, value } => format!("[{key}={value}]"),
        };
    }
    text
}

/// Whether one [described](describe) path is another, or leads on from it.
pub fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn three_way_merges() {
        let cases = [
            (
                "our key goes, theirs stays",
                json!({"data": {"a": 1, "b": 2}}),
                json!({}),
                json!({"data": {"a": 1, "b": 2, "c": 3}}),
                json!({"data": {"c": 3}}),
            ),
            (
                "a dropped block goes with its defaults",
                json!({"probe": {"port": 1}}),
                json!({}),
                json!({"probe": {"port": 1, "period": 10}}),
                json!({}),
            ),
            (
                "items merge by key, in our order",
                json!({"env": [{"name": "a"}, {"name": "b", "value": "1"}]}),
                json!({"env": [{"name": "c"}, {"name": "b"}]}),
                json!({"env": [{"name": "x"}, {"name": "a"}, {"name": "b", "value": "1", "more": 1}]}),
                json!({"env": [{"name": "c"}, {"name": "b", "more": 1}, {"name": "x"}]}),
            ),
            (
                "a selector is replaced",
                json!({}),
                json!({"nodeSelector": {"a": "1"}}),
                json!({"nodeSelector": {"b": "2"}}),
                json!({"nodeSelector": {"a": "1"}}),
            ),
            (
                "ports that repeat are one value",
                json!({}),
                json!({"ports": [{"port": 53}, {"port": 53, "protocol": "UDP"}]}),
                json!({"ports": [{"port": 80}]}),
                json!({"ports": [{"port": 53}, {"port": 53, "protocol": "UDP"}]}),
            ),
        ];
        for (name, base, wanted, mut live, expected) in cases {
            strip("", &base, &wanted, &mut live);
            overlay("", &wanted, &mut live);
            assert_eq!(live, expected, "{name}");
        }
    }

    fn random(rng: &mut fastrand::Rng, depth: u8) -> Value {
        let field = |rng: &mut fastrand::Rng| match rng.u8(..4) {
            0 if depth > 0 => ("spec".to_owned(), random(rng, depth - 1)),
            1 => ("env".to_owned(), (0..rng.u8(1..4)).map(|n| json!({"name": n, "value": rng.u8(..3)})).collect()),
            _ => (format!("k{}", rng.u8(..4)), json!(rng.u8(..3))),
        };
        (0..rng.u8(1..5)).map(|_| field(rng)).collect()
    }

    #[test]
    fn a_merge_holds_what_is_wanted_and_its_patch_reproduces_it() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let (base, wanted, live) = (random(&mut rng, 3), random(&mut rng, 3), random(&mut rng, 3));
            let mut merged = live.clone();
            strip("", &base, &wanted, &mut merged);
            overlay("", &wanted, &mut merged);
            assert_eq!(project("", &wanted, &merged), wanted);

            let mut patched = live.clone();
            json_patch::merge(&mut patched, &merge_patch(&live, &merged));
            assert_eq!(patched, merged);
        }
    }
}
