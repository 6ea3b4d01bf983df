//! An operator from one of OLM's catalogs, as a `source` or a task names it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::yaml::TextOr;

/// An operator that OLM installs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    /// Its package in the catalog.
    pub name: String,
    /// Unset, the package's default.
    pub channel: Option<String>,
    /// A CatalogSource. The default is `redhat-operators` on OpenShift, and `operatorhubio-catalog` elsewhere.
    pub catalog: Option<String>,
    /// The default is `openshift-marketplace` on OpenShift, and `olm` elsewhere.
    pub catalog_namespace: Option<String>,
    /// Pins it, as `1.2.3` or as the name of a CSV. Unset, OLM follows the channel.
    pub version: Option<String>,
    /// Where it runs, if not in the component's namespace.
    pub namespace: Option<String>,
    /// The namespaces that it watches. Unset, all.
    #[serde(default)]
    #[schemars(with = "TextOr<Vec<String>>")]
    pub target_namespaces: Vec<String>,
    /// The Subscription's `config`: `env`, `nodeSelector`, `tolerations`, `resources` and the like.
    #[serde(default)]
    #[schemars(with = "TextOr<BTreeMap<String, Value>>")]
    pub config: BTreeMap<String, Value>,
}
