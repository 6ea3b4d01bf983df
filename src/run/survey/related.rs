//! Reads what tells about a Subscription or a MachineConfig, and what shares a namespace with an operator.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde_json::Value;

use crate::client::{ApiError, Listing};
use crate::kube::{olm, related};
use crate::model::{Key, Related, Resource, Snapshot};
use crate::run::Session;

/// For the objects that a plan looks at. It sends no request unless one is of those kinds.
pub async fn for_plan(session: &Session, wanted: &[&Key], snapshot: &Snapshot) -> Result<Related, ApiError> {
    let mut keys = BTreeSet::new();
    for key in wanted {
        keys.extend(snapshot.live.get(key).into_iter().flat_map(|live| related::of(key, live)));
        if key.group == olm::GROUP && [olm::SUBSCRIPTION, olm::OPERATOR_GROUP, olm::CSV].contains(&key.kind.as_str()) {
            keys.extend(
                [olm::SUBSCRIPTION, olm::OPERATOR_GROUP].map(|kind| Related::every(olm::GROUP, kind, &key.namespace)),
            );
        }
    }
    let served = |key: Key| Some((session.facts.apis.preferred(&key.group, &key.kind)?.clone(), key));
    read(session, keys.into_iter().filter_map(served).collect()).await
}

pub async fn read(session: &Session, keys: Vec<(Resource, Key)>) -> Result<Related, ApiError> {
    let found = try_join_all(keys.iter().map(|(resource, key)| read_one(session, resource, key))).await?;
    Ok(Related(keys.into_iter().map(|(_, key)| key).zip(found).collect()))
}

async fn read_one(session: &Session, resource: &Resource, key: &Key) -> Result<Result<Vec<Value>, String>, ApiError> {
    let found = if key.name.is_empty() {
        session.client.list(resource, Listing { namespace: &key.namespace, ..Listing::default() }, Some).await
    } else {
        session.client.get(resource, key).await.map(Vec::from_iter)
    };
    match found {
        Ok(objects) => Ok(Ok(objects)),
        Err(error) if error.is_forbidden() => Ok(Err(error.to_string())),
        Err(error) => Err(error),
    }
}
