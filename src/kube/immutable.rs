//! Changes that the server refuses, or that would strand stored data.
//!
//! The table of immutable fields lets a plan know without a dry run. It need not be complete: the server's own
//! refusal, which [`is_immutability`] recognises, leads to the same decision. It must never name a field that can
//! change, since an object may be deleted on its word. The rest foresees what a CRD's new schema would prune.

use serde_json::Value;

use super::crd::{never_prunes, schema};
use super::fields::is_empty;
use crate::model::{API_EXTENSIONS, CORE, Fields, Key, RBAC};

const FREE: &str = "x-kubernetes-preserve-unknown-fields";
/// The server keeps these fields of a resource, whatever its schema says.
const IDENTITY: [&str; 3] = ["apiVersion", "kind", "metadata"];

fn immutable_pointers(key: &Key, live: &Value) -> &'static [&'static str] {
    let frozen = live["immutable"] == true;
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment" | "DaemonSet" | "ReplicaSet") if live["apiVersion"] == "apps/v1" => &["/spec/selector"],
        ("apps", "StatefulSet") => {
            &["/spec/selector", "/spec/serviceName", "/spec/podManagementPolicy", "/spec/volumeClaimTemplates"]
        }
        // Parts of a suspended Job's template may change, and only the server knows which.
        ("batch", "Job") if live["spec"]["suspend"] == true => &["/spec/selector", "/spec/completionMode"],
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
            return base.map(|base| base.at(pointer)).is_some_and(|old| {
                let takes_away = !includes(new, old) && includes(held, old);
                old != new && (takes_away || !includes(held, new))
            });
        }
        !includes(new, held) || !includes(held, new)
    };
    let pointer = immutable_pointers(&Key::of(wanted), live).iter().copied().find(changes)?;
    Some(pointer[1..].replace('/', "."))
}

/// Whether `whole` has every value of `part`. The server does not tell an empty map or list from an absent one.
fn includes(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, part)| includes(&whole[name], part)),
        Value::Array(parts) if !parts.is_empty() => {
            let items = whole.items("");
            items.len() == parts.len() && items.iter().zip(parts).all(|(item, part)| includes(item, part))
        }
        _ => is_empty(part) || whole == part,
    }
}

/// Whether a cause that the server gave is about immutability, and not about a mere mistake.
pub fn is_immutability(message: &str) -> bool {
    let phrases = [
        "is immutable",
        "cannot change roleRef",
        "may not change once set",
        "pod updates may not",
        "may not be changed in an update",
    ];
    phrases.iter().any(|phrase| message.contains(phrase))
        || (message.contains("updates to ") && message.contains(" are forbidden"))
}

/// Versions that the CRD has stored objects in, and that `wanted` no longer has.
pub fn stranded_versions<'a>(wanted: &Value, live: &'a Value) -> Vec<&'a str> {
    let kept = |version: &str| {
        wanted.text("/spec/version") == version
            || wanted.items("/spec/versions").iter().any(|listed| listed["name"] == version)
    };
    live.texts("/status/storedVersions").filter(|version| !kept(version)).collect()
}

/// Places in a stored version of a CRD where objects may hold fields that `wanted` would have the server
/// drop: a property that is gone, or a `*` for anything below a place that was free-form.
pub fn pruned_fields(wanted: &Value, live: &Value, version: &str) -> Vec<String> {
    let (old, new) = (schema(live, version), schema(wanted, version));
    if !live.texts("/status/storedVersions").any(|stored| stored == version) || !new.is_object() || never_prunes(wanted)
    {
        return Vec::new();
    }
    if never_prunes(live) {
        return vec![".*".into()];
    }
    let mut found = narrowed("", old, new);
    found.retain(|path| !path.split('.').nth(1).is_some_and(|name| IDENTITY.contains(&name)));
    found
}

