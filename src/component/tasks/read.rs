//! `read`: objects of the cluster, for other tasks and for outputs to use.

use schemars::JsonSchema;
use serde::Deserialize;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use super::query::{self, Selector};
use crate::model::{InputError, Intent, Lookup, Read, Until};
use crate::yaml::{Node, TextOr};

pub const ACTION: Action = Action {
    key: "read",
    description: "An object, as `tasks.NAME.object`; or without a name, a list, as `tasks.NAME.objects`.",
    schema: schema_of::<ReadArguments>,
    lower,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadArguments {
    #[serde(rename = "apiVersion")]
    api_version: String,
    kind: String,
    name: Option<String>,
    /// The default is the component's. For a list, `*` is all of them.
    namespace: Option<String>,
    selector: Option<Selector>,
    /// An expression over `object`, or over `objects`, that must be true first.
    until: Option<String>,
    /// An expression that ends the wait as a failure.
    fail_when: Option<String>,
    /// An absent object is null and a list may be empty, in place of a wait.
    #[serde(default)]
    #[schemars(with = "TextOr<bool>")]
    optional: bool,
    /// How often to look again. With neither this nor `delay`, the run's `--timeout` holds.
    #[schemars(with = "Option<TextOr<u32>>")]
    retries: Option<u32>,
    /// The time between looks, such as `30s`.
    #[schemars(with = "Option<TextOr<u32>>")]
    delay: Option<String>,
}

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let expanded = query::expand(job, arguments)?;
    let ReadArguments { api_version, kind, name, namespace, selector, until, fail_when, optional, retries, delay } =
        expanded.typed()?;
    let lookup = query::lookup(job, (&api_version, &kind), namespace.as_deref(), name.as_deref(), selector)?;
    query::check_expressions(&expanded, query::names_for(&lookup))?;
    let until = until.map(Until::Expression);
    let count = if optional { 0 } else { query::default_count(until.as_ref()) };
    let lookup = Lookup { count, until, fail_when, patience: query::patience(retries, delay.as_deref())?, ..lookup };
    Ok(job.output(vec![Intent::Read(Read::Objects(lookup))]))
}
