//! Renders a release, or finds that its recorded render still serves.
//!
//! | Since the record | Helm is started | Revision and hooks |
//! |---|---|---|
//! | Nothing has changed | No | Stay |
//! | An answer has, and the objects with it have not | At the recorded revision | Stay |
//! | An answer has, and the objects too | At the recorded revision, then at the next | Advance |
//! | The chart or its values have | At the next revision | Advance |
//!
//! A chart that may make something up is started twice for each, to tell which fields those are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::adoption::{self, Deployed, Found};
use super::command::DryRun;
use super::contents::Contents;
use super::crds::{self, Claim};
use super::dependencies::Complete;
use super::endpoint::Reply;
use super::freshness::{self, Check};
use super::output::parse;
use super::release::{Chart, Release};
use super::usage::{self, OtherApis, Usage};
use super::view::{View, fingerprint};
use super::{generated, hooks, secret_keys};
use crate::inventory::Null;
use crate::kube::fields;
use crate::model::{ChartRender, Fields, InputError, Key, Object, Observed, digest};
use crate::policy::data::some_of;
use crate::source::context::{Context, in_namespace};

/// The recorded render of a release.
#[derive(Clone, Copy)]
pub struct Past<'a> {
    pub render: &'a ChartRender,
    /// Whether all of it was written and its hooks have run.
    pub finished: bool,
}

#[derive(Default)]
pub struct Rendering {
    pub render: ChartRender,
    /// It is not the recorded render, or that was never finished.
    pub is_new: bool,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// Why its Helm release must not be adopted.
    pub refusal: Option<String>,
}

/// A render or its failure, with the answers that it rests on.
pub struct Attempt {
    pub result: Result<Rendering, InputError>,
    observed: Observed,
}

/// The chart, once it is needed.
struct Opened {
    chart: Complete,
    contents: Contents,
    values: String,
    usage: Usage,
    crds: Vec<Object>,
}

/// What Helm printed, with the generated values put back.
struct Output {
    objects: Vec<Object>,
    notes: String,
    generated: generated::Outcome,
}

/// What the starts of Helm for one attempt have looked up.
#[derive(Default)]
struct Asked {
    lookups: BTreeMap<String, String>,
    found_something: bool,
    /// The values of the Secrets that were found.
    secrets: BTreeSet<String>,
    /// The chart's own objects are not found, as before its install.
    hides_own: bool,
}

pub struct Renderer<'a> {
    release: &'a Release,
    context: &'a Context<'a>,
    /// A digest of the chart and its values.
    inputs: String,
    pub past: Option<Past<'a>>,
    /// Another release's recorded objects, some of which are now this one's.
    pub inherited: &'a [Object],
    opened: OnceLock<Result<Opened, InputError>>,
    by_helm: OnceLock<Result<Found, InputError>>,
}

impl<'a> Renderer<'a> {
    pub fn new(release: &'a Release, past: Option<Past<'a>>, context: &'a Context<'a>) -> Result<Self, InputError> {
        let chart = release.chart.digest(release.bounds.as_deref())?;
        let inputs = digest(&(chart, &release.name, &release.namespace, &release.values));
        Ok(Self { release, context, inputs, past, inherited: &[], opened: OnceLock::new(), by_helm: OnceLock::new() })
    }

    fn archive(&self) -> Option<&String> {
        match &self.release.chart {
            Chart::Remote(remote) => remote.digest.as_ref(),
            Chart::Local(_) => None,
        }
    }

