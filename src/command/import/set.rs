//! Helm's `--set`: how it reads a name and a value.

use serde_json::{Map, Value};

/// Helm's own limit.
const MAX_INDEX: usize = 65_536;
const MAX_DEPTH: usize = 30;

enum Part {
    Key(String),
    Index(usize),
}

/// Only integers, `true`, `false` and `null` are more than text. `007` and `1.5` stay as they are typed.
pub fn typed(text: &str) -> Value {
    match (text.to_lowercase().as_str(), text.parse::<i64>()) {
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        (_, Ok(number)) if text == "0" || !text.starts_with('0') => number.into(),
        _ => text.into(),
    }
}

/// Sets `name`, such as `a.b[0].c`, in `values`. A list is replaced whole by a later file, so one that is indexed
/// starts as it is in `earlier`. Returns false for a name that Helm would refuse.
pub fn assign(values: &mut Value, name: &str, value: Value, earlier: &Value) -> bool {
    let Some(parts) = parse(name) else { return false };
    let (mut place, mut earlier) = (values, earlier);
    for part in parts {
        match part {
            Part::Key(key) => {
                if !place.is_object() {
                    *place = Map::new().into();
                }
                earlier = &earlier[&key];
                place = &mut place[key];
            }
            Part::Index(index) => {
                let mut items = place.as_array().or(earlier.as_array()).cloned().unwrap_or_default();
                items.resize(items.len().max(index + 1), Value::Null);
                *place = items.into();
                earlier = &earlier[index];
                place = &mut place[index];
            }
        }
    }
    *place = value;
    true
}

fn parse(name: &str) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    for segment in name.replace("\\.", "\0").split('.') {
        let mut pieces = segment.split('[');
        parts.push(Part::Key(pieces.next().filter(|key| !key.is_empty())?.replace('\0', ".")));
        for piece in pieces {
            parts.push(Part::Index(piece.strip_suffix(']')?.parse().ok().filter(|index| *index <= MAX_INDEX)?));
        }
    }
    (parts.len() <= MAX_DEPTH).then_some(parts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_and_values_are_read_as_helm_reads_them() {
        let (mut values, earlier) = (json!({}), json!({"l": [{"a": 1}, {"a": 2}]}));
        for (name, text) in [("a.b", "12"), (r"a.c\.d", "007"), ("e", "1.5"), ("f", "null"), ("l[1].b", "True")] {
            assert!(assign(&mut values, name, typed(text), &earlier));
        }
        assert_eq!(
            values,
            json!({"a": {"b": 12, "c.d": "007"}, "e": "1.5", "f": null, "l": [{"a": 1}, {"a": 2, "b": true}]})
        );
        assert!(!assign(&mut values, "l[x]", Value::Null, &earlier));
    }
}
