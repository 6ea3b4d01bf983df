//! Digests of what a source's files hold, for telling whether it has changed without rendering it.
//!
//! A digest covers a source's own files and those that they name, wherever they are: a kustomization's bases, a
//! chart's local dependencies, a task's manifests, a template's includes. It holds no absolute path and no time, so
//! every checkout of the same commit gives the same. What cannot be read counts as absent; rendering reports it.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use parking_lot::Mutex;
use ring::digest::SHA256;

use super::kustomize;
use super::location::Location;
use crate::model::digest;
use crate::template::manifest;
use crate::yaml::{self, Node};

const DEFINITION: &str = "component.yaml";
const CHART: &str = "Chart.yaml";

/// Remembers its answers, so that the clusters of a fleet share the reading.
#[derive(Default)]
pub struct Contents(Mutex<HashMap<Location, String>>);

impl Contents {
    /// Of the files that any text within `node` names, each relative to where that text is written.
    pub fn digest_named(&self, node: &Node) -> Vec<String> {
        let mut named = Vec::new();
        paths_in(node, &mut named);
        named.iter().filter(|place| place.exists()).map(|place| self.digest(place)).collect()
    }

    pub fn digest(&self, source: &Location) -> String {
        if let Some(known) = self.0.lock().get(source) {
            return known.clone();
        }
        let found = digest_all(source);
        self.0.lock().insert(source.clone(), found.clone());
        found
    }
}

fn digest_all(source: &Location) -> String {
    let root = if is_index(source) { source.parent() } else { source.clone() };
    let folder = if root.is_folder() { root.clone() } else { root.parent() };
    let mut digests = Vec::new();
    let mut seen = BTreeSet::new();
    let mut pending = vec![root];
    while let Some(place) = pending.pop() {
        for file in files_at(&place) {
            if !seen.insert(without_detours(&file)) {
                continue;
            }
            let bytes = bytes_of(&file);
            let name = file.name().strip_prefix(&place.name()).unwrap_or_default().to_owned();
            digests.push((name, bytes.as_ref().map(|bytes| hex::encode(ring::digest::digest(&SHA256, bytes)))));
            if let Some(text) = bytes.and_then(|bytes| String::from_utf8(bytes).ok()) {
                pending.extend(named_by(&file, &text, &folder));
            }
        }
    }
    digest(&digests)
}

/// Whether it is a file that stands for its folder, and names other files.
fn is_index(file: &Location) -> bool {
    let Location::Disk(path) = file else { return false };
    path.ends_with(DEFINITION) || path.ends_with(CHART) || (path.is_file() && kustomize::folder_of(file).is_some())
}

fn files_at(place: &Location) -> Vec<Location> {
    // The parent of a bare file name is empty.
    let place = if place.path().as_os_str().is_empty() { &Location::Disk(".".into()) } else { place };
    if !place.is_folder() {
        return vec![place.clone()];
    }
    let mut files = place.files().unwrap_or_default();
    // Such a folder is often a project's own, with its notes and what its runs leave there.
    if matches!(place, Location::Disk(_)) && place.join(DEFINITION).exists() {
        files.retain(|file| file.is_template() || [".yaml", ".yml"].iter().any(|ending| file.name().ends_with(ending)));
    }
    files
}

/// So that folders which name each other are read once.
fn without_detours(file: &Location) -> Location {
    match file {
        Location::Disk(path) => Location::Disk(path.canonicalize().unwrap_or_else(|_| path.clone())),
        _ => file.clone(),
    }
}

fn bytes_of(file: &Location) -> Option<Vec<u8>> {
    let Location::Disk(path) = file else { return file.read().ok().map(|text| text.as_bytes().to_vec()) };
    // A pipe could be read only once.
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    if metadata.len() > yaml::MAX_FILE_BYTES as u64 {
        return Some(metadata.len().to_be_bytes().into());
    }
    std::fs::read(path).ok()
}

/// `folder` is what a template's includes are relative to.
fn named_by(file: &Location, text: &str, folder: &Location) -> Vec<Location> {
    let mut named = Vec::new();
    if file.is_template() {
        named.extend(manifest::includes_in(text).map(|name| folder.join(name)));
    } else if is_index(file)
        && let Ok(root) = Node::parse(text, &file.name())
    {
        paths_in(&root, &mut named);
    }
    named.retain(Location::exists);
    named
}

/// Takes any text for a path, since one too many does no harm.
fn paths_in(node: &Node, found: &mut Vec<Location>) {
    if let Some(text) = node.text() {
        // A chart's dependency is `file://PATH`, and a file of a kustomization's generator may be `KEY=PATH`.
        let path = text.trim_start_matches("file://").rsplit('=').next().unwrap_or_default();
        let path = match path.split_once("{{") {
            Some((fixed, _)) => fixed.rsplit_once('/').map_or("", |(folder, _)| folder),
            None => path,
        };
        if !["", ".", "./"].contains(&path) && Path::new(path).is_relative() {
            found.push(Location::Disk(node.folder().to_owned()).join(path));
        }
    }
    for child in node.items().iter().chain(node.entries().iter().map(|(_, child)| child)) {
        paths_in(child, found);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const FILES: [(&str, &str); 12] = [
        ("overlay/kustomization.yaml", "{resources: [../base], secretGenerator: [{envs: [.env]}]}"),
        ("overlay/.env", "a=1"),
        ("base/kustomization.yaml", "resources: [a.yaml, ../overlay]"),
        ("base/a.yaml", "a"),
        ("shop/component.yaml", "tasks: {a: {apply: '../sizes/{{ size }}.yaml'}, b: {apply: b.json}}"),
        ("shop/b.json", "b"),
        ("shop/run.html", "a report"),
        ("sizes/large.yaml", "large"),
        ("chart/Chart.yaml", "dependencies: [{repository: 'file://../base'}]"),
        ("one.yaml.j2", "{% include '_two.j2' %}"),
        ("_two.j2", "two"),
        ("unrelated.yaml", "other"),
    ];

    fn checkout() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in FILES {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }

    #[test]
    fn a_digest_follows_what_the_source_names_and_nothing_else() {
        let sources = ["overlay", "shop/component.yaml", "chart", "one.yaml.j2"];
        let digests = |root: &Path| sources.map(|source| digest_all(&Location::Disk(root.join(source))));
        let before = digests(checkout().path());
        for (edited, expected) in [
            ("base/a.yaml", "overlay chart"),
            ("overlay/.env", "overlay chart"),
            ("sizes/large.yaml", "shop/component.yaml"),
            ("shop/b.json", "shop/component.yaml"),
            ("shop/run.html", ""),
            ("_two.j2", "one.yaml.j2"),
            ("unrelated.yaml", ""),
        ] {
            let folder = checkout();
            fs::write(folder.path().join(edited), "edited").unwrap();
            let after = digests(folder.path());
            let changed: Vec<_> =
                (0..sources.len()).filter(|at| before[*at] != after[*at]).map(|at| sources[at]).collect();
            assert_eq!(changed.join(" "), expected, "{edited}");
        }
    }
}
