//! The verdict on each field that differs. The first rule that fits holds.
//!
//! [`Case::verdict`] is the table, and each of its rows is a method below. All rest on one question, [`Case::is_untouched`]:
//! is the live value still the one that fitout wrote, as the server stored it?

use std::collections::BTreeMap;

use serde_json::Value;

use super::controllers;
use super::differences::{self, Difference, Relation};
use super::subject::Subject;
use super::verdict::{Field, Sharing, Verdict, Why};
use super::writers::Writer;
use crate::kube::managers::{self, Extent, Hold, MANAGED_FIELDS};
use crate::kube::{fields, known_apis, quantity};
use crate::model::{CORE, Fields, Key, Segment, digest};
use crate::policy::{adoption, drift};

/// Decides every field in which a live object differs from its manifest.
pub fn share(subject: &Subject) -> Sharing {
    let key = subject.object.key();
    let evidence = Evidence::of(subject);
    let mut fields = Vec::new();
    for difference in differences::find(subject) {
        let is_usurper = difference.relation == Relation::Usurper;
        let Some(mut field) = Case::new(subject, &key, evidence, difference).into_field() else { continue };
        if is_usurper {
            field.verdict = usurpers_verdict(&field, &fields);
        }
        fields.push(field);
    }
    let is_accounted_for =
        fields.iter().any(|field| field.writer.is_some() && field.verdict != Verdict::Left(Why::Undeclared));
    let has_unplaced_drift = evidence == Evidence::DigestDiffers && !is_accounted_for;
    Sharing { fields, has_unplaced_drift, rotated: rotated_keys(subject) }
}

fn rotated_keys(subject: &Subject) -> BTreeMap<String, String> {
    let mut rotated = BTreeMap::new();
    for name in &subject.object.generated {
        let live = &subject.live["data"][name];
        let is_new = subject.applied.is_some() && !subject.earlier.iter().any(|ours| ours["data"][name] == *live);
        if !live.is_null() && (is_new || is_known_rotation(subject, name)) {
            rotated.insert(name.clone(), digest(live));
        }
    }
    rotated
}

fn is_known_rotation(subject: &Subject, name: &str) -> bool {
    let known = subject.memory().and_then(|memory| memory.rotated.get(name));
    known.is_some_and(|known| *known == digest(&subject.live["data"][name]))
}

/// Whether the replicas of `live` were last set through `/scale`, and not by a person.
pub fn is_scaled_by_controller(live: &Value) -> bool {
    let mut holds = managers::holds(live, &fields::path(&["spec", "replicas"]));
    holds.retain(|hold| hold.subresource == "scale");
    Writer::of(&holds, false).is_controller()
}

/// An item that has taken the place of ours goes when ours returns, and stays while ours is left out. A list's own
/// items are decided first.
fn usurpers_verdict(usurper: &Field, decided: &[Field]) -> Verdict {
    let list = &usurper.path[..usurper.path.len() - 1];
    let is_left_out = |field: &&Field| {
        field.live.is_null()
            && matches!(field.verdict, Verdict::Left(_))
            && field.path.split_last().is_some_and(|(_, parent)| parent == list)
    };
    decided.iter().find(is_left_out).map_or(Verdict::Removed, |ours| ours.verdict)
}

/// What there is to tell the server's own form of a value from someone's change.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    /// The record has each field's.
    Remembered,
    /// The record has one digest of all the declared fields, and it still holds.
    DigestHolds,
    DigestDiffers,
    /// No write has been confirmed.
    Nothing,
}

impl Evidence {
    fn of(subject: &Subject) -> Self {
        match subject.applied {
            None => Self::Nothing,
            Some(applied) if applied.shared.is_some() => Self::Remembered,
            Some(applied) if applied.digest == drift::live_digest(&applied.object, subject.live) => Self::DigestHolds,
            Some(_) => Self::DigestDiffers,
        }
    }
}

/// One differing field, and what is known of it.
struct Case<'a> {
    subject: &'a Subject<'a>,
    key: &'a Key,
    evidence: Evidence,
    difference: Difference,
    /// The path as the record spells it.
    name: String,
    holds: Vec<Hold>,
    writer: Writer,
}

impl<'a> Case<'a> {
    fn new(subject: &'a Subject<'a>, key: &'a Key, evidence: Evidence, difference: Difference) -> Self {
        let name = fields::describe(&difference.path);
        let mut holds = managers::holds(subject.live, &difference.path);
        holds.retain(|hold| !adoption::is_our_hold(hold));
        let remembered = subject.memory().and_then(|memory| memory.left.get(&name)?.clone());
        let writer = match Writer::of(&holds, subject.applied.is_none()) {
            Writer::Unknown if let Some(controller) = remembered => Writer::Controller(controller),
            Writer::Unknown if subject.applied.is_none() && was_last_applied(subject.live, &difference) => {
                Writer::Person("kubectl".into())
            }
            writer => writer,
        };
        Self { subject, key, evidence, difference, name, holds, writer }
    }

