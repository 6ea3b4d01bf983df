//! What a fresh sandbox holds: its nodes, its mark, and what OpenShift would have brought.

use serde_json::{Value, json};

use super::Options;
use super::api::Creation;
use crate::model::Platform;

#[derive(Clone, Copy)]
enum Scope {
    Cluster,
    Namespaced,
}
use Scope::{Cluster, Namespaced};

/// Group, kind, plural and scope. Each is served as `v1`.
type Kind = (&'static str, &'static str, &'static str, Scope);

const OPENSHIFT: &[Kind] = &[
    ("apps.openshift.io", "DeploymentConfig", "deploymentconfigs", Namespaced),
    ("build.openshift.io", "BuildConfig", "buildconfigs", Namespaced),
    ("image.openshift.io", "ImageStream", "imagestreams", Namespaced),
    ("project.openshift.io", "Project", "projects", Cluster),
    ("route.openshift.io", "Route", "routes", Namespaced),
    ("security.openshift.io", "SecurityContextConstraints", "securitycontextconstraints", Cluster),
    ("template.openshift.io", "Template", "templates", Namespaced),
    ("user.openshift.io", "Group", "groups", Cluster),
];

const OPENSHIFT_3: &[Kind] = &[
    ("network.openshift.io", "ClusterNetwork", "clusternetworks", Cluster),
    ("network.openshift.io", "NetNamespace", "netnamespaces", Cluster),
];

const OPENSHIFT_4: &[Kind] = &[
    ("config.openshift.io", "ClusterOperator", "clusteroperators", Cluster),
    ("config.openshift.io", "ClusterVersion", "clusterversions", Cluster),
    ("config.openshift.io", "Proxy", "proxies", Cluster),
    ("monitoring.coreos.com", "Alertmanager", "alertmanagers", Namespaced),
    ("monitoring.coreos.com", "PodMonitor", "podmonitors", Namespaced),
    ("monitoring.coreos.com", "Prometheus", "prometheuses", Namespaced),
    ("monitoring.coreos.com", "PrometheusRule", "prometheusrules", Namespaced),
    ("monitoring.coreos.com", "ServiceMonitor", "servicemonitors", Namespaced),
];

/// In the shape of the one that OpenShift 4's monitoring operator creates: it notifies nobody.
const STOCK_ALERTMANAGER_CONFIG: &str = "\
route:
  receiver: Default
  group_by: [namespace]
  routes:
    - {receiver: Watchdog, matchers: [alertname = Watchdog]}
    - {receiver: Critical, matchers: [severity = critical]}
receivers: [{name: Default}, {name: Watchdog}, {name: Critical}]
";

/// The platform's own kinds, as CRDs that accept any content.
pub fn kinds(platform: Platform) -> Vec<Creation> {
    let kinds = match platform {
        Platform::Kubernetes => Vec::new(),
        Platform::OpenShift3 => [OPENSHIFT, OPENSHIFT_3].concat(),
        Platform::OpenShift4 => [OPENSHIFT, OPENSHIFT_4].concat(),
    };
    kinds.into_iter().map(definition).collect()
}

/// In batches, each of which may need the one before.
pub fn objects(options: Options) -> [Vec<Creation>; 2] {
    let mut first = nodes(options.platform);
    let mut second = if options.marked { mark(options.platform) } else { Vec::new() };
    match options.platform {
        Platform::Kubernetes => {}
        Platform::OpenShift3 => first.push(cluster_network()),
        Platform::OpenShift4 => {
            first.extend(openshift_4());
            second.push(alertmanager_secret());
        }
    }
    [first, second]
}

fn creation(collection: &str, object: Value) -> Creation {
    Creation { collection: collection.into(), object }
}

fn definition((group, kind, plural, scope): Kind) -> Creation {
    let scope = match scope {
        Cluster => "Cluster",
        Namespaced => "Namespaced",
    };
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    creation(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        json!({
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]},
        }),
    )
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

/// The ClusterOperator has no status: only a running operator could report one.
fn openshift_4() -> Vec<Creation> {
    let config = |kind: &str, plural: &str, name: &str| {
        creation(
            &format!("/apis/config.openshift.io/v1/{plural}"),
            json!({"apiVersion": "config.openshift.io/v1", "kind": kind, "metadata": {"name": name}, "spec": {}}),
        )
    };
    let namespace = json!({"name": "openshift-monitoring", "labels": {"openshift.io/cluster-monitoring": "true"}});
    vec![
        creation("/api/v1/namespaces", json!({"metadata": namespace})),
        config("ClusterOperator", "clusteroperators", "monitoring"),
        config("ClusterVersion", "clusterversions", "version"),
        config("Proxy", "proxies", "cluster"),
    ]
}

fn alertmanager_secret() -> Creation {
    creation(
        "/api/v1/namespaces/openshift-monitoring/secrets",
        json!({
            "metadata": {"name": "alertmanager-main", "labels": {"app.kubernetes.io/name": "alertmanager"}},
            "stringData": {"alertmanager.yaml": STOCK_ALERTMANAGER_CONFIG},
        }),
    )
}
