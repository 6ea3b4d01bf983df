//! Which nodes may run a pod. Resources, ports and other pods play no part.

use serde_json::{Value, json};

use super::object::{items, name, text};

pub fn fits(pod: &Value, node: &Value) -> bool {
    let spec = &pod["spec"];
    let labels = &node["metadata"]["labels"];
    let selected = spec["nodeSelector"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value);
    let required = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let attracted = required.is_null() || items(&required["nodeSelectorTerms"]).iter().any(|term| meets(node, term));

    let cordon = (node["spec"]["unschedulable"] == true)
        .then(|| json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}));
    let tolerated = items(&node["spec"]["taints"]).iter().chain(&cordon).all(|taint| {
        taint["effect"] == "PreferNoSchedule"
            || items(&spec["tolerations"]).iter().any(|toleration| tolerates(toleration, taint))
    });
    selected && attracted && tolerated
}

/// A DaemonSet's pod names its node in `matchFields`, whose only key is `metadata.name`.
fn meets(node: &Value, term: &Value) -> bool {
    let label = |rule: &Value| node["metadata"]["labels"][text(&rule["key"])].as_str();
    items(&term["matchExpressions"]).iter().all(|rule| satisfies(label(rule), rule))
        && items(&term["matchFields"]).iter().all(|rule| satisfies(Some(name(node)), rule))
}

fn satisfies(value: Option<&str>, rule: &Value) -> bool {
    let listed = value.is_some_and(|value| items(&rule["values"]).iter().any(|listed| listed == value));
    let order = || Some(value?.parse::<i64>().ok()?.cmp(&text(&rule["values"][0]).parse().ok()?));
    match text(&rule["operator"]) {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => order().is_some_and(|order| order.is_gt()),
        "Lt" => order().is_some_and(|order| order.is_lt()),
        _ => false,
    }
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let same = |field: &str| text(&toleration[field]) == text(&taint[field]);
    let any_or_same = |field: &str| text(&toleration[field]).is_empty() || same(field);
    any_or_same("key") && any_or_same("effect") && (toleration["operator"] == "Exists" || same("value"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_affinity_and_taints_decide() {
        let affinity = |field: &str, key: &str, operator: &str, value: &str| {
            let terms = json!([{field: [{"key": key, "operator": operator, "values": [value]}]}]);
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
            json!({"affinity": {"nodeAffinity": required}})
        };
        let tainted = json!({"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]});
        let cases = [
            (json!({}), json!({}), true),
            (json!({"nodeSelector": {"rack": "7"}}), json!({}), true),
            (json!({"nodeSelector": {"rack": "8"}}), json!({}), false),
            (json!({"nodeSelector": {"infra": ""}}), json!({}), false),
            (affinity("matchFields", "metadata.name", "In", "one"), json!({}), true),
            (affinity("matchFields", "metadata.name", "In", "two"), json!({}), false),
            (affinity("matchExpressions", "zone", "NotIn", "a"), json!({}), true),
            (affinity("matchExpressions", "rack", "Gt", "6"), json!({}), true),
            (affinity("matchExpressions", "rack", "Lt", "7"), json!({}), false),
            (json!({}), json!({"unschedulable": true}), false),
            (json!({}), tainted.clone(), false),
            (json!({"tolerations": [{"key": "gpu", "value": "no"}]}), tainted.clone(), false),
            (json!({"tolerations": [{"key": "gpu", "value": "yes"}]}), tainted.clone(), true),
            (json!({"tolerations": [{"operator": "Exists"}]}), tainted, true),
        ];
        for (pod, node, expected) in cases {
            let node = json!({"metadata": {"name": "one", "labels": {"rack": "7"}}, "spec": node});
            assert_eq!(fits(&json!({"spec": pod}), &node), expected, "{pod} on {node}");
        }
    }
}
