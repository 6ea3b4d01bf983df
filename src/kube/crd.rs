//! The kinds and schemas that a CustomResourceDefinition defines.

use serde_json::Value;

use crate::model::{Fields, Resource};

/// One for each served version, of a `v1` or a `v1beta1` definition.
pub fn resources(crd: &Value) -> Vec<Resource> {
    let listed = crd
        .items("/spec/versions")
        .iter()
        .filter(|version| version["served"] != false)
        .map(|version| version.text("/name"));
    let single = if crd.items("/spec/versions").is_empty() { crd.at("/spec/version").as_str() } else { None };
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

/// The schema of one version; null if it has none.
pub fn schema<'a>(crd: &'a Value, version: &str) -> &'a Value {
    let version = crd.items("/spec/versions").iter().find(|listed| listed["name"] == version);
    let own = version.and_then(|version| version.pointer("/schema/openAPIV3Schema"));
    own.unwrap_or(crd.at("/spec/validation/openAPIV3Schema"))
}

/// Whether the server stores every field, whatever the schemas say. A CRD that was made as v1beta1 goes on
/// doing so after the cluster is upgraded, until a manifest takes that away.
pub fn never_prunes(crd: &Value) -> bool {
    crd.at("/spec/preserveUnknownFields").as_bool().unwrap_or(crd.text("/apiVersion").ends_with("v1beta1"))
}

/// A CRD's name is its plural and its group.
pub fn split_name(name: &str) -> (&str, &str) {
    name.split_once('.').unwrap_or((name, ""))
}
