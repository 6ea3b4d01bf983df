//! Decides whether an object may be deleted, and is the only maker of the [`Clearance`] that a DELETE takes.
//!
//! [`judge`] is asked twice about each object, with the same [`Terms`]: by the planner, on the snapshot, and by the
//! gate, on fresh reads. So a plan never promises a deletion that the gate would refuse of the same cluster, and no
//! caller has a guard of its own to forget. The planner may keep more, for the sake of other objects.
//!
//! Objections that no flag lifts come before those that `--delete-data` does, so that the flag is never suggested in
//! vain.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use super::{adoption, data, drift, platform};
use crate::kube::{known_apis, workload};
use crate::model::{
    Apis, CORE, Fields, IF_ABSENT, Installation, KEEP, Key, Object, Origin, RECORD_OF, RECREATE, Receipt, Resident,
    STAMP, Stakes,
};

#[cfg(test)]
mod tests;

/// Why an object is to be deleted.
#[derive(Clone, Debug)]
pub enum Purpose {
    /// It is no longer declared: a prune, an uninstall or a rollback.
    Removal,
    /// It is to be made again as this, in order to change an immutable field.
    Recreate(Object),
    /// It is this hook, and has run or is to run again.
    Hook(Object),
    /// An edit made it, and at this resourceVersion it holds nothing but that edit.
    Emptied(String),
    /// It is someone else's, in a Namespace or of a CRD that is about to be deleted.
    Contents,
    /// An `absent` task names it, which counts as asking, whoever owns it.
    Absent,
}

/// All that a decision takes from the plan.
#[derive(Clone, Debug)]
pub struct Terms {
    pub key: Key,
    pub uid: String,
    pub purpose: Purpose,
    pub receipt: Option<Box<Receipt>>,
    /// A tool whose marks on the object are no claim, since the object was or is being adopted from it.
    pub former_claimant: Option<String>,
    pub delete_data: bool,
}

impl Terms {
    pub fn new(key: &Key, live: &Value, purpose: Purpose, receipt: Option<&Receipt>, delete_data: bool) -> Self {
        let former_claimant = receipt.and_then(|receipt| receipt.ties.former_claimant.clone());
        Self {
            key: key.clone(),
            uid: live.uid().into(),
            purpose,
            receipt: receipt.cloned().map(Box::new),
            former_claimant,
            delete_data,
        }
    }

    /// Accepts whoever claims `live`: the plan of a write has asked for `--adopt` where that is needed.
    pub fn adopting(self, installation: &Installation, live: &Value) -> Self {
        Self { former_claimant: claimant(installation, &self.manifests(), live), ..self }
    }

    /// What fitout has written to the object or is about to, oldest first.
    fn manifests(&self) -> Vec<&Object> {
        let declared = match &self.purpose {
            Purpose::Recreate(object) | Purpose::Hook(object) => Some(object),
            _ => None,
        };
        self.receipt.iter().flat_map(|receipt| receipt.manifests()).chain(declared).collect()
    }

    fn existed_before(&self) -> bool {
        match &self.receipt {
            Some(receipt) => receipt.origin == Origin::Adopted,
            None => !matches!(self.purpose, Purpose::Emptied(_)),
        }
    }
}

/// What a decision takes from the cluster, besides the object.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub installation: &'a Installation,
    pub apis: &'a Apis,
    pub stakes: &'a Stakes,
    /// The UIDs that the run deletes in their own right.
    pub going: &'a HashSet<String>,
}

/// Why an object is not deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    /// It is not the object, or not in the state, that the terms speak of.
    Changed,
    MarkedKeep,
    Claimed(String),
    OfPlatform,
    NotCreated,
    HoldsRecord,
    NotMarkedRecreate,
    /// A hook that is a Namespace or CRD.
    LastingHook,
    OwnsProtected(Vec<String>),
    HoldsProtected(Vec<String>),
    /// `--delete-data` lifts this one, and no other.
    Data(Loss),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    Storage,
    Claims,
    FilledKeys(Vec<String>),
    Edited,
    Dependents(Vec<String>),
    /// The kind that cannot be listed.
    Unknown(String),
    Contents(Vec<String>),
    AllContents,
}

/// Leave to delete one object, as it was when it was judged.
#[derive(Debug)]
pub struct Clearance {
    key: Key,
    preconditions: Value,
    propagation: Propagation,
}

/// What the garbage collector does with an object's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    Background,
    Orphan,
}

impl Clearance {
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn preconditions(&self) -> &Value {
        &self.preconditions
    }

    pub fn propagation(&self) -> Propagation {
        self.propagation
    }
}

