//! A source as an inventory asks for it, and the three questions to its server: what does it mean today, what is the
//! content of a pin, and what is newer.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use super::git::Repository;
use super::oci::Registry;
use super::pin::Pin;
use super::{tree, url, version};
use crate::inventory::{Entry, Inventory, Origin, Source};
use crate::model::{InputError, Place};
use crate::source::helm::Remote;
use crate::source::location::relative_path;
use crate::source::store::{Found, Name, Shape, Store, check_locked, check_vendored};

#[derive(Clone)]
pub enum Wanted {
    Files(Origin),
    /// Its version may be a range.
    Chart(Remote),
}

/// One component's source.
#[derive(Clone)]
pub struct Ask {
    pub component: String,
    pub(super) wanted: Wanted,
    pub(super) is_enabled: bool,
    /// The inventories that it is written in, from the lock file's folder.
    pub(super) layers: BTreeSet<String>,
    place: Place,
}

impl Ask {
    /// Those of an inventory's components that are not local.
    pub fn all(inventory: &Inventory, home: &Path) -> Vec<Self> {
        inventory.entries.iter().filter_map(|entry| Self::of(entry, home)).collect()
    }

    fn of(entry: &Entry, home: &Path) -> Option<Self> {
        let wanted = match entry.source.as_ref()? {
            Source::Remote(remote) => Wanted::Files(remote.origin.clone()),
            // A fault in it is reported if the component is selected.
            Source::Chart(chart) => Wanted::Chart(Remote::of(chart).ok()??),
            Source::Path(_) | Source::Operator(_) => return None,
        };
        let node = entry.node.get("source")?;
        let files = node.entries().iter().map(|(_, part)| part).chain([node]).map(|part| Path::new(&*part.file));
        Some(Self {
            component: entry.name.clone(),
            wanted,
            is_enabled: entry.enabled != Some(false),
            layers: files.map(|file| relative_path(file, home)).collect(),
            place: node.place(),
        })
    }

    pub(super) fn key(&self) -> String {
        self.wanted.to_string()
    }

    pub(super) fn blame(&self, error: InputError) -> InputError {
        error.within(&self.wanted).within(&self.component).at(self.place.clone())
    }
}

