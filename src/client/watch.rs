//! Watches, shared among all who wait for objects of one kind.
//!
//! A watch only makes news arrive sooner. It can miss a deletion or stall unnoticed, so whoever
//! follows one also looks for itself now and then.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::api::{collection_url, escape, from_json};
use super::transport::Request;
use super::{ApiError, Client};
use crate::model::{Fields, Installation, Key, Resource, STAMP};

/// After this the server ends a watch. One that it does not end has stalled.
const LIFETIME: Duration = Duration::from_secs(300);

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
    stamp: String,
    /// By URL.
    streams: Mutex<HashMap<String, Arc<Mutex<Stream>>>>,
    /// Dropping them closes the connections.
    readers: Mutex<JoinSet<()>>,
}

#[derive(Default)]
struct Stream {
    /// By namespace and name.
    objects: HashMap<(String, String), watch::Sender<Option<Sighting>>>,
    forbidden: bool,
}

impl Stream {
    fn channel(&mut self, namespace: &str, name: &str) -> &watch::Sender<Option<Sighting>> {
        let first = self.forbidden.then_some(Sighting::Forbidden);
        self.objects.entry((namespace.to_owned(), name.to_owned())).or_insert_with(|| watch::Sender::new(first))
    }

    /// What was seen may be deleted before the next connection, which would never say so. So those who
    /// begin to follow later are not told of it.
    fn end(&mut self, for_good: bool) {
        self.forbidden = for_good;
        self.objects.retain(|_, channel| channel.receiver_count() > 0);
        if for_good {
            for channel in self.objects.values() {
                channel.send_replace(Some(Sighting::Forbidden));
            }
        }
    }
}

pub struct Follower<'a> {
    watches: &'a Watches,
    key: Key,
    /// The watches not yet tried, the widest last.
    narrower: Vec<String>,
    news: Option<watch::Receiver<Option<Sighting>>>,
}

impl Watches {
    pub fn new(client: Client, installation: &Installation) -> Self {
        Self {
            client,
            stamp: format!("{STAMP}={}", installation.id),
            streams: Mutex::default(),
            readers: Mutex::default(),
        }
    }

    /// Follows one object. All that are `stamped` as ours share one watch for each kind.
    pub fn follow(&self, resource: &Resource, key: &Key, stamped: bool) -> Follower<'_> {
        let url = |namespace: &str, selector: &str, value: &str| {
            format!(
                "{}?watch=true&resourceVersion=0&timeoutSeconds={}&{selector}={}",
                collection_url(resource, namespace),
                LIFETIME.as_secs(),
                escape(value)
            )
        };
        let mut narrower = vec![url(&key.namespace, "fieldSelector", &format!("metadata.name={}", key.name))];
        if stamped {
            narrower.extend([&key.namespace, ""].map(|namespace| url(namespace, "labelSelector", &self.stamp)));
        }
        Follower { watches: self, key: key.clone(), narrower, news: None }
    }

    fn subscribe(&self, url: String, key: &Key) -> watch::Receiver<Option<Sighting>> {
        let mut streams = self.streams.lock();
        let stream = streams.entry(url).or_insert_with_key(|url| {
            let stream = Arc::default();
            self.readers.lock().spawn(keep_reading(self.client.clone(), Request::get(url), Arc::clone(&stream)));
            stream
        });
        let mut news = stream.lock().channel(&key.namespace, &key.name).subscribe();
        news.mark_changed();
        news
    }
}

impl Follower<'_> {
    /// The latest state that this follower has not been given yet. It is safe to cancel.
    pub async fn next(&mut self) -> Sighting {
        loop {
            let Some(news) = &mut self.news else {
                let Some(url) = self.narrower.pop() else { return Sighting::Forbidden };
                self.news = Some(self.watches.subscribe(url, &self.key));
                continue;
            };
            let sighting =
                if news.changed().await.is_ok() { news.borrow_and_update().clone() } else { Some(Sighting::Forbidden) };
            match sighting {
                Some(Sighting::Forbidden) => self.news = None,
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
        let is_final =
            error.as_ref().is_some_and(|error| error.is_fatal() || matches!(error.code(), Some(400 | 403 | 405)));
        stream.lock().end(is_final);
        if is_final {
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
            stream
                .lock()
                .channel(object.text("/metadata/namespace"), object.text("/metadata/name"))
                .send_replace(Some(sighting));
        }
    }
    Ok(())
}
