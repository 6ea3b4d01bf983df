//! YAML as Ansible reads it, which is not as kubectl does: it has `!vault` and `!unsafe`, a repeated key wins,
//! and `y`, `n` and `1e3` are text. Every key keeps its line.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Number, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::raw::{Entry, Raw};
use crate::model::{InputError, Place};

const MAX_DEPTH: usize = 200;
/// Roughly the bytes of memory that a document may take once its aliases are expanded.
const MAX_WEIGHT: usize = 128 << 20;
const NODE_WEIGHT: usize = 256;

/// The file's one document, which must be a map or empty. `vaulted` says that the file was encrypted.
pub fn parse(text: &str, file: &str, vaulted: bool) -> Result<IndexMap<String, Entry>, InputError> {
    let events = Parser::new_from_str(text);
    let mut reader = Reader { events, place: Place::file(file), vaulted, anchors: HashMap::new(), weight: 0 };
    reader.document().map_err(|error| error.at(reader.place))
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    /// Where the last event began.
    place: Place,
    vaulted: bool,
    anchors: HashMap<usize, (Raw, usize)>,
    weight: usize,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Result<IndexMap<String, Entry>, InputError> {
        let mut document = None;
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(document.unwrap_or_default()),
                Event::DocumentStart { .. } => {
                    let event = self.next()?;
                    let start = self.place.clone();
                    match self.node(event, 0, false)? {
                        Raw::Final(Value::Null) => {}
                        _ if document.is_some() => {
                            return Err(InputError::new("Ansible reads only one YAML document a file").at(start));
                        }
                        Raw::Map(map) => document = Some(map),
                        _ => {
                            let error = InputError::new("expected a YAML map").help("write each line as name: value");
                            return Err(error.at(start));
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, InputError> {
        loop {
            match self.events.next().ok_or_else(|| InputError::new("the YAML ends too early"))? {
                Ok((event, span)) => {
                    self.place.line = Some(span.start.line());
                    if is_structure(&event) {
                        return Ok(event);
                    }
                }
                Err(error) => {
                    self.place.line = Some(error.marker().line());
                    return Err(InputError::new(format!("invalid YAML: {}", error.info())));
                }
            }
        }
    }

    /// `literal` holds under `!unsafe`.
    fn node(&mut self, event: Event<'a>, depth: usize, literal: bool) -> Result<Raw, InputError> {
        let is_literal = |tag: Option<&Tag>| literal || tag.is_some_and(|tag| tag.suffix() == "unsafe");
        let before = self.weight;
        self.spend(NODE_WEIGHT, depth)?;
        let (raw, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.spend(value.len(), depth)?;
                let raw = match scalar(&value, style, tag.as_deref())? {
                    Raw::Template(text) if literal => Raw::Final(text.into()),
                    other => other,
                };
                (raw, anchor_id)
            }
            Event::SequenceStart { anchor_id, tag, .. } => (self.list(depth, is_literal(tag.as_deref()))?, anchor_id),
            Event::MappingStart { anchor_id, tag, .. } => (self.map(depth, is_literal(tag.as_deref()))?, anchor_id),
            Event::Alias { anchor_id, .. } => {
                let anchored = self.anchors.get(&anchor_id).cloned();
                let (raw, weight) = anchored.ok_or_else(|| InputError::new("a YAML alias is inside its own anchor"))?;
                self.spend(weight, depth + height(&raw))?;
                (raw, 0)
            }
            _ => return Err(InputError::new("invalid YAML: expected a value")),
        };
        if anchor != 0 {
            let weight = self.weight - before;
            self.spend(weight, depth)?;
            self.anchors.insert(anchor, (raw.clone(), weight));
        }
        Ok(raw)
    }

    fn spend(&mut self, weight: usize, depth: usize) -> Result<(), InputError> {
        self.weight += weight;
        if depth > MAX_DEPTH {
            return Err(InputError::new(format!("the YAML is nested past the limit of {MAX_DEPTH} levels")));
        }
        if self.weight > MAX_WEIGHT {
            let limit = MAX_WEIGHT >> 20;
            return Err(InputError::new(format!("the YAML and its aliases expand past the limit of {limit} MiB")));
        }
        Ok(())
    }

    fn list(&mut self, depth: usize, literal: bool) -> Result<Raw, InputError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(Raw::List(items)),
                event => items.push(self.node(event, depth + 1, literal)?),
            }
        }
    }

    fn map(&mut self, depth: usize, literal: bool) -> Result<Raw, InputError> {
        let mut map = IndexMap::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd { .. } => return Ok(Raw::Map(map)),
                Event::Scalar { value, .. } => value.into_owned(),
                _ => {
                    return Err(InputError::new("a YAML key must be plain text")
                        .help("quote a value that starts with {{, as in name: \"{{ other }}\""));
                }
            };
            self.spend(key.len(), depth)?;
            let place = self.place.clone();
            let event = self.next()?;
            let value = self.node(event, depth + 1, literal)?;
            if key == "<<" {
                merge(&mut map, value)?;
            } else {
                map.insert(key, Entry { value, place, vaulted: self.vaulted });
            }
        }
    }
}