/// The key of its pin in the lock file, so this must not change.
impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self {
            Self::Files(Origin::Url(url)) => vec![Some("url"), Some(url.as_str())],
            Self::Files(Origin::Git { url, reference, .. }) => {
                vec![Some("git"), Some(url.as_str()), reference.as_deref()]
            }
            Self::Files(Origin::Oci { reference, .. }) => vec![Some("oci"), Some(reference.as_str())],
            Self::Chart(chart) => {
                vec![Some("chart"), chart.repo.as_deref(), Some(chart.reference.as_str()), chart.version.as_deref()]
            }
        };
        f.write_str(&words.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// What a source's server has today, as [`Wanted::describe`] words it.
pub struct Latest {
    pub in_range: String,
    pub newest: String,
}

impl Wanted {
    /// Whether it says by itself what it means. Only `lock` pins such a one.
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Chart(chart) if chart.is_exact())
    }

    /// A pin, for people.
    pub fn describe(&self, pin: &Pin) -> String {
        match (self, &pin.version) {
            (Self::Chart(_), Some(version)) => version.clone(),
            (_, Some(version)) => format!("{version} ({})", pin.short_id()),
            (_, None) => pin.short_id(),
        }
    }

    /// Fetches what it means today into the cache.
    pub fn pin(&self, store: &Store) -> Result<Pin, InputError> {
        match self {
            Self::Files(origin) => fetch(origin, None, store).map(|(pin, _)| pin),
            Self::Chart(chart) => {
                let pinned = chart.pin(store)?;
                Ok(Pin { version: pinned.version, digest: pinned.digest.unwrap_or_default(), ..Pin::default() })
            }
        }
    }

    /// The pin's folder or archive, which is fetched if the store lacks it.
    pub fn obtain(&self, pin: &Pin, store: &Store) -> Result<PathBuf, InputError> {
        let origin = match self {
            Self::Files(origin) => origin,
            Self::Chart(chart) => return pinned_chart(chart, pin).fetch(store),
        };
        match store.find(&self.name(pin)) {
            Some(Found::Cached(root)) => Ok(root),
            Some(Found::Vendored(root)) => {
                check_vendored(&root, pin.digest_of_files(), &tree::digest(&root)?).map(|()| root)
            }
            None => fetch(origin, Some(pin), store).map(|(_, root)| root),
        }
    }

    pub fn name(&self, pin: &Pin) -> Name {
        match self {
            Self::Files(origin) => folder_name(origin, pin),
            Self::Chart(chart) => pinned_chart(chart, pin).name(),
        }
    }

    pub fn latest(&self, store: &Store) -> Result<Latest, InputError> {
        let work = store.staging(Shape::Folder)?;
        let (now, newer) = match self {
            Self::Chart(chart) => {
                let (in_range, newest) = chart.latest(work.path(), store.timeout)?;
                return Ok(Latest { in_range, newest });
            }
            Self::Files(Origin::Url(_)) => (self.pin(store)?, None),
            Self::Files(Origin::Git { url, reference, folder }) => {
                let references = Repository::new(url, folder, work.path(), store.timeout).references()?;
                let name = reference.as_deref().unwrap_or("HEAD");
                let spellings = [name.to_owned(), format!("refs/tags/{name}"), format!("refs/heads/{name}")];
                let commit = spellings.iter().find_map(|name| references.iter().find(|(known, _)| known == name));
                let now = match commit {
                    Some((_, commit)) => {
                        Pin { version: reference.clone(), commit: Some(commit.clone()), ..Pin::default() }
                    }
                    None => self.pin(store)?,
                };
                let tags = references.iter().filter_map(|(name, _)| name.strip_prefix("refs/tags/"));
                (now, version::newer(name, tags).map(String::from))
            }
            Self::Files(Origin::Oci { reference, plain_http }) => {
                let mut registry = Registry::new(reference, *plain_http, store.timeout)?;
                let (_, digest) = registry.manifest(&registry.wanted.clone())?;
                let tags = registry.tags()?;
                let newer = registry.tag.as_ref().and_then(|tag| version::newer(tag, tags.iter().map(String::as_str)));
                (Pin { version: registry.tag.clone(), digest, ..Pin::default() }, newer.map(String::from))
            }
        };
        let in_range = self.describe(&now);
        Ok(Latest { newest: newer.unwrap_or_else(|| in_range.clone()), in_range })
    }
}

fn pinned_chart(chart: &Remote, pin: &Pin) -> Remote {
    Remote { version: pin.version.clone(), digest: Some(pin.digest.clone()), ..chart.clone() }
}

fn folder_name(origin: &Origin, pin: &Pin) -> Name {
    let address = origin.address().split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
    let last = address.rsplit('/').next().unwrap_or_default();
    let label = last.split(['.', ':', '@']).find(|part| !part.is_empty()).unwrap_or("source").to_owned();
    Name { label, key: pin.digest_of_files().trim_start_matches("sha256:").to_owned(), shape: Shape::Folder }
}

/// Fetches what is `locked`, or else what the origin means today.
fn fetch(origin: &Origin, locked: Option<&Pin>, store: &Store) -> Result<(Pin, PathBuf), InputError> {
    let staging = store.staging(Shape::Folder)?;
    let (work, root) = (staging.path(), staging.path().join("root"));
    let pin = match origin {
        Origin::Url(address) => url::fetch(address, work, &root, store.timeout)?,
        Origin::Git { url, reference, folder } => {
            let name = locked.and_then(|pin| pin.commit.as_deref()).or(reference.as_deref()).unwrap_or("HEAD");
            let pin = Repository::new(url, folder, work, store.timeout).fetch(name, &root)?;
            let is_commit =
                |name: &String| pin.commit.as_ref().is_some_and(|commit| name.len() >= 7 && commit.starts_with(name));
            Pin { version: reference.clone().filter(|name| !is_commit(name)), ..pin }
        }
        Origin::Oci { reference, plain_http } => {
            let mut registry = Registry::new(reference, *plain_http, store.timeout)?;
            let name = locked.map_or(&registry.wanted, |pin| &pin.digest).clone();
            registry.fetch(&name, work, &root)?
        }
    };
    if let Some(locked) = locked {
        check_locked(&locked.digest, &pin.digest)?;
        check_locked(locked.digest_of_files(), pin.digest_of_files())?;
    }
    let kept = store.keep(&root, &folder_name(origin, &pin))?;
    Ok((pin, kept))
}
