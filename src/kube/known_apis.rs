//! The kinds that a cluster serves by default, for rendering without one.

use crate::model::{ADMISSION, API_EXTENSIONS, Apis, CORE, KubeVersion, Platform, RBAC, Resource};

/// A version that is still served.
const ON: u32 = u32::MAX;

/// A version, with the first and last minor release of Kubernetes that serve it by default.
type Span = (&'static str, u32, u32);

/// Kinds of one group that came and went together.
struct Family {
    group: &'static str,
    /// The preferred version comes first.
    versions: &'static [Span],
    namespaced: &'static [&'static str],
    cluster_wide: &'static [&'static str],
}

const fn family(
    group: &'static str,
    versions: &'static [Span],
    namespaced: &'static [&'static str],
    cluster_wide: &'static [&'static str],
) -> Family {
    Family { group, versions, namespaced, cluster_wide }
}

const V1: &[Span] = &[("v1", 0, ON)];
const NETWORKING: &str = "networking.k8s.io";
const STORAGE: &str = "storage.k8s.io";

#[rustfmt::skip]
const KUBERNETES: &[Family] = &[
    family(CORE, V1,
        &["ConfigMap", "Endpoints", "Event", "LimitRange", "PersistentVolumeClaim", "Pod", "PodTemplate",
          "ReplicationController", "ResourceQuota", "Secret", "Service", "ServiceAccount"],
        &["Namespace", "Node", "PersistentVolume"]),
    family(ADMISSION, &[("v1", 16, ON), ("v1beta1", 9, 21)],
        &[], &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]),
    family(ADMISSION, &[("v1", 30, ON)], &[], &["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"]),
    family(ADMISSION, &[("v1", 36, ON)], &[], &["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"]),
    family(API_EXTENSIONS, &[("v1", 16, ON), ("v1beta1", 7, 21)], &[], &["CustomResourceDefinition"]),
    family("apiregistration.k8s.io", &[("v1", 10, ON), ("v1beta1", 7, 21)], &[], &["APIService"]),
    family("apps", &[("v1", 9, ON), ("v1beta2", 8, 15), ("v1beta1", 6, 15)],
        &["ControllerRevision", "Deployment", "StatefulSet"], &[]),
    family("apps", &[("v1", 9, ON), ("v1beta2", 8, 15)], &["DaemonSet", "ReplicaSet"], &[]),
    family("autoscaling", &[("v2", 23, ON), ("v1", 0, ON), ("v2beta2", 12, 25), ("v2beta1", 8, 24)],
        &["HorizontalPodAutoscaler"], &[]),
    family("batch", V1, &["Job"], &[]),
    family("batch", &[("v1", 21, ON), ("v1beta1", 8, 24)], &["CronJob"], &[]),
    family("certificates.k8s.io", &[("v1", 19, ON), ("v1beta1", 6, 21)], &[], &["CertificateSigningRequest"]),
    family("coordination.k8s.io", &[("v1", 14, ON), ("v1beta1", 12, 21)], &["Lease"], &[]),
    family("discovery.k8s.io", &[("v1", 21, ON), ("v1beta1", 17, 24)], &["EndpointSlice"], &[]),
    family("events.k8s.io", &[("v1", 19, ON), ("v1beta1", 8, 24)], &["Event"], &[]),
    family("extensions", &[("v1beta1", 0, 15)],
        &["DaemonSet", "Deployment", "NetworkPolicy", "ReplicaSet"], &["PodSecurityPolicy"]),
    family("extensions", &[("v1beta1", 0, 21)], &["Ingress"], &[]),
    family("flowcontrol.apiserver.k8s.io",
        &[("v1", 29, ON), ("v1beta3", 26, 31), ("v1beta2", 23, 28), ("v1beta1", 20, 25)],
        &[], &["FlowSchema", "PriorityLevelConfiguration"]),
    family(NETWORKING, V1, &["NetworkPolicy"], &[]),
    family(NETWORKING, &[("v1", 19, ON), ("v1beta1", 14, 21)], &["Ingress"], &[]),
    family(NETWORKING, &[("v1", 19, ON), ("v1beta1", 18, 21)], &[], &["IngressClass"]),
    family(NETWORKING, &[("v1", 33, ON)], &[], &["IPAddress", "ServiceCIDR"]),
    family("node.k8s.io", &[("v1", 20, ON), ("v1beta1", 14, 24)], &[], &["RuntimeClass"]),
    family("policy", &[("v1", 21, ON), ("v1beta1", 5, 24)], &["PodDisruptionBudget"], &[]),
    family("policy", &[("v1beta1", 10, 24)], &[], &["PodSecurityPolicy"]),
    family(RBAC, &[("v1", 8, ON), ("v1beta1", 6, 21)], &["Role", "RoleBinding"], &["ClusterRole", "ClusterRoleBinding"]),
    family("resource.k8s.io", &[("v1", 34, ON)],
        &["ResourceClaim", "ResourceClaimTemplate"], &["DeviceClass", "ResourceSlice"]),
    family("scheduling.k8s.io", &[("v1", 14, ON), ("v1beta1", 11, 21)], &[], &["PriorityClass"]),
    family(STORAGE, &[("v1", 6, ON), ("v1beta1", 4, 21)], &[], &["StorageClass"]),
    family(STORAGE, &[("v1", 13, ON), ("v1beta1", 10, 21)], &[], &["VolumeAttachment"]),
    family(STORAGE, &[("v1", 17, ON), ("v1beta1", 14, 21)], &[], &["CSINode"]),
    family(STORAGE, &[("v1", 18, ON), ("v1beta1", 14, 21)], &[], &["CSIDriver"]),
    family(STORAGE, &[("v1", 24, ON), ("v1beta1", 21, 26)], &["CSIStorageCapacity"], &[]),
    family(STORAGE, &[("v1", 34, ON)], &[], &["VolumeAttributesClass"]),
];

