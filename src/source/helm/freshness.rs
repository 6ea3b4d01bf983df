//! Whether a render still serves: what it asked of the cluster, and whether the answers hold.
//!
//! A run with nothing to change writes no record. So when a chart is rendered for new answers and makes the same
//! objects, those answers are noted in the user's cache, and Helm is not started for them again. The note holds
//! digests, and no value.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use super::secret_keys;
use super::usage::{OtherApis, Usage};
use super::view::{View, covers, fingerprint};
use crate::cache;
use crate::model::{ChartRender, Object, Observed, digest};

/// Each waits for the network.
const LOOKUPS_AT_ONCE: usize = 16;

pub fn observe(view: &View, usage: &Usage, lookups: BTreeMap<String, String>) -> Observed {
    Observed {
        version: usage.reads_version.then(|| view.version()),
        apis: usage.named_apis.iter().map(|api| (api.clone(), view.has(api) == Some(true))).collect(),
        groups: (usage.other_apis != OtherApis::None).then(|| view.groups()),
        lookups,
    }
}

/// The render that the answers are judged for.
pub struct Check<'a> {
    pub view: &'a View<'a>,
    pub objects: &'a [Object],
    pub namespace: &'a str,
    /// Whether the chart could ask about an API group.
    pub cares_for: &'a (dyn Fn(&str) -> bool + Sync),
}

impl Check<'_> {
    pub fn holds(&self, observed: &Observed) -> bool {
        let view = self.view;
        observed.version.as_ref().is_none_or(|version| *version == view.version())
            && observed.apis.iter().all(|(api, then)| view.has(api).is_none_or(|now| now == *then))
            && observed.groups.as_ref().is_none_or(|groups| self.groups_hold(groups))
            && Vec::from_iter(&observed.lookups).chunks(LOOKUPS_AT_ONCE).all(|chunk| self.lookups_hold(chunk))
    }

    fn groups_hold(&self, then: &BTreeMap<String, String>) -> bool {
        let (now, unavailable) = (self.view.groups(), &self.view.context.facts.apis.unavailable);
        let is_down = |group: &str| unavailable.iter().any(|version| version.split('/').next() == Some(group));
        let all: BTreeSet<&String> = then.keys().chain(now.keys()).collect();
        all.into_iter().all(|group| then.get(group) == now.get(group) || is_down(group) || !(self.cares_for)(group))
    }

    fn lookups_hold(&self, lookups: &[(&String, &String)]) -> bool {
        std::thread::scope(|scope| {
            let asked: Vec<_> =
                lookups.iter().map(|(path, then)| scope.spawn(|| self.lookup_holds(path, then))).collect();
            asked.into_iter().all(|thread| thread.join().unwrap_or(false))
        })
    }

    /// A chart that reads its own Secret or ConfigMap back learns nothing from finding what it wrote. Nor from finding
    /// it gone, since the record then restores it; nor from a key that was rotated, which stays and restarts nothing.
    fn lookup_holds(&self, path: &str, then: &str) -> bool {
        let reply = self.view.lookup(path);
        if fingerprint(&reply) == then {
            return true;
        }
        let own = self.view.subject_among(path, self.objects, self.namespace);
        let Some(own) = own.filter(|own| own.key().is_secret() || own.key().is("", "ConfigMap")) else {
            return false;
        };
        let live = Object::new(reply.body);
        match reply.code {
            200 if own.key().is_secret() => {
                let live = secret_keys::data(&live);
                secret_keys::data(own)
                    .iter()
                    .all(|(name, value)| own.generated.contains(name) || live.get(name) == Some(value))
            }
            200 => covers(&live.manifest["data"], &own.manifest["data"]),
            code => code == 404,
        }
    }
}

fn note_of(render: &ChartRender) -> Option<PathBuf> {
    Some(cache::folder("renders")?.join(digest(&(&render.inputs, render.revision, render.upgrade, &render.observed))))
}

/// Other answers for which the chart is known to make the same.
pub fn recall(render: &ChartRender) -> Option<Observed> {
    serde_json::from_slice(&std::fs::read(note_of(render)?).ok()?).ok()
}

pub fn remember(render: &ChartRender, observed: &Observed) {
    let write = |file: PathBuf| {
        let folder = file.parent().unwrap_or(&file);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&serde_json::to_vec(observed)?)?;
        draft.persist(&file).map(drop).map_err(io::Error::from)
    };
    // Without a cache, the next run only renders it again.
    let _ = note_of(render).map(write);
}
