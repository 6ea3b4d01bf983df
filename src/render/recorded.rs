//! What the record says of earlier renders of charts, and of the hooks that have run.

use std::collections::{HashMap, HashSet};

use crate::kube::workload;
use crate::model::{ChartRender, Component, HookPhase, IF_ABSENT, Intent, Key, Object, Purpose};
use crate::source::Context;
use crate::source::helm::Past;

pub struct RecordedChart<'a> {
    pub component: &'a Component,
    pub task: &'a str,
    pub render: &'a ChartRender,
}

/// How many `of` a recorded chart's namespaced objects another chart makes too.
pub struct Overlap {
    pub shared: usize,
    pub of: usize,
}

pub fn charts<'a>(context: &Context<'a>) -> impl Iterator<Item = RecordedChart<'a>> + use<'a> {
    let components = context.previous.into_iter().flat_map(|target| &target.components);
    components.flat_map(|component| {
        component.charts.iter().map(move |(task, render)| RecordedChart { component, task, render })
    })
}

impl<'a> RecordedChart<'a> {
    /// As they were installed, with their namespaces settled.
    fn objects(&self) -> impl Iterator<Item = &'a Object> {
        let prefix = format!("{}/", self.task);
        let tasks = self.component.tasks.iter();
        let stages = tasks.filter(move |task| task.name == self.task || task.name.starts_with(&prefix));
        stages.flat_map(|task| &task.intents).filter_map(Intent::as_object)
    }

    pub fn past(&self, context: &Context) -> Past<'a> {
        // A receipt forgets its write while a missing object is made again, and an earlier release's rollback left an
        // upgrade's digests beside an install's hooks. Neither must make a first install of the next change.
        let was_finished = || self.has_worked(context) && self.objects().all(|object| !has_never_run(object, context));
        Past { render: self.render, finished: self.objects().all(|object| is_done(object, context)) || was_finished() }
    }

    /// Whether its component was good as it is now, or is so by a rollback.
    fn has_worked(&self, context: &Context) -> bool {
        let name = &self.component.name;
        let changed_in = context.ledger.and_then(|ledger| ledger.changed_in.get(name));
        let change = context.revisions.iter().find(|info| Some(&info.revision) == changed_in);
        context.revisions.last().is_some_and(|newest| newest.is_good_for(name))
            || change.is_some_and(|info| matches!(info.purpose, Purpose::Rollback { .. }))
    }

    /// Unrelated charts may have a CRD or a Namespace in common, so only what is in a namespace counts.
    pub fn overlap(&self, keys: &HashSet<Key>) -> Overlap {
        let own: Vec<Key> = self.objects().map(Object::key).filter(|key| !key.namespace.is_empty()).collect();
        Overlap { shared: own.iter().filter(|key| keys.contains(key)).count(), of: own.len() }
    }
}

/// Whether a recorded object was written or, if it is a hook, has run to its end.
fn is_done(object: &Object, context: &Context) -> bool {
    let Some(receipt) = context.ledger.and_then(|ledger| ledger.objects.get(&object.key())) else {
        // It was there already, and is someone else's.
        return object.hook.is_none() && object.marked(IF_ABSENT);
    };
    if object.hook.is_some() { receipt.has_run(object) } else { receipt.applied.is_some() }
}

/// Whether it is a hook's Job or Pod that has not run to its end in any form.
fn has_never_run(object: &Object, context: &Context) -> bool {
    let (Some(hook), key) = (&object.hook, object.key()) else { return false };
    let receipt = context.ledger.and_then(|ledger| ledger.objects.get(&key));
    workload::runs_once(&key) && !receipt.is_some_and(|receipt| receipt.hooks.contains_key(&hook.phase))
}

/// The recorded hooks that have run to their end, in whichever component.
pub struct HooksThatRan<'a>(HashMap<(Key, HookPhase), &'a Object>);

impl<'a> HooksThatRan<'a> {
    pub fn new(context: &Context<'a>) -> Self {
        let mut ran = HashMap::new();
        for object in context.previous.into_iter().flat_map(|target| target.objects()) {
            if let Some(hook) = &object.hook
                && is_done(object, context)
            {
                ran.insert((object.key(), hook.phase), object);
            }
        }
        Self(ran)
    }

    /// Any change to a hook runs it again. A new mirror or override is no reason to, so a hook that has
    /// run for the same chart and values stays as it ran.
    pub fn keep(&self, component: &mut Component) {
        for intent in component.tasks.iter_mut().flat_map(|task| &mut task.intents) {
            if let Intent::Object(object) = intent
                && let Some(hook) = &object.hook
                && let Some(&ran) = self.0.get(&(object.key(), hook.phase))
                && ran.hook == object.hook
            {
                *object = Object { generated: std::mem::take(&mut object.generated), ..ran.clone() };
            }
        }
    }
}
