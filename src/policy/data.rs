//! What would be lost with an object.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::kube::workload;
use crate::model::{Apis, CORE, Census, Fields, KEEP, Key, RECORD_OF, Resident, split_api_version};

pub fn is_claim(key: &Key) -> bool {
    key.is(CORE, "PersistentVolumeClaim")
}

fn holds_data(key: &Key) -> bool {
    matches!(
        (key.group.as_str(), key.kind.as_str()),
        (CORE, "PersistentVolumeClaim" | "PersistentVolume")
            | ("snapshot.storage.k8s.io", "VolumeSnapshot" | "VolumeSnapshotContent")
    )
}

/// Why deleting this object loses data, whatever else is in the cluster.
pub fn own_data(key: &Key, live: &Value) -> Option<&'static str> {
    let takes_claims = key.is("apps", "StatefulSet")
        && live.text("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == "Delete"
        && !live.items("/spec/volumeClaimTemplates").is_empty();
    holds_data(key).then_some("it holds data").or(takes_claims.then_some("its claims would be deleted with it"))
}

/// The claims of the pods that a StatefulSet gives up in becoming `after`, if it has them deleted.
pub fn scaled_away(live: &Value, after: &Value) -> Option<String> {
    let ordinals = |set: &Value| {
        let start = set.number("/spec/ordinals/start").unwrap_or(0);
        start..start.saturating_add(set.number("/spec/replicas").unwrap_or(1))
    };
    let (old, new) = (ordinals(live), ordinals(after));
    let shrinks = !old.is_empty() && (old.start < new.start || old.end > new.end);
    let takes_claims = after.text("/spec/persistentVolumeClaimRetentionPolicy/whenScaled") == "Delete"
        && !live.items("/spec/volumeClaimTemplates").is_empty();
    (shrinks && takes_claims)
        .then(|| "it has `whenScaled: Delete`, so the claims of the pods that it gives up would be deleted".into())
}

/// The keys that a Secret loses in becoming `after`, or that are emptied.
pub fn dropped_keys(live: &Value, after: &Value) -> Vec<String> {
    let held = live["data"].as_object().into_iter().flatten();
    held.filter(|(name, value)| *value != "" && after["data"][name].text("").is_empty())
        .map(|it| it.0.clone())
        .collect()
}

