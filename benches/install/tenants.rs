//! Generated objects.

use serde_json::{Value, json};

use crate::load::{File, Load};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Each tenant is a namespace and nine objects in it.
pub fn load(count: usize) -> Load {
    Load::new("tenants", (0..count).flat_map(|number| File::by_stage(tenant(&format!("tenant-{number}")))).collect())
}

/// The text of a file that holds them all.
pub fn list(objects: Vec<Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, mut content: Value) -> Value {
    let identity = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}});
    json_patch::merge(&mut content, &identity);
    content
}

/// `pod` is merged into a minimal pod's spec.
pub fn deployment(namespace: &str, name: &str, pod: &Value) -> Value {
    let mut spec = json!({"containers": [{"name": "main", "image": "registry.example/app:1"}]});
    json_patch::merge(&mut spec, pod);
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": spec});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template});
    object("apps/v1", "Deployment", namespace, name, json!({"spec": spec}))
}

pub fn tenant(name: &str) -> Vec<Value> {
    let app = |api_version, kind, content| object(api_version, kind, name, "app", content);
    let container = json!({
        "name": "main",
        "image": "registry.example/app:1",
        "ports": [{"name": "http", "containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": "app"}}, {"secretRef": {"name": "app"}}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
    });
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "app"},
        "subjects": [{"kind": "ServiceAccount", "name": "app", "namespace": name}],
    });
    let policy = json!({"podSelector": {}, "ingress": [{"from": [{"podSelector": {}}]}]});
    vec![
        namespace(name),
        app("v1", "ResourceQuota", json!({"spec": {"hard": {"requests.cpu": "4", "requests.memory": "8Gi"}}})),
        app("networking.k8s.io/v1", "NetworkPolicy", json!({"spec": policy})),
        app("v1", "ServiceAccount", json!({})),
        app(RBAC, "Role", json!({"rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]})),
        app(RBAC, "RoleBinding", binding),
        app("v1", "ConfigMap", json!({"data": {"TENANT": name, "LOG_LEVEL": "info"}})),
        app("v1", "Secret", json!({"stringData": {"PASSWORD": format!("password of {name}")}})),
        deployment(name, "app", &json!({"serviceAccountName": "app", "containers": [container]})),
        app(
            "v1",
            "Service",
            json!({"spec": {"selector": {"app": "app"}, "ports": [{"port": 80, "targetPort": "http"}]}}),
        ),
    ]
}
