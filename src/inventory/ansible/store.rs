//! Ansible's precedence, and what has been read and resolved so far.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use minijinja::{Environment, Error, Value as Jinja};
use parking_lot::Mutex;

use super::outcome::{Outcome, Variable};
use super::raw::{Entry, Vars};
use super::tree::{ALL, CLUSTER, Tree};
use super::vault::Vault;
use super::{document, extra, files};
use crate::model::InputError;
use crate::template::jinja;

const MASTERS: &str = "masters";
/// Stands in for the first master of an inventory that lists none.
const NO_HOST: &str = "localhost";

pub struct Store {
    pub tree: Tree,
    pub vault: Vault,
    pub jinja: Environment<'static>,
    /// The folders that hold the inventories, and their `group_vars` and `host_vars`.
    pub folders: Vec<PathBuf>,
    pub first_master: String,
    pub role_defaults: IndexMap<String, Entry>,
    pub extra: Vars,
    /// About the files that were passed over.
    pub warnings: Vec<String>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    files: HashMap<PathBuf, Arc<Vars>>,
    hosts: HashMap<String, Arc<Vars>>,
    outcomes: HashMap<Variable, Outcome>,
    secrets: BTreeSet<String>,
}

impl Store {
    pub fn load(paths: &[PathBuf], extra: &[String], vault_password_file: Option<&Path>) -> Result<Self, InputError> {
        let vault = Vault::new(vault_password_file)?;
        let mut tree = Tree::default();
        let mut warnings = Vec::new();
        for path in paths {
            warnings.extend(files::read_inventory(path, &vault, &mut tree)?);
        }
        let mut jinja = jinja::environment();
        jinja.add_filter("extract", extract);
        let folder = |path: &PathBuf| if path.is_dir() { path } else { path.parent().unwrap_or(path) }.to_owned();
        Ok(Self {
            first_master: first_master(&tree).to_owned(),
            folders: paths.iter().map(folder).collect(),
            role_defaults: document::parse(include_str!("role_defaults.yaml"), "openshift-ansible's defaults", false)?,
            extra: extra::parse(extra, &vault)?,
            jinja,
            warnings,
            memory: Mutex::default(),
            tree,
            vault,
        })
    }

    /// The groups that give a host variables, weakest first and without `all`.
    pub fn groups_of<'a>(&'a self, host: &str) -> Vec<&'a str> {
        let mut also = Vec::new();
        if host == self.first_master {
            also.push(CLUSTER);
            if self.tree.hosts_of(MASTERS).is_empty() {
                also.push(MASTERS);
            }
        }
        self.tree.groups_of(host, &also)
    }

    /// A host's variables. Each layer replaces whole values of those before it.
    pub fn vars_of(&self, host: &str) -> Result<Arc<Vars>, InputError> {
        if let Some(vars) = self.memory.lock().hosts.get(host) {
            return Ok(Arc::clone(vars));
        }
        let groups = self.groups_of(host);
        let mut vars = Vars::new();
        let mut add = |layer: &Vars| vars.extend(layer.clone());
        [ALL].iter().chain(&groups).filter_map(|group| self.tree.group_vars(group)).for_each(&mut add);
        add(&self.beside("group_vars", &[ALL])?);
        add(&self.beside("group_vars", &groups)?);
        self.tree.host_vars(host).for_each(&mut add);
        add(&self.beside("host_vars", &[host])?);
        add(&self.extra);
        let vars = Arc::new(vars);
        self.memory.lock().hosts.insert(host.to_owned(), Arc::clone(&vars));
        Ok(vars)
    }

    /// What the folders called `kind` beside the inventories hold for these groups or hosts.
    fn beside(&self, kind: &str, names: &[&str]) -> Result<Vars, InputError> {
        let mut vars = Vars::new();
        for folder in self.folders.iter().map(|folder| folder.join(kind)) {
            for name in names {
                let known = self.memory.lock().files.get(&folder.join(name)).cloned();
                let layer = known.map_or_else(|| files::vars_in(&folder, name, &self.vault).map(Arc::new), Ok)?;
                vars.extend(Vars::clone(&layer));
                self.memory.lock().files.insert(folder.join(name), layer);
            }
        }
        Ok(vars)
    }

    /// Resolves each variable once, so that the work stays linear however often templates name each other.
    pub fn remember(&self, variable: &Variable, resolve: impl FnOnce() -> Outcome) -> Outcome {
        if let Some(outcome) = self.memory.lock().outcomes.get(variable) {
            return outcome.clone();
        }
        let outcome = resolve();
        self.memory.lock().outcomes.insert(variable.clone(), outcome.clone());
        outcome
    }

    pub fn add_secret(&self, text: &str) {
        self.memory.lock().secrets.insert(text.to_owned());
    }

    pub fn secrets(&self) -> Vec<String> {
        self.memory.lock().secrets.iter().cloned().collect()
    }
}

/// Ansible's filter: `from[key]`, and then each key of `more` within that.
fn extract(key: &Jinja, from: &Jinja, more: Option<Jinja>) -> Result<Jinja, Error> {
    let more: Vec<Jinja> = match more {
        Some(keys) if keys.as_object().is_some() => keys.try_iter()?.collect(),
        key => key.into_iter().collect(),
    };
    more.iter().try_fold(from.get_item(key)?, |value, key| value.get_item(key))
}

/// With no masters, an inventory of one host means that host. Among several, none is more likely than another,
/// and a node's variables must not be taken for the cluster's.
fn first_master(tree: &Tree) -> &str {
    match (&tree.hosts_of(MASTERS)[..], &tree.hosts_of(ALL)[..]) {
        ([first, ..], _) | ([], [first]) => first,
        _ => NO_HOST,
    }
}
