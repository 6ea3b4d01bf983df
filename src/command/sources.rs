//! `fitout lock`, `outdated` and `vendor`: the commands about remote sources. They need no cluster.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::invocation::Invocation;
use crate::component::{self, Declared};
use crate::inventory::{self, Request};
use crate::model::{Event, InputError};
use crate::source::location::relative_path;
use crate::source::remote::{Ask, Fetcher, LockFile, Moved, Outdated, Update};
use crate::source::{Store, helm};

pub struct Locked {
    pub file: PathBuf,
    pub moved: Vec<Moved>,
}

pub struct Vendored {
    pub locked: Locked,
    pub copies: BTreeSet<PathBuf>,
}

/// `update` names the components whose pins move; with no name, all do.
pub async fn lock(invocation: &Invocation, update: Option<Vec<String>>) -> Result<Locked, InputError> {
    let update = match update {
        None => Update::Nothing,
        Some(names) if names.is_empty() => Update::All,
        Some(names) => Update::Components(names),
    };
    invocation
        .with_fetcher(move |request, fetcher| lock_layers(request, fetcher, &update).map(|(locked, _)| locked))
        .await
}

pub async fn outdated(invocation: &Invocation) -> Result<Vec<Outdated>, InputError> {
    invocation
        .with_fetcher(|request, fetcher| fetcher.outdated(&Ask::all(&inventory::load(request)?, &fetcher.store.home)))
        .await
}

pub async fn vendor(invocation: &Invocation) -> Result<Vendored, InputError> {
    let reporter = invocation.reporter.clone();
    let work = move |request: &Request, fetcher: &Fetcher| {
        let (locked, asks) = lock_layers(request, fetcher, &Update::Nothing)?;
        let mut copies = BTreeSet::from_iter(fetcher.vendor(&asks)?);
        let mut inventory = inventory::load(request)?;
        fetcher.fetch(&mut inventory)?;
        for declared in component::declare(&inventory)?.iter().filter(|declared| declared.enabled) {
            let name = &declared.entry.name;
            let warn = |message: String| reporter.emit(Event::Warning { message: format!("{name}: {message}") });
            copies.extend(vendor_charts_of(declared, fetcher.store, warn).map_err(|error| error.within(name))?);
        }
        Ok(Vendored { locked, copies })
    };
    invocation.with_fetcher(work).await
}

/// The charts that a component's own files name: in `helm` tasks, and as dependencies.
fn vendor_charts_of(declared: &Declared, store: &Store, warn: impl Fn(String)) -> Result<Vec<PathBuf>, InputError> {
    let (charts, templated) = declared.charts();
    for task in templated {
        warn(format!("the chart of the task `{task}` depends on variables, and is not vendored"));
    }
    let mut copies = Vec::new();
    for chart in charts {
        let bounds = declared.entry.fetched.as_ref().map(|fetched| fetched.root.as_path());
        for remote in helm::Chart::locate(&chart)?.remotes(bounds)? {
            copies.push(remote.vendor(store)?);
        }
    }
    Ok(copies)
}

/// Locks the inventory as it stands after each layer, so that a source which a later one replaces is covered too.
fn lock_layers(request: &Request, fetcher: &Fetcher, update: &Update) -> Result<(Locked, Vec<Ask>), InputError> {
    let home = &fetcher.store.home;
    let mut asks = Ask::all(&inventory::load(request)?, home);
    for count in 1..request.files.len() {
        let part = Request { files: request.files[..count].to_vec(), extra: Vec::new(), ..request.clone() };
        // A first layer need not be a whole inventory by itself.
        asks.extend(inventory::load(&part).iter().flat_map(|inventory| Ask::all(inventory, home)));
    }
    let known: BTreeSet<&String> = asks.iter().map(|ask| &ask.component).collect();
    if let Update::Components(names) = update
        && let Some(unknown) = names.iter().find(|name| !known.contains(name))
    {
        return Err(InputError::unknown("component with a remote source", unknown, known));
    }
    let default = [PathBuf::from(inventory::DEFAULT_FILE)];
    let files = if request.files.is_empty() { &default[..] } else { &request.files };
    let layers = files.iter().map(|file| relative_path(file, home)).collect();
    let moved = fetcher.lock(&asks, &layers, update)?;
    Ok((Locked { file: LockFile::path(home), moved }, asks))
}
