//! The filters that Ansible's users expect, and the built-in ones that need other behaviour.

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value as Jinja};
use regex::{Captures, Regex, RegexBuilder};
use serde_json::{Map, Value, json};

use super::budget::{check_bytes, check_size};
use super::value::{OMIT, from_json, invalid, text_of, to_json};
use super::{hashes, lists, query, url, version};
use crate::yaml;

pub fn add_to(env: &mut Environment<'static>) {
    env.add_filter("bool", to_bool);
    env.add_filter("string", |value: &Jinja| text_of(value));
    env.add_filter("mandatory", |value: &Jinja| to_json(value).map(|_| value.clone()));
    env.add_filter("ternary", |test: &Jinja, yes: Jinja, no: Jinja| {
        to_json(test).map(|_| if test.is_true() { yes } else { no })
    });
    env.add_filter("b64encode", |value: &Jinja| text_of(value).map(|text| BASE64_STANDARD.encode(text)));
    env.add_filter("b64decode", b64decode);
    env.add_filter("regex_escape", |value: &Jinja| text_of(value).map(|text| regex::escape(&text)));
    env.add_filter("quote", quote);
    env.add_filter("join", join);
    env.add_filter("regex_replace", regex_replace);
    env.add_filter("regex_search", regex_search);
    env.add_test("contains", |state: &mut State, whole: Jinja, part: Jinja| state.perform_test("in", &[part, whole]));
    env.add_test("search", |value: &Jinja, pattern: &str| {
        Ok::<_, Error>(compile(pattern, None)?.is_match(&text_of(value)?))
    });
    env.add_test("match", |value: &Jinja, pattern: &str| {
        Ok::<_, Error>(compile(pattern, None)?.find(&text_of(value)?).is_some_and(|found| found.start() == 0))
    });
    // Their options only choose a layout, so they are accepted and have no effect.
    for name in ["to_yaml", "to_nice_yaml"] {
        env.add_filter(name, |value: &Jinja, _: Rest<ValueOrKwargs>| {
            to_json(value).map(|value| yaml::to_string(&value))
        });
    }
    for name in ["to_json", "tojson", "to_nice_json"] {
        env.add_filter(name, |value: &Jinja, _: Rest<ValueOrKwargs>| to_json(value).map(|value| value.to_string()));
    }
    for name in ["from_yaml", "from_json"] {
        env.add_filter(name, from_yaml);
    }
    env.add_filter("combine", combine);
    env.add_filter("dict2items", dict2items);
    env.add_filter("items2dict", items2dict);
    env.add_function("dict", dict);
    env.add_filter("json_query", query::json_query);
    env.add_filter("urlsplit", url::urlsplit);
    for name in ["version", "version_compare"] {
        env.add_test(name, version::is_version);
    }
    env.add_global("omit", OMIT);
    hashes::add_to(env);
    lists::add_to(env);
}

/// The bool that a person means by this text, in any case; `None` for anything else.
pub fn read_bool(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "y" | "t" | "1" => Some(true),
        "false" | "no" | "off" | "n" | "f" | "0" => Some(false),
        _ => None,
    }
}

/// Ansible takes `ture` for false. That would skip a component in silence, so here it is an error.
fn to_bool(value: &Jinja) -> Result<bool, Error> {
    let text = text_of(value)?;
    read_bool(&text).or(text.is_empty().then_some(false)).ok_or_else(|| invalid("`bool` takes true, false, yes or no"))
}

/// The engine's own passes over what is undefined, and prints `True` and `None`.
fn join(state: &State, items: &Jinja, separator: Option<&str>) -> Result<String, Error> {
    if items.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    let separator = separator.unwrap_or_default();
    let text = |item: Result<Jinja, Error>| {
        let text = text_of(&item?)?;
        state.consume_fuel(1 + (text.len() + separator.len()) as u64 / 64).map(|()| text)
    };
    Ok(items.try_iter()?.checked().map(text).collect::<Result<Vec<_>, Error>>()?.join(separator))
}

/// One word to a POSIX shell, spelt as Python's `shlex.quote` spells it.
fn quote(value: &Jinja) -> Result<String, Error> {
    let text = text_of(value)?;
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
    Ok(if is_plain { text } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)) })
}

fn b64decode(value: &Jinja) -> Result<String, Error> {
    let bytes = BASE64_STANDARD.decode(text_of(value)?.split_whitespace().collect::<String>()).ok();
    bytes
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .ok_or_else(|| invalid("`b64decode` takes base64 of UTF-8 text"))
}

fn compile(pattern: &str, options: Option<&Kwargs>) -> Result<Regex, Error> {
    let mut builder = RegexBuilder::new(pattern);
    if let Some(options) = options {
        builder.case_insensitive(options.get::<Option<bool>>("ignorecase")?.unwrap_or(false));
        builder.multi_line(options.get::<Option<bool>>("multiline")?.unwrap_or(false));
        options.assert_all_used()?;
    }
    builder.build().map_err(|error| invalid(format!("not a regular expression: {error}")))
}

