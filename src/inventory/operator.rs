//! An operator from one of OLM's catalogs, as a `source` or a task names it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;

use crate::yaml::TextOr;

/// An operator that OLM installs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    /// Its package in the catalog.
    #[serde(alias = "operator")]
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

/// The schema of an operator as a `source`, where the key `operator` tells the kind and stands for `name`.
pub(super) struct OperatorSource;

impl JsonSchema for OperatorSource {
    fn schema_name() -> Cow<'static, str> {
        "OperatorSource".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Operator::json_schema(generator);
        if let Some(Value::Object(properties)) = schema.get_mut("properties")
            && let Some(name) = properties.remove("name")
        {
            properties.insert("operator".into(), name);
        }
        schema.insert("required".into(), ["operator"].into());
        schema
    }
}
