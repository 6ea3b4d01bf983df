//! Reads and writes the Secrets that hold an installation's record.
//!
//! One head names immutable chunks. Reading takes no lock: a chunk that is missing is damage only if the head still
//! names it, since a run that commits meanwhile collects the old ones. [`Journal`](super::Journal) orders the writes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::try_join_all;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::format::{Head, StoredLedger, unpack};
use super::version::FORMAT;
use crate::client::{ApiError, Client, Listing};
use crate::model::{CORE, Fields, Installation, Key, RECORD_OF, Record, Resource, Target};
use crate::policy::deletion;

const EPOCH: &str = "fitout.dev/epoch";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot reach the record: {0}")]
    Api(#[from] ApiError),
    #[error("the record in {head} has format {found}, and this fitout reads only up to {FORMAT}")]
    TooNew { head: Key, found: u64 },
    #[error("the record in {head} is damaged: {cause}")]
    Damaged { head: Key, cause: String },
    #[error("cannot encode the record: {0}")]
    Encoding(#[from] std::io::Error),
}

impl StoreError {
    pub fn help(&self) -> Option<String> {
        match self {
            Self::TooNew { .. } => Some("use the newer fitout that wrote it; nothing was changed".into()),
            Self::Damaged { head, .. } => Some(format!(
                "nothing was changed. Restore its Secrets from a backup; or give up its history with `kubectl -n {} delete secret {}`, \
                 and `fitout install` takes the declared objects back in place",
                head.namespace, head.name
            )),
            Self::Api(error) if error.is_premature() && !error.is_webhook_down() => {
                Some("the record's namespace is being set up or deleted; run again once that is over".into())
            }
            Self::Api(error) if error.is_forbidden() => Some(
                "let the account get, list, create, update and delete Secrets in the record's namespace, or choose another \
                 with --record-namespace; the next run then lists whatever else it lacks".into(),
            ),
            Self::Api(error) if error.is_webhook_down() => {
                Some("repair that webhook, or exempt the record's namespace from it".into())
            }
            Self::Api(error) => error.help().map(String::from),
            Self::Encoding(_) => None,
        }
    }
}

#[derive(Clone)]
pub struct Store {
    pub(super) client: Client,
    pub(super) installation: Installation,
}

/// A head as it was read or written.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Version {
    pub head: Head,
    /// None if there is no head.
    pub resource_version: Option<String>,
}

#[derive(Debug, Default)]
pub struct Stored {
    pub record: Record,
    pub(super) version: Version,
}

impl Stored {
    pub fn exists(&self) -> bool {
        self.version.resource_version.is_some()
    }

    /// The run that last wrote the record; empty if there is none.
    pub fn writer(&self) -> &str {
        &self.version.head.writer
    }

    /// Who holds the lock, or held it when they were killed.
    pub fn lock_holder(&self) -> Option<String> {
        let lock = self.version.head.lock.as_ref()?;
        Some(format!("{} since {}", lock.holder, lock.since.strftime("%F %T UTC")))
    }
}

pub(super) fn secrets() -> Resource {
    Resource::new("v1", "Secret", "secrets", true)
}

impl Store {
    pub fn new(client: &Client, installation: &Installation) -> Self {
        Self { client: client.clone(), installation: installation.clone() }
    }

    pub(super) fn key(&self, name: &str) -> Key {
        Key::new(CORE, "Secret", &self.installation.record_namespace, name)
    }

    pub(super) fn head_key(&self) -> Key {
        self.key(&format!("fitout.{}", self.installation.name))
    }

    fn damaged(&self, cause: impl Into<String>) -> StoreError {
        StoreError::Damaged { head: self.head_key(), cause: cause.into() }
    }

