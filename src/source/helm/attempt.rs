//! Renders a release, or finds that its recorded render still serves.
//!
//! A chart is rendered against the cluster where Helm can do that, so that `lookup` works. Otherwise it is rendered
//! offline, and told which APIs there are.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::command::{self, Deployed, Flags, Found, View};
use super::output::{mark, parse};
use super::release::Release;
use super::{generated, hooks, secret_keys};
use crate::kube::crd;
use crate::model::{ChartRender, Facts, Fields, IF_ABSENT, InputError, KEEP, Object, Resource, digest};
use crate::source::context::{Context, in_namespace};

/// The recorded render of a release.
#[derive(Clone, Copy)]
pub struct Past<'a> {
    pub render: &'a ChartRender,
    /// Whether all of it was written and its hooks have run.
    pub finished: bool,
}

pub struct Rendering {
    pub render: ChartRender,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// A render that may have to be repeated, once the CRDs of every other chart are known.
pub enum Attempt<'a> {
    Recorded(&'a Release, &'a ChartRender),
    Fresh(Box<Renderer<'a>>, Result<Manifests, InputError>),
}

impl<'a> Attempt<'a> {
    pub fn start(release: &'a Release, past: Option<Past<'a>>, context: &'a Context<'a>) -> Result<Self, InputError> {
        let inputs = digest(&(release.chart.digest()?, &release.name, &release.namespace, &release.values));
        if let Some(past) = past
            && past.render.inputs == inputs
        {
            return Ok(Self::Recorded(release, past.render));
        }
        let chart = release.chart.fetch(context.store)?;
        let access = context.cluster.map(|cluster| cluster.access);
        let by_helm = match (past, access) {
            (None, Some(access)) => command::deployed(release, access)?,
            _ => Found::Nothing,
        };
        let upgrade = past.is_some_and(|past| past.finished || past.render.upgrade)
            || matches!(by_helm, Found::Release(Deployed { installed: true, .. }));
        let mut renderer = Renderer {
            release,
            chart,
            inputs,
            upgrade,
            past: past.map(|past| past.render),
            inherited: &[],
            by_helm,
            context,
            lookup: if access.is_some() { Lookup::Works } else { Lookup::NoCluster },
        };
        let view = renderer.offline(&BTreeSet::new());
        let mut manifests = renderer.twice(&View { server: access, ..view.clone() });
        if access.is_some() && manifests.as_ref().is_err_and(command::wants_served_kinds) {
            renderer.lookup = Lookup::GivenUp;
            manifests = renderer.twice(&view);
        }
        Ok(Self::Fresh(Box::new(renderer), manifests))
    }

    /// Has a new release keep the generated values of the objects that it takes over from `other`.
    pub fn inherit(&mut self, other: &'a ChartRender) {
        if let Self::Fresh(renderer, _) = self {
            renderer.inherited = &other.objects;
        }
    }

    /// Its objects so far.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        let (crds, objects): (&[Object], &[Object]) = match self {
            Self::Recorded(_, render) => (&render.crds, &render.objects),
            Self::Fresh(_, Ok(manifests)) => (&manifests.crds, &manifests.objects),
            Self::Fresh(_, Err(_)) => (&[], &[]),
        };
        crds.iter().chain(objects)
    }

    /// `coming` are the APIs that this run adds, as [`new_apis`] gives them.
    pub fn finish(self, coming: &BTreeSet<String>) -> Result<Rendering, InputError> {
        match self {
            Self::Recorded(release, render) => {
                let mut render = render.clone();
                if !render.marks_generated {
                    secret_keys::mark_likely(&mut render.objects, &release.values);
                }
                Ok(Rendering { render, notes: Vec::new(), warnings: Vec::new() })
            }
            // Helm cannot be told of an API while it looks at a server.
            Self::Fresh(mut renderer, manifests) if renderer.looks_for(coming, &manifests) => {
                if let Lookup::Works = renderer.lookup {
                    renderer.lookup = Lookup::GivenUp;
                }
                renderer.complete(renderer.twice(&renderer.offline(coming))?)
            }
            Self::Fresh(renderer, manifests) => renderer.complete(manifests?),
        }
    }
}

