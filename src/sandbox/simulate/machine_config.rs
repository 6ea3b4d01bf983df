//! A stand-in for the machine config operator: each pool renders the MachineConfigs that it selects, and its one
//! machine takes them at once.

use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::controller::{RETRY, follow};
use super::object::{Trouble, name, staged};
use crate::kube::workload;
use crate::model::{Fields, digest};
use crate::sandbox::api::{Api, Result};

const CONFIGS: &str = "/apis/machineconfiguration.openshift.io/v1/machineconfigs";
const POOLS: &str = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools";

pub(super) async fn run(api: Api) {
    let changed = Notify::new();
    tokio::join!(
        follow(&api, CONFIGS, |_| changed.notify_one()),
        follow(&api, POOLS, |_| changed.notify_one()),
        keep_tending(&api, &changed),
    );
}

async fn keep_tending(api: &Api, changed: &Notify) {
    loop {
        changed.notified().await;
        while tend_pools(api).await.is_err() {
            sleep(RETRY).await;
        }
    }
}

async fn tend_pools(api: &Api) -> Result<()> {
    let (configs, pools) = tokio::try_join!(api.get(CONFIGS), api.get(POOLS))?;
    for pool in pools.items("/items") {
        let selector = pool.at("/spec/machineConfigSelector");
        let is_selected =
            |config: &&Value| selector.is_object() && workload::selects(selector, config.at("/metadata/labels"));
        let selected: Vec<&Value> = configs.items("/items").iter().filter(is_selected).collect();
        tend_pool(api, pool, &selected).await?;
    }
    Ok(())
}

async fn tend_pool(api: &Api, pool: &Value, configs: &[&Value]) -> Result<()> {
    let path = format!("{POOLS}/{}", name(pool));
    let trouble = configs.iter().find_map(|config| staged(config));
    let contents: Vec<_> = configs.iter().map(|config| (name(config), &config["spec"])).collect();
    let sources: Value = configs.iter().map(|config| json!({"kind": "MachineConfig", "name": name(config)})).collect();
    let rendered = json!({"name": format!("rendered-{}-{}", name(pool), &digest(&contents)[..8]), "source": sources});
    if trouble != Some(Trouble::Fail) && *pool.at("/spec/configuration") != rendered {
        return api.merge(&path, &json!({"spec": {"configuration": rendered}})).await;
    }
    let is_held = trouble.is_some() || pool["spec"]["paused"] == true;
    let current = if is_held { pool.at("/status/configuration") } else { &rendered };
    let is_updated = current == pool.at("/spec/configuration");
    let condition = |kind: &str, holds: bool| json!({"type": kind, "status": if holds { "True" } else { "False" }});
    let mut unrendered = condition("RenderDegraded", trouble == Some(Trouble::Fail));
    if trouble == Some(Trouble::Fail) {
        unrendered["message"] =
            format!("Failed to render configuration for pool {}: staged to fail", name(pool)).into();
    }
    let status = json!({
        "observedGeneration": pool["metadata"]["generation"],
        "configuration": current,
        "machineCount": 1,
        "updatedMachineCount": u8::from(is_updated),
        "readyMachineCount": u8::from(is_updated),
        "conditions": [condition("Updated", is_updated), condition("Updating", !is_updated), unrendered],
    });
    api.set_status(&path, pool, status).await
}
