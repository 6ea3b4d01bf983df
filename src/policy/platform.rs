//! What the platform and its controllers make, as opposed to fitout or a person.
//!
//! These are tables of names and marks. A copy that no table knows is recognised by the census, which finds it in
//! unrelated namespaces too.

use serde_json::Value;

use crate::model::{Fields, Key, Resident};

/// Labels that bootstrapping or an add-on manager puts on what it makes.
const LABELS: &[&str] = &[
    "kubernetes.io/bootstrapping",
    "kubernetes.io/cluster-service",
    "addonmanager.kubernetes.io/mode",
    "kube-aggregator.kubernetes.io/automanaged",
    "eks.amazonaws.com/component",
    "kubernetes.azure.com/managedby",
];

/// The beginnings of such annotations.
const ANNOTATIONS: &[&str] = &[
    "rbac.authorization.kubernetes.io/autoupdate",
    "apf.kubernetes.io/autoupdate-spec",
    "components.gke.io/",
    "include.release.openshift.io/",
    "release.openshift.io/create-only",
];

/// Whether it bears a mark of bootstrapping or of an add-on manager.
pub fn is_marked(object: &Value) -> bool {
    let mut annotations = object.at("/metadata/annotations").as_object().into_iter().flat_map(|map| map.keys());
    LABELS.iter().any(|label| object.label(label).is_some())
        || annotations.any(|name| ANNOTATIONS.iter().any(|start| name.starts_with(start)))
}

/// Whether it is one of the objects that configure OpenShift, such as `OAuth/cluster`.
pub fn is_singleton(key: &Key) -> bool {
    key.group == "config.openshift.io" && matches!(key.name.as_str(), "cluster" | "version")
}

/// Whether an object that existed before fitout is the platform's, by where it is or what it is called.
pub fn is_expected(key: &Key) -> bool {
    let configures_operator =
        key.group.ends_with("operator.openshift.io") && matches!(key.name.as_str(), "cluster" | "default");
    configures_operator || matches!(key.namespace.as_str(), "kube-system" | "kube-public" | "kube-node-lease")
}

/// Whether a controller makes it unasked, in every namespace or for every account or Service.
pub fn appears_by_itself(resident: &Resident) -> bool {
    const ISSUED: &[&str] = &[
        "kubernetes.io/service-account.name",
        "openshift.io/token-secret.name",
        "openshift.io/internal-registry-auth-token.service-account",
        "service.alpha.openshift.io/originating-service-name",
        "service.beta.openshift.io/originating-service-name",
        // OLM's certificate for an operator's webhooks.
        "olmcahash",
    ];
    const BUNDLES: &[&str] = &["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "istio-ca-crl"];
    let (name, object) = (resident.key.name.as_str(), &resident.object);
    match resident.key.kind.as_str() {
        "ServiceAccount" => matches!(name, "default" | "builder" | "deployer"),
        "ConfigMap" => BUNDLES.contains(&name) || is_replica(object),
        "Secret" => ISSUED.iter().any(|annotation| object.annotation(annotation).is_some()) || is_replica(object),
        "RoleBinding" => matches!(name, "system:deployers" | "system:image-builders" | "system:image-pullers"),
        "ClusterServiceVersion" => object.label("olm.copiedFrom").is_some(),
        _ => false,
    }
}

/// Whether trust-manager, Reflector or kubernetes-replicator keeps it as a copy of something elsewhere.
fn is_replica(object: &Value) -> bool {
    object.label("trust.cert-manager.io/bundle").is_some()
        || object.annotation("reflector.v1.k8s.emberstack.com/reflects").is_some()
        || object.annotation("replicator.v1.mittwald.de/replicated-at").is_some()
}
