//! `$file`, `$env`, `$secret`, `$sops` and `$template`: values that stand for others.
//!
//! They are resolved only for the selected components. Until a reference has been read, no mask knows its value,
//! so an error about one that is mistyped quotes nothing that could be part of a secret.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use minijinja::Value as Jinja;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::dotted::split;
use super::sops::decrypt;
use super::supplier::{self, CLUSTER, GENERATE, OUTPUT, SHARED_NAME, Supplier, TEMPLATE};
use crate::model::{InputError, Memo};
use crate::template::scope::{Names, Scope};
use crate::template::{jinja, manifest};
use crate::yaml::{self, Content, Node};

const REFERENCES: [&str; 8] = ["$file", "$env", "$secret", "$sops", TEMPLATE, OUTPUT, CLUSTER, GENERATE];

/// How many shared variables may wait on each other. Each takes stack.
const MAX_CHAIN: usize = 20;

/// Stands for any of them in the JSON Schema.
pub struct Reference;

impl JsonSchema for Reference {
    fn schema_name() -> Cow<'static, str> {
        "Reference".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "additionalProperties": false,
            "oneOf": REFERENCES.map(|kind| serde_json::json!({"required": [kind]})),
            "properties": {
                "$file": {"type": "string", "description": "The text of this file."},
                "$env": {"type": "string", "description": "The text of this environment variable."},
                "$secret": {"description": "This value, masked wherever it lands."},
                "$sops": {"type": "string", "description": "This file, decrypted by sops. It is secret."},
                "$template": {"type": "string", "description": "Jinja that sees the shared vars, cluster and outputs."},
                "$output": {"type": "string", "description": "An output of another component, as COMPONENT.NAME."},
                "$cluster": {
                    "type": "object",
                    "description": "One field of a live object.",
                    "required": ["apiVersion", "kind", "name", "path"],
                    "propertyNames": {"enum": ["apiVersion", "kind", "name", "namespace", "path"]},
                },
                "$generate": {
                    "type": ["object", "null"],
                    "description": "A secret that is made once and kept.",
                    "propertyNames": {"enum": ["length", "alphabet", "name"]},
                },
                "key": {"type": "string", "description": "With $sops, one value of the file, such as a.b."},
            },
        })
    }
}

pub(super) fn is_reference(node: &Node) -> bool {
    node.entries().iter().any(|(key, _)| REFERENCES.contains(&key.as_str()))
}

/// Replaces references by their values, and remembers which values are secret.
#[derive(Default)]
pub struct Resolver<'a> {
    pub secrets: BTreeSet<String>,
    decrypted: HashMap<PathBuf, Value>,
    memo: Memo,
    /// Each is resolved when a template first reads it, so a component needs no key to the secrets of others.
    shared: Option<Node>,
    /// What templates see: the names that were given, and the shared variables that have been resolved.
    names: BTreeMap<String, Jinja>,
    /// The shared variables that are being resolved, outermost first.
    waiting: Vec<String>,
    supplier: Option<&'a dyn Supplier>,
}

impl<'a> Resolver<'a> {
    /// One whose templates see the `shared` variables and `names`, such as `cluster`.
    pub fn new(shared: Option<Node>, names: BTreeMap<String, Jinja>, supplier: &'a dyn Supplier) -> Self {
        Self { shared, names, supplier: Some(supplier), ..Self::default() }
    }

    pub fn with_memo(self, memo: Memo) -> Self {
        Self { memo, ..self }
    }

    pub(super) fn decrypt(&self, path: &Path, options: &[&str]) -> Result<String, InputError> {
        self.memo.once(&format!("sops {options:?} {}", path.display()), || decrypt(path, options))
    }

    /// Whether a null stands in for a value that is not known yet. The result is then only good for finding faults.
    pub fn lacks_any(&self) -> bool {
        self.supplier.is_some_and(Supplier::lacks_any)
    }

    /// The scope in which to fill in `template`, which is written in `file`.
    pub(super) fn scope_for(&mut self, template: &str, file: &str) -> Result<Scope, InputError> {
        for name in manifest::variables_in(template, file)? {
            self.resolve_shared(&name)?;
        }
        let mut names = Names::new();
        // The others are there only to be suggested for a name that is misspelt.
        for (name, _) in self.shared.iter().flat_map(Node::entries) {
            names.add(name, Jinja::from(()));
        }
        for (name, value) in &self.names {
            names.add(name, value.clone());
        }
        Ok(names.into_scope())
    }

