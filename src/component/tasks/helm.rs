//! `helm`: a chart. Its task stays empty here, and holds the place until every chart is rendered.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::Value;

use super::action::{Action, schema_of};
use super::job::{Job, Output};
use crate::inventory::Chart;
use crate::kube::names;
use crate::model::InputError;
use crate::source::helm::{self, Release};
use crate::yaml::{Node, TextOr};

pub const ACTION: Action =
    Action { key: "helm", description: "A chart, rendered by `helm`.", schema: schema_of::<HelmArguments>, lower };

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct HelmArguments {
    #[schemars(flatten)]
    chart: Chart,
    /// The release's namespace. The default is the component's.
    namespace: Option<String>,
    #[schemars(default, with = "TextOr<BTreeMap<String, Value>>")]
    values: BTreeMap<String, Value>,
}

impl HelmArguments {
    /// Serde's own `flatten` would lose the lines, and the text of a scalar such as `1.10`.
    fn read(node: &Node) -> Result<Self, InputError> {
        let schema = schemars::schema_for!(Self).to_value();
        let keys: Vec<&String> = schema["properties"].as_object().into_iter().flat_map(serde_json::Map::keys).collect();
        node.check_keys("key", &keys)?;
        Ok(Self {
            chart: node.without(&["namespace", "values"]).typed()?,
            namespace: node.get("namespace").map_or(Ok(None), Node::typed)?,
            values: node.get("values").map_or(Ok(BTreeMap::new()), Node::typed)?,
        })
    }
}

fn lower(job: &Job, arguments: &Node) -> Result<Output, InputError> {
    let HelmArguments { chart, namespace, values } = HelmArguments::read(&job.scope.expand(arguments)?)?;
    let chart = Chart { folder: job.folder_on_disk()?.to_owned(), ..chart };
    if helm::Remote::of(&chart)?.is_none() && job.entry.is_fetched() {
        job.folder.join(&chart.chart).require()?;
    }
    release(job, &chart, namespace.as_deref(), values.into_iter().collect())
}

/// Also serves a component whose `source` is a chart.
pub fn release(job: &Job, chart: &Chart, namespace: Option<&str>, values: Value) -> Result<Output, InputError> {
    let namespace = namespace.unwrap_or(job.default_namespace()).to_owned();
    names::check_label("namespace", &namespace)?;
    let name = chart.release.clone().unwrap_or_else(|| job.entry.name.clone());
    let bounds = job.entry.fetched.as_ref().map(|fetched| fetched.root.clone());
    let release = Release { name, namespace, chart: helm::Chart::locate(chart)?, values, bounds };
    Ok(Output { release: Some(release), ..job.output(Vec::new()) })
}