pub fn judge(terms: &Terms, live: &Value, around: Surroundings) -> Result<Clearance, Objection> {
    let has_moved = matches!(&terms.purpose, Purpose::Emptied(version) if version != live.resource_version());
    if live.uid() != terms.uid || has_moved {
        return Err(Objection::Changed);
    }
    check_ownership(terms, live, around.installation)?;
    let collected = collected(terms, around.stakes);
    check_protected(terms, live, &collected, around.stakes)?;
    if !terms.delete_data
        && let Some(loss) = own_loss(terms, live).or_else(|| loss_around(terms, live, &collected, around))
    {
        return Err(Objection::Data(loss));
    }
    let mut preconditions = json!({"uid": live.uid()});
    // This closes the gap between the read and the DELETE. A status may change faster than a round trip, though.
    if live["status"].is_null() {
        preconditions["resourceVersion"] = live.resource_version().into();
    }
    let propagation = match &terms.purpose {
        Purpose::Recreate(object) if can_adopt_pods(&terms.key, &object.manifest, live) => Propagation::Orphan,
        _ => Propagation::Background,
    };
    Ok(Clearance { key: terms.key.clone(), preconditions, propagation })
}

/// Whether the object is fitout's to delete at all.
fn check_ownership(terms: &Terms, live: &Value, installation: &Installation) -> Result<(), Objection> {
    let (key, manifests) = (&terms.key, terms.manifests());
    let is_marked = |annotation| manifests.last().is_some_and(|object| object.marked(annotation));
    if is_marked(KEEP) || data::is_marked_keep(live) {
        return Err(Objection::MarkedKeep);
    }
    if matches!(terms.purpose, Purpose::Contents) {
        return Ok(());
    }
    if matches!(terms.purpose, Purpose::Absent) {
        let is_home = key.is_namespace() && key.name == installation.record_namespace;
        return if is_home || live.label(RECORD_OF).is_some() { Err(Objection::HoldsRecord) } else { Ok(()) };
    }
    if let Some(owner) = claimant(installation, &manifests, live)
        && Some(&owner) != terms.former_claimant.as_ref()
    {
        return Err(Objection::Claimed(owner));
    }
    if key.is_namespace() && key.name == installation.record_namespace {
        return Err(Objection::HoldsRecord);
    }
    let is_shared = is_marked(IF_ABSENT) || (data::is_container(key) && !key.is_crd());
    match &terms.purpose {
        Purpose::Removal if terms.existed_before() && is_shared => Err(Objection::NotCreated),
        _ if is_of_platform(terms, &manifests, live) => Err(Objection::OfPlatform),
        Purpose::Recreate(object) if !may_be_recreated(object) => Err(Objection::NotMarkedRecreate),
        Purpose::Hook(_) if data::is_container(key) => Err(Objection::LastingHook),
        _ => Ok(()),
    }
}

/// A Job that expires by itself is meant to be thrown away.
pub fn may_be_recreated(object: &Object) -> bool {
    object.marked(RECREATE) || object.manifest.number("/spec/ttlSecondsAfterFinished").is_some()
}

fn is_of_platform(terms: &Terms, manifests: &[&Object], live: &Value) -> bool {
    // A chart's hook is the chart's wherever it runs, even if an earlier release made it.
    let is_hook = manifests.last().is_some_and(|object| object.hook.is_some());
    if platform::is_singleton(&terms.key) {
        true
    } else if terms.existed_before() && !is_hook {
        let was_marked = terms.receipt.as_ref().is_some_and(|receipt| receipt.ties.of_platform);
        was_marked || platform::is_expected(&terms.key) || platform::is_marked(live)
    } else {
        // Manifests that are copied from an add-on bear its marks, and that makes nothing the platform's.
        platform::is_marked(&undeclared_marks(manifests, live))
    }
}

/// Who claims an object by its field manager, or by labels or annotations that are not from our manifests. Our own
/// stamp says nothing here: `helm install --take-ownership` leaves it on.
pub fn claimant(installation: &Installation, manifests: &[&Object], live: &Value) -> Option<String> {
    let mut marks = undeclared_marks(manifests, live);
    marks["metadata"]["managedFields"] = live.at("/metadata/managedFields").clone();
    if installation.has_stamped(live) {
        marks["metadata"]["labels"][STAMP] = Value::Null;
    }
    adoption::claimant(installation, &marks)
}

/// An object with only those labels and annotations of `live` that none of `manifests` has.
fn undeclared_marks(manifests: &[&Object], live: &Value) -> Value {
    let undeclared = |pointer: &str| -> Map<String, Value> {
        let held = live.at(pointer).as_object().into_iter().flatten();
        held.filter(|(name, value)| !manifests.iter().any(|object| object.manifest.at(pointer)[name] == **value))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    };
    json!({"metadata": {"labels": undeclared("/metadata/labels"), "annotations": undeclared("/metadata/annotations")}})
}

/// What the garbage collector would take after the object, and after a CRD's resources.
fn collected<'a>(terms: &'a Terms, stakes: &'a Stakes) -> Vec<&'a Resident> {
    let mut owners = vec![terms.uid.as_str()];
    if terms.key.is_crd()
        && let Some(census) = stakes.contents.get(&terms.key)
    {
        owners.extend(census.residents.iter().map(|resident| resident.uid()));
    }
    let mut found = data::descendants(stakes, owners);
    // A Project is only another view of its Namespace.
    let is_itself = |key: &Key| terms.key.is_namespace() && key.kind == "Project" && key.name == terms.key.name;
    found.retain(|resident| !resident.object.is_terminating() && !is_itself(&resident.key));
    found
}