    pub async fn load(&self) -> Result<Stored, StoreError> {
        let mut version = self.read_head().await?;
        loop {
            match self.read_record(&version.head).await {
                Ok(record) => return Ok(Stored { record, version }),
                Err(damage @ StoreError::Damaged { .. }) => {
                    // Another run may have committed meanwhile, and collected the chunks.
                    let newer = self.read_head().await?;
                    if newer.head.chunks().eq(version.head.chunks()) {
                        return Err(damage);
                    }
                    version = newer;
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub(super) async fn read_head(&self) -> Result<Version, StoreError> {
        let Some(secret) = self.client.get(&secrets(), &self.head_key()).await? else { return Ok(Version::default()) };
        let bytes = BASE64_STANDARD.decode(secret.text("/data/head")).unwrap_or_default();
        let head: Value = serde_json::from_slice(&bytes).map_err(|_| self.damaged("its head is not JSON"))?;
        if let Some(found) = head["format"].as_u64().filter(|found| *found > FORMAT) {
            return Err(StoreError::TooNew { head: self.head_key(), found });
        }
        let head: Head = serde_json::from_value(head).map_err(|error| self.damaged(format!("its head: {error}")))?;
        // Such a head would read as one that owns nothing.
        let lacks_chunks = head.revisions.iter().any(|revision| revision.chunks.is_empty())
            || head.ledger.is_empty() != head.revisions.is_empty();
        if lacks_chunks {
            return Err(self.damaged("its head does not name all of its chunks"));
        }
        if head.installation != self.installation.id {
            return Err(self.damaged(format!("it is that of the installation {}", head.installation)));
        }
        Ok(Version { head, resource_version: Some(secret.resource_version().to_owned()) })
    }

    async fn read_record(&self, head: &Head) -> Result<Record, StoreError> {
        let newest = head.revisions.last().map_or(&[][..], |revision| &revision.chunks);
        let (current, ledger) = tokio::try_join!(self.read::<Target>(newest), self.read::<StoredLedger>(&head.ledger))?;
        let ledger =
            ledger.open(&current).ok_or_else(|| self.damaged("its ledger does not fit its newest revision"))?;
        Ok(Record { revisions: head.revisions.iter().map(|revision| revision.info.clone()).collect(), current, ledger })
    }

    /// None if there is no such revision.
    pub async fn revision(&self, stored: &Stored, number: u64) -> Result<Option<Target>, StoreError> {
        match stored.version.head.revisions.iter().find(|revision| revision.info.revision == number) {
            Some(revision) => self.read(&revision.chunks).await.map(Some),
            None => Ok(None),
        }
    }

    async fn read<T: DeserializeOwned + Default>(&self, chunks: &[String]) -> Result<T, StoreError> {
        let Some(first) = chunks.first() else { return Ok(T::default()) };
        let parts = try_join_all(chunks.iter().map(|name| self.read_chunk(name))).await?;
        tokio::task::block_in_place(|| unpack(&parts.concat()))
            .map_err(|cause| self.damaged(format!("{first}: {cause}")))
    }

    async fn read_chunk(&self, name: &str) -> Result<Vec<u8>, StoreError> {
        let secret = self.client.get(&secrets(), &self.key(name)).await?;
        let secret = secret.ok_or_else(|| self.damaged(format!("the Secret {name} is missing")))?;
        Ok(BASE64_STANDARD.decode(secret.text("/data/chunk")).unwrap_or_default())
    }

    pub(super) fn secret(&self, name: &str, field: &str, bytes: &[u8]) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Secret", "type": "fitout.dev/record",
            "metadata": {"name": name, "labels": {RECORD_OF: self.installation.id}},
            "data": {field: BASE64_STANDARD.encode(bytes)},
        })
    }

    pub(super) async fn write_chunk(&self, name: &str, epoch: u64, bytes: &[u8]) -> Result<(), ApiError> {
        let mut secret = self.secret(name, "chunk", bytes);
        json_patch::merge(&mut secret, &json!({"immutable": true, "metadata": {"labels": {EPOCH: epoch.to_string()}}}));
        match self.client.create(&secrets(), &self.installation.record_namespace, &secret, false).await {
            // The name is this run's alone, so that was our own request, whose reply was lost.
            Err(error) if error.is_name_taken() => Ok(()),
            result => result.map(drop),
        }
    }

    pub async fn create_namespace(&self) -> Result<(), StoreError> {
        let namespaces = Resource::new("v1", "Namespace", "namespaces", false);
        let name = &self.installation.record_namespace;
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        match self.client.create(&namespaces, "", &namespace, false).await {
            Err(error) if !error.is_name_taken() => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Asks the server whether it would take a Secret of the record.
    pub async fn try_write(&self) -> Result<(), ApiError> {
        let secret = self.secret(&format!("{}.trial", self.head_key().name), "chunk", b"");
        self.client.create(&secrets(), &self.installation.record_namespace, &secret, true).await.map(drop)
    }

    /// The metadata of every chunk, referenced or not.
    pub(super) async fn list_chunks(&self) -> Result<Vec<Value>, ApiError> {
        let labels = format!("{RECORD_OF}={}", self.installation.id);
        let listing = Listing {
            namespace: &self.installation.record_namespace,
            labels: &labels,
            metadata_only: true,
            cached: false,
        };
        self.client.list(&secrets(), listing, |secret| secret.label(EPOCH).is_some().then_some(secret)).await
    }

    /// Whether a run that was killed before it wrote a head has left chunks.
    pub async fn has_litter(&self) -> Result<bool, ApiError> {
        Ok(!self.list_chunks().await?.is_empty())
    }

    /// Deletes a Secret of the record, if it is still as `secret` shows it.
    pub(super) async fn delete(&self, secret: &Value) -> Result<(), ApiError> {
        let key = self.key(secret.text("/metadata/name"));
        let Some(clearance) = deletion::judge_record(&self.installation, &key, secret) else { return Ok(()) };
        match self.client.delete(&secrets(), &clearance).await {
            // Someone has touched it. The next run that writes collects it.
            Err(error) if error.is_conflict() => Ok(()),
            result => result.map(drop),
        }
    }
}
