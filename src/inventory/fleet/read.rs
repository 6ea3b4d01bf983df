//! Reads a fleet file, and checks all that it takes no inventory to check.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};

use super::choice::select;
use super::file::{ClusterFile, FleetFile};
use super::member::Member;
use crate::kube::names;
use crate::model::{InputError, Memo, Place, parse_duration};
use crate::yaml::{self, Node, TextOr};

const DEFAULT_PARALLEL: usize = 10;
/// Selectors can give each cluster a need on every other.
const MAX_CLUSTERS: usize = 5000;

#[derive(Debug)]
pub struct Fleet {
    pub parallel: usize,
    pub max_failures: usize,
    /// In the order written.
    pub entries: IndexMap<String, FleetEntry>,
}

#[derive(Debug)]
pub struct FleetEntry {
    pub member: Member,
    /// Its part of the file, which knows where each key was written.
    pub node: Node,
    pub context: Option<String>,
    pub kubeconfig: Option<PathBuf>,
    pub uid: Option<String>,
    /// The fleet's, and then its own.
    pub inventories: Vec<PathBuf>,
    /// Names of other clusters. Whether they form a cycle is not yet known.
    pub needs: Vec<String>,
    pub soak: Duration,
}

impl Fleet {
    pub fn read(path: &Path) -> Result<Self, InputError> {
        Self::of(&Node::parse(&yaml::read(path)?, &path.display().to_string())?)
    }

    pub(super) fn of(root: &Node) -> Result<Self, InputError> {
        let listed = root.get("clusters").map_or(&[][..], Node::entries);
        if root.get("components").is_some() {
            let error = InputError::new("this is an inventory, and no fleet").at(root.place_of(&["components"]));
            return Err(error.help("pass it with -i, or list it under `inventory` in a fleet file"));
        }
        let file: Option<FleetFile> = root.typed()?;
        let Some(file) = file.filter(|file| !file.clusters.is_empty()) else {
            let error = InputError::new("the fleet has no cluster").at(root.place_of(&["clusters"]));
            return Err(error.help("list them by name under `clusters`"));
        };
        if listed.len() > MAX_CLUSTERS {
            let error = InputError::new(format!("more clusters than the limit of {MAX_CLUSTERS} for one fleet"));
            return Err(error.at(root.place_of(&["clusters"])).help("divide them among several fleet files"));
        }
        if file.parallel == Some(0) {
            return Err(InputError::new("`parallel` must be at least 1").at(root.place_of(&["parallel"])));
        }
        let shared = inventories(file.inventory, root)?;
        let memo = Memo::keeping();
        let mut entries = IndexMap::new();
        for ((name, cluster), (_, node)) in file.clusters.into_iter().zip(listed) {
            let entry = FleetEntry::read(&name, cluster.unwrap_or_default(), node, &shared, &memo)?;
            entries.insert(name, entry);
        }
        let parallel = file.parallel.unwrap_or(DEFAULT_PARALLEL);
        let mut fleet = Self { parallel, max_failures: file.max_failures.unwrap_or(0), entries };
        fleet.resolve_needs()?;
        Ok(fleet)
    }

    /// The clusters that any of `terms` names or selects; all, if there are no terms.
    pub fn choose(&self, terms: &[String]) -> Result<Vec<&FleetEntry>, InputError> {
        let members = self.members();
        let mut chosen = IndexSet::new();
        for term in terms {
            chosen.extend(select(term, &members).map_err(|error| error.at(Place::file("--clusters")))?);
        }
        let is_chosen = |entry: &&FleetEntry| terms.is_empty() || chosen.contains(entry.member.name.as_str());
        Ok(self.entries.values().filter(is_chosen).collect())
    }

    fn members(&self) -> Vec<&Member> {
        self.entries.values().map(|entry| &entry.member).collect()
    }

    /// Replaces selectors by names. A selector that fits the cluster itself means the others.
    fn resolve_needs(&mut self) -> Result<(), InputError> {
        let members = self.members();
        let mut resolved = Vec::new();
        for (name, entry) in &self.entries {
            let blame =
                |error: InputError| error.within(format_args!("the needs of `{name}`")).at(entry.place("needs"));
            let mut needs = IndexSet::new();
            for term in &entry.needs {
                let mut selected = select(term, &members).map_err(blame)?;
                selected.retain(|other| other != name);
                if selected.is_empty() {
                    return Err(blame(InputError::new(format!("`{term}` is only this cluster itself"))));
                }
                needs.extend(selected.into_iter().map(str::to_owned));
            }
            resolved.push(needs);
        }
        for (entry, needs) in self.entries.values_mut().zip(resolved) {
            entry.needs = needs.into_iter().collect();
        }
        Ok(())
    }
}

impl FleetEntry {
    fn read(name: &str, file: ClusterFile, node: &Node, shared: &[PathBuf], memo: &Memo) -> Result<Self, InputError> {
        names::check_cluster(name).map_err(|error| error.at(node.place()))?;
        for (key, text) in [("context", &file.context), ("kubeconfig", &file.kubeconfig), ("uid", &file.uid)] {
            // Such as a template's variable that was not set. It must not fall back to some other cluster.
            if node.get(key).is_some() && text.as_deref().is_none_or(str::is_empty) {
                return Err(InputError::new(format!("`{key}` is empty")).at(node.place_of(&[key])));
            }
        }
        let labels = file.labels.unwrap_or_default();
        let is_ambiguous = |text: &str| text.contains(['=', ',', '+']);
        if let Some((key, _)) = labels.iter().find(|(key, value)| is_ambiguous(key) || is_ambiguous(value)) {
            return Err(InputError::new(format!("the label `{key}` holds `=`, `,` or `+`"))
                .at(node.place_of(&["labels", key]))
                .help("selectors are written with those, so leave them out"));
        }
        let soak = file.soak.as_deref().map(parse_duration).transpose();
        let vars = node.get("vars").filter(|vars| !vars.is_null()).cloned();
        Ok(Self {
            member: Member { name: name.to_owned(), labels, vars, memo: memo.clone() },
            context: file.context,
            kubeconfig: file.kubeconfig.map(|written| kubeconfig_path(node, &written)),
            uid: file.uid,
            inventories: [shared, &inventories(file.inventory, node)?].concat(),
            needs: file.needs.map(|needs| needs.as_slice().to_vec()).unwrap_or_default(),
            soak: soak.map_err(|error| error.at(node.place_of(&["soak"])))?.unwrap_or_default(),
            node: node.clone(),
        })
    }

    pub fn place(&self, key: &str) -> Place {
        self.node.place_of(&[key])
    }
}

fn inventories(written: Option<TextOr<Vec<String>>>, node: &Node) -> Result<Vec<PathBuf>, InputError> {
    let paths: Vec<PathBuf> = written.iter().flat_map(TextOr::as_slice).map(|path| node.path(path)).collect();
    if let Some(missing) = paths.iter().find(|path| !path.exists()) {
        return Err(InputError::new(format!("there is no inventory {}", missing.display()))
            .at(node.place_of(&["inventory"]))
            .help("a path is relative to the fleet file"));
    }
    Ok(paths)
}

/// No shell has seen the path, and kubeconfigs are usually kept at home.
fn kubeconfig_path(node: &Node, written: &str) -> PathBuf {
    match written.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => node.path(written),
    }
}
