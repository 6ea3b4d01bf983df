//! Reads all that a plan will look at, in a few requests for each kind.
//!
//! What the record has is listed by our label, and bulky kinds as metadata, which proves nearly all of them
//! untouched. What it lacks is looked for only once its namespace is known to exist. An object that cannot be read
//! is noted as such, and is taken for absent only if its namespace is.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::future::try_join_all;
use serde_json::Value;

use super::read::{self, Extent, Found};
use super::{autoscalers, related, stakes};
use crate::client::ApiError;
use crate::kube::{readiness, workload};
use crate::model::{
    FAIL_WHEN, Fields, Installation, Intent, Key, Object, READY_WHEN, Receipt, Record, Resource, Snapshot,
    split_api_version,
};
use crate::plan::{Declarations, Goal, stale_objects};
use crate::policy::drift;
use crate::run::Session;

/// An object to read.
#[derive(Clone, Copy)]
struct Want<'a> {
    api_version: &'a str,
    declared: Option<&'a Object>,
    receipt: Option<&'a Receipt>,
    /// More than its metadata is needed: an edit or a wait looks at it, or it may be deleted, as a hook may.
    inspected: bool,
}

impl Want<'_> {
    /// Whether it was written as it is now declared.
    fn is_settled(&self) -> bool {
        self.receipt.zip(self.declared).is_some_and(|(receipt, object)| receipt.confirmed_as(object).is_some())
    }

    /// Whether a plan needs only its metadata, should that prove it untouched.
    fn may_be_metadata(&self, key: &Key) -> bool {
        let Some(object) = self.declared else { return false };
        let is_inert = if read::is_bulky(key) {
            [READY_WHEN, FAIL_WHEN].iter().all(|name| object.manifest.annotation(name).is_none())
        } else {
            // A workload may have to roll.
            readiness::goal(object).is_none() && !workload::is_workload(key)
        };
        is_inert && !self.inspected && self.is_settled()
    }
}

type Wants<'a> = HashMap<Key, Want<'a>>;

/// `may_delete` asks for what the guards on data need as well.
pub async fn take(
    session: &Session,
    record: &Record,
    goal: &Goal,
    declarations: &Declarations<'_>,
    may_delete: bool,
) -> Result<Snapshot, ApiError> {
    let wants = wants(&session.installation, record, goal, declarations);
    let mut snapshot = Snapshot::default();
    let mut by_kind: HashMap<&Resource, Vec<&Key>> = HashMap::new();
    let mut resources = HashMap::new();
    for (key, want) in &wants {
        let apis = &session.facts.apis;
        match *resources
            .entry((want.api_version, &key.kind))
            .or_insert_with(|| apis.nearest(want.api_version, &key.kind))
        {
            Some(resource) => by_kind.entry(resource).or_default().push(key),
            None if apis.unavailable.iter().any(|api_version| split_api_version(api_version).0 == key.group) => {
                snapshot.unreadable.insert(key.clone(), format!("the API {} does not answer", want.api_version));
            }
            None => {}
        }
    }

    // What is recorded is listed by our label; the rest waits to hear whether its namespace exists.
    let is_recorded = |key: &Key| wants[key].receipt.is_some();
    let first = by_kind.iter().map(async |(resource, keys)| {
        let (recorded, new): (Vec<&Key>, Vec<&Key>) = keys.iter().partition(|key| is_recorded(key));
        let new: Vec<_> = new.into_iter().filter(|key| key.namespace.is_empty()).collect();
        let (ours, others) = tokio::try_join!(
            read_recorded(session, resource, &recorded, &wants),
            read::existing(session, resource, &new)
        )?;
        Ok::<_, ApiError>([ours, others])
    });
    file(&mut snapshot, try_join_all(first).await?.into_iter().flatten());

    let may_hold = |key: &&Key| snapshot.live.contains_key(key) || snapshot.unreadable.contains_key(key);
    let namespaces = wants.keys().filter(|key| key.is_namespace()).filter(may_hold);
    let namespaces: HashSet<&str> = namespaces.map(|key| key.name.as_str()).collect();
    // An account's rights may have gone with the namespace.
    snapshot.unreadable.retain(|key, _| key.namespace.is_empty() || namespaces.contains(key.namespace.as_str()));
    let may_exist = |key: &&Key| !is_recorded(key) && namespaces.contains(key.namespace.as_str());
    let second = by_kind.iter().map(async |(resource, keys)| {
        read::existing(session, resource, &keys.iter().copied().filter(may_exist).collect::<Vec<_>>()).await
    });
    let second = try_join_all(second).await?;
    file(&mut snapshot, second);

    let wanted: Vec<&Key> = wants.keys().collect();
    let (stakes, autoscaled, related) = tokio::try_join!(
        stakes::read(session, record, goal, &snapshot, may_delete),
        autoscalers::targets(session, record, goal, &snapshot),
        related::for_plan(session, &wanted, &snapshot),
    )?;
    Ok(Snapshot { stakes, autoscaled, related, ..snapshot })
}

