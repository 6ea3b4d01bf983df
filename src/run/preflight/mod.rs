//! Everything that can be found out before the first write, in one report.

pub mod access;
mod edits;
pub mod rehearse;
mod trial;

use std::collections::{BTreeMap, HashMap};

use futures::future::try_join_all;
use serde_json::{Value, json};

use self::rehearse::{Rehearsal, Trials};
use super::Session;
use crate::client::{ApiError, Listing};
use crate::kube::{crd, immutable, webhook};
use crate::model::{ADMISSION, CORE, Fields, Finding, RECORD_OF, Severity, Verb};
use crate::plan::{Action, Inputs, Plan, Step, finding};
use crate::policy::data;

/// Adds its findings to the plan's. With `previewing`, all that can be tried is.
pub async fn check(
    session: &Session,
    inputs: Inputs<'_>,
    plan: &mut Plan,
    previewing: bool,
) -> Result<HashMap<usize, Rehearsal>, ApiError> {
    if !plan.writes() {
        return Ok(HashMap::new());
    }
    let installed = !inputs.record.revisions.is_empty();
    let steps =
        try_join_all(plan.steps.iter().filter(|step| is_checked(step)).map(|step| check_step(session, inputs, step)));
    let (mut access, steps, record, edits, trials) = tokio::join!(
        access::check(session, inputs, plan),
        steps,
        check_record(session, installed),
        edits::check(session, inputs, plan),
        Trials::make(session, inputs, plan, installed || previewing)
    );
    plan.findings.extend(steps?.into_iter().flatten().chain(record).chain(edits?));
    let (trials, planned) = (trials?, recreations(plan));
    let rehearsals = trials.judge(session, inputs, plan);
    // To make an object again takes the right to delete it.
    if recreations(plan) > planned {
        access = access::check(session, inputs, plan).await;
    }
    let access = access.or_else(|error| unverified(error, "permissions").map(Some))?;
    // Whoever reviews a plan need not be allowed to carry it out.
    let access =
        access.map(|it| if previewing { Finding { severity: it.severity.max(Severity::Warning), ..it } } else { it });
    plan.findings.extend(access);
    Ok(rehearsals)
}

fn recreations(plan: &Plan) -> usize {
    plan.steps.iter().filter(|step| step.verb() == Some(Verb::Recreate)).count()
}

fn unverified(error: ApiError, what: &str) -> Result<Finding, ApiError> {
    if error.is_fatal() {
        return Err(error);
    }
    let message = format!("{what} could not be checked: {error}");
    Ok(Finding { severity: Severity::Unverified, component: None, object: None, message, help: None })
}

fn is_checked(step: &Step) -> bool {
    let is_risky = || step.subject().is_some_and(|(key, _)| key.is_crd() || key.group == ADMISSION);
    matches!(step.action, Action::RequireNodes(_)) || (step.writes() && is_risky())
}

async fn check_step(session: &Session, inputs: Inputs<'_>, step: &Step) -> Result<Option<Finding>, ApiError> {
    let (result, what) = match &step.action {
        Action::RequireNodes(selector) => (check_nodes(session, step, selector).await, "nodes"),
        Action::Write(write) => match write.live.as_deref() {
            Some(live) if write.desired.object.key().is_crd() && !inputs.options.delete_data => {
                (check_schema(session, step, &write.desired.object.manifest, live).await, "stored fields")
            }
            _ => return Ok(check_webhook(session, step, &write.desired.object.manifest)),
        },
        _ => return Ok(None),
    };
    result.or_else(|error| unverified(error, what).map(|it| Some(finding(it.severity, step, it.message, None))))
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
async fn check_schema(
    session: &Session,
    step: &Step,
    wanted: &Value,
    live: &Value,
) -> Result<Option<Finding>, ApiError> {
    let mut losers = Vec::new();
    for resource in crd::resources(live) {
        let paths = immutable::pruned_fields(wanted, live, &resource.version).into_iter();
        let own = paths.map(|path| (path, immutable::schema(wanted, &resource.version)));
        let is_stored = live.texts("/status/storedVersions").any(|it| it == resource.version);
        let next = immutable::new_storage_schema(wanted, live).filter(|_| is_stored).map(|it| (".*".to_owned(), it));
        let risks: Vec<_> = own.chain(next).collect();
        if risks.is_empty() {
            continue;
        }
        let loses = |object: Value| {
            let (path, _) = risks.iter().find(|(path, schema)| immutable::holds_field(&object, path, schema))?;
            Some(format!("{} ({})", crate::model::Key::of(&object), &path[1..]).into())
        };
        losers.extend(session.client.brief().list(&resource, Listing::default(), loses).await?);
    }
    let losers: Vec<String> = losers.iter().map(|it| it.text("").to_owned()).collect();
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
        .find(|it| webhook::fails_closed(configuration, it) && webhook::matches(it, &request))?;
    let message =
        format!("{} is asked about the record's Secrets, so while it is down no run can repair it", hook.text("/name"));
    let help = format!("exempt the namespace {} in its namespaceSelector", installation.record_namespace);
    Some(finding(Severity::Warning, step, message, Some(help)))
}

async fn check_record(session: &Session, installed: bool) -> Option<Finding> {
    if !installed || !session.facts.applies_server_side() {
        return None;
    }
    let error = session.store().try_write().await.err().filter(ApiError::is_webhook_down)?;
    let help =
        format!("repair that webhook, or exempt the namespace {} from it", session.installation.record_namespace);
    Some(Finding {
        severity: Severity::Warning,
        component: None,
        object: None,
        message: format!("the record cannot be written: {error}"),
        help: Some(help),
    })
}
