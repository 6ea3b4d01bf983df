//! Asks the server for every permission that a plan needs.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::Value;

use crate::client::ApiError;
use crate::model::{Finding, Key, RBAC, Severity};
use crate::plan::permissions::{self, Permission};
use crate::plan::{Action, Inputs, Plan, bound_role};
use crate::policy::data;
use crate::run::Session;

/// An administrator needs just this one question.
pub async fn may_do_anything(session: &Session) -> Result<bool, ApiError> {
    let ask = || session.client.may(Permission::new("*", "*", "*", "", "").review());
    session.may_do_anything.get_or_try_init(ask).await.copied()
}

pub async fn check(session: &Session, inputs: Inputs<'_>, plan: &Plan) -> Result<Option<Finding>, ApiError> {
    if may_do_anything(session).await? {
        return Ok(None);
    }
    let mut reviews = Reviews { session, answers: HashMap::new() };
    let mut needed = permissions::needed(plan, &session.facts.apis, &session.installation);
    let has_home = inputs.has_home();
    needed.extend((has_home == Some(false)).then(|| Permission::new("create", "", "namespaces", "", "")));
    let mut missing = reviews.missing(needed).await?;

    // The server lets nobody grant what they do not hold, unless they may `escalate` or `bind`.
    let mut grants = grants(session, plan).await?;
    let not_exempt = reviews.missing(grants.iter().map(|(exemption, _)| exemption.clone()).collect()).await?;
    grants.retain(|(exemption, _)| not_exempt.contains(exemption));
    missing.extend(reviews.missing(grants.iter().flat_map(|(_, it)| it.iter().flatten().cloned()).collect()).await?);
    let unjudged: BTreeSet<_> = grants.into_iter().filter(|(_, it)| it.is_none()).map(|(it, _)| it).collect();

    let finding = |severity, message, help| Finding { severity, component: None, object: None, message, help };
    if missing.is_empty() {
        let roles = listed(unjudged.iter().map(|it| it.name.as_str()));
        let message =
            format!("whether this account may bind {roles} could not be checked: it cannot read what that grants");
        return Ok((!unjudged.is_empty()).then(|| finding(Severity::Unverified, message, None)));
    }
    missing.extend(unjudged);
    let exists = |name: &str| match name == session.installation.record_namespace {
        true => has_home == Some(true),
        false => name.is_empty() || inputs.live(&Key::namespace(name)).is_some(),
    };
    let first = match listed(missing.iter().map(|it| it.namespace.as_str()).filter(|name| !exists(name))) {
        none if none.is_empty() => none,
        namespaces => format!("see that the namespaces {namespaces} exist, then "),
    };
    let roles = permissions::roles(&missing, &session.installation);
    let help = format!("have an administrator {first}create this, and bind it to the account:\n{}", roles.trim_end());
    let message =
        format!("this account lacks permissions on {}", listed(missing.iter().map(|it| it.resource.as_str())));
    Ok(Some(finding(Severity::Refused, message, Some(help))))
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    data::some_of(&names.collect::<BTreeSet<_>>().into_iter().map(String::from).collect::<Vec<_>>())
}

/// The permission that exempts a role from the check, and what it grants, if it can be read.
type Grant = (Permission, Option<BTreeSet<Permission>>);

/// One for each role that is written or bound.
async fn grants(session: &Session, plan: &Plan) -> Result<Vec<Grant>, ApiError> {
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
                result => result.ok().flatten(),
            };
            roles.insert(role.clone(), live.unwrap_or_default());
        }
        let granted = roles.get(&role).filter(|it| !it.is_null()).map(|it| permissions::granted_by(it, &key.namespace));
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