    /// None for a field that is as fitout left it, and is to stay so.
    fn into_field(self) -> Option<Field> {
        let is_untouched = self.is_untouched();
        let verdict = self.verdict(is_untouched)?;
        let Difference { path, wanted, live, .. } = self.difference;
        Some(Field { path, verdict, wanted, live, writer: (!is_untouched).then_some(self.writer), holds: self.holds })
    }

    fn verdict(&self, is_untouched: bool) -> Option<Verdict> {
        let relation = self.difference.relation;
        if self.has_grown() {
            return Some(Verdict::Left(Why::Grown));
        }
        if self.is_new_in_manifest() && !self.is_placeholder() && !self.is_generated() {
            return Some(Verdict::Written);
        }
        if self.is_access() && !self.is_by_ignored_manager() {
            return self.put_right(is_untouched);
        }
        if self.is_filled(is_untouched) {
            return Some(Verdict::Left(Why::Filled));
        }
        if self.is_scaled() {
            return Some(Verdict::Left(Why::Scaled));
        }
        if relation == Relation::Beside {
            return Some(Verdict::Left(Why::Undeclared));
        }
        if is_untouched || self.leaves_whole() {
            return self.put_right(is_untouched);
        }
        if self.is_by_ignored_manager() || controllers::has_set(&self.writer, &self.difference.path, self.subject.live)
        {
            return Some(Verdict::Left(Why::Controlled));
        }
        if self.is_generated() && !self.difference.live.is_null() {
            return Some(Verdict::Left(Why::Rotated));
        }
        if self.is_only_added_to() {
            return Some(Verdict::Left(Why::Undeclared));
        }
        if self.is_contested() {
            return Some(Verdict::Left(Why::Contested));
        }
        self.put_right(is_untouched)
    }

    /// The verdict on a field that is to be as the manifest says.
    fn put_right(&self, is_untouched: bool) -> Option<Verdict> {
        match self.difference.relation {
            Relation::Leaving | Relation::Usurper => Some(Verdict::Removed),
            _ if !is_untouched => Some(Verdict::Drift),
            // An attempt that landed may have put another of our values there.
            _ if self.difference.earlier.iter().any(|earlier| *earlier != self.difference.wanted) => {
                Some(Verdict::Written)
            }
            _ => None,
        }
    }

    /// What the recorded manifest has here; None if there is no such manifest.
    fn recorded(&self) -> Option<&Value> {
        self.difference.earlier.first()
    }

    /// What the manifest has here or, for a field that leaves it, had.
    fn declared(&self) -> &Value {
        match self.difference.relation {
            Relation::Leaving => self.difference.earlier.iter().rfind(|value| !value.is_null()).unwrap_or(&Value::Null),
            _ => &self.difference.wanted,
        }
    }

    fn last_name(&self) -> &str {
        self.difference.path.last().and_then(Segment::field_name).unwrap_or_default()
    }

    /// The key of a Secret or ConfigMap that this field is.
    fn data_key(&self) -> Option<&str> {
        match &self.difference.path[..] {
            [Segment::Field(map), Segment::Field(name)] if fields::holds_keys(self.key, map) => Some(name),
            _ => None,
        }
    }

    /// Whether the live value is one that fitout wrote, as the server stored it.
    fn is_untouched(&self) -> bool {
        let Difference { relation, wanted, earlier, live, path } = &self.difference;
        let is_rotated = self.data_key().is_some_and(|name| is_known_rotation(self.subject, name));
        if is_rotated || matches!(relation, Relation::Beside | Relation::Usurper) {
            return false;
        }
        let resembles_ours = || earlier.iter().chain([wanted]).any(|ours| fields::resembles(ours, live));
        let has_no_other_holder = || self.holds.is_empty() && !self.subject.live.items(MANAGED_FIELDS).is_empty();
        match self.evidence {
            Evidence::Remembered => {
                let respelt = self.subject.memory().and_then(|memory| memory.respelt.get(&self.name));
                earlier.contains(live) || respelt.is_some_and(|stored| *stored == digest(live))
            }
            // The digest leaves out the replicas.
            _ if drift::is_replicas(path) => earlier.contains(live),
            Evidence::DigestHolds => true,
            // With nothing to say otherwise, what no manifest had is a default.
            Evidence::DigestDiffers if *relation == Relation::Added => self.holds.is_empty(),
            Evidence::DigestDiffers => resembles_ours() || (has_no_other_holder() && !live.is_null()),
            Evidence::Nothing => resembles_ours(),
        }
    }

    /// A volume cannot shrink, so neither can its claim.
    fn has_grown(&self) -> bool {
        let Difference { wanted, live, .. } = &self.difference;
        self.key.is(CORE, "PersistentVolumeClaim")
            && self.name == "spec.resources.requests.storage"
            && quantity::millis(live).zip(quantity::millis(wanted)).is_some_and(|(live, wanted)| live > wanted)
    }

