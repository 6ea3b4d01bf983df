//! What the user asks of a fleet.

use std::path::PathBuf;
use std::time::Duration;

use crate::command::flags::Consent;
use crate::inventory::fleet::Shard;
use crate::model::Command;

pub struct Request {
    pub file: PathBuf,
    /// Names and selectors; none for all.
    pub clusters: Vec<String>,
    pub shard: Option<Shard>,
    /// `--timeout`, if it was given.
    pub timeout: Option<Duration>,
    pub work: Work,
}

/// What a fleet must know of the command that it runs.
#[derive(Clone, Copy)]
pub enum Work {
    Install(Consent),
    Rollback {
        revision: Option<u64>,
    },
    Plan,
    Status {
        check: bool,
    },
    /// It reads the record alone.
    Record(Command),
    /// It prints what the inventory renders to, and may need no cluster.
    Render,
    /// It is about remote sources, and runs once for each set of inventories.
    Sources,
}

impl Work {
    pub fn command(self) -> Command {
        match self {
            Self::Install(_) => Command::Install,
            Self::Rollback { .. } => Command::Rollback,
            Self::Plan => Command::Plan,
            Self::Status { .. } => Command::Status,
            Self::Record(command) => command,
            Self::Render | Self::Sources => Command::Other,
        }
    }

    /// Whether it takes the inventories' components, and not only their settings.
    pub fn reads_components(self) -> bool {
        !matches!(self, Self::Rollback { .. } | Self::Record(_) | Self::Sources)
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Install(_) | Self::Rollback { .. })
    }
}
