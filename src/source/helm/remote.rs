//! A chart in a repository or a registry. Helm fetches it, so its logins, and its reading of a range, hold.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::program::{complaint, helm, not_installed};
use crate::inventory::{self, has_credentials};
use crate::model::{Fields, InputError, digest};
use crate::source::limits::MAX_SOURCE_BYTES;
use crate::source::program;
use crate::source::store::{Found, Name, Shape, Store, check_locked, check_vendored, sha256_of_file};
use crate::yaml::Node;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remote {
    /// A name in `repo`, an `oci://` reference, or `alias/name` after `helm repo add`.
    pub reference: String,
    pub repo: Option<String>,
    /// Only a reference with a digest has none.
    pub version: Option<String>,
    pub plain_http: bool,
    /// Of its archive, if the lock file pins it.
    pub digest: Option<String>,
}

impl Remote {
    /// `None` for a chart on disk.
    pub fn of(source: &inventory::Chart) -> Result<Option<Self>, InputError> {
        if [Some(&source.chart), source.repo.as_ref()].into_iter().flatten().any(|url| has_credentials(url)) {
            return Err(InputError::new("a chart's URL holds credentials, which a command line would show")
                .help("log in with `helm registry login`, or use `helm repo add ALIAS` and `chart: ALIAS/NAME`"));
        }
        let is_local = source.version.is_none() || source.folder.join(&source.chart).exists();
        if source.repo.is_none() && !source.chart.starts_with("oci://") && is_local {
            return Ok(None);
        }
        let (reference, repo) = match &source.repo {
            Some(repo) if repo.starts_with("oci://") => {
                (format!("{}/{}", repo.trim_end_matches('/'), source.chart), None)
            }
            repo => (source.chart.clone(), repo.clone()),
        };
        if source.version.is_none() && !reference.contains("@sha256:") {
            return Err(InputError::new(format!("chart `{reference}` needs an exact version, or a range"))
                .help("write it as {chart: …, version: 1.2.3}"));
        }
        let (version, digest) = (source.version.clone(), source.digest.clone());
        Ok(Some(Self { reference, repo, version, plain_http: source.plain_http, digest }))
    }

    pub fn is_exact(&self) -> bool {
        self.version.as_deref().is_none_or(is_exact)
    }

    /// A published version is taken never to change, so this tells the chart without fetching it.
    pub fn identity(&self) -> String {
        digest(&(&self.reference, &self.repo, &self.version))
    }

    pub fn name(&self) -> Name {
        let chart = self.reference.split('@').next().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
        let label = self.version.as_ref().map_or_else(|| chart.to_owned(), |version| format!("{chart}-{version}"));
        let key = self.digest.as_ref().map_or_else(|| self.identity(), |digest| digest.replace("sha256:", ""));
        Name { label, key, shape: Shape::ChartArchive }
    }

    /// Its archive, which is fetched if the store lacks it.
    pub fn fetch(&self, store: &Store) -> Result<PathBuf, InputError> {
        match (store.find(&self.name()), &self.digest) {
            (Some(Found::Vendored(path)), Some(locked)) => {
                check_vendored(&path, locked, &sha256_of_file(&path)?).map(|()| path)
            }
            (Some(Found::Vendored(path) | Found::Cached(path)), _) => Ok(path),
            (None, _) => {
                let staging = store.staging(Shape::ChartArchive).map_err(|error| error.within(self.title()))?;
                let archive = self.pull(staging.path(), store.timeout)?;
                if let Some(locked) = &self.digest {
                    check_locked(locked, &sha256_of_file(&archive)?)?;
                }
                store.keep(&archive, &self.name())
            }
        }
    }

    pub fn vendor(&self, store: &Store) -> Result<PathBuf, InputError> {
        store.vendor(&self.fetch(store)?, &self.name())
    }

    /// Fetches the newest version in its range, and returns that with its digest.
    pub fn pin(&self, store: &Store) -> Result<Self, InputError> {
        let staging = store.staging(Shape::ChartArchive)?;
        self.refresh_alias(staging.path(), store.timeout)?;
        let archive = self.pull(staging.path(), store.timeout)?;
        let mut pinned = Self { digest: Some(sha256_of_file(&archive)?), ..self.clone() };
        if !self.is_exact() {
            let shown = self.run(helm("show").args(["chart", "--"]).arg(&archive), staging.path(), store.timeout)?;
            pinned.version = Some(version_in(&shown)?);
        }
        store.keep(&archive, &pinned.name())?;
        Ok(pinned)
    }

