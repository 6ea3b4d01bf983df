//! The `status.conditions` of any object.

use serde_json::Value;

use crate::model::Fields;

/// Conditions that are bad news when they are true. Most others are bad news when they are not.
const BAD_WHEN_TRUE: [&str; 5] = ["Stalled", "Failed", "Error", "Degraded", "Reconciling"];
const BAD_UNLESS_TRUE: [&str; 5] = ["Synced", "Ready", "Available", "Reconciled", "Healthy"];

pub fn find<'a>(live: &'a Value, name: &str) -> Option<&'a Value> {
    live.items("/status/conditions").iter().find(|condition| condition.text("/type").eq_ignore_ascii_case(name))
}

pub fn if_true<'a>(live: &'a Value, name: &str) -> Option<&'a Value> {
    find(live, name).filter(|condition| condition["status"] == "True")
}

/// Whether a status, or one condition, is of an earlier generation of the object. Some controllers write a
/// hash as `observedGeneration`; only a number can be compared.
pub fn is_behind(live: &Value, status: &Value) -> bool {
    match (status.number("/observedGeneration"), live.number("/metadata/generation")) {
        (Some(observed), Some(generation)) => observed < generation,
        _ => false,
    }
}

/// A reason and its message, whichever are there. A container's state has them too.
pub fn reason_and_message(state: &Value) -> String {
    let parts = [state.text("/reason"), state.text("/message").trim()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

pub fn describe(condition: &Value) -> String {
    let state = format!("{} is {}", condition.text("/type"), condition.text("/status"));
    let why = reason_and_message(condition);
    if why.is_empty() { state } else { format!("{state}: {why}") }
}

/// The current condition that best says what is amiss: one of the usual types, else any that is false and says why.
pub fn complaint(live: &Value) -> Option<&Value> {
    let raised = BAD_WHEN_TRUE.iter().filter_map(|name| if_true(live, name));
    let lacking =
        BAD_UNLESS_TRUE.iter().filter_map(|name| find(live, name)).filter(|condition| condition["status"] != "True");
    let others = live.items("/status/conditions").iter().filter(|condition| {
        let kind = condition.text("/type");
        let is_good_when_false = BAD_WHEN_TRUE.contains(&kind) || ["Progressing", "Paused"].contains(&kind);
        condition["status"] == "False" && !is_good_when_false && !condition.text("/message").is_empty()
    });
    raised.chain(lacking).chain(others).find(|condition| !is_behind(live, condition))
}