    fn resolve_shared(&mut self, name: &str) -> Result<(), InputError> {
        if self.names.contains_key(name) {
            return Ok(());
        }
        let Some(mut node) = self.shared.as_ref().and_then(|shared| shared.get(name)).cloned() else { return Ok(()) };
        if self.waiting.len() >= MAX_CHAIN || self.waiting.iter().any(|waiting| waiting == name) {
            let chain = format!("{} -> {name}", self.waiting.join(" -> "));
            return Err(InputError::new(format!(
                "shared variables use each other in a cycle, or deeper than the limit of {MAX_CHAIN}: {chain}"
            )));
        }
        supplier::name_generated(&mut node, &format!("{SHARED_NAME}.{name}"));
        self.waiting.push(name.to_owned());
        let value = self.resolve(&node);
        self.waiting.pop();
        self.names.insert(name.to_owned(), jinja::from_json(&value?.into_value()));
        Ok(())
    }

    pub fn resolve(&mut self, node: &Node) -> Result<Node, InputError> {
        let content = match &node.content {
            Content::Map(_) if is_reference(node) => return self.follow(node).map_err(|error| error.at(node.place())),
            Content::Map(entries) => {
                check_spelling(entries)?;
                let resolved = entries.iter().map(|(key, node)| Ok((key.clone(), self.resolve(node)?)));
                Content::Map(resolved.collect::<Result<_, InputError>>()?)
            }
            Content::List(items) => {
                Content::List(items.iter().map(|item| self.resolve(item)).collect::<Result<_, _>>()?)
            }
            Content::Plain(text) if text.starts_with("$secret:") => return Err(missing_space(node)),
            scalar => scalar.clone(),
        };
        Ok(node.with(content))
    }

    /// Makes every text and number within `node` a secret.
    pub fn mark_secret(&mut self, node: &Node) -> Result<(), InputError> {
        let mut found = Vec::new();
        leaves(node, &mut found);
        if found.is_empty() && !self.lacks_any() {
            return Err(InputError::new("the secret is empty")
                .at(node.place())
                .help("give it a value, or leave it out"));
        }
        // Masking every `true` would hide nothing and garble much.
        let worth_masking = found.into_iter().filter(|leaf| !leaf.to_value().is_boolean());
        self.secrets.extend(worth_masking.filter_map(Node::text).map(str::to_owned));
        Ok(())
    }

    fn follow(&mut self, node: &Node) -> Result<Node, InputError> {
        let (kind, argument) = reference_in(node)?;
        if kind == "$secret" {
            let mut value = self.resolve(argument)?;
            keep_spelling(&mut value);
            return self.mark_secret(&value).map(|()| value);
        }
        if [OUTPUT, CLUSTER, GENERATE].contains(&kind) {
            let supplier = self.supplier.ok_or_else(|| InputError::new(format!("`{kind}` has no value here")))?;
            let (value, is_secret) = supplier.supply(kind, argument)?;
            let has_text = value != "" && !value.is_null();
            let value = node.holding(value);
            if is_secret && has_text {
                self.mark_secret(&value)?;
            }
            return Ok(value);
        }
        let text =
            argument.text().ok_or_else(|| InputError::new(format!("`{kind}` takes text, not {}", argument.sort())))?;
        let value = match kind {
            TEMPLATE => {
                // A fault of syntax has the template's own line, which is not the file's.
                let scope = self.scope_for(text, "").map_err(|error| InputError {
                    place: error.place.filter(|place| !place.file.is_empty()),
                    ..error
                })?;
                return match scope.expand(argument) {
                    Err(_) if self.lacks_any() => Ok(node.holding(Value::Null)),
                    result => result,
                };
            }
            "$file" => yaml::read(&node.path(text)).map(Value::String).map_err(|error| InputError {
                place: None,
                message: error.to_string(),
                help: error.help,
            })?,
            "$env" => std::env::var(text).map(Value::String).map_err(|_| {
                InputError::new(format!("the environment variable `{text}` is not set to text")).help("export it first")
            })?,
            _ => {
                let value = node.holding(self.sops(&node.path(text), node.get("key").and_then(Node::text))?);
                return self.mark_secret(&value).map(|()| value);
            }
        };
        Ok(node.holding(value))
    }

    fn sops(&mut self, path: &Path, key: Option<&str>) -> Result<Value, InputError> {
        let Some(key) = key else { return self.decrypt(path, &[]).map(Value::String) };
        if !self.decrypted.contains_key(path) {
            let document = yaml::parse(&self.decrypt(path, &["--output-type", "json"])?)?;
            self.decrypted.insert(path.to_owned(), document);
        }
        let mut value = &self.decrypted[path];
        for part in split(key) {
            let item = part.parse::<usize>().ok().and_then(|index| value.get(index));
            value = value.get(&part).or(item).ok_or_else(|| {
                InputError::unknown("key", &part, value.as_object().into_iter().flat_map(|map| map.keys()))
                    .within(path.display())
            })?;
        }
        Ok(value.clone())
    }
}

