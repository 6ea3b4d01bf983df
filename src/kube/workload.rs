//! What a workload's pods use, and which objects a selector picks.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::{CORE, Fields, Key};

/// The pointer to the pod template of a kind that runs pods. A Pod is its own template.
pub fn template_pointer(key: &Key) -> Option<&'static str> {
    match (key.group.as_str(), key.kind.as_str()) {
        (CORE, "Pod") => Some(""),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
        ("batch", "Job") | (CORE, "ReplicationController") | ("apps" | "extensions", "ReplicaSet") => {
            Some("/spec/template")
        }
        _ => rolls(key).then_some("/spec/template"),
    }
}

pub fn is_workload(key: &Key) -> bool {
    template_pointer(key).is_some()
}

/// Whether it does its work once, and can do it again only by being made anew.
pub fn runs_once(key: &Key) -> bool {
    key.is("batch", "Job") || key.is(CORE, "Pod")
}

/// Whether a change to its template replaces its pods.
pub fn rolls(key: &Key) -> bool {
    matches!(
        (key.group.as_str(), key.kind.as_str()),
        ("apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet") | ("apps.openshift.io", "DeploymentConfig")
    )
}

pub fn pod_template<'a>(key: &Key, manifest: &'a Value) -> &'a Value {
    template_pointer(key).map_or(&Value::Null, |pointer| manifest.at(pointer))
}

pub fn service_account(key: &Key, manifest: &Value) -> Key {
    let spec = pod_template(key, manifest).at("/spec");
    let name =
        [spec.text("/serviceAccountName"), spec.text("/serviceAccount")].into_iter().find(|name| !name.is_empty());
    Key::new(CORE, "ServiceAccount", &key.namespace, name.unwrap_or("default"))
}

/// The ConfigMaps and Secrets that its containers read.
pub fn configuration(key: &Key, manifest: &Value) -> BTreeSet<Key> {
    let spec = pod_template(key, manifest).at("/spec");
    let containers = || spec.items("/containers").iter().chain(spec.items("/initContainers"));
    let volumes = spec.items("/volumes").iter();
    let sources = (volumes.clone().chain(volumes.flat_map(|volume| volume.items("/projected/sources"))))
        .chain(containers().flat_map(|container| container.items("/envFrom")))
        .chain(containers().flat_map(|container| container.items("/env")));
    const REFERENCES: &[(&str, &str)] = &[
        ("ConfigMap", "/configMap/name"),
        ("ConfigMap", "/configMapRef/name"),
        ("ConfigMap", "/valueFrom/configMapKeyRef/name"),
        ("Secret", "/secret/secretName"),
        ("Secret", "/secret/name"),
        ("Secret", "/secretRef/name"),
        ("Secret", "/valueFrom/secretKeyRef/name"),
    ];
    let named = sources.flat_map(|source| REFERENCES.iter().map(|(kind, pointer)| (*kind, source.text(pointer))));
    named.filter(|(_, name)| !name.is_empty()).map(|(kind, name)| Key::new(CORE, kind, &key.namespace, name)).collect()
}

/// Everything that its pods name.
pub fn named_objects(key: &Key, manifest: &Value) -> BTreeSet<Key> {
    let spec = pod_template(key, manifest).at("/spec");
    let local = |kind, name| Key::new(CORE, kind, &key.namespace, name);
    let mut named = configuration(key, manifest);
    named.insert(service_account(key, manifest));
    named.insert(Key::new("scheduling.k8s.io", "PriorityClass", "", spec.text("/priorityClassName")));
    named.insert(Key::new("node.k8s.io", "RuntimeClass", "", spec.text("/runtimeClassName")));
    named.extend(spec.items("/imagePullSecrets").iter().map(|secret| local("Secret", secret.text("/name"))));
    let claims = spec.items("/volumes").iter().map(|volume| volume.text("/persistentVolumeClaim/claimName"));
    named.extend(claims.map(|name| local("PersistentVolumeClaim", name)));
    named.extend(manifest.items("/spec/volumeClaimTemplates").iter().map(storage_class));
    named.retain(|key| !key.name.is_empty());
    named
}

pub fn storage_class(claim: &Value) -> Key {
    Key::new("storage.k8s.io", "StorageClass", "", claim.text("/spec/storageClassName"))
}

/// Whether `labels` has every entry of the map `wanted`.
pub fn has_labels(wanted: &Value, labels: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(name, value)| labels[name] == *value)
}

/// Whether a label selector, with `matchLabels` and `matchExpressions`, picks `labels`.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |term: &Value| {
        let value = &labels[term.text("/key")];
        match term.text("/operator") {
            "In" => term.items("/values").contains(value),
            "NotIn" => !term.items("/values").contains(value),
            "Exists" => !value.is_null(),
            _ => value.is_null(),
        }
    };
    has_labels(&selector["matchLabels"], labels) && selector.items("/matchExpressions").iter().all(holds)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_all_that_pods_name() {
        let cron = json!({"spec": {"jobTemplate": {"spec": {"template": {"spec": {
            "priorityClassName": "high",
            "imagePullSecrets": [{"name": "pull"}],
            "initContainers": [{"envFrom": [{"secretRef": {"name": "env"}}]}],
            "containers": [{"env": [{"valueFrom": {"configMapKeyRef": {"name": "key"}}}]}],
            "volumes": [
                {"projected": {"sources": [{"secret": {"name": "projected"}}]}},
                {"persistentVolumeClaim": {"claimName": "data"}},
            ],
        }}}}}});
        let named = named_objects(&Key::new("batch", "CronJob", "n", "c"), &cron);
        let named: Vec<_> = named.iter().map(Key::to_string).collect();
        let expected = "ConfigMap/n/key PersistentVolumeClaim/n/data Secret/n/env Secret/n/projected Secret/n/pull \
                        ServiceAccount/n/default PriorityClass/high";
        assert_eq!(named.join(" "), expected);
    }
}
