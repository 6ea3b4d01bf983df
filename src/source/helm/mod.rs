//! Helm charts: rendered by the real `helm`, and installed by fitout like any other objects.
//!
//! A render is recorded and used again until the chart or its values change, so a run with nothing
//! to change starts no program.

mod chart;
mod command;
mod generated;
mod hooks;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

pub use self::chart::Chart;
use self::command::{Deployed, Flags, View};
pub use self::hooks::{dormant, tasks};
use super::Context;
use super::manifests::{self, Tally};
use crate::kube::crd;
use crate::model::{
    Access, CORE, ChartRender, Facts, Fields, IF_ABSENT, InputError, KEEP, Key, Object, Place, Resource, digest,
};
use crate::policy::data;
use crate::yaml::{Dialect, Reader};

#[derive(Clone, Debug)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub chart: Chart,
    pub values: Value,
}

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
    Recorded(&'a ChartRender),
    Fresh(Box<Renderer<'a>>, Result<Manifests, InputError>),
}

impl<'a> Attempt<'a> {
    pub fn start(release: &'a Release, past: Option<Past<'a>>, context: &Context<'a>) -> Result<Self, InputError> {
        let inputs = digest(&(release.chart.digest()?, &release.name, &release.namespace, &release.values));
        if let Some(past) = past.filter(|past| past.render.inputs == inputs) {
            return Ok(Self::Recorded(past.render));
        }
        let chart = release.chart.fetch()?;
        let deployed = match (past, context.access) {
            (None, Some(access)) => command::deployed(release, access)?,
            _ => None,
        };
        let upgrade = past.is_some_and(|past| past.finished || past.render.upgrade)
            || deployed.as_ref().is_some_and(|deployed| deployed.installed);
        let (facts, access, past) = (context.facts, context.access, past.map(|past| past.render));
        let mut renderer =
            Renderer { release, chart, inputs, upgrade, past, deployed, facts, access, without_lookup: false };
        let view = View { server: access, ..renderer.offline(&BTreeSet::new()) };
        let manifests = match renderer.twice(&view) {
            Err(error) if access.is_some() && command::wants_served_kinds(&error) => {
                renderer.without_lookup = true;
                renderer.twice(&View { server: None, ..view })
            }
            manifests => manifests,
        };
        Ok(Self::Fresh(Box::new(renderer), manifests))
    }

    /// Its objects so far.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        let (crds, objects): (&[Object], &[Object]) = match self {
            Self::Recorded(render) => (&render.crds, &render.objects),
            Self::Fresh(_, Ok(manifests)) => (&manifests.crds, &manifests.objects),
            Self::Fresh(_, Err(_)) => (&[], &[]),
        };
        crds.iter().chain(objects)
    }

    /// `coming` are the APIs that this run adds, as [`new_apis`] gives them.
    pub fn finish(self, coming: &BTreeSet<String>) -> Result<Rendering, InputError> {
        match self {
            Self::Recorded(render) => Ok(Rendering { render: render.clone(), notes: Vec::new(), warnings: Vec::new() }),
            // Helm cannot be told of an API while it looks at a server.
            Self::Fresh(mut renderer, manifests) if renderer.looks_for(coming, &manifests) => {
                renderer.without_lookup = renderer.access.is_some();
                renderer.complete(renderer.twice(&renderer.offline(coming))?)
            }
            Self::Fresh(renderer, manifests) => renderer.complete(manifests?),
        }
    }
}

/// What the CRDs among `objects` add to the cluster, as `.Capabilities.APIVersions` spells it.
pub fn new_apis<'a>(objects: impl Iterator<Item = &'a Object>, facts: &Facts) -> BTreeSet<String> {
    let defined = objects.filter(|object| object.key().is_crd()).flat_map(|object| crd::resources(&object.manifest));
    defined.filter(|it| facts.apis.exact(&it.api_version(), &it.kind).is_none()).flat_map(|it| spellings(&it)).collect()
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

pub struct Renderer<'a> {
    release: &'a Release,
    chart: PathBuf,
    inputs: String,
    upgrade: bool,
    past: Option<&'a ChartRender>,
    deployed: Option<Deployed>,
    facts: &'a Facts,
    access: Option<&'a Access>,
    /// There is a cluster, but Helm could not render against it.
    without_lookup: bool,
}

