//! Builds nodes from the parser's events: aliases, merge keys, tags, and the limits on all of them.
//!
//! It keeps its own stack, so depth is refused before anything recurses.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::limits::{MAP_WEIGHT, MAX_DEPTH, MAX_OBJECTS, NODE_WEIGHT, too_deep, too_many_objects};
use super::node::{Content, Node};
use crate::model::{InputError, Place};

const MAX_WEIGHT: usize = 384 << 20;
const MAX_ALIAS_WEIGHT: usize = 64 << 20;

// Parsing takes time for each value, however light. Real manifests reach `MAX_WEIGHT` at about this count.
const MAX_VALUES: usize = 2_000_000;
/// Far more than fits in an object that a server would store, and ten times the longest `List`.
const MAX_MEMBERS: usize = 500_000;

/// Ansible's two tags, and the key of the one-entry map that stands for each, as in Ansible's own JSON.
const ANSIBLE_TAGS: [(&str, &str); 2] = [("vault", VAULT_KEY), ("unsafe", UNSAFE_KEY)];
pub const VAULT_KEY: &str = "__ansible_vault";
pub const UNSAFE_KEY: &str = "__ansible_unsafe";

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Kubernetes,
    /// The last of two keys wins: published charts rely on it, and their users cannot mend them.
    Helm,
    /// Has `!vault` and `!unsafe`, and the last of two keys wins.
    Ansible,
}

pub struct Reader<'a> {
    dialect: Dialect,
    syntax_help: Option<&'a str>,
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    file: Arc<str>,
    open: Vec<Open>,
    anchors: HashMap<usize, Built>,
    documents: usize,
    values: usize,
    weight: usize,
    alias_weight: usize,
}

#[derive(Clone)]
struct Built {
    node: Node,
    weight: usize,
    /// How many levels of lists and maps it has.
    height: usize,
}

