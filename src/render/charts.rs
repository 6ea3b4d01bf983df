//! Renders the charts of all components side by side, and puts their tasks in place.
//!
//! This comes after everything else is rendered, since a chart sees the CRDs of the whole run, and the objects of what
//! it needs.

use std::sync::Arc;

use rayon::prelude::*;

use super::draft::Draft;
use super::namespaces::Scopes;
use super::recorded;
use super::rounds::{self, Outcome, Wanted};
use crate::model::{InputError, Intent, Object, Task};
use crate::source::helm::{self, Release, Renderer, Rendering, Withdrawn};
use crate::source::{Context, Tally, all_or_errors, normalise};

const FAILED: &str = "charts cannot be rendered";

pub fn render(drafts: &mut [Draft], context: &Context, tally: &Tally) -> Result<(), InputError> {
    let mut charts = Vec::new();
    for draft in drafts.iter() {
        charts.extend(draft.releases.iter().map(|(task, release)| Wanted { draft, task, release }));
    }
    if charts.is_empty() {
        return Ok(());
    }
    let (claimed, unclaimed): (Vec<_>, Vec<_>) =
        recorded::charts(context).partition(|recorded| charts.iter().any(|chart| chart.is(recorded)));
    let renderers = charts.par_iter().map(|chart| {
        let past = claimed.iter().find(|recorded| chart.is(recorded)).map(|own| own.past(context));
        let mut renderer = Renderer::new(chart.release, past, context).map_err(|error| chart.blame(error))?;
        renderer.withdrawn = Withdrawn { task: chart.task, values: context.remembered(chart.draft.name()) };
        Ok(renderer)
    });
    let mut renderers = all_or_errors(renderers.collect(), FAILED)?;
    let outcomes = rounds::run(drafts, &charts, &mut renderers, &unclaimed, context)?;

    let (mut ready, mut results, mut deferred) = (Vec::new(), Vec::new(), Vec::new());
    for ((outcome, chart), renderer) in outcomes.into_iter().zip(&charts).zip(&renderers) {
        match outcome {
            Outcome::Deferred(after) => deferred.push((chart.id(), after)),
            Outcome::Rendered(mut result) => {
                if let Ok(rendering) = &mut *result
                    && rendering.is_new
                    && chart.draft.releases.len() == 1
                {
                    rendering.warnings.extend(renderer.returned_defaults(&chart.draft.entry.nulls));
                }
                results.push(result.map_err(|error| chart.blame(error)));
                ready.push(chart);
            }
        }
    }
    let mut renderings = all_or_errors(results, FAILED)?;
    settle_shared_crds(drafts, &ready, &mut renderings);
    let rendered = renderings.iter().flat_map(|Rendering { render, .. }| render.crds.iter().chain(&render.objects));
    let scopes = Scopes::new(context.facts, drafts.iter().flat_map(|draft| draft.component.objects()).chain(rendered));
    let mut rendered: Vec<_> = ready.iter().map(|chart| (chart.id(), chart.release.clone())).zip(renderings).collect();
    for draft in drafts {
        let name = draft.name().to_owned();
        for ((id, release), rendering) in rendered.extract_if(.., |((id, _), _)| id.component == name) {
            let placing = Placing { task: &id.task, release: &release, scopes: &scopes, context, tally };
            placing.put(rendering, draft).map_err(|error| draft.blame(error))?;
        }
        let own = deferred.extract_if(.., |(id, _)| id.component == name);
        draft.component.unknown.0.deferred.extend(own.map(|(id, after)| (id.task, after)));
    }
    Ok(())
}

fn settle_shared_crds(drafts: &[Draft], charts: &[&Wanted], renderings: &mut [Rendering]) {
    let is_news = renderings.iter().any(|rendering| rendering.is_new);
    let mut ordinary: Vec<(&str, &Object)> = Vec::new();
    for draft in drafts {
        ordinary.extend(draft.component.objects().map(|object| (draft.entry.name.as_str(), object)));
    }
    let mut folders = Vec::new();
    for (chart, Rendering { render, .. }) in charts.iter().zip(renderings.iter_mut()) {
        let name = chart.draft.entry.name.as_str();
        ordinary.extend(render.objects.iter().map(|object| (name, object)));
        folders.push((name, &mut render.crds));
    }
    let warnings = helm::settle_shared_crds(ordinary.into_iter(), &mut folders);
    if is_news {
        warnings.into_iter().for_each(|(chart, warning)| renderings[chart].warnings.push(warning));
    }
}

struct Placing<'a> {
    task: &'a str,
    /// Its namespace need not be the component's.
    release: &'a Release,
    scopes: &'a Scopes,
    context: &'a Context<'a>,
    tally: &'a Tally,
}

impl Placing<'_> {
    fn put(&self, rendering: Rendering, draft: &mut Draft) -> Result<(), InputError> {
        let Rendering { render, notes, warnings, refusal, .. } = rendering;
        self.tally.add(render.crds.iter().chain(&render.objects).map(|object| &*object.manifest))?;
        draft.notes.extend(notes);
        draft.warnings.extend(warnings);
        draft.component.secrets.extend(render.secrets.iter().cloned());
        draft.component.refusals.0.extend(refusal);
        for object in helm::dormant(&render).cloned().chain(helm::on_delete(&render)) {
            let mut intent = Intent::Object(object);
            self.normalise(&mut intent)?;
            draft.dormant.push(intent);
        }
        let mut tasks: Vec<Task> = Vec::new();
        for task in std::mem::take(&mut draft.component.tasks) {
            if task.name != self.task {
                tasks.push(task);
                continue;
            }
            for mut task in helm::tasks(&render, &self.release.namespace, &task.name, &task.needs) {
                for intent in &mut task.intents {
                    draft.notes.extend(self.normalise(intent)?);
                }
                tasks.push(task);
            }
        }
        tasks.extend(
            render.adopted.iter().map(|adopted| helm::forget_release(adopted, self.release, self.task, self.context)),
        );
        draft.component.tasks = tasks;
        draft.component.charts.insert(self.task.to_owned(), render);
        Ok(())
    }

    fn normalise(&self, intent: &mut Intent) -> Result<Option<String>, InputError> {
        let Intent::Object(Object { manifest, place, .. }) = intent else { return Ok(None) };
        let note =
            normalise::object(Arc::make_mut(manifest), self.context.facts).map_err(|error| error.at(place.clone()))?;
        self.scopes.settle(intent, Some(&self.release.namespace));
        Ok(note)
    }
}
