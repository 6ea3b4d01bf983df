//! A place where a manifest does not fit its schema. No text here quotes a value, which may be a secret.

use std::fmt;

use serde_json::Value;

use super::node::Type;

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub path: Path,
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    Unknown(Hint),
    WrongType {
        expected: Type,
        found: Type,
    },
    /// A null, or a list item that is empty or the copy of another. It says nothing, so `kubectl apply` passes
    /// over it, but server-side apply refuses it.
    Redundant,
    /// A list item that differs from an earlier one with the same keys. Server-side apply can hold only one.
    SameKeys {
        earlier: usize,
        keys: Vec<String>,
    },
}

/// What an unknown field may have been meant as.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hint {
    pub nearest: Option<String>,
    /// The closest place that does have a field of this name.
    pub home: Option<Path>,
    /// The fields that its own place has.
    pub known: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path(pub Vec<Token>);

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Field(String),
    Index(usize),
    /// Any item of a list.
    Each,
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, token) in self.0.iter().enumerate() {
            match token {
                Token::Field(name) if name.contains('.') => write!(f, "[{name:?}]")?,
                Token::Field(name) if position == 0 => write!(f, "{name}")?,
                Token::Field(name) => write!(f, ".{name}")?,
                Token::Index(index) => write!(f, "[{index}]")?,
                Token::Each => write!(f, "[]")?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match &self.problem {
            Problem::Unknown(_) => write!(f, "unknown field `{path}`"),
            Problem::WrongType { expected, found } => write!(f, "`{path}` must be {expected}, and is {found}"),
            Problem::Redundant => write!(f, "`{path}` is empty or a copy"),
            Problem::SameKeys { earlier, keys } => {
                write!(f, "`{path}` has the same {} as item {earlier} of its list", keys.join(" and "))
            }
        }
    }
}

impl Fault {
    pub fn help(&self) -> String {
        match &self.problem {
            Problem::Unknown(hint) => hint.to_string(),
            Problem::WrongType { expected: Type::String, found: Type::Integer | Type::Number | Type::Boolean } => {
                "put quotes around it".into()
            }
            Problem::WrongType { expected: Type::Integer | Type::Number | Type::Boolean, found: Type::String } => {
                "write it without quotes".into()
            }
            Problem::WrongType { .. } => "check its indentation, and the `-` that starts each item of a list".into(),
            Problem::Redundant => "remove it".into(),
            Problem::SameKeys { .. } => {
                "server-side apply cannot hold both: keep one, and have what names the other name that one".into()
            }
        }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let home = self.home.as_ref().map(|home| match home.0.as_slice() {
            [] => "at the top of the object".to_owned(),
            _ => format!("in `{home}`"),
        });
        match (&self.nearest, home) {
            (Some(nearest), Some(home)) => write!(f, "it belongs {home}; or did you mean `{nearest}`?"),
            (Some(nearest), None) => write!(f, "did you mean `{nearest}`?"),
            (None, Some(home)) => write!(f, "it belongs {home}"),
            (None, None) => write!(f, "on this cluster, choose from: {}", self.known.join(", ")),
        }
    }
}

/// The manifest less the fields and items at `faults`, which are in the order in which they were found.
pub fn without(manifest: &Value, faults: &[Fault]) -> Value {
    let mut manifest = manifest.clone();
    // Backwards, so that no removal shifts an index that is still to be used.
    for fault in faults.iter().rev() {
        remove(&mut manifest, &fault.path.0);
    }
    manifest
}

fn remove(value: &mut Value, path: &[Token]) {
    match (value, path) {
        (Value::Object(fields), [Token::Field(name)]) => drop(fields.remove(name)),
        (Value::Array(items), [Token::Index(index)]) if *index < items.len() => drop(items.remove(*index)),
        (Value::Object(fields), [Token::Field(name), rest @ ..]) => {
            if let Some(field) = fields.get_mut(name) {
                remove(field, rest);
            }
        }
        (Value::Array(items), [Token::Index(index), rest @ ..]) if *index < items.len() => {
            remove(&mut items[*index], rest)
        }
        _ => {}
    }
}
