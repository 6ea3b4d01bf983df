//! Finds the objects that a [`Lookup`] asks for.

use serde_json::Value;

use super::api::Listing;
use super::{ApiError, Client};
use crate::model::{Key, Lookup, Resource};

impl Client {
    pub async fn look_up(&self, resource: &Resource, lookup: &Lookup) -> Result<Vec<Value>, ApiError> {
        if lookup.is_list() {
            let listing = Listing { namespace: &lookup.key.namespace, labels: &lookup.selector, ..Listing::default() };
            return self.list(resource, listing, Some).await;
        }
        Ok(self.get(resource, &named(lookup, resource)).await?.into_iter().collect())
    }
}

/// The key of the one object that a lookup names. It may have been made before the scope of its kind was known.
pub fn named(lookup: &Lookup, resource: &Resource) -> Key {
    let namespace = match lookup.key.namespace.as_str() {
        _ if !resource.namespaced => "",
        "" => "default",
        namespace => namespace,
    };
    Key { namespace: namespace.to_owned(), ..lookup.key.clone() }
}
