//! A release's chart, with its dependencies and its text read. A run with nothing to change never needs it.

use serde_json::Value;

use super::contents::Contents;
use super::crds;
use super::dependencies::Complete;
use super::release::Release;
use super::usage::{self, OtherApis, Usage};
use crate::inventory::Null;
use crate::kube::fields;
use crate::model::{InputError, Object};
use crate::source::context::Context;

pub struct Opened {
    pub chart: Complete,
    pub usage: Usage,
    pub crds: Vec<Object>,
    contents: Contents,
    /// The release's, as JSON.
    values: String,
}

impl Opened {
    pub fn new(release: &Release, context: &Context) -> Result<Self, InputError> {
        let chart = release.chart.complete(release.bounds.as_deref(), context.store)?;
        let (contents, values) = (Contents::read(&chart.path)?, release.values.to_string());
        let usage = Usage::of(&[contents.texts(), vec![values.as_bytes()]].concat());
        Ok(Self { crds: crds::read(&contents, release)?, chart, contents, values, usage })
    }

    /// Whether the chart could ask about an API group.
    pub fn cares_for(&self, group: &str) -> bool {
        self.usage.other_apis == OtherApis::All
            || self.values.contains(group)
            || usage::mentions(&self.contents.texts(), group)
    }

    /// A null in `vars` only unsets, where under Helm it would remove the chart's default too.
    pub fn returned_defaults(&self, values: &Value, nulls: &[Null]) -> Vec<String> {
        let defaults = self.contents.defaults();
        let mut warnings = Vec::new();
        for Null { path, place } in nulls {
            let is_unset = path.iter().try_fold(values, |parent, key| parent.get(key)).is_none();
            let has_default = !fields::is_empty(path.iter().fold(&defaults, |parent, key| &parent[key]));
            if is_unset && has_default {
                let path = path.join(".");
                warnings.push(format!(
                    "the null at {place} unsets {path}, so the chart's default returns; a null in `vars_files` removes \
                     that"
                ));
            }
        }
        warnings
    }
}
