//! Puts the engine's errors in our words.

use std::collections::HashSet;
use std::error::Error as _;

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Value as Jinja};

use crate::model::InputError;

/// Why a template failed, for a caller that treats the causes differently.
pub enum Fault {
    Undefined(InputError),
    Syntax(InputError),
    Other(InputError),
}

impl From<Fault> for InputError {
    fn from(fault: Fault) -> Self {
        let (Fault::Undefined(error) | Fault::Syntax(error) | Fault::Other(error)) = fault;
        error
    }
}

/// The engine's error in our words, without a place.
pub fn fault(error: &Error) -> InputError {
    if let Some(inner) = error.source().and_then(|source| source.downcast_ref::<Error>()) {
        return fault(inner);
    }
    // A lazy variable's own fault keeps its place and its remedy.
    if let Some(ours) = error.source().and_then(|source| source.downcast_ref::<InputError>()) {
        return ours.clone();
    }
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => InputError::new(
            "the template does more work than the limit for one template: 5 million steps, or 64 MiB in one value",
        )
        .help("look for a loop or a value that grows without bound"),
        // The engine's own limits, which it does not name.
        (
            ErrorKind::InvalidOperation,
            Some(detail @ ("repeated sequence is too large" | "repeated string is too large")),
        ) => InputError::new(format!("{detail}: the limit is a length of 100 million")),
        (ErrorKind::InvalidOperation, Some(detail @ "range has too many elements")) => {
            InputError::new(format!("{detail}: the limit is 100,000"))
        }
        (ErrorKind::InvalidOperation, Some(detail)) => InputError::new(detail),
        (kind, Some(detail)) => InputError::new(format!("{kind}: {detail}")),
        (kind, None) => InputError::new(kind.to_string()),
    }
}

/// Like [`fault`], but names what was undefined. `used` are the dotted names that `source` reads.
pub fn explain(error: &Error, source: &str, used: HashSet<String>, env: &Environment<'_>, context: &Jinja) -> Fault {
    // Arithmetic and some filters only say that they were given the wrong type.
    let about_undefined = error.detail().is_some_and(|detail| detail.contains("undefined")) && error.source().is_none();
    if error.kind() != ErrorKind::UndefinedError && !about_undefined {
        return Fault::Other(fault(error));
    }
    let line = error.line().and_then(|line| source.lines().nth(line.saturating_sub(1))).unwrap_or(source);
    let mut suspects: Vec<&String> = used.iter().filter(|name| line.contains(name.as_str())).collect();
    let guarded = |name: &str| {
        let after = line.split_once(name).map_or("", |(_, after)| after).trim_start_matches([' ', '|']);
        ["default", "d(", "is defined", "is not defined", "is undefined"].iter().any(|guard| after.starts_with(guard))
    };
    suspects.sort_by_key(|name| (guarded(name), line.find(name.as_str()), *name));
    let named = suspects.into_iter().find_map(|name| undefined(name, env, context));
    Fault::Undefined(named.unwrap_or_else(|| {
        InputError::new("the template uses a value that is undefined").help("check its keys, or add `| default(…)`")
    }))
}

fn undefined(dotted: &str, env: &Environment<'_>, context: &Jinja) -> Option<InputError> {
    let mut parent = context.clone();
    let mut path = String::new();
    for part in dotted.split('.') {
        let value = parent.get_attr(part).ok()?;
        if value.is_undefined() {
            if path.is_empty() && env.globals().any(|(name, _)| name == part) {
                return None;
            }
            let keys: Vec<String> = match parent.kind() {
                ValueKind::Map => parent.try_iter().into_iter().flatten().map(|key| format!("{path}{key}")).collect(),
                _ => Vec::new(),
            };
            let name = format!("{path}{part}");
            let error = InputError::new(format!("`{name}` is undefined"));
            return Some(match crate::model::nearest(&name, &keys) {
                Some(near) => error.help(format!("did you mean `{near}`?")),
                None if name == dotted => error.help("define it, or add `| default(…)`"),
                // Unlike Ansible's, a `default` at the end does not cover the steps before it.
                None => error.help(format!("define it, or write `({name} | default({{}})){}`", &dotted[name.len()..])),
            });
        }
        parent = value;
        path = format!("{path}{part}.");
    }
    None
}
