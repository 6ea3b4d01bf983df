//! Changes that the server refuses, or that would strand stored data.

use serde_json::Value;

use super::fields::project;
use crate::model::{API_EXTENSIONS, CORE, Fields, Key, RBAC};

fn immutable_pointers(key: &Key, live: &Value) -> &'static [&'static str] {
    let frozen = live["immutable"] == true;
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment" | "DaemonSet" | "ReplicaSet") if live["apiVersion"] == "apps/v1" => &["/spec/selector"],
        ("apps", "StatefulSet") => {
            &["/spec/selector", "/spec/serviceName", "/spec/podManagementPolicy", "/spec/volumeClaimTemplates"]
        }
        ("batch", "Job") => &["/spec/selector", "/spec/template", "/spec/completionMode"],
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => &["/roleRef/kind", "/roleRef/name"],
        (CORE, "Service") => &["/spec/clusterIP"],
        (CORE, "Secret") if frozen => &["/type", "/data"],
        (CORE, "Secret") => &["/type"],
        (CORE, "ConfigMap") if frozen => &["/data", "/binaryData"],
        (CORE, "PersistentVolumeClaim") => {
            &["/spec/accessModes", "/spec/storageClassName", "/spec/volumeMode", "/spec/selector"]
        }
        ("storage.k8s.io", "StorageClass") => &["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"],
        ("scheduling.k8s.io", "PriorityClass") => &["/value", "/preemptionPolicy"],
        ("networking.k8s.io", "IngressClass") => &["/spec/controller"],
        (API_EXTENSIONS, _) => &["/spec/scope", "/spec/names/kind"],
        _ => &[],
    }
}

/// The immutable field that writing `wanted` would change. `base` is what was last written, if known.
pub fn changed_field(wanted: &Value, base: Option<&Value>, live: &Value) -> Option<String> {
    let changes = |pointer: &&str| {
        let (new, held) = (wanted.at(pointer), live.at(pointer));
        if new.is_null() || new == "" || held.is_null() {
            return false;
        }
        // The server fills in and respells templates, so only what we wrote before tells of a change.
        if pointer.ends_with("template") || pointer.ends_with("Templates") {
            return base.is_some_and(|base| base.at(pointer) != new);
        }
        if new.is_object() { new != held } else { *new != project("", new, held) }
    };
    let pointer = immutable_pointers(&Key::of(wanted), live).iter().copied().find(changes)?;
    Some(pointer[1..].replace('/', "."))
}

/// Whether a cause that the server gave is about immutability, and not about a mere mistake.
pub fn is_immutability(message: &str) -> bool {
    [
        "is immutable",
        "cannot change roleRef",
        "may not change once set",
        "updates to statefulset spec for fields other than",
        "pod updates may not change fields",
        "may not be changed in an update",
        "updates to parameters are forbidden",
    ]
    .iter()
    .any(|phrase| message.contains(phrase))
}

/// Versions that the CRD has stored objects in, and that `wanted` no longer has.
pub fn stranded_versions<'a>(wanted: &Value, live: &'a Value) -> Vec<&'a str> {
    let kept = |version: &str| {
        wanted.text("/spec/version") == version || wanted.items("/spec/versions").iter().any(|it| it["name"] == version)
    };
    live.texts("/status/storedVersions").filter(|version| !kept(version)).collect()
}

pub fn schema<'a>(crd: &'a Value, version: &str) -> &'a Value {
    let version = crd.items("/spec/versions").iter().find(|it| it["name"] == version);
    version.map_or(&Value::Null, |version| version.at("/schema/openAPIV3Schema"))
}

/// Places in a stored version of a CRD where objects may hold fields that `wanted` would have the server
/// drop: a property that is gone, or free-form data that no longer is.
pub fn pruned_fields(wanted: &Value, live: &Value, version: &str) -> Vec<String> {
    const FREE: &str = "x-kubernetes-preserve-unknown-fields";
    fn visit(path: &str, old: &Value, new: &Value, found: &mut Vec<String>) {
        if new[FREE] != true && old[FREE] == true {
            found.push(format!("{path}.*"));
        }
        for (name, old) in old["properties"].as_object().into_iter().flatten() {
            match new["properties"].get(name).or(new.get("additionalProperties").filter(|it| it.is_object())) {
                Some(new) => visit(&format!("{path}.{name}"), old, new, found),
                None if new[FREE] == true => {}
                None => found.push(format!("{path}.{name}")),
            }
        }
        for (below, segment) in [("items", "[]"), ("additionalProperties", "{}")] {
            if old[below].is_object() && new[below].is_object() {
                visit(&format!("{path}.{segment}"), &old[below], &new[below], found);
            }
        }
    }
    let mut found = Vec::new();
    if live.texts("/status/storedVersions").any(|stored| stored == version) && schema(wanted, version).is_object() {
        visit("", schema(live, version), schema(wanted, version), &mut found);
    }
    found.retain(|path| !matches!(path.as_str(), ".apiVersion" | ".kind") && !path.starts_with(".metadata"));
    found
}

