//! Reads and writes the ConfigMap that holds an installation's [`Attestation`]. It lies beside the record's head and
//! has its name, and is written only under the record's lock.

use serde_json::{Value, json};

use super::store::Store;
use crate::client::{ApiError, Client};
use crate::model::{Attestation, CORE, Fields, Key, RECORD_OF, Resource};
use crate::policy::deletion;

const FIELD: &str = "attestation";

fn config_maps() -> Resource {
    Resource::new("v1", "ConfigMap", "configmaps", true)
}

impl Store {
    pub fn attestation_key(&self) -> Key {
        let head = self.head_key();
        Key::new(CORE, "ConfigMap", &head.namespace, &head.name)
    }

    /// One that cannot be understood attests to nothing, and the next run of the fleet replaces it.
    pub async fn attestation(&self) -> Result<Option<Attestation>, ApiError> {
        let stored = self.client.get(&config_maps(), &self.attestation_key()).await?;
        Ok(stored.map(|stored| serde_json::from_str(stored["data"].text(&format!("/{FIELD}"))).unwrap_or_default()))
    }

    /// `leased` is the client of the lock's holder.
    pub async fn attest(&self, leased: &Client, attestation: &Attestation) -> Result<(), ApiError> {
        let key = self.attestation_key();
        let config_map: Value = json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": key.name, "labels": {RECORD_OF: self.installation.id}},
            "data": {FIELD: json!(attestation).to_string()},
        });
        match leased.replace(&config_maps(), &key, &config_map).await {
            Err(error) if error.is_not_found() => {}
            result => return result.map(drop),
        }
        match leased.create(&config_maps(), &key.namespace, &config_map, false).await {
            // That was our own request, whose reply was lost.
            Err(error) if error.is_name_taken() => Ok(()),
            result => result.map(drop),
        }
    }

    pub async fn remove_attestation(&self, leased: &Client) -> Result<(), ApiError> {
        let key = self.attestation_key();
        if let Some(live) = leased.get(&config_maps(), &key).await?
            && let Some(clearance) = deletion::judge_record(&self.installation, &key, &live)
        {
            leased.delete(&config_maps(), &clearance).await?;
        }
        Ok(())
    }
}
