//! The requests that bring one object to its manifest, while leaving to others what is theirs.
//!
//! An [`Update`] is decided from one reading of the object, and is sent with that reading's UID and
//! resourceVersion. So a write never lands on a state that it was not decided for, such as a placeholder that a
//! controller has filled since the plan.
//!
//! There are two ways to write. A server-side apply says what fitout wants, and lets the server work out the rest.
//! A three-way merge says what the whole object becomes: it is all that old servers have, it foretells a write
//! without asking the server, and it goes ahead of an apply that could not do the job alone.

use std::sync::Arc;

use serde_json::{Value, json};

use super::sharing::{self, Field, Sharing, Subject, Verdict, Why};
use super::{adoption, drift};
use crate::kube::exclusive;
use crate::kube::fields::{self, set_pointer};
use crate::kube::managers::{self, Extent, MANAGED_FIELDS};
use crate::model::{Applied, Fields, Installation, Key, Object, ROLL, Receipt, STAMP, Segment};

const RESTARTED_AT: &str = "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt";
pub const RESOURCE_VERSION: &str = "/metadata/resourceVersion";

/// An object as it should be, and what fitout knows of its past.
#[derive(Clone, Debug)]
pub struct Desired {
    pub object: Object,
    /// What earlier runs wrote. Fields that only these have are removed.
    pub bases: Vec<Arc<Value>>,
    /// The last confirmed write, and the UID that it went to.
    pub applied: Option<Arc<Applied>>,
    pub written_uid: Option<String>,
    pub roll: u64,
    pub autoscaled: bool,
}

impl Desired {
    pub fn new(object: &Object, receipt: Option<&Receipt>, roll: u64, autoscaled: bool) -> Self {
        Self {
            object: object.clone(),
            bases: receipt.into_iter().flat_map(Receipt::manifests).map(|base| base.manifest.clone()).collect(),
            applied: receipt.and_then(|receipt| receipt.applied.clone()),
            written_uid: receipt.and_then(|receipt| receipt.uid.clone()),
            roll,
            autoscaled,
        }
    }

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

    /// What the object that replaces `old` takes over from it. An autoscaler's replicas must carry over, or the pods
    /// that it adopts would be cut down to the manifest's number.
    pub fn inheritance(&self, old: &Value) -> Sharing {
        let mut fields = self.share(old).fields;
        fields.retain(|field| field.verdict == Verdict::Left(Why::Scaled));
        Sharing { fields, ..Sharing::default() }
    }

    pub fn share(&self, live: &Value) -> Sharing {
        sharing::share(&Subject {
            object: &self.object,
            applied: self.applied.as_deref(),
            earlier: &self.bases,
            autoscaled: self.autoscaled,
            live,
            written_uid: self.written_uid.as_deref(),
        })
    }

    pub fn update<'a>(&'a self, installation: &'a Installation, live: &'a Value) -> Update<'a> {
        Update { desired: self, installation, live, sharing: self.share(live) }
    }

    /// What `live` becomes.
    pub fn merged(&self, installation: &Installation, live: &Value) -> Value {
        self.update(installation, live).merged()
    }

    /// What to record of a confirmed write.
    pub fn confirmed(&self, sharing: &Sharing, reply: &Value) -> Applied {
        let before = self.applied.as_ref().and_then(|applied| applied.shared.as_ref());
        Applied {
            object: self.object.clone(),
            resource_version: reply.resource_version().to_owned(),
            generation: reply.number("/metadata/generation"),
            digest: drift::live_digest(&self.object, reply),
            shared: Some(sharing::remember(&self.object, reply, sharing, before)),
            roll: self.roll,
            succeeded: None,
        }
    }
}

/// A write over one state of a live object.
pub struct Update<'a> {
    desired: &'a Desired,
    installation: &'a Installation,
    pub live: &'a Value,
    pub sharing: Sharing,
}

