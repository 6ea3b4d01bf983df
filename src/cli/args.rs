//! The subcommands and their own flags, as clap reads them. Those that they share are in `shared`.

use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::shared::Shared;
use crate::command::{self, graph, schema};
use crate::model::{Command, Platform};
use crate::ui::{Detail, Format, Layout};

const EXAMPLES: &str = "\
Examples:
  fitout init                          Write a starter inventory.yaml
  fitout install --sandbox             Rehearse it on a throwaway control plane
  fitout plan                          See what would change in the real cluster
  fitout install -t monitoring         Install one component and what it needs
  fitout install -i hosts              Use an openshift-ansible inventory as it is
  fitout install --fleet fleet.yaml    Roll a change across many clusters
  fitout status --check                Fail unless all is healthy and in step

Exit codes: 0 done, 1 failed or refused, 2 bad input, 3 --check, 130 interrupted.";

#[derive(Parser)]
#[command(name = "fitout", version, about, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Subcommands,
}

#[derive(Subcommand)]
pub enum Subcommands {
    /// Make the cluster match the inventory; safe to repeat
    Install {
        #[command(flatten)]
        consent: Consent,
        /// Go on only if the run would do what this saved plan does
        #[arg(long, value_name = "FILE", conflicts_with = "sandbox")]
        plan: Option<PathBuf>,
        /// If the run fails, put back the last good revision, or only the components that failed
        #[arg(long, value_enum, value_name = "WHAT", num_args = 0..=1, require_equals = true, default_missing_value = "all")]
        rollback_on_failure: Option<RollbackScope>,
        /// Write the run's timeline as one HTML page
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Show what install would do, field by field; writes nothing
    Plan {
        #[command(flatten)]
        consent: Consent,
        /// Exit with 3 if anything would change
        #[arg(long)]
        check: bool,
        /// markdown is a comment for a pull request
        #[arg(long, value_enum, default_value_t = PlanFormat::Text, conflicts_with = "json")]
        format: PlanFormat,
        /// Save the plan, for install --plan
        #[arg(long, value_name = "FILE", conflicts_with = "sandbox")]
        out: Option<PathBuf>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Show the health and drift of what is installed
    Status {
        /// Exit with 3 unless all is well
        #[arg(long)]
        check: bool,
        #[command(flatten)]
        shared: Shared,
    },
    /// Remove components, in reverse order
    Uninstall {
        /// What to remove [default: everything, or what --tags selects]
        #[arg(value_name = "COMPONENT")]
        components: Vec<String>,
        /// Run the charts' delete hooks, which no guard on data can see into
        #[arg(long)]
        run_hooks: bool,
        /// Forget the components and delete nothing, so that another tool can take them over
        #[arg(long, conflicts_with_all = ["run_hooks", "delete_data"])]
        orphan: bool,
        #[command(flatten)]
        removal: Removal,
        #[command(flatten)]
        shared: Shared,
    },
    /// Print the components' outputs, from the record
    Outputs {
        /// Only those of one component; or one alone, as its bare value
        #[arg(value_name = "COMPONENT[.NAME]")]
        output: Option<String>,
        /// Print those that were made from a secret too
        #[arg(long)]
        show_secrets: bool,
        #[command(flatten)]
        shared: Shared,
    },
    /// List the recorded revisions, or show what one of them changed
    History {
        revision: Option<u64>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Put an earlier revision back, as a new one, or with --tags some components; CRDs stay as they are
    Rollback {
        /// Which one [default: the last good one before the current]
        revision: Option<u64>,
        #[command(flatten)]
        removal: Removal,
        #[command(flatten)]
        shared: Shared,
    },
    /// Print the manifests
    Render {
        /// Print secrets as they are
        #[arg(long)]
        show_secrets: bool,
        #[command(flatten)]
        shared: Shared,
    },
    /// List every container image
    Images {
        #[command(flatten)]
        shared: Shared,
    },
    /// Print the steps and what each one follows
    Graph {
        #[arg(long, value_enum, default_value_t = GraphFormat::Text)]
        format: GraphFormat,
        #[command(flatten)]
        shared: Shared,
    },
    /// List the components, or one's variables, defaults and tasks
    Components {
        #[arg(value_name = "NAME")]
        component: Option<String>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Pin every remote source in fitout.lock
    Lock {
        /// Move the pins of these components to what their sources mean today [default: all]
        #[arg(long, value_name = "COMPONENT", num_args = 0.., conflicts_with_all = ["locked", "offline"])]
        update: Option<Vec<String>>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Show each remote source's locked version, the newest in its range, and the newest
    Outdated {
        /// Exit with 3 if any source has a newer version
        #[arg(long)]
        check: bool,
        #[command(flatten)]
        shared: Shared,
    },
    /// Copy every remote source to vendor/, where later runs look first
    Vendor {
        #[command(flatten)]
        shared: Shared,
    },
    /// Write a starter inventory; never overwrites a file
    Init {
        /// Translate this helmfile or openshift-ansible inventory
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
        /// Write a component for each Helm release in the cluster
        #[arg(long, conflicts_with = "from")]
        from_cluster: bool,
        #[command(flatten)]
        shared: Shared,
    },
    /// Print a JSON Schema, for editors
    Schema {
        #[arg(value_enum, default_value_t = SchemaOf::Inventory)]
        of: SchemaOf,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Run a throwaway control plane until interrupted, and print its kubeconfig's path
    Sandbox {
        #[arg(value_enum, default_value_t = Platform::Kubernetes)]
        platform: Platform,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PlanFormat {
    Text,
    Markdown,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum RollbackScope {
    All,
    Failed,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum GraphFormat {
    Text,
    Dot,
    Mermaid,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaOf {
    Inventory,
    Component,
    Fleet,
}

#[derive(Args, Clone, Copy)]
pub struct Consent {
    /// Take over objects that Helm, Argo CD, Flux or another installation claims
    #[arg(long)]
    pub adopt: bool,
    /// Delete what has left a component, without asking
    #[arg(long)]
    pub prune: bool,
    /// Also delete claims, volumes, and Namespaces and CRDs that hold others' objects
    #[arg(long)]
    pub delete_data: bool,
}

#[derive(Args, Clone, Copy)]
pub struct Removal {
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
    /// Also delete claims, volumes, and Namespaces and CRDs that hold others' objects
    #[arg(long)]
    pub delete_data: bool,
}

impl Subcommands {
    pub fn kind(&self) -> Command {
        match self {
            Self::Install { .. } => Command::Install,
            Self::Plan { .. } => Command::Plan,
            Self::Status { .. } => Command::Status,
            Self::Uninstall { .. } => Command::Uninstall,
            Self::History { .. } => Command::History,
            Self::Rollback { .. } => Command::Rollback,
            _ => Command::Other,
        }
    }

    pub fn report(&self) -> Option<&Path> {
        match self {
            Self::Install { report, .. } => report.as_deref(),
            _ => None,
        }
    }

    pub fn layout(&self) -> Layout {
        let detail = if self.shared().is_some_and(|shared| shared.full) { Detail::Full } else { Detail::Folded };
        match self {
            Self::Plan { format: PlanFormat::Markdown, .. } => Layout { detail, format: Format::Markdown },
            _ => Layout { detail, format: Format::Text },
        }
    }

    pub fn shared(&self) -> Option<&Shared> {
        match self {
            Self::Install { shared, .. }
            | Self::Plan { shared, .. }
            | Self::Status { shared, .. }
            | Self::Uninstall { shared, .. }
            | Self::History { shared, .. }
            | Self::Rollback { shared, .. }
            | Self::Render { shared, .. }
            | Self::Outputs { shared, .. }
            | Self::Images { shared }
            | Self::Graph { shared, .. }
            | Self::Components { shared, .. }
            | Self::Lock { shared, .. }
            | Self::Outdated { shared, .. }
            | Self::Vendor { shared }
            | Self::Init { shared, .. } => Some(shared),
            Self::Schema { .. } | Self::Completions { .. } | Self::Sandbox { .. } => None,
        }
    }
}

impl From<Consent> for command::Consent {
    fn from(Consent { adopt, prune, delete_data }: Consent) -> Self {
        Self { adopt, prune, delete_data }
    }
}

impl From<Removal> for command::Removal {
    fn from(Removal { yes, delete_data }: Removal) -> Self {
        Self { yes, delete_data }
    }
}

impl From<GraphFormat> for graph::Format {
    fn from(format: GraphFormat) -> Self {
        match format {
            GraphFormat::Text => Self::Text,
            GraphFormat::Dot => Self::Dot,
            GraphFormat::Mermaid => Self::Mermaid,
        }
    }
}

impl From<SchemaOf> for schema::SchemaOf {
    fn from(of: SchemaOf) -> Self {
        match of {
            SchemaOf::Inventory => Self::Inventory,
            SchemaOf::Component => Self::Component,
            SchemaOf::Fleet => Self::Fleet,
        }
    }
}
