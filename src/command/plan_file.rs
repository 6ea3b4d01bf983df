//! Reads and writes the file of a saved plan, and its seal.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;

use super::failure::Failure;
use crate::client::api::from_json;
use crate::model::{ClusterPlan, InputError, PLAN_FORMAT, Place, SavedFlags, SavedPlan};
use crate::plan::saved::PlanKey;

pub const KEY_VARIABLE: &str = "FITOUT_PLAN_KEY";

/// What a command does with a saved plan. The clusters of a fleet share it.
#[derive(Clone, Default)]
pub enum PlanFile {
    #[default]
    None,
    Write(Arc<Draft>),
    Follow(Arc<Opened>),
}

fn key() -> Option<PlanKey> {
    // CI sets a secret that is not there to the empty text.
    let secret = env::var_os(KEY_VARIABLE).unwrap_or_default();
    (!secret.is_empty()).then(|| PlanKey::new(secret.as_encoded_bytes()))
}

fn seal(plan: &SavedPlan, key: &PlanKey) -> String {
    key.digest(&(plan.format, &plan.flags, &plan.clusters))
}

/// A plan that is being made, one cluster at a time.
pub struct Draft {
    path: PathBuf,
    flags: SavedFlags,
    pub(super) key: Option<PlanKey>,
    clusters: Mutex<Vec<ClusterPlan>>,
}

impl Draft {
    pub(super) fn new(path: &Path, flags: SavedFlags) -> Self {
        Self { path: path.to_owned(), flags, key: key(), clusters: Mutex::default() }
    }

    pub(super) fn add(&self, plan: ClusterPlan) {
        self.clusters.lock().push(plan);
    }

    pub(super) fn write(&self) -> Result<&Path, Failure> {
        let mut clusters = std::mem::take(&mut *self.clusters.lock());
        clusters.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        let mut plan = SavedPlan { format: PLAN_FORMAT, flags: self.flags.clone(), clusters, seal: None };
        plan.seal = self.key.as_ref().map(|key| seal(&plan, key));
        let write = || {
            let mut file = std::io::BufWriter::new(std::fs::File::create(&self.path)?);
            serde_json::to_writer_pretty(&mut file, &plan)?;
            writeln!(file)?;
            file.flush()
        };
        write().map_err(|error| Failure::new(format!("cannot write {}: {error}", self.path.display())))?;
        Ok(&self.path)
    }
}

pub struct Opened {
    pub plan: SavedPlan,
    /// None unless the plan has a seal, and it holds.
    pub(super) key: Option<PlanKey>,
}

impl Opened {
    pub(super) fn read(path: &Path) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Version {
            format: u64,
        }
        let bad = |message: String, help: &str| InputError::new(message).help(help).at(Place::file(path.display()));
        let text = crate::yaml::read(path)?;
        let bytes = text.trim_start_matches('\u{FEFF}').as_bytes();
        // The parser's message may quote the file, and a wrong file may be a secret one.
        let not_a_plan = |error: serde_json::Error| {
            bad(format!("this is not a saved plan: see line {}", error.line()), "`fitout plan --out FILE` writes one")
        };
        let Version { format } = serde_json::from_slice(bytes).map_err(not_a_plan)?;
        if format != PLAN_FORMAT {
            let message = format!("the plan has format {format}, and this fitout reads {PLAN_FORMAT}");
            return Err(bad(message, "plan and install with the same release of fitout").into());
        }
        let plan: SavedPlan = from_json(bytes).map_err(not_a_plan)?;
        let Some(key) = key() else { return Ok(Self { plan, key: None }) };
        match &plan.seal {
            None => Ok(Self { plan, key: None }),
            Some(found) if *found == seal(&plan, &key) => Ok(Self { plan, key: Some(key) }),
            Some(_) => Err(Failure::Other {
                message: format!("{} was made under another {KEY_VARIABLE}, or has been edited", path.display()),
                help: Some("give both commands the same key; nothing was written".into()),
            }),
        }
    }
}
