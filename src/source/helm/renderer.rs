//! Renders a release, or finds that its recorded render still serves.
//!
//! | Since the record | Helm is started | Revision and hooks |
//! |---|---|---|
//! | Nothing has changed | No | Stay |
//! | An answer has, and the objects with it have not | At the recorded revision | Stay |
//! | An answer has, and the objects too | At the recorded revision, then at the next | Advance |
//! | The chart or its values have | At the next revision | Advance |

use std::collections::BTreeSet;
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde_json::Value;

use super::adoption::{self, Deployed, Found};
use super::crds::{self, Claim};
use super::freshness::{self, Check};
use super::generated::Withdrawn;
use super::opened::Opened;
use super::release::{Chart, Release};
use super::starts::{Output, OwnObjects, Starts};
use super::view::View;
use super::{hooks, secret_keys};
use crate::inventory::Null;
use crate::model::{ChartRender, Fields, InputError, Key, Object, Observed, digest};
use crate::source::context::Context;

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

impl Attempt {
    fn objects(&self) -> &[Object] {
        self.result.as_ref().map_or(&[], |rendering| &rendering.render.objects)
    }
}

pub struct Renderer<'a> {
    release: &'a Release,
    context: &'a Context<'a>,
    /// A digest of the chart and its values.
    inputs: String,
    pub past: Option<Past<'a>>,
    /// Another release's recorded objects, some of which are now this one's.
    pub inherited: &'a [Object],
    pub withdrawn: Withdrawn<'a>,
    opened: OnceLock<Result<Opened, InputError>>,
    by_helm: OnceLock<Result<Found, InputError>>,
}

