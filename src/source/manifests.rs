//! Reads files and folders of manifests, in parallel.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rayon::prelude::*;
use serde_json::Value;

use super::location::Location;
use super::parallel::in_order;
use super::tally::Tally;
use crate::model::{Fields, InputError, Place};
use crate::template::manifest;
use crate::template::scope::Scope;
use crate::yaml;

pub type Documents = Vec<(Value, Place)>;

#[derive(Clone)]
pub enum ManifestFile {
    Parsed(Documents),
    /// It must wait until the cluster is known.
    Template {
        name: String,
        text: Cow<'static, str>,
    },
}

pub fn read(location: &Location, tally: &Tally) -> Result<Vec<ManifestFile>, InputError> {
    in_order(location.manifests()?.into_par_iter().map(|file| {
        tally.check()?;
        let (name, text) = (file.name(), file.read()?);
        if file.is_template() {
            return Ok(ManifestFile::Template { name, text });
        }
        objects_in(tally.memo.once(&name, || yaml::documents(&text, &name))?, tally).map(ManifestFile::Parsed)
    }))
}

pub fn render(files: Vec<ManifestFile>, scope: &Scope, tally: &Tally) -> Result<Documents, InputError> {
    let documents = in_order(files.into_par_iter().map(|file| match file {
        ManifestFile::Parsed(documents) => Ok(documents),
        ManifestFile::Template { name, text } => objects_in(scope.documents(&text, &name)?, tally),
    }))?;
    Ok(documents.into_iter().flatten().collect())
}

/// The variables that the templates among `files` read, with those of the files in `folder` that they include by name.
pub fn variables_read(files: &[ManifestFile], folder: &Location) -> Result<BTreeSet<String>, InputError> {
    let mut variables = BTreeSet::new();
    let mut pending = Vec::new();
    for file in files {
        if let ManifestFile::Template { name, text } = file {
            variables.extend(manifest::variables_in(text, name)?);
            pending.extend(manifest::includes_in(text).map(|name| folder.join(name)));
        }
    }
    let mut seen = BTreeSet::new();
    while let Some(included) = pending.pop() {
        // A missing one is reported with its line, if the rendering comes to it.
        if included.exists() && seen.insert(included.clone()) {
            let text = included.read()?;
            variables.extend(manifest::variables_in(&text, &included.name())?);
            pending.extend(manifest::includes_in(&text).map(|name| folder.join(name)));
        }
    }
    Ok(variables)
}

/// Replaces each list by its items.
pub fn objects_in(documents: Documents, tally: &Tally) -> Result<Documents, InputError> {
    let mut objects = Vec::with_capacity(documents.len());
    for (document, place) in documents {
        let before = objects.len();
        flatten(document, &place, &mut objects);
        tally.add(objects[before..].iter().map(|(object, _)| object)).map_err(|error| error.at(place))?;
    }
    Ok(objects)
}

fn flatten(mut document: Value, place: &Place, objects: &mut Documents) {
    // A custom kind may end in `List` too, but then its objects have names.
    let item_kind = document.text("/kind").strip_suffix("List").map(str::to_owned);
    let is_list = |kind: &String| {
        kind.is_empty() || (document.get("items").is_some() && document.text("/metadata/name").is_empty())
    };
    match item_kind.filter(is_list) {
        Some(kind) => {
            let items = document.get_mut("items").map(Value::take).unwrap_or_default();
            let Value::Array(items) = items else { return flatten(items, place, objects) };
            for mut item in items {
                // The server leaves these out of a typed list's items.
                if !kind.is_empty()
                    && let Some(item) = item.as_object_mut()
                {
                    item.entry("kind").or_insert_with(|| kind.as_str().into());
                    item.entry("apiVersion").or_insert_with(|| document.at("/apiVersion").clone());
                }
                flatten(item, place, objects);
            }
        }
        None => match document {
            Value::Null => {}
            Value::Array(items) => items.into_iter().for_each(|item| flatten(item, place, objects)),
            object => objects.push((object, place.clone())),
        },
    }
}
