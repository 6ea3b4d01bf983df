//! Lists what is around the objects that may be deleted, as metadata.
//!
//! A [`Lists`] is shared by all the steps of a run. Each asks for lists that began after a moment of its own, so steps
//! that start together share one request, and none acts on what was read before it started.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::try_join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::read;
use crate::client::{ApiError, Client, Listing};
use crate::kube::{crd, known_apis};
use crate::model::{Apis, Census, Fields, Key, LAST_APPLIED, Resident, Resource, split_api_version};
use crate::policy::{data, platform};
use crate::run::Session;

/// An object is a copy if this many unrelated namespaces hold its like.
const WITNESSES: usize = 2;

/// The newest list of each kind in each namespace. The empty name stands for the whole cluster.
#[derive(Default)]
pub struct Lists(Mutex<HashMap<(Resource, String), Slot>>);

/// Locked while its list is being read.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<List>>>>;

struct List {
    began: Instant,
    /// None if the kind could not be listed.
    by_namespace: Option<HashMap<String, Residents>>,
}

#[derive(Default)]
struct Residents {
    all: Vec<Arc<Resident>>,
    /// Picked once, since each deletion goes through them.
    exposed: Vec<Arc<Resident>>,
}

impl Residents {
    fn add(&mut self, resident: Resident) {
        let resident = Arc::new(resident);
        if !resident.owners().is_empty() || data::is_protected(&resident) || data::is_claim(&resident.key) {
            self.exposed.push(resident.clone());
        }
        self.all.push(resident);
    }
}

impl List {
    fn len(&self) -> usize {
        self.by_namespace.iter().flat_map(HashMap::values).map(|residents| residents.all.len()).sum()
    }
}

/// Where a built-in kind is listed when one namespace is asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Namespace,
    /// In the whole cluster, since that list is needed anyway.
    Cluster,
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub session: &'a Session,
    pub lists: &'a Lists,
    /// No list that began before this is used.
    pub since: Instant,
    /// Unless it has more objects than this.
    pub reread_limit: usize,
    pub reach: Reach,
}

/// One version of each kind that can be listed and may be someone's own.
pub fn every_kind(apis: &Apis) -> Vec<&Resource> {
    let mut seen = HashSet::new();
    let preferred = apis.resources.iter().filter(|resource| seen.insert((&resource.group, &resource.kind)));
    preferred.filter(|resource| resource.listable && !data::is_transient(&resource.group, &resource.kind)).collect()
}

impl<'a> Reader<'a> {
    /// One that uses only lists that begin from now on.
    pub fn new(session: &'a Session, lists: &'a Lists) -> Self {
        Self { session, lists, since: Instant::now(), reread_limit: usize::MAX, reach: Reach::Namespace }
    }

    /// The objects of a kind in a namespace, or in all if its name is empty. None if they cannot be listed.
    pub async fn within(self, resource: &Resource, namespace: &str) -> Result<Option<Vec<Arc<Resident>>>, ApiError> {
        self.pick(resource, namespace, |residents| &residents.all).await
    }

    /// Of those, the ones that another object's deletion can matter to: what is owned, protected or a claim.
    pub async fn exposed(self, resource: &Resource, namespace: &str) -> Result<Option<Vec<Arc<Resident>>>, ApiError> {
        self.pick(resource, namespace, |residents| &residents.exposed).await
    }

    async fn pick(
        self,
        resource: &Resource,
        namespace: &str,
        which: fn(&Residents) -> &[Arc<Resident>],
    ) -> Result<Option<Vec<Arc<Resident>>>, ApiError> {
        // There are as many custom kinds as CRDs, so a list for each namespace would grow with the product.
        let is_wide = !known_apis::is_built_in(&resource.group)
            || (self.reach == Reach::Cluster && !data::is_derived(&resource.group, &resource.kind));
        if is_wide
            && !namespace.is_empty()
            && let Some(found) = &self.list(resource, "").await?.by_namespace
        {
            return Ok(Some(found.get(namespace).map(which).unwrap_or_default().to_vec()));
        }
        let list = self.list(resource, namespace).await?;
        Ok(list.by_namespace.as_ref().map(|found| found.values().flat_map(which).cloned().collect()))
    }

    async fn list(self, resource: &Resource, namespace: &str) -> Result<Arc<List>, ApiError> {
        let slot = self.lists.0.lock().entry((resource.clone(), namespace.to_owned())).or_default().clone();
        let mut newest = slot.lock().await;
        if let Some(list) = &*newest
            && (list.began >= self.since || list.len() > self.reread_limit)
        {
            return Ok(list.clone());
        }
        let began = Instant::now();
        let by_namespace = fetch(&self.session.client, resource, namespace).await?.map(|items| {
            let mut found: HashMap<String, Residents> = HashMap::new();
            for object in items {
                let key = read::key_of(resource, &object);
                found.entry(key.namespace.clone()).or_default().add(Resident { key, object });
            }
            found
        });
        Ok(newest.insert(Arc::new(List { began, by_namespace })).clone())
    }