/// False for comments and the like, which the parser reports or not according to its features.
fn is_structure(event: &Event) -> bool {
    use Event::*;
    matches!(event, StreamEnd { .. } | DocumentStart { .. } | Scalar { .. } | Alias { .. })
        || matches!(event, SequenceStart { .. } | SequenceEnd { .. } | MappingStart { .. } | MappingEnd { .. })
}

fn height(raw: &Raw) -> usize {
    match raw {
        Raw::List(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Raw::Map(map) => 1 + map.values().map(|entry| height(&entry.value)).max().unwrap_or(0),
        _ => 0,
    }
}

fn merge(into: &mut IndexMap<String, Entry>, from: Raw) -> Result<(), InputError> {
    match from {
        Raw::List(maps) => maps.into_iter().try_for_each(|map| merge(into, map)),
        Raw::Map(map) => {
            for (key, entry) in map {
                into.entry(key).or_insert(entry);
            }
            Ok(())
        }
        _ => Err(InputError::new("`<<` takes a map or a list of maps")),
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Raw, InputError> {
    let typed = match tag.map(Tag::suffix) {
        Some("vault" | "vault-encrypted") => return Ok(Raw::Vault(text.to_owned())),
        Some("unsafe") => return Ok(Raw::Final(text.into())),
        Some("int" | "float" | "bool" | "null") => plain(text),
        Some("str") => None,
        // The tag is not named: it may be an unquoted password that starts with `!`.
        Some(_) => return Err(InputError::new("unknown YAML tag").help("quote a value that starts with `!`")),
        None if matches!(style, ScalarStyle::Plain { .. }) => plain(text),
        None => None,
    };
    Ok(typed.map_or_else(|| Raw::Template(text.to_owned()), Raw::Final))
}

/// What an unquoted scalar is in YAML 1.1, if not text. Dates and base-60 numbers stay text.
fn plain(text: &str) -> Option<Value> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let integers = "0b(?<binary>[01_]+)|0x(?<hex>[0-9a-fA-F_]+)|0(?<octal>[0-7_]+)|(?<decimal>0|[1-9][0-9_]*)";
        Regex::new(&format!(r"^[-+]?(?:{integers}|(?:[0-9][0-9_]*\.|\.[0-9])[0-9_]*(?:[eE][-+][0-9]+)?)$"))
            .expect("a fixed pattern")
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

    #[test]
    fn faults_give_the_line_and_cause_but_no_value() {
        let bomb = (1..40)
            .fold("a0: &a0 [x, x]\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1));
        let tower = (1..300).fold("a0: &a0 []\n".to_owned(), |text, n| format!("{text}a{n}: &a{n} [*a{}]\n", n - 1));
        let cases = [
            ("a: 1\nb: !hunter2", 2, "unknown YAML tag"),
            ("a: 1\nb: *hunter2", 2, "invalid YAML"),
            ("a: 1\nb: hunter2: x", 2, "invalid YAML"),
            ("a: {{ hunter2 }}", 1, "key must be plain text"),
            ("password=hunter2", 1, "expected a YAML map"),
            ("a: 1\n---\nb: hunter2", 3, "one YAML document"),
            ("a: &a [*a]", 1, "own anchor"),
            (&bomb, 16, "limit of 128 MiB"),
            (&tower, 200, "limit of 200 levels"),
        ];
        for (text, line, cause) in cases {
            let error = parse(text, "all.yml", false).err().unwrap();
            assert!(error.message.contains(cause), "{error}");
            assert_eq!(error.place, Some(Place::line("all.yml", line)), "{error}");
            assert!(!format!("{error:?}").contains("hunter2"), "{error}");
        }
    }
}
