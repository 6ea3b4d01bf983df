//! Reads files and folders of manifests, in parallel.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde_json::Value;

use super::location::Location;
use crate::model::{Fields, InputError, Place};
use crate::template::manifest;
use crate::template::scope::Scope;
use crate::yaml;

pub type Documents = Vec<(Value, Place)>;

pub enum ManifestFile {
    Parsed(Documents),
    /// It must wait until the cluster is known.
    Template {
        name: String,
        text: Cow<'static, str>,
    },
}

/// Counts the objects read so far, so that too many are refused before they fill the memory.
#[derive(Default)]
pub struct Tally(AtomicUsize);

impl Tally {
    pub fn add(&self, objects: usize) -> Result<(), InputError> {
        let total = objects + self.0.fetch_add(objects, Ordering::Relaxed);
        if total > yaml::MAX_OBJECTS { Err(yaml::too_many_objects()) } else { Ok(()) }
    }
}

/// Like `collect`, but the error is the first in order and not the first in time.
pub fn in_order<T: Send>(results: impl ParallelIterator<Item = Result<T, InputError>>) -> Result<Vec<T>, InputError> {
    results.collect::<Vec<_>>().into_iter().collect()
}

pub fn read(location: &Location, tally: &Tally) -> Result<Vec<ManifestFile>, InputError> {
    in_order(location.manifests()?.into_par_iter().map(|file| {
        tally.add(0)?;
        let (name, text) = (file.name(), file.read()?);
        if file.is_template() {
            return Ok(ManifestFile::Template { name, text });
        }
        objects_in(yaml::documents(&text, &name)?, tally).map(ManifestFile::Parsed)
    }))
}

pub fn render(files: Vec<ManifestFile>, scope: &Scope, tally: &Tally) -> Result<Documents, InputError> {
    let documents = in_order(files.into_par_iter().map(|file| match file {
        ManifestFile::Parsed(documents) => Ok(documents),
        ManifestFile::Template { name, text } => objects_in(manifest::render(scope, &text, &name)?, tally),
    }))?;
    Ok(documents.into_iter().flatten().collect())
}

/// Replaces each list by its items.
pub fn objects_in(documents: Documents, tally: &Tally) -> Result<Documents, InputError> {
    let mut objects = Vec::with_capacity(documents.len());
    for (document, place) in documents {
        let before = objects.len();
        flatten(document, &place, &mut objects);
        tally.add(objects.len() - before).map_err(|error| error.at(place))?;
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
                if let Some(item) = item.as_object_mut().filter(|_| !kind.is_empty()) {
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
