//! Renders a `.j2` manifest so that a value never becomes syntax.
//!
//! The formatter prints each value's real text, and notes the value while it does. Macros and
//! `set` blocks therefore capture real text. Only what reaches the final output passes through
//! [`Skeleton`], which writes a placeholder in the value's stead. The YAML parser sees the
//! author's text and placeholders, and these are filled in afterwards.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;
use std::sync::LazyLock;

use minijinja::{Environment, Error, Output, State, Value as Jinja};
use regex::Regex;
use serde_json::Value;

use super::jinja;
use crate::model::{InputError, Place};
use crate::yaml::{self, Content, Node, Reader};

// Private-use characters, which YAML allows anywhere and gives no meaning.
const OPEN: char = '\u{E000}';
const CLOSE: char = '\u{E001}';

/// Kubernetes wants text in these maps, so a number or bool that a template puts there becomes text.
const TEXT_MAPS: [&str; 4] = ["labels", "annotations", "nodeSelector", "matchLabels"];

/// Half of what a file may weigh, since each value is held twice while it is filled in.
const MAX_WEIGHT: usize = 192 << 20;

const VALUES_ARE_NOT_SYNTAX: &str = "a value is never read as YAML: for a map or list, write `key: {{ x }}`";

thread_local! {
    /// The value that the formatter is writing at this moment.
    static WRITING: RefCell<Option<Value>> = const { RefCell::new(None) };
}

pub fn format(out: &mut Output, _: &mut State, value: &Jinja) -> Result<(), Error> {
    let value = jinja::to_json(value)?;
    let text = jinja::print(&value);
    WRITING.set(Some(value));
    let written = out.write_str(&text);
    WRITING.take();
    Ok(written?)
}

/// Jinja would print it, and after a `{% set %}` on the first line it is no longer first.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{FEFF}').unwrap_or(text)
}

/// The files that a template includes by a fixed name.
pub fn includes_in(source: &str) -> impl Iterator<Item = &str> {
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\{%[-+]?\s*(?:include|import|from|extends)\s*['"]([^'"]+)['"]"#).expect("the pattern is valid")
    });
    INCLUDE.captures_iter(source).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The names that a template reads and does not set, less the engine's own functions.
pub fn variables_in(source: &str, file: &str) -> Result<BTreeSet<String>, InputError> {
    jinja::check_tags(source).map_err(|error| error.at(Place::file(file)))?;
    let env = jinja::environment();
    let template = env.template_from_str(source);
    let template =
        template.map_err(|error| jinja::fault(&error).at(Place { file: file.into(), line: error.line() }))?;
    // `namespace` is one of those functions, but far more often a variable.
    let is_function = |name: &str| name != "namespace" && env.globals().any(|(global, _)| global == name);
    Ok(template.undeclared_variables(false).into_iter().filter(|name| !is_function(name)).collect())
}

/// The documents of a template, each with its place in the template.
pub fn render(
    env: &Environment<'static>,
    context: &Jinja,
    source: &str,
    file: &str,
) -> Result<Vec<(Value, Place)>, InputError> {
    let source = without_bom(source);
    jinja::check_tags(source).map_err(|error| error.at(Place::file(file)))?;
    let place = |error: &Error| Place { file: error.name().unwrap_or(file).to_owned(), line: error.line() };
    let template = env.template_from_named_str(file, source).map_err(|error| jinja::fault(&error).at(place(&error)))?;
    let mut skeleton = Skeleton::new(source);
    if let Err(error) = template.render_captured_to(context, &mut skeleton) {
        let fault = if skeleton.is_too_large() {
            InputError::new("the template's output is larger than the limit of 64 MiB, or 192 MiB in memory")
        } else {
            jinja::explain(&error, source, template.undeclared_variables(true), env, context).into()
        };
        return Err(fault.at(place(&error)));
    }
    skeleton
        .documents(file)
        .map_err(|error| InputError { place: error.place.map(|place| skeleton.origin(place)), ..error })
}

/// A template's output, with a placeholder for each value.
struct Skeleton<'a> {
    source: &'a str,
    /// The offset of each newline in `source`.
    newlines: Vec<usize>,
    text: Vec<u8>,
    /// For each line of `text`, the line of `source` that it came from.
    origins: Vec<usize>,
    values: Vec<Value>,
    /// Of the output with its values.
    size: usize,
    /// Of the values, in memory.
    weight: usize,
}

