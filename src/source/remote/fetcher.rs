//! Locks and fetches all the sources of an inventory, side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use super::lock_file::LockFile;
use super::pin::Pin;
use super::tree;
use super::wanted::{Ask, Latest, Wanted};
use crate::inventory::{Fetched, Inventory, Source};
use crate::model::{InputError, Place};
use crate::source::parallel::all_or_errors;
use crate::source::store::Store;

/// They wait for the network, so there may be more than there are processors.
const AT_ONCE: usize = 8;

pub struct Fetcher<'a> {
    pub store: &'a Store,
    /// `--locked`: the lock file must not change.
    pub is_frozen: bool,
    pub progress: &'a (dyn Fn(&str) + Sync),
}

/// Which pins `lock` moves.
pub enum Update {
    Nothing,
    All,
    Components(Vec<String>),
}

/// A change to the lock file.
#[derive(Serialize)]
pub struct Moved {
    pub source: String,
    pub components: Vec<String>,
    /// `None` for a pin that is new.
    pub from: Option<String>,
    /// `None` for a pin that nothing asks for any more.
    pub to: Option<String>,
}

#[derive(Serialize)]
pub struct Outdated {
    pub component: String,
    pub source: String,
    pub locked: Option<String>,
    pub in_range: String,
    pub newest: String,
}

impl Outdated {
    pub fn is_behind(&self) -> bool {
        self.locked.as_ref().unwrap_or(&self.in_range) != &self.in_range || self.in_range != self.newest
    }
}

impl Update {
    fn covers(&self, ask: &Ask) -> bool {
        match self {
            Self::Nothing => false,
            Self::All => true,
            Self::Components(names) => names.contains(&ask.component),
        }
    }
}

