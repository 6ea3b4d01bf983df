//! Walks a manifest and its schema side by side.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::fault::{Fault, Path, Problem, Token};
use super::hint::hint;
use super::node::{Identity, Schema, Type};

impl Schema<'_> {
    /// The faults come in the order of the manifest, and none lies within another.
    pub fn check(self, manifest: &Value) -> Vec<Fault> {
        let mut walk = Walk { path: Vec::new(), schemas: vec![self], faults: Vec::new() };
        walk.value(self, manifest);
        walk.faults
    }
}

/// A [`Token`] that borrows its name, since nearly every path is walked and never reported.
#[derive(Clone, Copy)]
enum Turn<'a> {
    Field(&'a str),
    Index(usize),
}

struct Walk<'a> {
    path: Vec<Turn<'a>>,
    /// The root's, and one more for each turn of the path.
    schemas: Vec<Schema<'a>>,
    faults: Vec<Fault>,
}

impl<'a> Walk<'a> {
    fn value(&mut self, schema: Schema<'a>, value: &'a Value) {
        if let (Some(expected), Some(found)) = (schema.value_type(), Type::of(value))
            && !expected.includes(found)
        {
            return self.report(None, Problem::WrongType { expected, found });
        }
        match value {
            Value::Object(fields) => self.fields(schema, fields),
            Value::Array(items) => self.items(schema, items),
            _ => {}
        }
    }

    fn fields(&mut self, schema: Schema<'a>, fields: &'a Map<String, Value>) {
        for (name, value) in fields {
            let turn = Turn::Field(name);
            match schema.field(name) {
                Some(field) if !value.is_null() || field.allows_null() => self.descend(turn, field, value),
                None if !value.is_null() => {
                    self.report(Some(turn), Problem::Unknown(hint(name, &self.path_to(None), &self.schemas)))
                }
                _ => self.report(Some(turn), Problem::Redundant),
            }
        }
    }

    fn items(&mut self, schema: Schema<'a>, items: &'a [Value]) {
        let (identity, each) = (schema.identity(), schema.items());
        let mut seen = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            let turn = Turn::Index(index);
            let (keys, values): (&[&str], Vec<&Value>) = match &identity {
                Identity::Position => (&[], Vec::new()),
                Identity::Value => (&[], vec![item]),
                Identity::Keys(keys) => (keys, keys.iter().map(|key| key_value(each, item, key)).collect()),
            };
            if values.is_empty() {
                self.descend(turn, each, item);
                continue;
            }
            // A default can give even an empty item a meaning.
            let is_blank = item.as_object().is_some_and(Map::is_empty) && values.iter().copied().all(is_unset);
            if item.is_null() || is_blank {
                self.report(Some(turn), Problem::Redundant);
                continue;
            }
            // An item that lacks a key has some other fault, which says more.
            let has_keys = values.iter().any(|value| !value.is_null());
            let earlier = *seen.entry(values).or_insert(index);
            if earlier == index || !has_keys {
                self.descend(turn, each, item);
            } else if items[earlier] == *item {
                self.report(Some(turn), Problem::Redundant);
            } else {
                let keys = keys.iter().map(|key| (*key).to_owned()).collect();
                self.report(Some(turn), Problem::SameKeys { earlier, keys });
            }
        }
    }

    fn descend(&mut self, turn: Turn<'a>, schema: Schema<'a>, value: &'a Value) {
        self.path.push(turn);
        self.schemas.push(schema);
        self.value(schema, value);
        self.schemas.pop();
        self.path.pop();
    }

    fn report(&mut self, last: Option<Turn>, problem: Problem) {
        self.faults.push(Fault { path: self.path_to(last), problem });
    }

    fn path_to(&self, last: Option<Turn>) -> Path {
        let token = |turn: Turn| match turn {
            Turn::Field(name) => Token::Field(name.to_owned()),
            Turn::Index(index) => Token::Index(index),
        };
        Path(self.path.iter().copied().map(token).chain(last.map(token)).collect())
    }
}

/// One key of a list's item. A port without a protocol is the same port as one with `TCP`.
fn key_value<'a>(schema: Schema<'a>, item: &'a Value, key: &str) -> &'a Value {
    if item[key].is_null() { schema.default_of(key) } else { &item[key] }
}

fn is_unset(value: &Value) -> bool {
    value.is_null() || value == ""
}
