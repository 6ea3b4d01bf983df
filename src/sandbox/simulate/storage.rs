//! Binds claims: to the volume that one names, else to a new one, whatever its class.

use std::time::Duration;

use serde_json::{Value, json};

use super::controller::{Next, RETRY};
use super::object::{beside, is_terminating, name, staged, text, uid};
use crate::sandbox::api::{Api, Result};

pub const VOLUMES: &str = "/api/v1/persistentvolumes";
const DRIVER: &str = "sandbox.fitout.dev";
/// How often a bound volume looks for its claim. Nothing waits on this unless the volume is being deleted.
const RECHECK: Duration = Duration::from_secs(10);

pub(super) async fn tend_claim(api: Api, claim: Value) -> Result<Next> {
    if claim["status"]["phase"] == "Bound" || is_terminating(&claim) || staged(&claim).is_some() {
        return Ok(Next::OnChange);
    }
    let path = beside(&claim, "persistentvolumeclaims", name(&claim));
    let Some(volume_name) = claim["spec"]["volumeName"].as_str() else {
        let volume = new_volume(&claim);
        api.create(VOLUMES, &volume).await?;
        api.merge(&path, &json!({"metadata": {"uid": uid(&claim)}, "spec": {"volumeName": name(&volume)}})).await?;
        return Ok(Next::OnChange);
    };
    let volume_path = format!("{VOLUMES}/{volume_name}");
    let volume = api.get(&volume_path).await?;
    match volume["spec"]["claimRef"]["uid"].as_str() {
        None => api.merge(&volume_path, &json!({"spec": {"claimRef": reference(&claim)}})).await?,
        Some(holder) if holder != uid(&claim) => return Ok(Next::After(RECHECK)),
        Some(_) => {}
    }
    let spec = &volume["spec"];
    let status = json!({"phase": "Bound", "accessModes": spec["accessModes"], "capacity": spec["capacity"]});
    api.set_status(&path, &claim, status).await?;
    Ok(Next::OnChange)
}

/// Keeps the phase true: a volume that says `Bound` cannot be deleted.
pub(super) async fn tend_volume(api: Api, volume: Value) -> Result<Next> {
    let path = format!("{VOLUMES}/{}", name(&volume));
    let holder = &volume["spec"]["claimRef"];
    let (phase, next) = if holder["uid"].is_null() {
        ("Available", Next::OnChange)
    } else if exists(&api, holder).await? {
        ("Bound", Next::After(if is_terminating(&volume) { RETRY } else { RECHECK }))
    } else {
        ("Released", Next::OnChange)
    };
    if volume["status"]["phase"] != phase {
        api.set_status(&path, &volume, json!({"phase": phase})).await?;
    } else if phase == "Released" && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete" {
        api.delete_now(&path, &volume).await?;
    }
    Ok(next)
}

async fn exists(api: &Api, claim: &Value) -> Result<bool> {
    let path =
        format!("/api/v1/namespaces/{}/persistentvolumeclaims/{}", text(&claim["namespace"]), text(&claim["name"]));
    Ok(api.find(&path).await?.is_some_and(|found| claim["uid"] == uid(&found)))
}

fn reference(claim: &Value) -> Value {
    json!({"namespace": claim["metadata"]["namespace"], "name": name(claim), "uid": uid(claim)})
}

fn new_volume(claim: &Value) -> Value {
    let spec = &claim["spec"];
    json!({
        "metadata": {"name": format!("pvc-{}", uid(claim))},
        "spec": {
            "claimRef": reference(claim),
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "accessModes": spec["accessModes"],
            "storageClassName": spec["storageClassName"],
            "volumeMode": spec["volumeMode"],
            "persistentVolumeReclaimPolicy": "Delete",
            "csi": {"driver": DRIVER, "volumeHandle": uid(claim)},
        },
    })
}
