//! Tells cheaply whether anyone has changed an object since fitout wrote it.
//!
//! The resourceVersion moves with every status update, and a generation misses labels, so neither can say that an
//! object *has* changed. A digest of the declared fields can. Which of those changes are drift is for `sharing` to say.

use serde_json::Value;

use crate::kube::fields::{project, set_pointer};
use crate::model::{Applied, Fields, Object, Receipt, Segment, digest};

pub const REPLICAS: &str = "/spec/replicas";

pub fn is_replicas(path: &[Segment]) -> bool {
    path.iter().map(Segment::field_name).eq([Some("spec"), Some("replicas")])
}

/// The pointers to fields that are written once and then left to others.
pub fn left_to_others(object: &Object) -> impl Iterator<Item = &str> {
    let aggregated = !object.manifest.at("/aggregationRule").is_null();
    object.ignore.iter().map(String::as_str).chain(aggregated.then_some("/rules"))
}

/// A digest of the live values at the manifest's paths. Taken from a write's reply, it has the
/// server's defaults and spelling, so those never look like drift.
pub fn live_digest(object: &Object, live: &Value) -> String {
    let mut values = project("", &object.manifest, live);
    // Replicas are compared apart, since whether they count depends on an autoscaler.
    for pointer in left_to_others(object).chain(["/apiVersion", "/kind", REPLICAS]) {
        set_pointer(&mut values, pointer, Value::Null);
    }
    digest(&values)
}

/// Whether the metadata alone proves that no field needs deciding: this is the object that was last written, nobody
/// has touched it, and that write left nothing to others.
pub fn is_as_written(receipt: &Receipt, live: &Value) -> bool {
    let Some(applied) = &receipt.applied else { return false };
    receipt.uid.as_deref() == Some(live.uid())
        && untouched(applied, live)
        && applied.shared.as_ref().is_none_or(|shared| shared.left.is_empty())
}

/// Whether the metadata alone proves the object untouched.
fn untouched(applied: &Applied, live: &Value) -> bool {
    // A CRD's status is written just after it is, but its generation covers all of its bulky spec.
    let same_crd = || {
        let ours = applied.object.manifest.at("/metadata");
        applied.object.key().is_crd()
            && applied.generation == live.number("/metadata/generation")
            && project("", ours, live.at("/metadata")) == *ours
    };
    applied.resource_version == live.resource_version() || same_crd()
}

fn replicas_differ(object: &Object, live: &Value) -> bool {
    let wanted = object.manifest.number(REPLICAS);
    wanted.is_some()
        && wanted != live.number(REPLICAS)
        && !object.ignore.iter().any(|pointer| REPLICAS.starts_with(pointer.as_str()))
}

/// Whether anyone has changed a declared field, whether or not it is theirs to change.
pub fn has_drifted(applied: &Applied, live: &Value, autoscaled: bool) -> bool {
    let scaled = !autoscaled && replicas_differ(&applied.object, live);
    !untouched(applied, live) && (scaled || applied.digest != live_digest(&applied.object, live))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::policy::sharing::Sharing;
    use crate::policy::write::Desired;

    #[test]
    fn only_a_change_of_our_fields_counts() {
        let manifest = json!({
            "metadata": {"labels": {"app": "a"}},
            "spec": {"replicas": 2, "cpu": "1000m", "ca": "", "podSelector": {}, "imagePullSecrets": [{"name": "ours"}]},
        });
        let object = Object { ignore: vec!["/spec/ca".into()], ..Object::new(manifest.clone()) };
        let mut reply = manifest;
        reply["spec"]["cpu"] = json!("1");
        reply["metadata"]["resourceVersion"] = json!("1");
        let applied = Desired::new(&object, None, 0, false).confirmed(&Sharing::default(), &reply);

        let cases = [
            ("/status/ready", json!(1), false, false),
            ("/metadata/labels/theirs", json!("x"), false, false),
            ("/metadata/labels/app", json!("b"), false, true),
            ("/spec/cpu", Value::Null, false, true),
            ("/spec/ca", json!("injected"), false, false),
            ("/spec/podSelector/matchLabels", json!({"a": "b"}), false, true),
            ("/spec/imagePullSecrets", json!([{"name": "theirs"}, {"name": "ours"}]), false, false),
            ("/spec/imagePullSecrets", json!([{"name": "theirs"}]), false, true),
            (REPLICAS, json!(5), false, true),
            (REPLICAS, json!(5), true, false),
        ];
        for (pointer, value, autoscaled, expected) in cases {
            let mut live = reply.clone();
            live["metadata"]["resourceVersion"] = json!("2");
            set_pointer(&mut live, pointer, value.clone());
            assert_eq!(has_drifted(&applied, &live, autoscaled), expected, "{pointer} = {value}");
        }
    }
}
