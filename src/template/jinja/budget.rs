//! Keeps a template from taking all the time or memory there is.
//!
//! The engine charges fuel for each step, and for each value once it exists. That is too late where one step makes
//! far more than it is given: a width in a format, text split at every byte, or a list that holds one long text many
//! times over and is then printed. So each such filter and method has its result reckoned before it runs.
//!
//! The engine offers no hook on `~`, so a list that is joined to text with it is charged only afterwards.

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value as Jinja};

use crate::model::InputError;
use crate::yaml;

/// The work that one template or expression may do: enough for a loop that makes 50,000 objects.
pub const FUEL: u64 = 5_000_000;

/// The most that one step may make.
const MAX_BYTES: usize = yaml::MAX_FILE_BYTES;

/// About what an item of a list or map takes, besides its text.
const ITEM_BYTES: usize = 32;

/// The engine's filters that print their arguments or cut them up.
const TEXT_FILTERS: [&str; 14] = [
    "capitalize",
    "e",
    "escape",
    "format",
    "indent",
    "lines",
    "lower",
    "pprint",
    "replace",
    "safe",
    "split",
    "title",
    "trim",
    "upper",
];

pub fn impose_on(env: &mut Environment<'static>) {
    env.set_fuel(Some(FUEL));
    for name in TEXT_FILTERS {
        env.add_filter(name, move |state: &State, arguments: Rest<ValueOrKwargs>| {
            let arguments = arguments.into_values();
            check_call(name, &arguments)?;
            // The engine's own filter can be reached only through an environment that still has it.
            let mut plain = Environment::new();
            plain.set_debug(false);
            plain.set_fuel(state.fuel_levels().map(|(_, remaining)| remaining));
            plain.set_undefined_behavior(state.undefined_behavior());
            plain.empty_state().apply_filter(name, &arguments)
        });
    }
    env.add_function("debug", |state: &State, arguments: Rest<Jinja>| {
        check_size(&arguments).map(|()| minijinja::functions::debug(state, arguments))
    });
    env.set_unknown_method_callback(|state, receiver, method, arguments| {
        if receiver.kind() == ValueKind::String {
            check_call(method, &[std::slice::from_ref(receiver), arguments].concat())?;
        }
        minijinja_contrib::pycompat::unknown_method_callback(state, receiver, method, arguments)
    });
}

/// Refuses a result of this size.
pub fn check_bytes(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_BYTES {
        return Err(ErrorKind::OutOfFuel.into());
    }
    Ok(())
}

/// Refuses values that are too large to write out.
pub fn check_size(values: &[Jinja]) -> Result<(), Error> {
    values.iter().try_for_each(|value| check_bytes(size(value)))
}

/// `arguments` start with the value that the filter or method is applied to.
fn check_call(name: &str, arguments: &[Jinja]) -> Result<(), Error> {
    check_size(arguments)?;
    let Some((text, rest)) = arguments.split_first() else { return Ok(()) };
    let Some(text) = text.as_str() else { return Ok(()) };
    match (name, rest.first().and_then(Jinja::as_str)) {
        ("format", _) => check_bytes(formatted_size(text, rest)),
        ("split", Some(separator)) => check_pieces(text.split(separator)),
        ("split", None) => check_pieces(text.split_whitespace()),
        ("lines" | "splitlines", _) => check_pieces(text.lines()),
        _ => Ok(()),
    }
}

fn check_pieces<'a>(pieces: impl Iterator<Item = &'a str>) -> Result<(), Error> {
    check_bytes(pieces.take(MAX_BYTES / ITEM_BYTES + 1).count() * ITEM_BYTES)
}

/// An upper bound for both `%s` and `{}`: each field may take the largest argument. The engine checks the widths of
/// the first style itself.
fn formatted_size(format: &str, arguments: &[Jinja]) -> usize {
    let largest = arguments.iter().map(size).max().unwrap_or(0);
    let mut bytes = format.matches(['{', '%']).count().saturating_mul(largest);
    for (field, _) in format.split('{').skip(1).filter_map(|rest| rest.split_once('}')) {
        let Some((_, specification)) = field.split_once(':') else { continue };
        let widths = specification.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        bytes = widths.fold(bytes, usize::saturating_add);
    }
    bytes
}

/// The bytes of a value with nothing shared. It stops counting past the limit.
fn size(value: &Jinja) -> usize {
    let mut bytes = 0;
    let mut pending = vec![value.clone()];
    while let Some(value) = pending.pop() {
        bytes += value.as_str().map_or(0, str::len);
        if value.as_object().is_some() {
            for item in value.try_iter().into_iter().flatten() {
                bytes += ITEM_BYTES;
                if bytes > MAX_BYTES {
                    return bytes;
                }
                if value.kind() == ValueKind::Map {
                    pending.extend(value.get_item(&item));
                }
                pending.push(item);
            }
        }
    }
    bytes
}

/// The engine recurses over a chain such as `1 + 1 + …` with no limit of its own.
pub fn check_length(expression: &str) -> Result<(), InputError> {
    if expression.len() > 32 << 10 {
        return Err(
            InputError::new("an expression is longer than the limit of 32 KiB").help("move its data to a variable")
        );
    }
    Ok(())
}

/// Refuses a template with a tag that is too long to compile safely.
pub fn check_tags(source: &str) -> Result<(), InputError> {
    [("{{", "}}"), ("{%", "%}")].into_iter().try_for_each(|(open, close)| {
        source.split(open).skip(1).filter_map(|rest| rest.split_once(close)).try_for_each(|(tag, _)| check_length(tag))
    })
}