/// A list or map whose end has not been seen.
struct Open {
    built: Built,
    anchor: usize,
    /// The key to wrap it in, for its tag.
    wrapper: Option<&'static str>,
    /// The key that awaits its value.
    key: Option<Node>,
    /// The values of `<<` keys.
    merged: Vec<Node>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, file: &str) -> Self {
        let mut options = Options::default();
        options.set_emit_comments(false);
        Self {
            dialect: Dialect::Kubernetes,
            syntax_help: None,
            text,
            parser: Parser::new_from_str_with_options(text, options),
            file: file.into(),
            open: Vec::new(),
            anchors: HashMap::new(),
            documents: 0,
            values: 0,
            weight: 0,
            alias_weight: 0,
        }
    }

    pub fn dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// What to advise when the text is not valid YAML.
    pub fn syntax_help(self, help: &'a str) -> Self {
        Self { syntax_help: Some(help), ..self }
    }

    pub fn values(mut self) -> Result<Vec<(Value, Place)>, InputError> {
        let mut values = Vec::new();
        while let Some(node) = self.document()? {
            let place = node.place();
            values.push((node.into_value(), place));
        }
        Ok(values)
    }

    /// The next document that is not empty.
    pub fn document(&mut self) -> Result<Option<Node>, InputError> {
        while let Some(next) = self.parser.next_event() {
            let (event, span) = next.map_err(|error| self.syntax_error(&error))?;
            let line = span.start.line();
            let finished = self.step(event, line).map_err(|error| error.at(Place::line(&self.file, line)))?;
            if let Some(node) = finished.filter(|node| !node.is_null()) {
                self.documents += 1;
                if self.documents > MAX_OBJECTS {
                    return Err(too_many_objects().at(node.place()));
                }
                return Ok(Some(node));
            }
        }
        Ok(None)
    }

    /// Takes one event, and gives the document if that was its last.
    fn step(&mut self, event: Event<'_>, line: usize) -> Result<Option<Node>, InputError> {
        let (built, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let weight = NODE_WEIGHT + value.len();
                let wrapper = self.wrapper(tag.as_deref());
                let content = scalar(value.into_owned(), style, if wrapper.is_some() { None } else { tag.as_deref() })?;
                (self.build(content, line, weight)?.wrapped(wrapper), anchor_id)
            }
            Event::SequenceStart { anchor_id, tag, .. } => {
                let list = self.build(Content::List(Vec::new()), line, NODE_WEIGHT)?;
                return self.begin(list, anchor_id, tag.as_deref()).map(|()| None);
            }
            Event::MappingStart { anchor_id, tag, .. } => {
                let map = self.build(Content::Map(Vec::new()), line, MAP_WEIGHT)?;
                return self.begin(map, anchor_id, tag.as_deref()).map(|()| None);
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(open) => open.close(self.dialect)?,
                None => return Ok(None),
            },
            Event::Alias { anchor_id, .. } => (self.alias(anchor_id)?, 0),
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.charge(built.weight)?;
            self.anchors.insert(anchor, built.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.add(built).map(|()| None),
            None => Ok(Some(built.node)),
        }
    }

    fn build(&mut self, content: Content, line: usize, weight: usize) -> Result<Built, InputError> {
        self.charge(weight)?;
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(
                InputError::new("holds more than the limit of 2 million keys and values for one file").help("split it")
            );
        }
        Ok(Built { node: Node { file: self.file.clone(), line, content }, weight, height: 0 })
    }

    fn wrapper(&self, tag: Option<&Tag>) -> Option<&'static str> {
        if self.dialect != Dialect::Ansible {
            return None;
        }
        let tag = tag?;
        ANSIBLE_TAGS.into_iter().find(|(name, _)| *name == tag.suffix()).map(|(_, key)| key)
    }

    fn begin(&mut self, built: Built, anchor: usize, tag: Option<&Tag>) -> Result<(), InputError> {
        let wrapper = self.wrapper(tag);
        if let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema() && wrapper.is_none()) {
            return Err(unknown_tag(tag));
        }
        if self.open.len() >= MAX_DEPTH {
            return Err(too_deep());
        }
        self.open.push(Open { built: Built { height: 1, ..built }, anchor, wrapper, key: None, merged: Vec::new() });
        Ok(())
    }

    fn alias(&mut self, anchor: usize) -> Result<Built, InputError> {
        let built = self.anchors.get(&anchor).ok_or_else(|| InputError::new("an alias within its own anchor"))?;
        self.alias_weight += built.weight;
        if self.alias_weight > MAX_ALIAS_WEIGHT {
            return Err(InputError::new("YAML aliases expand past their limit of 64 MiB for one file"));
        }
        if self.open.len() + built.height > MAX_DEPTH {
            return Err(too_deep());
        }
        let built = built.clone();
        self.charge(built.weight)?;
        Ok(built)
    }

    fn charge(&mut self, weight: usize) -> Result<(), InputError> {
        self.weight += weight;
        if self.weight > MAX_WEIGHT {
            return Err(InputError::new("holds more values than fit the limit of 384 MiB of memory for one file")
                .help("split it"));
        }
        Ok(())
    }

    fn syntax_error(&self, error: &ScanError) -> InputError {
        let (cause, line) = (error.info(), error.marker().line());
        // Text pasted from a web page looks right, and the parser stumbles only a line later.
        let is_pasted =
            |text: &str| text.contains(":\u{a0}") || text.trim_start_matches([' ', '-']).starts_with('\u{a0}');
        if let Some((at, _)) = (1..=line).zip(self.text.lines()).find(|(at, text)| at + 1 >= line && is_pasted(text)) {
            let fault = InputError::new("not valid YAML: a no-break space (U+00A0) stands where a space must");
            return fault.at(Place::line(&self.file, at)).help("type the spaces of this line again");
        }
        let fault = if cause.contains("recursion limit") {
            too_deep()
        } else {
            InputError {
                help: self.syntax_help.map(str::to_owned),
                ..InputError::new(format!("not valid YAML: {cause}"))
            }
        };
        fault.at(Place::line(&self.file, line))
    }
}

impl Built {
    fn wrapped(self, wrapper: Option<&str>) -> Self {
        let Some(key) = wrapper else { return self };
        let Node { file, line, .. } = &self.node;
        let node = Node { file: file.clone(), line: *line, content: Content::Map(vec![(key.to_owned(), self.node)]) };
        Self { node, ..self }
    }
}

