//! The checks that concern one step: its nodes, its program, the data under its CRD, and the reach of its webhook.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::client::{ApiError, Listing};
use crate::kube::{crd, immutable, webhook};
use crate::model::{ADMISSION, CORE, Call, Fields, Finding, Key, Operation, RECORD_OF, Read, Severity, Site, Verb};
use crate::plan::{Action, Inputs, Plan, Step, finding};
use crate::policy::data;
use crate::run::Session;

pub async fn check(session: &Session, inputs: Inputs<'_>, plan: &Plan) -> Result<Vec<Finding>, ApiError> {
    let checks = plan.steps.iter().filter(|step| is_checked(step)).map(|step| check_step(session, inputs, step));
    Ok(try_join_all(checks).await?.into_iter().flatten().chain(check_programs(session, plan)).collect())
}

/// Refuses a local program that is not there, unless an earlier one may bring it.
fn check_programs(session: &Session, plan: &Plan) -> Vec<Finding> {
    let runs = |step: &Step| step.verb() == Some(Verb::Run);
    if session.is_throwaway || !plan.steps.iter().any(runs) {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for (step, follows_program) in plan.steps.iter().zip(plan.graph.follows(|step| runs(&plan.steps[step]))) {
        if let Action::Operate { operation: Operation::Program(program), .. } = &step.action
            && let Some(name) = program.call.as_deref().and_then(missing_program)
        {
            let severity = if follows_program { Severity::Unverified } else { Severity::Refused };
            let help = "install it, or make it executable; a file of the component's own is named as ./NAME";
            findings.push(finding(severity, step, format!("there is no program {name}"), Some(help.into())));
        }
    }
    findings
}

fn missing_program(call: &Call) -> Option<&String> {
    let (Site::Local { folder, environment, .. }, Some(name)) = (&call.site, call.command.first()) else { return None };
    let search = environment.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH")).unwrap_or_default();
    let folders: Vec<_> =
        if name.contains('/') { vec![folder.clone()] } else { std::env::split_paths(&search).collect() };
    let is_program = |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    let is_found = folders.iter().any(|place| folder.join(place).join(name).metadata().is_ok_and(is_program));
    (!is_found).then_some(name)
}

fn is_checked(step: &Step) -> bool {
    let is_risky = || step.subject().is_some_and(|(key, _)| key.is_crd() || key.group == ADMISSION);
    matches!(step.action, Action::Read { read: Read::Nodes(_), .. }) || (step.writes() && is_risky())
}

async fn check_step(session: &Session, inputs: Inputs<'_>, step: &Step) -> Result<Option<Finding>, ApiError> {
    let (result, what) = match &step.action {
        Action::Read { read: Read::Nodes(selector), .. } => (check_nodes(session, step, selector).await, "nodes"),
        Action::Write(write) => match write.live.as_deref() {
            Some(live) if write.desired.object.key().is_crd() && !inputs.options.delete_data => {
                (check_stored_fields(session, step, &write.desired.object.manifest, live).await, "stored fields")
            }
            _ => return Ok(check_webhook(session, step, &write.desired.object.manifest)),
        },
        _ => return Ok(None),
    };
    match result {
        Err(error) if !error.is_fatal() => {
            Ok(Some(finding(Severity::Unverified, step, format!("{what} could not be checked: {error}"), None)))
        }
        result => result,
    }
}

async fn check_nodes(
    session: &Session,
    step: &Step,
    selector: &BTreeMap<String, String>,
) -> Result<Option<Finding>, ApiError> {
    let Some(nodes) = session.facts.apis.preferred(CORE, "Node") else { return Ok(None) };
    let pairs: Vec<_> = selector.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let listing = Listing { labels: &pairs.join(","), cached: true, ..Listing::default() };
    let schedulable = |node: Value| (node["spec"]["unschedulable"] != true).then_some(Value::Null);
    if !session.client.list(nodes, listing, schedulable).await?.is_empty() {
        return Ok(None);
    }
    let (message, help) = match pairs.join(" ") {
        labels if labels.is_empty() => ("no node is schedulable".to_owned(), "add a node, or uncordon one".to_owned()),
        labels => (
            format!("no schedulable node has the labels {labels}"),
            format!("change the node selector, or: kubectl label node NAME {labels}"),
        ),
    };
    Ok(Some(finding(Severity::Refused, step, message, Some(help))))
}

/// Refuses a schema under which stored objects would lose fields.
async fn check_stored_fields(
    session: &Session,
    step: &Step,
    wanted: &Value,
    live: &Value,
) -> Result<Option<Finding>, ApiError> {
    let mut losers = Vec::new();
    for resource in crd::resources(live) {
        let paths = immutable::pruned_fields(wanted, live, &resource.version).into_iter();
        let own = paths.map(|path| (path, crd::schema(wanted, &resource.version)));
        let is_stored = live.texts("/status/storedVersions").any(|stored| stored == resource.version);
        let next = if is_stored { immutable::new_storage_schema(wanted, live) } else { None };
        let risks: Vec<_> = own.chain(next.map(|schema| (".*".to_owned(), schema))).collect();
        if risks.is_empty() {
            continue;
        }
        let loses = |object: Value| {
            let (path, _) = risks.iter().find(|(path, schema)| immutable::holds_field(&object, path, schema))?;
            Some(format!("{} ({})", Key::of(&object), &path[1..]).into())
        };
        losers.extend(session.client.brief().list(&resource, Listing::default(), loses).await?);
    }
    let losers: Vec<String> = losers.iter().map(|loser| loser.text("").to_owned()).collect();
    let message = format!("its new schema would drop fields of {}", data::some_of(&losers));
    let help = "keep those fields in the schema, or move their values first; --delete-data accepts the loss";
    Ok((!losers.is_empty()).then(|| finding(Severity::Refused, step, message, Some(help.into()))))
}

/// A webhook that guards the record would, once down, block the very run that could mend it.
fn check_webhook(session: &Session, step: &Step, configuration: &Value) -> Option<Finding> {
    let installation = &session.installation;
    let labels = json!({RECORD_OF: installation.id});
    let namespace_labels = Some(json!({"kubernetes.io/metadata.name": installation.record_namespace}));
    let request =
        webhook::Request { group: CORE, plural: "secrets", namespaced: true, labels: &labels, namespace_labels };
    let hook = configuration
        .items("/webhooks")
        .iter()
        .find(|hook| webhook::fails_closed(configuration, hook) && webhook::matches(hook, &request))?;
    let message =
        format!("{} is asked about the record's Secrets, so while it is down no run can repair it", hook.text("/name"));
    let help = format!("exempt the namespace {} in its namespaceSelector", installation.record_namespace);
    Some(finding(Severity::Warning, step, message, Some(help)))
}
