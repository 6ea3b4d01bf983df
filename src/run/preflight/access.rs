//! Asks the server for every permission that a plan needs.
//!
//! Two things can stop a write. The authorizers, of which RBAC is only one, decide whether it may be sent, and an
//! access review asks them all. Then the server lets nobody grant what they do not hold, unless the authorizers
//! allow them to `escalate` or `bind`; and there only what is held through RBAC counts. So an account that a
//! webhook authorizer allows nearly everything may still be unable to write a role:
//! <https://kubernetes.io/docs/reference/access-authn-authz/rbac/#privilege-escalation-prevention-and-bootstrapping>.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::client::ApiError;
use crate::model::{Fields, Finding, Key, RBAC, Resource, Severity};
use crate::plan::permissions::{self, Permission};
use crate::plan::{Action, Inputs, Plan, bound_role};
use crate::policy::data;
use crate::run::Session;

/// A review of rules must name a namespace. One without bindings gives those of the whole cluster.
const NO_NAMESPACE: &str = "fitout-no-such-namespace";

/// An administrator needs just this one round of questions.
pub async fn may_do_anything(session: &Session) -> Result<bool, ApiError> {
    let ask = async || {
        let questions = [
            Permission::new("*", "*", "*", "", ""),
            Permission::new("escalate", RBAC, "clusterroles", "", ""),
            Permission::new("bind", RBAC, "clusterroles", "", ""),
        ];
        let answers = try_join_all(questions.iter().map(|permission| session.client.may(permission.review()))).await?;
        Ok(!answers.contains(&false))
    };
    session.may_do_anything.get_or_try_init(ask).await.copied()
}

pub async fn check(session: &Session, inputs: Inputs<'_>, plan: &Plan) -> Result<Option<Finding>, ApiError> {
    if may_do_anything(session).await? {
        return Ok(None);
    }
    let mut reviews = Reviews { session, answers: HashMap::new() };
    let mut needed = permissions::needed(plan, &session.facts.apis, &session.installation);
    if inputs.has_home() == Some(false) {
        needed.insert(Permission::new("create", "", "namespaces", "", ""));
    }
    let mut missing = reviews.missing(needed).await?;

    let grants = grants(session, plan).await?;
    let not_exempt = reviews.missing(grants.iter().map(|grant| grant.exemption.clone()).collect()).await?;
    let (mut granted, mut unreadable) = (BTreeSet::new(), BTreeSet::new());
    for grant in grants.into_iter().filter(|grant| not_exempt.contains(&grant.exemption)) {
        match grant.permissions {
            Some(permissions) => granted.extend(permissions),
            None => drop(unreadable.insert(grant.exemption)),
        }
    }
    missing.extend(not_held(session, granted).await?);

    if !missing.is_empty() {
        missing.extend(unreadable);
        return Ok(Some(refusal(inputs, &missing)));
    }
    if unreadable.is_empty() {
        return Ok(None);
    }
    let roles = listed(unreadable.iter().map(|exemption| exemption.name.as_str()));
    let message =
        format!("whether this account may bind {roles} could not be checked: it cannot read what that grants");
    Ok(Some(Finding { severity: Severity::Unverified, component: None, object: None, message, help: None }))
}