impl Open {
    fn add(&mut self, Built { mut node, weight, height }: Built) -> Result<(), InputError> {
        self.built.weight += weight;
        self.built.height = self.built.height.max(height + 1);
        match (&mut self.built.node.content, self.key.take()) {
            (Content::List(items), _) => items.push(node),
            (Content::Map(entries), Some(key)) => match key.content {
                Content::Plain(name) if name == "<<" => self.merged.push(node),
                Content::Plain(name) | Content::Text(name) => {
                    node.line = key.line;
                    entries.push((name, node));
                }
                _ => {
                    return Err(InputError::new("a list or map is used as a key")
                        .at(key.place())
                        .help("a value that starts with `{{` needs quotes, and only files named .j2 are templates"));
                }
            },
            _ => self.key = Some(node),
        }
        if self.built.node.items().len() + self.built.node.entries().len() > MAX_MEMBERS {
            let error = InputError::new("a list or map is longer than the limit of 500,000 entries");
            return Err(error.at(self.built.node.place()).help("no cluster would store it; check what wrote the file"));
        }
        Ok(())
    }

    fn close(mut self, dialect: Dialect) -> Result<(Built, usize), InputError> {
        if let Content::Map(entries) = &mut self.built.node.content {
            if has_repeats(entries) {
                drop_repeats(entries, dialect)?;
            }
            if !self.merged.is_empty() {
                merge(entries, self.merged)?;
            }
        }
        Ok((self.built.wrapped(self.wrapper), self.anchor))
    }
}

fn has_repeats(entries: &[(String, Node)]) -> bool {
    // Nearly every map is small, and then comparing beats hashing.
    if entries.len() <= 16 {
        return entries.iter().enumerate().any(|(at, (key, _))| entries[..at].iter().any(|(other, _)| other == key));
    }
    let mut seen = HashSet::new();
    !entries.iter().all(|(key, _)| seen.insert(key))
}

/// kubectl lets the last of two keys win, which hides a forgotten `---`. Here they must agree.
fn drop_repeats(entries: &mut Vec<(String, Node)>, dialect: Dialect) -> Result<(), InputError> {
    let mut unique = indexmap::IndexMap::<String, Node>::new();
    for (key, node) in entries.drain(..) {
        match unique.get(&key) {
            Some(first) if dialect == Dialect::Kubernetes => {
                if first.to_value() != node.to_value() {
                    return Err(InputError::new(format!("the key `{key}` is already set on line {}", first.line))
                        .at(node.place())
                        .help("remove one of them; between two objects, put a line `---`"));
                }
            }
            _ => {
                unique.insert(key, node);
            }
        }
    }
    entries.extend(unique);
    Ok(())
}

/// A map's own keys win over merged ones, and earlier merged maps over later ones.
fn merge(entries: &mut Vec<(String, Node)>, merged: Vec<Node>) -> Result<(), InputError> {
    let mut seen: HashSet<String> = entries.iter().map(|(key, _)| key.clone()).collect();
    let maps = merged.into_iter().flat_map(|node| match node.content {
        Content::List(items) => items,
        _ => vec![node],
    });
    for map in maps {
        let Content::Map(more) = map.content else {
            return Err(InputError::new("`<<` takes a map or a list of maps").at(map.place()));
        };
        entries.extend(more.into_iter().filter(|(key, _)| seen.insert(key.clone())));
    }
    Ok(())
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Result<Content, InputError> {
    let Some(tag) = tag else {
        return Ok(if matches!(style, ScalarStyle::Plain { .. }) { Content::Plain(text) } else { Content::Text(text) });
    };
    match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("str" | "timestamp" | "value") => Ok(Content::Text(text)),
        Some("null" | "bool" | "int" | "float" | "merge") => Ok(Content::Plain(text)),
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
            let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            text.map(Content::Text).ok_or_else(|| InputError::new("a !!binary value is not base64 of UTF-8 text"))
        }
        _ => Err(unknown_tag(tag)),
    }
}

fn unknown_tag(tag: &Tag) -> InputError {
    // Any other tag may be an unquoted password, so it is not repeated.
    match tag.suffix() {
        name @ ("vault" | "unsafe") => InputError::new(format!("`!{name}` is only read in an Ansible inventory")),
        _ => InputError::new("a YAML tag that fitout does not know").help("quote a value that starts with `!`"),
    }
}
