//! Reads an openshift-ansible inventory as it is.
//!
//! The roles ran on the first master, so the variables are that host's. An inventory holds hundreds of unrelated
//! keys, passwords among them: a value is expanded or decrypted only when it is asked for, and no error quotes one.

mod document;
mod extra;
mod files;
mod ini;
mod literal;
mod lookup;
mod outcome;
mod range;
mod raw;
mod store;
mod template;
#[cfg(test)]
mod tests;
mod tree;
mod vault;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

pub use self::files::is_ansible;
use self::raw::Vars;
use self::store::Store;
use crate::model::{InputError, Place};

/// The variables that the roles would have seen.
#[derive(Clone)]
pub struct Variables {
    store: Arc<Store>,
    vars: Arc<Vars>,
}

impl Variables {
    /// `files` are inventories or folders of them, and `extra` the arguments of `-e`. Later ones win.
    pub fn load(files: &[PathBuf], extra: &[String], vault_password_file: Option<&Path>) -> Result<Self, InputError> {
        let store = Arc::new(Store::load(files, extra, vault_password_file)?);
        Ok(Self { vars: store.vars_of(&store.first_master)?, store })
    }

    /// A variable's value, with its templates expanded and its vaults opened.
    pub fn get(&self, name: &str) -> Result<Option<Value>, InputError> {
        Ok(template::resolve(&self.store, name)?.map(|resolved| resolved.value))
    }

    /// Whether any of a variable's value came out of a vault.
    pub fn is_vaulted(&self, name: &str) -> Result<bool, InputError> {
        Ok(template::resolve(&self.store, name)?.is_some_and(|resolved| resolved.secret))
    }

    /// Where the winning definition is.
    pub fn place(&self, name: &str) -> Option<Place> {
        self.vars.get(name).map(|entry| entry.place.clone())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.vars.keys().map(String::as_str)
    }

    /// One for each file of a folder that was passed over.
    pub fn warnings(&self) -> &[String] {
        &self.store.warnings
    }

    /// The names that `-e` sets.
    pub fn extra_names(&self) -> impl Iterator<Item = &str> {
        self.store.extra.keys().map(String::as_str)
    }

    /// The texts resolved so far that came out of a vault, or were made from one that did.
    pub fn secrets(&self) -> Vec<String> {
        self.store.secrets()
    }

    /// The `ansible` of expressions. It resolves a key when asked for it, and cannot be listed.
    pub fn to_template_value(&self) -> minijinja::Value {
        template::for_components(&self.store)
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variables").finish_non_exhaustive()
    }
}
