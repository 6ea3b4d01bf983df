//! What a chart's render has read besides its values. These types are stored in clusters: see `docs/record.md`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The questions that a render put to the cluster, and the answers. It serves for as long as they hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observed {
    /// The server's, if the chart looks at it.
    pub version: Option<String>,
    /// Whether each API that the chart asks for by name is served.
    pub apis: BTreeMap<String, bool>,
    /// A digest of each API group, if the chart works out which APIs to ask for.
    pub groups: Option<BTreeMap<String, String>>,
    /// By the path of each `lookup`, a digest of the answer.
    pub lookups: BTreeMap<String, String>,
}

/// The Helm release that a render took over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AdoptedRelease {
    /// The UID of each Secret in which Helm kept a revision, by its name.
    pub secrets: BTreeMap<String, String>,
    /// The `release` key of the newest, as the API server gave it.
    pub copy: String,
}
