//! A native inventory as it is written. The doc comments here become the JSON Schema's descriptions.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::operator::OperatorSource;
use crate::model::Platform;
use crate::yaml::TextOr;

/// What to install in a cluster.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Inventory")]
pub struct InventoryFile {
    /// The installation's name; several can share a cluster. The default is `platform`.
    pub name: Option<String>,
    /// The kubeconfig context; `--context` overrides it.
    pub context: Option<String>,
    /// The UID of the cluster's `kube-system` Namespace. A context that leads to another cluster is refused.
    pub uid: Option<String>,
    /// The kind of cluster; without it, it is detected.
    pub platform: Option<Platform>,
    /// Where the record is kept. The default is `fitout`.
    pub record_namespace: Option<String>,
    /// How many revisions are kept. The default is 5.
    #[schemars(range(min = 1))]
    pub revisions: Option<usize>,
    /// Rewrites images: each registry, and the mirror that replaces it.
    #[expect(dead_code, reason = "it gives the shape and the schema; mirrors are read from nodes, which have lines")]
    pub registries: Option<BTreeMap<String, String>>,
    /// Variables that all components share. `{$template: TEXT}` and `.j2` files of `vars_files` see them.
    #[expect(dead_code, reason = "it gives the shape and the schema; values are read from nodes, as typed")]
    pub vars: Option<BTreeMap<String, Value>>,
    /// What to install, by name. One without a `source` is built in.
    #[expect(dead_code, reason = "it gives the shape and the schema; entries are read from nodes, which have lines")]
    pub components: Option<IndexMap<String, Option<EntryFile>>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Component")]
pub struct EntryFile {
    /// A component's folder, manifests, an OpenShift Template, a kustomization or a chart; or where to fetch one.
    #[schemars(with = "Option<SourceFile>")]
    pub source: Option<IgnoredAny>,
    /// `false` skips the component, and never removes it.
    pub enabled: Option<bool>,
    /// `false` declares the component gone: `install --prune` removes it.
    pub installed: Option<bool>,
    /// Created if absent, and used by namespaced objects that name none.
    pub namespace: Option<TextOr<Namespace>>,
    /// Components that must be ready first.
    pub needs: Option<TextOr<Vec<String>>>,
    /// For `--tags` and `--skip-tags`. The component's name is always one.
    pub tags: Option<TextOr<Vec<String>>>,
    /// The component's variables, a Template's parameters or a chart's values.
    #[expect(dead_code, reason = "it gives the shape and the schema; values are read from nodes, as typed")]
    pub vars: Option<BTreeMap<String, Value>>,
    /// Files of variables, merged in order below `vars`. A sops file is decrypted, and a `.j2` file templated.
    #[expect(
        dead_code,
        reason = "it gives the shape and the schema; paths are read from nodes, which know their file"
    )]
    pub vars_files: Option<TextOr<Vec<String>>>,
    /// The longest that one of its waits may take, such as `15m`. The default is `--timeout`.
    #[schemars(with = "Option<TextOr<u64>>")]
    pub timeout: Option<String>,
    /// `false` keeps its workloads from restarting when their ConfigMaps and Secrets change.
    pub roll_on_config: Option<bool>,
    /// Tasks to add to the component. To them, all that its source holds is the task `source`.
    #[expect(dead_code, reason = "it gives the shape and the schema; tasks are read from nodes, which have lines")]
    pub tasks: Option<BTreeMap<String, Value>>,
    /// Outputs to add to the component.
    #[expect(dead_code, reason = "it gives the shape and the schema; templates are read from nodes, which have lines")]
    pub outputs: Option<BTreeMap<String, Value>>,
    /// Lets a fetched component run programs on this machine.
    pub allow_run: Option<bool>,
    /// Changes to the rendered objects.
    pub overrides: Option<Vec<OverrideFile>>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "it gives the schema; a source is read by the key that tells its kind")]
enum SourceFile {
    Path(String),
    Chart(Chart),
    Url(Url),
    Git(Git),
    Oci(Oci),
    Operator(OperatorSource),
}

/// A file of manifests, or a tar archive, to download.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Url {
    pub url: String,
    /// A file or folder within the archive.
    pub path: Option<String>,
}

/// A git repository, fetched by the `git` on PATH.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Git {
    pub git: String,
    /// A tag, a branch or a commit. The default is the repository's default branch.
    #[serde(rename = "ref")]
    #[schemars(with = "Option<TextOr<f64>>")]
    pub reference: Option<String>,
    /// A file or folder within the repository.
    pub path: Option<String>,
}

/// An artifact in an OCI registry.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Oci {
    /// `REGISTRY/REPOSITORY:TAG`, or `REGISTRY/REPOSITORY@DIGEST`.
    pub oci: String,
    /// A file or folder within the artifact.
    pub path: Option<String>,
    /// Reach the registry without TLS.
    #[serde(default)]
    pub plain_http: bool,
}

/// A Helm chart.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chart {
    /// Its name in `repo`, an `oci://` reference, or the path of a folder or an archive.
    pub chart: String,
    /// The repository's URL.
    pub repo: Option<String>,
    /// Exact. As a component's `source`, it may also be a range such as `^4.11`, which `fitout.lock` pins.
    pub version: Option<String>,
    /// The release's name. The default is the component's.
    pub release: Option<String>,
    /// Reach an OCI registry without TLS.
    #[serde(default)]
    pub plain_http: bool,
    /// What `chart` is relative to, if it is a path.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Of its archive, once the lock file has pinned it.
    #[serde(skip)]
    pub digest: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Namespace {
    pub name: String,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Override")]
pub struct OverrideFile {
    #[serde(rename = "match")]
    pub matches: Match,
    /// A JSON merge patch; a null removes its field.
    pub patch: Option<BTreeMap<String, Value>>,
    /// By a JSON pointer to a list of `patch`, the field by which its items merge. Any other list is replaced.
    #[serde(default)]
    pub merge_keys: BTreeMap<String, String>,
    /// Operations of RFC 6902, applied after `patch`.
    pub json_patch: Option<Vec<Value>>,
    /// JSON pointers to fields that are left to their controller.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// Field managers whose changes to these objects stand, such as a controller that rewrites a field.
    #[serde(default)]
    pub ignore_managers: Vec<String>,
    /// Annotations to add, such as `fitout.dev/keep`.
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
    /// Leaves the objects out.
    #[serde(default)]
    pub drop: bool,
}

/// Which of the component's objects to change. All that is given must fit.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Match {
    pub group: Option<String>,
    pub kind: Option<String>,
    pub name: Option<String>,
    pub namespace: Option<String>,
    /// Labels that the object has.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}
