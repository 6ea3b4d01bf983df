//! The controllers that are known to rewrite fields which a manifest declares.
//!
//! A row names the fields, and two ways to know the controller: its managers, and a mark that invites it, which is
//! all that a server without managers has. A person's edit is never put down to a controller.

use serde_json::Value;

use super::writers::Writer;
use crate::model::{Fields, Segment};

struct Controller {
    managers: &'static [&'static str],
    /// Each is a run of field names that a path must have, list items aside.
    fields: &'static [&'static [&'static str]],
    /// Pairs of a JSON pointer into the object, and a text within the value there.
    marks: &'static [(&'static str, &'static str)],
}

const KNOWN: &[Controller] = &[
    // OpenShift's image triggers: `UpdateDeploymentConfigImages` in
    // https://github.com/openshift/openshift-controller-manager/blob/master/pkg/image/trigger/deploymentconfigs/deploymentconfigs.go
    Controller {
        managers: &["openshift-controller-manager"],
        fields: &[
            &["containers", "image"],
            &["initContainers", "image"],
            &["imageChangeParams", "lastTriggeredImage"],
            &["imageChange", "lastTriggeredImageID"],
        ],
        marks: &[("/spec/triggers", "ImageChange"), ("/metadata/annotations", "image.openshift.io/triggers")],
    },
    // OpenShift's service CA, which replaces the whole of a ConfigMap's data:
    // https://github.com/openshift/service-ca-operator/blob/master/pkg/controller/cabundleinjector/configmap.go
    Controller {
        managers: &["service-ca-operator", "service-ca"],
        fields: &[&["data"], &["caBundle"]],
        marks: &[("/metadata/annotations", ".openshift.io/inject-cabundle")],
    },
    // cert-manager's injector:
    // https://github.com/cert-manager/cert-manager/blob/master/pkg/controller/cainjector/injectables.go
    Controller {
        managers: &["cainjector", "cert-manager-cainjector"],
        fields: &[&["caBundle"]],
        marks: &[("/metadata/annotations", "cert-manager.io/inject-")],
    },
    // istiod closes its webhook once that answers: `reconcileRequest` in
    // https://github.com/istio/istio/blob/master/pkg/webhooks/validation/controller/controller.go
    Controller {
        managers: &["pilot-discovery"],
        fields: &[&["webhooks", "failurePolicy"], &["caBundle"]],
        marks: &[("/webhooks", "validation.istio.io"), ("/metadata/labels", "istio")],
    },
    // AKS's admissions enforcer, whose source is not public, exempts AKS's namespaces from every webhook:
    // https://github.com/Azure/AKS/issues/1771 and https://github.com/Kong/kong-operator/issues/239
    Controller {
        managers: &["admissionsenforcer"],
        fields: &[&["namespaceSelector", "matchExpressions"]],
        marks: &[("/webhooks", "kubernetes.azure.com/managedby")],
    },
    // Argo Rollouts points a Service at one ReplicaSet: `switchServiceSelector` in
    // https://github.com/argoproj/argo-rollouts/blob/master/rollout/service.go
    Controller {
        managers: &["rollouts-controller"],
        fields: &[&["selector", "rollouts-pod-template-hash"]],
        marks: &[("/spec/selector", "rollouts-pod-template-hash")],
    },
];

/// Whether a known controller set the field at `path` of `live`.
pub fn has_set(writer: &Writer, path: &[Segment], live: &Value) -> bool {
    let names: Vec<&str> = path.iter().filter_map(Segment::field_name).collect();
    if is_of_untriggered_container(path, live) {
        return false;
    }
    KNOWN.iter().any(|controller| {
        let is_its_field = controller.fields.iter().any(|run| names.windows(run.len()).any(|window| window == *run));
        let is_invited = || controller.marks.iter().any(|(pointer, text)| live.at(pointer).to_string().contains(text));
        is_its_field
            && match writer {
                Writer::Person(_) => false,
                Writer::Controller(name) => controller.managers.contains(&name.as_str()) || is_invited(),
                Writer::Unknown => is_invited(),
            }
    })
}

/// Whether the field is in a container that a DeploymentConfig's image triggers do not name.
fn is_of_untriggered_container(path: &[Segment], live: &Value) -> bool {
    let triggers = live.items("/spec/triggers").iter();
    let triggered: Vec<&Value> =
        triggers.flat_map(|trigger| trigger.items("/imageChangeParams/containerNames")).collect();
    let is_another = |segment: &Segment| matches!(segment, Segment::Item { key, value } if key == "name" && !triggered.contains(&value));
    !triggered.is_empty() && path.iter().any(is_another)
}
