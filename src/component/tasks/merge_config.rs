//! `merge_config`: keys inside a ConfigMap's YAML document.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use crate::model::{Edit, InputError, Intent};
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
}

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let MergeConfigArguments { configmap, namespace, key: document, values } = job.scope.expand(arguments)?.typed()?;
    let key = normalise::checked_key("v1", "ConfigMap", namespace.as_deref(), &configmap)?;
    let edit = Edit { api_version: "v1".into(), key, document: Some(document), values: values.into() };
    Ok(job.output(vec![Intent::Edit(edit)]))
}