impl<'a> Renderer<'a> {
    pub fn new(release: &'a Release, past: Option<Past<'a>>, context: &'a Context<'a>) -> Result<Self, InputError> {
        let chart = release.chart.digest(release.bounds.as_deref())?;
        let inputs = digest(&(chart, &release.name, &release.namespace, &release.values));
        Ok(Self {
            release,
            context,
            inputs,
            past,
            inherited: &[],
            withdrawn: Withdrawn::default(),
            opened: OnceLock::new(),
            by_helm: OnceLock::new(),
        })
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
        // Not `get_or_init`: a thread that waits within it may be given other work that comes back here.
        if self.opened.get().is_none() {
            let _ = self.opened.set(Opened::new(self.release, self.context));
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

    fn holds(&self, observed: &Observed, view: &View, objects: &[Object]) -> bool {
        let cares_for = |group: &str| self.open().ok().is_none_or(|opened| opened.cares_for(group));
        Check { view, objects, namespace: &self.release.namespace, cares_for: &cares_for }.holds(observed)
    }

    /// Whether another attempt would come to the same.
    pub fn stands(&self, attempt: &Attempt, view: &View) -> bool {
        self.holds(&attempt.observed, view, attempt.objects())
    }

    /// Whether the chart has looked for something of others' that is not there yet.
    pub fn is_premature(&self, attempt: &Attempt, view: &View) -> bool {
        let is_own = |path: &str| view.subject_among(path, attempt.objects(), &self.release.namespace).is_some();
        attempt.observed.lookups.keys().any(|path| !is_own(path) && view.is_premature(path))
    }

    /// The recorded render, if it serves without Helm.
    pub fn reuse(&self, view: &View) -> Option<Attempt> {
        let render = self.unchanged()?;
        let holds = |observed: &Observed| self.holds(observed, view, &render.objects);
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
        let opened = match self.open() {
            Ok(opened) => opened,
            Err(error) => return Attempt { result: Err(error), observed: Observed::default() },
        };
        let earlier = earlier.and_then(|attempt| attempt.result.ok());
        let earlier_objects = earlier.as_ref().map(|earlier| earlier.render.objects.clone());
        let starts = Starts {
            release: self.release,
            opened,
            view,
            recorded: self.past.map_or(&[], |past| &past.render.objects),
            own_objects: OwnObjects::Found,
            before: self.predecessor().or(earlier_objects.as_deref()),
            withdrawn: self.withdrawn,
            asked: Mutex::default(),
        };
        let result = self.try_render(&starts, earlier);
        let observed = observed(&starts);
        if let (Some(recorded), Ok(rendering)) = (self.unchanged(), &result)
            && rendering.render.observed == recorded.observed
        {
            freshness::remember(recorded, &observed);
        }
        Attempt { result, observed }
    }

    /// The objects that this release had before the run, by the record or by Helm.
    fn predecessor(&self) -> Option<&[Object]> {
        match (self.past, self.deployed()) {
            (Some(past), _) => Some(&past.render.objects),
            (None, Some(deployed)) => Some(&deployed.objects),
            (None, None) if self.inherited.is_empty() => None,
            (None, None) => Some(self.inherited),
        }
    }

    fn try_render(&self, starts: &Starts, earlier: Option<Rendering>) -> Result<Rendering, InputError> {
        let (values, next) = (&self.release.values, self.next_revision()?);
        let mut output = None;
        if let Some(recorded) = self.unchanged() {
            let revision = revision_of(recorded);
            let again = starts.output(values, revision)?;
            if same_objects(&recorded.objects, &again.objects)
                || undoes_itself(starts, &recorded.objects, &again)
                || only_finds_itself(starts, recorded)
            {
                return Ok(self.recorded(recorded));
            }
            output = (revision == next).then_some(again);
        }
        let output = output.map_or_else(|| starts.output(values, next), Ok)?;
        match earlier {
            Some(earlier) if undoes_itself(starts, &earlier.render.objects, &output) => Ok(earlier),
            _ => self.complete(starts, output, next),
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

    fn complete(&self, starts: &Starts, output: Output, revision: u64) -> Result<Rendering, InputError> {
        let Output { mut objects, notes, generated } = output;
        starts.mark_looked_up(&mut objects);
        let secrets = secret_keys::used_in(&starts.asked.lock().secrets, &objects, &notes);
        let upgrade = revision > 1;
        let leftovers = match self.past {
            Some(past) if upgrade => hooks::leftovers(past.render, &objects),
            _ => Vec::new(),
        };
        let mut rendering = Rendering {
            render: ChartRender {
                inputs: self.inputs.clone(),
                upgrade,
                crds: starts.opened.crds.clone(),
                leftovers,
                objects,
                marks_generated: true,
                revision,
                observed: Some(observed(starts)),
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
            Found::Release(deployed) => {
                let adoption = deployed.adopt(&mut rendering.render, starts);
                rendering.warnings.extend(adoption.warnings);
                rendering.refusal = adoption.refusal;
            }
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

    fn add_notes(&self, rendering: &mut Rendering, kept: &[String]) {
        if !kept.is_empty() && self.predecessor().is_some() {
            rendering.notes.push(format!("kept what the chart generated before in {}", kept.join(", ")));
        }
        let delete_hooks = rendering.render.objects.iter().filter(|object| hooks::runs_on_delete(object));
        let delete_hooks: Vec<String> = delete_hooks.map(|hook| hook.key().to_string()).collect();
        if !delete_hooks.is_empty() {
            let hooks = delete_hooks.join(", ");
            rendering.notes.push(format!("the chart's delete hooks run only with `uninstall --run-hooks`: {hooks}"));
        }
    }

    /// Warnings of the nulls that bring back a default of the chart's.
    pub fn returned_defaults(&self, nulls: &[Null]) -> Vec<String> {
        match nulls {
            [] => Vec::new(),
            _ => self.open().map(|opened| opened.returned_defaults(&self.release.values, nulls)).unwrap_or_default(),
        }
    }
}

fn observed(starts: &Starts) -> Observed {
    freshness::observe(starts.view, &starts.opened.usage, starts.asked.lock().lookups.clone())
}

/// A chart may make an object or a CRD only if the cluster lacks it. Having made it is no reason to drop it.
fn undoes_itself(starts: &Starts, before: &[Object], now: &Output) -> bool {
    let own = |path: &String| starts.view.subject_among(path, before, &starts.release.namespace);
    let looked_up: Vec<Key> = starts.asked.lock().lookups.keys().filter_map(own).map(Object::key).collect();
    let made: BTreeSet<Key> = now.objects.iter().map(Object::key).collect();
    let had: BTreeSet<Key> = before.iter().map(Object::key).collect();
    let mut lost = had.difference(&made).peekable();
    lost.peek().is_some() && made.is_subset(&had) && lost.all(|key| key.is_crd() || looked_up.contains(key))
}

/// An older record lacks the answers, so its chart is rendered again. A checksum of a password that the chart now
/// finds by `lookup` then differs, which is no reason to restart anything.
fn only_finds_itself(starts: &Starts, recorded: &ChartRender) -> bool {
    if recorded.observed.is_some() {
        return false;
    }
    let as_before = starts.apart(OwnObjects::Hidden).output(&starts.release.values, revision_of(recorded));
    as_before.is_ok_and(|output| same_objects(&recorded.objects, &output.objects))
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
