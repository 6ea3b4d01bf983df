//! Groups and hosts, whichever format they were written in.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::range;
use super::raw::{Entry, Raw, Vars};
use crate::model::InputError;

pub const ALL: &str = "all";
pub const UNGROUPED: &str = "ungrouped";
/// The group that openshift-ansible expects every host to be in.
pub const CLUSTER: &str = "OSEv3";
const MAX_GROUPS: usize = 2_000;

#[derive(Clone, Default)]
pub struct Tree {
    groups: IndexMap<String, Group>,
    hosts: IndexMap<String, Host>,
    mentions: usize,
}

#[derive(Clone, Default)]
struct Group {
    hosts: IndexSet<String>,
    children: IndexSet<String>,
    parents: IndexSet<String>,
    vars: Vars,
}

#[derive(Clone, Default)]
struct Host {
    groups: IndexSet<String>,
    /// One layer for each mention, shared among the hosts of a range.
    vars: Vec<Arc<Vars>>,
}

impl Tree {
    pub fn has_group(&self, name: &str) -> bool {
        name == ALL || name == UNGROUPED || self.groups.contains_key(name)
    }

    pub fn has_host(&self, name: &str) -> bool {
        self.hosts.contains_key(name)
    }

    pub fn add_group(&mut self, name: &str) -> Result<(), InputError> {
        self.group(name).map(drop)
    }

    fn group(&mut self, name: &str) -> Result<&mut Group, InputError> {
        if self.groups.len() >= MAX_GROUPS && !self.groups.contains_key(name) {
            return Err(InputError::new(format!("the inventory has more than the limit of {MAX_GROUPS} groups")));
        }
        Ok(self.groups.entry(name.to_owned()).or_default())
    }

    pub fn set(&mut self, group: &str, name: &str, entry: Entry) -> Result<(), InputError> {
        self.group(group)?.vars.insert(name.to_owned(), Arc::new(entry));
        Ok(())
    }

    pub fn add_child(&mut self, parent: &str, child: &str) -> Result<(), InputError> {
        if child == ALL || self.reach([parent], |group| &group.parents).contains(child) {
            return Err(InputError::new(format!("group `{child}` would contain itself, through `{parent}`"))
                .help("remove it from one list of children"));
        }
        self.group(parent)?.children.insert(child.to_owned());
        self.group(child)?.parents.insert(parent.to_owned());
        Ok(())
    }

    pub fn add_hosts(&mut self, group: &str, pattern: &str, vars: Vars) -> Result<(), InputError> {
        let names = range::expand(pattern)?;
        self.mentions += names.len();
        if self.mentions > range::MAX_HOSTS {
            return Err(range::too_many());
        }
        self.group(group)?.hosts.extend(names.iter().cloned());
        let vars = Arc::new(vars);
        for name in names {
            let host = self.hosts.entry(name).or_default();
            host.vars.push(Arc::clone(&vars));
            if group != ALL && group != UNGROUPED {
                host.groups.insert(group.to_owned());
            }
        }
        Ok(())
    }

    pub fn group_names(&self) -> IndexSet<&str> {
        [ALL, UNGROUPED].into_iter().chain(self.groups.keys().map(String::as_str)).collect()
    }

    /// A group's own hosts, then those of its descendants.
    pub fn hosts_of(&self, group: &str) -> Vec<&str> {
        if group == ALL || group == UNGROUPED {
            let hosts = self.hosts.iter().filter(|(_, host)| group == ALL || host.groups.is_empty());
            return hosts.map(|(name, _)| name.as_str()).collect();
        }
        let groups = self.reach([group], |group| &group.children);
        let hosts = groups.into_iter().filter_map(|name| self.groups.get(name)).flat_map(|group| &group.hosts);
        hosts.map(String::as_str).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// The groups that give a host variables, weakest first and without `all`; `also` adds to its own.
    pub fn groups_of<'a>(&'a self, host: &str, also: &[&'a str]) -> Vec<&'a str> {
        let own = self.hosts.get(host).into_iter().flat_map(|host| &host.groups).map(String::as_str);
        let mut groups = self.reach(own.chain(also.iter().copied()), |group| &group.parents);
        groups.shift_remove(ALL);
        if self.hosts.get(host).is_some_and(|host| host.groups.is_empty()) {
            groups.insert(UNGROUPED);
        }
        let depths = self.depths();
        groups.sort_by_cached_key(|name| (depths.get(name).copied().unwrap_or(0), self.priority(name), *name));
        groups.into_iter().collect()
    }

    pub fn group_vars(&self, group: &str) -> Option<&Vars> {
        self.groups.get(group).map(|group| &group.vars)
    }

    /// Weakest first.
    pub fn host_vars(&self, host: &str) -> impl Iterator<Item = &Vars> {
        self.hosts.get(host).into_iter().flat_map(|host| &host.vars).map(Arc::as_ref)
    }

    fn priority(&self, group: &str) -> i64 {
        let entry = self.group_vars(group).and_then(|vars| vars.get("ansible_group_priority"));
        let priority = entry.and_then(|entry| match &entry.value {
            Raw::Final(value) => value.as_i64(),
            Raw::Template(text) => text.parse().ok(),
            _ => None,
        });
        priority.unwrap_or(1)
    }

    /// The longest way down to each group that has a parent other than `all`.
    fn depths(&self) -> HashMap<&str, usize> {
        let mut depths = HashMap::new();
        let mut level: IndexSet<&String> = self.groups.keys().filter(|name| *name != ALL).collect();
        // `add_child` admits no cycle, so the levels run out.
        for depth in 1..=self.groups.len() {
            level =
                level.into_iter().filter_map(|name| self.groups.get(name)).flat_map(|group| &group.children).collect();
            depths.extend(level.iter().map(|name| (name.as_str(), depth)));
        }
        depths
    }

    /// `start` and every group that `step` leads to, breadth first.
    fn reach<'a>(
        &'a self,
        start: impl IntoIterator<Item = &'a str>,
        step: fn(&Group) -> &IndexSet<String>,
    ) -> IndexSet<&'a str> {
        let mut found: IndexSet<&str> = start.into_iter().collect();
        let mut next = 0;
        while let Some(&name) = found.get_index(next) {
            found.extend(self.groups.get(name).into_iter().flat_map(step).map(String::as_str));
            next += 1;
        }
        found
    }
}
