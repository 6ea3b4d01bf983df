//! What is to be rendered: a chart, with its values, under a name.

use std::path::PathBuf;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub chart: Chart,
    pub values: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Chart {
    /// A folder or an archive.
    Local(PathBuf),
    Remote(Remote),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    /// A name in `repo`, an `oci://` reference, or `alias/name` after `helm repo add`.
    pub reference: String,
    pub repo: Option<String>,
    /// Only a reference with a digest has none.
    pub version: Option<String>,
    pub plain_http: bool,
}
