//! Reads many objects of one kind in few requests, with whatever rights the user has.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures::future::{join_all, try_join_all};
use serde_json::Value;

use crate::client::{ApiError, Listing};
use crate::model::{CORE, Fields, Key, KubeVersion, METADATA_ONLY, Resource, STAMP};
use crate::policy::adoption;
use crate::run::Session;

/// Up to this many objects or namespaces are asked for one by one; a list of more is cheaper.
const FEW: usize = 3;
/// It answers an ordinary list from its cache, once that has caught up:
/// <https://kubernetes.io/blog/2024/08/15/consistent-read-from-cache-beta/>
const FIRST_WITH_CONSISTENT_CACHE: KubeVersion = KubeVersion::v1(31);

/// An object, or why it cannot be read. One that is absent has no entry.
pub type Found = Vec<(Key, Result<Value, String>)>;

/// The key of an item of a list, which may be metadata only.
pub fn key_of(resource: &Resource, item: &Value) -> Key {
    Key::new(&resource.group, &resource.kind, item.text("/metadata/namespace"), item.text("/metadata/name"))
}

/// Keeps an error that concerns only this request as a value.
fn tolerate<T>(result: Result<T, ApiError>) -> Result<Result<T, ApiError>, ApiError> {
    match result {
        Err(error) if error.is_fatal() => Err(error),
        result => Ok(result),
    }
}

pub async fn by_name(session: &Session, resource: &Resource, keys: &[&Key]) -> Result<Found, ApiError> {
    let get = async |key: &&Key| {
        let result = tolerate(session.client.get(resource, key).await)?.map_err(|error| error.to_string());
        let slim = |mut live| {
            adoption::forget_managers(&session.installation, &mut live);
            live
        };
        Ok(result.transpose().map(|result| ((*key).clone(), result.map(slim))))
    };
    try_join_all(keys.iter().map(get)).await.map(|found| found.into_iter().flatten().collect())
}

#[derive(Default)]
pub struct Listed {
    pub items: Vec<Value>,
    /// The namespaces in which the kind could not be listed.
    pub unlisted: Vec<String>,
}

/// The objects of one kind in some namespaces; the empty name stands for all of them.
pub async fn within(
    session: &Session,
    resource: &Resource,
    namespaces: &BTreeSet<&str>,
    listing: Listing<'_>,
) -> Result<Listed, ApiError> {
    list_within(session, resource, namespaces, listing, &|_, _| false).await
}

/// Of an object whose metadata is `enough`, no more is kept.
async fn list_within(
    session: &Session,
    resource: &Resource,
    namespaces: &BTreeSet<&str>,
    listing: Listing<'_>,
    enough: Enough<'_>,
) -> Result<Listed, ApiError> {
    let list = async |namespace: &str| {
        let keep = |mut item: Value| {
            if enough(&key_of(resource, &item), &item) {
                cut_to_metadata(&mut item);
            }
            adoption::forget_managers(&session.installation, &mut item);
            (namespaces.contains("") || namespaces.contains(item.text("/metadata/namespace"))).then_some(item)
        };
        // A cache that lags would hide an edit, and one namespace is cheap to read afresh.
        let cached = listing.cached && namespace.is_empty();
        tolerate(session.client.list(resource, Listing { namespace, cached, ..listing }, keep).await)
    };
    if namespaces.len() > FEW {
        match list("").await? {
            Ok(items) => return Ok(Listed { items, unlisted: Vec::new() }),
            Err(error) if error.is_forbidden() => {}
            Err(_) => {
                return Ok(Listed {
                    items: Vec::new(),
                    unlisted: namespaces.iter().map(|namespace| (*namespace).to_owned()).collect(),
                });
            }
        }
    }
    let mut listed = Listed::default();
    for (namespace, result) in namespaces.iter().zip(join_all(namespaces.iter().map(|namespace| list(namespace))).await)
    {
        match result? {
            Ok(items) => listed.items.extend(items),
            Err(_) => listed.unlisted.push((*namespace).to_owned()),
        }
    }
    Ok(listed)
}

