//! `patch`: some fields of objects that someone else owns.

use serde_json::{Value, json};

use super::action::{Action, schema_of};
use super::job::{Job, Output, Paths};
use crate::model::{Edit, Fields, InputError, Intent, Key};
use crate::source::normalise;
use crate::yaml::Node;

pub const ACTION: Action = Action {
    key: "patch",
    description: "Files that hold some fields of objects that someone else owns.",
    schema: schema_of::<Paths>,
    lower,
};

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let mut intents = Vec::new();
    for (manifest, place) in job.documents(arguments)? {
        intents.push(Intent::Edit(edit(manifest).map_err(|error| error.at(place))?));
    }
    Ok(job.output(intents))
}

/// Parts what names the object from the fields to set.
fn edit(mut manifest: Value) -> Result<Edit, InputError> {
    normalise::patch(&mut manifest)?;
    let key = Key::of(&manifest);
    let api_version = manifest.text("/apiVersion").to_owned();
    let without_identity = json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}});
    json_patch::merge(&mut manifest, &without_identity);
    if manifest["metadata"] == json!({}) {
        json_patch::merge(&mut manifest, &json!({"metadata": null}));
    }
    Ok(Edit { api_version, key, document: None, values: manifest })
}
