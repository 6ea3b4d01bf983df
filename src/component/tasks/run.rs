//! `run`: a program on this machine.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use super::{program, query};
use crate::model::{Call, InputError, Site};
use crate::yaml::{Node, TextOr};

pub const ACTION: Action = Action {
    key: "run",
    description: "A local program, run once for each version of its arguments. It gives `tasks.NAME.stdout`.",
    schema: schema_of::<RunArguments>,
    lower,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RunArguments {
    /// The program and its arguments. No shell reads them, and they may hold no secret.
    #[schemars(with = "TextOr<Vec<Value>>")]
    command: Vec<String>,
    /// Added to fitout's own environment.
    #[serde(default)]
    #[schemars(with = "TextOr<BTreeMap<String, Value>>")]
    env: BTreeMap<String, String>,
    stdin: Option<String>,
    /// Run it in every install.
    #[serde(default)]
    #[schemars(with = "TextOr<bool>")]
    always: bool,
    /// What it prints is a secret.
    #[serde(default)]
    #[schemars(with = "TextOr<bool>")]
    secret: bool,
    /// How often to try again if it fails. With neither this nor `delay`, it is tried once.
    #[schemars(with = "Option<TextOr<u32>>")]
    retries: Option<u32>,
    /// The time between tries, such as `30s`.
    #[schemars(with = "Option<TextOr<u32>>")]
    delay: Option<String>,
}

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    if !job.may_run {
        return Err(InputError::new("a fetched component may not run a program on this machine")
            .help("read what it runs; if you trust it, set `allow_run: true` on the component in the inventory"));
    }
    let expanded = job.scope.expand(arguments)?;
    program::check_command(&expanded)?;
    program::check_secrecy(job, arguments)?;
    let RunArguments { command, env, stdin, always, secret, retries, delay } = expanded.typed()?;
    let is_unfit = |name: &str, value: &str| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
    if let Some((name, _)) = env.iter().find(|(name, value)| is_unfit(name, value)) {
        return Err(
            InputError::new(format!("`{name}` cannot be put in an environment")).at(expanded.place_of(&["env"]))
        );
    }
    let folder = std::path::absolute(Path::new(".").join(job.folder_on_disk()?));
    let folder = folder.map_err(|error| InputError::new(format!("cannot tell the component's folder: {error}")))?;
    let access = job.context.cluster.map(|cluster| cluster.access.clone()).unwrap_or_default();
    let site = Site::Local { folder, environment: env, access };
    let patience = query::patience(retries, delay.as_deref())?;
    program::output(job, Call { command, stdin, site, always, prints_secret: secret, patience })
}
