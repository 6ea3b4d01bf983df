//! Watches, shared among all who wait for objects of one kind.
//!
//! A watch only makes news arrive sooner. It can miss a deletion or stall unnoticed, so whoever
//! follows one also looks for itself now and then.
//!
//! Each watch is a connection. Our own objects share one for each kind, by our label. Someone else's object
//! is watched by name, which is cheapest for the server; but past a few of one kind, the rest share a watch on
//! their namespace, and then one on the cluster. Past [`MOST_WATCHES`], followers are left to look for themselves.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::api::{collection_url, escape, from_json};
use super::transport::Request;
use super::{ApiError, Client};
use crate::model::{Fields, Installation, Key, Resource, STAMP};

/// After this the server ends a watch. One that it does not end has stalled.
const LIFETIME: Duration = Duration::from_secs(300);
const MOST_WATCHES: usize = 100;
/// How many watches of one kind may be open by name, and how many by namespace.
const MOST_ALIKE: usize = 8;

#[derive(Clone, Debug)]
pub enum Sighting {
    Present(Arc<Value>),
    /// In its last state.
    Deleted(Arc<Value>),
    /// It cannot be watched, most often because the user may not.
    Forbidden,
}

pub struct Watches {
    client: Client,
    /// The selector for our own objects.
    stamp: String,
    registry: Mutex<Registry>,
}

#[derive(Default)]
struct Registry {
    /// A watch closes when its last follower leaves.
    open: HashMap<Scope, Weak<Watch>>,
    /// Those on our own objects stay open, since the next of their kind is rarely far behind.
    lasting: Vec<Arc<Watch>>,
    forbidden: HashSet<Scope>,
}

/// What one watch covers.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Scope {
    resource: Resource,
    /// Empty for all.
    namespace: String,
    selection: Selection,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Selection {
    Ours,
    Named(String),
    All,
}

impl Scope {
    /// Whether the two count against the same [`MOST_ALIKE`].
    fn is_like(&self, other: &Self) -> bool {
        self.resource == other.resource
            && self.namespace.is_empty() == other.namespace.is_empty()
            && std::mem::discriminant(&self.selection) == std::mem::discriminant(&other.selection)
    }

    fn url(&self, stamp: &str) -> String {
        let selector = match &self.selection {
            Selection::Ours => format!("&labelSelector={}", escape(stamp)),
            Selection::Named(name) => format!("&fieldSelector={}", escape(&format!("metadata.name={name}"))),
            Selection::All => String::new(),
        };
        let collection = collection_url(&self.resource, &self.namespace);
        format!("{collection}?watch=true&resourceVersion=0&timeoutSeconds={}{selector}", LIFETIME.as_secs())
    }
}

struct Watch {
    scope: Scope,
    stream: Arc<Mutex<Stream>>,
    reader: AbortHandle,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

struct Stream {
    /// By namespace and name.
    objects: HashMap<(String, String), watch::Sender<Option<Sighting>>>,
    /// Whether to keep the state of objects that nobody follows yet. Of a whole cluster's, it would be too much.
    remembers_all: bool,
    forbidden: bool,
}

impl Stream {
    fn channel(&mut self, namespace: &str, name: &str) -> &watch::Sender<Option<Sighting>> {
        let first = self.forbidden.then_some(Sighting::Forbidden);
        self.objects.entry((namespace.to_owned(), name.to_owned())).or_insert_with(|| watch::Sender::new(first))
    }

    fn announce(&mut self, object: &Value, sighting: Sighting) {
        let (namespace, name) = (object.text("/metadata/namespace"), object.text("/metadata/name"));
        if self.remembers_all || self.objects.contains_key(&(namespace.to_owned(), name.to_owned())) {
            self.channel(namespace, name).send_replace(Some(sighting));
        }
    }

    /// What was seen may be deleted before the next connection, which would never say so. So those who
    /// begin to follow later are not told of it.
    fn forget_unfollowed(&mut self) {
        self.objects.retain(|_, channel| channel.receiver_count() > 0);
    }

    fn forbid(&mut self) {
        self.forbidden = true;
        for channel in self.objects.values() {
            channel.send_replace(Some(Sighting::Forbidden));
        }
    }
}

pub struct Follower<'a> {
    watches: &'a Watches,
    key: Key,
    /// The watches that would do, the best first.
    scopes: Vec<Scope>,
    subscription: Option<Subscription>,
}

struct Subscription {
    watch: Arc<Watch>,
    news: watch::Receiver<Option<Sighting>>,
}

impl Watches {
    pub fn new(client: Client, installation: &Installation) -> Self {
        Self { client, stamp: format!("{STAMP}={}", installation.id), registry: Mutex::default() }
    }

