//! The request bodies that bring one object to its manifest.

use std::sync::Arc;

use serde_json::{Value, json};

use super::adoption::{self, MANAGED_FIELDS};
use super::fields::{self, counterpart, set_pointer};
use super::{drift, workload};
use crate::model::{CORE, Fields, Installation, Key, Object, ROLL, STAMP};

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
        let restarted = adoption::needs_takeover(installation, live).then_some(RESTARTED_AT);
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

    /// `live` less the fields that were declared before and are not in `body`.
    fn stripped(&self, installation: &Installation, body: &Value, live: &Value) -> Value {
        let inherited = match installation.has_stamped(live) {
            true => Vec::new(),
            false => adoption::inherited_manifests(live),
        };
        let mut result = live.clone();
        for base in self.bases.iter().map(Arc::as_ref).chain(&inherited) {
            fields::strip("", base, body, &mut result);
        }
        result
    }

    /// What `live` becomes by a three-way merge: how servers without server-side apply are written
    /// to, and how a write is foreseen when the server cannot be asked.
    pub fn merged(&self, installation: &Installation, live: &Value) -> Value {
        let body = self.over(installation, live);
        let mut result = self.stripped(installation, &body, live);
        fields::overlay("", &body, &mut result);
        self.settle_strategy(&mut result);
        result
    }

    /// What `live` must first become for an apply to work as a user expects; usually nothing.
    pub fn prepared(&self, installation: &Installation, live: &Value) -> Option<Value> {
        let takeover = adoption::needs_takeover(installation, live);
        // An object without managers gives an apply nothing to remove, so its old fields go here.
        let mut result = match takeover && live.items(MANAGED_FIELDS).is_empty() {
            true => self.stripped(installation, &self.over(installation, live), live),
            false => live.clone(),
        };
        if takeover {
            set_pointer(&mut result, MANAGED_FIELDS, adoption::taken_over(live));
            fields::set(&mut result, &fields::path(&["metadata", "annotations", adoption::LAST_APPLIED]), Value::Null);
        }
        self.settle_strategy(&mut result);
        (result != *live).then_some(result)
    }

    /// The server defaults `rollingUpdate`, and then refuses any other strategy beside it.
    fn settle_strategy(&self, live: &mut Value) {
        for pointer in ["/spec/strategy", "/spec/updateStrategy"] {
            let wanted = self.object.manifest.at(pointer);
            let other = matches!(wanted.text("/type"), "Recreate" | "OnDelete");
            if other && workload::rolls(&Key::of(live)) && !live.at(pointer)["rollingUpdate"].is_null() {
                set_pointer(live, pointer, wanted.clone());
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
