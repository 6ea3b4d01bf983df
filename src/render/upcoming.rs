//! What a run will have written by a chart's turn, for its `lookup` to find.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::draft::Draft;
use super::namespaces::Scopes;
use super::overrides;
use crate::model::{ChartRender, Facts, Intent, Object, TaskId};
use crate::source::{Context, Tally, helm, normalise};

/// A chart's latest render, and where it belongs.
pub struct Placed<'a> {
    pub draft: usize,
    pub namespace: &'a str,
    pub render: Option<ChartRender>,
}

/// The objects of the components that the chart's own needs, at any remove, and of its own component besides itself
/// and the charts after it. `chart` is an index into `charts`.
pub fn before(chart: usize, charts: &[Placed], drafts: &[Draft], scopes: &Scopes, facts: &Facts) -> Arc<[Object]> {
    let own = charts[chart].draft;
    let mut objects = Vec::new();
    for index in with_needs(own, drafts) {
        let draft = &drafts[index];
        let mut intents = Vec::new();
        for object in draft.component.objects() {
            let mut intent = Intent::Object(object.clone());
            scopes.settle(&mut intent, draft.entry.namespace_name());
            intents.push(intent);
        }
        let earlier = if index == own { &charts[..chart] } else { charts };
        for Placed { namespace, render, .. } in earlier.iter().filter(|other| other.draft == index) {
            for mut object in render.iter().flat_map(|render| helm::lasting(render, namespace)) {
                // A fault is reported when that chart is put in place.
                let _ = normalise::object(Arc::make_mut(&mut object.manifest), facts);
                let mut intent = Intent::Object(object);
                scopes.settle(&mut intent, Some(namespace));
                intents.push(intent);
            }
        }
        let dropped =
            overrides::apply(&draft.entry, &mut Vec::from_iter(&mut intents), false, facts, &Tally::default());
        let dropped = dropped.unwrap_or_default();
        objects.extend(intents.iter().filter(|intent| !dropped.holds(intent)).filter_map(Intent::as_object).cloned());
    }
    objects.into()
}

/// Those of a component's needs that this run has still to install, or of which something is not known yet.
pub fn awaited(draft: usize, drafts: &[Draft], context: &Context) -> BTreeSet<TaskId> {
    let (Some(cluster), Some(ledger)) = (context.cluster, context.ledger) else { return BTreeSet::new() };
    let is_new = |index: usize| {
        let name = &drafts[index].entry.name;
        let is_recorded = context.previous.is_some_and(|target| target.component(name).is_some());
        let mut receipts = ledger.objects.values().filter(|receipt| receipt.component == *name);
        let is_written = is_recorded && receipts.all(|receipt| receipt.applied.is_some());
        !is_written || !drafts[index].component.is_complete()
    };
    let direct =
        drafts.iter().enumerate().filter(|(_, other)| drafts[draft].component.needs.contains(&other.entry.name));
    let pending = direct.filter(|(index, _)| with_needs(*index, drafts).into_iter().any(is_new));
    pending
        .map(|(_, need)| TaskId::whole(&need.entry.name))
        .filter(|need| !cluster.values.settled.contains_key(need))
        .collect()
}

fn with_needs(draft: usize, drafts: &[Draft]) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![draft]);
    while let Some(index) = pending.pop() {
        if found.insert(index) {
            let needs = drafts[index].component.needs.iter();
            pending.extend(needs.filter_map(|need| drafts.iter().position(|draft| draft.entry.name == *need)));
        }
    }
    found
}