    /// The newest version in its range, and the newest of all.
    pub fn latest(&self, work: &Path, timeout: Duration) -> Result<(String, String), InputError> {
        self.refresh_alias(work, timeout)?;
        let version_of =
            |chart: &Self| version_in(&self.run(chart.locate(helm("show").arg("chart")), work, timeout)?);
        let in_range = version_of(self)?;
        let reference = self.reference.split('@').next().unwrap_or_default().to_owned();
        // A range with no pre-release in it admits none, so a pre-release that is wanted may be the newest there is.
        let newest = version_of(&Self { reference, version: Some(format!(">={in_range}")), ..self.clone() })?;
        Ok((in_range, newest))
    }

    fn pull(&self, folder: &Path, timeout: Duration) -> Result<PathBuf, InputError> {
        self.run(self.locate(helm("pull").arg("--destination").arg(folder)), folder, timeout)?;
        let pulled = folder.read_dir().ok().and_then(|mut entries| entries.next()?.ok()).map(|entry| entry.path());
        // Helm saves whatever it is sent, and the cache would keep that for ever.
        let is_whole = |path: &PathBuf| {
            let unpacked = std::fs::File::open(path).map(flate2::read::GzDecoder::new);
            unpacked.and_then(|file| std::io::copy(&mut file.take(MAX_SOURCE_BYTES), &mut std::io::sink())).is_ok()
        };
        pulled
            .filter(is_whole)
            .ok_or_else(|| InputError::new(format!("cannot fetch {}: it is not a whole archive", self.title())))
    }

    /// Helm reads an alias's versions from its own copy of the index.
    fn refresh_alias(&self, work: &Path, timeout: Duration) -> Result<(), InputError> {
        match self.reference.split_once('/') {
            Some((alias, _)) if self.repo.is_none() && !self.reference.contains("://") => {
                self.run(helm("repo").args(["update", "--", alias]), work, timeout).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn locate<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.args(self.plain_http.then_some("--plain-http"));
        command.args(self.repo.iter().map(|repo| format!("--repo={repo}")));
        command.args(self.version.iter().map(|version| format!("--version={version}")));
        command.arg("--").arg(&self.reference)
    }

    fn run(&self, command: &mut Command, work: &Path, timeout: Duration) -> Result<String, InputError> {
        let failed = |error: InputError| error.within(format_args!("cannot fetch {}", self.title()));
        let output = program::download(command, work, timeout).map_err(failed)?.ok_or_else(not_installed)?;
        if !output.succeeded {
            return Err(failed(InputError::new(complaint(&output.stderr))));
        }
        Ok(output.stdout)
    }

    fn title(&self) -> String {
        format!("`{}`", self.reference)
    }
}

/// Whether it is one version, and not a range.
pub fn is_exact(version: &str) -> bool {
    static EXACT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$").expect("the pattern is valid"));
    EXACT.is_match(version)
}

/// The repositories of `helm repo add` that have this version of a chart: each one's alias and URL.
pub fn repositories_with(chart: &str, version: &str) -> Vec<(String, String)> {
    let list = |command: &mut Command| -> Vec<Value> {
        let output = program::run(command, "").ok().flatten();
        output.and_then(|output| serde_json::from_str(&output.stdout).ok()).unwrap_or_default()
    };
    let found = list(helm("search").args(["repo", "--output=json", &format!("--version={version}"), "--", chart]));
    if found.is_empty() {
        return Vec::new();
    }
    let has_it =
        |repository: &&Value| found.iter().any(|hit| hit["name"] == format!("{}/{chart}", repository.text("/name")));
    let repositories = list(helm("repo").args(["list", "--output=json"]));
    repositories
        .iter()
        .filter(has_it)
        .map(|repository| (repository.text("/name").into(), repository.text("/url").into()))
        .collect()
}

/// Reads what `helm show chart` prints. For a registry, some versions of Helm put lines of their own first.
fn version_in(shown: &str) -> Result<String, InputError> {
    let line = shown.lines().find(|line| line.starts_with("version:")).unwrap_or_default();
    let version = Node::parse(line, "").ok().and_then(|chart| Some(chart.get("version")?.text()?.to_owned()));
    version.ok_or_else(|| InputError::new("helm did not tell the chart's version"))
}
