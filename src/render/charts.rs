//! Renders the charts of all components side by side, and puts their tasks in place.
//!
//! This comes after everything else is rendered, since a chart may ask which APIs the cluster has,
//! and the answer should include the CRDs of the same run.

use std::sync::Arc;

use rayon::prelude::*;

use super::draft::Draft;
use super::namespaces::Scopes;
use super::recorded::{self, RecordedChart};
use crate::model::{InputError, Intent, Object, Task};
use crate::source::helm::{self, Attempt, Release, Rendering};

use crate::source::{Context, Tally, in_namespace, in_order, normalise, without_parts_of_secrets};

/// A release, and where among the drafts its tasks go.
struct Wanted<'a> {
    index: usize,
    draft: &'a Draft,
    task: &'a str,
    release: &'a Release,
}

impl Wanted<'_> {
    fn is(&self, recorded: &RecordedChart) -> bool {
        recorded.component.name == self.draft.entry.name && recorded.task == self.task
    }

    fn blame(&self, error: InputError) -> InputError {
        self.draft.blame(without_parts_of_secrets(error, &self.draft.component.secrets))
    }
}

pub fn render(drafts: &mut [Draft], context: &Context, tally: &Tally) -> Result<(), InputError> {
    let mut charts = Vec::new();
    for (index, draft) in drafts.iter().enumerate() {
        charts.extend(draft.releases.iter().map(|(task, release)| Wanted { index, draft, task, release }));
    }
    if charts.is_empty() {
        return Ok(());
    }
    let (claimed, unclaimed): (Vec<_>, Vec<_>) =
        recorded::charts(context).partition(|recorded| charts.iter().any(|chart| chart.is(recorded)));
    let attempts = in_order(charts.par_iter().map(|chart| {
        let attempt = match claimed.iter().find(|recorded| chart.is(recorded)) {
            Some(own) => Attempt::start(chart.release, Some(own.past(context)), context),
            None => start_under_new_name(chart.release, &unclaimed, context),
        };
        attempt.map_err(|error| chart.blame(error))
    }))?;
    let objects =
        || drafts.iter().flat_map(|draft| draft.component.objects()).chain(attempts.iter().flat_map(Attempt::objects));
    let coming = helm::new_apis(objects(), context.facts);
    let scopes = Scopes::new(context.facts, objects());

    let renderings = in_order(attempts.into_par_iter().zip(&charts).map(|(attempt, chart)| {
        let rendering = attempt.finish(&coming).map_err(|error| chart.blame(error))?;
        Ok((chart.index, chart.task.to_owned(), chart.release.namespace.clone(), rendering))
    }))?;
    for (index, task, namespace, rendering) in renderings {
        let draft = &mut drafts[index];
        let placing = Placing { task: &task, namespace: &namespace, scopes: &scopes, context, tally };
        placing.put(rendering, draft).map_err(|error| draft.blame(error))?;
    }
    Ok(())
}

/// Nothing is recorded under this name, but the component or task may have been renamed. A release is known by its
/// objects: one that makes most of a recorded one's is that release, and one that makes a few keeps their values.
fn start_under_new_name<'a>(
    release: &'a Release,
    unclaimed: &[RecordedChart<'a>],
    context: &'a Context<'a>,
) -> Result<Attempt<'a>, InputError> {
    let mut attempt = Attempt::start(release, None, context)?;
    let keys = attempt.objects().map(|object| in_namespace(object.key(), &release.namespace)).collect();
    let overlaps = unclaimed.iter().map(|recorded| (recorded.overlap(&keys), recorded));
    match overlaps.max_by_key(|(overlap, _)| overlap.shared) {
        Some((overlap, recorded)) if 2 * overlap.shared > overlap.of => {
            return Attempt::start(release, Some(recorded.past(context)), context);
        }
        Some((overlap, recorded)) if overlap.shared > 0 => attempt.inherit(recorded.render),
        _ => {}
    }
    Ok(attempt)
}

struct Placing<'a> {
    task: &'a str,
    /// The release's, which need not be the component's.
    namespace: &'a str,
    scopes: &'a Scopes,
    context: &'a Context<'a>,
    tally: &'a Tally,
}

impl Placing<'_> {
    fn put(&self, Rendering { render, notes, warnings }: Rendering, draft: &mut Draft) -> Result<(), InputError> {
        self.tally.add(render.crds.iter().chain(&render.objects).map(|object| &*object.manifest))?;
        draft.notes.extend(notes);
        draft.warnings.extend(warnings);
        for object in helm::dormant(&render) {
            let mut intent = Intent::Object(object.clone());
            self.normalise(&mut intent)?;
            draft.dormant.push(intent);
        }
        let mut tasks: Vec<Task> = Vec::new();
        for task in std::mem::take(&mut draft.component.tasks) {
            if task.name != self.task {
                tasks.push(task);
                continue;
            }
            for mut task in helm::tasks(&render, self.namespace, &task.name, &task.needs) {
                for intent in &mut task.intents {
                    draft.notes.extend(self.normalise(intent)?);
                }
                tasks.push(task);
            }
        }
        draft.component.tasks = tasks;
        draft.component.charts.insert(self.task.to_owned(), render);
        Ok(())
    }

    fn normalise(&self, intent: &mut Intent) -> Result<Option<String>, InputError> {
        let Intent::Object(Object { manifest, place, .. }) = intent else { return Ok(None) };
        let note =
            normalise::object(Arc::make_mut(manifest), self.context.facts).map_err(|error| error.at(place.clone()))?;
        self.scopes.settle(intent, Some(self.namespace));
        Ok(note)
    }
}
