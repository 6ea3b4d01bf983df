//! Kustomizations, built by the real program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::location::Location;
use super::manifests::{self, Documents};
use super::program;
use super::tally::Tally;
use crate::model::{InputError, Place};
use crate::yaml::{self, Node};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The keys whose items may be folders or URLs. kustomize itself keeps every other path within its folder.
const REFERRING_KEYS: [&str; 6] = ["resources", "bases", "components", "generators", "transformers", "validators"];

/// The kustomization's folder, if `location` is that folder or its `kustomization.yaml`.
pub fn folder_of(location: &Location) -> Option<Location> {
    let path = location.path();
    if FILE_NAMES.iter().any(|name| path.ends_with(name)) && path.is_file() {
        return Some(location.parent());
    }
    FILE_NAMES.iter().any(|name| path.join(name).is_file()).then(|| location.clone())
}

/// A fetched kustomization may use only what was fetched with it: anything else is private, or is not locked.
fn check_bounds(folder: &Location, seen: &mut BTreeSet<PathBuf>) -> Result<(), InputError> {
    folder.require()?;
    if !seen.insert(folder.path().canonicalize().unwrap_or_default()) {
        return Ok(());
    }
    for file in FILE_NAMES.iter().map(|name| folder.join(name)).filter(Location::exists) {
        let kustomization = Node::parse(&file.read()?, &file.name())?;
        // kustomize reads its keys in any case.
        let lists =
            kustomization.entries().iter().filter(|(key, _)| REFERRING_KEYS.contains(&key.to_lowercase().as_str()));
        for item in lists.flat_map(|(_, list)| list.items()) {
            let Some(written) = item.text() else { continue };
            let named = folder.join(written);
            // One of several lines is a plugin's configuration, and no path.
            if !named.exists() && !written.trim().contains('\n') {
                return Err(InputError::new(format!("{written} is outside the source that was fetched"))
                    .at(item.place())
                    .help("a remote base cannot be locked: make it a component of its own"));
            }
            if named.is_folder() {
                check_bounds(&named, seen)?;
            }
        }
    }
    Ok(())
}

pub fn build(folder: &Location, tally: &Tally) -> Result<Documents, InputError> {
    if let Location::Fetched { .. } = folder {
        check_bounds(folder, &mut BTreeSet::new())?;
    }
    let folder = folder.path();
    let place = Place::file(folder.display());
    let name = format!("the output of kustomize for {place}");
    let documents = tally.memo.once(&name, || yaml::documents(&run(folder)?, &name))?;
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
