//! Reads what would be lost with an object: for a plan, and again at the gate.
//!
//! The server cannot be asked what an object owns, so this lists what could be lost and follows `ownerReferences`
//! upwards, listing each kind that they name. A plan starts from every kind, since any object may be marked to be
//! kept. The gate does this for each wave of deletions, so it starts only from the kinds that are data.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::census::{self, Lists, Reach, Reader};
use crate::client::{ApiError, rediscover};
use crate::model::{
    API_EXTENSIONS, CORE, Fields, IF_ABSENT, Intent, Key, Object, Receipt, Record, Resident, Resource, Snapshot,
    Stakes, split_api_version,
};
use crate::plan::{Goal, stale_objects};
use crate::policy::{data, deletion};
use crate::run::Session;

const CLAIMS: (&str, &str) = (CORE, "PersistentVolumeClaim");
const NAMESPACES: (&str, &str) = (CORE, "Namespace");
const CRDS: (&str, &str) = (API_EXTENSIONS, "CustomResourceDefinition");
/// Kinds of which the gate keeps a list that is longer than [`CROWD`]. To read thousands again for each wave would
/// make the cost of deleting them grow with their square.
const PLENTIFUL: [(&str, &str); 2] = [(CORE, "Secret"), (CORE, "ConfigMap")];
const CROWD: usize = 200;
/// In more namespaces than this, one list of the whole cluster is cheaper than one for each.
const FEW: usize = 3;

/// For all that a plan may delete. It sends no request if that is nothing.
pub async fn read(
    session: &Session,
    record: &Record,
    goal: &Goal,
    snapshot: &Snapshot,
    may_delete: bool,
) -> Result<Stakes, ApiError> {
    let mut candidates: Vec<(Key, &Value)> = Vec::new();
    if may_delete {
        let stale = stale_objects(goal, &record.ledger).into_iter();
        candidates.extend(stale.filter_map(|(key, _)| Some((key.clone(), snapshot.live.get(key)?.as_ref()))));
    }
    for object in goal.components().flat_map(|component| component.objects()) {
        if object.hook.is_some() || deletion::may_be_recreated(object) {
            let key = object.key();
            if let Some(live) = snapshot.live.get(&key)
                && may_be_replaced(object, record.ledger.objects.get(&key), live)
            {
                candidates.push((key, live));
            }
        }
    }
    for intent in goal.components().flat_map(|component| component.intents()) {
        if let Intent::Absent(absent) = intent
            && *absent.is_asked
            && let Some(live) = snapshot.live.get(&absent.key)
        {
            candidates.push((absent.key.clone(), live));
        }
    }
    if candidates.is_empty() {
        return Ok(Stakes::default());
    }

    let scopes: BTreeSet<&str> = candidates.iter().map(|(key, _)| key.namespace.as_str()).collect();
    let reach = if scopes.contains("") || scopes.len() > FEW { Reach::Cluster } else { Reach::Namespace };
    let lists = Lists::default();
    let reader = Reader { reach, ..Reader::new(session, &lists) };
    let mut kinds = census::every_kind(&session.facts.apis);
    kinds.retain(|resource| !data::is_derived(&resource.group, &resource.kind));
    let seeds: Vec<_> = kinds.into_iter().map(|resource| (reader, resource.clone())).collect();
    let containers: Vec<_> = candidates.iter().filter(|(key, _)| data::is_container(key)).collect();
    let (contents, surveys) = tokio::try_join!(
        some_at_a_time(containers.iter().map(|(key, live)| reader.contents(key, live))),
        survey_all(reader, &scopes, seeds),
    )?;

    let contents = containers.iter().map(|(key, _)| key.clone()).zip(contents).collect();
    let mut stakes = Stakes { contents, ..Stakes::default() };
    for found in surveys {
        let claims = found.residents.iter().filter(|resident| data::is_claim(&resident.key));
        stakes.claims.extend(claims.map(|claim| (claim.key.clone(), claim.clone())));
        found.add_to(&mut stakes);
    }
    Ok(stakes)
}

/// One survey of the whole cluster stands for those of its namespaces, unless some kind cannot be listed so widely.
async fn survey_all<'a>(
    reader: Reader<'_>,
    scopes: &BTreeSet<&'a str>,
    mut seeds: Vec<(Reader<'_>, Resource)>,
) -> Result<Vec<Survey<'a>>, ApiError> {
    seeds.retain(|(_, resource)| resource.namespaced || scopes.contains(""));
    if reader.reach == Reach::Cluster {
        let whole = survey(reader, "", seeds.clone()).await?;
        if whole.has_every_list {
            return Ok(vec![whole]);
        }
    }
    some_at_a_time(scopes.iter().map(|scope| survey(reader, scope, seeds.clone()))).await
}

/// Each of these asks about every kind, so all at once would take memory for the product.
async fn some_at_a_time<T>(
    work: impl Iterator<Item = impl Future<Output = Result<T, ApiError>>>,
) -> Result<Vec<T>, ApiError> {
    const AT_ONCE: usize = 64;
    futures::stream::iter(work).buffered(AT_ONCE).try_collect().await
}

/// Whether a hook is due or has been left behind, or an object that may be recreated is not the one that was written, as it is now declared.
fn may_be_replaced(object: &Object, receipt: Option<&Receipt>, live: &Value) -> bool {
    let Some(receipt) = receipt else { return !object.marked(IF_ABSENT) };
    if let Some(hook) = &object.hook {
        return hook.delete_on_success || !receipt.has_run(object);
    }
    let is_settled = receipt.attempts.is_empty() && receipt.latest() == Some(object);
    !is_settled || receipt.uid.as_deref() != Some(live.uid())
}

