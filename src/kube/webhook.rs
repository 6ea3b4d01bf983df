//! Which writes an admission webhook is asked about.

use serde_json::Value;

use super::workload::selects;
use crate::model::Fields;

/// A creation or an update.
pub struct Request<'a> {
    pub group: &'a str,
    pub plural: &'a str,
    pub namespaced: bool,
    pub labels: &'a Value,
    /// None for an object of the whole cluster, other than a Namespace.
    pub namespace_labels: Option<Value>,
}

/// Whether a write is refused while the webhook does not answer.
pub fn fails_closed(configuration: &Value, hook: &Value) -> bool {
    match hook["failurePolicy"].as_str() {
        Some(policy) => policy == "Fail",
        None => !configuration.text("/apiVersion").ends_with("v1beta1"),
    }
}

pub fn matches(hook: &Value, request: &Request) -> bool {
    // To the server, `pods/*` covers pods themselves too.
    let with_subresources = format!("{}/*", request.plural);
    let covers = |rule: &Value| {
        let lists =
            |pointer, wanted: &[&str]| rule.texts(pointer).any(|listed| listed == "*" || wanted.contains(&listed));
        rule.text("/scope") != if request.namespaced { "Cluster" } else { "Namespaced" }
            && lists("/apiGroups", &[request.group])
            && lists("/resources", &[request.plural, &with_subresources, "*/*"])
            && lists("/operations", &["CREATE", "UPDATE"])
    };
    hook.items("/rules").iter().any(covers)
        && selects(&hook["objectSelector"], request.labels)
        && request.namespace_labels.as_ref().is_none_or(|labels| selects(&hook["namespaceSelector"], labels))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn resources_match_as_on_the_server() {
        let request =
            Request { group: "", plural: "pods", namespaced: true, labels: &Value::Null, namespace_labels: None };
        for (resource, expected) in
            [("pods", true), ("*", true), ("*/*", true), ("pods/*", true), ("pods/exec", false), ("*/status", false)]
        {
            let hook = json!({"rules": [{"apiGroups": [""], "resources": [resource], "operations": ["*"]}]});
            assert_eq!(matches(&hook, &request), expected, "{resource}");
        }
    }
}
