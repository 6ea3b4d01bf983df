//! Stand-ins for what a control plane alone lacks: a scheduler, kubelets, storage and OpenShift's
//! own controllers. Each is a function of one object, called whenever that object changes.

mod openshift;
mod placement;
mod pod_needs;
mod pod_status;
mod pods;
mod storage;

use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt;
use kube::api::WatchEvent;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::api::{self, Api};
use crate::model::Platform;

/// The annotation with which a test stages trouble.
const STAGE: &str = "sandbox.fitout.dev/stage";
const RETRY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    Fail,
    Hang,
}

fn staged(object: &Value) -> Option<Trouble> {
    match object["metadata"]["annotations"][STAGE].as_str()? {
        "fail" => Some(Trouble::Fail),
        "hang" => Some(Trouble::Hang),
        _ => None,
    }
}

/// When to look at an object again, if it does not change first.
enum Next {
    OnChange,
    After(Duration),
}

pub fn spawn(api: &Api, platform: Platform, tasks: &mut JoinSet<()>) {
    let nodes = pods::Nodes::default();
    tasks.spawn(nodes.clone().follow(api.clone()));
    tasks.spawn(control(api.clone(), "/api/v1/pods", move |api, pod| pods::tend(api, nodes.clone(), pod)));
    tasks.spawn(control(api.clone(), "/api/v1/persistentvolumeclaims", storage::tend_claim));
    tasks.spawn(control(api.clone(), storage::VOLUMES, storage::tend_volume));
    if platform != Platform::Kubernetes {
        tasks.spawn(control(api.clone(), openshift::NAMESPACES, openshift::show_as_project));
        tasks.spawn(control(api.clone(), openshift::PROJECTS, openshift::back_with_namespace));
    }
    if platform == Platform::OpenShift3 {
        tasks.spawn(control(api.clone(), openshift::NAMESPACES, openshift::assign_network));
        tasks.spawn(control(api.clone(), openshift::NET_NAMESPACES, openshift::change_network));
    }
}

enum Change {
    /// Forget everything: each object that still exists is about to be reported again.
    Reset,
    Present(Value),
    Gone(Value),
}

/// Watches a collection for ever, across restarts of the server.
async fn follow(api: &Api, collection: &str, mut report: impl FnMut(Change)) {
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
async fn control<F, Work>(api: Api, collection: &'static str, tend: F)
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

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// The path of a core object in the same namespace as `object`.
fn beside(object: &Value, plural: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{}/{plural}/{name}", text(&object["metadata"]["namespace"]))
}
