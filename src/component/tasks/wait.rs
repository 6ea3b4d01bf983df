//! `wait`: something that an operator will make true.

use schemars::JsonSchema;
use serde::Deserialize;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use crate::model::{InputError, Intent, Patience, Until, Wait, parse_duration};
use crate::source::normalise::checked_key;
use crate::yaml::{Content, Node, TextOr};

pub const ACTION: Action = Action {
    key: "wait",
    description: "Something that an operator will make true.",
    schema: schema_of::<WaitArguments>,
    lower,
};

/// What a `wait` does when it names only one of `retries` and `delay`.
const DEFAULT_PATIENCE: Patience = Patience { retries: 30, delay_ms: 5000 };

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitArguments {
    /// The name of a CRD that must be established.
    crd: Option<String>,
    /// An object that must exist, and be ready unless `condition` or `until` says what to wait for.
    object: Option<ObjectName>,
    /// The type of a condition that must be `True`.
    condition: Option<String>,
    /// An expression over `object` that must be true.
    until: Option<String>,
    /// How often to look again. With neither this nor `delay`, the run's `--timeout` holds.
    #[schemars(with = "Option<TextOr<u32>>")]
    retries: Option<u32>,
    /// The time between looks, such as `30s`.
    #[schemars(with = "Option<TextOr<u32>>")]
    delay: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ObjectName {
    api_version: String,
    kind: String,
    name: String,
    namespace: Option<String>,
}

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    // `until` is about the live object, so it is evaluated during the run.
    let mut expanded = job.scope.expand(&arguments.without(&["until"]))?;
    if let Content::Map(entries) = &mut expanded.content
        && let Some(until) = arguments.get("until")
    {
        entries.push(("until".to_owned(), until.clone()));
    }
    Ok(job.output(vec![Intent::Wait(wait(expanded.typed()?)?)]))
}

fn wait(arguments: WaitArguments) -> Result<Wait, InputError> {
    let (api_version, key) = match (arguments.crd, arguments.object) {
        (Some(crd), None) if !crd.contains('.') => {
            return Err(InputError::new(format!("`{crd}` is not a CRD's name")).help("write it as plural.group"));
        }
        (Some(crd), None) => {
            let api_version = "apiextensions.k8s.io/v1";
            (api_version.to_owned(), checked_key(api_version, "CustomResourceDefinition", None, &crd)?)
        }
        (None, Some(ObjectName { api_version, kind, name, namespace })) => {
            let key = checked_key(&api_version, &kind, namespace.as_deref(), &name)?;
            (api_version, key)
        }
        _ => return Err(InputError::new("`wait` takes either `crd` or `object`")),
    };
    let until = match (arguments.condition, arguments.until) {
        (None, None) => Until::Ready,
        (Some(condition), None) => Until::Condition(condition),
        (None, Some(expression)) => Until::Expression(expression),
        (Some(_), Some(_)) => return Err(InputError::new("`wait` takes either `condition` or `until`")),
    };
    let delay = arguments.delay.as_deref().map(parse_duration).transpose()?;
    let patience = (arguments.retries.is_some() || delay.is_some()).then(|| Patience {
        retries: arguments.retries.unwrap_or(DEFAULT_PATIENCE.retries),
        delay_ms: delay.map_or(DEFAULT_PATIENCE.delay_ms, |delay| delay.as_millis() as u64),
    });
    Ok(Wait { api_version, key, until, fail_when: None, patience })
}
