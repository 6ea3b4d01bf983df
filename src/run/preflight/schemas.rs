//! The cluster's schemas, each fetched once and only when a kind is asked for.
//!
//! A custom kind is judged by its CRD, which is smaller than its group's published document and never lags behind
//! the server. Built-in and aggregated kinds, and CRDs that the account may not read, are judged by what the server
//! publishes, which any account may read.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::client::openapi::Index;
use crate::client::{ApiError, Client};
use crate::kube::known_apis;
use crate::kube::schema::{Document, Fault, Schema};
use crate::model::{API_EXTENSIONS, Facts, Fields, Key, KubeVersion, Resource};

const FIRST_WITH_V3: KubeVersion = KubeVersion::v1(24);

#[derive(Default)]
pub struct Schemas {
    index: OnceCell<Result<Option<Index>, ApiError>>,
    v2: OnceCell<Fetched<Document>>,
    /// By API version.
    v3: Memo<String, Fetched<Document>>,
    /// None for one that cannot be read.
    crds: Memo<Key, Option<Arc<Value>>>,
}

type Fetched<T> = Result<Arc<T>, ApiError>;

/// Where the schema of a kind is.
pub enum Source {
    Crd(Arc<Value>),
    Published(Arc<Document>),
}

impl Source {
    /// None if the manifest's kind is not described here.
    pub fn schema(&self, api_version: &str, kind: &str) -> Option<Schema<'_>> {
        match self {
            Self::Crd(crd) => Some(Schema::of_crd(crd, crate::model::split_api_version(api_version).1)),
            Self::Published(document) => Schema::published(document, api_version, kind),
        }
    }

    pub fn check(&self, manifest: &Value) -> Option<Vec<Fault>> {
        Some(self.schema(manifest.text("/apiVersion"), manifest.text("/kind"))?.check(manifest))
    }
}

impl Schemas {
    pub async fn of(&self, client: &Client, facts: &Facts, resource: &Resource) -> Result<Source, ApiError> {
        // A schema that does not come must not hold up the run.
        let client = client.brief();
        if !known_apis::is_built_in(&resource.group)
            && let Some(crd) = self.crd(&client, facts, resource).await
        {
            return Ok(Source::Crd(crd));
        }
        self.document(&client, facts, resource.api_version()).await.map(Source::Published)
    }

    async fn crd(&self, client: &Client, facts: &Facts, resource: &Resource) -> Option<Arc<Value>> {
        let name = format!("{}.{}", resource.plural, resource.group);
        let key = Key::new(API_EXTENSIONS, "CustomResourceDefinition", "", &name);
        let crds = facts.apis.preferred(&key.group, &key.kind)?;
        let fetch = async || client.get(crds, &key).await.ok().flatten().map(Arc::new);
        self.crds.cell(key.clone()).get_or_init(fetch).await.clone()
    }

    async fn document(&self, client: &Client, facts: &Facts, api_version: String) -> Fetched<Document> {
        if facts.version >= FIRST_WITH_V3
            && let Some(index) =
                self.index.get_or_init(|| client.openapi_index()).await.as_ref().map_err(Clone::clone)?
        {
            let fetch = async || client.openapi_v3(index, &api_version).await.map(Arc::new);
            return self.v3.cell(api_version.clone()).get_or_init(fetch).await.clone();
        }
        self.v2.get_or_init(async || client.openapi_v2().await.map(Arc::new)).await.clone()
    }
}

/// What the steps of a run have learnt since the plan.
#[derive(Default)]
pub struct Learnt {
    pub schemas: Schemas,
    /// The kinds whose scope is in the record.
    pub scopes: Memo<Resource, ()>,
}

/// A value for each key, which the first to ask works out and the others wait for.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> Memo<K, V> {
    pub fn cell(&self, key: K) -> Arc<OnceCell<V>> {
        self.0.lock().entry(key).or_default().clone()
    }
}
