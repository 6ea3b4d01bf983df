//! Finds the fields in which a live object differs from its manifest.
//!
//! The walk goes as deep as it can, so that one field's verdict does not decide its neighbours': into maps, into
//! lists whose items have a key, and into other lists while their items still line up. A field that no manifest has
//! had is of no interest, unless it changes what its container means, or a write of that container would drop it.

use std::borrow::Cow;

use serde_json::Value;

use super::subject::Subject;
use crate::kube::fields::{self, counterpart, item_key, shared_item_key};
use crate::kube::known_apis;
use crate::kube::managers::{self, Extent};
use crate::model::{CORE, Fields, Key, RBAC, Segment};
use crate::policy::{adoption, drift};

pub struct Difference {
    pub path: Vec<Segment>,
    pub relation: Relation,
    /// In this and the next two, null means absent.
    pub wanted: Value,
    /// One for each of [`Subject::earlier`].
    pub earlier: Vec<Value>,
    pub live: Value,
}

/// What a field is to the manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Declared,
    /// An earlier manifest had it.
    Leaving,
    /// No manifest has had it, but it is part of one value with what is declared, as a selector's key is.
    Added,
    /// No manifest has had it, and it only shares a container that the server replaces whole.
    Beside,
    /// A list item that stands where one of ours should.
    Usurper,
}

pub fn find(subject: &Subject) -> Vec<Difference> {
    let wanted = without_ignored(subject, &subject.object.manifest);
    let live = without_ignored(subject, subject.live);
    let earlier: Vec<_> = subject.earlier.iter().map(|manifest| without_ignored(subject, manifest)).collect();
    let mut walk = Walk { subject, key: subject.object.key(), path: Vec::new(), found: Vec::new() };
    walk.visit(
        &Values { wanted: &wanted, earlier: earlier.iter().map(AsRef::as_ref).collect(), live: &live },
        Undeclared::Apart,
    );
    walk.found
}

fn without_ignored<'a>(subject: &Subject, object: &'a Value) -> Cow<'a, Value> {
    let mut object = Cow::Borrowed(object);
    for pointer in drift::left_to_others(subject.object) {
        fields::set_pointer(object.to_mut(), pointer, Value::Null);
    }
    object
}

/// Whether the field at `path` grants or limits access.
pub fn is_access(key: &Key, path: &[Segment]) -> bool {
    let names: Vec<&str> = path.iter().filter_map(Segment::field_name).collect();
    match names[..] {
        ["spec", ..] => key.kind.ends_with("NetworkPolicy"),
        ["rules" | "subjects" | "roleRef" | "aggregationRule", ..] => key.group == RBAC,
        // By such a label, a ClusterRole's rules become those of `admin` or `view`.
        ["metadata", "labels", label] => key.is(RBAC, "ClusterRole") && label.contains("aggregate"),
        _ => false,
    }
}

/// One place in the manifest, in the earlier ones, and in the live object.
struct Values<'a> {
    wanted: &'a Value,
    earlier: Vec<&'a Value>,
    live: &'a Value,
}

impl Values<'_> {
    fn at(&self, segment: &Segment) -> Values<'_> {
        let path = std::slice::from_ref(segment);
        let earlier = self.earlier.iter().map(|value| fields::get(value, path)).collect();
        Values { wanted: fields::get(self.wanted, path), earlier, live: fields::get(self.live, path) }
    }

    fn was_declared(&self) -> bool {
        self.earlier.iter().any(|value| !value.is_null())
    }
}

/// What the fields of a container that no manifest has had are to those that it does have.
#[derive(Clone, Copy, PartialEq)]
enum Undeclared {
    Apart,
    PartOfTheValue,
}

struct Walk<'a> {
    subject: &'a Subject<'a>,
    key: Key,
    path: Vec<Segment>,
    found: Vec<Difference>,
}

