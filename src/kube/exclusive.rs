//! Fields that the server refuses, or obeys wrongly, beside certain others.
//!
//! A write only adds to what defaults and other managers have put in an object, so a valid manifest can still make
//! an invalid object: our `valueFrom` beside their `value`. The server clears few of these by itself.
//! <https://github.com/kubernetes/enhancements/tree/master/keps/sig-api-machinery/1027-api-unions>

use serde_json::{Map, Value};

use super::fields::{counterpart, set_pointer, shared_item_key};
use super::{known_apis, workload};
use crate::model::{CORE, Fields, Key};

const HANDLERS: &[&str] = &["exec", "httpGet", "tcpSocket", "grpc", "sleep"];

/// By the name of a map, or of the list that it is an item of, the fields of which it may have only one.
const ONE_OF: &[(&str, &[&str])] = &[
    ("env", &["value", "valueFrom"]),
    ("valueFrom", &["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"]),
    ("volumeMounts", &["subPath", "subPathExpr"]),
    ("livenessProbe", HANDLERS),
    ("readinessProbe", HANDLERS),
    ("startupProbe", HANDLERS),
    ("postStart", HANDLERS),
    ("preStop", HANDLERS),
    ("clientConfig", &["url", "service"]),
    ("defaultBackend", &["service", "resource"]),
    ("port", &["name", "number"]),
    ("spec", &["minAvailable", "maxUnavailable"]),
];

/// In the map called `within`, `fields` may be set only while `switch` has one of the `values`.
struct Dependent {
    within: &'static [&'static str],
    switch: &'static str,
    values: &'static [&'static str],
    fields: &'static [&'static str],
}

const DEPENDENTS: &[Dependent] = &[
    Dependent {
        within: &["strategy", "updateStrategy"],
        switch: "type",
        values: &["RollingUpdate", "Rolling"],
        fields: &["rollingUpdate", "rollingParams"],
    },
    Dependent {
        within: &["conversion"],
        switch: "strategy",
        values: &["Webhook"],
        fields: &["webhook", "webhookClientConfig", "conversionReviewVersions"],
    },
    Dependent {
        within: &["seccompProfile", "appArmorProfile"],
        switch: "type",
        values: &["Localhost"],
        fields: &["localhostProfile"],
    },
    Dependent {
        within: &["spec"],
        switch: "sessionAffinity",
        values: &["ClientIP"],
        fields: &["sessionAffinityConfig"],
    },
];

/// Removes from `result`, which is `wanted` merged into `live`, what cannot stand beside `wanted`.
pub fn clear(wanted: &Value, live: &Value, result: &mut Value) {
    let key = Key::of(wanted);
    if !known_apis::is_built_in(&key.group) && !workload::is_workload(&key) {
        return;
    }
    clear_within("", wanted, result);
    if let Some(template) = workload::template_pointer(&key) {
        clear_account_alias(template, wanted, live, result);
    } else if key.is(CORE, "Service") {
        clear_for_service_type(wanted, result);
    } else if key.is(CORE, "ConfigMap") {
        for (ours, other) in [("data", "binaryData"), ("binaryData", "data")] {
            if let Some(Value::Object(keys)) = result.get_mut(other) {
                keys.retain(|name, _| wanted[ours][name].is_null() || !wanted[other][name].is_null());
            }
        }
    } else if key.kind == "APIService" && wanted["spec"]["insecureSkipTLSVerify"] == true {
        set_pointer(result, "/spec/caBundle", wanted.at("/spec/caBundle").clone());
    }
}

fn clear_within(name: &str, wanted: &Value, result: &mut Value) {
    match (wanted, result) {
        (Value::Object(wanted), Value::Object(result)) => {
            result.retain(|field, _| wanted.contains_key(field) || !is_ruled_out(name, field, wanted));
            for (field, value) in result {
                if let Some(wanted) = wanted.get(field) {
                    clear_within(field, wanted, value);
                }
            }
        }
        (Value::Array(wanted), Value::Array(items)) => {
            let Some(key) = shared_item_key(name, wanted, items) else { return };
            for item in items {
                if let Some(wanted) = counterpart(wanted, key, item) {
                    clear_within(name, wanted, item);
                }
            }
        }
        _ => {}
    }
}

