//! The flags that every command on an inventory takes, and their translation into [`Flags`].

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args};
use tracing::level_filters::LevelFilter;

use crate::command::{self, Flags};
use crate::inventory;
use crate::inventory::fleet::Shard;
use crate::model::{KubeVersion, Logs, Platform, parse_duration};
use crate::render::Tags;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);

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
