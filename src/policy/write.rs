//! The request bodies that bring one object to its manifest.

use std::sync::Arc;

use serde_json::{Value, json};

use super::adoption::{self, MANAGED_FIELDS};
use super::drift;
use crate::kube::fields::{self, counterpart, set_pointer};
use crate::kube::workload;
use crate::model::{CORE, Fields, Installation, Object, ROLL, STAMP};

const RESTARTED_AT: &str = "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt";

#[derive(Clone, Debug)]
pub struct Desired {
    pub object: Object,
    /// What earlier runs wrote. Fields that only these have are removed.
    pub bases: Vec<Arc<Value>>,
    pub roll: u64,
    pub autoscaled: bool,
}

impl Desired {
    /// The body that creates the object.
    pub fn fresh(&self, installation: &Installation) -> Value {
        let mut body = Value::clone(&self.object.manifest);
        fields::set(&mut body, &fields::path(&["metadata", "labels", STAMP]), json!(installation.id));
        if self.roll > 0 {
            let path = fields::path(&["spec", "template", "metadata", "annotations", ROLL]);
            fields::set(&mut body, &path, json!(self.roll.to_string()));
        }
        body
    }

    /// The body to apply over `live`. Its UID keeps it from another object of the same name, and where
    /// it repeats live values, a resourceVersion keeps it from putting stale ones back.
    pub fn over(&self, installation: &Installation, live: &Value) -> Value {
        let mut body = self.fresh(installation);
        let mut carried = self.carry_secrets(&mut body, live);
        // Left out, a restart that someone asked for would be undone by restarting again.
        let is_theirs = body.at(RESTARTED_AT).is_null() || adoption::needs_takeover(installation, live);
        let restarted = is_theirs.then_some(RESTARTED_AT);
        let replicas = self.autoscaled.then_some(drift::REPLICAS);
        for pointer in drift::left_to_others(&self.object).chain(replicas).chain(restarted) {
            if let Some(value) = live.pointer(pointer).filter(|value| !value.is_null()) {
                set_pointer(&mut body, pointer, value.clone());
                carried = true;
            }
        }
        set_pointer(&mut body, "/metadata/uid", json!(live.uid()));
        if carried {
            set_pointer(&mut body, "/metadata/resourceVersion", json!(live.resource_version()));
        }
        body
    }

    /// OpenShift adds to a ServiceAccount's lists, and an apply replaces `imagePullSecrets` whole.
    fn carry_secrets(&self, body: &mut Value, live: &Value) -> bool {
        const LIST: &str = "/imagePullSecrets";
        let declared: Vec<Value> =
            self.bases.iter().chain([&self.object.manifest]).flat_map(|it| it.items(LIST)).cloned().collect();
        if !self.object.key().is(CORE, "ServiceAccount") || declared.is_empty() {
            return false;
        }
        let theirs = live.items(LIST).iter().filter(|item| counterpart(&declared, "name", item).is_none());
        let all = body.items(LIST).iter().chain(theirs).cloned().collect();
        set_pointer(body, LIST, all);
        true
    }

    fn three_way(&self, installation: &Installation, live: &Value) -> Value {
        let inherited = match installation.has_stamped(live) {
            true => Vec::new(),
            false => adoption::inherited_manifests(live),
        };
        let (body, mut result) = (self.over(installation, live), live.clone());
        for base in self.bases.iter().map(Arc::as_ref).chain(&inherited) {
            fields::strip("", base, &body, &mut result);
        }
        fields::overlay("", &body, &mut result);
        result
    }

    /// What `live` becomes by a three-way merge: how servers without server-side apply are written
    /// to, and how a write is foreseen when the server cannot be asked.
    pub fn merged(&self, installation: &Installation, live: &Value) -> Value {
        let mut result = self.three_way(installation, live);
        self.drop_stale_defaults(live, &mut result);
        result
    }

    /// Whether an apply alone would leave something behind, so that the merge must go first: an object
    /// without managers gives it nothing to remove, and a default has no manager either.
    pub fn needs_merge(&self, installation: &Installation, live: &Value) -> bool {
        let has_stale_defaults = || self.merged(installation, live) != self.three_way(installation, live);
        live.items(MANAGED_FIELDS).is_empty() || (workload::is_workload(&self.object.key()) && has_stale_defaults())
    }

    /// Removes what the server derived from fields that have now changed, and would refuse or obey.
    fn drop_stale_defaults(&self, live: &Value, result: &mut Value) {
        let (key, manifest) = (self.object.key(), self.object.manifest.as_ref());
        for pointer in ["/spec/strategy", "/spec/updateStrategy"].into_iter().filter(|_| workload::rolls(&key)) {
            if matches!(manifest.at(pointer).text("/type"), "Recreate" | "OnDelete") {
                set_pointer(result, &format!("{pointer}/rollingUpdate"), Value::Null);
            }
        }
        // The account has two names, and the server fills in each from the other.
        if let Some(template) = workload::template_pointer(&key) {
            let [name, alias] = ["serviceAccountName", "serviceAccount"].map(|it| format!("{template}/spec/{it}"));
            if manifest.at(&name).is_null() && [&name, &alias].iter().any(|it| result.at(it) != live.at(it)) {
                for pointer in [&name, &alias] {
                    set_pointer(result, pointer, manifest.at(&alias).clone());
                }
            }
        }
        // Newer servers clear these themselves.
        if key.is(CORE, "Service") && matches!(result.text("/spec/type"), "" | "ClusterIP") {
            let ports = (0..result.items("/spec/ports").len()).map(|index| format!("/spec/ports/{index}/nodePort"));
            for pointer in ports.chain(["/spec/externalTrafficPolicy", "/spec/healthCheckNodePort"].map(String::from)) {
                set_pointer(result, &pointer, manifest.at(&pointer).clone());
            }
        }
    }
}

/// The merge patch from `live` to `after`, valid only while `live` is current.
pub fn guarded_patch(live: &Value, after: &Value) -> Value {
    let mut patch = fields::merge_patch(live, after);
    set_pointer(&mut patch, "/metadata/resourceVersion", json!(live.resource_version()));
    patch
}

/// The value of [`ROLL`] on a live workload.
pub fn live_roll(live: &Value) -> u64 {
    live.at("/spec/template").annotation(ROLL).and_then(|text| text.parse().ok()).unwrap_or(0)
}
