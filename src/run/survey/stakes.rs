//! Reads what would be lost with the objects that a plan may delete.

use super::census;
use crate::client::ApiError;
use crate::kube::known_apis;
use crate::model::{Key, Object, RECREATE, Record, Snapshot, Stakes};
use crate::plan::{Goal, stale_objects};
use crate::policy::data;
use crate::run::Session;

pub async fn read(
    session: &Session,
    record: &Record,
    goal: &Goal,
    snapshot: &Snapshot,
    may_delete: bool,
) -> Result<Stakes, ApiError> {
    let stale = if may_delete { stale_objects(goal, &record.ledger) } else { Vec::new() };
    let stale: Vec<_> =
        stale.into_iter().filter_map(|(key, _)| Some((key, snapshot.live.get(key)?.as_ref()))).collect();
    let containers: Vec<_> = stale.iter().copied().filter(|(key, _)| data::is_container(key)).collect();
    let is_settled = |object: &Object| {
        let receipt = record.ledger.objects.get(&object.key()).filter(|receipt| receipt.attempts.is_empty());
        receipt.and_then(|receipt| receipt.applied.as_ref()).is_some_and(|applied| applied.object == *object)
    };
    let replaceable: Vec<Key> = goal
        .components()
        .flat_map(|component| component.objects())
        .filter(|object| (object.marked(RECREATE) || object.hook.is_some()) && !is_settled(object))
        .map(Object::key)
        .collect();
    // A custom resource of the whole cluster can own claims in any namespace.
    let may_own_claims = |key: &&Key| !key.namespace.is_empty() || !known_apis::is_built_in(&key.group);
    let owners = stale.iter().map(|(key, _)| *key).chain(&replaceable).filter(may_own_claims);
    let beside_claims = owners.map(|key| key.namespace.as_str()).collect();
    let (contents, ownable) =
        tokio::try_join!(census::contents(session, &containers), census::ownable(session, &beside_claims))?;
    Ok(Stakes { contents, ownable })
}
