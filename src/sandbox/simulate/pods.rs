//! The scheduler's and the kubelet's part in a pod's life.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::controller::{Change, Next, follow};
use super::object::{beside, is_terminating, items, name};
use super::pod_status::{self, State};
use super::{placement, pod_needs};
use crate::sandbox::api::{Api, Result};

/// How often a pod looks for what it lacks. Watching every Secret and ConfigMap would cost more.
const RECHECK: Duration = Duration::from_millis(500);

/// The nodes by name. Tests add, label, taint and cordon them.
#[derive(Clone, Default)]
pub struct Nodes(Arc<Mutex<BTreeMap<String, Value>>>);

impl Nodes {
    pub async fn follow(self, api: Api) {
        follow(&api, "/api/v1/nodes", |change| match change {
            Change::Reset => self.0.lock().clear(),
            Change::Present(node) => drop(self.0.lock().insert(name(&node).to_owned(), node)),
            Change::Gone(node) => drop(self.0.lock().remove(name(&node))),
        })
        .await;
    }

    fn choose(&self, pod: &Value) -> std::result::Result<String, State> {
        let nodes = self.0.lock();
        let fitting: Vec<_> = nodes.values().filter(|node| placement::fits(pod, node)).collect();
        fastrand::choice(fitting).map(|node| name(node).to_owned()).ok_or_else(|| {
            let cause = "none is schedulable and matches the pod's node selector, affinity and tolerations";
            State::Unschedulable(format!("0/{} nodes are available: {cause}", nodes.len()))
        })
    }
}

pub(super) async fn tend(api: Api, nodes: Nodes, pod: Value, pod_start: Duration) -> Result<Next> {
    let path = beside(&pod, "pods", name(&pod));
    if is_terminating(&pod) {
        if pod["metadata"]["deletionGracePeriodSeconds"] != 0 {
            api.delete_now(&path, &pod).await?;
        }
        return Ok(Next::OnChange);
    }
    if pod_status::is_settled(&pod) || !items(&pod["spec"]["schedulingGates"]).is_empty() {
        return Ok(Next::OnChange);
    }
    let lack = if pod["spec"]["nodeName"].is_null() {
        match pod_needs::unbound_claim(&api, &pod).await?.map_or_else(|| nodes.choose(&pod), Err) {
            Ok(node) => return bind(&api, &path, &pod, &node).await,
            Err(state) => Some(state),
        }
    } else {
        pod_needs::missing_configuration(&api, &pod).await?
    };
    let next = if lack.is_some() { Next::After(RECHECK) } else { Next::OnChange };
    if lack.is_none() && !pod_start.is_zero() {
        tokio::time::sleep(pod_start).await;
    }
    let state = lack.unwrap_or_else(|| State::once_started(&pod));
    if let Some(status) = pod_status::update(&pod, &state, jiff::Timestamp::now()) {
        api.set_status(&path, &pod, status).await?;
    }
    Ok(next)
}

async fn bind(api: &Api, path: &str, pod: &Value, node: &str) -> Result<Next> {
    let metadata = json!({"name": name(pod), "uid": pod["metadata"]["uid"]});
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": node}});
    api.create(&format!("{path}/binding"), &binding).await?;
    Ok(Next::OnChange)
}