    fn is_new_in_manifest(&self) -> bool {
        self.difference.relation == Relation::Declared
            && self.recorded().is_some_and(|old| *old != self.difference.wanted)
    }

    fn is_access(&self) -> bool {
        differences::is_access(self.key, &self.difference.path)
    }

    fn is_placeholder(&self) -> bool {
        matches!(self.difference.relation, Relation::Declared | Relation::Leaving)
            && (fields::is_blank(self.declared()) || self.last_name() == "caBundle")
    }

    fn is_filled(&self, is_untouched: bool) -> bool {
        let Difference { live, earlier, .. } = &self.difference;
        if !self.is_placeholder() || fields::is_blank(live) || earlier.contains(live) {
            return false;
        }
        if is_untouched {
            // Admission filled it in answer to our own write, and may not do so twice. A default comes back.
            let may_be_default =
                known_apis::is_built_in(&self.key.group) && self.data_key().is_none() && self.last_name() != "caBundle";
            return !may_be_default && earlier.iter().all(fields::is_blank) && fields::is_blank(self.declared());
        }
        match self.writer {
            _ if self.data_key().is_some() => true,
            Writer::Controller(_) => true,
            Writer::Person(_) => false,
            // The server fills a map with defaults, and holds nobody to account for them.
            Writer::Unknown => !live.is_object(),
        }
    }

    fn is_scaled(&self) -> bool {
        // With no hold, the writer is one that the record remembers leaving the field to.
        let is_through_scale = self.writer.is_controller()
            && (self.holds.is_empty() || self.holds.iter().any(|hold| hold.subresource == "scale"));
        drift::is_replicas(&self.difference.path) && (self.subject.autoscaled || is_through_scale)
    }

    /// A map or an item that leaves the manifest takes along what others have put in it, which seldom is valid alone.
    fn leaves_whole(&self) -> bool {
        self.difference.relation == Relation::Leaving && self.difference.live.is_object()
    }

    fn is_by_ignored_manager(&self) -> bool {
        let ignored = &self.subject.object.ignore_managers;
        let managers = self.holds.iter().map(|hold| hold.manager.as_str());
        managers.chain(self.writer.name()).any(|manager| ignored.iter().any(|name| name == manager))
    }

    fn is_generated(&self) -> bool {
        let object = match (self.difference.relation, self.subject.applied) {
            (Relation::Leaving, Some(applied)) => &applied.object,
            _ => self.subject.object,
        };
        self.data_key().is_some_and(|name| object.generated.contains(name))
    }

    /// Whether all that the manifest declares is still there, and someone has only put more beside it.
    fn is_only_added_to(&self) -> bool {
        let Difference { relation, wanted, live, path, .. } = &self.difference;
        match relation {
            // To mend a Service's selector even once would send its traffic elsewhere, so doubt favours the writer.
            Relation::Added => {
                let steers_traffic =
                    self.key.is(CORE, "Service") && path.starts_with(&fields::path(&["spec", "selector"]));
                self.subject.is_as_written()
                    && (self.writer.is_controller() || (steers_traffic && !self.writer.is_person()))
            }
            // The server keeps the items of this list apart, each with its own manager.
            Relation::Declared if wanted.is_array() => {
                let is_kept_apart = self.last_name() == fields::FINALIZERS
                    || self.holds.iter().any(|hold| hold.extent == Extent::Parts);
                let is_there = |ours: &Value| live.items("").iter().any(|item| fields::resembles(ours, item));
                is_kept_apart && wanted.items("").iter().all(is_there)
            }
            // The manifest has let go of a field in which a controller has its own value.
            Relation::Leaving => self.writer.is_controller() && !fields::resembles(self.declared(), live),
            _ => false,
        }
    }

    fn is_contested(&self) -> bool {
        let Some(mend) = self.subject.memory().and_then(|memory| memory.mended.get(&self.name)) else { return false };
        let live = &self.difference.live;
        match &self.writer {
            Writer::Person(_) => false,
            Writer::Controller(name) => mend.controller.as_ref() == Some(name),
            // A removal leaves no name. Where all else does, it is not put down to a controller on a guess.
            Writer::Unknown if live.is_null() => {
                self.subject.live.items(MANAGED_FIELDS).is_empty() && mend.found == digest(live) && mend.times >= 2
            }
            // With no name to go by, a controller is known by setting the same value again.
            Writer::Unknown => mend.found == digest(live),
        }
    }
}

/// Whether `kubectl apply` set the live value. Its annotation says so even where there are no managers.
fn was_last_applied(live: &Value, difference: &Difference) -> bool {
    adoption::last_applied(live).is_some_and(|manifest| *fields::get(&manifest, &difference.path) == difference.live)
}
