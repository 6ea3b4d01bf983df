//! What a source meant when it was locked.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// A chart's version, or the name of a git reference or an OCI tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Of a URL's bytes, an OCI manifest, a chart's archive or a commit's files.
    pub digest: String,
    /// Of the files as they are unpacked, where `digest` is of something else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<String>,
    /// The inventories in which the source is written. Only a `lock` that reads all of them may drop the pin.
    #[serde(default)]
    pub asked_by: BTreeSet<String>,
}

impl Pin {
    pub fn digest_of_files(&self) -> &str {
        self.files.as_deref().unwrap_or(&self.digest)
    }

    /// Its digests become the names of files, and its commit an argument of `git`.
    pub fn is_well_formed(&self) -> bool {
        let is_hex = |text: &str| text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_digest = |text: &str| text.strip_prefix("sha256:").is_some_and(is_hex);
        is_digest(&self.digest) && is_digest(self.digest_of_files()) && self.commit.as_deref().is_none_or(is_hex)
    }

    /// The start of its commit or digest.
    pub fn short_id(&self) -> String {
        format!("{:.12}", self.commit.as_deref().unwrap_or(self.digest.trim_start_matches("sha256:")))
    }
}
