//! Disruption budgets and admission webhooks: the same fields, read differently by each version.

use serde_json::{Value, json};

use super::rewrite::{Outcome, default, items_at, lacks, map_at};
use crate::model::{Fields, KubeVersion};

/// No pod has this label. The API server uses it for the same purpose.
const NO_SUCH_LABEL: &str = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match";

/// An empty selector matches no pod in v1beta1, and every pod in v1.
pub fn budget_up(manifest: &mut Value, _: KubeVersion) -> Outcome {
    spell_out_empty_selector(manifest, "Exists");
    Ok(())
}

pub fn budget_down(manifest: &mut Value, _: KubeVersion) -> Outcome {
    spell_out_empty_selector(manifest, "DoesNotExist");
    lacks(manifest, "/spec/unhealthyPodEvictionPolicy")
}

fn spell_out_empty_selector(manifest: &mut Value, operator: &str) {
    let empty = manifest.items("/spec/selector/matchExpressions").is_empty()
        && manifest.at("/spec/selector/matchLabels").as_object().is_none_or(|labels| labels.is_empty());
    if empty && let Some(selector) = map_at(manifest, "/spec/selector") {
        selector.insert("matchExpressions".into(), json!([{"key": NO_SUCH_LABEL, "operator": operator}]));
    }
}

pub fn webhooks_up(manifest: &mut Value, _: KubeVersion) -> Outcome {
    for webhook in items_at(manifest, "/webhooks") {
        if !matches!(webhook.text("/sideEffects"), "None" | "NoneOnDryRun") {
            return Err(format!(
                "webhook {} must declare `sideEffects: None` or `NoneOnDryRun`",
                webhook.text("/name")
            ));
        }
        let Some(webhook) = webhook.as_object_mut() else { continue };
        default(webhook, "failurePolicy", "Ignore");
        default(webhook, "matchPolicy", "Exact");
        default(webhook, "timeoutSeconds", 30);
        default(webhook, "admissionReviewVersions", json!(["v1beta1"]));
    }
    Ok(())
}

pub fn webhooks_down(manifest: &mut Value, version: KubeVersion) -> Outcome {
    for webhook in items_at(manifest, "/webhooks") {
        if !webhook.texts("/admissionReviewVersions").any(|review| review == "v1beta1") {
            return Err(format!("webhook {} does not accept v1beta1 reviews", webhook.text("/name")));
        }
        lacks(webhook, "/matchConditions")?;
        if version < KubeVersion::v1(15) {
            lacks(webhook, "/objectSelector")?;
            lacks_or_is(webhook, "/clientConfig/service/port", 443)?;
            lacks_or_is(webhook, "/reinvocationPolicy", "Never")?;
        }
        if version < KubeVersion::v1(14) {
            webhook.items("/rules").iter().try_for_each(|rule| lacks_or_is(rule, "/scope", "*"))?;
        }
        let Some(webhook) = webhook.as_object_mut() else { continue };
        default(webhook, "failurePolicy", "Fail");
        default(webhook, "matchPolicy", "Equivalent");
        default(webhook, "timeoutSeconds", 10);
    }
    Ok(())
}

/// A field that the target version lacks may still say what that version always does.
fn lacks_or_is(value: &Value, pointer: &str, implied: impl Into<Value>) -> Outcome {
    if *value.at(pointer) == implied.into() { Ok(()) } else { lacks(value, pointer) }
}
