//! Tries a plan's patches by dry run, so that a misspelt field stops the run before its first write.
//!
//! A document is only text to the server, and an object that the run writes first is not yet as the patch will
//! find it. Those, and all patches on a server without dry run, are checked against the reply to the write.

use std::collections::HashSet;

use futures::future::try_join_all;

use crate::client::{ApiError, Patch};
use crate::kube::{known_apis, workload};
use crate::model::{Edit, EditedField, Finding, Key, Severity};
use crate::plan::{Action, Inputs, Plan, Step, finding};
use crate::policy::edit::{self, Guard, Loss};
use crate::run::Session;
use crate::scheduler::numbered;

enum Objection {
    UnknownField(String),
    /// An earlier step of the run may lift it.
    Other(String),
}

pub async fn check(session: &Session, inputs: Inputs<'_>, plan: &Plan) -> Result<Vec<Finding>, ApiError> {
    let mut patches = Vec::new();
    for (index, step) in numbered(&plan.steps).filter(|(_, step)| step.writes()) {
        if let Action::Edit { edit, .. } = &step.action
            && edit.document.is_none()
        {
            patches.push((index, edit));
        }
    }
    if patches.is_empty() {
        return Ok(Vec::new());
    }
    let writes = plan.steps.iter().filter(|step| step.writes() && matches!(step.action, Action::Write(_)));
    let written: HashSet<Key> = writes.filter_map(|step| Some(step.subject()?.0)).collect();
    patches.retain(|(_, edit)| !written.contains(&edit.key));
    let objections =
        try_join_all(patches.iter().map(|(index, edit)| {
            try_patch(session, inputs, (&plan.steps[*index].component, edit), &plan.ledger.edits)
        }))
        .await?;

    let follows_write = plan.graph.follows(|step| plan.steps[step].writes());
    let follows_new_schema = plan.graph.follows(|step| may_change_schemas(&plan.steps[step]));
    let mut findings = Vec::new();
    for ((index, edit), objection) in patches.into_iter().zip(objections) {
        let (message, may_pass_by_then) = match objection {
            None => continue,
            Some(Objection::UnknownField(message)) => {
                (message, follows_new_schema[index] && !known_apis::is_built_in(&edit.key.group))
            }
            Some(Objection::Other(message)) => (message, follows_write[index]),
        };
        let severity = if may_pass_by_then { Severity::Warning } else { Severity::Refused };
        let help = Some("correct the patch, and run again".into());
        findings.push(finding(severity, &plan.steps[index], format!("a dry run says: {message}"), help));
    }
    Ok(findings)
}

/// A CRD, or an operator that may bring its own.
fn may_change_schemas(step: &Step) -> bool {
    let is_source = |key: Key| key.is_crd() || workload::is_workload(&key) || !known_apis::is_built_in(&key.group);
    step.writes() && step.subject().is_some_and(|(key, _)| is_source(key))
}

async fn try_patch(
    session: &Session,
    inputs: Inputs<'_>,
    (component, edit): (&str, &Edit),
    known: &[EditedField],
) -> Result<Option<Objection>, ApiError> {
    let Some(resource) = session.facts.apis.exact(&edit.api_version, &edit.key.kind) else { return Ok(None) };
    let Some(live) = inputs.live(&edit.key) else { return Ok(None) };
    let mut edited = match edit::apply(component, edit, known, live) {
        Ok(Some(edited)) if session.facts.applies_server_side() => edited,
        Ok(_) => return Ok(None),
        Err(cause) => return Ok(Some(Objection::Other(cause))),
    };
    let operations = edit::guarded_operations(live, &edited.object, Guard::Fields);
    match session.client.patch(resource, &edit.key, Patch::Json, &operations, true).await {
        Ok(reply) => {
            let losses = edit::confirm(&mut edited.fields, live, &reply).unwrap_or_default();
            Ok(losses.first().map(|loss| match loss {
                Loss::Dropped(_) => Objection::UnknownField(loss.to_string()),
                Loss::Ignored(_) => Objection::Other(loss.to_string()),
            }))
        }
        Err(error) if error.is_fatal() => Err(error),
        Err(error) if error.is_failed_test() || !(error.is_invalid() || error.is_denial()) => Ok(None),
        Err(error) => {
            let message = session.reporter.mask().message(&error.patch_fault(), &[live, &edited.object]);
            Ok(Some(if error.is_unknown_field() {
                Objection::UnknownField(message)
            } else {
                Objection::Other(message)
            }))
        }
    }
}
