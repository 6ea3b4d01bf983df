//! What counts as data: in an object, among what it owns, and among what it holds.
//!
//! Data is what no manifest and no controller can make again: claims, volumes and snapshots, values that others have
//! put in a Secret, and whatever else is someone's own in a Namespace or CRD. `--delete-data` gives it up. What is
//! *protected*, by a mark or as a record, is not given up even then.

use std::collections::HashSet;

use serde_json::Value;

use super::platform;
use crate::kube::workload;
use crate::model::{Apis, CORE, Census, Fields, KEEP, Key, Object, RECORD_OF, Resident, Stakes, split_api_version};

const SNAPSHOTS: &str = "snapshot.storage.k8s.io";

/// The groups and kinds that stand for storage.
pub const STORAGE: [(&str, &str); 4] = [
    (CORE, "PersistentVolumeClaim"),
    (CORE, "PersistentVolume"),
    (SNAPSHOTS, "VolumeSnapshot"),
    (SNAPSHOTS, "VolumeSnapshotContent"),
];

pub fn is_claim(key: &Key) -> bool {
    key.is(CORE, "PersistentVolumeClaim")
}

pub fn holds_data(key: &Key) -> bool {
    STORAGE.iter().any(|(group, kind)| key.is(group, kind))
}

/// Whether it is a StatefulSet that has its claims deleted with it.
pub fn takes_claims(key: &Key, live: &Value) -> bool {
    key.is("apps", "StatefulSet")
        && live.text("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == "Delete"
        && !live.items("/spec/volumeClaimTemplates").is_empty()
}

/// The keys of a Secret whose values others have supplied: those that none of `manifests` gives a value, and those
/// left to others that have been changed. Any other difference is drift, which an install would undo as well.
pub fn filled_keys(live: &Value, manifests: &[&Object]) -> Vec<String> {
    // Such a token is void once its Secret is gone, and a new Secret gets a new one.
    if live["type"] == "kubernetes.io/service-account-token" {
        return Vec::new();
    }
    let is_filled = |name: &str, value: &str| {
        let pointer = format!("/data/{name}");
        let is_left_to_others = manifests.iter().any(|object| {
            object.generated.contains(name) || object.ignore.iter().any(|path| *path == pointer || path == "/data")
        });
        let declared: Vec<&str> = manifests.iter().map(|object| object.manifest.text(&pointer)).collect();
        !value.is_empty() && !declared.contains(&value) && (is_left_to_others || declared.concat().is_empty())
    };
    let held = live["data"].as_object().into_iter().flatten();
    held.filter(|(name, value)| is_filled(name, value.text(""))).map(|(name, _)| name.clone()).collect()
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
        .map(|(name, _)| name.clone())
        .collect()
}

/// All that the garbage collector may take after the objects with these UIDs, at any depth. An object with a second
/// owner is among them, since that owner may be going too.
pub fn descendants<'a>(stakes: &'a Stakes, uids: impl IntoIterator<Item = &'a str>) -> Vec<&'a Resident> {
    let mut pending: Vec<&str> = uids.into_iter().collect();
    let mut seen: HashSet<&str> = pending.iter().copied().collect();
    let mut found = Vec::new();
    while let Some(owner) = pending.pop() {
        for dependent in stakes.dependents.get(owner).into_iter().flatten() {
            if seen.insert(dependent.uid()) {
                pending.push(dependent.uid());
                found.push(dependent.as_ref());
            }
        }
    }
    found
}

/// Whether data is lost if it is collected with an owner.
pub fn is_lost_if_collected(resident: &Resident) -> bool {
    let key = &resident.key;
    // A controller's Secret follows from its owner, as a generated configuration or a synced password does.
    let is_original = key.is_secret() && resident.controller().is_none() && !platform::appears_by_itself(resident);
    (holds_data(key) && !is_scratch(resident)) || is_container(key) || is_original
}

/// Whether it is the claim of a pod's ephemeral volume, which goes at every restart.
/// <https://kubernetes.io/docs/concepts/storage/ephemeral-volumes/#persistentvolumeclaim-naming>
fn is_scratch(resident: &Resident) -> bool {
    resident.controller().is_some_and(|owner| {
        owner["kind"] == "Pod" && resident.key.name.starts_with(&format!("{}-", owner.text("/name")))
    })
}

/// Whether the live object is marked to be kept, which is how someone saves one in a hurry.
pub fn is_marked_keep(live: &Value) -> bool {
    live.annotation(KEEP).map_or_else(|| is_kept_by_helm(live), |value| !value.eq_ignore_ascii_case("false"))
}

/// Helm deletes a hook to run it again whatever its policy says. For a Job or Pod, so does fitout.
pub fn is_kept_by_helm(object: &Value) -> bool {
    object.annotation("helm.sh/resource-policy").is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
        && !(object.annotation("helm.sh/hook").is_some() && workload::runs_once(&Key::of(object)))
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

/// Whether workloads and Services make objects of this kind, in great numbers and with their own annotations.
pub fn is_derived(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        (CORE, "Pod")
            | ("apps" | "extensions", "ReplicaSet" | "ControllerRevision")
            | ("discovery.k8s.io", "EndpointSlice")
    )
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
        going.contains(owner.text("/uid")) || (!container.is_crd() && kind.is_some_and(|kind| kind.namespaced))
    };
    let is_lost = |resident: &Resident| {
        if going.contains(resident.uid()) || is_scratch(resident) {
            return false;
        }
        let follows_owners = !resident.owners().is_empty() && resident.owners().iter().all(goes_with_owner);
        let is_everywhere = platform::appears_by_itself(resident) || census.copies.contains(resident.uid());
        let expendable = follows_owners || resident.object.is_terminating() || (!container.is_crd() && is_everywhere);
        holds_data(&resident.key) || !expendable
    };
    let objects = census.residents.iter().filter(|resident| is_lost(resident)).map(|resident| resident.key.to_string());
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
    fn a_key_is_filled_if_no_manifest_accounts_for_its_value() {
        let data = json!({"same": "a", "drifted": "a", "placeholder": "", "unused": "", "made": "a", "rotated": "a"});
        let generated = ["made", "rotated"].map(String::from).into();
        let object = Object { generated, ..Object::new(json!({"data": data})) };
        let data = json!({
            "same": "a", "drifted": "b", "placeholder": "b", "unused": "", "made": "a", "rotated": "b", "added": "b",
        });
        let mut filled = filled_keys(&json!({"data": data}), &[&object]);
        filled.sort();
        assert_eq!(filled, ["added", "placeholder", "rotated"]);
        let token = json!({"type": "kubernetes.io/service-account-token", "data": data});
        assert_eq!(filled_keys(&token, &[&object]), [""; 0]);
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
            Apis { resources: vec![Resource::new("apps/v1", "ReplicaSet", "replicasets", true)], ..Apis::default() };
        let owned =
            |kind: &str, uid: &str| json!({"ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "uid": uid}]});
        let cases = [
            ("ConfigMap", "theirs", json!({}), true),
            ("ConfigMap", "ours", json!({"uid": "going"}), false),
            ("ConfigMap", "kube-root-ca.crt", json!({}), false),
            ("ConfigMap", "istio-ca-root-cert", json!({}), false),
            ("Secret", "token", json!({"annotations": {"kubernetes.io/service-account.name": "default"}}), false),
            ("Pod", "p", owned("ReplicaSet", "any"), false),
            ("Pod", "p", owned("OfTheCluster", "any"), true),
            ("Pod", "p", owned("OfTheCluster", "going"), false),
            ("PersistentVolumeClaim", "data", owned("ReplicaSet", "going"), true),
        ];
        for (kind, name, metadata, expected) in cases {
            let resident = Resident { key: Key::new(CORE, kind, "n", name), object: json!({"metadata": metadata}) };
            let census = Census { residents: vec![resident.into()], ..Census::default() };
            let lost = losses(&Key::namespace("n"), &census, &["going".to_owned()].into(), &apis);
            assert_eq!(!lost.is_empty(), expected, "{kind} {name} {metadata}");
        }
    }
}
