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

/// The keys whose items may be folders or URLs.
const BASE_KEYS: [&str; 3] = ["resources", "bases", "components"];
const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];
/// At any depth, the keys of files. kustomize keeps those within their folder, but downloads one that is a URL.
const FILE_KEYS: [&str; 8] =
    ["path", "paths", "files", "env", "envs", "crds", "configurations", "patchesstrategicmerge"];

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
        check_no_url(&kustomization, "")?;
        // kustomize reads its keys in any case.
        for (key, list) in kustomization.entries().iter().map(|(key, list)| (key.to_lowercase(), list)) {
            let is_plugins = PLUGIN_KEYS.contains(&key.as_str());
            if is_plugins || BASE_KEYS.contains(&key.as_str()) {
                list.items().iter().try_for_each(|item| check_item(item, is_plugins, folder, seen))?;
            }
        }
    }
    Ok(())
}

fn check_item(item: &Node, is_plugin: bool, folder: &Location, seen: &mut BTreeSet<PathBuf>) -> Result<(), InputError> {
    let Some(written) = item.text() else { return Ok(()) };
    let named = folder.join(written);
    if named.exists() && named.is_folder() {
        return check_bounds(&named, seen);
    }
    // A plugin's configuration may stand in place of a path. kustomize takes it for a path if it cannot parse it.
    let is_inline =
        is_plugin && written.trim().contains('\n') && !written.contains("/..") && !written.starts_with(['/', '.']);
    if !named.exists() && !is_inline {
        return Err(outside(written, item));
    }
    if !is_plugin {
        return Ok(());
    }
    let configuration = if named.exists() { named.read()?.into_owned() } else { written.to_owned() };
    let documents = yaml::documents(&configuration, &item.file)?;
    if !named.exists() && !documents.iter().all(|(document, _)| document.get("kind").is_some()) {
        return Err(outside(written, item));
    }
    documents.into_iter().try_for_each(|(document, _)| check_no_url(&item.holding(document), ""))
}

/// `key` is the nearest one above `node`.
fn check_no_url(node: &Node, key: &str) -> Result<(), InputError> {
    match node.text() {
        Some(text) if FILE_KEYS.contains(&key) && text.contains("://") && !text.trim().contains('\n') => {
            Err(outside(text, node))
        }
        _ => {
            node.items().iter().try_for_each(|item| check_no_url(item, key))?;
            node.entries().iter().try_for_each(|(key, value)| check_no_url(value, &key.to_lowercase()))
        }
    }
}

fn outside(written: &str, item: &Node) -> InputError {
    InputError::new(format!("{written} is outside the source that was fetched"))
        .at(item.place())
        .help("a remote file or base cannot be locked: make it a component of its own")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fetched_kustomization_names_nothing_outside_it_and_no_url() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("plugin.yaml"), "{kind: PatchTransformer, path: 'https://a.example/a'}")
            .unwrap();
        let folder = Location::Fetched { path: root.path().to_owned(), roots: vec![root.path().to_owned()] };
        for (text, is_allowed) in [
            (r#"resources: ["a\nb/../../private"]"#, false),
            (r#"transformers: ["kind: a\nb: c/../../private"]"#, false),
            ("patches: [{path: 'https://a.example/a'}]", false),
            ("configMapGenerator: [{files: ['a=https://a.example/a']}]", false),
            ("transformers: [plugin.yaml]", false),
            (r#"transformers: ["kind: LabelTransformer\nlabels: {a: b}"]"#, true),
            ("{resources: [plugin.yaml], configMapGenerator: [{literals: ['a=https://a.example']}]}", true),
        ] {
            std::fs::write(root.path().join("kustomization.yaml"), text).unwrap();
            assert_eq!(check_bounds(&folder, &mut BTreeSet::new()).is_ok(), is_allowed, "{text}");
        }
    }
}
