//! Finds a chart, tells when its content has changed, and fetches it into the cache.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use regex::Regex;
use walkdir::WalkDir;

use super::command;
use super::release::{Chart, Remote};
use crate::model::{InputError, digest};
use crate::source::location::walk_fault;
use crate::{cache, inventory};

static EXACT_VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$").expect("the pattern is valid"));

impl Chart {
    /// Whether the path is a chart's folder or archive.
    pub fn is_at(path: &Path) -> bool {
        path.join("Chart.yaml").is_file()
            || path.to_str().is_some_and(|name| name.ends_with(".tgz") || name.ends_with(".tar.gz"))
    }

    pub fn locate(source: &inventory::Chart) -> Result<Self, InputError> {
        if [Some(&source.chart), source.repo.as_ref()].into_iter().flatten().any(|url| has_credentials(url)) {
            return Err(InputError::new("a chart's URL holds credentials, which a command line would show")
                .help("log in with `helm registry login`, or use `helm repo add ALIAS` and `chart: ALIAS/NAME`"));
        }
        let path = source.folder.join(&source.chart);
        let oci = source.chart.starts_with("oci://");
        if source.repo.is_none() && !oci && (source.version.is_none() || path.exists()) {
            return Self::local(path, source.version.is_some());
        }
        let (reference, repo) = match &source.repo {
            Some(repo) if repo.starts_with("oci://") => {
                (format!("{}/{}", repo.trim_end_matches('/'), source.chart), None)
            }
            repo => (source.chart.clone(), repo.clone()),
        };
        let pinned =
            source.version.as_ref().map_or(reference.contains("@sha256:"), |version| EXACT_VERSION.is_match(version));
        if !pinned {
            return Err(InputError::new(format!("chart `{reference}` needs an exact version"))
                .help("write it as {chart: …, version: 1.2.3}"));
        }
        Ok(Self::Remote(Remote { reference, repo, version: source.version.clone(), plain_http: source.plain_http }))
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

    /// Changes when the chart does. A published version is taken never to change, so this fetches nothing.
    pub fn digest(&self) -> Result<String, InputError> {
        match self {
            Self::Local(path) => digest_files(path).map_err(|error| unreadable(path, error)),
            Self::Remote(remote) => Ok(digest(&(&remote.reference, &remote.repo, &remote.version))),
        }
    }

    /// An absolute path that Helm can render without the network, fetching the chart if need be.
    pub fn fetch(&self) -> Result<PathBuf, InputError> {
        match self {
            Self::Local(path) => std::path::absolute(path).map_err(|error| unreadable(path, error)),
            Self::Remote(remote) => {
                let folder = cache::folder("charts").ok_or_else(|| {
                    InputError::new("there is nowhere to keep a fetched chart").help("set XDG_CACHE_HOME")
                })?;
                let archive = folder.join(format!("{}.tgz", self.digest()?));
                if !archive.is_file() {
                    download(remote, &folder, &archive)?;
                }
                Ok(archive)
            }
        }
    }
}

fn has_credentials(url: &str) -> bool {
    url.split_once("://").and_then(|(_, rest)| rest.split('/').next()).is_some_and(|host| host.contains('@'))
}

fn unreadable(path: &Path, error: io::Error) -> InputError {
    InputError::new(format!("cannot read the chart at {}: {error}", path.display()))
}

/// Of names and contents only, so that another checkout of the same chart runs no hooks.
fn digest_files(root: &Path) -> io::Result<String> {
    let mut files = Vec::new();
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry.map_err(|error| io::Error::other(walk_fault(&error)))?;
        if entry.file_type().is_file() {
            let content = ring::digest::digest(&ring::digest::SHA256, &fs::read(entry.path())?);
            let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
            files.push((name.display().to_string(), hex::encode(content)));
        }
    }
    Ok(digest(&files))
}

/// The archive appears whole or not at all, whoever else is fetching it.
fn download(remote: &Remote, folder: &Path, archive: &Path) -> Result<(), InputError> {
    let unwritable = |error| InputError::new(format!("cannot cache the chart in {}: {error}", folder.display()));
    fs::create_dir_all(folder).map_err(unwritable)?;
    let staging = tempfile::tempdir_in(folder).map_err(unwritable)?;
    command::pull(remote, staging.path())?;
    let pulled = fs::read_dir(staging.path()).map_err(unwritable)?.next();
    let pulled = pulled.ok_or_else(|| InputError::new(format!("helm fetched nothing for `{}`", remote.reference)))?;
    fs::rename(pulled.map_err(unwritable)?.path(), archive).map_err(unwritable)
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
