//! A fleet file as it is written. The doc comments here become the JSON Schema's descriptions.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::yaml::TextOr;

/// Clusters that are installed together, in the order of their needs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Fleet")]
pub struct FleetFile {
    /// The inventories of every cluster; later ones merge into earlier ones.
    pub inventory: Option<TextOr<Vec<String>>>,
    /// How many clusters are worked on at once. The default is 10.
    #[schemars(range(min = 1))]
    pub parallel: Option<usize>,
    /// Past this many failed clusters, no other starts. The default is 0.
    pub max_failures: Option<usize>,
    /// The clusters, by name.
    pub clusters: IndexMap<String, Option<ClusterFile>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Cluster")]
pub struct ClusterFile {
    /// The kubeconfig context. The default is the cluster's name.
    pub context: Option<String>,
    /// The kubeconfig file. The default is that of `--kubeconfig`, or kubectl's.
    pub kubeconfig: Option<String>,
    /// The UID of its `kube-system` Namespace. A context that leads to another cluster is refused.
    pub uid: Option<String>,
    /// Further inventories, merged over the fleet's.
    pub inventory: Option<TextOr<Vec<String>>>,
    /// Variables by component, which override those of the inventories.
    #[expect(dead_code, reason = "it gives the shape and the schema; values are read from nodes, as typed")]
    pub vars: Option<BTreeMap<String, Value>>,
    /// For `--clusters`, `needs` and templates.
    #[schemars(with = "Option<BTreeMap<String, Value>>")]
    pub labels: Option<BTreeMap<String, String>>,
    /// Clusters that must have each change first: names, or selectors such as `env=staging`.
    pub needs: Option<TextOr<Vec<String>>>,
    /// How long a change must stay healthy here before others follow, such as `10m`.
    #[schemars(with = "Option<TextOr<f64>>")]
    pub soak: Option<String>,
}