    /// What a Namespace, Project or CRD holds.
    pub async fn contents(self, key: &Key, live: &Value) -> Result<Census, ApiError> {
        if key.is_crd() { self.instances(live).await } else { self.residents(&key.name).await }
    }

    async fn instances(self, crd: &Value) -> Result<Census, ApiError> {
        let mut conditions = crd.items("/status/conditions").iter();
        if !conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True") {
            return Ok(Census::default());
        }
        let found = match crd::resources(crd).first() {
            Some(resource) => self.within(resource, "").await?,
            None => None,
        };
        Ok(match found {
            Some(residents) => Census { residents, ..Census::default() },
            None => Census { unlisted: vec![crd.text("/spec/names/plural").to_owned()], ..Census::default() },
        })
    }

    async fn residents(self, namespace: &str) -> Result<Census, ApiError> {
        let apis = &self.session.facts.apis;
        let mut kinds = every_kind(apis);
        kinds.retain(|resource| resource.namespaced);
        let lists = try_join_all(kinds.iter().map(|resource| self.within(resource, namespace))).await?;
        let mut census = Census::default();
        for (resource, list) in kinds.into_iter().zip(lists) {
            match list {
                Some(residents) => {
                    census.copies.extend(self.copies(resource, namespace, &residents).await?);
                    census.residents.extend(residents);
                }
                None => census.unlisted.push(resource.plural.clone()),
            }
        }
        let dead = apis.unavailable.iter().filter(|version| !data::is_transient(split_api_version(version).0, ""));
        census.unlisted.extend(dead.map(|version| format!("objects of {version}")));
        Ok(census)
    }

    /// The UIDs of those `residents` that a controller copies into every namespace. The witnesses are namespaces that
    /// exist whatever is installed.
    async fn copies(
        self,
        resource: &Resource,
        namespace: &str,
        residents: &[Arc<Resident>],
    ) -> Result<Vec<String>, ApiError> {
        let installation = &self.session.installation;
        let may_be_copy = |resident: &&Arc<Resident>| {
            !installation.has_stamped(&resident.object)
                && !platform::appears_by_itself(resident)
                && !data::holds_data(&resident.key)
                && !data::is_derived(&resource.group, &resource.kind)
        };
        let suspects: Vec<_> = residents.iter().filter(may_be_copy).collect();
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        let mut witnesses =
            HashSet::from(["default", "kube-system", "kube-public", "kube-node-lease", &installation.record_namespace]);
        witnesses.remove(namespace);
        let lists = try_join_all(witnesses.into_iter().map(|witness| self.within(resource, witness))).await?;
        let mut namesakes: HashMap<&str, Vec<&Key>> = HashMap::new();
        for other in lists.iter().flatten().flatten() {
            namesakes.entry(&other.key.name).or_default().push(&other.key);
        }
        let mut copies = Vec::new();
        for suspect in suspects {
            if let Some(others) = namesakes.get(suspect.key.name.as_str())
                && others.len() >= WITNESSES
                && let Some(own) = self.content(resource, &suspect.key).await?
            {
                let theirs = try_join_all(others.iter().map(|key| self.content(resource, key))).await?;
                if theirs.iter().flatten().filter(|content| **content == own).count() >= WITNESSES {
                    copies.push(suspect.uid().to_owned());
                }
            }
        }
        Ok(copies)
    }

    /// An object without its metadata and status. None if it cannot be read.
    async fn content(self, resource: &Resource, key: &Key) -> Result<Option<Value>, ApiError> {
        match self.session.client.get(resource, key).await {
            Ok(Some(mut object)) => {
                json_patch::merge(&mut object, &json!({"metadata": null, "status": null}));
                Ok(Some(object))
            }
            Err(error) if error.is_fatal() => Err(error),
            _ => Ok(None),
        }
    }
}

/// None if the kind cannot be listed.
async fn fetch(client: &Client, resource: &Resource, namespace: &str) -> Result<Option<Vec<Value>>, ApiError> {
    // A kind whose API or conversion webhook is down must not hold everything up.
    let client = if known_apis::is_built_in(&resource.group) { client.clone() } else { client.brief() };
    let listing = Listing { namespace, metadata_only: true, ..Listing::default() };
    let slim = |mut item: Value| {
        let mut metadata = item.get_mut("metadata")?.take();
        json_patch::merge(&mut metadata, &json!({"managedFields": null, "annotations": {LAST_APPLIED: null}}));
        Some(json!({"apiVersion": resource.api_version(), "metadata": metadata}))
    };
    let mut result = client.list(resource, listing, slim).await;
    // Its CRD may have been deleted since discovery. That is believed only if the server says it twice.
    if result.as_ref().is_err_and(ApiError::is_not_found) {
        result = client.list(resource, listing, slim).await;
    }
    match result {
        Ok(items) => Ok(Some(items)),
        Err(error) if error.is_not_found() => Ok(Some(Vec::new())),
        Err(error) if error.is_fatal() => Err(error),
        Err(_) => Ok(None),
    }
}
