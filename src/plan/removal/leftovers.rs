//! Decides which of the objects that are no longer declared stay, and why.
//!
//! `policy::deletion` judges each object on its own. This adds what only a whole plan knows: an object that stays
//! keeps whatever holds or owns it, data keeps the Secrets that open it, and a Namespace keeps its policies.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::kube::olm::{self, CSV, OPERATOR_GROUP, SUBSCRIPTION};
use crate::model::{Fields, IF_ABSENT, Key, Ledger, Object, Receipt};
use crate::plan::olm::{declared_in, live_in};
use crate::plan::{Goal, Inputs, Reason};
use crate::policy::data;
use crate::policy::deletion::{self, Objection, Terms};

/// A recorded object that nothing declares, and that is still in the cluster.
pub struct Leftover<'a> {
    pub component: String,
    pub object: Object,
    pub live: &'a Value,
    pub terms: Terms,
    /// None if it is deleted.
    pub kept: Option<Kept>,
}

pub type Leftovers<'a> = BTreeMap<Key, Leftover<'a>>;

#[derive(Clone)]
pub struct Kept {
    pub stay: Stay,
    pub reason: Reason,
}

/// How long a kept object stays in the record.
#[derive(Clone, Copy, PartialEq)]
pub enum Stay {
    /// It is not ours to delete, so it leaves at once.
    Released,
    /// Until its component goes.
    WithComponent,
    /// Until `--delete-data` deletes it, even if its component goes.
    ForData,
    /// Until what depends on it is gone, even if its component goes.
    InUse,
}

impl Kept {
    pub fn new(stay: Stay, reason: Reason) -> Self {
        Self { stay, reason }
    }
}

impl From<Objection> for Kept {
    fn from(objection: Objection) -> Self {
        let stay = match objection {
            Objection::Data(_) => Stay::ForData,
            Objection::HoldsProtected(_) | Objection::OwnsProtected(_) => Stay::WithComponent,
            _ => Stay::Released,
        };
        Self::new(stay, Reason::Objection(objection))
    }
}

/// The receipts of the selected components for objects that nothing declares any more.
pub fn stale_objects<'a>(goal: &Goal, ledger: &'a Ledger) -> Vec<(&'a Key, &'a Receipt)> {
    let declared: HashSet<Key> = goal.target.objects().map(Object::key).collect();
    ledger
        .objects
        .iter()
        .filter(|(key, receipt)| goal.selected.contains(&receipt.component) && !declared.contains(key))
        .collect()
}

/// Sets each leftover's `kept`. `emptied` are the UIDs of the ConfigMaps that go with the edits that made them.
pub fn decide(inputs: Inputs, ledger: &Ledger, leftovers: &mut Leftovers, emptied: HashSet<String>) {
    if leftovers.is_empty() {
        return;
    }
    let declared: HashSet<Key> = inputs.goal.target.objects().map(Object::key).collect();
    let mut going = emptied;
    going.extend(leftovers.values().map(|leftover| leftover.terms.uid.clone()));
    // Each round can only take objects out of `going`, so this ends: after as many as things are nested deep.
    loop {
        let staying = Staying::of(&declared, ledger, leftovers);
        let count = going.len();
        let verdicts: Vec<_> = leftovers.values().map(|leftover| judge(inputs, leftover, &going, &staying)).collect();
        for (leftover, kept) in leftovers.values_mut().zip(verdicts) {
            if kept.is_some() {
                going.remove(&leftover.terms.uid);
                leftover.kept = kept;
            }
        }
        if going.len() == count {
            keep_policies(inputs, leftovers, &going, &staying);
            return;
        }
    }
}

fn judge(inputs: Inputs, leftover: &Leftover, going: &HashSet<String>, staying: &Staying) -> Option<Kept> {
    let own = deletion::judge(&leftover.terms, leftover.live, inputs.surroundings(going)).err().map(Kept::from);
    if own.as_ref().is_some_and(|kept| kept.stay == Stay::Released) {
        return own;
    }
    if let Some(kept) = keep_for_subscriptions(inputs, &leftover.terms.key, going) {
        return Some(kept);
    }
    if !inputs.options.prune || inputs.goal.spared.contains(&leftover.terms.key) {
        return Some(Kept::new(Stay::WithComponent, Reason::Undeclared));
    }
    match keep_for_others(inputs, leftover, staying) {
        Some(kept) if kept.stay == Stay::InUse => Some(kept),
        for_others => own.or(for_others).or_else(|| keep_with_data(inputs, leftover)),
    }
}

/// The installation's objects that stay, and how long.
struct Staying {
    stays: HashMap<Key, Stay>,
    by_namespace: HashMap<String, Vec<Key>>,
    /// By group and kind.
    by_kind: HashMap<(String, String), Vec<Key>>,
}

impl Staying {
    fn of(declared: &HashSet<Key>, ledger: &Ledger, leftovers: &Leftovers) -> Self {
        let mut stays = HashMap::new();
        for key in declared.iter().chain(ledger.objects.keys()) {
            let stay = match leftovers.get(key) {
                Some(leftover) => leftover.kept.as_ref().map(|kept| kept.stay),
                None => Some(Stay::InUse),
            };
            stays.extend(stay.map(|stay| (key.clone(), stay)));
        }
        let mut by_namespace: HashMap<_, Vec<_>> = HashMap::new();
        let mut by_kind: HashMap<_, Vec<_>> = HashMap::new();
        for key in stays.keys() {
            by_namespace.entry(key.namespace.clone()).or_default().push(key.clone());
            by_kind.entry((key.group.clone(), key.kind.clone())).or_default().push(key.clone());
        }
        Self { stays, by_namespace, by_kind }
    }

