//! `patch`: some fields of objects that someone else owns.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::action::{Action, schema_of};
use super::job::{Job, Output, Paths};
use crate::kube::merge_keys;
use crate::model::{Edit, Fields, InputError, Intent, Key, MergeKeys};
use crate::source::normalise;
use crate::yaml::Node;

pub const ACTION: Action = Action {
    key: "patch",
    description: "Files that hold some fields of objects that someone else owns.",
    schema: schema_of::<PatchArguments>,
    lower,
};

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used: a map is told from paths by its shape, for a better error")]
enum PatchArguments {
    Paths(Paths),
    Keyed(KeyedPatch),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct KeyedPatch {
    /// A path or several.
    #[serde(rename = "file")]
    _file: Paths,
    /// By a JSON pointer to a list, the field by which its items merge, such as `/spec/identityProviders: name`.
    #[serde(default)]
    merge_keys: MergeKeys,
}

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let merge_keys = if arguments.is_map() {
        job.scope.expand(arguments)?.typed::<KeyedPatch>()?.merge_keys
    } else {
        MergeKeys::new()
    };
    let mut edits = Vec::new();
    for (manifest, place) in job.documents(arguments.get("file").unwrap_or(arguments))? {
        edits.push(Edit { merge_keys: merge_keys.clone(), ..edit(manifest).map_err(|error| error.at(place))? });
    }
    let patches: Vec<&Value> = edits.iter().map(|edit| &edit.values).collect();
    merge_keys::check(&merge_keys, &patches).map_err(|error| error.at(arguments.place_of(&["merge_keys"])))?;
    Ok(job.output(edits.into_iter().map(Intent::Edit).collect()))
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
    Ok(Edit::new(api_version, key, manifest))
}
