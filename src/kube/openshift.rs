//! When OpenShift 4's own kinds are ready.
//!
//! A degraded operator or pool is waited for and not failed, since both are often so for a while during a change.

use serde_json::Value;

use super::conditions::{self, describe, if_true, is_behind};
use super::verdict::Verdict::{self, Failed, Ready, Waiting};
use super::workload;
use crate::model::Fields;

pub const CONFIG: &str = "config.openshift.io";
pub const MACHINE_CONFIG: &str = "machineconfiguration.openshift.io";

/// Available, with none of the `troubles`.
fn settled(live: &Value, troubles: [&str; 2]) -> Verdict {
    if let Some(trouble) = troubles.into_iter().find_map(|name| if_true(live, name)) {
        return Waiting(describe(trouble));
    }
    match conditions::find(live, "Available") {
        Some(available) if available["status"] == "True" => Ready,
        Some(available) => Waiting(describe(available)),
        None => Waiting("no Available condition yet".into()),
    }
}

pub fn cluster_operator(live: &Value) -> Verdict {
    settled(live, ["Degraded", "Progressing"])
}

pub fn cluster_version(live: &Value) -> Verdict {
    let (wanted, newest) = (live.text("/spec/desiredUpdate/version"), live.at("/status/history/0"));
    let has_arrived = wanted.is_empty() || (newest["version"] == wanted && newest["state"] == "Completed");
    match settled(live, ["Failing", "Progressing"]) {
        Ready if !has_arrived => {
            let refusal = conditions::find(live, "ReleaseAccepted").filter(|accepted| accepted["status"] == "False");
            Waiting(refusal.map_or_else(|| format!("the update to {wanted} has not begun"), describe))
        }
        verdict => verdict,
    }
}

pub fn machine_config_pool(live: &Value) -> Verdict {
    if let Some(degraded) =
        ["RenderDegraded", "NodeDegraded", "Degraded"].into_iter().find_map(|name| if_true(live, name))
    {
        return Waiting(describe(degraded));
    }
    let wanted = live.text("/spec/configuration/name");
    if wanted.is_empty() || is_behind(live, live.at("/status")) {
        return Waiting("its controller has not seen the change yet".into());
    }
    let count = |field: &str| live["status"][field].as_i64().unwrap_or(0);
    let is_updated = live.text("/status/configuration/name") == wanted && if_true(live, "Updated").is_some();
    // A paused pool is someone's decision, and will not move.
    if is_updated || live["spec"]["paused"] == true {
        return Ready;
    }
    Waiting(format!("{} of {} machines updated", count("updatedMachineCount"), count("machineCount")))
}

/// A MachineConfig has no status. It is ready when every pool that selects it has rolled it out.
pub fn machine_config(live: &Value, pools: &[Value]) -> Verdict {
    for pool in pools {
        let (name, selector) = (pool.text("/metadata/name"), pool.at("/spec/machineConfigSelector"));
        if !selector.is_object() || !workload::selects(selector, live.at("/metadata/labels")) {
            continue;
        }
        if let Some(unrendered) = if_true(pool, "RenderDegraded") {
            return Failed(format!("pool {name}: {}", describe(unrendered)));
        }
        let sources = pool.items("/spec/configuration/source");
        if !sources.iter().any(|source| source["name"] == live["metadata"]["name"]) {
            return Waiting(format!("pool {name} has not taken it up yet"));
        }
        if let Waiting(reason) = machine_config_pool(pool) {
            return Waiting(format!("pool {name}: {reason}"));
        }
    }
    Ready
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn holding(names: &[&str]) -> Value {
        names.iter().map(|name| json!({"type": name, "status": "True"})).collect()
    }

    fn waiting(reason: &str) -> Verdict {
        Waiting(reason.into())
    }

    #[test]
    fn an_operator_is_ready_when_it_is_available_and_at_rest() {
        for (names, expected) in [
            (&["Available"][..], Ready),
            (&[], waiting("no Available condition yet")),
            (&["Available", "Degraded"], waiting("Degraded is True")),
            (&["Available", "Progressing"], waiting("Progressing is True")),
        ] {
            assert_eq!(cluster_operator(&json!({"status": {"conditions": holding(names)}})), expected);
        }
    }

    #[test]
    fn a_cluster_is_ready_at_the_version_that_was_asked_for() {
        for (wanted, names, expected) in [
            ("", &["Available"][..], Ready),
            ("4.21.0", &["Available"], Ready),
            ("4.21.1", &["Available"], waiting("the update to 4.21.1 has not begun")),
            ("4.21.0", &["Available", "Failing"], waiting("Failing is True")),
        ] {
            let status =
                json!({"conditions": holding(names), "history": [{"version": "4.21.0", "state": "Completed"}]});
            assert_eq!(
                cluster_version(&json!({"spec": {"desiredUpdate": {"version": wanted}}, "status": status})),
                expected
            );
        }
    }

    #[test]
    fn a_machine_config_follows_the_pools_that_select_it() {
        let config = json!({"metadata": {"name": "chrony", "labels": {"role": "worker"}}});
        let behind = json!({"configuration": {"name": "old"}, "updatedMachineCount": 1});
        for (change, expected) in [
            (json!({}), Ready),
            (json!({"status": behind}), waiting("pool w: 1 of 3 machines updated")),
            (json!({"status": behind, "spec": {"paused": true}}), Ready),
            (json!({"status": behind, "spec": {"machineConfigSelector": {"matchLabels": {"role": "master"}}}}), Ready),
            (json!({"spec": {"configuration": {"source": []}}}), waiting("pool w has not taken it up yet")),
            (json!({"metadata": {"generation": 3}}), waiting("pool w: its controller has not seen the change yet")),
            (json!({"status": {"conditions": holding(&["NodeDegraded"])}}), waiting("pool w: NodeDegraded is True")),
            (
                json!({"status": {"conditions": holding(&["RenderDegraded"])}}),
                Failed("pool w: RenderDegraded is True".into()),
            ),
        ] {
            let mut pool = json!({
                "metadata": {"name": "w", "generation": 2},
                "spec": {
                    "machineConfigSelector": {"matchLabels": {"role": "worker"}},
                    "configuration": {"name": "new", "source": [{"name": "chrony"}]},
                },
                "status": {
                    "observedGeneration": 2, "configuration": {"name": "new"}, "machineCount": 3, "conditions": holding(&["Updated"]),
                },
            });
            json_patch::merge(&mut pool, &change);
            assert_eq!(machine_config(&config, &[pool]), expected, "{change}");
        }
    }
}