/// In OpenShift 3 and 4. All of these kinds could once be written without their group.
#[rustfmt::skip]
const OPENSHIFT: &[Family] = &[
    family("apps.openshift.io", V1, &["DeploymentConfig"], &[]),
    family("authorization.openshift.io", V1,
        &["Role", "RoleBinding", "RoleBindingRestriction"], &["ClusterRole", "ClusterRoleBinding"]),
    family("build.openshift.io", V1, &["Build", "BuildConfig"], &[]),
    family("image.openshift.io", V1, &["ImageStream", "ImageStreamTag"], &["Image"]),
    family("network.openshift.io", V1, &["EgressNetworkPolicy"], &["ClusterNetwork", "HostSubnet", "NetNamespace"]),
    family("oauth.openshift.io", V1, &[], &["OAuthClient"]),
    family("project.openshift.io", V1, &[], &["Project", "ProjectRequest"]),
    family("quota.openshift.io", V1, &[], &["ClusterResourceQuota"]),
    family("route.openshift.io", V1, &["Route"], &[]),
    family("security.openshift.io", V1, &[], &["SecurityContextConstraints"]),
    family("template.openshift.io", V1, &["Template", "TemplateInstance"], &[]),
    family("user.openshift.io", V1, &[], &["Group", "Identity", "User"]),
];

#[rustfmt::skip]
const OPENSHIFT_4: &[Family] = &[
    family("config.openshift.io", V1, &[],
        &["APIServer", "Authentication", "ClusterOperator", "ClusterVersion", "Console", "DNS", "FeatureGate", "Image",
          "Infrastructure", "Ingress", "Network", "OAuth", "Project", "Proxy", "Scheduler"]),
    family("console.openshift.io", V1, &[], &["ConsoleLink", "ConsoleNotification", "ConsolePlugin"]),
    family("machineconfiguration.openshift.io", V1, &[], &["KubeletConfig", "MachineConfig", "MachineConfigPool"]),
    family("monitoring.coreos.com", V1,
        &["Alertmanager", "PodMonitor", "Probe", "Prometheus", "PrometheusRule", "ServiceMonitor", "ThanosRuler"], &[]),
    family("operator.openshift.io", V1, &["IngressController"], &[]),
    family("operators.coreos.com", V1, &["OperatorGroup"], &[]),
    family("operators.coreos.com", &[("v1alpha1", 0, ON)],
        &["CatalogSource", "ClusterServiceVersion", "InstallPlan", "Subscription"], &[]),
];