/// The schema of a version that `wanted` makes the one to store, if no webhook converts to it. It prunes each
/// object at its next write.
pub fn new_storage_schema<'a>(wanted: &'a Value, live: &Value) -> Option<&'a Value> {
    fn storage(crd: &Value) -> Option<&str> {
        crd.items("/spec/versions")
            .iter()
            .find(|version| version["storage"] == true)
            .map(|version| version.text("/name"))
    }
    let version = storage(wanted).filter(|new| storage(live) != Some(new))?;
    let prunes = wanted.text("/spec/conversion/strategy") != "Webhook" && !never_prunes(wanted);
    Some(schema(wanted, version)).filter(|schema| prunes && schema.is_object())
}

/// The schema of an object's field, if it has one.
fn field_schema<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    schema["properties"].get(name).or(schema.get("additionalProperties"))
}

fn narrowed(path: &str, old: &Value, new: &Value) -> Vec<String> {
    let properties = |schema: &Value| {
        schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect::<Vec<_>>()
    };
    let (was_map, is_map) = (old["additionalProperties"].is_object(), new["additionalProperties"].is_object());
    // Even in a free-form object, pruning starts again below each field that the schema names.
    let names_more = (is_map && !was_map) || properties(new).iter().any(|name| old["properties"][name].is_null());
    let was_free = old[FREE] == true || (was_map && !is_map);
    let mut found = Vec::from_iter((was_free && (new[FREE] != true || names_more)).then(|| format!("{path}.*")));
    for name in properties(old) {
        let place = format!("{path}.{name}");
        let below = match field_schema(new, &name) {
            Some(new) => narrowed(&place, &old["properties"][&name], new),
            None if new[FREE] == true => continue,
            None => vec![place],
        };
        // A path cannot spell a name that has a dot.
        found.extend(below.into_iter().map(|inner| if name.contains('.') { format!("{path}.*") } else { inner }));
    }
    for (below, segment) in [("items", "[]"), ("additionalProperties", "{}")] {
        if old[below].is_object() && new[below].is_object() {
            found.extend(narrowed(&format!("{path}.{segment}"), &old[below], &new[below]));
        }
    }
    found
}

/// Whether `object` has a value at one of [`pruned_fields`]' paths. `schema` is the new one.
pub fn holds_field(object: &Value, path: &str, schema: &Value) -> bool {
    fn holds(value: &Value, path: &str, schema: &Value) -> bool {
        let Some(rest) = path.strip_prefix('.') else { return !value.is_null() };
        let (name, rest) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        let mut fields = value.as_object().into_iter().flatten();
        match name {
            "*" => loses_any(value, schema, Keeps::default()),
            "{}" => fields.any(|(_, value)| holds(value, rest, &schema["additionalProperties"])),
            "[]" => value.items("").iter().any(|item| holds(item, rest, &schema["items"])),
            _ => holds(&value[name], rest, field_schema(schema, name).unwrap_or(&Value::Null)),
        }
    }
    match path {
        ".*" => loses_any(object, schema, Keeps { identity: true, unknown: false }),
        _ => holds(object, path, schema),
    }
}

/// What a value keeps because of where it is, beyond what its own schema says.
#[derive(Clone, Copy, Default)]
struct Keeps {
    identity: bool,
    unknown: bool,
}

