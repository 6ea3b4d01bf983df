//! Calls a stand-in whenever one of its objects changes.

use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt;
use kube::api::WatchEvent;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::object::uid;
use crate::sandbox::api::{self, Api};

pub const RETRY: Duration = Duration::from_millis(250);

/// When to look at an object again, if it does not change first.
pub enum Next {
    OnChange,
    After(Duration),
}

pub enum Change {
    /// Forget everything: each object that still exists is about to be reported again.
    Reset,
    Present(Value),
    Gone(Value),
}

/// Watches a collection for ever, across restarts of the server.
pub async fn follow(api: &Api, collection: &str, mut report: impl FnMut(Change)) {
    loop {
        if let Ok(mut events) = api.watch(collection).await {
            report(Change::Reset);
            while let Some(Ok(event)) = events.next().await {
                match event {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => report(Change::Present(object)),
                    WatchEvent::Deleted(object) => report(Change::Gone(object)),
                    _ => break,
                }
            }
        }
        sleep(RETRY).await;
    }
}

/// Gives each object of a collection a task, which calls `tend` with its latest state.
pub async fn control<F, Work>(api: Api, collection: &'static str, tend: F)
where
    F: Fn(Api, Value) -> Work + Clone + Send + 'static,
    Work: Future<Output = api::Result<Next>> + Send + 'static,
{
    // A task ends when its sender is dropped.
    let mut senders = HashMap::<String, watch::Sender<Value>>::new();
    let client = api.clone();
    follow(&api, collection, move |change| match change {
        Change::Reset => senders.clear(),
        Change::Gone(object) => drop(senders.remove(uid(&object))),
        Change::Present(object) => match senders.get(uid(&object)) {
            Some(sender) => drop(sender.send_replace(object)),
            None => {
                let uid = uid(&object).to_owned();
                let (sender, latest) = watch::channel(object);
                senders.insert(uid, sender);
                tokio::spawn(keep_tending(client.clone(), latest, tend.clone()));
            }
        },
    })
    .await;
}

async fn keep_tending<Work>(api: Api, mut latest: watch::Receiver<Value>, tend: impl Fn(Api, Value) -> Work)
where
    Work: Future<Output = api::Result<Next>>,
{
    loop {
        let object = latest.borrow_and_update().clone();
        // A failure is a conflict, a vanished object or a server that is away; the next look settles each.
        let changed = match tend(api.clone(), object).await.unwrap_or(Next::After(RETRY)) {
            Next::OnChange => latest.changed().await,
            Next::After(delay) => timeout(delay, latest.changed()).await.unwrap_or(Ok(())),
        };
        if changed.is_err() {
            return;
        }
    }
}
