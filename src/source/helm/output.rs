//! Reads the manifests that Helm prints, as Helm itself would read them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::{CORE, Fields, InputError, KEEP, Key, Object, Place};
use crate::policy::data;
use crate::source::tally::Tally;
use crate::source::{generate_name, manifests};
use crate::yaml::{Dialect, Reader};

/// Reads Helm's output, in which a comment names the file that each document came from.
pub fn parse(output: &str, release: &str) -> Result<Vec<Object>, InputError> {
    let sources = output.lines().zip(1..).filter_map(|(line, number)| Some((number, line.strip_prefix("# Source: ")?)));
    let sources: BTreeMap<usize, &str> = sources.collect();
    let source = |place: Place| {
        let nearest = place.line.and_then(|line| sources.range(..=line).next_back());
        nearest.map_or(place, |(_, file)| Place::file(file))
    };
    let documents = Reader::new(output, &format!("the output of helm for {release}")).dialect(Dialect::Helm).values();
    let documents = documents.map_err(|error| InputError { place: error.place.map(source), ..error })?;
    let mut documents = manifests::objects_in(documents, &Tally::default())?;
    generate_name::assign(&mut documents, release);
    let objects = documents.into_iter().map(|(mut manifest, place)| {
        fill_empty_data(&mut manifest);
        let mut object = Object { place: Some(source(place)), ..Object::new(manifest) };
        if data::is_kept_by_helm(&object.manifest) {
            mark(&mut object, KEEP);
        }
        object
    });
    Ok(objects.collect())
}

/// A chart prints `key: {{ "" | b64enc }}` as a null. Under Helm that key exists, and pods count on it.
fn fill_empty_data(manifest: &mut Value) {
    let key = Key::of(manifest);
    if !key.is_secret() && !key.is(CORE, "ConfigMap") {
        return;
    }
    for field in ["data", "stringData", "binaryData"] {
        let Some(Value::Object(data)) = manifest.get_mut(field) else { continue };
        for value in data.values_mut().filter(|value| value.is_null()) {
            *value = "".into();
        }
    }
}

/// Switches one of fitout's annotations on, unless the chart has set it.
pub fn mark(object: &mut Object, annotation: &str) {
    if object.manifest.is_object() && object.manifest.annotation(annotation).is_none() {
        json_patch::merge(
            Arc::make_mut(&mut object.manifest),
            &json!({"metadata": {"annotations": {annotation: "true"}}}),
        );
    }
}
