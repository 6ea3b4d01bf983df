//! `$file`, `$env`, `$secret` and `$sops`: values that stand for others.
//!
//! They are resolved only for the selected components. Until a reference has been read, no mask knows its value,
//! so an error about one that is mistyped quotes nothing that could be part of a secret.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::dotted::split;
use crate::model::InputError;
use crate::yaml::{self, Content, Node};

const REFERENCES: [&str; 4] = ["$file", "$env", "$secret", "$sops"];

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
pub struct Resolver {
    pub secrets: BTreeSet<String>,
    decrypted: HashMap<PathBuf, Value>,
}

impl Resolver {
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
        if found.is_empty() {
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
        let text =
            argument.text().ok_or_else(|| InputError::new(format!("`{kind}` takes text, not {}", argument.sort())))?;
        let value = match kind {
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
        let Some(key) = key else { return decrypt(path, &[]).map(Value::String) };
        if !self.decrypted.contains_key(path) {
            let document = yaml::parse(&decrypt(path, &["--output-type", "json"])?)?;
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
    let allowed: &[&str] = if kind == "$sops" { &[kind, "key"] } else { &[kind] };
    match node.entries().iter().find(|(key, _)| !allowed.contains(&key.as_str())) {
        // In `{$secret: ab,cd}` the other key is the rest of the secret.
        Some(_) if kind == "$secret" => Err(InputError::new("`$secret` has another key beside it")
            .help("put the secret in quotes: within braces, a comma ends it")),
        Some((key, _)) => Err(InputError::unknown("key", key, allowed).within(format_args!("beside `{kind}`"))),
        None => Ok((kind, argument)),
    }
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
    key.starts_with('$') && REFERENCES.iter().any(|known| strsim::osa_distance(&key.to_lowercase(), known) <= 1)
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

/// The plain text comes through a pipe, and is never on disk.
fn decrypt(path: &Path, options: &[&str]) -> Result<String, InputError> {
    let failed = |cause: &dyn std::fmt::Display| InputError::new(format!("cannot decrypt {}: {cause}", path.display()));
    let file = path.canonicalize().map_err(|error| failed(&error))?;
    let mut sops = Command::new("sops");
    let output = sops.arg("--decrypt").args(options).arg(file).stdin(Stdio::null()).output();
    let output = output.map_err(|error| match error.kind() {
        ErrorKind::NotFound => failed(&"the program `sops` is not on PATH")
            .help("install it from https://getsops.io, or as conda-forge's package go-sops"),
        _ => failed(&error),
    })?;
    if !output.status.success() {
        return Err(failed(&String::from_utf8_lossy(&output.stderr).trim())
            .help("check that `sops --decrypt` works on that file; for age, set SOPS_AGE_KEY_FILE"));
    }
    String::from_utf8(output.stdout).map_err(|_| failed(&"it is not UTF-8 text"))
}