fn wants<'a>(
    installation: &Installation,
    record: &'a Record,
    goal: &'a Goal,
    declarations: &Declarations<'a>,
) -> Wants<'a> {
    let mut wants = Wants::new();
    let mut want = |key: Key, api_version: &'a str, declared: Option<&'a Object>, inspected: bool| {
        let receipt = record.ledger.objects.get(&key);
        let want = wants.entry(key).or_insert(Want { api_version, declared, receipt, inspected });
        (want.declared, want.inspected) = (want.declared.or(declared), want.inspected || inspected);
    };
    for intent in goal.components().flat_map(|component| component.intents()) {
        match intent {
            Intent::Object(object) => {
                let object = declarations.get(object).map_or(object, |declaration| declaration.object);
                want(object.key(), object.api_version(), Some(object), object.hook.is_some());
            }
            Intent::Edit(edit) => want(edit.key.clone(), &edit.api_version, None, true),
            Intent::Wait(wait) => want(wait.key.clone(), &wait.api_version, None, true),
            Intent::Absent(absent) => want(absent.key.clone(), &absent.api_version, None, true),
            Intent::Action(operation) if let Some((key, api_version)) = operation.subject() => {
                want(key, api_version, None, true);
            }
            Intent::Read(_) | Intent::Action(_) => {}
        }
    }
    for (key, receipt) in stale_objects(goal, &record.ledger) {
        want(key.clone(), receipt.latest().map_or("", Object::api_version), None, true);
    }
    // A revert may roll a workload, or delete a ConfigMap that then does not keep its Namespace.
    for field in record.ledger.edits.iter().filter(|field| goal.selected.contains(&field.component)) {
        want(field.key.clone(), &field.api_version, None, true);
    }
    let mut namespaces: BTreeSet<String> =
        wants.keys().map(|key| key.namespace.clone()).filter(|name| !name.is_empty()).collect();
    namespaces.extend(record.revisions.is_empty().then(|| installation.record_namespace.clone()));
    for key in namespaces.iter().map(|name| Key::namespace(name)) {
        let receipt = record.ledger.objects.get(&key);
        wants.entry(key).or_insert(Want { api_version: "v1", declared: None, receipt, inspected: false });
    }
    wants
}

fn file(snapshot: &mut Snapshot, found: impl IntoIterator<Item = Found>) {
    for (key, result) in found.into_iter().flatten() {
        match result {
            Ok(live) => drop(snapshot.live.insert(key, Arc::new(live))),
            Err(cause) => drop(snapshot.unreadable.insert(key, cause)),
        }
    }
}

/// One that the list by our label does not show is gone, as a hook often is, or has lost its stamp.
async fn read_recorded(
    session: &Session,
    resource: &Resource,
    keys: &[&Key],
    wants: &Wants<'_>,
) -> Result<Found, ApiError> {
    let mut found = read_stamped(session, resource, keys, wants).await?;
    let seen: HashSet<&Key> = found.iter().map(|(key, _)| key).collect();
    let unseen: Vec<&Key> = keys.iter().copied().filter(|key| !seen.contains(key)).collect();
    found.extend(read::existing(session, resource, &unseen).await?);
    Ok(found)
}

/// Bulky kinds are listed as metadata, which shows nearly all of them to be untouched. The others are listed whole, which
/// saves a round trip where one is not, and are cut down as they arrive.
async fn read_stamped(
    session: &Session,
    resource: &Resource,
    keys: &[&Key],
    wants: &Wants<'_>,
) -> Result<Found, ApiError> {
    let enough = |key: &Key, live: &Value| {
        let Some(want @ Want { receipt: Some(receipt), declared: Some(object), .. }) = wants.get(key) else {
            return false;
        };
        // Discovery serves a CRD's kind only once it is established.
        let is_established =
            |crd: &Value| session.facts.apis.preferred(crd.text("/spec/group"), crd.text("/spec/names/kind")).is_some();
        want.may_be_metadata(key)
            && drift::is_as_written(receipt, live)
            && (!key.is_crd() || is_established(&object.manifest))
    };
    let (settled, unsettled): (Vec<&Key>, Vec<&Key>) =
        keys.iter().partition(|key| read::is_bulky(key) && wants[**key].may_be_metadata(key));
    if settled.len() <= unsettled.len() {
        return read::stamped(session, resource, keys, Extent::Whole, &enough).await;
    }
    let (mut listed, named) = tokio::try_join!(
        read::stamped(session, resource, &settled, Extent::Metadata, &enough),
        read::by_name(session, resource, &unsettled)
    )?;
    listed.extend(named);
    Ok(listed)
}
