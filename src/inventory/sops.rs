//! Files that are encrypted with sops, read through the real program.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::model::InputError;
use crate::yaml::{self, Node};

pub fn is_encrypted(document: &Node) -> bool {
    document.get("sops").is_some_and(|metadata| metadata.get("mac").is_some())
}

/// The scalars of `plain` that are encrypted in `stored`. Rules such as `encrypted_regex` leave the others in the clear.
pub fn secrets_in<'a>(plain: &'a Node, stored: Option<&Node>, found: &mut Vec<&'a Node>) {
    for (key, node) in plain.entries() {
        secrets_in(node, stored.and_then(|stored| stored.get(key)), found);
    }
    // A comment within a list is stored as one more item, so positions cannot be trusted.
    let is_comment = |item: &&Node| item.text().is_some_and(|text| text.ends_with(",type:comment]"));
    let mut stored_items = stored.map_or(&[][..], Node::items).iter().filter(|item| !is_comment(item));
    for item in plain.items() {
        secrets_in(item, stored_items.next(), found);
    }
    let is_clear = stored.and_then(Node::text).is_some_and(|text| !text.starts_with("ENC["));
    if plain.text().is_some_and(|text| !text.trim().is_empty()) && !is_clear {
        found.push(plain);
    }
}

/// Each scalar of a file, with its key as `$sops` takes it.
pub fn decrypted_values(path: &Path) -> Result<Vec<(String, Value)>, InputError> {
    let mut pending = vec![(String::new(), yaml::parse(&decrypt(path, &["--output-type", "json"])?)?)];
    let mut scalars = Vec::new();
    while let Some((key, value)) = pending.pop() {
        let below = |part: String| if key.is_empty() { part } else { format!("{key}.{part}") };
        match value {
            Value::Object(map) => {
                pending.extend(map.into_iter().map(|(name, item)| (below(name.replace('.', "\\.")), item)))
            }
            Value::Array(items) => {
                pending.extend(items.into_iter().enumerate().map(|(index, item)| (below(index.to_string()), item)))
            }
            scalar => scalars.push((key, scalar)),
        }
    }
    Ok(scalars)
}

/// The plain text comes through a pipe, and is never on disk.
pub fn decrypt(path: &Path, options: &[&str]) -> Result<String, InputError> {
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
