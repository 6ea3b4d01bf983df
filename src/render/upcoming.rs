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
    pub draft: &'a Draft,
    pub namespace: &'a str,
    pub render: Option<ChartRender>,
}

/// A chart's place among all those of a run. Within a component, that is their order.
#[derive(Clone, Copy)]
pub struct ChartId(pub usize);

/// The objects of the components that the chart's own needs, at any remove, and of its own component besides itself
/// and the charts after it.
pub fn before(chart: ChartId, charts: &[Placed], drafts: &[Draft], scopes: &Scopes, facts: &Facts) -> Arc<[Object]> {
    let own = charts[chart.0].draft;
    let mut objects = Vec::new();
    for draft in with_needs(own, drafts) {
        let mut intents = Vec::new();
        for object in draft.component.objects() {
            let mut intent = Intent::Object(object.clone());
            scopes.settle(&mut intent, draft.entry.namespace_name());
            intents.push(intent);
        }
        let earlier = if draft.name() == own.name() { &charts[..chart.0] } else { charts };
        for Placed { namespace, render, .. } in earlier.iter().filter(|other| other.draft.name() == draft.name()) {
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
pub fn awaited(draft: &Draft, drafts: &[Draft], context: &Context) -> BTreeSet<TaskId> {
    let (Some(cluster), Some(ledger)) = (context.cluster, context.ledger) else { return BTreeSet::new() };
    if draft.component.needs.is_empty() {
        return BTreeSet::new();
    }
    let unconfirmed = ledger.objects.values().filter(|receipt| receipt.applied.is_none());
    let unwritten: BTreeSet<&str> = unconfirmed.map(|receipt| receipt.component.as_str()).collect();
    let is_new = |need: &Draft| {
        let is_recorded = context.previous.is_some_and(|target| target.component(need.name()).is_some());
        !is_recorded || unwritten.contains(need.name()) || !need.component.is_complete()
    };
    let direct = drafts.iter().filter(|other| draft.component.needs.contains(&other.entry.name));
    let pending = direct.filter(|need| with_needs(need, drafts).into_iter().any(is_new));
    pending.map(|need| TaskId::whole(need.name())).filter(|need| !cluster.values.settled.contains_key(need)).collect()
}

/// In the order of `drafts`.
fn with_needs<'a>(draft: &'a Draft, drafts: &'a [Draft]) -> Vec<&'a Draft> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![draft]);
    while let Some(draft) = pending.pop() {
        if found.insert(draft.name()) {
            pending.extend(drafts.iter().filter(|other| draft.component.needs.contains(&other.entry.name)));
        }
    }
    drafts.iter().filter(|draft| found.contains(draft.name())).collect()
}
