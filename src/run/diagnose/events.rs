//! Which Events say something about an object as it is now.

use jiff::Timestamp;
use serde_json::Value;

use super::evidence::{Evidence, Query, Reasoned};
use crate::model::{CORE, Fields, Key};

/// The newest first. Left out are those of an earlier object with its name, and those from before its spec
/// last changed, which are of an earlier rollout.
pub fn about<'a>(evidence: &'a Evidence, key: &Key, live: &Value) -> Reasoned<Vec<&'a Value>> {
    // The scheduler and others write to a pod's spec without making it a new pod.
    let since = if key.is(CORE, "Pod") { None } else { spec_changed_at(live) };
    let is_current = |event: &&Value| {
        let uid = event.text("/involvedObject/uid");
        let is_same_object = if uid.is_empty() {
            last_seen(event) >= time(live, "/metadata/creationTimestamp")
        } else {
            uid == live.uid()
        };
        is_same_object && last_seen(event) >= since
    };
    let mut events: Vec<_> = evidence.list(Query::Events(key.clone()))?.iter().filter(is_current).collect();
    // Times are in whole seconds; within one, the order of the writes decides.
    events.sort_by_key(|event| std::cmp::Reverse((last_seen(event), event.resource_version().parse::<u128>().ok())));
    Ok(events)
}

pub fn is_warning(event: &Value) -> bool {
    event["type"] == "Warning"
}

/// The two Event APIs each have their own fields for it.
pub fn last_seen(event: &Value) -> Option<Timestamp> {
    let fields = ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"];
    fields.into_iter().find_map(|pointer| time(event, pointer))
}

pub fn count(event: &Value) -> i64 {
    event.number("/series/count").or(event.number("/count")).unwrap_or(1)
}

pub fn time(object: &Value, pointer: &str) -> Option<Timestamp> {
    object.text(pointer).parse().ok()
}

fn spec_changed_at(live: &Value) -> Option<Timestamp> {
    let managers = live.items("/metadata/managedFields").iter();
    managers.filter(|entry| entry.at("/fieldsV1/f:spec").is_object()).filter_map(|entry| time(entry, "/time")).max()
}
