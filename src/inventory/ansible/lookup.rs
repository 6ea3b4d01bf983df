//! `lookup('env', …)` and `lookup('file', …)`. What they give is never expanded again.

use std::env::{self, VarError};
use std::path::Path;

use minijinja::Value;
use minijinja::value::{Kwargs, Rest, from_args};

use super::files;
use super::store::Store;
use crate::model::InputError;

pub struct Found {
    pub text: String,
    pub vaulted: bool,
}

/// One result for each term.
pub fn call(store: &Store, arguments: &[Value]) -> Result<Vec<Found>, InputError> {
    let misuse = |_| InputError::new("lookup takes a plugin's name, text, and the options default, lstrip or rstrip");
    let (positional, options): (&[Value], Kwargs) = from_args(arguments).map_err(misuse)?;
    let (plugin, terms): (String, Rest<String>) = from_args(positional).map_err(misuse)?;
    let default: Option<String> = options.get("default").map_err(misuse)?;
    let lstrip = options.get::<Option<bool>>("lstrip").map_err(misuse)?.unwrap_or(false);
    let rstrip = options.get::<Option<bool>>("rstrip").map_err(misuse)?.unwrap_or(true);
    options.assert_all_used().map_err(misuse)?;

    let find = |term: &String| match plugin.trim_start_matches("ansible.builtin.") {
        "env" => match env::var(term) {
            Ok(text) => Ok(Found { text, vaulted: false }),
            Err(VarError::NotPresent) => Ok(Found { text: default.clone().unwrap_or_default(), vaulted: false }),
            Err(VarError::NotUnicode(_)) => Err(InputError::new(format!("${term} is not UTF-8 text"))),
        },
        "file" => {
            let (text, vaulted) = file(store, Path::new(term))?;
            let text = if lstrip { text.trim_start() } else { &text };
            Ok(Found { text: if rstrip { text.trim_end() } else { text }.to_owned(), vaulted })
        }
        other => Err(InputError::new(format!("lookup('{other}') is not supported, only 'env' and 'file'"))
            .help("put its result in a file, or pass the variable with -e")),
    };
    terms.iter().map(find).collect()
}

/// Ansible looks beside the playbook, and in `files` there. The inventory's folder takes its place.
fn file(store: &Store, path: &Path) -> Result<(String, bool), InputError> {
    let mut candidates = store.folders.iter().flat_map(|folder| [folder.join("files").join(path), folder.join(path)]);
    let found = candidates.find(|candidate| candidate.exists());
    files::read(found.as_deref().unwrap_or(path), &store.vault).map_err(|error| InputError {
        place: None,
        message: format!("lookup('file'): {error}"),
        ..error
    })
}