/// For one object that is about to be deleted. `container` is the object, if it is a Namespace or CRD.
pub async fn read_again(reader: Reader<'_>, key: &Key, container: Option<&Value>) -> Result<Stakes, ApiError> {
    let served = |(group, kind): (&str, &str)| reader.session.facts.apis.preferred(group, kind).cloned();
    let lenient = Reader { reread_limit: CROWD, ..reader };
    let mut seeds = Vec::new();
    seeds.extend(data::STORAGE.into_iter().chain([NAMESPACES, CRDS]).filter_map(served).map(|kind| (reader, kind)));
    seeds.extend(PLENTIFUL.into_iter().filter_map(served).map(|kind| (lenient, kind)));
    let contents = try_join_all(container.map(|live| reader.contents(key, live)));
    let (contents, found) = tokio::try_join!(contents, survey(reader, &key.namespace, seeds))?;

    let contents = contents.into_iter().map(|census| (key.clone(), census)).collect();
    let mut stakes = Stakes { contents, ..Stakes::default() };
    found.add_to(&mut stakes);
    Ok(stakes)
}

/// What a deletion could matter to in one namespace, or in the whole cluster.
struct Survey<'a> {
    scope: &'a str,
    residents: Vec<Arc<Resident>>,
    /// A kind that could not be listed, and that may be data or stand between an object and its data.
    unlisted: Option<String>,
    has_every_list: bool,
}

/// Lists the `seeds`, each with its own reader, and then the kinds of the owners of whatever is at stake among them.
async fn survey<'a>(
    reader: Reader<'_>,
    scope: &'a str,
    seeds: Vec<(Reader<'_>, Resource)>,
) -> Result<Survey<'a>, ApiError> {
    let mut found = Survey { scope, residents: Vec::new(), unlisted: None, has_every_list: false };
    let mut tried = HashSet::new();
    let mut failed = HashMap::new();
    let mut needed =
        BTreeSet::from([CLAIMS, NAMESPACES, CRDS].map(|(group, kind)| (group.to_owned(), kind.to_owned())));
    let mut next = seeds;
    while !next.is_empty() {
        // An object in a namespace can own only what is beside it.
        next.retain(|(_, resource)| resource.namespaced || scope.is_empty());
        let lists = try_join_all(next.iter().map(|(reader, resource)| reader.exposed(resource, scope))).await?;
        for ((_, resource), list) in next.drain(..).zip(lists) {
            let name = (resource.group, resource.kind);
            match list {
                Some(residents) => found.residents.extend(residents),
                None => drop(failed.insert(name.clone(), resource.plural)),
            }
            tried.insert(name);
        }
        for (api_version, kind) in missing_owners(&found.residents) {
            let name = (split_api_version(&api_version).0.to_owned(), kind.clone());
            needed.insert(name.clone());
            if tried.insert(name) {
                next.extend(find_kind(reader.session, &api_version, &kind).await?.map(|resource| (reader, resource)));
            }
        }
    }
    found.has_every_list = failed.is_empty();
    found.unlisted = needed.iter().find_map(|name| failed.remove(name));
    Ok(found)
}

/// The API versions and kinds of the ancestors of what is at stake, as far as they are not among `residents`.
fn missing_owners(residents: &[Arc<Resident>]) -> BTreeSet<(String, String)> {
    let is_at_stake = |resident: &&Arc<Resident>| {
        !resident.owners().is_empty() && (data::is_lost_if_collected(resident) || data::is_protected(resident))
    };
    let mut pending: Vec<_> = residents.iter().filter(is_at_stake).collect();
    let mut missing = BTreeSet::new();
    if pending.is_empty() {
        return missing;
    }
    let by_uid: HashMap<&str, _> = residents.iter().map(|resident| (resident.uid(), resident)).collect();
    let mut seen = HashSet::new();
    while let Some(resident) = pending.pop() {
        for owner in resident.owners().iter().filter(|owner| seen.insert(owner.text("/uid"))) {
            match by_uid.get(owner.text("/uid")) {
                Some(known) => pending.push(known),
                None => drop(missing.insert((owner.text("/apiVersion").to_owned(), owner.text("/kind").to_owned()))),
            }
        }
    }
    missing
}

/// A kind that an owner reference names. It may be newer than the run's discovery.
async fn find_kind(session: &Session, api_version: &str, kind: &str) -> Result<Option<Resource>, ApiError> {
    if let Some(resource) = session.facts.apis.preferred(split_api_version(api_version).0, kind) {
        return Ok(Some(resource.clone()));
    }
    match rediscover(&session.client.brief(), api_version).await {
        Err(error) if error.is_fatal() => Err(error),
        result => Ok(result.unwrap_or_default().into_iter().find(|resource| resource.kind == kind)),
    }
}

impl Survey<'_> {
    fn add_to(self, stakes: &mut Stakes) {
        let owned = || self.residents.iter().filter(|resident| !resident.owners().is_empty());
        for resident in owned() {
            for owner in resident.owners() {
                stakes.dependents.entry(owner.text("/uid").to_owned()).or_default().push(resident.clone());
            }
        }
        // What is protected in a Namespace goes with that Namespace's owner too.
        let namespaces = owned().filter(|resident| resident.key.is_namespace());
        let uids: HashMap<&str, &str> = namespaces.map(|owned| (owned.key.name.as_str(), owned.uid())).collect();
        for resident in &self.residents {
            if let Some(uid) = uids.get(resident.key.namespace.as_str())
                && data::is_protected(resident)
            {
                stakes.dependents.entry((*uid).to_owned()).or_default().push(resident.clone());
            }
        }
        stakes.unlisted.extend(self.unlisted.map(|kind| (self.scope.to_owned(), kind)));
    }
}