/// What the CRDs among `objects` add to the cluster, as `.Capabilities.APIVersions` spells it.
pub fn new_apis<'a>(objects: impl Iterator<Item = &'a Object>, facts: &Facts) -> BTreeSet<String> {
    let defined = objects.filter(|object| object.key().is_crd()).flat_map(|object| crd::resources(&object.manifest));
    let new = defined.filter(|resource| facts.apis.exact(&resource.api_version(), &resource.kind).is_none());
    new.flat_map(|resource| spellings(&resource)).collect()
}

fn spellings(resource: &Resource) -> [String; 2] {
    [format!("{}/{}", resource.api_version(), resource.kind), resource.api_version()]
}

/// A chart rendered twice: with its `crds/` and without. Both tell which objects come from that folder,
/// and which fields are generated.
pub struct Manifests {
    crds: Vec<Object>,
    objects: Vec<Object>,
    again: Vec<Object>,
}

/// Whether the chart's `lookup` sees a cluster.
enum Lookup {
    Works,
    NoCluster,
    /// There is a cluster, but Helm could not render against it.
    GivenUp,
}

pub struct Renderer<'a> {
    release: &'a Release,
    chart: PathBuf,
    inputs: String,
    upgrade: bool,
    past: Option<&'a ChartRender>,
    /// Another release's recorded objects, some of which are now this one's.
    inherited: &'a [Object],
    by_helm: Found,
    context: &'a Context<'a>,
    lookup: Lookup,
}

