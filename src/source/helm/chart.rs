//! Finds a chart, tells when its content has changed, and fetches what it needs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

use super::dependencies::{self, Complete, Dependency};
use super::release::Chart;
use super::remote::Remote;
use crate::inventory;
use crate::model::{InputError, digest};
use crate::source::limits::check_walk;
use crate::source::location::walk_fault;
use crate::source::store::Store;

impl Chart {
    /// Whether the path is a chart's folder or archive.
    pub fn is_at(path: &Path) -> bool {
        path.join("Chart.yaml").is_file()
            || path.to_str().is_some_and(|name| name.ends_with(".tgz") || name.ends_with(".tar.gz"))
    }

    pub fn locate(source: &inventory::Chart) -> Result<Self, InputError> {
        match Remote::of(source)? {
            None => Self::local(source.folder.join(&source.chart), source.version.is_some()),
            // The version of a chart that is locked is whatever its author called it.
            Some(remote) if remote.is_exact() || remote.digest.is_some() => Ok(Self::Remote(remote)),
            Some(remote) => Err(InputError::new(format!("chart `{}` needs an exact version here", remote.reference))
                .help("only a component's `source` takes a range, since only that is locked")),
        }
    }

    fn local(path: PathBuf, versioned: bool) -> Result<Self, InputError> {
        if !path.exists() {
            return Err(InputError::new(format!("there is no chart at {}", path.display()))
                .help("a chart in a repository needs `repo` and `version`"));
        }
        if versioned {
            return Err(InputError::new(format!("the chart at {} has its own version", path.display()))
                .help("remove `version`, or add the `repo` to fetch it from"));
        }
        Ok(Self::Local(path))
    }

    /// For people. An archive is known by its name, which Helm gives the version.
    pub fn version(&self) -> Option<String> {
        match self {
            Self::Local(path) if path.is_dir() => {
                let chart = crate::yaml::Node::parse(&crate::yaml::read(&path.join("Chart.yaml")).ok()?, "").ok()?;
                chart.get("version")?.typed().ok()
            }
            Self::Local(archive) => Some(archive.file_stem()?.to_string_lossy().into_owned()),
            Self::Remote(remote) => remote.version.clone(),
        }
    }

    /// Changes when the chart does. It fetches nothing.
    pub fn digest(&self, bounds: Option<&Path>) -> Result<String, InputError> {
        let path = match self {
            Self::Local(path) => path,
            Self::Remote(remote) => return Ok(remote.identity()),
        };
        let of_files = |path: &Path| digest_files(path).map_err(|error| unreadable(path, error));
        let mut combined = of_files(path)?;
        if dependencies::names_a_folder(path)? {
            for dependency in dependencies::missing(path, bounds)?.iter().flat_map(Dependency::flatten) {
                if let Dependency::Folder(folder, _) = dependency {
                    combined = digest(&(combined, of_files(folder)?));
                }
            }
        }
        Ok(combined)
    }

    /// Fetches the chart, or the dependencies that its folder lacks.
    pub fn complete(&self, bounds: Option<&Path>, store: &Store) -> Result<Complete, InputError> {
        let (path, missing) = match self {
            Self::Local(path) => (path.clone(), dependencies::missing(path, bounds)?),
            Self::Remote(remote) => (remote.fetch(store)?, Vec::new()),
        };
        dependencies::complete(std::path::absolute(&path).map_err(|error| unreadable(&path, error))?, &missing, store)
    }

    /// What [`Self::complete`] would fetch.
    pub fn remotes(&self, bounds: Option<&Path>) -> Result<Vec<Remote>, InputError> {
        let missing = match self {
            Self::Local(path) => dependencies::missing(path, bounds)?,
            Self::Remote(remote) => return Ok(vec![remote.clone()]),
        };
        let remotes = missing.iter().flat_map(Dependency::flatten).filter_map(|dependency| match dependency {
            Dependency::Remote(remote) => Some(remote.clone()),
            Dependency::Folder(..) => None,
        });
        Ok(remotes.collect())
    }
}

fn unreadable(path: &Path, error: io::Error) -> InputError {
    InputError::new(format!("cannot read the chart at {}: {error}", path.display()))
}

/// Of names and contents only, so that another checkout of the same chart runs no hooks.
fn digest_files(root: &Path) -> io::Result<String> {
    let mut files = Vec::new();
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    for (met, entry) in walk.filter_entry(|entry| entry.file_name() != ".git").enumerate() {
        check_walk(met)?;
        let entry = entry.map_err(|error| io::Error::other(walk_fault(&error)))?;
        if entry.file_type().is_file() {
            let content = ring::digest::digest(&ring::digest::SHA256, &fs::read(entry.path())?);
            let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
            files.push((name.display().to_string(), hex::encode(content)));
        }
    }
    Ok(digest(&files))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_chart_is_pinned_and_holds_no_password() {
        for (chart, repo, version, expected) in [
            ("a", Some("https://r.example"), Some("v1.2.3-rc.1"), Ok("a")),
            ("a", Some("oci://r.example/charts/"), Some("1.2.3"), Ok("oci://r.example/charts/a")),
            ("oci://r.example/a@sha256:00", None, None, Ok("oci://r.example/a@sha256:00")),
            ("alias/a", None, Some("1.2.3"), Ok("alias/a")),
            ("a", Some("https://r.example"), None, Err("exact version")),
            ("a", Some("https://r.example"), Some("^1.2.3"), Err("exact version")),
            ("a", Some("https://me:hunter2@r.example"), Some("1.2.3"), Err("credentials")),
            ("https://me:hunter2@r.example/a.tgz", None, None, Err("credentials")),
            ("./absent", None, None, Err("no chart at")),
        ] {
            let (repo, version) = (repo.map(String::from), version.map(String::from));
            match (
                Chart::locate(&inventory::Chart { chart: chart.into(), repo, version, ..Default::default() }),
                expected,
            ) {
                (Ok(Chart::Remote(remote)), Ok(reference)) => assert_eq!(remote.reference, reference),
                (Err(error), Err(cause)) => {
                    assert!(error.message.contains(cause) && !error.message.contains("hunter2"))
                }
                (got, _) => panic!("{chart}: {got:?}"),
            }
        }
    }
}
