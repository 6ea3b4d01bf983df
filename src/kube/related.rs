//! The kinds whose readiness is written in other objects: a Subscription's in its CSV, a MachineConfig's in its pools.
//!
//! [`of`] says what to read and [`judge`] what it means, so the snapshot and a running wait go by the same rule.

use serde_json::Value;

use super::olm::{self, Operator};
use super::openshift::{self, MACHINE_CONFIG};
use super::readiness::{self, Verdict};
use crate::model::{Key, Related, Until, Wait};

fn is_machine_config(key: &Key) -> bool {
    key.is(MACHINE_CONFIG, "MachineConfig")
}

fn pools() -> Key {
    Related::every(MACHINE_CONFIG, "MachineConfigPool", "")
}

pub fn applies(wait: &Wait) -> bool {
    wait.until == Until::Ready && (olm::is_subscription(&wait.key) || is_machine_config(&wait.key))
}

/// What to read beside `live`.
pub fn of(key: &Key, live: &Value) -> Vec<Key> {
    if olm::is_subscription(key) {
        let mut keys: Vec<Key> =
            [olm::installed_csv(live), olm::current_csv(live), olm::install_plan(live)].into_iter().flatten().collect();
        keys.dedup();
        keys
    } else if is_machine_config(key) {
        vec![pools()]
    } else {
        Vec::new()
    }
}

/// Why there can be no verdict.
pub fn unreadable(key: &Key, live: &Value, related: &Related) -> Option<String> {
    of(key, live)
        .iter()
        .find_map(|other| Some(format!("its {} cannot be read: {}", other.kind, related.unreadable(other)?)))
}

pub fn operator<'a>(subscription: &'a Value, related: &'a Related) -> Operator<'a> {
    let read = |key: Option<Key>| related.get(&key?).first();
    Operator { subscription, csv: read(olm::installed_csv(subscription)), plan: read(olm::install_plan(subscription)) }
}

pub fn judge(wait: &Wait, live: &Value, related: &Related) -> Verdict {
    let key = &wait.key;
    if let failed @ Verdict::Failed(_) = readiness::judge_wait(wait, live) {
        failed
    } else if let Some(cause) = unreadable(key, live, related) {
        Verdict::Waiting(cause)
    } else if olm::is_subscription(key) {
        operator(live, related).verdict()
    } else {
        openshift::machine_config(live, related.get(&pools()))
    }
}