/// Whether the server's pruning would take anything from `value`, at any depth.
fn loses_any(value: &Value, schema: &Value, keeps: Keeps) -> bool {
    let identity = keeps.identity || schema["x-kubernetes-embedded-resource"] == true;
    let unknown = keeps.unknown || schema[FREE] == true;
    let is_lost = |(name, field): (&String, &Value)| match field_schema(schema, name) {
        _ if identity && IDENTITY.contains(&name.as_str()) => false,
        Some(schema) => loses_any(field, schema, Keeps::default()),
        None => !unknown,
    };
    value.as_object().into_iter().flatten().any(is_lost)
        || value.items("").iter().any(|item| loses_any(item, &schema["items"], Keeps { identity: false, unknown }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::yaml;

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
                "apps/v1",
                "Deployment",
                json!({"spec": {"selector": {"matchLabels": {"a": "1"}, "matchExpressions": []}}}),
                selector(json!({"a": "1"})),
                None,
            ),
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
    fn a_template_changes_only_if_the_stored_one_would() {
        let set = |claim: &str| {
            let claims = [yaml::parse(claim).unwrap()];
            json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": {"volumeClaimTemplates": claims}})
        };
        let live = set("{kind: PersistentVolumeClaim, labels: {a: b}, size: 1Gi, volumeMode: Filesystem}");
        for (base, wanted, changes) in [
            ("{size: 1024Mi}", "{size: 1024Mi}", false),
            ("{size: 1Gi}", "{size: 1Gi, kind: PersistentVolumeClaim, volumeMode: Filesystem}", false),
            ("{size: 5Mi}", "{size: 1Gi}", false),
            ("{size: 1Gi}", "{size: 2Gi}", true),
            ("{size: 1Gi}", "{size: 1Gi, volumeMode: Block}", true),
            ("{size: 1Gi, labels: {a: b}}", "{size: 1Gi}", true),
        ] {
            assert_eq!(changed_field(&set(wanted), Some(&set(base)), &live).is_some(), changes, "{base} to {wanted}");
        }

        let job = |zone: &str, suspend: bool| {
            let template = json!({"spec": {"nodeSelector": {"zone": zone}}});
            json!({"apiVersion": "batch/v1", "kind": "Job", "spec": {"suspend": suspend, "template": template}})
        };
        for suspend in [false, true] {
            let old = job("a", suspend);
            assert_eq!(changed_field(&job("b", suspend), Some(&old), &old).is_none(), suspend);
        }
    }

    /// The messages are those of Kubernetes 1.34.
    #[test]
    fn tells_immutability_from_a_mistake() {
        for (message, expected) in [
            ("Forbidden: updates to reclaimPolicy are forbidden.", true),
            ("Forbidden: updates to driverName are forbidden.", true),
            ("Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden", true),
            ("Forbidden: pod updates may not add or remove containers", true),
            ("Forbidden: may not be changed in an update.", true),
            ("Forbidden: field is immutable when `immutable` is set", true),
            ("Invalid value: [\"None\"]: may not change once set", true),
            ("Forbidden: field can not be less than status.capacity", false),
            ("Required value", false),
        ] {
            assert_eq!(is_immutability(message), expected, "{message}");
        }
    }

    #[test]
    #[rustfmt::skip]
    fn a_loss_is_found_at_any_depth() {
        let parse = |text: &str| yaml::parse(&text.replace("FREE", &format!("{FREE}: true"))).unwrap();
        let crd = |spec: &str, legacy: bool| {
            let versions = [json!({"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": parse(spec)}}}})];
            json!({"spec": {"preserveUnknownFields": legacy, "versions": versions}, "status": {"storedVersions": ["v1"]}})
        };
        let (closed, nested) = ("{properties: {a: {}}}", "{FREE, properties: {a: {properties: {b: {}}}}}");
        for (old, legacy, new, spec, loses) in [
            (closed, true, closed, "{a: 1, undeclared: 1}", true),
            (closed, true, closed, "{a: 1}", false),
            ("{FREE}", false, nested, "{a: {b: 1, c: 1}}", true),
            ("{FREE}", false, nested, "{a: {b: 1}, c: {d: 1}}", false),
            ("{FREE}", false, closed, "{a: {b: 1}}", true),
            ("{FREE}", false, closed, "{kind: x}", true),
            ("{FREE}", false, "{x-kubernetes-embedded-resource: true}", "{kind: x}", false),
            ("{FREE}", false, "{properties: {a: {FREE, items: {}}}}", "{a: [{b: 1}]}", false),
            ("{additionalProperties: {}}", false, closed, "{b: 1}", true),
            ("{properties: {a.b/c: {}}}", false, closed, "{a.b/c: 1}", true),
        ] {
            let (wanted, object) = (crd(new, false), json!({"kind": "K", "metadata": {"name": "n"}, "spec": parse(spec)}));
            let paths = pruned_fields(&wanted, &crd(old, legacy), "v1");
            let found = paths.iter().any(|path| holds_field(&object, path, schema(&wanted, "v1")));
            assert_eq!(found, loses, "{old} to {new}: {spec}");
        }
        assert!(pruned_fields(&crd(closed, true), &crd("{FREE}", true), "v1").is_empty());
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
