//! The clusters that a command concerns: those that are chosen, and those that they need.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::request::{Request, Work};
use crate::client;
use crate::command::flags::Flags;
use crate::command::invocation::Invocation;
use crate::command::plan_file::PlanFile;
use crate::component::order;
use crate::inventory::fleet::{Fleet, FleetEntry};
use crate::inventory::{self, DEFAULT_FILE, Settings};
use crate::model::{InputError, Place, RunId};
use crate::render::{self, Outline};
use crate::run::{Admission, Reporter, Rollout};
use crate::source::Contents;

/// Each takes half a gigabyte, and most of a core while it starts.
const MOST_SANDBOXES: usize = 4;

pub struct Roster {
    /// In the order of the fleet file.
    pub clusters: IndexMap<String, Arc<Cluster>>,
    /// Every name in the fleet file.
    pub names: HashSet<String>,
    pub parallel: usize,
    pub max_failures: usize,
    pub work: Work,
    /// `--timeout`, if it was given.
    pub timeout: Option<Duration>,
    pub reporter: Reporter,
    pub stop: CancellationToken,
    /// By a cluster's UID and an installation's ID, the entry that has reached it.
    pub reached: Mutex<HashMap<(String, String), String>>,
}

pub struct Cluster {
    pub entry: FleetEntry,
    pub standing: Standing,
    pub flags: Flags,
    /// With the flags over them.
    pub settings: Settings,
    /// Empty for a command that has no use for it.
    pub outline: Outline,
    /// Those of its entry, if this command heeds them.
    pub needs: Vec<String>,
    run: RunId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Chosen,
    /// Another job is at work on it, or soon will be.
    OtherShard,
    /// It is only read.
    Needed,
}

impl Roster {
    pub fn read(
        request: Request,
        flags: &Flags,
        reporter: Reporter,
        stop: CancellationToken,
    ) -> Result<Self, InputError> {
        let fleet = Fleet::read(&request.file)?;
        let needs = fleet.entries.iter().map(|(name, entry)| (name.as_str(), entry.needs.as_slice())).collect();
        order::sorted("cluster", &needs, |name| fleet.entries.get(name).map(|entry| entry.place("needs")))?;
        let standings = standings(&fleet, &request, flags)?;
        let names = fleet.entries.keys().cloned().collect();

        let contents = Contents::default();
        let mut clusters = Vec::new();
        for (run, (name, entry)) in (2..).zip(fleet.entries) {
            let Some(&standing) = standings.get(&name) else { continue };
            let cluster = Cluster::read(entry, standing, RunId(run), flags, &request, &contents, &reporter);
            clusters.push(cluster.map_err(|error| error.within(format_args!("cluster {name}")))?);
        }
        check_contexts(&clusters)?;
        check_tags(&clusters, flags)?;
        for cluster in &mut clusters {
            cluster.narrow_tags(request.work);
        }
        if let Work::Sources = request.work {
            let mut seen = HashSet::new();
            clusters.retain(|cluster| seen.insert(cluster.flags.inventory.files.clone()));
        }
        let chosen = clusters.iter().filter(|cluster| cluster.standing == Standing::Chosen).count();
        if matches!(request.work, Work::Rollback { revision: Some(_) }) && chosen > 1 {
            return Err(InputError::new("each cluster numbers its revisions by itself")
                .help("leave out the number, or choose one cluster with --clusters"));
        }
        let parallel = match request.work {
            // So that the output has the order of the file. One render already takes every core.
            Work::Render | Work::Sources => 1,
            _ if flags.sandbox.is_some() => fleet.parallel.min(MOST_SANDBOXES),
            _ => fleet.parallel.min(chosen.max(1)),
        };
        Ok(Self {
            clusters: clusters.into_iter().map(|cluster| (cluster.name().to_owned(), Arc::new(cluster))).collect(),
            names,
            parallel,
            max_failures: if request.work.writes() { fleet.max_failures } else { usize::MAX },
            work: request.work,
            timeout: request.timeout,
            reporter,
            stop,
            reached: Mutex::default(),
        })
    }

    pub fn chosen(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        self.clusters.values().filter(|cluster| cluster.standing == Standing::Chosen)
    }

    /// With a mask of its own.
    pub fn reporter_for(&self, cluster: &Cluster) -> Reporter {
        self.reporter.for_cluster(cluster.run, cluster.name())
    }

    /// One for work that the user need not hear of.
    pub fn quiet_invocation(&self, cluster: &Cluster, flags: Flags) -> Invocation {
        Invocation::new(flags, self.reporter_for(cluster).only(|_| false), self.stop.clone(), None)
    }
}

fn heeds_needs(request: &Request, flags: &Flags) -> bool {
    matches!(request.work, Work::Install(_)) && !flags.ignore_needs
}

