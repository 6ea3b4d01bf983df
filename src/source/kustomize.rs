//! Kustomizations, built by the real program.

use std::path::Path;
use std::process::Command;

use super::manifests::{self, Documents};
use super::program;
use super::tally::Tally;
use crate::model::{InputError, Place};
use crate::yaml;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The kustomization's folder, if `path` is that folder or its `kustomization.yaml`.
pub fn folder_of(path: &Path) -> Option<&Path> {
    if FILE_NAMES.iter().any(|name| path.ends_with(name)) && path.is_file() {
        return path.parent();
    }
    FILE_NAMES.iter().any(|name| path.join(name).is_file()).then_some(path)
}

pub fn build(folder: &Path, tally: &Tally) -> Result<Documents, InputError> {
    let place = Place::file(folder.display());
    let documents = yaml::documents(&run(folder)?, &format!("the output of kustomize for {place}"))?;
    manifests::objects_in(documents.into_iter().map(|(manifest, _)| (manifest, place.clone())).collect(), tally)
}

fn run(folder: &Path) -> Result<String, InputError> {
    // A relative path could be taken for a flag, or for a repository to clone.
    let folder = Path::new(".").join(folder);
    for (name, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        match program::run(Command::new(name).arg(verb).arg(&folder), "")? {
            Some(output) if output.succeeded => return Ok(output.stdout),
            Some(output) => return Err(InputError::new(format!("`{name} {verb}` failed: {}", output.stderr.trim()))),
            None => {}
        }
    }
    Err(InputError::new("a kustomization needs `kustomize` or `kubectl`, and neither is on PATH")
        .help("install one: https://kubectl.docs.kubernetes.io/installation/, or conda-forge's `kustomize`"))
}
