//! Renders charts in rounds, since one may see the CRDs and the objects of another.
//!
//! Each round renders, side by side, the charts whose answers the last one has changed. Mostly the second has none.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::draft::Draft;
use super::namespaces::Scopes;
use super::recorded::RecordedChart;
use super::upcoming::{self, ChartId, Placed};
use crate::model::{ChartRender, InputError, Object, Resource, TaskId};
use crate::source::helm::{self, Attempt, Release, Renderer, Rendering, View};
use crate::source::{Context, in_namespace, without_parts_of_secrets};

/// A release, and where its tasks go.
pub struct Wanted<'a> {
    pub draft: &'a Draft,
    pub task: &'a str,
    pub release: &'a Release,
}

impl Wanted<'_> {
    pub fn id(&self) -> TaskId {
        TaskId::new(self.draft.name(), self.task)
    }

    pub fn is(&self, recorded: &RecordedChart) -> bool {
        recorded.component.name == self.draft.entry.name && recorded.task == self.task
    }

    pub fn blame(&self, error: InputError) -> InputError {
        self.draft.blame(without_parts_of_secrets(error, &self.draft.component.secrets))
    }
}

pub enum Outcome {
    Rendered(Box<Result<Rendering, InputError>>),
    /// It looks for what may exist only once these components are installed.
    Deferred(BTreeSet<TaskId>),
}

/// The run as one round knows it.
struct Round<'a> {
    drafts: &'a [Draft],
    context: &'a Context<'a>,
    placed: Vec<Placed<'a>>,
    resources: Vec<Resource>,
    scopes: Scopes,
    /// By chart, once it has looked something up.
    upcoming: Vec<OnceLock<Arc<[Object]>>>,
}

impl<'a> Round<'a> {
    /// `foreseen` stands in for the charts that have no render yet.
    fn new(drafts: &'a [Draft], placed: Vec<Placed<'a>>, foreseen: &[Vec<Object>], context: &'a Context<'a>) -> Self {
        let mut objects: Vec<&Object> = drafts.iter().flat_map(|draft| draft.component.objects()).collect();
        for (chart, foreseen) in placed.iter().zip(foreseen) {
            match &chart.render {
                Some(render) => objects.extend(render.crds.iter().chain(&render.objects)),
                None => objects.extend(foreseen),
            }
        }
        let resources = helm::with_crds(context.facts, objects.iter().copied());
        let scopes = Scopes::new(context.facts, objects.into_iter());
        let upcoming = placed.iter().map(|_| OnceLock::new()).collect();
        Self { drafts, context, placed, resources, scopes, upcoming }
    }

    fn with_view<T>(&self, chart: ChartId, work: impl FnOnce(&View) -> T) -> T {
        let before = || upcoming::before(chart, &self.placed, self.drafts, &self.scopes, self.context.facts);
        let upcoming = || self.upcoming[chart.0].get_or_init(before).clone();
        work(&View { context: self.context, resources: &self.resources, upcoming: &upcoming })
    }

    /// Whether the chart has an attempt that stands, if need be the recorded render.
    fn settle(&self, chart: ChartId, renderer: &Renderer, attempt: &mut Option<Attempt>) -> bool {
        self.with_view(chart, |view| {
            attempt.as_ref().is_some_and(|attempt| renderer.stands(attempt, view))
                || renderer.reuse(view).map(|reused| *attempt = Some(reused)).is_some()
        })
    }

    fn outcome(&self, chart: ChartId, renderer: &Renderer, attempt: Attempt) -> Outcome {
        if !attempt.result.as_ref().is_ok_and(|rendering| !rendering.is_new) {
            let awaited = upcoming::awaited(self.placed[chart.0].draft, self.drafts, self.context);
            if !awaited.is_empty() && self.with_view(chart, |view| renderer.is_premature(&attempt, view)) {
                return Outcome::Deferred(awaited);
            }
        }
        Outcome::Rendered(Box::new(attempt.result))
    }
}