fn regex_replace(value: &Jinja, pattern: &str, replacement: Option<&str>, options: Kwargs) -> Result<String, Error> {
    let replacement = from_python(replacement.unwrap_or_default());
    let text = text_of(value)?;
    let mut replaced = String::new();
    let mut copied = 0;
    for found in compile(pattern, Some(&options))?.captures_iter(&text) {
        replaced += &text[copied..found.get_match().start()];
        replaced += &expand_groups(&found, &replacement)?;
        copied = found.get_match().end();
        check_bytes(replaced.len())?;
    }
    Ok(replaced + &text[copied..])
}

/// The result can be the product of the match and the replacement, so it is reckoned first.
fn expand_groups(found: &Captures, replacement: &str) -> Result<String, Error> {
    check_bytes(replacement.matches("${").count().saturating_mul(found.get_match().len()))?;
    let mut expanded = String::new();
    found.expand(replacement, &mut expanded);
    Ok(expanded)
}

/// Turns Python's `\1` and `\g<name>` into the regex crate's `${1}`. Jinja has already made the
/// literal `'\1'` into U+0001.
fn from_python(replacement: &str) -> String {
    let mut out = String::new();
    let mut chars = replacement.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '$' => out.push_str("$$"),
            '\u{1}'..='\u{7}' => out.push_str(&format!("${{{}}}", c as u32)),
            '\\' => match chars.next() {
                Some(digit @ '0'..='9') => out.push_str(&format!("${{{digit}}}")),
                Some('g') if chars.next_if_eq(&'<').is_some() => {
                    let name: String = chars.by_ref().take_while(|c| *c != '>').collect();
                    out.push_str(&format!("${{{name}}}"));
                }
                Some('n') => out.push('\n'),
                Some('\\') | None => out.push('\\'),
                Some('$') => out.push_str("\\$$"),
                Some(other) => out.extend(['\\', other]),
            },
            other => out.push(other),
        }
    }
    out
}

/// The first match, or the list of the groups asked for as `'\\1'`; none if there is no match.
fn regex_search(value: &Jinja, pattern: &str, group: Option<&str>, options: Kwargs) -> Result<Jinja, Error> {
    let text = text_of(value)?;
    let Some(found) = compile(pattern, Some(&options))?.captures(&text) else { return Ok(Jinja::from(())) };
    let part = expand_groups(&found, &group.map_or("${0}".to_owned(), from_python))?;
    Ok(if group.is_some() { Jinja::from(vec![part]) } else { Jinja::from(part) })
}

fn from_yaml(value: &Jinja) -> Result<Jinja, Error> {
    let parsed = match value.as_str() {
        Some(text) => yaml::parse(text).map_err(|error| invalid(format!("`from_yaml`: {error}")))?,
        None => to_json(value)?,
    };
    Ok(from_json(&parsed))
}

fn combine(first: &Jinja, others: Rest<ValueOrKwargs>) -> Result<Jinja, Error> {
    let others = others.into_values();
    let (others, options): (&[Jinja], Kwargs) = minijinja::value::from_args(&others)?;
    let recursive = options.get::<Option<bool>>("recursive")?.unwrap_or(false);
    options.assert_all_used()?;
    let mut combined = Map::new();
    for map in std::iter::once(first).chain(others) {
        merge(&mut combined, map_of(map, "combine")?, recursive);
    }
    Ok(from_json(&combined.into()))
}

fn merge(into: &mut Map<String, Value>, from: Map<String, Value>, recursive: bool) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(Value::Object(old)), Value::Object(new)) if recursive => merge(old, new, true),
            (_, value) => {
                into.insert(key, value);
            }
        }
    }
}

fn dict2items(map: &Jinja) -> Result<Jinja, Error> {
    let items = map_of(map, "dict2items")?.into_iter().map(|(key, value)| json!({"key": key, "value": value}));
    Ok(from_json(&items.collect()))
}

fn items2dict(items: &Jinja) -> Result<Jinja, Error> {
    check_size(std::slice::from_ref(items))?;
    let (items,): (Vec<Jinja>,) = minijinja::value::from_args(std::slice::from_ref(items))?;
    let pair = |item: &Jinja| Ok((text_of(&item.get_attr("key")?)?, to_json(&item.get_attr("value")?)?));
    Ok(from_json(&items.iter().map(pair).collect::<Result<Value, Error>>()?))
}

/// Like Python's, it takes a list of pairs too.
fn dict(first: Option<Jinja>, more: Kwargs) -> Result<Jinja, Error> {
    check_size(first.as_slice())?;
    let pair = |pair: Jinja| Ok((text_of(&pair.get_item_by_index(0)?)?, to_json(&pair.get_item_by_index(1)?)?));
    let first = match first {
        Some(pairs) if matches!(pairs.kind(), ValueKind::Seq | ValueKind::Iterable) => {
            Some(from_json(&pairs.try_iter()?.map(pair).collect::<Result<Value, Error>>()?))
        }
        other => other,
    };
    minijinja::functions::dict(first, more)
}

fn map_of(value: &Jinja, filter: &str) -> Result<Map<String, Value>, Error> {
    match to_json(value)? {
        Value::Object(map) => Ok(map),
        _ => Err(invalid(format!("`{filter}` takes maps"))),
    }
}