impl io::Write for Skeleton<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    /// Called once for each value, even an empty one.
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.size += bytes.len();
        if self.is_too_large() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        match WRITING.take() {
            Some(value) => {
                write!(self.text, "{OPEN}{}{CLOSE}", self.values.len())?;
                self.weight += yaml::weight(&value);
                self.values.push(value);
            }
            None => self.write_source(bytes),
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<'a> Skeleton<'a> {
    fn new(source: &'a str) -> Self {
        let newlines = source.match_indices('\n').map(|(at, _)| at).collect();
        Self { source, newlines, text: Vec::new(), origins: vec![1], values: Vec::new(), size: 0, weight: 0 }
    }

    fn is_too_large(&self) -> bool {
        self.size > yaml::MAX_FILE_BYTES || self.weight > MAX_WEIGHT
    }

    fn write_source(&mut self, bytes: &[u8]) {
        // The engine hands over slices of the source itself, so the address tells the line. An
        // included file's text lies elsewhere, and counts as the line that was reached.
        let offset = bytes.as_ptr().addr().wrapping_sub(self.source.as_ptr().addr());
        let own = offset < self.source.len();
        let mut line = self.origins.pop().unwrap_or(1);
        if own {
            line = 1 + self.newlines.partition_point(|at| *at < offset);
        }
        self.origins.push(line);
        for _ in bytes.iter().filter(|byte| **byte == b'\n') {
            line += usize::from(own);
            self.origins.push(line);
        }
        self.text.extend_from_slice(bytes);
    }

    fn origin(&self, place: Place) -> Place {
        let line = place.line.and_then(|line| self.origins.get(line.saturating_sub(1)).or(self.origins.last()));
        Place { line: line.copied(), ..place }
    }

    fn documents(&self, file: &str) -> Result<Vec<(Value, Place)>, InputError> {
        let text = String::from_utf8_lossy(&self.text);
        let mut reader = Reader::new(&text, file).syntax_help(VALUES_ARE_NOT_SYNTAX);
        let mut documents = Vec::new();
        while let Some(node) = reader.document()? {
            let place = node.place();
            let value = self.fill(node, Position::Other);
            if depth(&value) > yaml::MAX_DEPTH {
                return Err(yaml::too_deep().at(place));
            }
            if !value.is_null() {
                documents.push((value, self.origin(place)));
            }
        }
        Ok(documents)
    }

    fn fill(&self, node: Node, position: Position) -> Value {
        match node.content {
            Content::Plain(ref text) if !text.contains(OPEN) => node.into_value(),
            Content::Plain(text) => match self.whole(&text) {
                Some(value) => position.fit(value.clone()),
                None => self.fill_text(text).into(),
            },
            Content::Text(text) => self.fill_text(text).into(),
            Content::List(items) => {
                let given = items.into_iter().filter(|item| !self.is_omitted(item));
                given.map(|item| self.fill(item, Position::Other)).collect()
            }
            Content::Map(entries) => {
                let entry = |(key, node): (String, Node)| {
                    let value = self.fill(node, position.below(&key));
                    (self.fill_text(key), value)
                };
                entries.into_iter().filter(|(_, node)| !self.is_omitted(node)).map(entry).collect()
            }
        }
    }

    /// With quotes or without, as in Ansible.
    fn is_omitted(&self, node: &Node) -> bool {
        let (Content::Plain(text) | Content::Text(text)) = &node.content else { return false };
        self.whole(text).is_some_and(jinja::is_omitted)
    }

    fn whole(&self, text: &str) -> Option<&Value> {
        self.values.get(text.strip_prefix(OPEN)?.strip_suffix(CLOSE)?.parse::<usize>().ok()?)
    }

    /// In one pass, so that a value which looks like a placeholder stays as it is.
    fn fill_text(&self, text: String) -> String {
        if !text.contains(OPEN) {
            return text;
        }
        let mut filled = String::new();
        for piece in text.split_inclusive(CLOSE) {
            let (before, placeholder) = piece.split_at(piece.rfind(OPEN).unwrap_or(piece.len()));
            filled.push_str(before);
            filled.push_str(&self.whole(placeholder).map_or_else(|| placeholder.to_owned(), jinja::print));
        }
        filled
    }
}

/// Where a value lands, as far as [`TEXT_MAPS`] are concerned.
#[derive(Clone, Copy)]
enum Position {
    TextMap,
    InTextMap,
    Other,
}

impl Position {
    fn below(self, key: &str) -> Self {
        match self {
            Self::TextMap => Self::InTextMap,
            _ if TEXT_MAPS.contains(&key) => Self::TextMap,
            _ => Self::Other,
        }
    }

    fn fit(self, value: Value) -> Value {
        match (self, value) {
            (Self::InTextMap, value @ (Value::Bool(_) | Value::Number(_))) => value.to_string().into(),
            (Self::TextMap, Value::Object(map)) => {
                map.into_iter().map(|(key, value)| (key, Self::InTextMap.fit(value))).collect()
            }
            (_, value) => value,
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