/// Whether `object` has a value at one of [`pruned_fields`]' paths. `schema` is the new one.
pub fn holds_field(object: &Value, path: &str, schema: &Value) -> bool {
    let Some(rest) = path.strip_prefix('.') else { return !object.is_null() };
    let (name, rest) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
    let mut fields = object.as_object().into_iter().flatten();
    match name {
        "*" => fields.any(|(name, _)| {
            let always_kept = matches!(name.as_str(), "apiVersion" | "kind" | "metadata");
            schema["properties"][name].is_null() && schema["additionalProperties"].is_null() && !always_kept
        }),
        "{}" => fields.any(|(_, value)| holds_field(value, rest, &schema["additionalProperties"])),
        "[]" => object.items("").iter().any(|item| holds_field(item, rest, &schema["items"])),
        _ => holds_field(&object[name], rest, &schema["properties"][name]),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_the_immutable_field() {
        let object = |api_version: &str, kind: &str, mut fields: Value| {
            json_patch::merge(&mut fields, &json!({"apiVersion": api_version, "kind": kind}));
            fields
        };
        let selector = |labels: Value| json!({"spec": {"selector": {"matchLabels": labels}}});
        let cases = [
            (
                "apps/v1",
                "Deployment",
                selector(json!({"a": "1"})),
                selector(json!({"a": "1", "b": "2"})),
                Some("spec.selector"),
            ),
            ("apps/v1", "Deployment", selector(json!({"a": "1"})), selector(json!({"a": "1"})), None),
            (
                "rbac.authorization.k8s.io/v1",
                "RoleBinding",
                json!({"roleRef": {"name": "a"}}),
                json!({"roleRef": {"name": "b"}}),
                Some("roleRef.name"),
            ),
            ("v1", "Service", json!({"spec": {"clusterIP": ""}}), json!({"spec": {"clusterIP": "127.0.0.9"}}), None),
            (
                "v1",
                "Service",
                json!({"spec": {"clusterIP": "None"}}),
                json!({"spec": {"clusterIP": "127.0.0.9"}}),
                Some("spec.clusterIP"),
            ),
            ("v1", "ConfigMap", json!({"data": {"a": "1"}}), json!({"data": {"a": "2"}}), None),
            (
                "v1",
                "ConfigMap",
                json!({"data": {"a": "1"}}),
                json!({"data": {"a": "2"}, "immutable": true}),
                Some("data"),
            ),
        ];
        for (api_version, kind, wanted, live, expected) in cases {
            let (wanted, live) = (object(api_version, kind, wanted), object(api_version, kind, live));
            assert_eq!(changed_field(&wanted, None, &live).as_deref(), expected, "{wanted}");
        }
    }

    #[test]
    fn finds_fields_that_a_schema_would_drop() {
        let schema = |spec: Value| json!({"properties": {"spec": spec}});
        let crd = |spec: Value| json!({"spec": {"versions": [{"name": "v1", "schema": {"openAPIV3Schema": schema(spec)}}]}, "status": {"storedVersions": ["v1"]}});
        let old = json!({"x-kubernetes-preserve-unknown-fields": true, "properties": {"a": {}, "list": {"items": {"properties": {"b": {}}}}}});
        let new = json!({"properties": {"a": {}, "list": {"items": {}}}});
        let paths = pruned_fields(&crd(new.clone()), &crd(old.clone()), "v1");
        assert_eq!(paths, [".spec.*", ".spec.list.[].b"]);
        assert!(pruned_fields(&crd(old.clone()), &crd(old), "v1").is_empty());
        for (spec, expected) in
            [(json!({"a": 1, "list": [{}]}), false), (json!({"free": 1}), true), (json!({"list": [{"b": 1}]}), true)]
        {
            let object = json!({"spec": spec});
            assert_eq!(paths.iter().any(|path| holds_field(&object, path, &schema(new.clone()))), expected, "{object}");
        }
    }
}