fn refusal(inputs: Inputs, missing: &BTreeSet<Permission>) -> Finding {
    let exists = |name: &str| {
        if name == inputs.installation.record_namespace {
            inputs.has_home() == Some(true)
        } else {
            name.is_empty() || inputs.live(&Key::namespace(name)).is_some()
        }
    };
    let absent = listed(missing.iter().map(|permission| permission.namespace.as_str()).filter(|name| !exists(name)));
    let first =
        if absent.is_empty() { String::new() } else { format!("see that the namespaces {absent} exist, then ") };
    let roles = permissions::roles(missing, inputs.installation);
    let resources = listed(missing.iter().map(|permission| permission.resource.as_str()));
    Finding {
        severity: Severity::Refused,
        component: None,
        object: None,
        message: format!("this account lacks permissions on {resources}"),
        help: Some(format!(
            "have an administrator {first}create this, and bind it to the account:\n{}",
            roles.trim_end()
        )),
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    data::some_of(&names.collect::<BTreeSet<_>>().into_iter().map(String::from).collect::<Vec<_>>())
}

/// A role that is written or bound.
struct Grant {
    /// Whoever has this need not hold what the role grants.
    exemption: Permission,
    /// None if the role cannot be read.
    permissions: Option<BTreeSet<Permission>>,
}

async fn grants(session: &Session, plan: &Plan) -> Result<Vec<Grant>, ApiError> {
    let (mut roles, mut uses) = (HashMap::new(), Vec::new());
    for step in &plan.steps {
        let Action::Write(write) = &step.action else { continue };
        let (key, manifest) = (write.desired.object.key(), write.desired.object.manifest.as_ref());
        if key.group != RBAC {
            continue;
        }
        let (verb, role) = if key.kind.ends_with("Binding") {
            ("bind", bound_role(manifest))
        } else {
            roles.insert(key.clone(), manifest);
            ("escalate", key.clone())
        };
        if step.writes() {
            uses.push((verb, role, key.namespace));
        }
    }
    let foreign: BTreeSet<&Key> =
        uses.iter().map(|(_, role, _)| role).filter(|role| !roles.contains_key(role)).collect();
    let live = try_join_all(foreign.iter().map(|role| read_role(session, role))).await?;
    roles.extend(foreign.into_iter().zip(&live).filter_map(|(key, role)| Some((key.clone(), role.as_ref()?))));

    let grant = |(verb, role, namespace): &(&str, Key, String)| Grant {
        exemption: permissions::exemption(verb, role, namespace),
        permissions: roles.get(role).map(|role| permissions::granted_by(role, namespace)),
    };
    Ok(uses.iter().map(grant).collect())
}

async fn read_role(session: &Session, role: &Key) -> Result<Option<Value>, ApiError> {
    let Some(resource) = session.facts.apis.preferred(RBAC, &role.kind) else { return Ok(None) };
    match session.client.get(resource, role).await {
        Err(error) if error.is_fatal() => Err(error),
        result => Ok(result.ok().flatten()),
    }
}

/// Those that no RBAC rule gives the account. A webhook authorizer lists no rules, and so adds nothing here.
async fn not_held(session: &Session, mut wanted: BTreeSet<Permission>) -> Result<BTreeSet<Permission>, ApiError> {
    let reviews = Resource::new("authorization.k8s.io/v1", "SelfSubjectRulesReview", "selfsubjectrulesreviews", false);
    let rules_in = async |namespace: &str| {
        let spec = json!({"namespace": if namespace.is_empty() { NO_NAMESPACE } else { namespace }});
        let review = json!({"apiVersion": reviews.api_version(), "kind": reviews.kind, "spec": spec});
        let reply = session.client.create(&reviews, "", &review, false).await?;
        let rules = [reply.items("/status/resourceRules"), reply.items("/status/nonResourceRules")].concat();
        Ok::<_, ApiError>((namespace.to_owned(), rules))
    };
    let namespaces: BTreeSet<&str> = wanted.iter().map(|permission| permission.namespace.as_str()).collect();
    let held: HashMap<_, _> = try_join_all(namespaces.into_iter().map(rules_in)).await?.into_iter().collect();
    wanted.retain(|permission| !held[&permission.namespace].iter().any(|rule| permission.is_covered_by(rule)));
    Ok(wanted)
}

struct Reviews<'a> {
    session: &'a Session,
    answers: HashMap<Permission, bool>,
}

impl Reviews<'_> {
    /// Asks broadly first, since one yes for the cluster or a namespace answers for all within it.
    async fn missing(&mut self, mut needed: BTreeSet<Permission>) -> Result<BTreeSet<Permission>, ApiError> {
        let widenings: [fn(&Permission) -> Permission; 3] = [
            |exact| Permission { namespace: String::new(), name: String::new(), ..exact.clone() },
            |exact| Permission { name: String::new(), ..exact.clone() },
            Permission::clone,
        ];
        for widen in widenings {
            let denied = self.denied(needed.iter().map(widen).collect()).await?;
            needed.retain(|permission| denied.contains(&widen(permission)));
        }
        Ok(needed)
    }

    async fn denied(&mut self, mut permissions: BTreeSet<Permission>) -> Result<BTreeSet<Permission>, ApiError> {
        let new: Vec<_> = permissions.iter().filter(|asked| !self.answers.contains_key(asked)).cloned().collect();
        let answers = try_join_all(new.iter().map(|permission| self.session.client.may(permission.review()))).await?;
        self.answers.extend(new.into_iter().zip(answers));
        permissions.retain(|permission| !self.answers[permission]);
        Ok(permissions)
    }
}
