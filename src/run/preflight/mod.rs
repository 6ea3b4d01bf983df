//! Everything that can be found out before the first write, in one report.
//!
//! [`conform`] goes first, since it may trim the manifests, and the plan is then made again. The other checks run
//! side by side. None of them writes, and none stops another: a check that cannot run is reported as unverified,
//! and only an error that would end any request ends preflight.

pub mod access;
pub mod conform;
mod edits;
pub mod locate;
pub mod rehearse;
pub mod schemas;
mod steps;
mod trial;

use std::collections::HashMap;

use self::conform::Conformity;
use self::rehearse::{Reach, Rehearsal, Trials};
use super::Session;
use crate::client::ApiError;
use crate::model::{Finding, Severity, Verb};
use crate::plan::{Inputs, Plan};
use crate::scheduler::StepId;

/// Adds its findings to the plan's. With `previewing`, all that can be tried is.
pub async fn check(
    session: &Session,
    inputs: Inputs<'_>,
    plan: &mut Plan,
    conformity: Conformity,
    previewing: bool,
) -> Result<HashMap<StepId, Rehearsal>, ApiError> {
    if !plan.writes() {
        return Ok(HashMap::new());
    }
    plan.findings.extend(conformity.findings);
    let installed = !inputs.record.revisions.is_empty();
    let reach = if installed || previewing { Reach::All } else { Reach::Updates };
    let (mut access, steps, record, edits, trials) = tokio::join!(
        access::check(session, inputs, plan),
        steps::check(session, inputs, plan),
        check_record(session, installed),
        edits::check(session, inputs, plan),
        Trials::make(session, inputs, plan, reach, &conformity.faulty)
    );
    plan.findings.extend(steps?.into_iter().chain(record).chain(edits?));
    let planned_recreations = recreations(plan);
    let rehearsals = trials?.judge(session, inputs, plan);
    // To make an object again takes the right to delete it.
    if recreations(plan) > planned_recreations {
        access = access::check(session, inputs, plan).await;
    }
    match access {
        Ok(None) => {}
        // Whoever reviews a plan need not be allowed to carry it out.
        Ok(Some(finding)) if previewing && finding.severity == Severity::Refused => {
            plan.findings.push(Finding { severity: Severity::Warning, ..finding })
        }
        Ok(Some(finding)) => plan.findings.push(finding),
        Err(error) if error.is_fatal() => return Err(error),
        Err(error) => {
            let message = format!("permissions could not be checked: {error}");
            plan.findings.push(Finding {
                severity: Severity::Unverified,
                component: None,
                object: None,
                message,
                help: None,
            });
        }
    }
    Ok(rehearsals)
}

fn recreations(plan: &Plan) -> usize {
    plan.steps.iter().filter(|step| step.verb() == Some(Verb::Recreate)).count()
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
