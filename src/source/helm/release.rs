//! What is to be rendered: a chart, with its values, under a name.

use std::path::PathBuf;

use serde_json::Value;

use super::remote::Remote;

#[derive(Clone, Debug)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub chart: Chart,
    pub values: Value,
    /// The folder that a fetched chart's dependencies must stay within.
    pub bounds: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Chart {
    /// A folder or an archive.
    Local(PathBuf),
    Remote(Remote),
}
