//! The claims, ConfigMaps and Secrets without which a pod does not start. The API server checks none.

use serde_json::Value;

use super::object::{beside, items, text};
use super::pod_status::State;
use crate::sandbox::api::{Api, Result};

#[derive(Debug, PartialEq)]
struct Need<'a> {
    /// `configmap` or `secret`, as the kubelet's messages have it.
    kind: &'static str,
    name: &'a str,
    keys: Vec<&'a str>,
    mounted: bool,
}

pub async fn unbound_claim(api: &Api, pod: &Value) -> Result<Option<State>> {
    for volume in items(&pod["spec"]["volumes"]) {
        let Some(name) = volume["persistentVolumeClaim"]["claimName"].as_str() else { continue };
        let problem = match api.find(&beside(pod, "persistentvolumeclaims", name)).await? {
            None => "not found",
            Some(claim) if claim["status"]["phase"] != "Bound" => "is not bound",
            Some(_) => continue,
        };
        return Ok(Some(State::Unschedulable(format!("persistentvolumeclaim {name:?} {problem}"))));
    }
    Ok(None)
}

pub async fn missing_configuration(api: &Api, pod: &Value) -> Result<Option<State>> {
    for Need { kind, name, keys, mounted } in needs(&pod["spec"]) {
        let message = match api.find(&beside(pod, &format!("{kind}s"), name)).await? {
            None => format!("{kind} {name:?} not found"),
            Some(found) => {
                match keys.iter().find(|key| found["data"][key].is_null() && found["binaryData"][key].is_null()) {
                    Some(key) => format!("couldn't find key {key} in {kind} {name:?}"),
                    None => continue,
                }
            }
        };
        let reason = if mounted { "ContainerCreating" } else { "CreateContainerConfigError" };
        return Ok(Some(State::Waiting { reason, message }));
    }
    Ok(None)
}

fn needs(spec: &Value) -> Vec<Need<'_>> {
    let mut references = Vec::new();
    for volume in items(&spec["volumes"]) {
        for source in items(&volume["projected"]["sources"]).iter().chain([volume]) {
            references.extend([("configmap", &source["configMap"], true), ("secret", &source["secret"], true)]);
        }
    }
    for container in items(&spec["initContainers"]).iter().chain(items(&spec["containers"])) {
        for source in items(&container["envFrom"]) {
            references.extend([("configmap", &source["configMapRef"], false), ("secret", &source["secretRef"], false)]);
        }
        for from in items(&container["env"]).iter().map(|variable| &variable["valueFrom"]) {
            references
                .extend([("configmap", &from["configMapKeyRef"], false), ("secret", &from["secretKeyRef"], false)]);
        }
    }
    let required = references.into_iter().filter(|(_, reference, _)| reference["optional"] != true);
    required
        .filter_map(|(kind, reference, mounted)| {
            let name = reference["name"].as_str().or(reference["secretName"].as_str())?;
            let keys = items(&reference["items"]).iter().chain([reference]).map(|item| text(&item["key"]));
            Some(Need { kind, name, keys: keys.filter(|key| !key.is_empty()).collect(), mounted })
        })
        // Every pod mounts this one, and every namespace gets it.
        .filter(|need| need.name != "kube-root-ca.crt")
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_every_required_reference() {
        let spec = json!({
            "volumes": [
                {"secret": {"secretName": "tls", "items": [{"key": "tls.crt"}]}},
                {"configMap": {"name": "extra", "optional": true}},
                {"projected": {"sources": [{"configMap": {"name": "rules"}}]}},
                {"emptyDir": {}},
            ],
            "initContainers": [{"envFrom": [{"configMapRef": {"name": "settings"}}]}],
            "containers": [{"env": [{"value": "x"}, {"valueFrom": {"secretKeyRef": {"name": "db", "key": "url"}}}]}],
        });
        let expected = [
            Need { kind: "secret", name: "tls", keys: vec!["tls.crt"], mounted: true },
            Need { kind: "configmap", name: "rules", keys: vec![], mounted: true },
            Need { kind: "configmap", name: "settings", keys: vec![], mounted: false },
            Need { kind: "secret", name: "db", keys: vec!["url"], mounted: false },
        ];
        assert_eq!(needs(&spec), expected);
    }
}
