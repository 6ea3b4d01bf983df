//! The Jinja that components, Ansible inventories and readiness expressions share.

mod filters;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::error::Error as _;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value as Jinja};
use serde_json::Value;

use crate::model::InputError;
use crate::yaml;

pub use filters::read_bool;

/// The work that one template or expression may do: enough for a loop that makes 50,000 objects.
const FUEL: u64 = 5_000_000;

pub fn environment() -> Environment<'static> {
    let mut env = Environment::new();
    env.set_undefined_behavior(UndefinedBehavior::Strict);
    env.set_auto_escape_callback(|_| AutoEscape::None);
    env.set_fuel(Some(FUEL));
    env.set_recursion_limit(100);
    // Debug information lists the values of variables, and those may be secret.
    env.set_debug(false);
    if let Ok(syntax) = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build() {
        env.set_syntax(syntax);
    }
    env.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    env.set_formatter(|out, _, value| Ok(out.write_str(&text_of(value)?)?));
    filters::add_to(&mut env);
    env
}

/// The value of a bare expression, such as `replicas > 1`.
pub fn evaluate(env: &Environment<'_>, expression: &str, context: impl Into<Jinja>) -> Result<Value, InputError> {
    check_length(expression)?;
    let context = context.into();
    let compiled = env.compile_expression_owned(expression.to_owned()).map_err(|error| fault(&error))?;
    let value = compiled.eval(&context).and_then(|value| to_json(&value));
    value.map_err(|error| explain(&error, expression, compiled.undeclared_variables(true), env, &context))
}

/// Fills in a string's templates. A whole `"{{ x }}"` keeps the type of x.
pub fn expand(env: &Environment<'_>, text: &str, context: impl Into<Jinja>) -> Result<Value, InputError> {
    if !is_template(text) {
        return Ok(text.into());
    }
    check_tags(text)?;
    if let Some(expression) = whole_expression(env, text) {
        return evaluate(env, expression, context);
    }
    let context = context.into();
    let template = env.template_from_str(text).map_err(|error| fault(&error))?;
    let rendered = template.render(&context);
    rendered
        .map(Value::String)
        .map_err(|error| explain(&error, text, template.undeclared_variables(true), env, &context))
}

/// The engine recurses over a chain such as `1 + 1 + …` with no limit of its own.
pub fn check_length(expression: &str) -> Result<(), InputError> {
    const MAX_BYTES: usize = 32 << 10;
    match expression.len() > MAX_BYTES {
        true => {
            Err(InputError::new("an expression is longer than the limit of 32 KiB").help("move its data to a variable"))
        }
        false => Ok(()),
    }
}

/// Refuses a template with a tag that is too long to compile safely.
pub fn check_tags(source: &str) -> Result<(), InputError> {
    [("{{", "}}"), ("{%", "%}")].into_iter().try_for_each(|(open, close)| {
        source.split(open).skip(1).filter_map(|rest| rest.split_once(close)).try_for_each(|(tag, _)| check_length(tag))
    })
}

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

fn whole_expression<'a>(env: &Environment<'_>, text: &'a str) -> Option<&'a str> {
    let inner = text.strip_prefix("{{")?.trim_end_matches('\n').strip_suffix("}}")?;
    let inner = inner.strip_prefix('-').unwrap_or(inner);
    let inner = inner.strip_suffix('-').unwrap_or(inner);
    // `{{ a }}-{{ b }}` has the same ends, but its inside is no expression.
    env.compile_expression_owned(inner.to_owned()).is_ok().then_some(inner)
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
            value.try_iter()?.checked().map(|item| to_json_within(&item?, deeper()?, fuel)).collect()
        }
        ValueKind::Map => value
            .try_iter()?
            .map(|key| Ok((text_of(&key)?, to_json_within(&value.get_item(&key)?, deeper()?, fuel)?)))
            .collect(),
        // Only iteration gives up the error that an invalid value carries.
        ValueKind::Invalid => to_json_within(&Jinja::from(vec![value.clone()]), depth, fuel),
        ValueKind::Plain | ValueKind::Bytes => Ok(value.to_string().into()),
        _ => serde_json::to_value(value).map_err(|error| invalid(error.to_string())),
    }
}

/// How a value prints within text: `true` and not `True`, nothing for null, JSON for lists and maps.
pub fn text_of(value: &Jinja) -> Result<String, Error> {
    match value.as_str() {
        Some(text) => Ok(text.to_owned()),
        None => to_json(value).map(|value| print(&value)),
    }
}

/// See [`text_of`].
pub fn print(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// An error for a filter or function to return.
pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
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
        (ErrorKind::OutOfFuel, _) => InputError::new("the template does more work than the limit for one template")
            .help("look for a loop or a value that grows without bound"),
        (ErrorKind::InvalidOperation, Some(detail)) => InputError::new(detail),
        (kind, Some(detail)) => InputError::new(format!("{kind}: {detail}")),
        (kind, None) => InputError::new(kind.to_string()),
    }
}

/// Like [`fault`], but names what was undefined. `used` are the dotted names that `source` reads.
pub fn explain(
    error: &Error,
    source: &str,
    used: HashSet<String>,
    env: &Environment<'_>,
    context: &Jinja,
) -> InputError {
    // Arithmetic and some filters only say that they were given the wrong type.
    let about_undefined = error.detail().is_some_and(|detail| detail.contains("undefined")) && error.source().is_none();
    if error.kind() != ErrorKind::UndefinedError && !about_undefined {
        return fault(error);
    }
    let line = error.line().and_then(|line| source.lines().nth(line.saturating_sub(1))).unwrap_or(source);
    let mut suspects: Vec<&String> = used.iter().filter(|name| line.contains(name.as_str())).collect();
    let guarded = |name: &str| {
        let after = line.split_once(name).map_or("", |(_, after)| after).trim_start_matches([' ', '|']);
        ["default", "d(", "is defined", "is not defined", "is undefined"].iter().any(|guard| after.starts_with(guard))
    };
    suspects.sort_by_key(|name| (guarded(name), line.find(name.as_str()), *name));
    suspects.into_iter().find_map(|name| undefined(name, env, context)).unwrap_or_else(|| {
        InputError::new("the template uses a value that is undefined").help("check its keys, or add `| default(…)`")
    })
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
                None => error.help("define it, or add `| default(…)`"),
            });
        }
        parent = value;
        path = format!("{path}{part}.");
    }
    None
}
