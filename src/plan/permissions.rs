//! The permissions that a plan needs, and the roles that would grant missing ones.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Action, Change, Need, Plan, Step};
use crate::kube::olm;
use crate::model::{Address, Apis, Fields, Installation, Key, Lookup, Operation, RBAC, Read, Site};
use crate::yaml;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission {
    /// Empty for the whole cluster.
    pub namespace: String,
    pub group: String,
    /// A plural, with any subresource after a slash; or a URL.
    pub resource: String,
    pub is_url: bool,
    pub verb: String,
    /// Empty for any.
    pub name: String,
}

impl Permission {
    pub fn new(verb: &str, group: &str, resource: &str, namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            group: group.into(),
            resource: resource.into(),
            is_url: false,
            verb: verb.into(),
            name: name.into(),
        }
    }

    fn of_url(verb: &str, url: &str) -> Self {
        Self { is_url: true, ..Self::new(verb, "", url, "", "") }
    }

    /// Whether an RBAC rule grants all of it. A `*` of its own is covered only by another.
    pub fn is_covered_by(&self, rule: &Value) -> bool {
        let lists = |pointer, wanted: &str| rule.texts(pointer).any(|listed| listed == "*" || listed == wanted);
        if self.is_url {
            let covers =
                |url: &str| url.strip_suffix('*').map_or(url == self.resource, |stem| self.resource.starts_with(stem));
            return lists("/verbs", &self.verb) && rule.texts("/nonResourceURLs").any(covers);
        }
        let of_any_resource = self.resource.split_once('/').map(|(_, subresource)| format!("*/{subresource}"));
        lists("/verbs", &self.verb)
            && lists("/apiGroups", &self.group)
            && (lists("/resources", &self.resource) || of_any_resource.is_some_and(|wide| lists("/resources", &wide)))
            && (rule.items("/resourceNames").is_empty() || rule.texts("/resourceNames").any(|name| name == self.name))
    }

    /// The `spec` of an access review.
    pub fn review(&self) -> Value {
        if self.is_url {
            return json!({"nonResourceAttributes": {"verb": self.verb, "path": self.resource}});
        }
        let (resource, subresource) = self.resource.split_once('/').unwrap_or((&self.resource, ""));
        json!({"resourceAttributes": {
            "verb": self.verb, "group": self.group, "resource": resource, "subresource": subresource,
            "namespace": self.namespace, "name": self.name,
        }})
    }
}

fn verbs(step: &Step) -> &'static [&'static str] {
    match &step.action {
        Action::Wait(_) => &["get"],
        Action::Absent { need: Need::Write | Need::Recheck, .. } => &["get", "delete"],
        _ if !step.writes() => &[],
        Action::Write(write) if write.change == Change::Recreate => &["get", "create", "patch", "delete"],
        Action::Write(write) if write.change == Change::Create => &["get", "create", "patch"],
        Action::Edit { edit, .. } if edit.document.is_some() => &["get", "create", "patch"],
        Action::Delete(_) | Action::Cleanup(_) => &["get", "delete"],
        _ => &["get", "patch"],
    }
}

/// What the steps and the record need. Kinds that are not known yet are left out.
pub fn needed(plan: &Plan, apis: &Apis, installation: &Installation) -> BTreeSet<Permission> {
    let record = ["get", "list", "create", "update", "delete"];
    let mut needed: BTreeSet<_> =
        record.iter().map(|verb| Permission::new(verb, "", "secrets", &installation.record_namespace, "")).collect();
    for step in &plan.steps {
        needed.extend(of_task(step, apis));
        let Some((key, _)) = step.subject() else { continue };
        let defined = || plan.defined.iter().find(|defined| key.is(&defined.group, &defined.kind));
        let Some(resource) = apis.preferred(&key.group, &key.kind).or_else(defined) else { continue };
        if matches!(&step.action, Action::Wait(waiting) if waiting.approves()) {
            needed.extend(
                ["get", "patch"].map(|verb| Permission::new(verb, olm::GROUP, "installplans", &key.namespace, "")),
            );
        }
        // The server authorises a request about a Namespace within that namespace.
        let exists = !matches!(&step.action, Action::Write(write) if write.change == Change::Create);
        let namespace = if key.is_namespace() && exists { &key.name } else { &key.namespace };
        needed.extend(
            verbs(step).iter().map(|verb| Permission::new(verb, &key.group, &resource.plural, namespace, &key.name)),
        );
    }
    needed
}

/// What a step needs that is about no one object.
fn of_task(step: &Step, apis: &Apis) -> Vec<Permission> {
    let to_look_up = |lookup: &Lookup| {
        let (key, verb) = (&lookup.key, if lookup.is_list() { "list" } else { "get" });
        let resource = apis.preferred(&key.group, &key.kind)?;
        Some(Permission::new(verb, &key.group, &resource.plural, &key.namespace, &key.name))
    };
    match &step.action {
        Action::Read { read: Read::Objects(lookup), is_due: true, .. } => to_look_up(lookup).into_iter().collect(),
        Action::Read { read: Read::Http(probe), .. } if let Address::Service { key, .. } = &probe.address => {
            vec![Permission::new("get", "", "services/proxy", &key.namespace, "")]
        }
        Action::Operate { operation: Operation::Program(program), .. }
            if let Some(call) = program.call.as_ref()
                && let Site::Pod { pods, .. } = &call.site =>
        {
            // A WebSocket begins as a GET, and newer servers ask for `create` as well.
            let exec = ["get", "create"]
                .map(|verb| Permission::new(verb, "", "pods/exec", &pods.key.namespace, &pods.key.name));
            exec.into_iter().chain(to_look_up(pods)).collect()
        }
        _ => Vec::new(),
    }
}

