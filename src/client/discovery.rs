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
        apis.resources.iter().any(|it| it.group == group) || apis.unavailable.iter().any(|it| it.starts_with(group))
    };
    let platform = platform.unwrap_or(match () {
        () if has_group("config.openshift.io") => Platform::OpenShift4,
        () if has_group("project.openshift.io") || has_group("network.openshift.io") => Platform::OpenShift3,
        () => Platform::Kubernetes,
    });
    let version = version.text("/gitVersion").parse().map_err(|error| ApiError::Transport(format!("{error}")))?;
    Ok(Facts { platform, version, multitenant: is_multitenant(client, &apis).await?, sandbox: mark.is_ok(), apis })
}

async fn is_multitenant(client: &Client, apis: &Apis) -> Result<bool, ApiError> {
    let key = Key::new("network.openshift.io", "ClusterNetwork", "", "default");
    let Some(resource) = apis.preferred(&key.group, &key.kind) else { return Ok(false) };
    match client.get(resource, &key).await {
        Ok(network) => {
            Ok(network
                .is_some_and(|it| it.text("/pluginName").eq_ignore_ascii_case("redhat/openshift-ovs-multitenant")))
        }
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
            let read = |it: &Value| {
                resource(
                    api_version,
                    it.text("/responseKind/kind"),
                    it.text("/resource"),
                    it["scope"] == "Namespaced",
                    it,
                )
            };
            apis.resources.extend(version.items("/resources").iter().filter_map(read));
        }
    }

    let mut listed: Vec<&str> = index.texts("/versions").collect();
    for group in index.items("/groups") {
        let preferred = group.text("/preferredVersion/groupVersion");
        listed.push(preferred);
        listed.extend(group.items("/versions").iter().map(|it| it.text("/groupVersion")).filter(|it| *it != preferred));
    }
    let brief = client.brief();
    for (api_version, found) in listed.iter().zip(join_all(listed.iter().map(|it| rediscover(&brief, it))).await) {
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
    let read = |it: &Value| resource(api_version, it.text("/kind"), it.text("/name"), it["namespaced"] == true, it);
    Ok(list.items("/resources").iter().filter_map(read).collect())
}

/// None for a subresource, and for what stores nothing, such as OpenShift's `processedtemplates`.
fn resource(api_version: &str, kind: &str, plural: &str, namespaced: bool, entry: &Value) -> Option<Resource> {
    let has = |verb: &str| entry.texts("/verbs").any(|it| it == verb);
    let resource =
        Resource { listable: has("list") && has("delete"), ..Resource::new(api_version, kind, plural, namespaced) };
    (has("get") && !plural.contains('/')).then_some(resource)
}
