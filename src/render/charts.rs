//! Renders the charts of all components side by side, and puts their tasks in place.
//!
//! This comes after everything else is rendered, since a chart may ask which APIs the cluster has,
//! and the answer should include the CRDs of the same run.

use std::sync::Arc;

use rayon::prelude::*;

use super::draft::Draft;
use super::namespaces::Scopes;
use crate::model::{Component, InputError, Intent, Object, Task, digest};
use crate::source::Context;
use crate::source::helm::{self, Attempt, Past, Rendering};
use crate::source::manifests::{Tally, in_order};
use crate::source::normalise;

pub fn render(drafts: &mut [Draft], context: &Context, tally: &Tally) -> Result<(), InputError> {
    let charts: Vec<_> =
        drafts.iter().enumerate().flat_map(|(index, draft)| draft.releases.iter().map(move |it| (index, it))).collect();
    if charts.is_empty() {
        return Ok(());
    }
    let attempts = in_order(charts.par_iter().map(|&(index, (task, release))| {
        let draft = &drafts[index];
        Attempt::start(release, past(&draft.entry.name, task, context), context).map_err(|error| draft.blame(error))
    }))?;
    let objects =
        || drafts.iter().flat_map(|it| it.component.objects()).chain(attempts.iter().flat_map(Attempt::objects));
    let (coming, scopes) = (helm::new_apis(objects(), context.facts), Scopes::new(context.facts, objects()));

    let renderings = in_order(attempts.into_par_iter().zip(&charts).map(|(attempt, &(index, (task, release)))| {
        let rendering = attempt.finish(&coming).map_err(|error| drafts[index].blame(error))?;
        Ok((index, task.clone(), release.namespace.clone(), rendering))
    }))?;
    for (index, task, namespace, rendering) in renderings {
        let draft = &mut drafts[index];
        let placing = Placing { task: &task, namespace: &namespace, scopes: &scopes, context, tally };
        placing.put(rendering, draft).map_err(|error| draft.blame(error))?;
    }
    Ok(())
}

fn past<'a>(component: &str, task: &str, context: &Context<'a>) -> Option<Past<'a>> {
    let component = context.previous?.component(component)?;
    let prefix = format!("{task}/");
    let tasks = component.tasks.iter().filter(|it| it.name == task || it.name.starts_with(&prefix));
    let finished = tasks.flat_map(|it| &it.intents).filter_map(Intent::as_object).all(|it| is_done(it, context));
    Some(Past { render: component.charts.get(task)?, finished })
}

/// Whether a recorded object was written or, if it is a hook, has run to its end.
fn is_done(object: &Object, context: &Context) -> bool {
    let receipt = context.ledger.and_then(|ledger| ledger.objects.get(&object.key()));
    match (&object.hook, receipt) {
        (Some(hook), _) => receipt.and_then(|it| it.hooks.get(&hook.phase)) == Some(&digest(object)),
        (None, Some(receipt)) => receipt.applied.is_some(),
        // It was there already, and is someone else's.
        (None, None) => object.marked(crate::model::IF_ABSENT),
    }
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
        self.tally.add(render.crds.len() + render.objects.len())?;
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
            for mut task in helm::tasks(&render, &task.name, &task.needs) {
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
        let note = normalise::object(Arc::make_mut(manifest), self.context.facts).map_err(|it| it.at(place.clone()))?;
        self.scopes.settle(intent, Some(self.namespace));
        Ok(note)
    }
}

/// Any change to a hook runs it again. A new mirror or override is no reason to, so a hook that has
/// run for the same chart and values stays as it ran.
pub fn keep_hooks_that_ran(component: &mut Component, context: &Context) {
    let Some(previous) = context.previous.and_then(|target| target.component(&component.name)) else { return };
    let ran: Vec<&Object> = previous.objects().filter(|it| it.hook.is_some() && is_done(it, context)).collect();
    for intent in component.tasks.iter_mut().flat_map(|task| &mut task.intents) {
        if let Intent::Object(object) = intent
            && let Some(same) = ran.iter().find(|ran| ran.hook == object.hook && ran.key() == object.key())
        {
            *object = Object::clone(same);
        }
    }
}
