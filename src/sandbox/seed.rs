//! What a fresh sandbox holds: its nodes, its mark, and what OpenShift would have brought.

use serde_json::{Value, json};

use super::api::Creation;
use super::{Options, kinds};
use crate::model::{Fields, Key, Platform, Resource};
use crate::yaml;

const OPENSHIFT_4_OBJECTS: &str = include_str!("openshift-4.yaml");

/// The platform's own kinds, as CRDs that accept any content.
pub fn kinds(platform: Platform) -> Vec<Creation> {
    kinds::of(platform).iter().map(|kind| creation(kinds::DEFINITIONS, kinds::definition(kind))).collect()
}

/// In batches, each of which may need the one before.
pub fn objects(options: Options) -> [Vec<Creation>; 2] {
    let mut first = nodes(options.platform);
    let mut second = if options.marked { mark(options.platform) } else { Vec::new() };
    match options.platform {
        Platform::Kubernetes => {}
        Platform::OpenShift3 => first.push(cluster_network()),
        Platform::OpenShift4 => {
            let (namespaces, others): (Vec<_>, Vec<_>) =
                openshift_4().into_iter().partition(|creation| creation.object["kind"] == "Namespace");
            first.extend(namespaces);
            second.extend(others);
        }
    }
    [first, second]
}

fn creation(collection: &str, object: Value) -> Creation {
    Creation { collection: collection.into(), object }
}

/// OpenShift 3 gives a role's label the value `true`, and the others leave it empty; either selector finds a node.
fn nodes(platform: Platform) -> Vec<Creation> {
    let roles: [&[(&str, &str)]; 3] = [
        &[("infra", "true"), ("master", "true")],
        &[("infra", ""), ("master", ""), ("control-plane", "")],
        &[("compute", "true"), ("worker", "")],
    ];
    (1..).zip(roles).map(|(number, roles)| node(&format!("sandbox-{number}"), roles, platform)).collect()
}

fn node(name: &str, roles: &[(&str, &str)], platform: Platform) -> Creation {
    let common = [
        ("kubernetes.io/hostname", name),
        ("kubernetes.io/os", "linux"),
        ("kubernetes.io/arch", "amd64"),
        ("beta.kubernetes.io/os", "linux"),
        ("beta.kubernetes.io/arch", "amd64"),
    ];
    let roles = roles.iter().map(|(role, value)| (format!("node-role.kubernetes.io/{role}"), *value));
    let labels: Value = common.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(roles).collect();
    let resources = json!({"cpu": "1000", "memory": "4Ti", "pods": "10000"});
    let now = jiff::Timestamp::now();
    creation(
        "/api/v1/nodes",
        json!({
            "metadata": {"name": name, "labels": labels},
            "status": {
                "capacity": resources,
                "allocatable": resources,
                "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated", "lastTransitionTime": now}],
                "nodeInfo": {"kubeletVersion": format!("v{}", super::programs::kubernetes(platform).version)},
            },
        }),
    )
}

/// Readable by anyone who is authenticated, so that a run with `--as` also knows where it is.
fn mark(platform: Platform) -> Vec<Creation> {
    const NAME: &str = "fitout-sandbox";
    let rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-public";
    let metadata = json!({"name": NAME});
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [NAME], "verbs": ["get"]});
    let binding = json!({
        "metadata": metadata,
        "roleRef": {"kind": "Role", "name": NAME},
        "subjects": [{"kind": "Group", "name": "system:authenticated"}],
    });
    let config_map = json!({"metadata": metadata, "data": {"platform": platform}});
    vec![
        creation("/api/v1/namespaces/kube-public/configmaps", config_map),
        creation(&format!("{rbac}/roles"), json!({"metadata": metadata, "rules": [rule]})),
        creation(&format!("{rbac}/rolebindings"), binding),
    ]
}

fn cluster_network() -> Creation {
    creation(
        "/apis/network.openshift.io/v1/clusternetworks",
        json!({
            "apiVersion": "network.openshift.io/v1",
            "kind": "ClusterNetwork",
            "metadata": {"name": "default"},
            "pluginName": "redhat/openshift-ovs-multitenant",
            "clusterNetworks": [{"CIDR": "10.128.0.0/14", "hostSubnetLength": 9}],
            "serviceNetwork": "127.96.0.0/16",
        }),
    )
}

fn openshift_4() -> Vec<Creation> {
    let mut served = kinds::of(Platform::OpenShift4);
    served.extend([
        Resource::new("v1", "Namespace", "namespaces", false),
        Resource::new("v1", "Secret", "secrets", true),
    ]);
    let place = |object: &Value| {
        let key = Key::of(object);
        let resource = served.iter().find(|resource| key.is(&resource.group, &resource.kind));
        creation(
            &kinds::collection(resource.expect("its kind is one of the sandbox's"), &key.namespace),
            object.clone(),
        )
    };
    let seed = yaml::parse(OPENSHIFT_4_OBJECTS).expect("the embedded file is valid YAML");
    seed.items("/items").iter().map(place).collect()
}
