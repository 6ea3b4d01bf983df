//! `merge_config`: keys inside a ConfigMap's YAML document.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use crate::kube::merge_keys;
use crate::model::{Edit, InputError, Intent, MergeKeys};
use crate::source::normalise;
use crate::yaml::{Node, TextOr};

pub const ACTION: Action = Action {
    key: "merge_config",
    description: "Keys inside a ConfigMap's YAML document that others edit too.",
    schema: schema_of::<MergeConfigArguments>,
    lower,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MergeConfigArguments {
    /// The ConfigMap's name. It is created if absent.
    configmap: String,
    namespace: Option<String>,
    /// The key that holds the YAML document.
    key: String,
    /// Merged into the document; a null removes its key.
    #[schemars(with = "TextOr<BTreeMap<String, Value>>")]
    values: serde_json::Map<String, Value>,
    /// Lists of the document that merge item by item, as in `patch`.
    #[serde(default)]
    merge_keys: MergeKeys,
}

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let MergeConfigArguments { configmap, namespace, key: document, values, merge_keys } =
        job.scope.expand(arguments)?.typed()?;
    let key = normalise::checked_key("v1", "ConfigMap", namespace.as_deref(), &configmap)?;
    let edit = Edit { document: Some(document), merge_keys, ..Edit::new("v1".into(), key, values.into()) };
    merge_keys::check(&edit.merge_keys, &[&edit.values])
        .map_err(|error| error.at(arguments.place_of(&["merge_keys"])))?;
    Ok(job.output(vec![Intent::Edit(edit)]))
}