/// Which reference a map is, and its argument.
fn reference_in(node: &Node) -> Result<(&'static str, &Node), InputError> {
    let found = REFERENCES.into_iter().find_map(|kind| Some((kind, node.get(kind)?)));
    let (kind, argument) = found.ok_or_else(|| InputError::new("not a reference"))?;
    if kind == "$secret" {
        return Ok((kind, secret_in(node)?));
    }
    let allowed: &[&str] = if kind == "$sops" { &[kind, "key"] } else { &[kind] };
    match node.entries().iter().find(|(key, _)| !allowed.contains(&key.as_str())) {
        Some((key, _)) => Err(InputError::unknown("key", key, allowed).within(format_args!("beside `{kind}`"))),
        None => Ok((kind, argument)),
    }
}

/// The error names no key: in `{$secret: ab,cd}` the other key is the rest of the secret.
fn secret_in(node: &Node) -> Result<&Node, InputError> {
    match node.entries() {
        [(_, secret)] => Ok(secret),
        _ => Err(InputError::new("`$secret` has another key beside it")
            .help("put the secret in quotes: within braces, a comma ends it")),
    }
}

/// For a place that takes `$secret` and no other reference: the node without those marks. None if it has none.
pub fn without_secret_marks(node: &Node) -> Result<Option<Node>, InputError> {
    let mut bare = node.clone();
    Ok(remove_secret_marks(&mut bare)?.then_some(bare))
}

fn remove_secret_marks(node: &mut Node) -> Result<bool, InputError> {
    if node.get("$secret").is_some() {
        *node = secret_in(node).map_err(|error| error.at(node.place()))?.clone();
        keep_spelling(node);
        remove_secret_marks(node)?;
        return Ok(true);
    }
    let is_misspelt_mark = |key: &str| key.split([':', ' ', '=']).next().is_some_and(|word| resembles(word, "$secret"));
    if let Some(entry) = node.entries().iter().find(|(key, _)| is_misspelt_mark(key)) {
        check_spelling(std::slice::from_ref(entry))?;
    }
    let mut is_marked = false;
    match &mut node.content {
        Content::List(items) => {
            for item in items {
                is_marked |= remove_secret_marks(item)?;
            }
        }
        Content::Map(entries) => {
            for (_, value) in entries {
                is_marked |= remove_secret_marks(value)?;
            }
        }
        Content::Plain(text) if text.starts_with("$secret:") => return Err(missing_space(node)),
        _ => {}
    }
    Ok(is_marked)
}

/// Other keys that start with `$`, such as `$ref`, are data; but `$secrets` must not pass unmasked.
fn check_spelling(entries: &[(String, Node)]) -> Result<(), InputError> {
    if let Some((_, node)) = entries.iter().find(|(key, _)| is_run_together(key)) {
        return Err(missing_space(node));
    }
    match entries.iter().find(|(key, _)| resembles_reference(key)) {
        Some((key, node)) => Err(InputError::unknown("reference", key, REFERENCES).at(node.place())),
        None => Ok(()),
    }
}

/// Whether YAML has read a reference and its value as one word, as in `{$secret:abcd}` or `{$secret abcd}`.
fn is_run_together(text: &str) -> bool {
    text.split_once([':', ' ', '=']).is_some_and(|(name, _)| resembles_reference(name))
}

fn resembles_reference(key: &str) -> bool {
    REFERENCES.iter().any(|reference| resembles(key, reference))
}

fn resembles(key: &str, reference: &str) -> bool {
    key.starts_with('$') && strsim::osa_distance(&key.to_lowercase(), reference) <= 1
}

/// Quotes nothing, since the word holds the secret.
fn missing_space(node: &Node) -> InputError {
    InputError::new("a reference and its value are run together")
        .at(node.place())
        .help("part them with a colon and a space, as in {$secret: VALUE}")
}

/// As a number, the password `012345` would become another one, which no mask knows.
fn keep_spelling(node: &mut Node) {
    match &mut node.content {
        Content::Plain(text) if yaml::is_respelt(text) => {
            node.content = Content::Text(std::mem::take(text));
        }
        Content::List(items) => items.iter_mut().for_each(keep_spelling),
        Content::Map(entries) => entries.iter_mut().for_each(|(_, node)| keep_spelling(node)),
        _ => {}
    }
}

fn leaves<'a>(node: &'a Node, found: &mut Vec<&'a Node>) {
    if node.text().is_some_and(|text| !text.trim().is_empty()) {
        found.push(node);
    }
    node.items().iter().chain(node.entries().iter().map(|(_, node)| node)).for_each(|node| leaves(node, found));
}
