//! Asks the server for every permission that a plan needs.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;

use super::Session;
use crate::cluster::ApiError;
use crate::model::{Finding, Key, RBAC, Severity};
use crate::plan::permissions::{self, Permission};
use crate::plan::{Action, Plan, bound_role};

pub async fn check(session: &Session, plan: &Plan, record_exists: bool) -> Result<Option<Finding>, ApiError> {
    let mut reviews = Reviews { session, answers: HashMap::new() };
    // An administrator needs just this one question.
    if reviews.ask([Permission::new("*", "*", "*", "", "")].into()).await?.is_empty() {
        return Ok(None);
    }
    let mut needed = permissions::needed(plan, &session.facts.apis, &session.installation);
    if !record_exists && let Some(namespaces) = session.facts.apis.preferred("", "Namespace") {
        let home = session.client.get(namespaces, &Key::namespace(&session.installation.record_namespace)).await;
        needed.extend(matches!(home, Ok(None)).then(|| Permission::new("create", "", "namespaces", "", "")));
    }
    let mut missing = reviews.missing(needed).await?;

    // The server lets nobody grant what they do not hold, unless they may `escalate` or `bind`.
    let grants = grants(session, plan).await?;
    let not_exempt = reviews.missing(grants.iter().map(|(exemption, _)| exemption.clone()).collect()).await?;
    let granted =
        grants.into_iter().filter(|(exemption, _)| not_exempt.contains(exemption)).flat_map(|(_, granted)| granted);
    missing.extend(reviews.missing(granted.collect()).await?);
    if missing.is_empty() {
        return Ok(None);
    }
    let kinds: BTreeSet<_> = missing.iter().map(|it| it.resource.as_str()).collect();
    let kinds: Vec<_> = kinds.into_iter().map(String::from).collect();
    Ok(Some(Finding {
        severity: Severity::Refused,
        component: None,
        object: None,
        message: format!("this account lacks permissions on {}", crate::rules::data::some_of(&kinds)),
        help: Some(format!(
            "have an administrator create this, and bind it to the account:\n{}",
            permissions::roles(&missing, &session.installation).trim_end()
        )),
    }))
}

/// For each role that is written or bound: the permission that exempts, and what the role grants.
async fn grants(session: &Session, plan: &Plan) -> Result<Vec<(Permission, BTreeSet<Permission>)>, ApiError> {
    let rbac = plan.steps.iter().filter_map(|step| match &step.action {
        Action::Write(write) => {
            Some((write.desired.object.key(), write.desired.object.manifest.as_ref(), step.writes()))
        }
        _ => None,
    });
    let rbac: Vec<_> = rbac.filter(|(key, ..)| key.group == RBAC).collect();
    let mut roles: HashMap<Key, Value> =
        rbac.iter().map(|(key, manifest, _)| (key.clone(), (*manifest).clone())).collect();
    let mut grants = Vec::new();
    for (key, manifest, _) in rbac.iter().filter(|(_, _, writes)| *writes) {
        let (verb, role) =
            if key.kind.ends_with("Binding") { ("bind", bound_role(manifest)) } else { ("escalate", key.clone()) };
        if let Some(resource) = session.facts.apis.preferred(RBAC, &role.kind).filter(|_| !roles.contains_key(&role)) {
            let live = match session.client.get(resource, &role).await {
                Err(error) if error.is_fatal() => return Err(error),
                // A role that cannot be read cannot be judged here; the server will.
                result => result.ok().flatten(),
            };
            roles.insert(role.clone(), live.unwrap_or_default());
        }
        let granted = permissions::granted_by(roles.get(&role).unwrap_or(&Value::Null), &key.namespace);
        grants.push((permissions::exemption(verb, &role, &key.namespace), granted));
    }
    Ok(grants)
}

struct Reviews<'a> {
    session: &'a Session,
    answers: HashMap<Permission, bool>,
}

impl Reviews<'_> {
    /// Asks broadly first, since one yes for the cluster or a namespace answers for all within it.
    async fn missing(&mut self, mut needed: BTreeSet<Permission>) -> Result<BTreeSet<Permission>, ApiError> {
        let widenings: [fn(&Permission) -> Permission; 3] = [
            |it| Permission { namespace: String::new(), name: String::new(), ..it.clone() },
            |it| Permission { name: String::new(), ..it.clone() },
            Permission::clone,
        ];
        for widen in widenings {
            let denied = self.ask(needed.iter().map(widen).collect()).await?;
            needed.retain(|permission| denied.contains(&widen(permission)));
        }
        Ok(needed)
    }

    /// Returns those that are denied.
    async fn ask(&mut self, mut permissions: BTreeSet<Permission>) -> Result<BTreeSet<Permission>, ApiError> {
        let new: Vec<_> = permissions.iter().filter(|it| !self.answers.contains_key(it)).cloned().collect();
        let answers = try_join_all(new.iter().map(|permission| self.session.client.may(permission.review()))).await?;
        self.answers.extend(new.into_iter().zip(answers));
        permissions.retain(|permission| !self.answers[permission]);
        Ok(permissions)
    }
}
