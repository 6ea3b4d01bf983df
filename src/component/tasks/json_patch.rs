//! `json_patch`: operations of RFC 6902 on an object that someone else owns.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use crate::model::{Edit, InputError, Intent, Operations};
use crate::policy::edit;
use crate::source::normalise;
use crate::yaml::{Node, TextOr};

pub const ACTION: Action = Action {
    key: "json_patch",
    description: "A JSON patch of an object that someone else owns, applied once and not again while its result stands.",
    schema: schema_of::<JsonPatchArguments>,
    lower,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct JsonPatchArguments {
    #[serde(rename = "apiVersion")]
    api_version: String,
    kind: String,
    name: String,
    namespace: Option<String>,
    /// Each has `op` and `path`, and `value` or `from`.
    #[schemars(with = "TextOr<Vec<Value>>")]
    operations: Vec<Value>,
}

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let JsonPatchArguments { api_version, kind, name, namespace, operations } = job.scope.expand(arguments)?.typed()?;
    edit::check_operations(&operations).map_err(|error| error.at(arguments.place_of(&["operations"])))?;
    let key = normalise::checked_key(&api_version, &kind, namespace.as_deref(), &name)?;
    let json_patch = (!operations.is_empty()).then(|| Operations { task: job.name.to_owned(), operations });
    Ok(job.output(vec![Intent::Edit(Edit { json_patch, ..Edit::new(api_version, key, serde_json::json!({})) })]))
}