    /// Follows one object. All that are `stamped` as ours share one watch for each kind.
    pub fn follow(&self, resource: &Resource, key: &Key, stamped: bool) -> Follower<'_> {
        let scope = |namespace: &str, selection| Scope {
            resource: resource.clone(),
            namespace: namespace.to_owned(),
            selection,
        };
        let named = scope(&key.namespace, Selection::Named(key.name.clone()));
        let scopes = if stamped {
            vec![scope("", Selection::Ours), scope(&key.namespace, Selection::Ours), named]
        } else {
            vec![named, scope(&key.namespace, Selection::All), scope("", Selection::All)]
        };
        Follower { watches: self, key: key.clone(), scopes, subscription: None }
    }

    /// Joins the first of `scopes` that is open, or that there is room to open.
    fn subscribe(&self, scopes: &[Scope], key: &Key) -> Option<Subscription> {
        let mut registry = self.registry.lock();
        registry.open.retain(|_, watch| watch.strong_count() > 0);
        let watch = scopes.iter().find_map(|scope| self.join(&mut registry, scope))?;
        let mut news = watch.stream.lock().channel(&key.namespace, &key.name).subscribe();
        news.mark_changed();
        Some(Subscription { watch, news })
    }

    fn join(&self, registry: &mut Registry, scope: &Scope) -> Option<Arc<Watch>> {
        if registry.forbidden.contains(scope) {
            return None;
        }
        if let Some(watch) = registry.open.get(scope).and_then(Weak::upgrade) {
            return Some(watch);
        }
        let is_ours = scope.selection == Selection::Ours;
        let alike = registry.open.keys().filter(|open| open.is_like(scope)).count();
        if registry.open.len() >= MOST_WATCHES || (!is_ours && alike >= MOST_ALIKE) {
            return None;
        }
        let remembers_all = scope.selection != Selection::All;
        let stream = Arc::new(Mutex::new(Stream { objects: HashMap::new(), remembers_all, forbidden: false }));
        let request = Request::get(scope.url(&self.stamp));
        let reader = tokio::spawn(keep_reading(self.client.clone(), request, stream.clone())).abort_handle();
        let watch = Arc::new(Watch { scope: scope.clone(), stream, reader });
        registry.open.insert(scope.clone(), Arc::downgrade(&watch));
        if is_ours {
            registry.lasting.push(watch.clone());
        }
        Some(watch)
    }

    fn note_forbidden(&self, scope: &Scope) {
        let mut registry = self.registry.lock();
        registry.open.remove(scope);
        registry.forbidden.insert(scope.clone());
    }
}

impl Follower<'_> {
    /// The latest state that this follower has not been given yet. It is safe to cancel.
    pub async fn next(&mut self) -> Sighting {
        loop {
            if self.subscription.is_none() {
                self.subscription = self.watches.subscribe(&self.scopes, &self.key);
            }
            let Some(Subscription { watch, news }) = &mut self.subscription else { return Sighting::Forbidden };
            let sighting = match news.changed().await {
                Ok(()) => news.borrow_and_update().clone(),
                Err(_) => Some(Sighting::Forbidden),
            };
            match sighting {
                Some(Sighting::Forbidden) => {
                    self.watches.note_forbidden(&watch.scope);
                    self.subscription = None;
                }
                Some(sighting) => return sighting,
                None => {}
            }
        }
    }
}

/// Each new connection starts with the current state, so an expired or ended watch needs no care of its own.
async fn keep_reading(client: Client, request: Request, stream: Arc<Mutex<Stream>>) {
    let backoff = ExponentialBuilder::new()
        .with_jitter()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(1));
    for delay in backoff.without_max_times().build() {
        let ended = timeout(LIFETIME + Duration::from_secs(10), read(&client, &request, &stream)).await;
        let error = ended.ok().and_then(Result::err);
        stream.lock().forget_unfollowed();
        if error.as_ref().is_some_and(|error| error.is_fatal() || matches!(error.code(), Some(400 | 403 | 405))) {
            stream.lock().forbid();
            return;
        }
        sleep(delay + error.map_or(Duration::ZERO, |error| error.retry_after().min(LIFETIME))).await;
    }
}

async fn read(client: &Client, request: &Request, stream: &Mutex<Stream>) -> Result<(), ApiError> {
    let mut body = client.stream(request).await?;
    let mut line = Vec::new();
    while let Some(Ok(frame)) = body.frame().await {
        for piece in frame.data_ref().into_iter().flat_map(|data| data.split_inclusive(|byte| *byte == b'\n')) {
            line.extend_from_slice(piece);
            if !piece.ends_with(b"\n") {
                continue;
            }
            let mut event: serde_json::Map<String, Value> = from_json(&std::mem::take(&mut line)).unwrap_or_default();
            let mut object = event.remove("object").unwrap_or_default();
            object.pointer_mut("/metadata/managedFields").map(Value::take);
            let object = Arc::new(object);
            let sighting = match event.get("type").and_then(Value::as_str) {
                Some("ADDED" | "MODIFIED") => Sighting::Present(object.clone()),
                Some("DELETED") => Sighting::Deleted(object.clone()),
                _ => return Ok(()),
            };
            stream.lock().announce(&object, sighting);
        }
    }
    Ok(())
}