/// The claims, Namespaces and CRDs among `residents` that would be collected with an object: its own, and
/// those of what it owns, as an operator's resource owns a StatefulSet.
pub fn dependents<'a>(uid: &str, residents: impl Iterator<Item = &'a Resident> + Clone) -> Vec<String> {
    let is_owned_by = |it: &Resident, uids: &[&str]| it.owners().iter().any(|owner| uids.contains(&owner.text("/uid")));
    let owners: Vec<_> =
        residents.clone().filter(|it| is_owned_by(it, &[uid])).map(|it| it.object.uid()).chain([uid]).collect();
    let lost = residents.filter(|it| (is_claim(&it.key) || is_container(&it.key)) && is_owned_by(it, &owners));
    lost.map(|it| it.key.to_string()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Whether the live object is marked to be kept, which is how someone saves one in a hurry.
pub fn is_marked_keep(live: &Value) -> bool {
    live.annotation(KEEP).map_or_else(|| is_kept_by_helm(live), |value| !value.eq_ignore_ascii_case("false"))
}

/// Helm deletes a hook to run it again whatever its policy says. For a Job or Pod, so does fitout.
pub fn is_kept_by_helm(object: &Value) -> bool {
    object.annotation("helm.sh/resource-policy").is_some_and(|it| it.trim().eq_ignore_ascii_case("keep"))
        && !(object.annotation("helm.sh/hook").is_some() && workload::runs_once(&Key::of(object)))
}

/// Whether a hook may be deleted, for all that the object itself says.
pub fn is_expendable(key: &Key, live: &Value) -> bool {
    !is_container(key) && !is_marked_keep(live) && own_data(key, live).is_none()
}

/// Whether deleting it deletes what it holds.
pub fn is_container(key: &Key) -> bool {
    key.is_namespace() || key.is_crd() || key.is("project.openshift.io", "Project")
}

/// Whether it limits or isolates its whole namespace.
pub fn is_namespace_policy(key: &Key) -> bool {
    key.is(CORE, "ResourceQuota") || key.is(CORE, "LimitRange") || key.kind == "NetworkPolicy"
}

/// Whether objects of this kind are never anyone's data, so that a census need not list them.
pub fn is_transient(group: &str, kind: &str) -> bool {
    group.ends_with("metrics.k8s.io")
        || matches!(
            (group, kind),
            (CORE | "events.k8s.io", "Event") | (CORE, "Endpoints") | ("coordination.k8s.io", "Lease")
        )
}

/// Whether the platform puts it in every namespace.
fn appears_by_itself(resident: &Resident) -> bool {
    let name = resident.key.name.as_str();
    let of_account = [
        "kubernetes.io/service-account.name",
        "openshift.io/token-secret.name",
        "openshift.io/internal-registry-auth-token.service-account",
    ];
    match resident.key.kind.as_str() {
        "ServiceAccount" => matches!(name, "default" | "builder" | "deployer"),
        "ConfigMap" => matches!(name, "kube-root-ca.crt" | "openshift-service-ca.crt"),
        "Secret" => of_account.iter().any(|annotation| resident.object.annotation(annotation).is_some()),
        "RoleBinding" => matches!(name, "system:deployers" | "system:image-builders" | "system:image-pullers"),
        "ClusterServiceVersion" => resident.object.label("olm.copiedFrom").is_some(),
        _ => false,
    }
}

/// Whether it is marked to be kept, or is part of an installation's record.
pub fn is_protected(resident: &Resident) -> bool {
    is_marked_keep(&resident.object) || resident.object.label(RECORD_OF).is_some()
}

/// What deleting `container` would take with it, beyond the objects with the UIDs in `going`.
pub fn losses(container: &Key, census: &Census, going: &HashSet<String>, apis: &Apis) -> Vec<String> {
    let goes_with_owner = |owner: &Value| {
        let kind = apis.preferred(split_api_version(owner.text("/apiVersion")).0, owner.text("/kind"));
        // An owner in the same namespace is counted itself, or is gone already.
        going.contains(owner.text("/uid")) || (!container.is_crd() && kind.is_some_and(|it| it.namespaced))
    };
    let is_lost = |resident: &&Resident| {
        let derived = !resident.owners().is_empty() && resident.owners().iter().all(goes_with_owner);
        let expendable =
            derived || resident.object.is_terminating() || (!container.is_crd() && appears_by_itself(resident));
        !going.contains(resident.object.uid()) && (holds_data(&resident.key) || !expendable)
    };
    let objects = census.residents.iter().filter(is_lost).map(|resident| resident.key.to_string());
    objects.chain(census.unlisted.iter().map(|kind| format!("perhaps {kind}, which cannot be listed"))).collect()
}

/// `a, b, c and 4 more`.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 8;
    match names.split_at_checked(SHOWN) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Resource;

    #[test]
    fn scaling_loses_claims_only_where_pods_go_and_the_policy_says_so() {
        let set = |(start, replicas): (u8, Option<u8>), policy: &str| {
            json!({"spec": {
                "replicas": replicas, "ordinals": {"start": start}, "volumeClaimTemplates": [{}],
                "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy},
            }})
        };
        let cases = [
            ((0, Some(3)), (0, Some(2)), "Delete", true),
            ((0, Some(3)), (0, Some(2)), "Retain", false),
            ((0, Some(3)), (0, None), "Delete", true),
            ((0, Some(3)), (0, Some(4)), "Delete", false),
            ((0, Some(3)), (1, Some(3)), "Delete", true),
            ((1, Some(2)), (0, Some(3)), "Delete", false),
            ((0, Some(0)), (5, Some(1)), "Delete", false),
        ];
        for (old, new, policy, loses) in cases {
            assert_eq!(
                scaled_away(&set(old, "Retain"), &set(new, policy)).is_some(),
                loses,
                "{old:?} {new:?} {policy}"
            );
        }
    }

    #[test]
    fn a_key_is_dropped_if_its_value_goes_and_none_replaces_it() {
        let live = json!({"data": {"gone": "YQ==", "emptied": "YQ==", "changed": "YQ==", "blank": ""}});
        assert_eq!(dropped_keys(&live, &json!({"data": {"emptied": "", "changed": "Yg=="}})), ["emptied", "gone"]);
    }

    #[test]
    fn helms_mark_keeps_unless_ours_says_otherwise() {
        let cases = [
            (json!({}), false),
            (json!({KEEP: ""}), true),
            (json!({"helm.sh/resource-policy": "keep"}), true),
            (json!({"helm.sh/resource-policy": "keep", KEEP: "False"}), false),
        ];
        for (annotations, kept) in cases {
            assert_eq!(is_marked_keep(&json!({"metadata": {"annotations": annotations}})), kept, "{annotations}");
        }
    }

    #[test]
    fn only_others_objects_and_claims_are_losses() {
        let apis =
            Apis { resources: vec![Resource::new("apps/v1", "ReplicaSet", "replicasets", true)], unavailable: vec![] };
        let owned =
            |kind: &str, uid: &str| json!({"ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "uid": uid}]});
        let cases = [
            ("ConfigMap", "theirs", json!({}), true),
            ("ConfigMap", "ours", json!({"uid": "going"}), false),
            ("ConfigMap", "kube-root-ca.crt", json!({}), false),
            ("Secret", "token", json!({"annotations": {"kubernetes.io/service-account.name": "default"}}), false),
            ("Pod", "p", owned("ReplicaSet", "any"), false),
            ("Pod", "p", owned("OfTheCluster", "any"), true),
            ("Pod", "p", owned("OfTheCluster", "going"), false),
            ("PersistentVolumeClaim", "data", owned("ReplicaSet", "going"), true),
        ];
        for (kind, name, metadata, expected) in cases {
            let resident = Resident { key: Key::new(CORE, kind, "n", name), object: json!({"metadata": metadata}) };
            let census = Census { residents: vec![resident], unlisted: vec![] };
            let lost = losses(&Key::namespace("n"), &census, &["going".to_owned()].into(), &apis);
            assert_eq!(!lost.is_empty(), expected, "{kind} {name} {metadata}");
        }
    }
}
