//! `wait`: something that an operator will make true.

use schemars::JsonSchema;
use serde::Deserialize;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use super::probe::HttpArguments;
use super::query::{self, ObjectName, Selector};
use crate::model::{InputError, Intent, Lookup, Probe, Read, Until, Wait};
use crate::yaml::{Node, TextOr};

pub const ACTION: Action = Action {
    key: "wait",
    description: "Something that an operator will make true.",
    schema: schema_of::<WaitArguments>,
    lower,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitArguments {
    /// The name of a CRD that must be established.
    crd: Option<String>,
    /// An object that must exist, and be ready unless `condition` or `until` says what to wait for.
    object: Option<ObjectName>,
    /// The same for all the objects that a selector finds.
    objects: Option<Objects>,
    /// An address that must answer.
    http: Option<HttpArguments>,
    /// How many `objects` must exist. The default is 1.
    #[schemars(with = "Option<TextOr<usize>>")]
    count: Option<usize>,
    /// The type of a condition that must be `True`.
    condition: Option<String>,
    /// An expression over `object` that must be true.
    until: Option<String>,
    /// An expression that ends the wait as a failure.
    fail_when: Option<String>,
    /// How often to look again. With neither this nor `delay`, the run's `--timeout` holds.
    #[schemars(with = "Option<TextOr<u32>>")]
    retries: Option<u32>,
    /// The time between looks, such as `30s`.
    #[schemars(with = "Option<TextOr<u32>>")]
    delay: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Objects {
    api_version: String,
    kind: String,
    /// The default is the component's; `*` is all of them.
    namespace: Option<String>,
    selector: Option<Selector>,
    /// It may stand here as well as beside `objects`.
    #[schemars(with = "Option<TextOr<usize>>")]
    count: Option<usize>,
}

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let expanded = query::expand(job, arguments)?;
    let WaitArguments { crd, object, objects, http, count, condition, until, fail_when, retries, delay } =
        expanded.typed()?;
    let patience = query::patience(retries, delay.as_deref())?;
    if count.is_some() && objects.is_none() {
        return Err(InputError::new("`count` goes with `objects`"));
    }
    let intent = match (crd.map(crd_name).transpose()?, object, objects, http) {
        (Some(name), None, None, None) | (None, Some(name), None, None) => {
            query::check_expressions(&expanded, &["object"])?;
            let (key, until) = (name.key()?, goal(condition, until)?);
            Intent::Wait(Wait { api_version: name.api_version, key, until, fail_when, patience })
        }
        (None, None, Some(Objects { api_version, kind, namespace, selector, count: own_count }), None) => {
            let lookup = query::lookup(job, (&api_version, &kind), namespace.as_deref(), None, selector)?;
            query::check_expressions(&expanded, query::names_for(&lookup))?;
            let until = Some(goal(condition, until)?);
            let count = own_count.or(count).unwrap_or_else(|| query::default_count(until.as_ref()));
            Intent::Read(Read::Objects(Lookup { count, until, fail_when, patience, ..lookup }))
        }
        (None, None, None, Some(mut http)) => {
            if condition.is_some() || (until.is_some() && http.until.is_some()) {
                return Err(InputError::new("a wait for `http` takes one `until`, and no `condition`"));
            }
            for node in expanded.get("http").into_iter().chain([&expanded]) {
                query::check_expressions(node, &["response"])?;
            }
            http.until = http.until.or(until);
            http.fail_when = http.fail_when.or(fail_when);
            Intent::Read(Read::Http(Probe { patience, ..http.into_probe(job)? }))
        }
        _ => return Err(InputError::new("`wait` takes either `crd` or `object` or `objects` or `http`")),
    };
    Ok(job.output(vec![intent]))
}

fn crd_name(name: String) -> Result<ObjectName, InputError> {
    if !name.contains('.') {
        return Err(InputError::new(format!("`{name}` is not a CRD's name")).help("write it as plural.group"));
    }
    let (api_version, kind) = ("apiextensions.k8s.io/v1".into(), "CustomResourceDefinition".into());
    Ok(ObjectName { api_version, kind, name, namespace: None })
}

fn goal(condition: Option<String>, until: Option<String>) -> Result<Until, InputError> {
    match (condition, until) {
        (None, None) => Ok(Until::Ready),
        (Some(condition), None) => Ok(Until::Condition(condition)),
        (None, Some(expression)) => Ok(Until::Expression(expression)),
        (Some(_), Some(_)) => Err(InputError::new("`wait` takes either `condition` or `until`")),
    }
}
