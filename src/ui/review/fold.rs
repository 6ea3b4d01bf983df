//! Takes the repetition out of a list of changes.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::schema;
use crate::model::{Change, Effect, FieldChange, INTO_DOCUMENT, Verb};
use crate::ui::text::count;

/// Two that are alike still read best where they stand.
const MANY: usize = 3;

/// The labels and annotations by which other tools claim an object.
const MARKS_OF_OWNERS: [&str; 5] = [
    "meta.helm.sh/",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "toolkit.fluxcd.io/name",
];

/// Fields that change in the same way in each of some objects.
pub struct Shared {
    /// Positions in [`Folded::changes`].
    pub members: Vec<usize>,
    pub fields: Vec<FieldChange>,
}

impl Shared {
    /// A label or a checksum says the same on any object, so these need only be counted.
    pub fn is_of_labels(&self) -> bool {
        self.fields.iter().all(|field| field.path.starts_with("labels") || field.path.contains("metadata.annotations"))
    }
}

pub struct Entry {
    /// With only the fields that are its own.
    pub change: Change,
    /// What there is to say of a CRD's schema, besides those fields.
    pub schema: schema::Digest,
    pub has_shared: bool,
}

pub struct Folded {
    pub changes: Vec<Entry>,
    pub shared: Vec<Shared>,
}

pub fn fold(changes: &[Change]) -> Folded {
    let entry = |mut change: Change| {
        fold_owner(&mut change);
        Entry { schema: schema::take_digest(&mut change), change, has_shared: false }
    };
    let mut changes: Vec<Entry> = fold_hooks(changes).into_iter().map(entry).collect();
    let shared = take_shared(&mut changes);
    changes.iter_mut().for_each(|entry| fold_repeats(&mut entry.change));
    Folded { changes, shared }
}

/// A hook is made, and perhaps deleted, both before and after its chart. That is one line.
fn fold_hooks(changes: &[Change]) -> Vec<Change> {
    let mut folded: Vec<Change> = Vec::new();
    let mut seen = IndexSet::new();
    for change in changes {
        if !change.effects.contains(&Effect::Hook) {
            folded.push(change.clone());
        } else if change.action == Verb::Delete {
            if !seen.contains(&change.object) {
                folded.push(change.clone());
            }
        } else if seen.insert(&change.object) {
            let fields = (!change.fields.is_empty()).then(|| count(change.fields.len(), "changed field"));
            let reason = change.reason.iter().cloned().chain(fields).collect::<Vec<_>>().join("; ");
            folded.push(Change { reason: Some(reason), fields: Vec::new(), ..change.clone() });
        }
    }
    folded
}

/// The reason of an adoption names the owner, which is all that its marks say.
fn fold_owner(change: &mut Change) {
    if change.action != Verb::Adopt {
        return;
    }
    let is_mark = |field: &FieldChange| {
        field.path.starts_with("metadata.") && MARKS_OF_OWNERS.iter().any(|mark| field.path.contains(mark))
    };
    if change.fields.iter().any(is_mark) {
        change.fields.retain(|field| !is_mark(field));
        change.reason.get_or_insert_with(|| "the marks of its owner change".into());
    }
}

/// A schema or a dashboard has the same change in many places. The first stands for the others.
fn fold_repeats(change: &mut Change) {
    let is_schema = change.kind() == "CustomResourceDefinition";
    let mut groups = IndexMap::<_, Vec<FieldChange>>::new();
    for field in std::mem::take(&mut change.fields) {
        let within = match field.path.split_once(INTO_DOCUMENT) {
            Some((document, _)) => document,
            None if is_schema => "",
            None => &field.path,
        };
        let name = field.path.rsplit('.').next().unwrap_or_default();
        let likeness = (within.to_owned(), name.to_owned(), field.before.clone(), field.after.clone());
        groups.entry(likeness).or_default().push(field);
    }
    for mut fields in groups.into_values() {
        if fields.len() >= MANY {
            let others = fields.split_off(1).len();
            fields[0].path += &format!(" (and in {others} more places)");
        }
        change.fields.extend(fields);
    }
}

/// A chart puts the same labels on an object and on its pod template, and those count as one change.
fn common_path(path: &str) -> &str {
    path.find("metadata.labels").map_or(path, |start| &path[start + "metadata.".len()..])
}

fn take_shared(entries: &mut [Entry]) -> Vec<Shared> {
    let identity =
        |field: &FieldChange| (common_path(&field.path).to_owned(), field.before.clone(), field.after.clone());
    let mut holders = IndexMap::<_, IndexSet<usize>>::new();
    for (index, entry) in entries.iter().enumerate() {
        // Two secrets that are both hidden are not known to be the same.
        for field in entry.change.fields.iter().filter(|field| !is_secret_data(&entry.change, field)) {
            holders.entry(identity(field)).or_default().insert(index);
        }
    }
    holders.retain(|_, members| members.len() >= MANY);
    let mut groups = IndexMap::<Vec<usize>, Vec<FieldChange>>::new();
    let mut taken = HashMap::<usize, Vec<_>>::new();
    for (identity, members) in &holders {
        let (path, before, after) = identity.clone();
        groups.entry(members.iter().copied().collect()).or_default().push(FieldChange { path, before, after });
        for member in members {
            taken.entry(*member).or_default().push(identity);
        }
    }
    for (index, taken) in taken {
        entries[index].change.fields.retain(|field| !taken.contains(&&identity(field)));
        entries[index].has_shared = true;
    }
    groups.into_iter().map(|(members, fields)| Shared { members, fields }).collect()
}

fn is_secret_data(change: &Change, field: &FieldChange) -> bool {
    change.kind() == "Secret" && field.path.starts_with("data")
}
