//! OpenShift's view of a Namespace as a Project, its router, and 3.11's multitenant network controller.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::controller::{Next, RETRY};
use super::object::{Trouble, is_terminating, name, staged, uid};
use crate::model::Fields;
use crate::sandbox::api::{Api, Result};

pub const NAMESPACES: &str = "/api/v1/namespaces";
pub const PROJECTS: &str = "/apis/project.openshift.io/v1/projects";
pub const NET_NAMESPACES: &str = "/apis/network.openshift.io/v1/netnamespaces";
pub const ROUTES: &str = "/apis/route.openshift.io/v1/routes";
const CHANGE_NETWORK: &str = "pod.network.openshift.io/multitenant.change-network";
const GLOBAL_NETWORK: u32 = 0;

pub(super) async fn show_as_project(api: Api, namespace: Value) -> Result<Next> {
    let project = json!({"apiVersion": "project.openshift.io/v1", "kind": "Project", "metadata": shadow(&namespace)});
    create_shadow(&api, PROJECTS, &namespace, &project).await
}

/// A Project that a user creates gets its Namespace.
pub(super) async fn back_with_namespace(api: Api, project: Value) -> Result<Next> {
    let metadata = &project["metadata"];
    if metadata["ownerReferences"].is_null() && !is_terminating(&project) {
        let copy =
            json!({"name": name(&project), "labels": metadata["labels"], "annotations": metadata["annotations"]});
        api.create(NAMESPACES, &json!({"metadata": copy})).await?;
    }
    Ok(Next::OnChange)
}

/// Gives a Route the host that OpenShift would, and reports it as admitted.
pub(super) async fn admit_route(api: Api, route: Value) -> Result<Next> {
    let namespace = route.text("/metadata/namespace");
    let path = format!("/apis/route.openshift.io/v1/namespaces/{namespace}/routes/{}", name(&route));
    let host = route.text("/spec/host");
    if host.is_empty() {
        let ingress = api.get("/apis/config.openshift.io/v1/ingresses/cluster").await?;
        let host = format!("{}-{namespace}.{}", name(&route), ingress.text("/spec/domain"));
        let patch = json!({"metadata": {"resourceVersion": route.resource_version()}, "spec": {"host": host}});
        api.merge(&path, &patch).await?;
    } else {
        let admitted =
            json!({"host": host, "routerName": "default", "conditions": [{"type": "Admitted", "status": "True"}]});
        api.set_status(&path, &route, json!({"ingress": [admitted]})).await?;
    }
    Ok(Next::OnChange)
}

pub(super) async fn assign_network(api: Api, namespace: Value) -> Result<Next> {
    if staged(&namespace) == Some(Trouble::Hang) {
        return Ok(Next::OnChange);
    }
    let network = json!({
        "apiVersion": "network.openshift.io/v1",
        "kind": "NetNamespace",
        "metadata": shadow(&namespace),
        "netname": name(&namespace),
        "netid": if name(&namespace) == "default" { GLOBAL_NETWORK } else { unused_network() },
    });
    create_shadow(&api, NET_NAMESPACES, &namespace, &network).await
}

/// Answers a request as the real controller does: one update sets `netid` and removes the annotation.
pub(super) async fn change_network(api: Api, network: Value) -> Result<Next> {
    let Some(request) = network["metadata"]["annotations"][CHANGE_NETWORK].as_str() else {
        return Ok(Next::OnChange);
    };
    let namespace = api.get(&format!("{NAMESPACES}/{}", name(&network))).await?;
    let granted = match (staged(&namespace), request, request.strip_prefix("join:")) {
        (Some(Trouble::Hang), ..) => return Ok(Next::After(RETRY)),
        (None, "global", _) => Some(json!(GLOBAL_NETWORK)),
        (None, "isolate", _) => Some(json!(unused_network())),
        (None, _, Some(other)) => {
            api.find(&format!("{NET_NAMESPACES}/{other}")).await?.map(|network| network["netid"].clone())
        }
        _ => None,
    };
    let patch = json!({
        "metadata": {"resourceVersion": network["metadata"]["resourceVersion"], "annotations": {CHANGE_NETWORK: null}},
        "netid": granted.as_ref().unwrap_or(&network["netid"]),
    });
    api.merge(&format!("{NET_NAMESPACES}/{}", name(&network)), &patch).await?;
    Ok(Next::OnChange)
}

/// Those below 10 are reserved.
fn unused_network() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(10);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Metadata for an object that the garbage collector removes with its namespace.
fn shadow(namespace: &Value) -> Value {
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": name(namespace), "uid": uid(namespace)});
    json!({"name": name(namespace), "ownerReferences": [owner]})
}

async fn create_shadow(api: &Api, collection: &str, namespace: &Value, object: &Value) -> Result<Next> {
    if is_terminating(namespace) {
        return Ok(Next::OnChange);
    }
    let Some(existing) = api.find(&format!("{collection}/{}", name(namespace))).await? else {
        return api.create(collection, object).await.map(|()| Next::OnChange);
    };
    // One left by an earlier namespace of this name is about to be collected.
    let is_stale =
        existing["metadata"]["ownerReferences"][0]["uid"].as_str().is_some_and(|owner| owner != uid(namespace));
    Ok(if is_stale { Next::After(RETRY) } else { Next::OnChange })
}
