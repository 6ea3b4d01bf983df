//! Between the engine's values and JSON.

use minijinja::value::{ArgType, Kwargs, Serde, ValueKind};
use minijinja::{Error, ErrorKind, Value as Jinja};
use serde_json::Value;

use super::budget::FUEL;
use crate::yaml;

/// The value of `omit`. It is text, so that it survives as a variable's value; the character is of private use.
pub const OMIT: &str = "\u{E002}omit\u{E002}";

/// Whether the entry or item that has this value is to be left out.
pub fn is_omitted(value: &Value) -> bool {
    *value == OMIT
}

pub fn from_json(value: &Value) -> Jinja {
    Jinja::from(Serde(value))
}

/// Unlike serialising, this refuses what is undefined, at any depth.
pub fn to_json(value: &Jinja) -> Result<Value, Error> {
    to_json_within(value, yaml::MAX_DEPTH, &mut { FUEL })
}

fn to_json_within(value: &Jinja, depth: usize, fuel: &mut u64) -> Result<Value, Error> {
    // A list that holds itself twice, many times over, is cheap to make but not to write out.
    let cost = if value.kind() == ValueKind::Map { 16 } else { 4 + value.as_str().map_or(0, str::len) as u64 / 16 };
    *fuel = fuel.checked_sub(cost).ok_or(ErrorKind::OutOfFuel)?;
    let deeper = || depth.checked_sub(1).ok_or_else(|| invalid(yaml::too_deep().message));
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.try_iter()?.checked().map(|item| to_json_within(&item?, deeper()?, fuel));
            items.filter(|item| !item.as_ref().is_ok_and(is_omitted)).collect()
        }
        ValueKind::Map => value
            .try_iter()?
            .map(|key| Ok((text_of(&key)?, to_json_within(&value.get_item(&key)?, deeper()?, fuel)?)))
            .filter(|entry: &Result<(String, Value), Error>| !entry.as_ref().is_ok_and(|(_, value)| is_omitted(value)))
            .collect(),
        // Only iteration gives up the error that an invalid value carries.
        ValueKind::Invalid => to_json_within(&Jinja::from(vec![value.clone()]), depth, fuel),
        ValueKind::Plain | ValueKind::Bytes => Ok(value.to_string().into()),
        _ => serde_json::to_value(value).map_err(|error| invalid(error.to_string())),
    }
}

/// The same as [`print`], for a value of the engine's.
pub fn text_of(value: &Jinja) -> Result<String, Error> {
    match value.as_str() {
        Some(text) => Ok(text.replace(OMIT, "")),
        None => to_json(value).map(|value| print(&value)),
    }
}

/// How a value prints within text: `true` and not `True`, nothing for null, JSON for lists and maps.
pub fn print(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace(OMIT, ""),
        other => other.to_string(),
    }
}

/// An error for a filter or function to return.
pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

/// An argument that Python takes by position or by name.
pub fn or_named<'a, T>(by_position: Option<T>, options: &'a Kwargs, name: &'a str) -> Result<Option<T>, Error>
where
    T: ArgType<'a, Output = T>,
{
    Ok(options.get::<Option<T>>(name)?.or(by_position))
}
