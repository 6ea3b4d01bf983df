//! Tries a plan's writes by dry run.

use std::collections::{HashMap, HashSet};

use futures::future::try_join_all;
use serde_json::Value;

use super::trial::attempt;
use crate::client::ApiError;
use crate::kube::immutable;
use crate::model::{Key, Severity};
use crate::plan::{Action, Change, Inputs, Plan, finding};
use crate::run::Session;
use crate::run::execute::step::complaint;

pub enum Rehearsal {
    /// With the object as it would be, if it exists already.
    Accepted(Option<Value>),
    Unverified(String),
}

/// By step, what came of the dry runs.
pub struct Trials {
    untried: HashMap<usize, Rehearsal>,
    replies: Vec<(usize, Result<Option<Value>, ApiError>)>,
}

impl Trials {
    /// Creations are tried only if `all`.
    pub async fn make(session: &Session, inputs: Inputs<'_>, plan: &Plan, all: bool) -> Result<Self, ApiError> {
        let mut untried = HashMap::new();
        let mut trials = Vec::new();
        for (index, step) in plan.steps.iter().enumerate().filter(|(_, step)| step.writes()) {
            let Action::Write(write) = &step.action else { continue };
            let key = write.desired.object.key();
            let resource = session.facts.apis.exact(write.desired.object.api_version(), &key.kind);
            let namespace = Key::namespace(&key.namespace);
            let obstacle = match resource {
                _ if !all && write.live.is_none() => continue,
                _ if !session.facts.applies_server_side() => "this server has no dry run",
                None => "its kind is not served yet",
                _ if !key.namespace.is_empty()
                    && inputs.live(&namespace).is_none()
                    && !inputs.snapshot.unreadable.contains_key(&namespace) =>
                {
                    "its namespace does not exist yet"
                }
                Some(resource) => {
                    trials.push(async move { Ok::<_, ApiError>((index, attempt(session, resource, write).await?)) });
                    continue;
                }
            };
            untried.insert(index, Rehearsal::Unverified(obstacle.into()));
        }
        Ok(Self { untried, replies: try_join_all(trials).await? })
    }

    /// Adds the server's objections to the plan's findings.
    pub fn judge(self, session: &Session, inputs: Inputs<'_>, plan: &mut Plan) -> HashMap<usize, Rehearsal> {
        let (mut rehearsals, changed_crds) = (self.untried, changed_kinds(plan));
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
            let message = complaint(session, &error, write);
            if let Some(field) = immutable_field(&error).filter(|_| write.change != Change::Recreate) {
                remade.push((index, field));
                continue;
            }
            // The plan has refused this already, and says how to migrate.
            if matches!(error.causes(), [only] if only.field.starts_with("status.storedVersions")) {
                continue;
            }
            let changes_by_then =
                changed_crds.contains(&(key.group, key.kind)) || (after_write[index] && !error.is_invalid());
            let severity = match error.is_invalid() || error.is_denial() {
                true if !changes_by_then => Severity::Refused,
                _ if lacks_permission(&error) => {
                    rehearsals.insert(index, Rehearsal::Unverified("this account may not try it".into()));
                    continue;
                }
                _ => Severity::Warning,
            };
            plan.findings.push(finding(severity, step, format!("a dry run says: {message}"), None));
            rehearsals.insert(index, Rehearsal::Unverified("its dry run failed".into()));
        }
        for (index, field) in remade {
            plan.found_immutable(inputs, index, &field);
        }
        rehearsals
    }
}

/// The groups and kinds whose CRD the plan changes, so that today's schema is not the one that will judge them.
fn changed_kinds(plan: &Plan) -> HashSet<(String, String)> {
    let written = plan.steps.iter().filter(|step| step.writes()).filter_map(|step| match &step.action {
        Action::Write(write) if write.desired.object.key().is_crd() => {
            Some(crate::kube::crd::resources(&write.desired.object.manifest))
        }
        _ => None,
    });
    written.flatten().map(|resource| (resource.group, resource.kind)).collect()
}

/// A quota or a pod security level forbids too, but that is about the object, and worth a warning.
fn lacks_permission(error: &ApiError) -> bool {
    let message = error.to_string();
    error.is_forbidden()
        && !error.is_denial()
        && ["User \"", "attempting to grant"].iter().any(|it| message.contains(it))
}

/// The field, if immutability is all that is wrong. A merely invalid object is never deleted.
fn immutable_field(error: &ApiError) -> Option<String> {
    let only = error.causes().iter().all(|cause| immutable::is_immutability(&cause.message));
    // A policy may use the same words, and is not to be got round by deleting the object.
    error
        .causes()
        .first()
        .filter(|_| only && !error.is_denial() && !error.is_conflict())
        .map(|cause| cause.field.clone())
}
