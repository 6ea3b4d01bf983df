//! A YAML file of groups or variables. Its scalars are read as Ansible does, to which `y`, `n` and `1e3` are text.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Number, Value};

use super::raw::{Entry, Raw};
use crate::model::InputError;
use crate::yaml::{Content, Dialect, Node, UNSAFE_KEY, VAULT_KEY};

/// The file's one document, which must be a map or empty. `vaulted` says that the file was encrypted.
pub fn parse(text: &str, file: &str, vaulted: bool) -> Result<IndexMap<String, Entry>, InputError> {
    let Entry { value, place, .. } =
        entry(&Node::parse_as(Dialect::Ansible, text, file)?, vaulted, Texts::AreTemplates);
    match value {
        Raw::Map(map) => Ok(map),
        Raw::Final(Value::Null) => Ok(IndexMap::new()),
        _ => Err(InputError::new("expected a YAML map").at(place).help("write each line as name: value")),
    }
}

#[derive(Clone, Copy)]
enum Texts {
    AreTemplates,
    /// Under `!unsafe`.
    AreLiteral,
}

fn entry(node: &Node, vaulted: bool, texts: Texts) -> Entry {
    let text = |text: &str| match texts {
        Texts::AreTemplates => Raw::Template(text.to_owned()),
        Texts::AreLiteral => Raw::Final(text.into()),
    };
    let value = match &node.content {
        Content::Plain(written) => plain(written).map_or_else(|| text(written), Raw::Final),
        Content::Text(written) => text(written),
        Content::List(items) => Raw::List(items.iter().map(|item| entry(item, vaulted, texts).value).collect()),
        Content::Map(entries) => match &entries[..] {
            [(key, inner)] if key == VAULT_KEY => Raw::Vault(inner.text().unwrap_or_default().to_owned()),
            [(key, inner)] if key == UNSAFE_KEY => entry(inner, vaulted, Texts::AreLiteral).value,
            _ => Raw::Map(entries.iter().map(|(key, item)| (key.clone(), entry(item, vaulted, texts))).collect()),
        },
    };
    Entry { value, place: node.place(), vaulted }
}

/// What an unquoted scalar is in YAML 1.1, if not text. Dates and base-60 numbers stay text.
fn plain(text: &str) -> Option<Value> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let integers = "0b(?<binary>[01_]+)|0x(?<hex>[0-9a-fA-F_]+)|0(?<octal>[0-7_]+)|(?<decimal>0|[1-9][0-9_]*)";
        let floats = r"(?:[-+]?[0-9][0-9_]*\.|\.[0-9])[0-9_]*(?:[eE][-+][0-9]+)?";
        Regex::new(&format!("^(?:[-+]?(?:{integers})|{floats})$")).expect("a fixed pattern")
    });
    match text {
        "" | "~" | "null" | "Null" | "NULL" => return Some(Value::Null),
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => return Some(true.into()),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => return Some(false.into()),
        _ => {}
    }
    let parts = NUMBER.captures(text)?;
    let radixes = [("binary", 2), ("hex", 16), ("octal", 8), ("decimal", 10)];
    let number = match radixes.into_iter().find_map(|(name, radix)| Some((parts.name(name)?, radix))) {
        Some((digits, radix)) => {
            let size = i128::from_str_radix(&digits.as_str().replace('_', ""), radix).ok()?;
            Number::from_i128(if text.starts_with('-') { -size } else { size })
        }
        None => Number::from_f64(text.replace('_', "").parse().ok()?),
    };
    number.map(Value::Number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Place;

    #[test]
    fn faults_give_the_line_and_cause_but_no_value() {
        let cases = [
            ("a: 1\nb: !hunter2", 2, "YAML tag"),
            ("a: 1\nb: *hunter2", 2, "not valid YAML"),
            ("a: 1\nb: hunter2: x", 2, "not valid YAML"),
            ("a: {{ hunter2 }}", 1, "used as a key"),
            ("password=hunter2", 1, "expected a YAML map"),
            ("a: 1\n---\nb: hunter2", 3, "second YAML document"),
        ];
        for (text, line, cause) in cases {
            let error = parse(text, "all.yml", false).err().unwrap();
            assert!(error.message.contains(cause), "{error}");
            assert_eq!(error.place, Some(Place::line("all.yml", line)), "{error}");
            assert!(!format!("{error:?}").contains("hunter2"), "{error}");
        }
    }
}