fn cut_to_metadata(item: &mut Value) {
    let Value::Object(fields) = item else { return };
    fields.retain(|name, _| name == "apiVersion" || name == "metadata");
    fields.insert("kind".into(), METADATA_ONLY.into());
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.remove("managedFields");
    }
}

/// Whether a cluster can hold hundreds of megabytes of its kind.
pub fn is_bulky(key: &Key) -> bool {
    key.is_crd() || key.is_secret() || key.is(CORE, "ConfigMap")
}

/// Says when an object's metadata is all that is needed.
type Enough<'a> = &'a (dyn Fn(&Key, &Value) -> bool + Sync);

/// How much of each object the server is asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// Those for which that is not enough are then read again.
    Metadata,
}

/// Those of `keys` that carry our stamp.
pub async fn stamped(
    session: &Session,
    resource: &Resource,
    keys: &[&Key],
    extent: Extent,
    enough: Enough<'_>,
) -> Result<Found, ApiError> {
    if keys.len() <= FEW && extent == Extent::Whole {
        return by_name(session, resource, keys).await;
    }
    let labels = format!("{STAMP}={}", session.installation.id);
    // An older server would otherwise read all that the cluster has of them from etcd, to find ours.
    let cached = keys.first().is_some_and(|key| is_bulky(key)) && session.facts.version < FIRST_WITH_CONSISTENT_CACHE;
    let listing = Listing { labels: &labels, metadata_only: extent == Extent::Metadata, cached, ..Listing::default() };
    let namespaces = keys.iter().map(|key| key.namespace.as_str()).collect();
    let wanted: HashSet<&Key> = keys.iter().copied().collect();
    let (mut found, mut incomplete) = (Vec::new(), Vec::new());
    for item in list_within(session, resource, &namespaces, listing, enough).await?.items {
        let Some(key) = wanted.get(&key_of(resource, &item)).copied() else { continue };
        if item["kind"] != METADATA_ONLY || enough(key, &item) {
            found.push((key.clone(), Ok(item)))
        } else {
            incomplete.push(key)
        }
    }
    // As where controllers have filled many Secrets.
    found.extend(match extent {
        Extent::Metadata => Box::pin(stamped(session, resource, &incomplete, Extent::Whole, enough)).await?,
        Extent::Whole => by_name(session, resource, &incomplete).await?,
    });
    Ok(found)
}

/// Those of `keys` that exist, whoever made them. Most are expected not to.
pub async fn existing(session: &Session, resource: &Resource, keys: &[&Key]) -> Result<Found, ApiError> {
    let mut by_namespace: BTreeMap<&str, Vec<&Key>> = BTreeMap::new();
    keys.iter().for_each(|key| by_namespace.entry(&key.namespace).or_default().push(key));
    let everywhere = if by_namespace.len() > FEW { narrow(session, resource, "", keys).await? } else { None };
    let candidates = match everywhere {
        Some(present) => present,
        None => {
            let each = by_namespace.iter().map(async |(namespace, keys)| {
                Ok::<_, ApiError>(narrow(session, resource, namespace, keys).await?.unwrap_or_else(|| keys.clone()))
            });
            try_join_all(each).await?.concat()
        }
    };
    by_name(session, resource, &candidates).await
}

/// Those of `keys` that one page of metadata shows; None if that page does not settle it.
async fn narrow<'a>(
    session: &Session,
    resource: &Resource,
    namespace: &str,
    keys: &[&'a Key],
) -> Result<Option<Vec<&'a Key>>, ApiError> {
    if keys.len() <= FEW {
        return Ok(None);
    }
    let listing = Listing { namespace, metadata_only: true, ..Listing::default() };
    let page = tolerate(session.client.list_if_few(resource, listing, (keys.len() * 5).max(200)).await)?;
    Ok(page.ok().flatten().map(|items| {
        let present: HashSet<Key> = items.iter().map(|item| key_of(resource, item)).collect();
        keys.iter().copied().filter(|key| present.contains(key)).collect()
    }))
}