impl Update<'_> {
    pub fn key(&self) -> Key {
        self.desired.object.key()
    }

    pub fn is_adoption(&self) -> bool {
        self.desired.applied.is_none()
    }

    /// The manifest, with the live value in each field that is left to others.
    pub fn manifest(&self) -> Value {
        self.manifest_with(|field| field.live.clone())
    }

    fn manifest_with(&self, left_value: impl Fn(&Field) -> Value) -> Value {
        let mut body = self.desired.fresh(self.installation);
        for field in self.sharing.left() {
            fields::set(&mut body, &field.path, left_value(field));
        }
        let mut repeated: Vec<&str> = drift::left_to_others(&self.desired.object).collect();
        // Left out, a restart that someone asked for would be undone by restarting again.
        if body.at(RESTARTED_AT).is_null() || adoption::needs_takeover(self.installation, self.live) {
            repeated.push(RESTARTED_AT);
        }
        for pointer in repeated {
            if let Some(value) = self.live.pointer(pointer).filter(|value| !value.is_null()) {
                set_pointer(&mut body, pointer, value.clone());
            }
        }
        body
    }

    /// The body of a server-side apply. It is silent on a field that its own manager keeps in place, so that the
    /// field stays that manager's alone.
    pub fn apply_body(&self) -> Value {
        let mut body = self.manifest_with(|field| {
            // An installer's fields may be about to become ours, and would then go with the silence.
            let hold = field.holds.iter().find(|hold| !adoption::is_installer(hold));
            match hold.map(|hold| hold.extent) {
                Some(Extent::Whole) if !field.path.iter().any(Segment::is_position) => Value::Null,
                Some(Extent::Parts) if field.wanted.is_array() => field.wanted.clone(),
                _ => field.live.clone(),
            }
        });
        set_pointer(&mut body, "/metadata/uid", json!(self.live.uid()));
        body
    }

    fn three_way(&self, manifest: &Value) -> Value {
        let mut inherited = Vec::new();
        if !self.installation.has_stamped(self.live) {
            inherited = adoption::inherited_manifests(self.live);
        }
        let mut result = self.live.clone();
        for base in self.desired.bases.iter().map(Arc::as_ref).chain(&inherited) {
            fields::strip("", base, manifest, &mut result);
        }
        fields::overlay("", manifest, &mut result);
        for field in self.sharing.changed().filter(|field| field.wanted.is_null()) {
            fields::set(&mut result, &field.path, Value::Null);
        }
        result
    }

    /// What the object becomes.
    pub fn merged(&self) -> Value {
        let manifest = self.manifest();
        let mut result = self.three_way(&manifest);
        exclusive::clear(&manifest, self.live, &mut result);
        result
    }

    /// Whether an apply alone would leave something behind, so that the merge must go first. An apply removes only
    /// what no other manager holds, and never a default.
    pub fn needs_merge(&self) -> bool {
        let is_held_on_to = |field: &Field| {
            let is_in_list = field.wanted.is_array() || field.path.iter().any(Segment::is_position);
            // A person's edit of a key that only the server knows has made a second item, beside ours.
            let may_be_doubled = is_in_list && field.writer.as_ref().is_some_and(|writer| !writer.is_controller());
            (field.wanted.is_null() || may_be_doubled)
                && field.holds.iter().any(|hold| {
                    hold.extent != Extent::Container && !(self.is_adoption() && adoption::is_installer(hold))
                })
        };
        self.live.items(MANAGED_FIELDS).is_empty()
            || self.sharing.changed().any(is_held_on_to)
            || self.clears_anything()
    }

    /// Whether something must go because it cannot stand beside the manifest's fields.
    fn clears_anything(&self) -> bool {
        self.merged() != self.three_way(&self.manifest())
    }

    /// Whether the write does just what the change of manifest says, and meets nobody else's work.
    pub fn is_all_ours(&self) -> bool {
        let meets_others = self.sharing.has_drifted() || self.sharing.fields.iter().any(|field| field.writer.is_some());
        !meets_others && !self.clears_anything()
    }

    /// What the write would do, without the state that it was decided for. Where two readings give the same, what
    /// came between them does not concern it.
    pub fn effect(&self) -> [Value; 2] {
        [self.apply_body(), fields::merge_patch(self.live, &self.merged())]
    }

    /// The changes to the manifest that the server's reply shows not to have happened, each with the manager that
    /// holds the field, if any does.
    pub fn unkept(&self, reply: &Value) -> Vec<(String, Option<String>)> {
        let key = self.key();
        let memory = self.desired.applied.as_ref().and_then(|applied| applied.shared.as_ref());
        let mut unkept = Vec::new();
        for field in self.sharing.changed().filter(|field| !field.live.is_null()) {
            if *fields::get(reply, &field.path) != field.live {
                continue;
            }
            let holder = managers::holds(reply, &field.path).into_iter().find(|hold| !adoption::is_our_hold(hold));
            let is_broken = match (field.verdict, &field.path[..]) {
                (Verdict::Removed, [Segment::Field(map), _]) if fields::holds_keys(&key, map) => true,
                // Any other field may have come back as a default, and any item from a webhook that always adds it.
                (Verdict::Removed, [.., Segment::Item { .. }]) => holder.is_some(),
                // Where the server did not store even the old manifest's value, the plan promised nothing.
                (Verdict::Written | Verdict::Drift, _) => {
                    memory.is_some_and(|memory| !memory.respelt.contains_key(&field.name()))
                        && !fields::is_blank(&field.wanted)
                        && !fields::resembles(&field.wanted, &field.live)
                }
                _ => false,
            };
            if is_broken {
                unkept.push((field.name(), holder.map(|hold| hold.manager)));
            }
        }
        unkept
    }
}

/// The merge patch from `live` to `after`, valid only while `live` is current.
pub fn guarded_patch(live: &Value, after: &Value) -> Value {
    let mut patch = fields::merge_patch(live, after);
    set_pointer(&mut patch, "/metadata/uid", json!(live.uid()));
    set_pointer(&mut patch, RESOURCE_VERSION, json!(live.resource_version()));
    patch
}

/// The value of [`ROLL`] on a live workload.
pub fn live_roll(live: &Value) -> u64 {
    live.at("/spec/template").annotation(ROLL).and_then(|text| text.parse().ok()).unwrap_or(0)
}
