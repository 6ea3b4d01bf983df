//! The dependencies that a chart's folder lacks. They are fetched by its `Chart.lock` like any other chart, and Helm is
//! given a folder of links, so that nothing is written to the user's.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rayon::prelude::*;
use tempfile::TempDir;

use super::contents::Contents;
use super::remote::Remote;
use crate::inventory;
use crate::model::InputError;
use crate::source::parallel::in_order;
use crate::source::store::Store;
use crate::yaml::{self, Dialect, Node};

/// `file://` dependencies may form a cycle.
const MAX_DEPTH: usize = 10;

pub enum Dependency {
    Remote(Remote),
    /// With what it lacks in turn.
    Folder(PathBuf, Vec<Dependency>),
}

/// A chart that Helm can render without the network.
pub struct Complete {
    pub path: PathBuf,
    _links: Option<TempDir>,
}

/// The items of `dependencies` in the first of these files that has any.
fn listed(folder: &Path, files: [&str; 2]) -> Result<Vec<Node>, InputError> {
    for file in files.map(|name| folder.join(name)).iter().filter(|file| file.is_file()) {
        let document = Node::parse_as(Dialect::Helm, &yaml::read(file)?, &file.display().to_string())?;
        if let Some(dependencies) = document.get("dependencies") {
            return Ok(dependencies.items().to_vec());
        }
    }
    Ok(Vec::new())
}

fn declared(folder: &Path) -> Result<Vec<Node>, InputError> {
    listed(folder, ["Chart.yaml", "requirements.yaml"])
}

fn field<'a>(item: &'a Node, key: &str) -> &'a str {
    item.get(key).and_then(Node::text).unwrap_or_default()
}

pub fn names_a_folder(chart: &Path) -> Result<bool, InputError> {
    Ok(declared(chart)?.iter().any(|item| field(item, "repository").starts_with("file://")))
}

/// `bounds` is the folder that a fetched chart may not leave.
pub fn missing(chart: &Path, bounds: Option<&Path>) -> Result<Vec<Dependency>, InputError> {
    missing_at(chart, bounds, 0)
}

fn missing_at(chart: &Path, bounds: Option<&Path>, depth: usize) -> Result<Vec<Dependency>, InputError> {
    let declared = declared(chart)?;
    if declared.is_empty() {
        return Ok(Vec::new());
    }
    if depth > MAX_DEPTH {
        return Err(InputError::new("the chart's dependencies form a cycle").at(declared[0].place()));
    }
    let subcharts = chart.join("charts").read_dir().into_iter().flatten().flatten();
    let mut present: BTreeSet<String> =
        subcharts.filter_map(|entry| Some(Contents::read(&entry.path()).ok()?.name())).collect();
    let locked = listed(chart, ["Chart.lock", "requirements.lock"])?;
    let mut missing = Vec::new();
    for item in &declared {
        let (name, repository) = (field(item, "name"), field(item, "repository"));
        // With no repository it must be in `charts/`, and Helm says so.
        if repository.is_empty() || !present.insert(name.to_owned()) {
            continue;
        }
        let dependency = match repository.strip_prefix("file://") {
            Some(path) => folder(&chart.join(path), bounds, depth),
            None => remote(item, locked.iter().find(|pin| field(pin, "name") == name)),
        };
        missing
            .push(dependency.map_err(|error| error.within(format_args!("the dependency `{name}`")).at(item.place()))?);
    }
    Ok(missing)
}

fn folder(path: &Path, bounds: Option<&Path>, depth: usize) -> Result<Dependency, InputError> {
    let real = path.canonicalize().map_err(|_| InputError::new(format!("there is no chart at {}", path.display())))?;
    if bounds.is_some_and(|bounds| !bounds.canonicalize().is_ok_and(|bounds| real.starts_with(bounds))) {
        return Err(InputError::new(format!("{} is outside the source that was fetched", path.display())));
    }
    let below = missing_at(&real, bounds, depth + 1)?;
    Ok(Dependency::Folder(real, below))
}

fn remote(item: &Node, locked: Option<&Node>) -> Result<Dependency, InputError> {
    let (name, repository) = (field(item, "name"), field(item, "repository"));
    let (chart, repo) = match repository.strip_prefix('@').or(repository.strip_prefix("alias:")) {
        Some(alias) => (format!("{alias}/{name}"), None),
        None => (name.to_owned(), Some(repository.to_owned())),
    };
    let at_version_of = |node: &Node| {
        let version = Some(field(node, "version").to_owned());
        let remote =
            Remote::of(&inventory::Chart { chart: chart.clone(), repo: repo.clone(), version, ..Default::default() })?;
        Ok::<_, InputError>(remote.filter(Remote::is_exact))
    };
    let help = "run `helm dependency update` in the chart's folder, and keep its Chart.lock";
    let bare = |node| field(node, "version").trim_start_matches('v');
    match (at_version_of(item)?, locked) {
        (Some(_), Some(locked)) if bare(item) != bare(locked) => {
            Err(InputError::new("Chart.lock has another version").help(help))
        }
        (Some(exact), _) => Ok(Dependency::Remote(exact)),
        (None, locked) => {
            let pinned = locked.map(at_version_of).transpose()?.flatten();
            pinned.map(Dependency::Remote).ok_or_else(|| InputError::new("no Chart.lock pins its range").help(help))
        }
    }
}

impl Dependency {
    /// Itself, and all that it lacks in turn.
    pub fn flatten(&self) -> Vec<&Self> {
        match self {
            Self::Remote(_) => vec![self],
            Self::Folder(_, below) => below.iter().flat_map(Self::flatten).chain([self]).collect(),
        }
    }
}

/// `chart` is an absolute path.
pub fn complete(chart: PathBuf, missing: &[Dependency], store: &Store) -> Result<Complete, InputError> {
    if missing.is_empty() {
        return Ok(Complete { path: chart, _links: None });
    }
    let links = tempfile::tempdir().map_err(unlinkable)?;
    let path = links.path().join("chart");
    link(&chart, missing, &path, store)?;
    Ok(Complete { path, _links: Some(links) })
}

fn link(chart: &Path, missing: &[Dependency], to: &Path, store: &Store) -> Result<(), InputError> {
    let subcharts = to.join("charts");
    fs::create_dir_all(&subcharts).map_err(unlinkable)?;
    for (from, to) in [(chart.to_owned(), to), (chart.join("charts"), &subcharts)] {
        for entry in from.read_dir().into_iter().flatten().flatten() {
            let link = to.join(entry.file_name());
            if link != subcharts {
                symlink(entry.path(), link).map_err(unlinkable)?;
            }
        }
    }
    in_order(missing.par_iter().enumerate().map(|(number, dependency)| match dependency {
        Dependency::Folder(folder, below) => {
            link(folder, below, &subcharts.join(format!("dependency-{number}")), store)
        }
        Dependency::Remote(remote) => {
            let archive = std::path::absolute(remote.fetch(store)?).map_err(unlinkable)?;
            symlink(archive, subcharts.join(format!("dependency-{number}.tgz"))).map_err(unlinkable)
        }
    }))
    .map(drop)
}

fn unlinkable(error: io::Error) -> InputError {
    InputError::new(format!("cannot put the chart together with its dependencies: {error}")).help("check TMPDIR")
}
