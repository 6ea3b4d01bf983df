//! Finds the sandbox's programs, and installs them into the user's cache on first use.

mod conda;
mod package;
mod releases;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use super::Error;
use crate::model::Platform;
use crate::run::Guard;
pub use package::{API_SERVER, CONTROLLER_MANAGER, ETCD, kubernetes};
use package::{ETCD_PACKAGE, Package};
use releases::Releases;

const OVERRIDE: &str = "FITOUT_SANDBOX_BIN";

enum Source {
    Conda(PathBuf),
    Releases(Releases),
}

pub struct Programs {
    pub root: PathBuf,
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub controller_manager: PathBuf,
    advice: String,
}

impl Programs {
    pub async fn provide(platform: Platform, progress: &(impl Fn(&str) + Sync)) -> Result<Self, Error> {
        if let Some(root) = variable(OVERRIDE) {
            return Self::given(&root, platform);
        }
        let root = cache()?;
        let packages = [ETCD_PACKAGE, kubernetes(platform)];
        install_in_background(root.clone(), packages, progress).await?;
        let advice = format!("if the programs are damaged, remove {} and they are installed anew", root.display());
        Ok(Self::new(packages.map(|package| package.folder(&root)), root, advice))
    }

    /// What to check when one of them will not run.
    pub fn advice(&self) -> &str {
        &self.advice
    }

    /// The user's folder holds the programs themselves, or is laid out like the cache.
    fn given(root: &Path, platform: Platform) -> Result<Self, Error> {
        let root = std::path::absolute(root).map_err(Error::cannot(format!("use {OVERRIDE}")))?;
        let locate = |package: Package| {
            [package.folder(&root), root.clone()].into_iter().find(|folder| package.is_in(folder)).ok_or_else(|| {
                let programs = package.programs().join(" and ");
                Error::new(format!(
                    "{OVERRIDE} is {}, but {programs} of {package} cannot be found there",
                    root.display()
                ))
                .help(format!("put them there, or unset {OVERRIDE} to have them installed"))
            })
        };
        let folders = [locate(ETCD_PACKAGE)?, locate(kubernetes(platform))?];
        let advice = format!("check that {OVERRIDE} holds {ETCD_PACKAGE} and {}, or unset it", kubernetes(platform));
        Ok(Self::new(folders, root, advice))
    }

    fn new([etcd, kubernetes]: [PathBuf; 2], root: PathBuf, advice: String) -> Self {
        Self {
            root,
            etcd: etcd.join(ETCD),
            api_server: kubernetes.join(API_SERVER),
            controller_manager: kubernetes.join(CONTROLLER_MANAGER),
            advice,
        }
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn cache() -> Result<PathBuf, Error> {
    crate::cache::folder("sandbox").ok_or_else(|| {
        Error::new("the sandbox has nowhere to keep its programs").help(format!("set XDG_CACHE_HOME or {OVERRIDE}"))
    })
}

/// On a plain thread: a runtime would wait for a blocking task when the user interrupts a download.
async fn install_in_background(
    root: PathBuf,
    packages: [Package; 2],
    progress: &(impl Fn(&str) + Sync),
) -> Result<(), Error> {
    let (sender, mut messages) = tokio::sync::mpsc::unbounded_channel();
    let installer = std::thread::spawn(move || {
        let source = conda::client().map_or_else(|| Source::Releases(Releases::upstream()), Source::Conda);
        let report = |message: String| drop(sender.send(message));
        packages.into_iter().try_for_each(|package| install(&root, package, &source, &report))
    });
    while let Some(message) = messages.recv().await {
        progress(&message);
    }
    installer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A package's folder appears whole or not at all, and only one process at a time fetches anything.
fn install(root: &Path, package: Package, source: &Source, progress: &dyn Fn(String)) -> Result<(), Error> {
    let folder = package.folder(root);
    if package.is_in(&folder) {
        return Ok(());
    }
    let unwritable = |cause| {
        Error::cannot(format!("write to {}", root.display()))(cause).help("set XDG_CACHE_HOME to a writable folder")
    };
    let _lock = lock(root, progress).map_err(unwritable)?;
    if package.is_in(&folder) {
        return Ok(());
    }
    let staging = Guard::new(root, "fitout-sandbox-").map_err(unwritable)?;
    let fetched = staging.folder().join("programs");
    fs::create_dir(&fetched).map_err(unwritable)?;
    match source {
        Source::Conda(client) => conda::fetch(client, package, &staging, &fetched, progress),
        Source::Releases(releases) => releases.fetch(package, &fetched, progress),
    }
    .map_err(|cause| {
        let programs = package.programs().join(" and ");
        Error::new(format!("the sandbox cannot install {package}: {cause}"))
            .help(format!("try again, or put {programs} in {} yourself", folder.display()))
    })?;
    // What a cache cleaner left of an earlier installation.
    if folder.exists() {
        fs::remove_dir_all(&folder).map_err(unwritable)?;
    }
    fs::rename(&fetched, &folder).map_err(unwritable)
}

fn lock(root: &Path, progress: &dyn Fn(String)) -> std::io::Result<File> {
    fs::create_dir_all(root)?;
    let file = File::create(root.join("lock"))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            progress("Waiting for another process to install the sandbox's programs".into());
            file.lock()?;
        }
        other => other?,
    }
    Ok(file)
}

#[cfg(test)]
mod tests;
