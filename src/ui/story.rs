//! What a command's events add up to.

use super::run::Run;
use crate::model::{ComponentStatus, RevisionInfo, Severity, Summary};

/// What has happened so far, for the summary and the report.
#[derive(Default)]
pub struct Story {
    pub cluster: Option<String>,
    pub sandbox: bool,
    /// A second one is the rollback of the first.
    pub runs: Vec<Run>,
    pub components: Vec<ComponentStatus>,
    pub revisions: Vec<RevisionInfo>,
    pub worst_finding: Option<Severity>,
    /// Errors and refusals.
    pub errors: Vec<String>,
    pub summary: Option<Summary>,
}

pub const SANDBOX_NOTICE: &str = "No container runs in a sandbox: the API server is real, the nodes are simulated.";