impl Walk<'_> {
    /// The name of the field that the walk is at; empty at a list's item.
    fn name(&self) -> &str {
        self.path.last().and_then(Segment::field_name).unwrap_or_default()
    }

    fn note(&mut self, values: &Values, relation: Relation) {
        self.found.push(Difference {
            path: self.path.clone(),
            relation,
            wanted: values.wanted.clone(),
            earlier: values.earlier.iter().map(|value| (*value).clone()).collect(),
            live: values.live.clone(),
        });
    }

    fn descend(&mut self, parent: &Values, segment: Segment, undeclared: Undeclared) {
        let values = parent.at(&segment);
        self.path.push(segment);
        self.visit(&values, undeclared);
        self.path.pop();
    }

    fn visit(&mut self, values: &Values, mut undeclared: Undeclared) {
        if values.wanted == values.live {
            return;
        }
        if fields::is_whole(self.name()) || is_access(&self.key, &self.path) {
            undeclared = Undeclared::PartOfTheValue;
        }
        match (values.wanted, values.live) {
            (Value::Null, _) => self.visit_absent(values, undeclared),
            (Value::Object(_), Value::Object(_)) => self.visit_map(values, undeclared),
            (Value::Object(wanted), Value::Null) if !wanted.is_empty() && !self.name().is_empty() => {
                self.visit_map(values, undeclared)
            }
            (Value::Array(wanted), Value::Array(live)) => self.visit_list(values, wanted, live, undeclared),
            _ => self.note(values, Relation::Declared),
        }
    }

    fn visit_map(&mut self, values: &Values, undeclared: Undeclared) {
        let wanted = values.wanted.as_object().into_iter().flatten();
        let others =
            values.live.as_object().into_iter().flatten().filter(|(name, _)| values.wanted.get(name).is_none());
        for (name, _) in wanted.chain(others) {
            if self.is_the_servers(name) {
                continue;
            }
            let (segment, found) = (Segment::Field(name.clone()), self.found.len());
            self.descend(values, segment.clone(), undeclared);
            if self.found.len() == found && values.wanted.get(name) == Some(&Value::Null) {
                self.visit_null(&values.at(&segment), segment);
            }
        }
    }

    /// A manifest's null declares nothing, but to send it would empty what someone has put there.
    fn visit_null(&mut self, values: &Values, segment: Segment) {
        let may_be_default = known_apis::is_built_in(&self.key.group) && !fields::holds_keys(&self.key, self.name());
        self.path.push(segment);
        let is_held = managers::holds(self.subject.live, &self.path).iter().any(|hold| !adoption::is_our_hold(hold));
        if !fields::is_blank(values.live) && !values.was_declared() && (is_held || !may_be_default) {
            self.note(values, Relation::Beside);
        }
        self.path.pop();
    }

    /// Whether the field of this name, in the map that the walk is at, is one that only the server sets.
    fn is_the_servers(&self, name: &str) -> bool {
        match self.path.len() {
            0 => matches!(name, "apiVersion" | "kind" | "status"),
            1 if self.name() == "metadata" => {
                !matches!(name, "labels" | "annotations" | "finalizers" | "ownerReferences")
            }
            _ => false,
        }
    }

    fn visit_list(&mut self, values: &Values, wanted: &[Value], live: &[Value], undeclared: Undeclared) {
        if let Some(key) = shared_item_key(self.name(), wanted, live) {
            return self.visit_items(values, key, undeclared);
        }
        let lines_up = |list: &[Value]| {
            let is_same_item = |(one, other): (&Value, &Value)| {
                one.is_object() && other.is_object() && one["name"] == other["name"] && one["type"] == other["type"]
            };
            list.len() == wanted.len() && list.iter().zip(wanted).all(is_same_item)
        };
        if lines_up(live) && values.earlier.iter().all(|earlier| earlier.is_null() || lines_up(earlier.items(""))) {
            for index in 0..wanted.len() {
                self.descend(values, Segment::position(index), Undeclared::PartOfTheValue);
            }
            return;
        }
        self.note(values, Relation::Declared);
        // The list is decided whole, but what was filled in within an item that it keeps must still be seen.
        if values.earlier.first().is_some_and(|earlier| *earlier != values.wanted) {
            for item in wanted.iter().filter(|item| item["name"].is_string()) {
                let is_once_in =
                    |list: &[Value]| list.iter().filter(|other| other["name"] == item["name"]).count() == 1;
                if is_once_in(wanted) && is_once_in(live) {
                    self.descend(values, Segment::Item { key: "name".into(), value: item["name"].clone() }, undeclared);
                }
            }
        }
    }

    fn visit_items(&mut self, values: &Values, key: &str, undeclared: Undeclared) {
        let (wanted, live) = (values.wanted.items(""), values.live.items(""));
        let segment = |item: &Value| Segment::Item { key: key.into(), value: item[key].clone() };
        for item in wanted {
            self.descend(values, segment(item), undeclared);
        }
        for (index, item) in live.iter().enumerate().filter(|(_, item)| counterpart(wanted, key, item).is_none()) {
            let inner = values.at(&segment(item));
            let usurps = !inner.was_declared() && usurps(self.name(), key, values, index);
            self.path.push(segment(item));
            if usurps {
                self.note(&inner, Relation::Usurper);
            } else {
                self.visit(&inner, undeclared);
            }
            self.path.pop();
        }
    }

    /// A field that the live object has and the manifest has not.
    fn visit_absent(&mut self, values: &Values, undeclared: Undeclared) {
        let was_declared = values.was_declared();
        let is_one_value = undeclared == Undeclared::PartOfTheValue;
        // Others add to these, so each entry is decided by itself.
        if values.live.is_object() && fields::is_open(self.name()) && (was_declared || !is_one_value) {
            return self.visit_map(values, undeclared);
        }
        if was_declared && let Some(key) = values.live.as_array().and_then(|items| item_key(self.name(), items)) {
            return self.visit_items(values, key, undeclared);
        }
        if was_declared {
            self.note(values, Relation::Leaving);
        } else if is_one_value {
            self.note(values, Relation::Added);
        } else if self.could_be_dropped() {
            self.note(values, Relation::Beside);
        }
    }

    /// Whether a write could take away the undeclared field that the walk is at.
    fn could_be_dropped(&self) -> bool {
        let Subject { live, autoscaled, applied, .. } = *self.subject;
        // Once fitout has repeated someone's value, the server may take it for fitout's.
        let was_repeated = self
            .subject
            .memory()
            .is_some_and(|memory| !memory.left.is_empty() && memory.left.contains_key(&fields::describe(&self.path)));
        let is_scaled = autoscaled && drift::is_replicas(&self.path);
        // OpenShift adds to this list, which the server treats as one value. Its managers do not always show that.
        let is_pull_secret = self.key.is(CORE, "ServiceAccount")
            && self.path.len() == 2
            && self.path[0].field_name() == Some("imagePullSecrets");
        was_repeated
            || is_scaled
            || is_pull_secret
            || managers::holds(live, &self.path).iter().any(|hold| {
                let is_inherited = applied.is_none() && adoption::is_installer(hold);
                hold.extent == Extent::Container && !adoption::is_our_hold(hold) && !is_inherited
            })
    }
}

/// Whether the undeclared item at `index` of a live list is one of ours with its key edited, or cannot stand beside
/// one of ours.
fn usurps(list: &str, key: &str, values: &Values, index: usize) -> bool {
    let (wanted, live) = (values.wanted.items(""), values.live.items(""));
    let item = &live[index];
    let is_port = list == "ports";
    if is_port && item["name"].is_string() && wanted.iter().any(|ours| ours["name"] == item["name"]) {
        return true;
    }
    let written = values.earlier.first().map_or(wanted, |earlier| earlier.items(""));
    let Some(ours) = written.get(index).filter(|ours| counterpart(live, key, ours).is_none()) else { return false };
    let is_otherwise_ours = ours.as_object().is_some_and(|ours| {
        ours.len() > 1 && ours.iter().all(|(name, value)| name == key || fields::resembles(value, &item[name]))
    });
    is_otherwise_ours || (is_port && ours["name"] == item["name"])
}
