//! Checks an edit against the server's reply.
//!
//! A server accepts a patch and drops the fields that the kind lacks, and a webhook may undo one. But it also
//! fills in defaults, respells quantities and durations, and stores no `false`, `0` or `""` of a built-in kind.
//! Only what none of that explains is a loss.

use serde_json::Value;

use super::leaves::view;
use crate::kube::fields::{describe, get, is_empty};
use crate::kube::quantity;
use crate::model::{EditedField, Fields, Segment};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Loss {
    #[error("the server drops {0}: its kind has no such field, or a webhook removes it")]
    Dropped(String),
    #[error("the server leaves {0} as it was: a webhook may be setting it")]
    Ignored(String),
}

/// Notes in `fields`, all of one edit, how the write from `live` to `reply` stored them. Those that it did not
/// store stay unconfirmed, so that the next run tries them again.
pub fn confirm(fields: &mut [EditedField], live: &Value, reply: &Value) -> Result<Vec<Loss>, String> {
    let document = fields.first().and_then(|field| field.document.clone());
    let before = view(document.as_deref(), live)?;
    let after = view(document.as_deref(), reply)?;
    let mut losses = Vec::new();
    for field in fields {
        let stored = get(&after, &field.path);
        field.uid = Some(reply.uid().to_owned());
        let loss = match dropped(&mut field.path.clone(), &field.value, stored) {
            Some(path) => Some(Loss::Dropped(describe(&path))),
            None if stored == get(&before, &field.path) && surely_differs(&field.value, stored) => {
                Some(Loss::Ignored(describe(&field.path)))
            }
            None => None,
        };
        field.confirmed = loss.is_none();
        if field.confirmed {
            field.stored = stored.clone();
        }
        losses.extend(loss);
    }
    Ok(losses)
}

fn is_zero(value: &Value) -> bool {
    is_empty(value) || *value == false || *value == 0 || *value == ""
}

/// The path of the first field within `value` that `stored` lacks.
fn dropped(path: &mut Vec<Segment>, value: &Value, stored: &Value) -> Option<Vec<Segment>> {
    let mut within = |segment: Segment, value: &Value, stored: &Value| {
        path.push(segment);
        let found = dropped(path, value, stored);
        path.pop();
        found
    };
    match (value, stored) {
        (Value::Object(map), _) => {
            map.iter().find_map(|(name, field)| within(Segment::Field(name.clone()), field, &stored[name]))
        }
        (Value::Array(items), Value::Array(kept)) if items.len() == kept.len() => (0..items.len())
            .find_map(|at| within(Segment::Item { key: String::new(), value: at.into() }, &items[at], &kept[at])),
        (_, Value::Null) if !is_zero(value) => Some(path.clone()),
        _ => None,
    }
}

/// Whether no respelling makes one of the other.
fn surely_differs(value: &Value, stored: &Value) -> bool {
    let may_be_respelt =
        |text: &str| text.is_empty() || text.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    match (value, stored) {
        (Value::String(value), Value::String(stored)) => value != stored && !may_be_respelt(value),
        (Value::Number(value), Value::Number(stored)) => {
            value.as_f64() != stored.as_f64() && value.as_f64() != Some(0.0)
        }
        (Value::Bool(value), Value::Bool(stored)) => value != stored,
        _ => false,
    }
}

/// Whether `held` may be what the server made of `value`.
pub fn is_stored_as(value: &Value, held: &Value) -> bool {
    match (value, held) {
        (Value::Object(map), Value::Object(_)) => {
            map.iter().all(|(name, field)| field.is_null() || is_stored_as(field, &held[name]))
        }
        (Value::Array(items), Value::Array(kept)) => {
            items.len() == kept.len() && items.iter().zip(kept).all(|(item, kept)| is_stored_as(item, kept))
        }
        (_, Value::Null) => is_zero(value),
        _ => value == held || quantity::same(value, held),
    }
}
