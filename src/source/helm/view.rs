//! The cluster as a chart sees it: as it is now, with the CRDs of this run and the objects of what the chart needs.
//!
//! Discovery is answered from the facts that fitout has already. Only a `lookup` goes to the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::endpoint::Reply;
use crate::kube::crd;
use crate::model::{Facts, Fields, IF_ABSENT, Key, Lookup, Object, Resource, digest, split_api_version};
use crate::source::context::{Context, Refusal, in_namespace};

/// Every server has them, and fitout's facts leave out what cannot be read.
const REVIEWS: [(&str, &str); 3] = [
    ("authentication.k8s.io/v1", "TokenReview"),
    ("authorization.k8s.io/v1", "SelfSubjectAccessReview"),
    ("authorization.k8s.io/v1", "SubjectAccessReview"),
];

pub struct View<'a> {
    pub context: &'a Context<'a>,
    /// As [`with_crds`] gives them.
    pub resources: &'a [Resource],
    /// What is written before the chart's turn.
    pub upcoming: &'a (dyn Fn() -> Arc<[Object]> + Sync),
}

/// What the cluster serves, and what it will once the CRDs among `objects` are there.
pub fn with_crds<'a>(facts: &Facts, objects: impl Iterator<Item = &'a Object>) -> Vec<Resource> {
    let mut resources = facts.apis.resources.clone();
    let reviews = REVIEWS
        .map(|(api_version, kind)| Resource::new(api_version, kind, &format!("{}s", kind.to_lowercase()), false));
    let defined = objects.filter(|object| object.key().is_crd()).flat_map(|object| crd::resources(&object.manifest));
    let mut known: BTreeSet<String> = resources.iter().map(spelling).collect();
    resources.extend(reviews.into_iter().chain(defined).filter(|resource| known.insert(spelling(resource))));
    resources
}

/// As `.Capabilities.APIVersions` has it.
fn spelling(resource: &Resource) -> String {
    format!("{}/{}", resource.api_version(), resource.kind)
}

