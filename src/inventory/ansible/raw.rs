//! A variable as it is written, before any template is expanded or any vault opened.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use crate::model::Place;

/// One layer of variables. Nothing here implements `Debug`: most inventories hold passwords.
pub type Vars = IndexMap<String, Arc<Entry>>;

#[derive(Clone)]
pub struct Entry {
    pub value: Raw,
    pub place: Place,
    /// It was read from a file that is encrypted as a whole.
    pub vaulted: bool,
}

#[derive(Clone)]
pub enum Raw {
    /// Null, a boolean, a number, or `!unsafe` text.
    Final(Value),
    /// Text that may hold Jinja.
    Template(String),
    /// The ciphertext of a `!vault` value.
    Vault(String),
    List(Vec<Raw>),
    Map(IndexMap<String, Entry>),
}

impl Entry {
    /// An entry whose every string may hold Jinja.
    pub fn templated(value: Value, place: &Place) -> Self {
        let value = match value {
            Value::String(text) => Raw::Template(text),
            Value::Array(items) => {
                Raw::List(items.into_iter().map(|item| Self::templated(item, place).value).collect())
            }
            Value::Object(map) => {
                Raw::Map(map.into_iter().map(|(key, item)| (key, Self::templated(item, place))).collect())
            }
            scalar => Raw::Final(scalar),
        };
        Self { value, place: place.clone(), vaulted: false }
    }
}
