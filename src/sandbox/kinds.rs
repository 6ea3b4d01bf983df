//! The kinds that OpenShift adds to Kubernetes. The sandbox serves them as CRDs that accept any content.

use serde_json::{Value, json};

use crate::model::{Platform, Resource};

pub const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// An API version, its namespaced kinds, and those of the whole cluster.
type Family = (&'static str, &'static [&'static str], &'static [&'static str]);

const OPENSHIFT: &[Family] = &[
    ("apps.openshift.io/v1", &["DeploymentConfig"], &[]),
    ("build.openshift.io/v1", &["BuildConfig"], &[]),
    ("image.openshift.io/v1", &["ImageStream"], &[]),
    ("project.openshift.io/v1", &[], &["Project"]),
    ("route.openshift.io/v1", &["Route"], &[]),
    ("security.openshift.io/v1", &[], &["SecurityContextConstraints"]),
    ("template.openshift.io/v1", &["Template"], &[]),
    ("user.openshift.io/v1", &[], &["Group"]),
];

const OPENSHIFT_3: &[Family] = &[("network.openshift.io/v1", &[], &["ClusterNetwork", "NetNamespace"])];

#[rustfmt::skip]
const OPENSHIFT_4: &[Family] = &[
    ("config.openshift.io/v1", &[],
        &["APIServer", "Authentication", "ClusterOperator", "ClusterVersion", "Console", "DNS", "Image", "Infrastructure",
          "Ingress", "Network", "OAuth", "Project", "Proxy", "Scheduler"]),
    ("machineconfiguration.openshift.io/v1", &[], &["MachineConfig", "MachineConfigPool"]),
    ("monitoring.coreos.com/v1", &["Alertmanager", "PodMonitor", "Prometheus", "PrometheusRule", "ServiceMonitor"], &[]),
    ("operator.openshift.io/v1", &["IngressController"], &[]),
    ("operators.coreos.com/v1", &["OperatorGroup"], &[]),
    ("operators.coreos.com/v1alpha1", &["CatalogSource", "ClusterServiceVersion", "InstallPlan", "Subscription"], &[]),
];

pub fn of(platform: Platform) -> Vec<Resource> {
    let families = match platform {
        Platform::Kubernetes => Vec::new(),
        Platform::OpenShift3 => [OPENSHIFT, OPENSHIFT_3].concat(),
        Platform::OpenShift4 => [OPENSHIFT, OPENSHIFT_4].concat(),
    };
    let mut resources = Vec::new();
    for (api_version, namespaced, cluster_wide) in families {
        for kind in namespaced.iter().chain(cluster_wide) {
            resources.push(resource(api_version, kind, namespaced.contains(kind)));
        }
    }
    resources
}

/// With the plural that its makers most likely gave it.
pub fn resource(api_version: &str, kind: &str, namespaced: bool) -> Resource {
    let singular = kind.to_lowercase();
    let plural = if singular.ends_with("constraints") {
        singular
    } else if singular.ends_with('s') {
        format!("{singular}es")
    } else if let Some(stem) = singular.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e'])) {
        format!("{stem}ies")
    } else {
        format!("{singular}s")
    };
    Resource::new(api_version, kind, &plural, namespaced)
}

pub fn definition(Resource { group, version, kind, plural, namespaced, .. }: &Resource) -> Value {
    let scope = if *namespaced { "Namespaced" } else { "Cluster" };
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    json!({
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [version]},
    })
}

/// The path of a kind's objects, in one namespace unless that is empty.
pub fn collection(resource: &Resource, namespace: &str) -> String {
    let root = if resource.group.is_empty() { "api" } else { "apis" };
    let scope = if namespace.is_empty() { String::new() } else { format!("namespaces/{namespace}/") };
    format!("/{root}/{}/{scope}{}", resource.api_version(), resource.plural)
}
