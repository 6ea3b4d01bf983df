//! Rewrites a manifest for an API version that the cluster serves, where its meaning can be kept.
//!
//! Versions differ in their defaults as well as their fields, so a conversion writes the old
//! version's defaults out. Kinds that are not Kubernetes' or OpenShift's own are left alone.

mod autoscaler;
mod crd;
mod ingress;
mod openshift_rbac;
mod policy;
mod rewrite;
#[cfg(test)]
mod tests;
mod workload;

use serde_json::Value;

use self::rewrite::{EXTENSIONS, Outcome};
use super::known_apis;
use crate::model::{Facts, Fields, InputError, KubeVersion, split_api_version};

struct Conversion {
    kinds: &'static [&'static str],
    from: &'static [&'static str],
    /// The first one that is served is taken.
    to: &'static [&'static str],
    /// Sees the manifest with its old `apiVersion`, and the cluster's version.
    rewrite: fn(&mut Value, KubeVersion) -> Outcome,
}

const fn convert(
    kinds: &'static [&'static str],
    from: &'static [&'static str],
    to: &'static [&'static str],
    rewrite: fn(&mut Value, KubeVersion) -> Outcome,
) -> Conversion {
    Conversion { kinds, from, to, rewrite }
}

/// Versions with the same fields and defaults, in either direction.
const fn alike(kinds: &'static [&'static str], versions: &'static [&'static str]) -> Conversion {
    convert(kinds, versions, versions, unchanged)
}

const OPENSHIFT_RBAC: &str = "authorization.openshift.io/v1";
const RBAC_KINDS: &[&str] = &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];
const WEBHOOKS: &[&str] = &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
const BETA_INGRESS: &[&str] = &["networking.k8s.io/v1beta1", EXTENSIONS];
const NEW_AUTOSCALING: &[&str] = &["autoscaling/v2", "autoscaling/v2beta2"];
const FLOW_CONTROL: &[&str] = &[
    "flowcontrol.apiserver.k8s.io/v1",
    "flowcontrol.apiserver.k8s.io/v1beta3",
    "flowcontrol.apiserver.k8s.io/v1beta2",
    "flowcontrol.apiserver.k8s.io/v1beta1",
];

#[rustfmt::skip]
const CONVERSIONS: &[Conversion] = &[
    convert(&["CustomResourceDefinition"], &["apiextensions.k8s.io/v1beta1"], &["apiextensions.k8s.io/v1"], crd::up),
    convert(&["Deployment", "DaemonSet", "ReplicaSet", "StatefulSet"],
        &[EXTENSIONS, "apps/v1beta1", "apps/v1beta2"], &["apps/v1"], workload::up),
    convert(&["CronJob"], &["batch/v1beta1", "batch/v2alpha1"], &["batch/v1", "batch/v1beta1"], unchanged),
    convert(&["CronJob"], &["batch/v1"], &["batch/v1beta1"], workload::cron_job_down),
    convert(&["PodDisruptionBudget"], &["policy/v1beta1"], &["policy/v1"], policy::budget_up),
    convert(&["PodDisruptionBudget"], &["policy/v1"], &["policy/v1beta1"], policy::budget_down),
    convert(WEBHOOKS, &["admissionregistration.k8s.io/v1beta1"], &["admissionregistration.k8s.io/v1"],
        policy::webhooks_up),
    convert(WEBHOOKS, &["admissionregistration.k8s.io/v1"], &["admissionregistration.k8s.io/v1beta1"],
        policy::webhooks_down),
    convert(&["Ingress"], BETA_INGRESS, &["networking.k8s.io/v1"], ingress::up),
    convert(&["Ingress"], &["networking.k8s.io/v1"], BETA_INGRESS, ingress::down),
    alike(&["Ingress"], BETA_INGRESS),
    convert(&["HorizontalPodAutoscaler"], &["autoscaling/v2beta1"], NEW_AUTOSCALING, autoscaler::up),
    alike(&["HorizontalPodAutoscaler"], NEW_AUTOSCALING),
    convert(RBAC_KINDS, &[OPENSHIFT_RBAC], &["rbac.authorization.k8s.io/v1"], openshift_rbac::to_kubernetes),
    alike(RBAC_KINDS, &["rbac.authorization.k8s.io/v1", "rbac.authorization.k8s.io/v1beta1"]),
    alike(&["APIService"], &["apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1beta1"]),
    alike(&["FlowSchema"], FLOW_CONTROL),
    alike(&["IngressClass"], &["networking.k8s.io/v1", "networking.k8s.io/v1beta1"]),
    alike(&["Lease"], &["coordination.k8s.io/v1", "coordination.k8s.io/v1beta1"]),
    alike(&["NetworkPolicy"], &["networking.k8s.io/v1", EXTENSIONS]),
    alike(&["PodSecurityPolicy"], &["policy/v1beta1", EXTENSIONS]),
    alike(&["PriorityClass"], &["scheduling.k8s.io/v1", "scheduling.k8s.io/v1beta1"]),
    alike(&["RuntimeClass"], &["node.k8s.io/v1", "node.k8s.io/v1beta1"]),
    alike(&["CSIDriver", "CSINode", "CSIStorageCapacity", "StorageClass", "VolumeAttachment"],
        &["storage.k8s.io/v1", "storage.k8s.io/v1beta1"]),
];