impl Renderer<'_> {
    fn offline(&self, coming: &BTreeSet<String>) -> View<'static> {
        let served = self.context.facts.apis.resources.iter().flat_map(spellings);
        View { server: None, version: self.context.facts.version, apis: served.chain(coming.iter().cloned()).collect() }
    }

    /// Whether it is the coming APIs, and not the lack of `lookup`, that change what the chart makes.
    fn looks_for(&self, coming: &BTreeSet<String>, plain: &Result<Manifests, InputError>) -> bool {
        if coming.is_empty() {
            return false;
        }
        let Ok(with) = self.once(&self.offline(coming), self.flags()) else { return false };
        if plain.as_ref().is_ok_and(|plain| same_kinds(&plain.objects, &with)) {
            return false;
        }
        !self.once(&self.offline(&BTreeSet::new()), self.flags()).is_ok_and(|without| same_kinds(&without, &with))
    }

    fn complete(&self, Manifests { crds, mut objects, again }: Manifests) -> Result<Rendering, InputError> {
        let adopted;
        let before = match (self.past, &self.by_helm) {
            (Some(past), _) => &past.objects[..],
            (None, Found::Release(deployed)) => {
                adopted = parse(&deployed.manifests, &self.release.name)?;
                &adopted
            }
            (None, _) if !self.inherited.is_empty() => self.inherited,
            (None, _) => {
                adopted = self.live_secrets(&objects, &again);
                &adopted
            }
        };
        let outcome = generated::keep(&mut objects, &again, before);
        self.mark_looked_up(&mut objects);
        let notes = self.notes(&objects, &outcome.kept);
        let warnings = self.warnings(&outcome.frozen);

        objects.retain(hooks::is_ever_made);
        let leftovers = match self.past {
            Some(past) if self.upgrade => hooks::leftovers(past, &objects),
            _ => Vec::new(),
        };
        let inputs = self.inputs.clone();
        let render = ChartRender { inputs, upgrade: self.upgrade, crds, objects, leftovers, marks_generated: true };
        Ok(Rendering { render, notes, warnings })
    }

    /// With no earlier render, the chart's Secrets may still be there: an uninstall kept them, or the record was lost.
    /// Each random one is given as the cluster has it, under the chart's own name for it.
    fn live_secrets(&self, objects: &[Object], again: &[Object]) -> Vec<Object> {
        let mut found = Vec::new();
        for secret in objects.iter().filter(|object| object.key().is_secret() && !again.contains(object)) {
            if let Some(mut live) = self.context.live_secret(&in_namespace(secret.key(), &self.release.namespace)) {
                live["metadata"] = secret.manifest["metadata"].clone();
                found.push(Object::new(live));
            }
        }
        found
    }

    /// A chart that finds its password by `lookup` prints the same one twice. Only a render that finds nothing tells.
    fn mark_looked_up(&self, objects: &mut [Object]) {
        if !matches!(self.lookup, Lookup::Works) || !secret_keys::has_unmarked(objects) {
            return;
        }
        // As an install, since many charts refuse an upgrade that cannot find its passwords.
        match self.once(&self.offline(&BTreeSet::new()), Flags { upgrade: false, crds: false }) {
            Ok(offline) => secret_keys::mark_looked_up(objects, &offline, &self.release.values),
            Err(_) => secret_keys::mark_likely(objects, &self.release.values),
        }
    }

    fn notes(&self, objects: &[Object], kept: &[String]) -> Vec<String> {
        let mut notes = Vec::new();
        if !kept.is_empty() {
            notes.push(format!("kept what the chart generated before in {}", kept.join(", ")));
        }
        let delete_hooks = objects.iter().filter(|object| hooks::runs_on_delete(object));
        let delete_hooks: Vec<String> = delete_hooks.map(|hook| hook.key().to_string()).collect();
        if !delete_hooks.is_empty() {
            notes.push(format!("`uninstall` will not run the chart's delete hooks: {}", delete_hooks.join(", ")));
        }
        if let Lookup::GivenUp = self.lookup {
            notes.push(
                "the chart uses APIs that the cluster does not serve, so it was rendered without `lookup`".into(),
            );
        }
        notes
    }

    fn warnings(&self, frozen: &[String]) -> Vec<String> {
        let Release { name, namespace, .. } = self.release;
        let mut warnings = Vec::new();
        for field in frozen {
            warnings.push(format!(
                "{field} is left as it was, since it mixes a change with generated text: give that text as a value"
            ));
        }
        match self.by_helm {
            Found::Nothing => {}
            Found::Release(_) => warnings.push(format!(
                "Helm has a release `{name}` here. Once it is adopted, `helm uninstall` would delete its objects; \
                 have Helm forget it with `kubectl delete secret -n {namespace} -l owner=helm,name={name}`"
            )),
            Found::Forbidden => warnings.push(format!(
                "this account may not list Secrets in {namespace}, where Helm keeps its releases, so `{name}` is \
                 taken to be a new one; to adopt a release, use an account that may"
            )),
        }
        warnings
    }

    fn flags(&self) -> Flags {
        Flags { upgrade: self.upgrade, crds: false }
    }

    fn twice(&self, view: &View) -> Result<Manifests, InputError> {
        let with_crds = Flags { crds: true, ..self.flags() };
        let (objects, all) = rayon::join(|| self.once(view, self.flags()), || self.once(view, with_crds));
        let objects = objects?;
        let mut crds = all?;
        let again = crds.split_off(crds.len().saturating_sub(objects.len()));
        // Helm never deletes these, and leaves alone one that is already there.
        for crd in &mut crds {
            mark(crd, KEEP);
            mark(crd, IF_ABSENT);
        }
        Ok(Manifests { crds, objects, again })
    }

    fn once(&self, view: &View, flags: Flags) -> Result<Vec<Object>, InputError> {
        parse(&command::template(self.release, &self.chart, view, flags)?, &self.release.name)
    }
}

/// Unlike names and fields, kinds are never random.
fn same_kinds(one: &[Object], other: &[Object]) -> bool {
    fn kind(object: &Object) -> &str {
        object.manifest.text("/kind")
    }
    one.iter().map(kind).eq(other.iter().map(kind))
}
