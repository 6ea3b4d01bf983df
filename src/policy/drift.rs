//! Tells whether a live object is still what fitout wrote.

use serde_json::Value;

use crate::kube::fields::{project, set_pointer};
use crate::model::{Applied, Fields, Object, digest};

pub const REPLICAS: &str = "/spec/replicas";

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

/// What to record of a confirmed write.
pub fn applied(object: &Object, reply: &Value, roll: u64) -> Applied {
    Applied {
        object: object.clone(),
        resource_version: reply.resource_version().to_owned(),
        generation: reply.number("/metadata/generation"),
        digest: live_digest(object, reply),
        roll,
        succeeded: None,
    }
}

/// Whether the metadata alone proves the object untouched.
pub fn untouched(applied: &Applied, live: &Value) -> bool {
    // A CRD's status is written just after it is, but its generation covers all of its bulky spec.
    let same_crd = || {
        let ours = applied.object.manifest.at("/metadata");
        applied.object.key().is_crd()
            && applied.generation == live.number("/metadata/generation")
            && project("", ours, live.at("/metadata")) == *ours
    };
    applied.resource_version == live.resource_version() || same_crd()
}

pub fn replicas_differ(object: &Object, live: &Value) -> bool {
    let wanted = object.manifest.number(REPLICAS);
    wanted.is_some()
        && wanted != live.number(REPLICAS)
        && !object.ignore.iter().any(|it| REPLICAS.starts_with(it.as_str()))
}

pub fn has_drifted(applied: &Applied, live: &Value, autoscaled: bool) -> bool {
    let scaled = !autoscaled && replicas_differ(&applied.object, live);
    !untouched(applied, live) && (scaled || applied.digest != live_digest(&applied.object, live))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_our_fields_drift() {
        let manifest = json!({
            "metadata": {"labels": {"app": "a"}},
            "spec": {"replicas": 2, "cpu": "1000m", "ca": "", "podSelector": {}, "imagePullSecrets": [{"name": "ours"}]},
        });
        let object = Object { ignore: vec!["/spec/ca".into()], ..Object::new(manifest.clone()) };
        let mut reply = manifest;
        reply["spec"]["cpu"] = json!("1");
        reply["metadata"]["resourceVersion"] = json!("1");
        let applied = applied(&object, &reply, 0);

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
