//! Learns what the cluster is. One broken API group spoils only itself.

use futures::future::join_all;
use serde_json::Value;

use super::transport::Request;
use super::{ApiError, Client};
use crate::model::{Apis, Facts, Fields, Key, Platform, Resource};

/// A server that has no aggregated discovery answers in the old form.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// `platform` overrides what is detected.
pub async fn facts(client: &Client, platform: Option<Platform>) -> Result<Facts, ApiError> {
    let version = Request::get("/version");
    let mark = Request::get("/api/v1/namespaces/kube-public/configmaps/fitout-sandbox");
    let (version, mut apis, groups, mark) = tokio::try_join!(
        client.fetch::<Value>(&version),
        discover(client, "/api"),
        discover(client, "/apis"),
        async { Ok(client.send(&mark).await) },
    )?;
    apis.resources.extend(groups.resources);
    apis.unavailable.extend(groups.unavailable);

    let has_group = |group: &str| {
        apis.resources.iter().any(|resource| resource.group == group)
            || apis.unavailable.iter().any(|version| version.starts_with(group))
    };
    let detected = if has_group("config.openshift.io") {
        Platform::OpenShift4
    } else if has_group("project.openshift.io") || has_group("network.openshift.io") {
        Platform::OpenShift3
    } else {
        Platform::Kubernetes
    };
    let platform = platform.unwrap_or(detected);
    apis.server_version = Some(version.text("/gitVersion").to_owned());
    let version = version.text("/gitVersion").parse().map_err(|error| ApiError::Transport(format!("{error}")))?;
    Ok(Facts { platform, version, multitenant: is_multitenant(client, &apis).await?, sandbox: mark.is_ok(), apis })
}

async fn is_multitenant(client: &Client, apis: &Apis) -> Result<bool, ApiError> {
    let key = Key::new("network.openshift.io", "ClusterNetwork", "", "default");
    let Some(resource) = apis.preferred(&key.group, &key.kind) else { return Ok(false) };
    match client.get(resource, &key).await {
        Ok(Some(network)) => Ok(network.text("/pluginName").eq_ignore_ascii_case("redhat/openshift-ovs-multitenant")),
        Ok(None) => Ok(false),
        // Who may not read the network may not change it either.
        Err(error) if error.is_forbidden() => Ok(false),
        Err(error) => Err(error),
    }
}

async fn discover(client: &Client, root: &str) -> Result<Apis, ApiError> {
    let index: Value = client.fetch(&Request { accept: AGGREGATED, ..Request::get(root) }).await?;
    let mut apis = Apis::default();
    for group in index.items("/items") {
        for version in group.items("/versions") {
            let api_version = format!("{}/{}", group.text("/metadata/name"), version.text("/version"));
            let api_version = api_version.trim_start_matches('/');
            if version["freshness"] == "Stale" {
                apis.unavailable.push(api_version.to_owned());
                continue;
            }
            let read = |entry: &Value| {
                resource(
                    api_version,
                    entry.text("/responseKind/kind"),
                    entry.text("/resource"),
                    entry["scope"] == "Namespaced",
                    entry,
                )
            };
            apis.resources.extend(version.items("/resources").iter().filter_map(read));
        }
    }

    let mut listed: Vec<&str> = index.texts("/versions").collect();
    for group in index.items("/groups") {
        let preferred = group.text("/preferredVersion/groupVersion");
        listed.push(preferred);
        let versions = group.items("/versions").iter().map(|version| version.text("/groupVersion"));
        listed.extend(versions.filter(|version| *version != preferred));
    }
    let brief = client.brief();
    let answers = join_all(listed.iter().map(|api_version| rediscover(&brief, api_version))).await;
    for (api_version, found) in listed.iter().zip(answers) {
        match found {
            Ok(resources) => apis.resources.extend(resources),
            Err(error) if error.is_fatal() => return Err(error),
            Err(_) => apis.unavailable.push((*api_version).to_owned()),
        }
    }
    Ok(apis)
}

/// The kinds that one API version serves now.
pub async fn rediscover(client: &Client, api_version: &str) -> Result<Vec<Resource>, ApiError> {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let list: Value = match client.fetch(&Request::get(format!("/{root}/{api_version}"))).await {
        Err(error) if error.is_not_found() => Value::Null,
        result => result?,
    };
    let read = |entry: &Value| {
        resource(api_version, entry.text("/kind"), entry.text("/name"), entry["namespaced"] == true, entry)
    };
    Ok(list.items("/resources").iter().filter_map(read).collect())
}

/// None for a subresource, and for what stores nothing, such as OpenShift's `processedtemplates`.
fn resource(api_version: &str, kind: &str, plural: &str, namespaced: bool, entry: &Value) -> Option<Resource> {
    let has = |verb: &str| entry.texts("/verbs").any(|served| served == verb);
    let resource =
        Resource { listable: has("list") && has("delete"), ..Resource::new(api_version, kind, plural, namespaced) };
    (has("get") && !plural.contains('/')).then_some(resource)
}
