//! `vars_files`: files of values, as Helm's `-f` takes them, that lie below a component's `vars`.

use std::path::Path;

use serde_json::{Value, json};

use super::entry::Entry;
use super::layers::{Nulls, merge, merge_with};
use super::reference::Resolver;
use super::sops;
use crate::model::{InputError, Place};
use crate::yaml::{self, Dialect, Node, Reader};

/// The entry's files merged in order, and its `vars` over them. References within are still to be resolved.
pub fn lay_below_vars(entry: &Entry, nulls: Nulls, resolver: &mut Resolver) -> Result<Node, InputError> {
    let mut merged = entry.vars.holding(json!({}));
    for written in &entry.vars_files {
        let path = written.path(written.text().unwrap_or_default());
        if !path.is_file() {
            let error = InputError::new(format!("there is no file {}", path.display())).at(written.place());
            return Err(error.help("a path is relative to the file that holds it"));
        }
        for document in documents(&path, resolver).map_err(|error| error.at(written.place()))? {
            if document.is_map() {
                merge_with(&mut merged, document, nulls);
            } else if !document.is_null() {
                let error = InputError::new(format!("a file of variables is a map, not {}", document.sort()));
                return Err(error.at(document.place()));
            }
        }
    }
    merge(&mut merged, entry.vars.clone());
    Ok(merged)
}

fn documents(path: &Path, resolver: &mut Resolver) -> Result<Vec<Node>, InputError> {
    let (text, file) = (yaml::read(path)?, path.display().to_string());
    if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("j2")) {
        let documents = match resolver.scope_for(&text, &file)?.documents(&text, &file) {
            Err(_) if resolver.lacks_any() => Vec::new(),
            result => result?,
        };
        return Ok(documents.into_iter().map(|(value, place)| Node::of(&place, value)).collect());
    }
    let mut reader = Reader::new(&text, &file).dialect(Dialect::Helm);
    let mut documents = Vec::new();
    while let Some(document) = reader.document()? {
        documents.push(document);
    }
    match documents.as_slice() {
        [stored] if sops::is_encrypted(stored) => Ok(vec![decrypted(path, stored, resolver)?]),
        [first, ..] if sops::is_encrypted(first) => {
            Err(InputError::new("a sops file of variables holds one document").at(Place::file(file)))
        }
        _ => Ok(documents),
    }
}

fn decrypted(path: &Path, stored: &Node, resolver: &mut Resolver) -> Result<Node, InputError> {
    let plain: Value = yaml::parse(&resolver.decrypt(path, &["--output-type", "json"])?)?;
    let plain = Node::of(&Place::file(path.display()), plain);
    let mut secrets = Vec::new();
    sops::secrets_in(&plain, Some(stored), &mut secrets);
    secrets.into_iter().try_for_each(|secret| resolver.mark_secret(secret))?;
    Ok(plain)
}
