//! Finds the workloads whose replicas an autoscaler sets.
//!
//! Autoscalers are read only where it matters: for a workload whose replicas are not those of its manifest, or are
//! not in it and could be reset by a write. Besides the HPA there are KEDA's ScaledObject and others, which are known
//! by their kind's name and share the HPA's `scaleTargetRef`.

use std::collections::{BTreeSet, HashSet};

use futures::future::try_join_all;
use serde_json::Value;

use super::read;
use crate::client::{ApiError, Listing};
use crate::model::{Fields, Key, Object, Record, Resource, Snapshot};
use crate::plan::Goal;
use crate::policy::drift::REPLICAS;
use crate::run::Session;

pub async fn targets(
    session: &Session,
    record: &Record,
    goal: &Goal,
    snapshot: &Snapshot,
) -> Result<HashSet<Key>, ApiError> {
    let objects = goal.components().flat_map(|component| component.objects());
    let at_risk: Vec<Key> = objects.filter(|object| is_at_risk(object, record, snapshot)).map(Object::key).collect();
    if at_risk.is_empty() {
        return Ok(HashSet::new());
    }
    let apis = &session.facts.apis;
    let is_listed = |resource: &&Resource| {
        is_autoscaler(&resource.kind)
            && resource.namespaced
            && apis.preferred(&resource.group, &resource.kind) == Some(resource)
    };
    let namespaces: BTreeSet<&str> = at_risk.iter().map(|key| key.namespace.as_str()).collect();
    let list = |resource| read::within(session, resource, &namespaces, Listing::default());
    let lists = try_join_all(apis.resources.iter().filter(is_listed).map(list)).await?;

    let live = lists.iter().flat_map(|listed| &listed.items);
    let declared = goal.target.objects().map(|object| object.manifest.as_ref());
    let targeted: HashSet<_> = live.chain(declared).filter_map(target).collect();
    Ok(at_risk.iter().filter(|key| targeted.contains(&(&key.namespace, &key.kind, &key.name))).cloned().collect())
}

fn is_at_risk(object: &Object, record: &Record, snapshot: &Snapshot) -> bool {
    let key = object.key();
    let Some(live) = snapshot.live.get(&key).and_then(|live| live.number(REPLICAS)) else { return false };
    match object.manifest.number(REPLICAS) {
        Some(wanted) => wanted != live,
        None => record.ledger.objects.get(&key).is_none_or(|receipt| receipt.confirmed_as(object).is_none()),
    }
}

fn is_autoscaler(kind: &str) -> bool {
    let scales_replicas = kind.to_lowercase().ends_with("scaler") || kind == "ScaledObject";
    scales_replicas && kind != "VerticalPodAutoscaler"
}

/// The namespace, kind and name of what an autoscaler scales.
fn target(autoscaler: &Value) -> Option<(&str, &str, &str)> {
    let reference = autoscaler.at("/spec/scaleTargetRef");
    // KEDA's default: https://keda.sh/docs/latest/reference/scaledobject-spec/#scaletargetref
    let kind = reference["kind"].as_str().unwrap_or("Deployment");
    Some((autoscaler.text("/metadata/namespace"), kind, reference["name"].as_str()?))
}
