//! Tries a plan's writes by dry run, and judges the server's objections.
//!
//! A dry run meets the cluster as it is now, and the write will meet it after the steps before it. So an objection
//! refuses the run only if none of those steps can lift it.

use std::collections::{HashMap, HashSet};

use futures::future::try_join_all;
use serde_json::Value;

use super::trial::attempt;
use crate::client::ApiError;
use crate::kube::crd;
use crate::model::{Key, Resource, Severity};
use crate::plan::{Action, Change, Inputs, Plan, Write, finding};
use crate::run::Session;
use crate::run::execute::obstacles;
use crate::run::execute::recreate::immutable_field;
use crate::run::execute::step::complaint;
use crate::scheduler::{StepId, numbered};

pub enum Rehearsal {
    /// With the object as it would be, if it exists already.
    Accepted(Option<Value>),
    Unverified(String),
}

/// Which writes are tried.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Those over an object that exists. To try each creation would double the requests of a first install.
    Updates,
    All,
}

/// By step, what came of the dry runs.
pub struct Trials {
    untried: HashMap<StepId, Rehearsal>,
    replies: Vec<(StepId, Result<Option<Value>, ApiError>)>,
}

impl Trials {
    /// The `faulty` objects are known not to fit their schemas.
    pub async fn make(
        session: &Session,
        inputs: Inputs<'_>,
        plan: &Plan,
        reach: Reach,
        faulty: &HashSet<Key>,
    ) -> Result<Self, ApiError> {
        let mut untried = HashMap::new();
        let mut trials = Vec::new();
        for (index, step) in numbered(&plan.steps).filter(|(_, step)| step.writes()) {
            let Action::Write(write) = &step.action else { continue };
            if reach == Reach::Updates && write.live.is_none() {
                continue;
            }
            match where_to_try(inputs, write, faulty) {
                Ok(resource) => {
                    trials.push(async move { Ok::<_, ApiError>((index, attempt(session, resource, write).await?)) })
                }
                Err(obstacle) => drop(untried.insert(index, Rehearsal::Unverified(obstacle.into()))),
            }
        }
        Ok(Self { untried, replies: try_join_all(trials).await? })
    }

    /// Adds the server's objections to the plan's findings.
    pub fn judge(self, session: &Session, inputs: Inputs<'_>, plan: &mut Plan) -> HashMap<StepId, Rehearsal> {
        let mut rehearsals = self.untried;
        let changed_kinds = changed_kinds(plan);
        let after_write = plan.graph.follows(|step| plan.steps[step].writes());
        let mut remade = Vec::new();
        for (index, result) in self.replies {
            let step = &plan.steps[index];
            let (Action::Write(write), Some((key, _))) = (&step.action, step.subject()) else { continue };
            let error = match result {
                Ok(reply) => {
                    rehearsals.insert(index, Rehearsal::Accepted(reply));
                    continue;
                }
                Err(error) => error,
            };
            if write.change != Change::Recreate
                && let Some(field) = immutable_field(&error)
            {
                remade.push((index, field));
                continue;
            }
            // The plan has refused this already, and says how to migrate.
            if matches!(error.causes(), [only] if only.field.starts_with("status.storedVersions")) {
                continue;
            }
            if let Some(cause) = says_nothing(&error, write) {
                rehearsals.insert(index, Rehearsal::Unverified(cause.into()));
                continue;
            }
            if let Some(rival) = obstacles::rivals(plan, index, &error).first() {
                let (refusal, old) = (complaint(session, &error, write), rival.object.key());
                let message = format!("a dry run says: {refusal}; so {old} will be deleted first");
                plan.findings.push(finding(Severity::Warning, step, message, None));
                rehearsals.insert(index, Rehearsal::Unverified("it cannot be tried beside what it replaces".into()));
                continue;
            }
            // A webhook or a policy may look at any other object. The server's own validation looks at the CRD.
            let may_be_lifted =
                changed_kinds.contains(&(key.group, key.kind)) || (error.is_denial() && after_write[index]);
            let is_final = (error.is_invalid() || error.is_denial()) && !may_be_lifted;
            let severity = if is_final { Severity::Refused } else { Severity::Warning };
            let message = format!("a dry run says: {}", complaint(session, &error, write));
            plan.findings.push(finding(severity, step, message, None));
            rehearsals.insert(index, Rehearsal::Unverified("its dry run failed".into()));
        }
        for (index, field) in remade {
            plan.found_immutable(inputs, index, &field);
        }
        rehearsals
    }
}

/// The error says why the write cannot be tried.
fn where_to_try<'a>(inputs: Inputs<'a>, write: &Write, faulty: &HashSet<Key>) -> Result<&'a Resource, &'static str> {
    let object = &write.desired.object;
    let key = object.key();
    if !inputs.facts.applies_server_side() {
        return Err("this server has no dry run");
    }
    let resource = inputs.facts.apis.exact(object.api_version(), &key.kind).ok_or("its kind is not served yet")?;
    let namespace = Key::namespace(&key.namespace);
    let may_exist = inputs.live(&namespace).is_some() || inputs.snapshot.unreadable.contains_key(&namespace);
    if !key.namespace.is_empty() && !may_exist {
        return Err("its namespace does not exist yet");
    }
    if faulty.contains(&key) {
        return Err("it does not fit its schema");
    }
    Ok(resource)
}

/// The groups and kinds whose CRD the plan changes, so that today's schema is not the one that will judge them.
fn changed_kinds(plan: &Plan) -> HashSet<(String, String)> {
    let written = plan.steps.iter().filter(|step| step.writes()).filter_map(|step| match &step.action {
        Action::Write(write) if write.desired.object.key().is_crd() => {
            Some(crd::resources(&write.desired.object.manifest))
        }
        _ => None,
    });
    written.flatten().map(|resource| (resource.group, resource.kind)).collect()
}

/// Why a failed dry run says nothing about the object, if it does not.
fn says_nothing(error: &ApiError, write: &Write) -> Option<&'static str> {
    if write.live.is_none() && error.is_absence_of(&write.desired.object.key().name) {
        return Some("its API cannot try a creation");
    }
    // A quota or a pod security level forbids too, but that is about the object, and worth a warning.
    let message = error.to_string();
    let names_account = ["User \"", "attempting to grant"].iter().any(|phrase| message.contains(phrase));
    (error.is_forbidden() && !error.is_denial() && names_account).then_some("this account may not try it")
}