fn names<'a>(residents: impl Iterator<Item = &'a Resident>) -> Vec<String> {
    let sorted: BTreeSet<String> = residents.map(|resident| resident.key.to_string()).collect();
    sorted.into_iter().collect()
}

fn check_protected(terms: &Terms, live: &Value, collected: &[&Resident], stakes: &Stakes) -> Result<(), Objection> {
    if live.is_terminating() {
        return Ok(());
    }
    let residents = stakes.contents.get(&terms.key).into_iter().flat_map(|census| &census.residents);
    let held = names(residents.map(AsRef::as_ref).filter(|resident| data::is_protected(resident)));
    if !held.is_empty() {
        return Err(Objection::HoldsProtected(held));
    }
    // A derived object has its marks from its workload, which speaks for itself.
    let is_original = |resident: &&Resident| !data::is_derived(&resident.key.group, &resident.key.kind);
    let owned = names(collected.iter().copied().filter(is_original).filter(|resident| data::is_protected(resident)));
    if owned.is_empty() { Ok(()) } else { Err(Objection::OwnsProtected(owned)) }
}

/// The data in the object itself.
fn own_loss(terms: &Terms, live: &Value) -> Option<Loss> {
    let (key, manifests) = (&terms.key, terms.manifests());
    if data::holds_data(key) {
        return Some(Loss::Storage);
    }
    if data::takes_claims(key, live) {
        return Some(Loss::Claims);
    }
    if key.is_secret() && !matches!(terms.purpose, Purpose::Absent) {
        let mut filled = data::filled_keys(live, &manifests);
        // A chart's `lookup` has put these in the manifest.
        let memory = terms.receipt.as_ref().and_then(|receipt| receipt.applied.as_ref()?.shared.as_ref());
        filled.extend(memory.into_iter().flat_map(|memory| memory.rotated.keys().cloned()));
        filled.sort();
        filled.dedup();
        if !filled.is_empty() {
            return Some(Loss::FilledKeys(filled));
        }
    }
    match &terms.purpose {
        Purpose::Recreate(_) if data::is_container(key) => Some(Loss::AllContents),
        // Were the run killed in between, the next would make it with its manifest's replicas.
        Purpose::Recreate(object) if data::scaled_away(live, &object.manifest).is_some() => Some(Loss::Claims),
        Purpose::Contents => Some(Loss::Storage),
        Purpose::Removal if manifests.last()?.marked(IF_ABSENT) => {
            let applied = terms.receipt.as_ref()?.applied.as_ref()?;
            drift::has_drifted(applied, live, true).then_some(Loss::Edited)
        }
        _ => None,
    }
}

/// The data in what the object holds or owns.
fn loss_around(terms: &Terms, live: &Value, collected: &[&Resident], around: Surroundings) -> Option<Loss> {
    let key = &terms.key;
    if live.is_terminating() {
        return None;
    }
    if data::is_container(key) {
        let mut lost = match around.stakes.contents.get(key) {
            Some(census) => data::losses(key, census, around.going, around.apis),
            None => vec!["what could not be counted".into()],
        };
        lost.sort();
        if !lost.is_empty() {
            return Some(Loss::Contents(lost));
        }
    }
    let is_lost = |resident: &&Resident| data::is_lost_if_collected(resident) && !around.going.contains(resident.uid());
    let lost = names(collected.iter().copied().filter(is_lost));
    if !lost.is_empty() {
        return Some(Loss::Dependents(lost));
    }
    // An account that may not list claims must still be able to delete a ConfigMap. It is operators that hand claims
    // to an owner, and they choose their own resources.
    if known_apis::is_built_in(&key.group) {
        return None;
    }
    around.stakes.unlisted.get(&key.namespace).cloned().map(Loss::Unknown)
}

/// Whether the workload, made again as `wanted`, would take over the pods of `live` and be able to tend them.
fn can_adopt_pods(key: &Key, wanted: &Value, live: &Value) -> bool {
    let claim_names = |set: &Value| -> BTreeSet<String> {
        set.items("/spec/volumeClaimTemplates").iter().map(|claim| claim.text("/metadata/name").into()).collect()
    };
    let selector = wanted.at("/spec/selector");
    matches!(key.group.as_str(), "apps" | "extensions")
        && selector.is_object()
        && workload::selects(selector, live.at("/spec/template/metadata/labels"))
        // A pod's volumes and subdomain cannot change.
        && claim_names(wanted) == claim_names(live)
        && wanted.text("/spec/serviceName") == live.text("/spec/serviceName")
}

/// Clears a Secret of the installation's own record, or its attestation, unless someone has marked it to be kept.
pub fn judge_record(installation: &Installation, key: &Key, live: &Value) -> Option<Clearance> {
    let may_be_record = key.is_secret() || key.is(CORE, "ConfigMap");
    if !may_be_record || live.label(RECORD_OF) != Some(&installation.id) || data::is_marked_keep(live) {
        return None;
    }
    let preconditions = json!({"uid": live.uid(), "resourceVersion": live.resource_version()});
    Some(Clearance { key: key.clone(), preconditions, propagation: Propagation::Background })
}