/// A cluster that is left out is of no concern to this run, and its inventories need not even be sound.
fn standings(fleet: &Fleet, request: &Request, flags: &Flags) -> Result<HashMap<String, Standing>, InputError> {
    let is_ours = |entry: &FleetEntry| request.shard.is_none_or(|shard| shard.holds(&entry.member.name));
    let chosen = match &flags.plan_file {
        PlanFile::Follow(opened) if request.clusters.is_empty() => {
            fleet.choose(&opened.plan.clusters.iter().filter_map(|plan| plan.cluster.clone()).collect::<Vec<_>>())?
        }
        _ => fleet.choose(&request.clusters)?,
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = chosen.into_iter().partition(|entry| is_ours(entry));
    let theirs: HashSet<&String> = theirs.iter().map(|entry| &entry.member.name).collect();
    let mut standings: HashMap<_, _> = ours.iter().map(|entry| (entry.member.name.clone(), Standing::Chosen)).collect();
    if heeds_needs(request, flags) {
        for need in ours.iter().flat_map(|entry| &entry.needs) {
            let standing = if theirs.contains(need) { Standing::OtherShard } else { Standing::Needed };
            standings.entry(need.clone()).or_insert(standing);
        }
    }
    // Only they can tell a mistyped tag from one that this shard happens to lack.
    if !flags.tags.only.is_empty() || !flags.tags.skip.is_empty() {
        standings.extend(theirs.into_iter().map(|name| (name.clone(), Standing::OtherShard)));
    }
    Ok(standings)
}

impl Cluster {
    fn read(
        entry: FleetEntry,
        standing: Standing,
        run: RunId,
        shared: &Flags,
        request: &Request,
        contents: &Contents,
        reporter: &Reporter,
    ) -> Result<Self, InputError> {
        let mut flags = flags_for(&entry, shared);
        let (settings, outline) = if !request.work.reads_components() {
            (inventory::settings(&flags.inventory)?, Outline::default())
        } else {
            // One cluster after another, so that each source is fetched once and the rest find it in the cache.
            let inventory = flags.fetched_inventory(&|message| reporter.progress(message))?;
            let outline = render::outline(&inventory, &flags.tags, contents)?;
            (inventory.settings, outline)
        };
        // As with one cluster, an inventory's platform spares a render the connection.
        if matches!(request.work, Work::Render) && !shared.names_cluster() {
            flags.platform = flags.platform.or(settings.platform);
        }
        let needs = if heeds_needs(request, shared) { entry.needs.clone() } else { Vec::new() };
        Ok(Self { settings: flags.over(&settings)?, entry, standing, flags, outline, needs, run })
    }

    pub fn name(&self) -> &str {
        &self.entry.member.name
    }

    pub fn rollout(&self, admission: Arc<dyn Admission>) -> Arc<Rollout> {
        let fingerprints = self.outline.fingerprints.clone();
        Arc::new(Rollout { cluster: self.name().to_owned(), fingerprints, admission })
    }

    /// Not every cluster has every component. One that has none of those asked for is left out.
    fn narrow_tags(&mut self, work: Work) {
        if !work.reads_components() {
            return;
        }
        match self.flags.tags.among(&self.outline.tags) {
            Some(tags) => self.flags.tags = tags,
            None => self.standing = Standing::Needed,
        }
    }
}

fn flags_for(entry: &FleetEntry, shared: &Flags) -> Flags {
    let mut flags = shared.clone();
    flags.inventory.files = [&entry.inventories[..], &shared.inventory.files].concat();
    if flags.inventory.files.is_empty() {
        flags.inventory.files.push(entry.node.path(DEFAULT_FILE));
    }
    flags.inventory.member = Some(entry.member.clone());
    flags.ignore_needs &= !entry.needs.is_empty();
    if shared.sandbox.is_none() {
        // A file of the cluster's own usually has one context, named by whatever made the cluster.
        let implied = || entry.kubeconfig.as_deref().and_then(client::only_context);
        flags.context = entry.context.clone().or_else(implied).or_else(|| Some(entry.member.name.clone()));
        flags.kubeconfig = entry.kubeconfig.clone().or(flags.kubeconfig);
        flags.uid = entry.uid.clone();
    }
    flags
}

/// Finds the entries that are the same without asking any cluster. `contact` finds the rest.
fn check_contexts(clusters: &[Cluster]) -> Result<(), InputError> {
    let mut seen = HashMap::new();
    for cluster in clusters.iter().filter(|cluster| cluster.flags.sandbox.is_none()) {
        let Cluster { flags, settings, .. } = cluster;
        let place = (&flags.kubeconfig, &flags.context, &settings.name, &settings.record_namespace);
        if let Some(other) = seen.insert(place, cluster.name()) {
            return Err(same_installation(cluster, other));
        }
    }
    Ok(())
}

pub fn same_installation(cluster: &Cluster, other: &str) -> InputError {
    let (name, installation) = (cluster.name(), &cluster.settings.name);
    InputError::new(format!("`{name}` and `{other}` reach the same cluster, and its installation `{installation}`"))
        .at(cluster.entry.place("context"))
        .help("check their contexts; to share a cluster, give their inventories different `name`s")
}

fn check_tags(clusters: &[Cluster], flags: &Flags) -> Result<(), InputError> {
    let known: BTreeSet<&String> = clusters.iter().flat_map(|cluster| &cluster.outline.tags).collect();
    match flags.tags.only.iter().chain(&flags.tags.skip).find(|tag| !known.contains(tag)) {
        Some(tag) if !known.is_empty() => Err(InputError::unknown("tag", tag, known).at(Place::file("--tags"))),
        _ => Ok(()),
    }
}
