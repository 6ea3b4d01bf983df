//! What the user asked for, beside the command itself. A flag overrides the inventory's setting of that name.

use std::path::PathBuf;
use std::time::Duration;

use tracing::level_filters::LevelFilter;

use super::plan_file::PlanFile;
use crate::inventory::{self, Inventory, Settings};
use crate::kube::names;
use crate::model::{InputError, Installation, KubeVersion, Logs, Place, Platform, digest};
use crate::plan::Options;
use crate::render::Tags;
use crate::run::Requester;
use crate::source::Store;
use crate::source::remote::Fetcher;

/// The flags that every command with an inventory takes.
#[derive(Clone)]
pub struct Flags {
    pub inventory: inventory::Request,
    pub tags: Tags,
    /// The lock file must not change.
    pub locked: bool,
    /// Nothing may be fetched.
    pub offline: bool,
    pub name: Option<String>,
    pub record_namespace: Option<String>,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// From a fleet's entry.
    pub uid: Option<String>,
    pub ignore_needs: bool,
    pub impersonate: Option<String>,
    pub sandbox: Option<Platform>,
    pub platform: Option<Platform>,
    pub kube_version: Option<KubeVersion>,
    pub timeout: Duration,
    pub concurrency: usize,
    pub no_wait: bool,
    pub fail_fast: bool,
    pub logs: Logs,
    /// For the revision, in `history`.
    pub message: Option<String>,
    pub plan_file: PlanFile,
    /// How much is logged: `DEBUG` for decisions, `TRACE` for requests too.
    pub log: LevelFilter,
}

/// What `install` and `plan` may do without asking.
#[derive(Clone, Copy, Default)]
pub struct Consent {
    pub adopt: bool,
    pub prune: bool,
    pub delete_data: bool,
}

/// What `uninstall` and `rollback` may do without asking.
#[derive(Clone, Copy)]
pub struct Removal {
    pub yes: bool,
    pub delete_data: bool,
}

impl Consent {
    pub(super) fn options(self, flags: &Flags) -> Options {
        let Self { adopt, prune, delete_data } = self;
        Options { adopt, prune, delete_data, no_wait: flags.no_wait, ..Options::default() }
    }
}

impl Removal {
    pub(super) fn options(self, flags: &Flags) -> Options {
        Options { prune: true, delete_data: self.delete_data, no_wait: flags.no_wait, ..Options::default() }
    }
}

impl Flags {
    /// An inventory's settings, with the flags that override them.
    pub fn over(&self, settings: &Settings) -> Result<Settings, InputError> {
        let mut settings = settings.clone();
        if let Some(name) = &self.name {
            settings.name = checked_label("--name", name)?;
        }
        if let Some(namespace) = &self.record_namespace {
            settings.record_namespace = checked_label("--record-namespace", namespace)?;
        }
        settings.context = self.context.clone().or(settings.context);
        settings.uid = self.uid.clone().or(settings.uid);
        settings.platform = self.platform.or(settings.platform);
        Ok(settings)
    }

    pub(super) fn installation(&self, settings: &Settings) -> Result<Installation, InputError> {
        let Settings { name, record_namespace, .. } = self.over(settings)?;
        let mut id = format!("{name}.{record_namespace}");
        // It is the value of a label, which has room for 63 characters.
        if id.len() > 63 {
            id = format!("{}{}", &id[..31], digest(&id));
        }
        Ok(Installation { name, record_namespace, id })
    }

    pub fn store(&self) -> Store {
        let home = self.inventory.files.first().and_then(|first| first.parent()).map(PathBuf::from);
        Store { home: home.unwrap_or_default(), offline: self.offline, timeout: self.timeout }
    }

    /// Of a command that works from the record alone.
    pub(super) fn requester(&self) -> Requester {
        Requester {
            message: self.message.clone(),
            impersonate: self.impersonate.clone(),
            ignores_needs: self.ignore_needs,
            ..Requester::default()
        }
    }

    pub(super) fn fetcher<'a>(&self, store: &'a Store, progress: &'a (dyn Fn(&str) + Sync)) -> Fetcher<'a> {
        Fetcher { store, is_frozen: self.locked, progress }
    }

    /// The inventory with its remote sources fetched. It blocks.
    pub(super) fn fetched_inventory(&self, progress: &(dyn Fn(&str) + Sync)) -> Result<Inventory, InputError> {
        let mut inventory = inventory::load(&self.inventory)?;
        self.fetcher(&self.store(), progress).fetch(&mut inventory)?;
        Ok(inventory)
    }

    pub(super) fn names_cluster(&self) -> bool {
        self.sandbox.is_some() || self.kubeconfig.is_some() || self.context.is_some()
    }
}

fn checked_label(flag: &str, name: &str) -> Result<String, InputError> {
    names::check_label("name", name).map_err(|error| error.at(Place::file(flag)))?;
    Ok(name.to_owned())
}
