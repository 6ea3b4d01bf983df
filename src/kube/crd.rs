//! The kinds that a CustomResourceDefinition defines.

use serde_json::Value;

use crate::model::{Fields, Resource};

/// One for each served version, of a `v1` or a `v1beta1` definition.
pub fn resources(crd: &Value) -> Vec<Resource> {
    let listed = crd.items("/spec/versions").iter().filter(|it| it["served"] != false).map(|it| it.text("/name"));
    let single = crd.at("/spec/version").as_str().filter(|_| crd.items("/spec/versions").is_empty());
    let resource = |version| {
        let api_version = format!("{}/{version}", crd.text("/spec/group"));
        Resource::new(
            &api_version,
            crd.text("/spec/names/kind"),
            crd.text("/spec/names/plural"),
            crd.text("/spec/scope") != "Cluster",
        )
    };
    listed.chain(single).map(resource).collect()
}

/// A CRD's name is its plural and its group.
pub fn split_name(name: &str) -> (&str, &str) {
    name.split_once('.').unwrap_or((name, ""))
}
