//! Where fetched sources are kept: in `vendor/` beside the lock file, and in the user's cache.
//!
//! An entry is made in a staging folder and renamed into place, so it is there whole or not at all, whoever else is
//! fetching it. An entry is never changed afterwards, since its name tells its content.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ring::digest::{Context, SHA256};
use tempfile::TempDir;

use crate::cache;
use crate::model::InputError;

const VENDOR: &str = "vendor";

#[derive(Clone, Debug, Default)]
pub struct Store {
    /// The folder of the first inventory, which holds the lock file and `vendor/`.
    pub home: PathBuf,
    pub offline: bool,
    /// The longest that one fetch may take.
    pub timeout: Duration,
}

/// What an entry is called.
pub struct Name {
    /// For those who look into `vendor/`.
    pub label: String,
    /// Hexadecimal digits that stand for its content.
    pub key: String,
    pub shape: Shape,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Folder,
    ChartArchive,
}

pub enum Found {
    /// Anyone may have edited it, so its digest is to be checked.
    Vendored(PathBuf),
    Cached(PathBuf),
}

impl Shape {
    fn ending(self) -> &'static str {
        match self {
            Self::Folder => "",
            Self::ChartArchive => ".tgz",
        }
    }

    fn cache(self) -> Result<PathBuf, InputError> {
        let folder = cache::folder(match self {
            Self::Folder => "sources",
            Self::ChartArchive => "charts",
        });
        folder.ok_or_else(|| InputError::new("there is nowhere to keep what is fetched").help("set XDG_CACHE_HOME"))
    }
}

impl Name {
    fn cached(&self) -> Result<PathBuf, InputError> {
        Ok(self.shape.cache()?.join(format!("{}{}", self.key, self.shape.ending())))
    }
}

impl Store {
    pub fn find(&self, name: &Name) -> Option<Found> {
        let vendored = self.vendored(name);
        if vendored.exists() {
            return Some(Found::Vendored(vendored));
        }
        name.cached().ok().filter(|path| path.exists()).map(Found::Cached)
    }

    pub fn vendored(&self, name: &Name) -> PathBuf {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '.' | '-' | '_');
        let label: String = name.label.trim_start_matches('.').replace(|letter| !is_plain(letter), "_");
        self.home.join(VENDOR).join(format!("{label:.60}-{:.12}{}", name.key, name.shape.ending()))
    }

    /// A folder to fetch into. Every fetch starts here, so this is where `--offline` refuses it.
    pub fn staging(&self, shape: Shape) -> Result<TempDir, InputError> {
        if self.offline {
            return Err(InputError::new("it must be fetched, and --offline forbids that")
                .help("run `fitout vendor` where the source can be reached, and copy vendor/ and fitout.lock here"));
        }
        staging_in(&shape.cache()?)
    }

    /// Moves what was fetched into the cache.
    pub fn keep(&self, fetched: &Path, name: &Name) -> Result<PathBuf, InputError> {
        let path = name.cached()?;
        settle(fetched, &path).map(|()| path)
    }

    /// Copies an entry to `vendor/`, unless it is there.
    pub fn vendor(&self, entry: &Path, name: &Name) -> Result<PathBuf, InputError> {
        let path = self.vendored(name);
        if !path.exists() {
            let staging = staging_in(&self.home.join(VENDOR))?;
            let copied = staging.path().join("copy");
            copy(entry, &copied).map_err(|error| unwritable(&path, &error))?;
            settle(&copied, &path)?;
        }
        Ok(path)
    }
}

fn staging_in(folder: &Path) -> Result<TempDir, InputError> {
    fs::create_dir_all(folder).and_then(|()| tempfile::tempdir_in(folder)).map_err(|error| unwritable(folder, &error))
}

fn settle(staged: &Path, path: &Path) -> Result<(), InputError> {
    match fs::rename(staged, path) {
        // Another run was quicker, with the same content.
        Err(_) if path.exists() => Ok(()),
        result => result.map_err(|error| unwritable(path, &error)),
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_symlink() {
        return std::os::unix::fs::symlink(from.read_link()?, to);
    }
    if from.is_file() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir(to)?;
    for entry in from.read_dir()? {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

pub fn unwritable(path: &Path, error: &io::Error) -> InputError {
    InputError::new(format!("cannot write {}: {error}", path.display()))
}

/// As `sha256:HEX`.
pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&SHA256, bytes)))
}

pub fn sha256_of_file(path: &Path) -> Result<String, InputError> {
    let unreadable = |error| InputError::new(format!("cannot read {}: {error}", path.display()));
    let mut file = File::open(path).map_err(unreadable)?;
    let (mut context, mut buffer) = (Context::new(&SHA256), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer).map_err(unreadable)? {
            0 => return Ok(format!("sha256:{}", hex::encode(context.finish()))),
            length => context.update(&buffer[..length]),
        }
    }
}

/// Refuses other bytes under a name that is locked.
pub fn check_locked(locked: &str, found: &str) -> Result<(), InputError> {
    if locked == found {
        return Ok(());
    }
    Err(InputError::new(format!("its content has changed: fitout.lock has {locked}, but it is now {found}"))
        .help("find out why; if you trust the new content, run `fitout lock --update` for this component"))
}

pub fn check_vendored(path: &Path, locked: &str, found: &str) -> Result<(), InputError> {
    if locked == found {
        return Ok(());
    }
    Err(InputError::new(format!("{} is not what fitout.lock pins: its digest has changed", path.display()))
        .help("delete it and run `fitout vendor`; to change its objects, use `overrides`"))
}