/// Converts the manifest if need be, and then returns a note that says so.
pub fn to_served(manifest: &mut Value, facts: &Facts) -> Result<Option<String>, InputError> {
    let kind = manifest.text("/kind").to_owned();
    let written = manifest.text("/apiVersion").to_owned();
    let title = format!("{kind}/{}", manifest.text("/metadata/name"));
    let from = match known_apis::legacy_openshift_group(&kind) {
        Some(group) if written == "v1" => format!("{group}/v1"),
        _ => written.clone(),
    };

    // These two are second names for objects of another group. Under one name only, an object is
    // not taken for two, nor pruned when its manifest is brought up to date.
    let alias = from == EXTENSIONS || from == OPENSHIFT_RBAC;
    let served = facts.apis.exact(&from, &kind).is_some();
    let conversion = if alias || !served { find(&kind, &from, facts) } else { None };
    let to = match conversion {
        Some((conversion, to)) => {
            (conversion.rewrite)(manifest, facts.version).map_err(|why| {
                InputError::new(format!("{title}: {written} cannot be converted for this cluster: {why}"))
                    .help(format!("rewrite it as {to}"))
            })?;
            to
        }
        None if served => &from,
        None => match replacement(&kind, &from, facts) {
            Some(help) => {
                let message = format!("{title}: Kubernetes {} does not serve {written} {kind}", facts.version);
                return Err(InputError::new(message).help(help));
            }
            None => &from,
        },
    };
    if to == written {
        return Ok(None);
    }
    if let Some(fields) = manifest.as_object_mut() {
        fields.insert("apiVersion".into(), to.into());
    }
    Ok(Some(format!("{title} was converted from {written} to {to}")))
}

fn find(kind: &str, from: &str, facts: &Facts) -> Option<(&'static Conversion, &'static str)> {
    for conversion in CONVERSIONS {
        if conversion.kinds.contains(&kind)
            && conversion.from.contains(&from)
            && let Some(to) = conversion.to.iter().find(|to| facts.apis.exact(to, kind).is_some())
        {
            return Some((conversion, to));
        }
    }
    None
}

/// What to use in place of a built-in kind's version that is neither served nor convertible.
fn replacement(kind: &str, from: &str, facts: &Facts) -> Option<String> {
    let group = split_api_version(from).0;
    if !known_apis::is_built_in_kind(group, kind) {
        return None;
    }
    if kind == "PodSecurityPolicy" {
        let labels = "`pod-security.kubernetes.io/enforce` labels on namespaces";
        return Some(format!("Pod Security Admission replaced it: use {labels}"));
    }
    facts.apis.preferred(group, kind).map(|served| format!("rewrite it as {}", served.api_version()))
}

fn unchanged(_: &mut Value, _: KubeVersion) -> Outcome {
    Ok(())
}
