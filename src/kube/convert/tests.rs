use serde_json::json;

use super::*;
use crate::model::Platform;
use crate::yaml;

fn facts(platform: Platform, minor: u32) -> Facts {
    let version = KubeVersion::v1(minor);
    Facts { platform, version, multitenant: false, sandbox: false, apis: known_apis::assume(platform, version) }
}

fn manifest(api_version: &str, kind: &str, body: &str) -> Value {
    let mut manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}});
    manifest.as_object_mut().unwrap().extend(yaml::parse(body).unwrap().as_object().unwrap().clone());
    manifest
}

const PODS: &str = "spec: {template: {metadata: {labels: {app: x}}}}";
const OLD_PATH: &str = "spec: {rules: [{http: {paths: [{backend: {serviceName: a, servicePort: web}}]}}]}";
const CRD: &str = "apiextensions.k8s.io/v1beta1";
const HOOKS: &str = "admissionregistration.k8s.io/v1beta1";

#[test]
#[rustfmt::skip]
fn the_meaning_is_kept() {
    for (minor, from, kind, body, to, pointer, expected) in [
        (34, EXTENSIONS, "Deployment", PODS, "apps/v1", "/spec/selector", "{matchLabels: {app: x}}"),
        (34, EXTENSIONS, "Deployment", PODS, "apps/v1", "/metadata/labels", "{app: x}"),
        (11, EXTENSIONS, "Deployment", PODS, "apps/v1", "/spec/strategy/rollingUpdate", "{maxSurge: 1, maxUnavailable: 1}"),
        (34, EXTENSIONS, "Deployment", "spec: {selector: {}, strategy: {type: Recreate}}", "apps/v1", "/spec/strategy", "{type: Recreate}"),
        (34, "apps/v1beta1", "Deployment", PODS, "apps/v1", "/spec/revisionHistoryLimit", "2"),
        (34, EXTENSIONS, "DaemonSet", PODS, "apps/v1", "/spec/updateStrategy/type", "OnDelete"),
        (34, "apps/v1beta1", "StatefulSet", PODS, "apps/v1", "/spec/updateStrategy/type", "OnDelete"),
        (34, "apps/v1beta2", "DaemonSet", PODS, "apps/v1", "/spec/updateStrategy", "null"),
        (34, "batch/v1beta1", "CronJob", "spec: {schedule: x}", "batch/v1", "/spec", "{schedule: x}"),
        (11, "batch/v1", "CronJob", "spec: {schedule: x}", "batch/v1beta1", "/spec", "{schedule: x}"),
        (34, "policy/v1beta1", "PodDisruptionBudget", "spec: {selector: {}}", "policy/v1", "/spec/selector/matchExpressions/0/operator", "Exists"),
        (11, "policy/v1", "PodDisruptionBudget", "spec: {selector: {}}", "policy/v1beta1", "/spec/selector/matchExpressions/0/operator", "DoesNotExist"),
        (34, "policy/v1beta1", "PodDisruptionBudget", "spec: {selector: {matchLabels: {a: b}}}", "policy/v1", "/spec/selector", "{matchLabels: {a: b}}"),
        (34, EXTENSIONS, "Ingress", OLD_PATH, "networking.k8s.io/v1", "/spec/rules/0/http/paths/0", "{pathType: ImplementationSpecific, backend: {service: {name: a, port: {name: web}}}}"),
        (17, EXTENSIONS, "Ingress", OLD_PATH, "networking.k8s.io/v1beta1", "/spec/rules/0/http/paths/0/backend/serviceName", "a"),
        (11, "networking.k8s.io/v1", "Ingress", "spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}", EXTENSIONS, "/spec", "{backend: {serviceName: a, servicePort: 80}}"),
        (34, HOOKS, "MutatingWebhookConfiguration", "webhooks: [{sideEffects: None}]", "admissionregistration.k8s.io/v1", "/webhooks/0/failurePolicy", "Ignore"),
        (11, "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "webhooks: [{admissionReviewVersions: [v1, v1beta1], clientConfig: {service: {port: 443}}, rules: [{scope: '*'}]}]", HOOKS, "/webhooks/0/failurePolicy", "Fail"),
        (34, "autoscaling/v2beta1", "HorizontalPodAutoscaler", "spec: {metrics: [{object: {target: {name: a}, metricName: m, targetValue: 3}}]}", "autoscaling/v2", "/spec/metrics/0/object", "{describedObject: {name: a}, metric: {name: m}, target: {type: Value, value: 3}}"),
        (34, "v1", "Route", "spec: {host: h}", "route.openshift.io/v1", "/spec/host", "h"),
        (34, "v1", "ClusterRole", "rules: [{resources: [pods], apiGroups: null, attributeRestrictions: null}]", "rbac.authorization.k8s.io/v1", "/rules/0", "{resources: [pods], apiGroups: ['']}"),
        (34, "v1", "ClusterRole", "rules: [{resources: ['*'], verbs: ['*'], apiGroups: []}]", "rbac.authorization.k8s.io/v1", "/rules/0/apiGroups", "['']"),
        (34, "v1", "ClusterRole", "rules: [{resources: ['*'], verbs: ['*']}]", "rbac.authorization.k8s.io/v1", "/rules/0/apiGroups", "['*']"),
        (34, "v1", "RoleBinding", "roleRef: {name: edit}", "rbac.authorization.k8s.io/v1", "/roleRef/kind", "ClusterRole"),
        (11, OPENSHIFT_RBAC, "RoleBinding", "roleRef: {name: edit, namespace: a}", "rbac.authorization.k8s.io/v1", "/roleRef/kind", "Role"),
        (34, "v1", "RoleBinding", "{userNames: ['system:serviceaccount:a:b'], subjects: [{kind: User, name: c}]}", "rbac.authorization.k8s.io/v1", "/subjects", "[{kind: ServiceAccount, namespace: a, name: b}]"),
        (34, CRD, "CustomResourceDefinition", "spec: {version: v1, subresources: {status: {}}}", "apiextensions.k8s.io/v1", "/spec",
            "{scope: Namespaced, versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}"),
        (34, CRD, "CustomResourceDefinition", "spec: {version: v1, preserveUnknownFields: false, validation: {openAPIV3Schema: {type: object}}}", "apiextensions.k8s.io/v1", "/spec/versions/0/schema/openAPIV3Schema", "{type: object}"),
        (34, CRD, "CustomResourceDefinition", "spec: {version: v1, validation: {openAPIV3Schema: {properties: {metadata: {type: object}, spec: {type: object, stray: 1}}}}}", "apiextensions.k8s.io/v1", "/spec/versions/0/schema/openAPIV3Schema/properties",
            "{metadata: {type: object}, spec: {type: object, x-kubernetes-preserve-unknown-fields: true}}"),
    ] {
        let facts = facts(if minor == 11 { Platform::OpenShift3 } else { Platform::Kubernetes }, minor);
        let mut object = manifest(from, kind, body);
        let note = to_served(&mut object, &facts).unwrap();
        assert_eq!(note, Some(format!("{kind}/x was converted from {from} to {to}")));
        assert_eq!(object.text("/apiVersion"), to);
        assert_eq!(*object.at(pointer), yaml::parse(expected).unwrap(), "{from} {kind} {pointer}");
        assert_eq!(to_served(&mut object, &facts), Ok(None), "{from} {kind} was converted twice");
    }
}

#[test]
#[rustfmt::skip]
fn a_refusal_names_the_cause_and_the_replacement() {
    for (minor, from, kind, body, cause, replacement) in [
        (34, "policy/v1beta1", "PodSecurityPolicy", "{}", "does not serve", "Pod Security Admission"),
        (34, EXTENSIONS, "Deployment", "spec: {}", "no selector", "apps/v1"),
        (34, HOOKS, "ValidatingWebhookConfiguration", "webhooks: [{name: w}]", "sideEffects", "k8s.io/v1"),
        (34, "discovery.k8s.io/v1beta1", "EndpointSlice", "{}", "does not serve", "discovery.k8s.io/v1"),
        (14, "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "webhooks: [{admissionReviewVersions: [v1beta1], clientConfig: {service: {port: 8443}}}]", "service.port", HOOKS),
        (11, "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "webhooks: [{admissionReviewVersions: [v1beta1], rules: [{scope: Cluster}]}]", "scope", HOOKS),
        (11, "batch/v1", "CronJob", "spec: {timeZone: UTC}", "spec.timeZone", "batch/v1beta1"),
        (11, "apiextensions.k8s.io/v1", "CustomResourceDefinition", "{}", "does not serve", CRD),
        (11, "networking.k8s.io/v1", "Ingress", "spec: {rules: [{http: {paths: [{pathType: Exact}]}}]}", "pathType", EXTENSIONS),
        (34, CRD, "CustomResourceDefinition", "spec: {version: v1, validation: {openAPIV3Schema: {properties: {a: {anyOf: [{type: array}]}}}}}", "openAPIV3Schema.a sets `type` inside `anyOf`", "k8s.io/v1"),
    ] {
        let error = to_served(&mut manifest(from, kind, body), &facts(Platform::Kubernetes, minor)).unwrap_err();
        assert!(error.message.contains(cause) && error.help.as_ref().unwrap().contains(replacement), "{error:?}");
    }
}

#[test]
fn served_and_unknown_kinds_are_left_alone() {
    for (minor, from, kind) in [
        (17, CRD, "CustomResourceDefinition"),
        (11, EXTENSIONS, "Ingress"),
        (34, "example.com/v1beta1", "Deployment"),
        (34, "policy/v1beta1", "Unheard"),
    ] {
        let mut object = manifest(from, kind, PODS);
        assert_eq!(to_served(&mut object, &facts(Platform::Kubernetes, minor)), Ok(None));
        assert_eq!(object, manifest(from, kind, PODS));
    }
}

#[test]
fn no_shape_of_manifest_causes_a_panic() {
    fn any(rng: &mut fastrand::Rng, depth: u8) -> Value {
        const NAMES: &str = "spec metadata selector template labels strategy versions validation schema \
            openAPIV3Schema properties items anyOf rules http paths backend webhooks metrics object subjects";
        match rng.u8(..if depth == 0 { 2 } else { 8 }) {
            0 => Value::Null,
            1 => "text".into(),
            2 => (0..2).map(|_| any(rng, depth - 1)).collect(),
            _ => {
                let names: Vec<&str> = NAMES.split(' ').filter(|_| rng.u8(..4) == 0).collect();
                names.into_iter().map(|name| (name, any(rng, depth - 1))).collect()
            }
        }
    }
    let mut rng = fastrand::Rng::with_seed(3);
    let clusters = [facts(Platform::OpenShift3, 11), facts(Platform::Kubernetes, 34)];
    for conversion in CONVERSIONS.iter().cycle().take(CONVERSIONS.len() * 20) {
        let mut object = json!({"apiVersion": conversion.from[0], "kind": conversion.kinds[0]});
        for field in ["metadata", "spec", "rules", "webhooks"] {
            object[field] = any(&mut rng, 3);
        }
        for facts in &clusters {
            let mut converted = object.clone();
            if to_served(&mut converted, facts).is_ok_and(|note| note.is_some()) {
                assert!(facts.apis.exact(converted.text("/apiVersion"), conversion.kinds[0]).is_some());
            }
        }
    }
}