impl Renderer<'_> {
    fn offline(&self, coming: &BTreeSet<String>) -> View<'static> {
        let served = self.facts.apis.resources.iter().flat_map(spellings);
        View { server: None, version: self.facts.version, apis: served.chain(coming.iter().cloned()).collect() }
    }

    /// Whether it is the coming APIs, and not the lack of `lookup`, that change what the chart makes.
    fn looks_for(&self, coming: &BTreeSet<String>, plain: &Result<Manifests, InputError>) -> bool {
        !coming.is_empty()
            && self.once(&self.offline(coming), false).is_ok_and(|with| {
                !plain.as_ref().is_ok_and(|plain| same_kinds(&plain.objects, &with))
                    && !self.once(&self.offline(&BTreeSet::new()), false).is_ok_and(|it| same_kinds(&it, &with))
            })
    }

    fn complete(&self, Manifests { crds, mut objects, again }: Manifests) -> Result<Rendering, InputError> {
        let Release { name, namespace, .. } = self.release;
        let adopted = self.deployed.as_ref().map(|it| parse(&it.manifests, name)).transpose()?.unwrap_or_default();
        let generated = generated::keep(&mut objects, &again, self.past.map_or(&adopted, |past| &past.objects));
        let unrun = objects.iter().filter(|it| hooks::runs_on_delete(it)).map(|it| it.key().to_string()).collect();
        let notes = [
            ("kept what the chart generated before in", generated.kept),
            ("`uninstall` will not run the chart's delete hooks:", unrun),
        ];
        let notes = notes.iter().filter(|(_, list)| !list.is_empty());
        let mut notes: Vec<_> = notes.map(|(text, list)| format!("{text} {}", list.join(", "))).collect();
        if self.without_lookup {
            notes.push(
                "the chart uses APIs that the cluster does not serve, so it was rendered without `lookup`".into(),
            );
        }
        let frozen = generated.frozen.iter().map(|field| {
            format!("{field} is left as it was, since it mixes a change with generated text: give that text as a value")
        });
        let stale = self.deployed.as_ref().map(|_| {
            format!(
                "Helm has a release `{name}` here. Once it is adopted, `helm uninstall` would delete its objects; \
                 have Helm forget it with `kubectl delete secret -n {namespace} -l owner=helm,name={name}`"
            )
        });

        objects.retain(hooks::is_ever_made);
        let leftovers = self.past.filter(|_| self.upgrade).map(|it| hooks::leftovers(it, &objects)).unwrap_or_default();
        let render = ChartRender { inputs: self.inputs.clone(), upgrade: self.upgrade, crds, objects, leftovers };
        Ok(Rendering { render, notes, warnings: frozen.chain(stale).collect() })
    }

    fn twice(&self, view: &View) -> Result<Manifests, InputError> {
        let (objects, all) = rayon::join(|| self.once(view, false), || self.once(view, true));
        let (objects, mut crds) = (objects?, all?);
        let again = crds.split_off(crds.len().saturating_sub(objects.len()));
        // Helm never deletes these, and leaves alone one that is already there.
        for crd in &mut crds {
            mark(crd, KEEP);
            mark(crd, IF_ABSENT);
        }
        Ok(Manifests { crds, objects, again })
    }

    fn once(&self, view: &View, crds: bool) -> Result<Vec<Object>, InputError> {
        let output = command::template(self.release, &self.chart, view, Flags { upgrade: self.upgrade, crds })?;
        parse(&output, &self.release.name)
    }
}

/// Unlike names and fields, kinds are never random.
fn same_kinds(one: &[Object], other: &[Object]) -> bool {
    one.iter().map(|it| it.manifest.text("/kind")).eq(other.iter().map(|it| it.manifest.text("/kind")))
}

/// Reads Helm's output, in which a comment names the file that each document came from.
fn parse(output: &str, release: &str) -> Result<Vec<Object>, InputError> {
    let sources = output.lines().zip(1..).filter_map(|(line, number)| Some((number, line.strip_prefix("# Source: ")?)));
    let sources: BTreeMap<usize, &str> = sources.collect();
    let source = |place: Place| {
        let nearest = place.line.and_then(|line| sources.range(..=line).next_back());
        nearest.map_or(place, |(_, file)| Place::file(file))
    };
    let documents = Reader::new(output, &format!("the output of helm for {release}")).dialect(Dialect::Helm).values();
    let documents = documents.map_err(|error| InputError { place: error.place.map(source), ..error })?;
    let objects = manifests::objects_in(documents, &Tally::default())?.into_iter().map(|(mut manifest, place)| {
        fill_empty_data(&mut manifest);
        let mut object = Object { place: Some(source(place)), ..Object::new(manifest) };
        if data::is_kept_by_helm(&object.manifest) {
            mark(&mut object, KEEP);
        }
        object
    });
    Ok(objects.collect())
}

/// A chart prints `key: {{ "" | b64enc }}` as a null. Under Helm that key exists, and pods count on it.
fn fill_empty_data(manifest: &mut Value) {
    let key = Key::of(manifest);
    for field in
        ["data", "stringData", "binaryData"].into_iter().filter(|_| key.is_secret() || key.is(CORE, "ConfigMap"))
    {
        let data = manifest.get_mut(field).and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut());
        data.filter(|value| value.is_null()).for_each(|value| *value = "".into());
    }
}

fn mark(object: &mut Object, annotation: &str) {
    if object.manifest.is_object() && object.manifest.annotation(annotation).is_none() {
        json_patch::merge(
            Arc::make_mut(&mut object.manifest),
            &json!({"metadata": {"annotations": {annotation: "true"}}}),
        );
    }
}
