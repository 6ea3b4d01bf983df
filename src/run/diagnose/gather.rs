//! Answers the reasoning's queries from the cluster. Waits that ask the same at about the same time share one
//! request, so a thousand that suspect one operator cost no more than one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::evidence::{Answer, Evidence, Query, Reasoned};
use crate::client::{ApiError, Client, Listing, rediscover};
use crate::model::{Apis, CORE, Fields, Key, Resource, split_api_version};

/// For how long an answer is shared.
pub const SHARED_FOR: Duration = Duration::from_secs(1);
/// For one request, so that one API that stalls does not take the time of the others.
const READ_LIMIT: Duration = Duration::from_secs(4);
/// Keeps diagnoses from crowding out the writes.
const MOST_AT_ONCE: usize = 8;
/// Of the kinds that an operator may make, how many are listed.
const MOST_KINDS: usize = 32;
const USUAL_CHILDREN: [(&str, &str); 6] = [
    ("apps", "Deployment"),
    ("apps", "StatefulSet"),
    ("apps", "DaemonSet"),
    ("batch", "Job"),
    (CORE, "PersistentVolumeClaim"),
    (CORE, "Pod"),
];

pub struct Gatherer {
    recent: Mutex<Recent>,
    slots: Semaphore,
}

struct Recent {
    /// Each with the time that it was asked.
    answers: HashMap<Query, (Instant, Arc<OnceCell<Answer>>)>,
    swept: Instant,
}

/// One diagnosis's access to the cluster.
pub struct Inquiry<'a> {
    pub gatherer: &'a Gatherer,
    pub client: Client,
    pub apis: &'a Apis,
    /// Those of the run's custom resources, any of which may own another.
    pub custom_apis: &'a BTreeSet<String>,
    /// An answer that was asked for before this is too old.
    pub since: Instant,
    pub deadline: Instant,
}

impl Default for Gatherer {
    fn default() -> Self {
        let recent = Recent { answers: HashMap::new(), swept: Instant::now() };
        Self { recent: Mutex::new(recent), slots: Semaphore::new(MOST_AT_ONCE) }
    }
}

impl Gatherer {
    fn cell(&self, query: &Query, since: Instant) -> Arc<OnceCell<Answer>> {
        let mut recent = self.recent.lock();
        if recent.swept.elapsed() > 5 * SHARED_FOR {
            recent.answers.retain(|_, (asked, _)| asked.elapsed() < SHARED_FOR);
            recent.swept = Instant::now();
        }
        match recent.answers.get(query) {
            Some((asked, cell)) if *asked >= since => cell.clone(),
            _ => {
                let cell = Arc::new(OnceCell::new());
                recent.answers.insert(query.clone(), (Instant::now(), cell.clone()));
                cell
            }
        }
    }

    /// Runs one read in its turn and within its limit. The error is a sentence about `what`.
    pub async fn read<T>(&self, what: &str, read: impl Future<Output = Result<T, ApiError>>) -> Result<T, String> {
        let _slot = self.slots.acquire().await;
        match timeout(READ_LIMIT, read).await {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(error)) if error.is_forbidden() => Err(format!("this account may not read {what}")),
            Ok(Err(error)) => Err(format!("{what} could not be read: {error}")),
            Err(_) => Err(too_late(what)),
        }
    }
}

pub fn too_late(what: &str) -> String {
    format!("{what} could not be read in time")
}

/// Such as `Events in monitoring`.
fn subject_of(query: &Query) -> String {
    let (kinds, namespace) = match query {
        Query::Object { key, .. } => return key.to_string(),
        Query::List { kind, namespace, .. } => (format!("{kind}s"), namespace),
        Query::Events(key) => ("Events".to_owned(), &key.namespace),
        Query::Owned { namespace, .. } => ("what operators have made".to_owned(), namespace),
    };
    if namespace.is_empty() { kinds } else { format!("{kinds} in {namespace}") }
}

