//! autoscaling/v2beta1 had flat metrics; later versions split each into `metric` and `target`.

use serde_json::{Map, Value, json};

use super::rewrite::{Outcome, items_at, map_at, rename, take};
use crate::model::KubeVersion;

/// The old field, then the type and field of the new target. An average wins over a value.
const TARGETS: [(&str, &str, &str); 4] = [
    ("targetValue", "Value", "value"),
    ("averageValue", "AverageValue", "averageValue"),
    ("targetAverageValue", "AverageValue", "averageValue"),
    ("targetAverageUtilization", "Utilization", "averageUtilization"),
];

pub fn up(manifest: &mut Value, _: KubeVersion) -> Outcome {
    for metric in items_at(manifest, "/spec/metrics") {
        if let Some(object) = map_at(metric, "/object") {
            rename(object, "target", "describedObject");
        }
        for source in ["/resource", "/containerResource", "/pods", "/object", "/external"] {
            map_at(metric, source).map(split);
        }
    }
    Ok(())
}

fn split(source: &mut Map<String, Value>) {
    for (old, kind, new) in TARGETS {
        if let Some(amount) = take(source, old) {
            source.insert("target".into(), json!({"type": kind, new: amount}));
        }
    }
    if let Some(name) = take(source, "metricName") {
        let metric = match take(source, "selector").or_else(|| take(source, "metricSelector")) {
            Some(selector) => json!({"name": name, "selector": selector}),
            None => json!({"name": name}),
        };
        source.insert("metric".into(), metric);
    }
}