/// `unclaimed` are the recorded charts whose names no chart has now.
pub fn run<'r>(
    drafts: &[Draft],
    charts: &[Wanted],
    renderers: &mut [Renderer<'r>],
    unclaimed: &[RecordedChart<'r>],
    context: &Context,
) -> Result<Vec<Outcome>, InputError> {
    let foreseen: Vec<Vec<Object>> = renderers.par_iter().with_max_len(1).map(Renderer::foreseen).collect();
    let mut attempts: Vec<Option<Attempt>> = renderers.iter().map(|_| None).collect();
    let mut names = String::new();
    // Each round settles at least one more link of the longest chain of charts.
    for _ in 0..charts.len() + 3 {
        let placed = charts.iter().zip(&attempts).zip(&*renderers).map(|((chart, attempt), renderer)| Placed {
            draft: chart.draft,
            namespace: &chart.release.namespace,
            render: latest(attempt.as_ref(), renderer),
        });
        let round = Round::new(drafts, placed.collect(), &foreseen, context);
        let all = attempts.par_iter_mut().zip(&*renderers).enumerate().with_max_len(1);
        let is_due: Vec<bool> =
            all.map(|(chart, (attempt, renderer))| !round.settle(ChartId(chart), renderer, attempt)).collect();
        if !is_due.contains(&true) {
            let all = attempts.into_iter().flatten().zip(&*renderers).enumerate();
            return Ok(all
                .map(|(chart, (attempt, renderer))| round.outcome(ChartId(chart), renderer, attempt))
                .collect());
        }

        let due = charts.iter().zip(&is_due).filter(|(_, is_due)| **is_due);
        names = due.map(|(chart, _)| chart.release.name.as_str()).collect::<Vec<_>>().join(", ");
        (context.progress)(&format!("Rendering {names}"));
        let all = attempts.par_iter_mut().zip(&mut *renderers).enumerate().with_max_len(1);
        all.filter(|(chart, _)| is_due[*chart]).for_each(|(chart, (attempt, renderer))| {
            let made = round.with_view(ChartId(chart), |view| renderer.render(view, attempt.take()));
            // Otherwise the next round starts it anew.
            if !find_old_name(renderer, &made, &charts[chart].release.namespace, unclaimed, context) {
                *attempt = Some(made);
            }
        });
    }
    Err(InputError::new(format!("the charts {names} never settle: each makes what changes another's answers"))
        .help("give one of them, as a value, what it looks for"))
}

fn latest(attempt: Option<&Attempt>, renderer: &Renderer) -> Option<ChartRender> {
    match attempt {
        Some(Attempt { result: Ok(rendering), .. }) => Some(rendering.render.clone()),
        _ => renderer.unchanged().cloned(),
    }
}

/// Nothing is recorded under this name, but the component or task may have been renamed. A release is known by its
/// objects: one that makes most of a recorded one's is that release, and one that makes a few keeps their values.
/// Returns whether the renderer has learnt anything.
fn find_old_name<'a>(
    renderer: &mut Renderer<'a>,
    made: &Attempt,
    namespace: &str,
    unclaimed: &[RecordedChart<'a>],
    context: &Context,
) -> bool {
    let (None, [], Ok(Rendering { render, .. })) = (renderer.past, renderer.inherited, &made.result) else {
        return false;
    };
    let keys = render.objects.iter().map(|object| in_namespace(object.key(), namespace)).collect();
    let overlaps = unclaimed.iter().map(|recorded| (recorded.overlap(&keys), recorded));
    match overlaps.max_by_key(|(overlap, _)| overlap.shared) {
        Some((overlap, recorded)) if 2 * overlap.shared > overlap.of => renderer.past = Some(recorded.past(context)),
        Some((overlap, recorded)) if overlap.shared > 0 => renderer.inherited = &recorded.render.objects,
        _ => return false,
    }
    true
}