/// The permission that lets its holder write or bind `role` without holding what it grants.
pub fn exemption(verb: &str, role: &Key, namespace: &str) -> Permission {
    let plural = if role.kind == "Role" { "roles" } else { "clusterroles" };
    Permission::new(verb, RBAC, plural, namespace, &role.name)
}

/// Everything that `role` grants when bound in `namespace`.
pub fn granted_by(role: &Value, namespace: &str) -> BTreeSet<Permission> {
    let mut granted = BTreeSet::new();
    if !role["aggregationRule"].is_null() && role.items("/rules").is_empty() {
        granted.extend([Permission::new("*", "*", "*", namespace, ""), Permission::of_url("*", "*")]);
    }
    for rule in role.items("/rules") {
        let names: Vec<&str> =
            if rule.items("/resourceNames").is_empty() { vec![""] } else { rule.texts("/resourceNames").collect() };
        for verb in rule.texts("/verbs") {
            granted.extend(rule.texts("/nonResourceURLs").map(|url| Permission::of_url(verb, url)));
            for (group, resource) in rule
                .texts("/apiGroups")
                .flat_map(|group| rule.texts("/resources").map(move |resource| (group, resource)))
            {
                granted.extend(names.iter().map(|name| Permission::new(verb, group, resource, namespace, name)));
            }
        }
    }
    granted
}

/// Roles that grant `missing`, as YAML. Beyond a few namespaces, one ClusterRole stands for them all.
pub fn roles(missing: &BTreeSet<Permission>, installation: &Installation) -> String {
    let one_role = missing.iter().map(|permission| &permission.namespace).collect::<BTreeSet<_>>().len() > 4;
    let mut scopes: BTreeMap<&str, BTreeMap<_, BTreeSet<&str>>> = BTreeMap::new();
    for permission in missing {
        let rules = scopes.entry(if one_role { "" } else { &permission.namespace }).or_default();
        // Leave to bind any role is leave to do anything.
        let name = if permission.verb == "bind" { permission.name.as_str() } else { "" };
        rules
            .entry((permission.is_url, permission.group.as_str(), permission.resource.as_str(), name))
            .or_default()
            .insert(&permission.verb);
    }
    let documents = scopes.into_iter().map(|(namespace, rules)| {
        let rules = rules.into_iter().map(|((is_url, group, resource, name), verbs)| {
            if is_url {
                json!({"nonResourceURLs": [resource], "verbs": verbs})
            } else if name.is_empty() {
                json!({"apiGroups": [group], "resources": [resource], "verbs": verbs})
            } else {
                json!({"apiGroups": [group], "resources": [resource], "resourceNames": [name], "verbs": verbs})
            }
        });
        let name = format!("fitout-{}", installation.name);
        let (kind, metadata) = match namespace {
            "" => ("ClusterRole", json!({"name": name})),
            _ => ("Role", json!({"name": name, "namespace": namespace})),
        };
        yaml::to_string(&json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata, "rules": rules.collect::<Value>()}))
    });
    documents.collect::<Vec<_>>().join("---\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_covers_what_the_server_says_it_does() {
        let rule = |resource: &str, names: &[&str]| json!({"verbs": ["get"], "apiGroups": [""], "resources": [resource], "resourceNames": names});
        let get = |resource, name| Permission::new("get", "", resource, "n", name);
        let urls = json!({"verbs": ["*"], "nonResourceURLs": ["/logs/*"]});
        let cases = [
            (get("pods/log", "a"), rule("*", &[]), true),
            (get("pods/log", ""), rule("*/log", &[]), true),
            (get("pods/log", ""), rule("pods", &[]), false),
            (get("*", ""), rule("pods", &[]), false),
            (get("pods", "a"), rule("pods", &["a"]), true),
            (get("pods", ""), rule("pods", &["a"]), false),
            (Permission::new("list", "", "pods", "", ""), rule("*", &[]), false),
            (Permission::of_url("get", "/logs/a"), urls.clone(), true),
            (Permission::of_url("get", "/metrics"), urls, false),
            (Permission::of_url("get", "/metrics"), rule("*", &[]), false),
        ];
        for (permission, rule, expected) in cases {
            assert_eq!(permission.is_covered_by(&rule), expected, "{permission:?} by {rule}");
        }
    }

    #[test]
    fn every_url_is_not_every_resource() {
        let role = json!({"rules": [{"nonResourceURLs": ["*"], "verbs": ["get"]}]});
        let installation = Installation { name: "a".into(), record_namespace: "b".into(), id: "a.b".into() };
        let granted = granted_by(&role, "");
        assert_eq!(granted.first().unwrap().review(), json!({"nonResourceAttributes": {"verb": "get", "path": "*"}}));
        assert_eq!(yaml::parse(&roles(&granted, &installation)).unwrap()["rules"], role["rules"]);
    }
}