impl Fetcher<'_> {
    /// Gives each enabled component a local path or an exact chart, and locks what is not locked yet.
    pub fn fetch(&self, inventory: &mut Inventory) -> Result<(), InputError> {
        let mut asks = Ask::all(inventory, &self.store.home);
        asks.retain(|ask| ask.is_enabled);
        if asks.is_empty() {
            return Ok(());
        }
        let mut file = LockFile::read(&self.store.home)?;
        let is_unlocked = |file: &LockFile, ask: &Ask| !ask.wanted.is_exact() && !file.sources.contains_key(&ask.key());
        if asks.iter().any(|ask| is_unlocked(&file, ask)) {
            file = self.change(|file| self.add_pins(file, &asks, is_unlocked))?;
        }
        let paths = self.obtain(&asks, &file)?;
        for ask in &asks {
            let (Some(pin), Some(root)) = (file.sources.get(&ask.key()), paths.get(&ask.key())) else { continue };
            let Some(entry) = inventory.entries.iter_mut().find(|entry| entry.name == ask.component) else { continue };
            match &mut entry.source {
                Some(Source::Chart(chart)) => {
                    chart.version.clone_from(&pin.version);
                    chart.digest = Some(pin.digest.clone());
                }
                Some(Source::Remote(remote)) => {
                    let path = tree::enter(root, &remote.path).map_err(|error| ask.blame(error))?;
                    entry.source = Some(Source::Path(path));
                    entry.fetched = Some(Fetched { root: root.clone(), version: ask.wanted.describe(pin) });
                }
                Some(Source::Path(_) | Source::Operator(_)) | None => {}
            }
        }
        Ok(())
    }

    /// Pins all that `asks` enable, and drops the pins that the inventories named `layers` no longer ask for.
    pub fn lock(&self, asks: &[Ask], layers: &BTreeSet<String>, update: &Update) -> Result<Vec<Moved>, InputError> {
        let mut moved = Vec::new();
        self.change(|file| {
            let before = file.sources.clone();
            self.add_pins(file, asks, |file, ask| {
                if file.sources.contains_key(&ask.key()) {
                    return update.covers(ask);
                }
                ask.is_enabled && !(self.is_frozen && ask.wanted.is_exact())
            })?;
            let keys: BTreeSet<String> = asks.iter().map(Ask::key).collect();
            if !self.is_frozen {
                file.sources.retain(|key, pin| keys.contains(key) || !pin.asked_by.is_subset(layers));
            }
            moved = differences(asks, &before, &file.sources);
            Ok(())
        })?;
        Ok(moved)
    }

    /// Copies the locked ones among `asks` to `vendor/`, and returns where each is.
    pub fn vendor(&self, asks: &[Ask]) -> Result<Vec<PathBuf>, InputError> {
        let file = LockFile::read(&self.store.home)?;
        let copies = self.each("Vendoring", asks.iter().filter(|ask| ask.is_enabled), |ask| {
            match (file.sources.get(&ask.key()), &ask.wanted) {
                (Some(pin), wanted) => self.store.vendor(&wanted.obtain(pin, self.store)?, &wanted.name(pin)),
                (None, Wanted::Chart(chart)) => chart.vendor(self.store),
                (None, Wanted::Files(_)) => Err(InputError::new("it is not locked")),
            }
        })?;
        Ok(copies.into_values().collect())
    }

    /// Asks each source's server what it has now. It locks nothing.
    pub fn outdated(&self, asks: &[Ask]) -> Result<Vec<Outdated>, InputError> {
        let file = LockFile::read(&self.store.home)?;
        let enabled = || asks.iter().filter(|ask| ask.is_enabled);
        let latest = self.each("Asking about", enabled(), |ask| ask.wanted.latest(self.store))?;
        let mut rows = Vec::new();
        for ask in enabled() {
            let Some(Latest { in_range, newest }) = latest.get(&ask.key()) else { continue };
            let mut locked = file.sources.get(&ask.key()).map(|pin| ask.wanted.describe(pin));
            if ask.wanted.is_exact() {
                locked = Some(in_range.clone());
            }
            let (in_range, newest) = (in_range.clone(), newest.clone());
            rows.push(Outdated { component: ask.component.clone(), source: ask.key(), locked, in_range, newest });
        }
        Ok(rows)
    }

    /// Reads the file afresh, since another run may have added to it, and writes it if `edit` changes it.
    fn change(&self, edit: impl FnOnce(&mut LockFile) -> Result<(), InputError>) -> Result<LockFile, InputError> {
        let _turn = LockFile::exclude_others(&self.store.home);
        let before = LockFile::read(&self.store.home)?;
        let mut file = before.clone();
        edit(&mut file)?;
        if file != before && !self.is_frozen {
            file.write(&self.store.home)?;
        }
        Ok(file)
    }

    fn add_pins(
        &self,
        file: &mut LockFile,
        asks: &[Ask],
        is_due: impl Fn(&LockFile, &Ask) -> bool,
    ) -> Result<(), InputError> {
        let due: Vec<&Ask> = asks.iter().filter(|ask| is_due(file, ask)).collect();
        if self.is_frozen && !due.is_empty() {
            let sources: BTreeSet<String> =
                due.iter().map(|ask| format!("{} ({})", ask.component, ask.wanted)).collect();
            let message =
                format!("--locked forbids changing it, and it must change for {}", Vec::from_iter(sources).join(", "));
            let place = Place::file(LockFile::path(&self.store.home).display());
            return Err(InputError::new(message).at(place).help("run `fitout lock`, and commit the file"));
        }
        for (key, pin) in self.each("Locking", due.into_iter(), |ask| ask.wanted.pin(self.store))? {
            let asked_by = file.sources.remove(&key).map(|earlier| earlier.asked_by).unwrap_or_default();
            file.sources.insert(key, Pin { asked_by, ..pin });
        }
        for ask in asks {
            file.sources.entry(ask.key()).and_modify(|pin| pin.asked_by.extend(ask.layers.iter().cloned()));
        }
        Ok(())
    }

    /// Where each locked source is. Only those that the store lacks are announced.
    fn obtain(&self, asks: &[Ask], file: &LockFile) -> Result<BTreeMap<String, PathBuf>, InputError> {
        let pin_of = |ask: &Ask| &file.sources[&ask.key()];
        let locked = asks.iter().filter(|ask| file.sources.contains_key(&ask.key()));
        let (stored, absent): (Vec<&Ask>, Vec<&Ask>) =
            locked.partition(|ask| self.store.find(&ask.wanted.name(pin_of(ask))).is_some());
        let obtain = |ask: &Ask| ask.wanted.obtain(pin_of(ask), self.store);
        let mut paths = self.each("Fetching", absent.into_iter(), obtain)?;
        for ask in stored {
            paths.insert(ask.key(), obtain(ask).map_err(|error| ask.blame(error))?);
        }
        Ok(paths)
    }

    /// Does `work` once for each source, and reports all that fail.
    fn each<'a, T: Send>(
        &self,
        doing: &str,
        asks: impl Iterator<Item = &'a Ask>,
        work: impl Fn(&Ask) -> Result<T, InputError> + Sync,
    ) -> Result<BTreeMap<String, T>, InputError> {
        let distinct: Vec<(String, &Ask)> = BTreeMap::from_iter(asks.map(|ask| (ask.key(), ask))).into_iter().collect();
        if distinct.is_empty() {
            return Ok(BTreeMap::new());
        }
        let names: BTreeSet<&str> = distinct.iter().map(|(_, ask)| ask.component.as_str()).collect();
        (self.progress)(&format!("{doing} {}", Vec::from_iter(names).join(", ")));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(distinct.len().min(AT_ONCE)).build();
        let pool = pool.map_err(|error| InputError::new(format!("cannot start threads: {error}")))?;
        let one = |(key, ask): (String, &Ask)| Ok((key, work(ask).map_err(|error| ask.blame(error))?));
        let results = pool.install(|| distinct.into_par_iter().with_max_len(1).map(one).collect());
        Ok(all_or_errors(results, "sources cannot be fetched")?.into_iter().collect())
    }
}

fn differences(asks: &[Ask], before: &BTreeMap<String, Pin>, after: &BTreeMap<String, Pin>) -> Vec<Moved> {
    let mut moved = Vec::new();
    for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let (old, new) = (before.get(key), after.get(key));
        if old.map(|pin| (&pin.digest, &pin.commit)) == new.map(|pin| (&pin.digest, &pin.commit)) {
            continue;
        }
        let askers: Vec<&Ask> = asks.iter().filter(|ask| ask.key() == *key).collect();
        let is_republished = old.zip(new).is_some_and(|(old, new)| old.version == new.version);
        let describe = |pin: &Pin| match (askers.first().map(|ask| &ask.wanted), &pin.version) {
            (Some(Wanted::Chart(_)), Some(version)) if is_republished => format!("{version} ({})", pin.short_id()),
            (Some(wanted), _) => wanted.describe(pin),
            (None, _) => pin.short_id(),
        };
        let components: BTreeSet<String> = askers.iter().map(|ask| ask.component.clone()).collect();
        moved.push(Moved {
            source: key.clone(),
            components: Vec::from_iter(components),
            from: old.map(describe),
            to: new.map(describe),
        });
    }
    moved
}
