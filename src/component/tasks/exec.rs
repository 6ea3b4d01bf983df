//! `exec`: a command in a running pod.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use super::program;
use super::query::{self, Selector};
use crate::model::{Call, InputError, Site};
use crate::yaml::{Node, TextOr};

pub const ACTION: Action = Action {
    key: "exec",
    description: "A command in a pod, run once for each version of its arguments. It gives `tasks.NAME.stdout`.",
    schema: schema_of::<ExecArguments>,
    lower,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExecArguments {
    /// The default is the component's.
    namespace: Option<String>,
    pod: Option<String>,
    /// In place of `pod`: any one of the pods with these labels.
    selector: Option<Selector>,
    /// The default is the pod's default container, or its first.
    container: Option<String>,
    /// The program and its arguments. No shell reads them, and they may hold no secret.
    #[schemars(with = "TextOr<Vec<Value>>")]
    command: Vec<String>,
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
    let expanded = job.scope.expand(arguments)?;
    program::check_command(&expanded)?;
    program::check_secrecy(job, arguments)?;
    let ExecArguments { namespace, pod, selector, container, command, stdin, always, secret, retries, delay } =
        expanded.typed()?;
    let namespace = namespace.as_deref().unwrap_or(job.default_namespace());
    let pods = query::lookup(job, ("v1", "Pod"), Some(namespace), pod.as_deref(), selector)?;
    // An empty selector would choose any pod at all.
    if pods.is_list() && (pods.selector.trim().is_empty() || pods.key.namespace.is_empty()) {
        return Err(InputError::new("`exec` takes either `pod` or a `selector`, in one namespace"));
    }
    let patience = query::patience(retries, delay.as_deref())?;
    program::output(
        job,
        Call { command, stdin, site: Site::Pod { pods, container }, always, prints_secret: secret, patience },
    )
}