    /// The recorded render, if it is of the same chart and values.
    pub fn unchanged(&self) -> Option<&'a ChartRender> {
        let render = self.past?.render;
        let is_republished = self.archive().zip(render.archive.as_ref()).is_some_and(|(now, then)| now != then);
        (render.inputs == self.inputs && !is_republished).then_some(render)
    }

    /// Its objects, as far as they are known before Helm is started.
    pub fn foreseen(&self) -> Vec<Object> {
        match self.unchanged() {
            Some(render) => render.crds.iter().chain(&render.objects).cloned().collect(),
            None => self.open().map(|opened| opened.crds.clone()).unwrap_or_default(),
        }
    }

    fn open(&self) -> Result<&Opened, InputError> {
        let open = || {
            let chart = self.release.chart.complete(self.release.bounds.as_deref(), self.context.store)?;
            let (contents, values) = (Contents::read(&chart.path)?, self.release.values.to_string());
            let usage = Usage::of(&[contents.texts(), vec![values.as_bytes()]].concat());
            Ok(Opened { crds: crds::read(&contents, self.release)?, chart, contents, values, usage })
        };
        // Not `get_or_init`: a thread that waits within it may be given other work that comes back here.
        if self.opened.get().is_none() {
            let _ = self.opened.set(open());
        }
        self.opened.wait().as_ref().map_err(Clone::clone)
    }

    fn by_helm(&self) -> Result<&Found, InputError> {
        if self.past.is_some() {
            return Ok(&Found::Nothing);
        }
        self.by_helm.get_or_init(|| adoption::find(self.release, self.context)).as_ref().map_err(Clone::clone)
    }

    fn deployed(&self) -> Option<&Deployed> {
        match self.by_helm() {
            Ok(Found::Release(deployed)) => Some(deployed),
            _ => None,
        }
    }

    fn with_check<T>(&self, view: &View, objects: &[Object], judge: impl FnOnce(&Check) -> T) -> T {
        let cares_for = |group: &str| {
            self.open().ok().is_none_or(|Opened { contents, values, usage, .. }| {
                usage.other_apis == OtherApis::All
                    || values.contains(group)
                    || usage::mentions(&contents.texts(), group)
            })
        };
        judge(&Check { view, objects, namespace: &self.release.namespace, cares_for: &cares_for })
    }

    /// Whether another attempt would come to the same.
    pub fn stands(&self, attempt: &Attempt, view: &View) -> bool {
        let objects = attempt.result.as_ref().map_or(&[][..], |rendering| &rendering.render.objects);
        self.with_check(view, objects, |check| check.holds(&attempt.observed))
    }

    /// Whether the chart has looked for something of others' that is not there yet.
    pub fn is_premature(&self, attempt: &Attempt, view: &View) -> bool {
        let objects = attempt.result.as_ref().map_or(&[][..], |rendering| &rendering.render.objects);
        let is_premature = |check: &Check, path: &String| check.own(path).is_none() && view.is_premature(path);
        self.with_check(view, objects, |check| attempt.observed.lookups.keys().any(|path| is_premature(check, path)))
    }

    /// The recorded render, if it serves without Helm.
    pub fn reuse(&self, view: &View) -> Option<Attempt> {
        let render = self.unchanged()?;
        let holds = |observed: &Observed| self.with_check(view, &render.objects, |check| check.holds(observed));
        let observed = render.observed.clone().filter(holds).or_else(|| freshness::recall(render).filter(holds))?;
        Some(Attempt { result: Ok(self.recorded(render)), observed })
    }

    fn recorded(&self, render: &ChartRender) -> Rendering {
        let mut render = render.clone();
        if !render.marks_generated {
            secret_keys::mark_likely(&mut render.objects, &self.release.values);
        }
        Rendering { render, is_new: self.past.is_some_and(|past| !past.finished), ..Rendering::default() }
    }

    /// Starts Helm. `earlier` is this run's last attempt, whose answers no longer hold.
    pub fn render(&self, view: &View, earlier: Option<Attempt>) -> Attempt {
        let asked = Mutex::new(Asked::default());
        let earlier = earlier.and_then(|attempt| attempt.result.ok());
        let result = self.open().and_then(|opened| self.try_render(view, opened, earlier, &asked));
        let observed = self.observed(view, &asked);
        if let (Some(recorded), Ok(rendering)) = (self.unchanged(), &result)
            && rendering.render.observed == recorded.observed
        {
            freshness::remember(recorded, &observed);
        }
        Attempt { result, observed }
    }

    fn observed(&self, view: &View, asked: &Mutex<Asked>) -> Observed {
        let observe = |opened: &Opened| freshness::observe(view, &opened.usage, asked.lock().lookups.clone());
        self.open().map(observe).unwrap_or_default()
    }

    fn try_render(
        &self,
        view: &View,
        opened: &Opened,
        earlier: Option<Rendering>,
        asked: &Mutex<Asked>,
    ) -> Result<Rendering, InputError> {
        let (values, next) = (&self.release.values, self.next_revision()?);
        let mut output = None;
        if let Some(recorded) = self.unchanged() {
            let revision = revision_of(recorded);
            let again = self.output(view, values, revision, None, asked)?;
            if same_objects(&recorded.objects, &again.objects)
                || self.undoes_itself(view, &recorded.objects, &again, asked)
                || self.only_finds_itself(view, recorded)
            {
                return Ok(self.recorded(recorded));
            }
            output = (revision == next).then_some(again);
        }
        let before = earlier.as_ref().map(|earlier| &earlier.render.objects[..]);
        let output = output.map_or_else(|| self.output(view, values, next, before, asked), Ok)?;
        match earlier {
            Some(earlier) if self.undoes_itself(view, &earlier.render.objects, &output, asked) => Ok(earlier),
            _ => self.complete(view, opened, output, next, asked),
        }
    }

    /// An install that was never finished is made again.
    fn next_revision(&self) -> Result<u64, InputError> {
        Ok(match (self.past, self.by_helm()?) {
            (Some(past), _) if past.finished || past.render.upgrade => revision_of(past.render).saturating_add(1),
            (None, Found::Release(deployed)) => deployed.next_revision,
            _ => 1,
        })
    }

    /// A chart may make an object or a CRD only if the cluster lacks it. Having made it is no reason to drop it.
    fn undoes_itself(&self, view: &View, before: &[Object], now: &Output, asked: &Mutex<Asked>) -> bool {
        let lookups = asked.lock().lookups.clone();
        let looked_up: Vec<Key> = self.with_check(view, before, |check| {
            lookups.keys().filter_map(|path| check.own(path)).map(Object::key).collect()
        });
        let made: BTreeSet<Key> = now.objects.iter().map(Object::key).collect();
        let had: BTreeSet<Key> = before.iter().map(Object::key).collect();
        let mut lost = had.difference(&made).peekable();
        lost.peek().is_some() && made.is_subset(&had) && lost.all(|key| key.is_crd() || looked_up.contains(key))
    }

    /// An older record lacks the answers, so its chart is rendered again. A checksum of a password that the chart now
    /// finds by `lookup` then differs, which is no reason to restart anything.
    fn only_finds_itself(&self, view: &View, recorded: &ChartRender) -> bool {
        if recorded.observed.is_some() {
            return false;
        }
        let asked = Mutex::new(Asked { hides_own: true, ..Asked::default() });
        let as_before = self.output(view, &self.release.values, revision_of(recorded), None, &asked);
        as_before.is_ok_and(|output| same_objects(&recorded.objects, &output.objects))
    }

    /// `before` has the generated values to keep, if the record, Helm and the cluster do not.
    fn output(
        &self,
        view: &View,
        values: &Value,
        revision: u64,
        before: Option<&[Object]>,
        asked: &Mutex<Asked>,
    ) -> Result<Output, InputError> {
        let once = || self.start(values, revision, &|path| self.answer(view, path, asked));
        let may_generate = self.open()?.usage.may_generate;
        let (first, second) = rayon::join(once, || may_generate.then(once).transpose());
        let (mut objects, notes) = first?;
        let again = second?.map_or_else(|| objects.clone(), |(again, _)| again);
        let live;
        let before = match (self.past, self.deployed(), before) {
            (Some(past), ..) => &past.render.objects[..],
            (None, Some(deployed), _) => &deployed.objects,
            (None, None, _) if !self.inherited.is_empty() => self.inherited,
            (None, None, Some(before)) => before,
            (None, None, None) => {
                live = self.live_secrets(&objects, &again);
                &live
            }
        };
        let generated = generated::keep(&mut objects, &again, before);
        objects.retain(|object| hooks::is_ever_made(object) || hooks::runs_on_delete(object));
        Ok(Output { objects, notes: generated.renew(&notes), generated })
    }

    fn start(
        &self,
        values: &Value,
        revision: u64,
        answer: &(dyn Fn(&str) -> Reply + Sync),
    ) -> Result<(Vec<Object>, String), InputError> {
        let Release { name, namespace, .. } = self.release;
        let printed = DryRun { chart: &self.open()?.chart.path, name, namespace, values, revision }.run(answer)?;
        Ok((parse(&printed.documents(), name)?, printed.info.notes))
    }

    fn answer(&self, view: &View, path: &str, asked: &Mutex<Asked>) -> Reply {
        if let Some(reply) = view.discovery(path) {
            return reply;
        }
        let recorded = self.past.map_or(&[][..], |past| &past.render.objects);
        let is_own = self.with_check(view, recorded, |check| check.own(path).is_some());
        if is_own && asked.lock().hides_own {
            return view.blind_lookup(path);
        }
        let mut reply = view.lookup(path);
        let mut asked = asked.lock();
        asked.lookups.insert(path.to_owned(), fingerprint(&reply));
        asked.found_something |= reply != view.blind_lookup(path);
        asked.secrets.extend(secret_keys::texts_in(&reply.body));
        // Charts tell their own objects by the marks that Helm would have put on them.
        if reply.code == 200 && is_own {
            let Release { name, namespace, .. } = self.release;
            let annotations = json!({"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace});
            let metadata = json!({"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations});
            json_patch::merge(&mut reply.body, &json!({"metadata": metadata}));
        }
        reply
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

    fn complete(
        &self,
        view: &View,
        opened: &Opened,
        output: Output,
        revision: u64,
        asked: &Mutex<Asked>,
    ) -> Result<Rendering, InputError> {
        let Output { mut objects, notes, generated } = output;
        if asked.lock().found_something {
            self.mark_looked_up(view, &mut objects);
        }
        let secrets = secret_keys::used_in(&asked.lock().secrets, &objects, &notes);
        let upgrade = revision > 1;
        let leftovers = match self.past {
            Some(past) if upgrade => hooks::leftovers(past.render, &objects),
            _ => Vec::new(),
        };
        let mut rendering = Rendering {
            render: ChartRender {
                inputs: self.inputs.clone(),
                upgrade,
                crds: opened.crds.clone(),
                leftovers,
                objects,
                marks_generated: true,
                revision,
                observed: Some(self.observed(view, asked)),
                archive: self.archive().cloned(),
                notes,
                secrets,
                adopted: self.past.and_then(|past| past.render.adopted.clone()),
            },
            is_new: true,
            notes: Vec::new(),
            warnings: generated.warnings(),
            refusal: None,
        };
        rendering.render.adopted.take_if(|adopted| adoption::remaining(adopted, self.release, self.context).is_empty());
        self.add_notes(&mut rendering, &generated.kept);
        match self.by_helm()? {
            Found::Nothing => {}
            Found::Release(deployed) => self.adopt(view, deployed, &mut rendering),
            Found::Forbidden => rendering.warnings.push(format!(
                "this account may not list Secrets in {}, where Helm keeps its releases, so `{}` is taken to be a new \
                 one; to adopt a release, use an account that may",
                self.release.namespace, self.release.name
            )),
        }
        let claim = match self.past {
            None if rendering.render.adopted.is_some() => Claim::WhatHelmMade,
            past => Claim::Recorded(past.map_or(&[], |past| &past.render.crds)),
        };
        rendering.warnings.extend(crds::claim(&mut rendering.render.crds, claim, self.context));
        Ok(rendering)
    }

    /// A chart that finds its password by `lookup` prints the same one twice. Only a render that finds nothing tells.
    fn mark_looked_up(&self, view: &View, objects: &mut [Object]) {
        if !secret_keys::has_unmarked(objects) {
            return;
        }
        let values = &self.release.values;
        // As an install, since many charts refuse an upgrade that cannot find its passwords.
        match self.start(values, 1, &|path| view.discovery(path).unwrap_or_else(|| view.blind_lookup(path))) {
            Ok((blind, _)) => secret_keys::mark_looked_up(objects, &blind, values),
            Err(_) => secret_keys::mark_likely(objects, values),
        }
    }

    fn add_notes(&self, rendering: &mut Rendering, kept: &[String]) {
        if !kept.is_empty() && (self.past.is_some() || self.deployed().is_some() || !self.inherited.is_empty()) {
            rendering.notes.push(format!("kept what the chart generated before in {}", kept.join(", ")));
        }
        let delete_hooks = rendering.render.objects.iter().filter(|object| hooks::runs_on_delete(object));
        let delete_hooks: Vec<String> = delete_hooks.map(|hook| hook.key().to_string()).collect();
        if !delete_hooks.is_empty() {
            let hooks = delete_hooks.join(", ");
            rendering.notes.push(format!("the chart's delete hooks run only with `uninstall --run-hooks`: {hooks}"));
        }
    }

    fn adopt(&self, view: &View, deployed: &Deployed, rendering: &mut Rendering) {
        let Release { name, namespace, values, .. } = self.release;
        let (left, has_common_objects) = deployed.left_by(&rendering.render.objects, namespace);
        if !has_common_objects {
            return rendering
                .warnings
                .push(format!("Helm has a release `{name}` here, with other objects; it is left alone"));
        }
        rendering.render.adopted = Some(deployed.record.clone());
        adoption::unmark_unrotated(&mut rendering.render.objects, deployed, namespace, self.context);
        if !left.is_empty() {
            let left: Vec<String> = left.iter().map(Key::to_string).collect();
            rendering
                .warnings
                .push(format!("only the Helm release has these, so they are left in the cluster: {}", left.join(", ")));
        }
        let mut whole = values.clone();
        let forgotten = adoption::restore_forgotten(&mut whole, &deployed.values);
        if forgotten.is_empty() {
            return;
        }
        rendering
            .warnings
            .push(format!("the Helm release has values that the inventory lacks: {}", forgotten.join(", ")));
        // If the chart no longer takes those values, what they made is in the release.
        let with = self.output(view, &whole, rendering.render.revision, None, &Mutex::default());
        let with = with.as_ref().map_or(&deployed.objects, |output| &output.objects);
        let changed = deployed.changed_secrets(&rendering.render.objects, with, namespace);
        if !changed.is_empty() {
            rendering.refusal = Some(format!(
                "without {}, adopting the release would change {}",
                some_of(&forgotten),
                some_of(&changed)
            ));
        }
    }

    /// A null in `vars` only unsets, where under Helm it would remove the chart's default too.
    pub fn returned_defaults(&self, nulls: &[Null]) -> Vec<String> {
        let is_unset =
            |null: &&Null| null.path.iter().try_fold(&self.release.values, |parent, key| parent.get(key)).is_none();
        let unset: Vec<&Null> = nulls.iter().filter(is_unset).collect();
        let (false, Ok(opened)) = (unset.is_empty(), self.open()) else { return Vec::new() };
        let defaults = opened.contents.defaults();
        let has_default =
            |null: &&Null| !fields::is_empty(null.path.iter().fold(&defaults, |parent, key| &parent[key]));
        let warning = |Null { path, place }: &Null| {
            let path = path.join(".");
            format!(
                "the null at {place} unsets {path}, so the chart's default returns; a null in `vars_files` removes that"
            )
        };
        unset.into_iter().filter(has_default).map(warning).collect()
    }
}

/// Older records tell only whether it was an upgrade.
fn revision_of(render: &ChartRender) -> u64 {
    render.revision.max(if render.upgrade { 2 } else { 1 })
}

/// Hooks do not count: their names are often random, and they run only if something else has changed.
fn same_objects(one: &[Object], other: &[Object]) -> bool {
    fn ordinary(objects: &[Object]) -> impl Iterator<Item = &Value> {
        objects.iter().filter(|object| !hooks::is_hook(object)).map(|object| object.manifest.at(""))
    }
    ordinary(one).eq(ordinary(other))
}
