//! A release in Helm's own form: as a dry run prints it, and as Helm keeps each revision in a Secret.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use crate::model::{Fields, InputError, Key};

/// Selects Helm's Secrets.
pub const OWNER: &str = "owner=helm";
const MAX_BYTES: u64 = 256 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Printed {
    pub version: u64,
    pub info: Info,
    manifest: String,
    hooks: Option<Vec<Hook>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Info {
    pub status: String,
    pub notes: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    path: String,
    manifest: String,
}

impl Printed {
    /// Its manifests and hooks as YAML, with a comment before each that names its file.
    pub fn documents(&self) -> String {
        let hooks =
            self.hooks.iter().flatten().map(|Hook { path, manifest }| format!("---\n# Source: {path}\n{manifest}\n"));
        [format!("{}\n", self.manifest.strip_suffix('\n').unwrap_or(&self.manifest))].into_iter().chain(hooks).collect()
    }
}

#[derive(Deserialize)]
pub struct Stored {
    #[serde(flatten)]
    pub printed: Printed,
    /// The values that the user gave.
    #[serde(default)]
    pub config: Value,
    /// Its `metadata` is its `Chart.yaml`.
    #[serde(default)]
    pub chart: Value,
}

/// The newest of one release's Secrets, unless the release is uninstalled.
pub fn newest<'a>(secrets: impl Iterator<Item = &'a Value>) -> Option<&'a Value> {
    let newest =
        secrets.max_by_key(|secret| secret.label("version").and_then(|version| version.parse::<u64>().ok()))?;
    (newest.label("status") != Some("uninstalled")).then_some(newest)
}

/// It is JSON, mostly compressed, in base64 within the Secret's own base64.
pub fn decode(secret: &Value) -> Result<Stored, InputError> {
    let read = || {
        let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(secret.text("/data/release")).ok()?).ok()?;
        if !packed.starts_with(&[0x1f, 0x8b]) {
            return serde_json::from_slice(&packed).ok();
        }
        let mut json = Vec::new();
        GzDecoder::new(&packed[..]).take(MAX_BYTES).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    };
    read().ok_or_else(|| InputError::new(format!("{} is labelled as Helm's, but holds no release", Key::of(secret))))
}