impl Family {
    fn has(&self, kind: &str) -> bool {
        self.namespaced.contains(&kind) || self.cluster_wide.contains(&kind)
    }

    fn resources(&self, minor: u32) -> impl Iterator<Item = Resource> {
        let served = self.versions.iter().filter(move |(_, first, last)| (*first..=*last).contains(&minor));
        served.flat_map(|(version, ..)| {
            self.namespaced.iter().chain(self.cluster_wide).map(|kind| Resource {
                group: self.group.into(),
                version: (*version).into(),
                kind: (*kind).into(),
                plural: plural(kind),
                namespaced: self.namespaced.contains(kind),
                listable: true,
            })
        })
    }
}

/// Right for the kinds in this file only; a CRD states its own plural.
fn plural(kind: &str) -> String {
    let name = kind.to_lowercase();
    match name.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if name.ends_with("ts") => name,
        None if name.ends_with('s') => name + "es",
        None => name + "s",
    }
}

/// What a fresh cluster of this platform and version serves.
pub fn assume(platform: Platform, version: KubeVersion) -> Apis {
    let tables: &[&[Family]] = match platform {
        Platform::Kubernetes => &[KUBERNETES],
        Platform::OpenShift3 => &[KUBERNETES, OPENSHIFT],
        Platform::OpenShift4 => &[KUBERNETES, OPENSHIFT, OPENSHIFT_4],
    };
    let resources = tables.iter().copied().flatten().flat_map(|family| family.resources(version.minor)).collect();
    Apis { resources, ..Apis::default() }
}

/// The version to render for when there is no cluster and none was named.
pub fn default_version(platform: Platform) -> KubeVersion {
    KubeVersion::v1(if platform == Platform::OpenShift3 { 11 } else { 34 })
}

/// Whether the group is one of Kubernetes' own.
pub fn is_built_in(group: &str) -> bool {
    KUBERNETES.iter().any(|family| family.group == group)
}

/// Whether some release of Kubernetes has this kind in this group.
pub(super) fn is_built_in_kind(group: &str, kind: &str) -> bool {
    KUBERNETES.iter().any(|family| family.group == group && family.has(kind))
}

/// The group of an OpenShift kind that old manifests write as plain `v1`.
pub(super) fn legacy_openshift_group(kind: &str) -> Option<&'static str> {
    OPENSHIFT.iter().find(|family| family.has(kind)).map(|family| family.group)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_come_and_go() {
        for (api_version, kind, minor, served) in [
            ("batch/v1", "CronJob", 20, false),
            ("batch/v1", "CronJob", 21, true),
            ("batch/v1beta1", "CronJob", 24, true),
            ("batch/v1beta1", "CronJob", 25, false),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", 11, false),
            ("extensions/v1beta1", "Deployment", 16, false),
            ("extensions/v1beta1", "Ingress", 21, true),
            ("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy", 35, false),
            ("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy", 36, true),
            ("apps/v1", "Deployment", 99, true),
            ("route.openshift.io/v1", "Route", 34, false),
        ] {
            let apis = assume(Platform::Kubernetes, KubeVersion::v1(minor));
            assert_eq!(apis.exact(api_version, kind).is_some(), served, "{api_version} {kind} on 1.{minor}");
        }
    }

    #[test]
    fn plurals_and_scopes() {
        let apis = assume(Platform::OpenShift4, KubeVersion::v1(34));
        for (group, kind, plural, namespaced) in [
            ("", "Endpoints", "endpoints", true),
            (NETWORKING, "NetworkPolicy", "networkpolicies", true),
            (NETWORKING, "IngressClass", "ingressclasses", false),
            ("security.openshift.io", "SecurityContextConstraints", "securitycontextconstraints", false),
            ("monitoring.coreos.com", "Prometheus", "prometheuses", true),
        ] {
            let found = apis.preferred(group, kind).unwrap();
            assert_eq!((found.plural.as_str(), found.namespaced), (plural, namespaced));
        }
    }
}
