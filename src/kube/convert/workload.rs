//! Beta workloads, whose selectors were optional and whose rollouts had other defaults.

use serde_json::{Map, Value, json};

use super::rewrite::{EXTENSIONS, Outcome, default, lacks, map_at};
use crate::model::{Fields, KubeVersion};

/// How the server writes "no limit" for a revision count or a deadline.
const UNLIMITED: i32 = i32::MAX;

pub fn up(manifest: &mut Value, _: KubeVersion) -> Outcome {
    let (from, kind) = (manifest.text("/apiVersion").to_owned(), manifest.text("/kind").to_owned());
    if from == "apps/v1beta2" {
        return Ok(());
    }
    let labels = manifest.at("/spec/template/metadata/labels").clone();
    if manifest.at("/spec/selector").is_null() && labels.as_object().is_none_or(Map::is_empty) {
        return Err("it has no selector, and no pod labels to make one from".into());
    }
    let unlabelled = manifest.at("/metadata/labels").as_object().is_none_or(Map::is_empty);
    if unlabelled
        && labels.is_object()
        && let Some(metadata) = map_at(manifest, "/metadata")
    {
        metadata.insert("labels".into(), labels.clone());
    }
    let Some(spec) = map_at(manifest, "/spec") else { return Ok(()) };
    default(spec, "selector", json!({"matchLabels": labels}));
    // One was a request to the controller and the other its own counter.
    spec.remove("rollbackTo");
    spec.remove("templateGeneration");
    match kind.as_str() {
        "Deployment" if from == EXTENSIONS => extensions_deployment(spec),
        "Deployment" => {
            default(spec, "revisionHistoryLimit", 2);
        }
        "DaemonSet" | "StatefulSet" => {
            if let Some(strategy) = default(spec, "updateStrategy", json!({})).as_object_mut() {
                default(strategy, "type", "OnDelete");
            }
        }
        _ => {}
    }
    Ok(())
}

fn extensions_deployment(spec: &mut Map<String, Value>) {
    default(spec, "revisionHistoryLimit", UNLIMITED);
    default(spec, "progressDeadlineSeconds", UNLIMITED);
    let Some(strategy) = default(spec, "strategy", json!({})).as_object_mut() else { return };
    if default(strategy, "type", "RollingUpdate") == "RollingUpdate"
        && let Some(rolling) = default(strategy, "rollingUpdate", json!({})).as_object_mut()
    {
        default(rolling, "maxSurge", 1);
        default(rolling, "maxUnavailable", 1);
    }
}

pub fn cron_job_down(manifest: &mut Value, _: KubeVersion) -> Outcome {
    lacks(manifest, "/spec/timeZone")
}