    fn held_by(&self, key: &Key, live: &Value) -> &[Key] {
        let held = if key.is_crd() {
            self.by_kind.get(&(live.text("/spec/group").to_owned(), live.text("/spec/names/kind").to_owned()))
        } else if data::is_container(key) {
            self.by_namespace.get(&key.name)
        } else {
            None
        };
        held.map_or(&[], Vec::as_slice)
    }
}

/// Keeps an object that holds or owns one of ours that stays. Not even `--delete-data` takes that one.
fn keep_for_others(inputs: Inputs, leftover: &Leftover, staying: &Staying) -> Option<Kept> {
    if leftover.live.is_terminating() {
        return None;
    }
    let mut reason: fn(Vec<String>) -> Reason = Reason::Holds;
    let mut others: Vec<&Key> = staying.held_by(&leftover.terms.key, leftover.live).iter().collect();
    if others.is_empty() {
        reason = Reason::Owns;
        let owned = data::descendants(&inputs.snapshot.stakes, [leftover.live.uid()]);
        others.extend(owned.into_iter().map(|resident| &resident.key).filter(|key| staying.stays.contains_key(key)));
    }
    let is_any = |stay| others.iter().any(|key| staying.stays[*key] == stay);
    let stay = [Stay::InUse, Stay::ForData].into_iter().find(|stay| is_any(*stay)).unwrap_or(Stay::WithComponent);
    let mut names: Vec<_> = others.iter().map(|key| key.to_string()).collect();
    names.sort();
    (!names.is_empty()).then(|| Kept::new(stay, reason(names)))
}

/// Keeps an OperatorGroup until the last Subscription in its namespace goes, and a CSV while its own stays.
fn keep_for_subscriptions(inputs: Inputs, key: &Key, going: &HashSet<String>) -> Option<Kept> {
    let stay = match (key.group.as_str(), key.kind.as_str()) {
        (olm::GROUP, OPERATOR_GROUP) => Stay::InUse,
        (olm::GROUP, CSV) => Stay::Released,
        _ => return None,
    };
    // A group that another takes the place of must go, since two break the namespace.
    if stay == Stay::InUse && declared_in(inputs, OPERATOR_GROUP, &key.namespace).any(|group| !group.marked(IF_ABSENT))
    {
        return None;
    }
    let needs_it = |subscription: &&Value| {
        let csvs = [olm::installed_csv(subscription), olm::current_csv(subscription)];
        !going.contains(subscription.uid()) && (stay == Stay::InUse || csvs.iter().flatten().any(|csv| csv == key))
    };
    let staying = live_in(inputs, SUBSCRIPTION, &key.namespace).iter().filter(needs_it);
    let names: Vec<String> = staying.map(|subscription| Key::of(subscription).to_string()).collect();
    (!names.is_empty()).then(|| Kept::new(stay, Reason::Subscribed(names)))
}

/// Keeps a Secret while a claim that it opens is there. `--delete-data` gives it up, unless that claim is marked.
fn keep_with_data(inputs: Inputs, leftover: &Leftover) -> Option<Kept> {
    let stakes = &inputs.snapshot.stakes;
    let (mut present, mut marked) = (Vec::new(), Vec::new());
    for key in &leftover.terms.receipt.as_ref()?.ties.opens {
        match stakes.claims.get(key) {
            Some(claim) if claim.object.is_terminating() => {}
            Some(claim) if data::is_marked_keep(&claim.object) => marked.push(key.to_string()),
            Some(_) => present.push(key.to_string()),
            None if stakes.unlisted.contains_key(&key.namespace) => present.push(key.to_string()),
            None => {}
        }
    }
    let (stay, claims) = if !marked.is_empty() {
        (if leftover.terms.delete_data { Stay::WithComponent } else { Stay::InUse }, marked)
    } else if !present.is_empty() && !leftover.terms.delete_data {
        (Stay::ForData, present)
    } else {
        return None;
    };
    Some(Kept::new(stay, Reason::Opens(claims)))
}

/// Keeps the network policies, quotas and limits of a Namespace that stays with something in it, or is marked.
fn keep_policies(inputs: Inputs, leftovers: &mut Leftovers, going: &HashSet<String>, staying: &Staying) {
    let mut namespaces = HashMap::new();
    for (key, namespace) in leftovers.iter().filter(|(key, _)| data::is_container(key) && !key.is_crd()) {
        let Some(kept) = &namespace.kept else { continue };
        let holds_others = inputs.snapshot.stakes.contents.get(key).is_none_or(|census| {
            census.residents.iter().any(|resident| data::is_protected(resident))
                || (!namespace.terms.delete_data && !data::losses(key, census, going, &inputs.facts.apis).is_empty())
        });
        if holds_others || data::is_marked_keep(namespace.live) || !staying.held_by(key, namespace.live).is_empty() {
            namespaces
                .insert(key.name.clone(), if kept.stay == Stay::Released { Stay::WithComponent } else { kept.stay });
        }
    }
    for (key, policy) in leftovers.iter_mut().filter(|(key, _)| data::is_namespace_policy(key)) {
        if let Some(stay) = namespaces.get(&key.namespace) {
            policy.kept.get_or_insert_with(|| Kept::new(*stay, Reason::ProtectsNamespace));
        }
    }
}
