//! The small edits from which each conversion is made.

use serde_json::{Map, Value};

use crate::model::Fields;

pub const EXTENSIONS: &str = "extensions/v1beta1";

/// An error says why the meaning cannot be kept.
pub type Outcome = Result<(), String>;

pub fn map_at<'a>(value: &'a mut Value, pointer: &str) -> Option<&'a mut Map<String, Value>> {
    value.pointer_mut(pointer)?.as_object_mut()
}

pub fn items_at<'a>(value: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Sets a field that is absent or null, as the server's defaulting does.
pub fn default<'a>(fields: &'a mut Map<String, Value>, name: &str, value: impl Into<Value>) -> &'a mut Value {
    let field = fields.entry(name).or_insert(Value::Null);
    if field.is_null() {
        *field = value.into();
    }
    field
}

pub fn take(fields: &mut Map<String, Value>, name: &str) -> Option<Value> {
    fields.remove(name).filter(|value| !value.is_null())
}

pub fn rename(fields: &mut Map<String, Value>, old: &str, new: &str) {
    if let Some(value) = take(fields, old) {
        fields.insert(new.into(), value);
    }
}

/// Refuses a field that the target version would drop without a word.
pub fn lacks(value: &Value, pointer: &str) -> Outcome {
    match value.at(pointer) {
        Value::Null => Ok(()),
        _ => Err(format!("the served version has no `{}`", pointer.trim_start_matches('/').replace('/', "."))),
    }
}
