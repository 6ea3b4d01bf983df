//! `openshift_template`: the objects of an OpenShift Template.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use crate::model::{InputError, Intent, Place, UnknownFields};
use crate::source::openshift::kept::{self, Generated, Recorded};
use crate::source::{manifests, openshift, without_secrets};
use crate::yaml::{Node, TextOr};

pub const ACTION: Action = Action {
    key: "openshift_template",
    description: "An OpenShift Template, processed as `oc process` would.",
    schema: schema_of::<TemplateArguments>,
    lower,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TemplateArguments {
    file: String,
    /// A parameter that is null keeps the Template's own value.
    #[serde(default)]
    #[schemars(with = "TextOr<BTreeMap<String, Value>>")]
    params: BTreeMap<String, Option<String>>,
}

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let TemplateArguments { file, params } = job.scope.expand(arguments)?.typed()?;
    let file = job.folder.join(&file);
    match manifests::render(manifests::read(&file, job.tally)?, job.scope, job.tally)?.as_slice() {
        [(template, place)] if openshift::is_template(template) => instantiate(job, template, place, params),
        _ => Err(InputError::new(format!("{} is not one OpenShift Template", file.name()))
            .help("use `apply` for plain manifests")),
    }
}

/// Also serves a component whose `source` is a Template.
pub fn instantiate(
    job: &Job,
    template: &Value,
    place: &Place,
    params: BTreeMap<String, Option<String>>,
) -> Result<Output, InputError> {
    let params = params.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let process =
        |kept: &Generated| openshift::process(template, &params, kept).map_err(|error| error.at(place.clone()));

    let mut recorded = Recorded::named(job.context, &job.entry.name, job.name);
    let mut known = kept::withdrawn(job.context, &job.entry.name, job.name);
    known.extend(recorded.map(Recorded::generated).unwrap_or_default());
    let mut processed = process(&known)?;
    if recorded.is_none() && !processed.generated.is_empty() {
        // The name is new, but the objects need not be.
        recorded = Recorded::holding(job.context, &processed, job.default_namespace());
        let mut generated = processed.generated.clone();
        generated.extend(match recorded {
            Some(recorded) => recorded.generated(),
            None => kept::in_live_secrets(job.context, &processed, job.default_namespace()),
        });
        processed = process(&generated)?;
    }

    let documents = processed.objects.into_iter().map(|object| (object, place.clone())).collect();
    let mut output = manifests::objects_in(documents, job.tally)
        .and_then(|documents| job.objects(documents, UnknownFields::Drop))
        .map_err(|error| without_secrets(error, processed.generated.values()))?;
    for intent in &mut output.task.intents {
        if let Intent::Object(object) = intent {
            kept::mark(object, &processed.generated, recorded);
        }
    }
    for (parameter, value) in processed.generated {
        output.generated.insert(kept::record_key(job.name, &parameter), value);
    }
    Ok(output)
}