/// Whether the map called `within` cannot have `field` beside the `wanted` ones.
fn is_ruled_out(within: &str, field: &str, wanted: &Map<String, Value>) -> bool {
    // All of a volume's fields but its name are sources, and it has one.
    if within == "volumes" {
        return wanted.len() > 1;
    }
    let has_rival = ONE_OF.iter().any(|(name, group)| {
        *name == within && group.contains(&field) && group.iter().any(|rival| wanted.contains_key(*rival))
    });
    let is_switched_off = DEPENDENTS.iter().any(|rule| {
        let switch = wanted.get(rule.switch).and_then(Value::as_str).unwrap_or_default();
        rule.within.contains(&within)
            && rule.fields.contains(&field)
            && !switch.is_empty()
            && !rule.values.contains(&switch)
    });
    has_rival || is_switched_off
}

/// A pod's account has two names, and the server fills in each from the other.
fn clear_account_alias(template: &str, wanted: &Value, live: &Value, result: &mut Value) {
    let [name, alias] = ["serviceAccountName", "serviceAccount"].map(|field| format!("{template}/spec/{field}"));
    let changes = [&name, &alias].iter().any(|pointer| result.at(pointer) != live.at(pointer));
    if wanted.at(&name).is_null() && changes {
        for pointer in [&name, &alias] {
            set_pointer(result, pointer, wanted.at(&alias).clone());
        }
    }
}

/// Newer servers clear most of these themselves.
fn clear_for_service_type(wanted: &Value, result: &mut Value) {
    let mut pointers = Vec::new();
    if result.text("/spec/type") != "LoadBalancer" {
        pointers.extend(["/spec/loadBalancerSourceRanges", "/spec/healthCheckNodePort"].map(String::from));
    }
    if matches!(result.text("/spec/type"), "" | "ClusterIP") {
        pointers.extend((0..result.items("/spec/ports").len()).map(|index| format!("/spec/ports/{index}/nodePort")));
        if result.items("/spec/externalIPs").is_empty() {
            pointers.push("/spec/externalTrafficPolicy".into());
        }
    }
    for pointer in pointers {
        set_pointer(result, &pointer, wanted.at(&pointer).clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::fields::overlay;
    use crate::yaml;

    #[test]
    #[rustfmt::skip]
    fn what_cannot_stand_beside_ours_goes() {
        let pod = "apiVersion: v1, kind: Pod";
        for (kind, wanted, live, expected) in [
            (pod, "env: [{name: A, valueFrom: {fieldRef: 1}}]", "env: [{name: A, value: x}, {name: B, value: x}]", "env: [{name: A, valueFrom: {fieldRef: 1}}, {name: B, value: x}]"),
            (pod, "env: [{name: A}]", "env: [{name: A, value: x}]", "env: [{name: A, value: x}]"),
            (pod, "volumes: [{name: v, emptyDir: {}}]", "volumes: [{name: v, hostPath: 1}]", "volumes: [{name: v, emptyDir: {}}]"),
            (pod, "livenessProbe: {exec: 1}", "livenessProbe: {httpGet: 1, period: 1}", "livenessProbe: {exec: 1, period: 1}"),
            (pod, "strategy: {type: Recreate}", "strategy: {rollingUpdate: 1}", "strategy: {type: Recreate}"),
            (pod, "strategy: {}", "strategy: {rollingUpdate: 1}", "strategy: {rollingUpdate: 1}"),
            ("apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition", "conversion: {strategy: None}", "conversion: {webhook: 1}", "conversion: {strategy: None}"),
            ("apiVersion: policy/v1, kind: PodDisruptionBudget", "minAvailable: 1", "maxUnavailable: 1", "minAvailable: 1"),
            ("apiVersion: x.example/v1, kind: Thing", "minAvailable: 1", "maxUnavailable: 1", "minAvailable: 1, maxUnavailable: 1"),
        ] {
            let [wanted, live, expected] = [wanted, live, expected].map(|spec| yaml::parse(&format!("{{{kind}, spec: {{{spec}}}}}")).unwrap());
            let mut result = live.clone();
            overlay("", &wanted, &mut result);
            clear(&wanted, &live, &mut result);
            assert_eq!(result, expected);
        }
    }
}