impl Inquiry<'_> {
    /// Runs `reason` until it has all that it asks for.
    pub async fn solve<T>(&self, reason: impl Fn(&Evidence) -> Reasoned<T>) -> (T, Evidence) {
        let mut evidence = Evidence::new(Timestamp::now());
        loop {
            match reason(&evidence) {
                Ok(conclusion) => return (conclusion, evidence),
                Err(query) => {
                    let answer = self.answer(&query).await;
                    evidence.add(query, answer);
                }
            }
        }
    }

    pub async fn answer(&self, query: &Query) -> Answer {
        let (cell, what) = (self.gatherer.cell(query, self.since), subject_of(query));
        let fetch = || async { self.gatherer.read(&what, self.fetch(query)).await.map(Arc::from) };
        match timeout_at(self.deadline, cell.get_or_init(fetch)).await {
            Ok(answer) => answer.clone(),
            Err(_) => Err(too_late(&what)),
        }
    }

    async fn fetch(&self, query: &Query) -> Result<Vec<Value>, ApiError> {
        match query {
            Query::Object { api_version, key } => match self.resource(api_version, key).await? {
                Some(resource) => Ok(self.client.get(&resource, key).await?.into_iter().collect()),
                None => Ok(Vec::new()),
            },
            Query::List { group, kind, namespace, labels } => {
                let Some(resource) = self.apis.preferred(group, kind) else { return Ok(Vec::new()) };
                let listing = Listing { namespace, labels, cached: true, ..Listing::default() };
                self.client.list(resource, listing, |item| Some(without_managers(item))).await
            }
            Query::Events(key) => self.client.events_about(key).await,
            Query::Owned { api_version, namespace } => self.owned(api_version, namespace).await,
        }
    }

    /// Its kind may be newer than the run's discovery.
    async fn resource(&self, api_version: &str, key: &Key) -> Result<Option<Resource>, ApiError> {
        if let Some(known) = self.apis.preferred(&key.group, &key.kind) {
            return Ok(Some(known.clone()));
        }
        if api_version.is_empty() || split_api_version(api_version).0 != key.group {
            return Ok(None);
        }
        Ok(rediscover(&self.client, api_version).await?.into_iter().find(|resource| resource.kind == key.kind))
    }

    async fn owned(&self, api_version: &str, namespace: &str) -> Result<Vec<Value>, ApiError> {
        let others = self.custom_apis.iter().map(String::as_str).filter(|other| *other != api_version);
        let apis = [api_version].into_iter().chain(others).take(MOST_KINDS);
        let custom = join_all(apis.map(|api_version| rediscover(&self.client, api_version))).await;
        let usual = USUAL_CHILDREN.iter().filter_map(|(group, kind)| self.apis.preferred(group, kind)).cloned();
        let kinds = usual.chain(custom.into_iter().flatten().flatten());
        // The pods of a whole cluster are too many, and a workload leads to them anyway.
        let is_wanted = |resource: &Resource| resource.listable && !(namespace.is_empty() && resource.kind == "Pod");
        let kinds: Vec<_> = kinds.filter(is_wanted).take(MOST_KINDS).collect();

        let lists = join_all(kinds.iter().map(|resource| {
            let listing = Listing { namespace, metadata_only: true, cached: true, ..Listing::default() };
            self.client.list(resource, listing, move |item| {
                let has_owner = !item.items("/metadata/ownerReferences").is_empty();
                let metadata = without_managers(item)["metadata"].take();
                let api_version = resource.api_version();
                has_owner.then(
                    || serde_json::json!({"apiVersion": api_version, "kind": resource.kind, "metadata": metadata}),
                )
            })
        }))
        .await;
        match lists.first() {
            Some(Err(error)) if lists.iter().all(Result::is_err) => Err(error.clone()),
            _ => Ok(lists.into_iter().flatten().flatten().collect()),
        }
    }
}

fn without_managers(mut object: Value) -> Value {
    object.pointer_mut("/metadata/managedFields").map(Value::take);
    object
}
