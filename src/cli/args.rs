//! The command line, as clap reads it, and its translation into the commands' own types.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use tracing::level_filters::LevelFilter;

use crate::command::{self, Flags, graph, schema};
use crate::inventory;
use crate::inventory::fleet::Shard;
use crate::model::{Command, KubeVersion, Logs, Platform, parse_duration};
use crate::render::Tags;
use crate::ui::{Detail, Format, Layout};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);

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

#[derive(Args, Clone)]
pub struct Shared {
    /// An inventory, native or Ansible; later ones merge into earlier ones [default: inventory.yaml]
    #[arg(short, long, value_name = "FILE", help_heading = "Inventory")]
    pub inventory: Vec<PathBuf>,
    /// Only components with these tags or names, and what they need
    #[arg(short, long, value_name = "TAG", value_delimiter = ',', help_heading = "Inventory")]
    pub tags: Vec<String>,
    /// Leave out components with these tags or names, even if needed
    #[arg(long, value_name = "TAG", value_delimiter = ',', help_heading = "Inventory")]
    pub skip_tags: Vec<String>,
    /// Set a variable: component.var=value, an Ansible name=value, or @file
    #[arg(short, long = "extra-vars", value_name = "VAR=VALUE", help_heading = "Inventory")]
    pub extra: Vec<String>,
    /// The password for an Ansible inventory's !vault values
    #[arg(long, value_name = "FILE", help_heading = "Inventory")]
    pub vault_password_file: Option<PathBuf>,
    /// Refuse to change fitout.lock
    #[arg(long, help_heading = "Inventory")]
    pub locked: bool,
    /// Refuse to fetch a source; only vendor/ and the cache are used
    #[arg(long, help_heading = "Inventory")]
    pub offline: bool,
    /// The installation's name [default: the inventory's, else platform]
    #[arg(long, help_heading = "Inventory")]
    pub name: Option<String>,
    /// Where its record is kept [default: the inventory's, else fitout]
    #[arg(long, value_name = "NAMESPACE", help_heading = "Inventory")]
    pub record_namespace: Option<String>,

    /// [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the inventory's, else the current one]
    #[arg(long, help_heading = "Cluster")]
    pub context: Option<String>,
    /// Act as this user
    #[arg(long = "as", value_name = "USER", help_heading = "Cluster")]
    pub impersonate: Option<String>,
    /// Use a throwaway control plane in place of a cluster
    #[arg(long, value_enum, value_name = "PLATFORM", num_args = 0..=1, require_equals = true, default_missing_value = "kubernetes", conflicts_with_all = ["kubeconfig", "context"], help_heading = "Cluster")]
    pub sandbox: Option<Platform>,
    /// Assume this platform; render, images and graph then need no cluster
    #[arg(long, value_enum, help_heading = "Cluster")]
    pub platform: Option<Platform>,
    /// The Kubernetes version to assume when there is no cluster
    #[arg(long, value_name = "VERSION", help_heading = "Cluster")]
    pub kube_version: Option<KubeVersion>,

    /// Work on the clusters that this file lists
    #[arg(long, value_name = "FILE", conflicts_with = "context", help_heading = "Fleet")]
    pub fleet: Option<PathBuf>,
    /// Only these: names, or labels such as env=prod; they add up
    #[arg(long, value_name = "NAME,KEY=VALUE", value_delimiter = ',', requires = "fleet", help_heading = "Fleet")]
    pub clusters: Vec<String>,
    /// Only one of N stable shares of them, counted from 0 or from 1
    #[arg(long, value_name = "I/N", requires = "fleet", help_heading = "Fleet")]
    pub shard: Option<Shard>,
    /// In an emergency: do not wait for the clusters that a cluster needs
    #[arg(long, requires = "fleet", help_heading = "Fleet")]
    pub ignore_needs: bool,

    /// Print one JSON event a line
    #[arg(long, help_heading = "Run")]
    pub json: bool,
    /// Show every field of every change, and fold nothing
    #[arg(long, help_heading = "Run")]
    pub full: bool,
    /// A note on the revision, for history
    #[arg(short, long, value_name = "TEXT", value_parser = parse_message, help_heading = "Run")]
    pub message: Option<String>,
    /// The longest that one wait may take [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Run")]
    pub timeout: Option<Duration>,
    /// The most requests in flight
    #[arg(long, value_name = "N", default_value = "64", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Run")]
    pub concurrency: u16,
    /// Skip the waits that no write depends on
    #[arg(long, help_heading = "Run")]
    pub no_wait: bool,
    /// End the run at the first failure, or at a cause that will not heal, such as a third crash
    #[arg(long, help_heading = "Run")]
    pub fail_fast: bool,
    /// Print the logs of Jobs and hooks as they run
    #[arg(long, help_heading = "Run")]
    pub follow_logs: bool,
    /// Never read or show a container's log
    #[arg(long, conflicts_with = "follow_logs", help_heading = "Run")]
    pub no_logs: bool,
    /// Log each decision on stderr; twice, each request too
    #[arg(short, long, action = ArgAction::Count, help_heading = "Run")]
    pub verbose: u8,
}

/// Every revision's message is in the record's head, which is one Secret.
fn parse_message(text: &str) -> Result<String, &'static str> {
    if text.len() > 1000 { Err("it is longer than the limit of 1,000 bytes") } else { Ok(text.to_owned()) }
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

impl Shared {
    pub fn flags(&self) -> Flags {
        let shared = self.clone();
        Flags {
            inventory: inventory::Request {
                files: shared.inventory,
                extra: shared.extra,
                vault_password_file: shared.vault_password_file,
                member: None,
            },
            tags: Tags { only: shared.tags, skip: shared.skip_tags },
            locked: shared.locked,
            offline: shared.offline,
            name: shared.name,
            record_namespace: shared.record_namespace,
            kubeconfig: shared.kubeconfig,
            context: shared.context,
            uid: None,
            ignore_needs: shared.ignore_needs,
            impersonate: shared.impersonate,
            sandbox: shared.sandbox,
            platform: shared.platform,
            kube_version: shared.kube_version,
            timeout: shared.timeout.unwrap_or(DEFAULT_TIMEOUT),
            concurrency: shared.concurrency.into(),
            no_wait: shared.no_wait,
            fail_fast: shared.fail_fast,
            message: shared.message,
            plan_file: command::PlanFile::None,
            logs: if shared.no_logs {
                Logs::Never
            } else if shared.follow_logs {
                Logs::Follow
            } else {
                Logs::InTrouble
            },
            log: match shared.verbose {
                0 => LevelFilter::OFF,
                1 => LevelFilter::DEBUG,
                _ => LevelFilter::TRACE,
            },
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
