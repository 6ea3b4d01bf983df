//! Manifests against small schemas in each published form.

use serde_json::{Value, json};

use super::{Document, Schema, without};

fn crd(spec: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec}}});
    let versions = json!([{"name": "v1", "schema": {"openAPIV3Schema": schema}}]);
    json!({"apiVersion": "apiextensions.k8s.io/v1", "spec": {"versions": versions}})
}

fn said(schema: Schema, manifest: &Value) -> Vec<String> {
    schema.check(manifest).iter().map(|fault| format!("{fault}; {}", fault.help())).collect()
}

fn ports() -> Value {
    let port = json!({"port": {"type": "integer"}, "protocol": {"type": "string", "default": "TCP"}, "name": {}});
    json!({
        "type": "array", "items": {"type": "object", "properties": port},
        "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["port", "protocol"],
    })
}

#[test]
fn each_fault_says_what_was_meant() {
    let crd = crd(json!({"size": {"type": "integer"}, "tag": {"type": "string"}, "ports": ports()}));
    let cases = [
        (json!({"spec": {"sise": 1}}), "unknown field `spec.sise`; did you mean `size`?"),
        (json!({"size": 1}), "unknown field `size`; it belongs in `spec`"),
        (json!({"spec": {"protocol": "UDP"}}), "unknown field `spec.protocol`; it belongs in `spec.ports[]`"),
        (
            json!({"spec": {"ports": [{"port": 1, "tag": ""}]}}),
            "unknown field `spec.ports[0].tag`; it belongs in `spec`",
        ),
        (json!({"metadata": {"spec": {}}}), "unknown field `metadata.spec`; it belongs at the top of the object"),
        (json!({"metadata": {"lables": {}}}), "unknown field `metadata.lables`; did you mean `labels`?"),
        (json!({"spec": {"q": 1}}), "unknown field `spec.q`; on this cluster, choose from: ports, size, tag"),
        (json!({"spec": {"size": "2"}}), "`spec.size` must be a whole number, and is text; write it without quotes"),
        (json!({"spec": {"tag": 1.5}}), "`spec.tag` must be text, and is a number; put quotes around it"),
        (json!({"spec": {"ports": {"port": 1}}}), "`spec.ports` must be a list, and is a map"),
        (
            json!({"spec": {"ports": [{"port": 1, "name": "a"}, {"port": 1, "protocol": "TCP", "name": "b"}]}}),
            "`spec.ports[1]` has the same port and protocol as item 0 of its list",
        ),
    ];
    for (manifest, expected) in cases {
        let said = said(Schema::of_crd(&crd, "v1"), &manifest);
        assert!(matches!(&said[..], [only] if only.starts_with(expected)), "{manifest}: {said:?}");
    }
}

#[test]
fn what_a_schema_leaves_open_passes() {
    let embedded = json!({"type": "object", "x-kubernetes-embedded-resource": true, "properties": {"spec": {}}});
    let cases = [
        (json!({"type": "integer"}), json!(2.0)),
        (json!({"type": "number"}), json!(2)),
        (json!({"x-kubernetes-int-or-string": true}), json!("50%")),
        (json!({"type": "string", "nullable": true}), Value::Null),
        (json!({"type": "object"}), json!({"any": 1})),
        (json!({"type": "object", "additionalProperties": {"type": "string"}}), json!({"any": "a"})),
        (json!({"properties": {"a": {}}, "x-kubernetes-preserve-unknown-fields": true}), json!({"b": {"c": null}})),
        (json!({"type": "array", "items": {"type": "string"}}), json!(["a", "a"])),
        (ports(), json!([{"port": 53}, {"port": 53, "protocol": "UDP"}])),
        (embedded, json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}})),
    ];
    for (schema, value) in cases {
        let faults = Schema::of_crd(&crd(json!({"x": schema})), "v1").check(&json!({"spec": {"x": value}}));
        assert_eq!(faults, [], "{value}");
    }
    let mut legacy = crd(json!({"size": {"type": "integer"}}));
    legacy["apiVersion"] = json!("apiextensions.k8s.io/v1beta1");
    assert_eq!(Schema::of_crd(&legacy, "v1").check(&json!({"spec": {"other": 1}})), []);
}

#[test]
fn what_says_nothing_is_taken_out() {
    let labels = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let crd = crd(json!({"size": {"x-kubernetes-int-or-string": true}, "labels": labels, "ports": ports()}));
    let manifest = json!({
        "metadata": {"finalizers": ["a", "b", "a"]},
        "spec": {
            "size": null, "gone": null, "labels": {"a": null, "b": "c"},
            "ports": [null, {"port": 1}, {"port": 1}, {"port": 2, "name": "b", "protocol": null}],
        },
    });
    let faults = Schema::of_crd(&crd, "v1").check(&manifest);
    assert!(faults.iter().all(|fault| fault.problem == super::Problem::Redundant), "{faults:?}");
    let spec = json!({"labels": {"b": "c"}, "ports": [{"port": 1}, {"port": 2, "name": "b"}]});
    assert_eq!(without(&manifest, &faults), json!({"metadata": {"finalizers": ["a", "b"]}, "spec": spec}));
}

#[test]
fn both_versions_of_a_document_are_read() {
    let definitions = |refer: fn(&str) -> Value| {
        let kind = |version| json!([{"group": "", "version": version, "kind": "Pod"}]);
        let env = json!({"items": {}, "x-kubernetes-patch-strategy": "merge", "x-kubernetes-patch-merge-key": "name"});
        let spec = json!({"cpu": refer("api.Quantity"), "extra": refer("runtime.RawExtension"), "env": env});
        json!({
            "v1.Pod": {"properties": {"spec": refer("v1.PodSpec")}, "x-kubernetes-group-version-kind": kind("v1")},
            "v2.Pod": {"properties": {"other": {}}, "x-kubernetes-group-version-kind": kind("v2")},
            "v1.PodSpec": {"properties": spec},
            "api.Quantity": {"type": "string"},
            "runtime.RawExtension": {"properties": {"Raw": {}}},
        })
    };
    let v2 = json!({"definitions": definitions(|name| json!({"$ref": format!("#/definitions/{name}")}))});
    let v3 = definitions(|name| json!({"allOf": [{"$ref": format!("#/components/schemas/{name}")}]}));
    for published in [v2, json!({"components": {"schemas": v3}})] {
        let document = Document::parse(published.to_string().as_bytes()).unwrap();
        let env = json!([{"name": "a", "value": "1"}, {"name": "a", "value": "2"}]);
        let manifest = json!({"spec": {"cpu": 1, "cpus": 1, "extra": {"any": 1}, "env": env}});
        let faults = Schema::published(&document, "v1", "Pod").unwrap().check(&manifest);
        assert_eq!(faults.iter().map(|fault| fault.path.to_string()).collect::<Vec<_>>(), ["spec.cpus", "spec.env[1]"]);
        assert!(Schema::published(&document, "v3", "Pod").is_none());
    }
    assert!(Document::parse(b"<html>").is_none() && Document::parse(b"{}").is_none());
}
