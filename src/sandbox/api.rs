//! The sandbox's own client: JSON in and out, by path.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use futures::{Stream, StreamExt};
use http::header::{CONTENT_TYPE, HeaderValue, USER_AGENT};
use http::{Method, Request};
use kube::api::WatchEvent;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::Error;
use super::credentials::Credentials;
use crate::model::Fields;

pub type Result<T> = std::result::Result<T, kube::Error>;

/// Each request in flight needs a connection of its own.
const IN_FLIGHT: usize = 16;

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    permits: Arc<Semaphore>,
}

/// An object to create, and the path of its collection.
pub struct Creation {
    pub collection: String,
    pub object: Value,
}

impl Api {
    /// Built from parts and not from a kubeconfig, so that no proxy setting applies.
    pub fn new(server: &str, credentials: &Credentials) -> std::result::Result<Self, Error> {
        let mut config = kube::Config::new(server.parse().map_err(Error::cannot("read its own address"))?);
        config.root_cert = Some(vec![credentials.authority_der.clone()]);
        config.auth_info.token = Some(credentials.token.clone().into());
        // The server names the field manager after this.
        config.headers.push((USER_AGENT, HeaderValue::from_static("sandbox-simulator")));
        config.default_retry = false;
        config.disable_compression = true;
        let client = kube::Client::try_from(config).map_err(Error::cannot("make its client"))?;
        Ok(Self { client, permits: Arc::new(Semaphore::new(IN_FLIGHT)) })
    }

    pub async fn is_ready(&self) -> bool {
        self.send(Method::GET, "/readyz", None).await.is_ok()
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        serde_json::from_str(&self.send(Method::GET, path, None).await?).map_err(kube::Error::SerdeError)
    }

    pub async fn find(&self, path: &str) -> Result<Option<Value>> {
        match self.get(path).await {
            Err(error) if code(&error) == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Succeeds too if the object is there already.
    pub async fn create(&self, collection: &str, object: &Value) -> Result<()> {
        match self.send(Method::POST, collection, Some(object)).await {
            Err(error) if code(&error) == Some(409) => Ok(()),
            other => other.map(drop),
        }
    }

    /// A custom resource's status is dropped at its creation, so it is written afterwards.
    pub async fn create_with_status(&self, collection: &str, object: &Value) -> Result<()> {
        self.create(collection, object).await?;
        if let Some(status) = object.get("status")
            && collection.starts_with("/apis/")
        {
            let path = format!("{collection}/{}/status", object.text("/metadata/name"));
            self.merge(&path, &json!({"status": status})).await?;
        }
        Ok(())
    }

    /// Creates objects at once, waiting for any namespace or kind that is not served yet.
    pub async fn create_all(&self, creations: Vec<Creation>) -> std::result::Result<(), Error> {
        let create = async |Creation { collection, object }| loop {
            match self.create_with_status(&collection, &object).await {
                Err(error) if matches!(code(&error), Some(404 | 429 | 500..)) => {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                other => return other.map_err(Error::cannot(format!("create an object in {collection}"))),
            }
        };
        try_join_all(creations.into_iter().map(create)).await.map(drop)
    }

    pub async fn merge(&self, path: &str, patch: &Value) -> Result<()> {
        self.send(Method::PATCH, path, Some(patch)).await.map(drop)
    }

    /// The UID keeps a late write off a successor of the same name.
    pub async fn set_status(&self, path: &str, object: &Value, status: Value) -> Result<()> {
        let patch = json!({"metadata": {"uid": object["metadata"]["uid"]}, "status": status});
        self.merge(&format!("{path}/status"), &patch).await
    }

    pub async fn delete_now(&self, path: &str, object: &Value) -> Result<()> {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": object["metadata"]["uid"]}});
        self.send(Method::DELETE, path, Some(&options)).await.map(drop)
    }

    /// Begins with an `Added` for each object that exists.
    pub async fn watch(&self, collection: &str) -> Result<impl Stream<Item = Result<WatchEvent<Value>>> + use<>> {
        let request = Request::get(format!("{collection}?watch=true&resourceVersion=0")).body(Vec::new());
        let events = self.client.request_events(request.map_err(kube::Error::HttpError)?).await?;
        Ok(events.boxed())
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<String> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type).body(body);
        let _permit = self.permits.acquire().await;
        self.client.request_text(request.map_err(kube::Error::HttpError)?).await
    }
}

fn code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}
