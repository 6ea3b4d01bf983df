//! Finds out what a Namespace or CRD holds, before it is deleted.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::read;
use crate::client::{self, ApiError, Listing};
use crate::kube::crd;
use crate::model::{API_EXTENSIONS, CORE, Census, Fields, Key, Resident, Resource, split_api_version};
use crate::policy::data;
use crate::run::Session;

pub async fn contents(session: &Session, containers: &[(&Key, &Value)]) -> Result<HashMap<Key, Census>, ApiError> {
    let found = take(session, containers).await?;
    if found.values().all(|census| census.unlisted.is_empty()) {
        return Ok(found);
    }
    // A kind that cannot be listed may only have been removed since discovery.
    let facts = client::facts(&session.client, Some(session.facts.platform)).await?.into();
    take(&Session { facts, ..session.clone() }, containers).await
}

async fn take(session: &Session, containers: &[(&Key, &Value)]) -> Result<HashMap<Key, Census>, ApiError> {
    let (crds, namespaces): (Vec<_>, Vec<_>) = containers.iter().copied().partition(|(key, _)| key.is_crd());
    let apis = &session.facts.apis;
    let holds_data = |it: &&Resource| {
        it.namespaced
            && it.listable
            && !data::is_transient(&it.group, &it.kind)
            && apis.preferred(&it.group, &it.kind) == Some(it)
    };
    let kinds: Vec<_> = apis.resources.iter().filter(holds_data).collect();
    let names = namespaces.iter().map(|(key, _)| key.name.as_str()).collect();
    let instances = try_join_all(crds.iter().map(|(_, live)| instances(session, live)));
    let (mut by_namespace, instances) = tokio::try_join!(count(session, &kinds, &names), instances)?;

    let dead = apis.unavailable.iter().filter(|it| !data::is_transient(split_api_version(it).0, ""));
    let mut found: HashMap<_, _> = crds.iter().map(|(key, _)| (*key).clone()).zip(instances).collect();
    for (key, _) in namespaces {
        let mut census = by_namespace.remove(&key.name).unwrap_or_default();
        census.unlisted.extend(dead.clone().map(|api_version| format!("objects of {api_version}")));
        found.insert(key.clone(), census);
    }
    Ok(found)
}

/// Claims, and the StatefulSets through which an object may own them. For an owner of the whole cluster, whose
/// namespace is the empty one, Namespaces and CRDs too.
pub async fn ownable(session: &Session, namespaces: &BTreeSet<&str>) -> Result<HashMap<String, Census>, ApiError> {
    let served = |kinds: [(&str, &str); 2]| -> Vec<_> {
        kinds.iter().filter_map(|(group, kind)| session.facts.apis.preferred(group, kind)).collect()
    };
    let claims = served([(CORE, "PersistentVolumeClaim"), ("apps", "StatefulSet")]);
    let containers = served([(CORE, "Namespace"), (API_EXTENSIONS, "CustomResourceDefinition")]);
    let cluster = namespaces.get("").copied().into_iter().collect();
    let (mut found, wide) =
        tokio::try_join!(count(session, &claims, namespaces), count(session, &containers, &cluster))?;
    for (namespace, census) in wide {
        let all = found.entry(namespace).or_default();
        all.residents.extend(census.residents);
        all.unlisted.extend(census.unlisted);
    }
    Ok(found)
}

/// The objects of a CRD's kind, in all namespaces.
async fn instances(session: &Session, live: &Value) -> Result<Census, ApiError> {
    let served = crd::resources(live);
    let established =
        live.items("/status/conditions").iter().any(|it| it["type"] == "Established" && it["status"] == "True");
    Ok(match served.first() {
        _ if !established => Census::default(),
        None => Census { residents: Vec::new(), unlisted: vec![live.text("/metadata/name").to_owned()] },
        Some(resource) => {
            let parts = count(session, &[resource], &[""].into()).await?.into_values();
            let (residents, unlisted): (Vec<_>, Vec<_>) = parts.map(|it| (it.residents, it.unlisted)).unzip();
            Census { residents: residents.concat(), unlisted: unlisted.concat() }
        }
    })
}

/// By namespace, the objects of these kinds.
async fn count(
    session: &Session,
    kinds: &[&Resource],
    namespaces: &BTreeSet<&str>,
) -> Result<HashMap<String, Census>, ApiError> {
    // A kind whose API or conversion webhook is down must not hold everything up.
    let session = Session { client: session.client.brief(), ..session.clone() };
    let listing = Listing { metadata_only: true, ..Listing::default() };
    let lists =
        try_join_all(kinds.iter().map(|resource| read::within(&session, resource, namespaces, listing))).await?;
    let mut found: HashMap<String, Census> = HashMap::new();
    for (resource, listed) in kinds.iter().zip(lists) {
        for mut item in listed.items {
            let key = read::key_of(resource, &item);
            item.pointer_mut("/metadata/managedFields").map(Value::take);
            let object = json!({"metadata": item["metadata"].take()});
            found.entry(key.namespace.clone()).or_default().residents.push(Resident { key, object });
        }
        for namespace in listed.unlisted {
            found.entry(namespace).or_default().unlisted.push(resource.plural.clone());
        }
    }
    Ok(found)
}
