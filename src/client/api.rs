//! The API's verbs, on untyped objects.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::transport::{JSON, Request};
use super::{ApiError, Client};
use crate::model::{INTERIM_MANAGER, Key, MANAGER, METADATA_ONLY, Resource};

/// An old server ignores the first choice, and sends whole objects.
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const PAGE: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Patch {
    Apply,
    Merge,
    /// A merge that prepares an apply.
    Interim,
    /// A JSON patch. A server that can refuses it for a field that the kind lacks.
    Json,
}

#[derive(Clone, Copy, Default)]
pub struct Listing<'a> {
    /// Empty for all.
    pub namespace: &'a str,
    pub labels: &'a str,
    pub metadata_only: bool,
    /// From the server's cache, which may lag by moments but need not read through etcd.
    pub cached: bool,
}

pub(super) fn escape(text: &str) -> impl std::fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(text, RESERVED)
}

pub(super) fn collection_url(resource: &Resource, namespace: &str) -> String {
    let root = if resource.group.is_empty() { "api" } else { "apis" };
    let (api_version, plural) = (resource.api_version(), escape(&resource.plural));
    if resource.namespaced && !namespace.is_empty() {
        format!("/{root}/{api_version}/namespaces/{}/{plural}", escape(namespace))
    } else {
        format!("/{root}/{api_version}/{plural}")
    }
}

pub(super) fn object_url(resource: &Resource, key: &Key) -> String {
    format!("{}/{}", collection_url(resource, &key.namespace), escape(&key.name))
}

/// Manifests may nest deeper than serde_json's own limit allows.
pub fn from_json<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader)
}

fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, ApiError> {
    from_json(bytes).map_err(|error| {
        ApiError::Transport(format!("the reply is not that of a Kubernetes API ({:?} error)", error.classify()))
    })
}

pub(super) fn or_absent<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    kind: String,
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: Option<String>,
}

impl Client {
    pub(super) async fn fetch<T: DeserializeOwned>(&self, request: &Request) -> Result<T, ApiError> {
        decode(&self.send(request).await?)
    }

    pub(super) async fn submit(
        &self,
        method: Method,
        url: String,
        content_type: &'static str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        let body = match content_type {
            JSON_PATCH => Bytes::from(super::json_patch::encode(body)),
            // The server reads an apply as YAML.
            _ => Bytes::from(crate::yaml::to_json(body)),
        };
        self.fetch(&Request { method, url, accept: JSON, body: Some((content_type, body)) }).await
    }

    pub async fn get(&self, resource: &Resource, key: &Key) -> Result<Option<Value>, ApiError> {
        or_absent(self.fetch(&Request::get(object_url(resource, key))).await)
    }

    /// Every object, each passed through `keep` as it is read, so that a long list need not be held whole.
    pub async fn list(
        &self,
        resource: &Resource,
        listing: Listing<'_>,
        mut keep: impl FnMut(Value) -> Option<Value>,
    ) -> Result<Vec<Value>, ApiError> {
        let (mut all, mut next) = (Vec::new(), String::new());
        loop {
            // With a selector, a limit only makes the server scan in smaller steps.
            let limit = if listing.labels.is_empty() { PAGE } else { 0 };
            next = self.page(resource, listing, limit, &next, |item| all.extend(keep(item))).await?;
            if next.is_empty() {
                return Ok(all);
            }
        }
    }

    /// Every object, or None if there are more than `limit`.
    pub async fn list_if_few(
        &self,
        resource: &Resource,
        listing: Listing<'_>,
        limit: usize,
    ) -> Result<Option<Vec<Value>>, ApiError> {
        let mut all = Vec::new();
        let next = self.page(resource, listing, limit, "", |item| all.push(item)).await?;
        Ok(next.is_empty().then_some(all))
    }

    /// Returns the token of the next page, which is empty after the last.
    async fn page(
        &self,
        resource: &Resource,
        listing: Listing<'_>,
        limit: usize,
        token: &str,
        mut each: impl FnMut(Value),
    ) -> Result<String, ApiError> {
        let mut url = format!("{}?limit={limit}", collection_url(resource, listing.namespace));
        let version = if listing.cached && token.is_empty() { "0" } else { "" };
        for (name, value) in [("labelSelector", listing.labels), ("continue", token), ("resourceVersion", version)] {
            if !value.is_empty() {
                url += &format!("&{name}={}", escape(value));
            }
        }
        let accept = if listing.metadata_only { METADATA_LIST } else { JSON };
        let bytes = self.send(&Request { accept, ..Request::get(url) }).await?;
        let page: Page = decode(&bytes)?;
        let kind = if page.kind.starts_with(METADATA_ONLY) { METADATA_ONLY } else { &resource.kind };
        for item in page.items.unwrap_or_default() {
            let mut item: serde_json::Map<String, Value> = decode(item.get().as_bytes())?;
            item.extend([("apiVersion".into(), resource.api_version().into()), ("kind".into(), kind.into())]);
            each(item.into());
        }
        Ok(page.metadata.next.unwrap_or_default())
    }

    pub async fn create(
        &self,
        resource: &Resource,
        namespace: &str,
        body: &Value,
        dry_run: bool,
    ) -> Result<Value, ApiError> {
        let url = format!(
            "{}?fieldManager={MANAGER}{}",
            collection_url(resource, namespace),
            if dry_run { "&dryRun=All" } else { "" }
        );
        let backoff =
            ExponentialBuilder::new().with_jitter().with_min_delay(Duration::from_millis(30)).with_max_times(6);
        let post = || self.submit(Method::POST, url.clone(), JSON, body);
        post.retry(backoff).when(|error| error.is_conflict() && !error.is_name_taken()).await
    }

    pub async fn replace(&self, resource: &Resource, key: &Key, body: &Value) -> Result<Value, ApiError> {
        self.submit(Method::PUT, format!("{}?fieldManager={MANAGER}", object_url(resource, key)), JSON, body).await
    }

    pub async fn patch(
        &self,
        resource: &Resource,
        key: &Key,
        patch: Patch,
        body: &Value,
        dry_run: bool,
    ) -> Result<Value, ApiError> {
        let (content_type, manager, options) = match patch {
            Patch::Apply => ("application/apply-patch+yaml", MANAGER, "&force=true"),
            Patch::Merge => (MERGE_PATCH, MANAGER, ""),
            Patch::Interim => (MERGE_PATCH, INTERIM_MANAGER, ""),
            Patch::Json => (JSON_PATCH, MANAGER, "&fieldValidation=Strict"),
        };
        let url = format!(
            "{}?fieldManager={manager}{options}{}",
            object_url(resource, key),
            if dry_run { "&dryRun=All" } else { "" }
        );
        self.submit(Method::PATCH, url, content_type, body).await
    }

    /// Whether the user may do what the `spec` of an access review describes.
    pub async fn may(&self, spec: Value) -> Result<bool, ApiError> {
        let reviews =
            Resource::new("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", false);
        let review = json!({"apiVersion": reviews.api_version(), "kind": reviews.kind, "spec": spec});
        Ok(self.create(&reviews, "", &review, false).await?["status"]["allowed"] == true)
    }
}