impl View<'_> {
    pub fn version(&self) -> String {
        let facts = self.context.facts;
        facts.apis.server_version.clone().unwrap_or_else(|| format!("v{}.0", facts.version))
    }

    /// `None` if its server does not answer, which is no news about the API.
    pub fn has(&self, api: &str) -> Option<bool> {
        if self.context.facts.apis.unavailable.iter().any(|version| api.starts_with(&format!("{version}/"))) {
            return None;
        }
        Some(
            self.api_versions().any(|version| version == api)
                || self.resources.iter().any(|resource| spelling(resource) == api),
        )
    }

    /// A digest of each group's kinds.
    pub fn groups(&self) -> BTreeMap<String, String> {
        let mut groups: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for resource in self.resources {
            groups.entry(&resource.group).or_default().insert(spelling(resource));
        }
        groups.into_iter().map(|(group, kinds)| (group.to_owned(), format!("{:.8}", digest(&kinds)))).collect()
    }

    /// With repeats, and in each group the preferred one first.
    fn api_versions(&self) -> impl Iterator<Item = String> {
        self.resources.iter().map(Resource::api_version).chain(self.context.facts.apis.unavailable.iter().cloned())
    }

    /// `None` if the path is not one of discovery.
    pub fn discovery(&self, path: &str) -> Option<Reply> {
        let version = self.context.facts.version;
        Some(match path.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
            ["version"] => Reply::ok(
                json!({"major": version.major.to_string(), "minor": version.minor.to_string(), "gitVersion": self.version()}),
            ),
            ["api"] => Reply::ok(json!({"kind": "APIVersions", "versions": ["v1"]})),
            ["apis"] => Reply::ok(self.group_list()),
            ["api", "v1"] => self.resource_list("v1"),
            ["apis", group, version] => self.resource_list(&format!("{group}/{version}")),
            _ => return None,
        })
    }

    fn group_list(&self) -> Value {
        let mut groups: BTreeMap<String, Vec<Value>> = BTreeMap::new();
        for api_version in self.api_versions().filter(|api_version| api_version.contains('/')) {
            let (group, version) = split_api_version(&api_version);
            let (versions, item) =
                (groups.entry(group.to_owned()).or_default(), json!({"groupVersion": api_version, "version": version}));
            if !versions.contains(&item) {
                versions.push(item);
            }
        }
        let group = |(name, versions): (String, Vec<Value>)| json!({"name": name, "preferredVersion": versions.first(), "versions": versions});
        json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": Value::from_iter(groups.into_iter().map(group))})
    }

    fn resource_list(&self, api_version: &str) -> Reply {
        let resources = self.resources.iter().filter(|resource| resource.api_version() == api_version);
        let item = |resource: &Resource| json!({"name": resource.plural, "kind": resource.kind, "namespaced": resource.namespaced, "verbs": ["get", "list"]});
        let resources: Vec<Value> = resources.map(item).collect();
        if self.context.facts.apis.unavailable.iter().any(|unavailable| unavailable == api_version) {
            return Reply::failure(503, &format!("the server of {api_version} does not answer"));
        }
        // Helm fails the `lookup` of an unknown version. With no cluster to know of it, that should just find nothing.
        if resources.is_empty() && self.context.cluster.is_some() {
            return Reply::not_found();
        }
        Reply::ok(
            json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": resources}),
        )
    }

    /// What the path of a `lookup` asks for. The key of a list has no name.
    pub fn subject(&self, path: &str) -> Option<(&Resource, Key)> {
        let parts: Vec<_> =
            path.trim_matches('/').split('/').map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
        let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
        let (group, version, rest) = match parts[..] {
            ["api", version, ref rest @ ..] => ("", version, rest),
            ["apis", group, version, ref rest @ ..] => (group, version, rest),
            _ => return None,
        };
        let (namespace, plural, name) = match *rest {
            [plural] => ("", plural, ""),
            [plural, name] => ("", plural, name),
            ["namespaces", namespace, plural] => (namespace, plural, ""),
            ["namespaces", namespace, plural, name] => (namespace, plural, name),
            _ => return None,
        };
        let is_it =
            |resource: &&Resource| resource.group == group && resource.version == version && resource.plural == plural;
        let resource = self.resources.iter().find(is_it)?;
        Some((resource, Key::new(group, &resource.kind, namespace, name)))
    }

    /// The one of a chart's `objects` that a `lookup` asks for. `namespace` is the release's.
    pub fn subject_among<'o>(&self, path: &str, objects: &'o [Object], namespace: &str) -> Option<&'o Object> {
        let key = in_namespace(self.subject(path)?.1, namespace);
        objects.iter().find(|object| in_namespace(object.key(), namespace) == key)
    }

    pub fn lookup(&self, path: &str) -> Reply {
        let Some((resource, key)) = self.subject(path) else { return Reply::not_found() };
        let mut found = match self.live(resource, &key) {
            Ok(found) => found,
            Err(refusal) => return Reply::failure(refusal.code.unwrap_or(502), &refusal.message),
        };
        let is_asked_for = |other: &Key| {
            other.is(&key.group, &key.kind)
                && (other.name == key.name || key.name.is_empty())
                && (other.namespace == key.namespace || (key.namespace.is_empty() && key.name.is_empty()))
        };
        for object in (self.upcoming)().iter().filter(|object| is_asked_for(&object.key())) {
            match found.iter_mut().find(|live| Key::of(live) == object.key()) {
                Some(live) => foresee(live, object),
                None => found.push(Value::clone(&object.manifest)),
            }
        }
        if key.name.is_empty() {
            found.sort_by_cached_key(Key::of);
            return list_of(resource, found);
        }
        found.pop().map_or_else(Reply::not_found, Reply::ok)
    }

    /// As in a cluster that holds nothing.
    pub fn blind_lookup(&self, path: &str) -> Reply {
        match self.subject(path) {
            Some((resource, key)) if key.name.is_empty() => list_of(resource, Vec::new()),
            _ => Reply::not_found(),
        }
    }

    fn live(&self, resource: &Resource, key: &Key) -> Result<Vec<Value>, Refusal> {
        match self.context.cluster {
            Some(cluster) if self.context.facts.apis.resources.contains(resource) => {
                (cluster.look_up)(&Lookup::new(&resource.api_version(), key.clone()))
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Whether the answer may be another once what the chart needs is running. A Secret or ConfigMap is all in its
    /// manifest, but any other object gets an address or a status, and one that nothing declares may come of an operator.
    pub fn is_premature(&self, path: &str) -> bool {
        let Some((resource, key)) = self.subject(path) else { return true };
        let is_plain = key.is_secret() || key.is("", "ConfigMap");
        self.live(resource, &key).is_ok_and(|found| found.is_empty())
            && !(is_plain && self.lookup(path) != self.blind_lookup(path))
    }
}

fn list_of(resource: &Resource, items: Vec<Value>) -> Reply {
    let kind = format!("{}List", resource.kind);
    Reply::ok(json!({"apiVersion": resource.api_version(), "kind": kind, "metadata": {}, "items": items}))
}

/// Makes `live` what it will be once `object` is written. The server's defaults stay, and so do the fields that are
/// left to others.
fn foresee(live: &mut Value, object: &Object) {
    if object.marked(IF_ABSENT) {
        return;
    }
    let rotated = object.generated.iter().map(|name| format!("/data/{name}"));
    let left: Vec<(String, Value)> = (object.ignore.iter().cloned().chain(rotated))
        .filter_map(|pointer| live.pointer(&pointer).cloned().map(|value| (pointer, value)))
        .collect();
    overlay(live, &object.manifest);
    for (pointer, value) in left {
        if let Some(field) = live.pointer_mut(&pointer) {
            *field = value;
        }
    }
}

fn overlay(live: &mut Value, declared: &Value) {
    if covers(live, declared) {
        return;
    }
    match (live, declared) {
        (Value::Object(live), Value::Object(declared)) => {
            for (name, field) in declared
                .iter()
                .filter(|(name, field)| !covers(live.get(*name).unwrap_or(&Value::Null), field))
                .collect::<Vec<_>>()
            {
                overlay(live.entry(name).or_insert(Value::Null), field);
            }
        }
        (live, declared) => *live = declared.clone(),
    }
}

/// Whether `live` has all that is declared. A server leaves out what is empty, and adds its defaults.
pub fn covers(live: &Value, declared: &Value) -> bool {
    match declared {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(name, field)| covers(&live[name], field)),
        Value::Array(items) => {
            items.len() == live.items("").len()
                && items.iter().zip(live.items("")).all(|(item, live)| covers(live, item))
        }
        Value::Number(number) if live.is_number() => live.as_f64() == number.as_f64(),
        _ => live == declared || (live.is_null() && (declared == "" || declared == false || declared == 0)),
    }
}

/// Changes when a chart could tell the difference, and not with each write to an object's bookkeeping.
pub fn fingerprint(reply: &Reply) -> String {
    if reply.code != 200 {
        return reply.code.to_string();
    }
    let mut body = reply.body.clone();
    let forget = |object: &mut Value| {
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.retain(|name, _| !matches!(name.as_str(), "resourceVersion" | "managedFields"));
        }
        // A node's kubelet sets it every few minutes.
        if let Some(Value::Array(conditions)) = object.pointer_mut("/status/conditions") {
            conditions
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .for_each(|condition| drop(condition.remove("lastHeartbeatTime")));
        }
    };
    forget(&mut body);
    body.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten().for_each(forget);
    digest(&body)
}
