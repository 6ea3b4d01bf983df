//! Finishes the planning of a step that depends on what an operator makes during the run.
//!
//! The plan had to guess whether a kind that was not served yet is namespaced, and could not hold its objects to a
//! schema. Both are settled here, just before the step, and the record's current revision is corrected to match.
//! The next run, which knows the kind from the start, so finds just what it would itself have recorded.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::step::{Backoff, Running, Stop};
use crate::kube::fields;
use crate::model::{Event, Fields, Intent, Key, Object, Read, Record, Resource};
use crate::plan::Action;
use crate::run::preflight::conform::{self, Trimmed, Verdict};
use crate::run::preflight::locate::Locator;
use crate::run::preflight::schemas::Schemas;

/// How long an operator that is ready is given to update its CRDs. It does that as it starts, and a field that
/// is simply misspelt should not cost the whole timeout.
const SCHEMA_GRACE: Duration = Duration::from_secs(30);
const SCHEMA_POLL: Duration = Duration::from_secs(1);

/// The step's action, once its kind is served and its namespace exists.
pub async fn action(step: Running<'_>) -> Result<Cow<'_, Action>, Stop> {
    let (plan, apis) = (&step.run.plan, &step.run.session.facts.apis);
    let planned = &plan.steps[step.id];
    let mut action = Cow::Borrowed(&planned.action);
    let (Action::Write(_) | Action::Wait(_) | Action::Edit { .. } | Action::Cleanup(_), Some((mut key, api_version))) =
        (&planned.action, planned.subject())
    else {
        return Ok(action);
    };
    let is_new_kind = apis.preferred(&key.group, &key.kind).is_none()
        && !plan.defined.iter().any(|defined| key.is(&defined.group, &defined.kind));
    if is_new_kind {
        let resource = step.resource(api_version, &key).await?;
        settle_scope(step, &resource).await?;
        scope_key(&mut key, &resource);
        scope_action(action.to_mut(), &resource);
    }
    if planned.writes() && plan.pending.namespaces.contains(&key.namespace) {
        await_namespace(step, &key.namespace).await?;
    }
    let grace = if plan.pending.schemas.contains(&step.id) && !is_new_kind { SCHEMA_GRACE } else { Duration::ZERO };
    if (is_new_kind || !grace.is_zero())
        && let Action::Write(write) = action.to_mut()
    {
        let resource = step.resource(api_version, &key).await?;
        fit_schema(step, &resource, &mut write.desired.object, grace).await?;
    }
    Ok(action)
}

/// Corrects the record's guesses at the namespaces of a kind, if that was not served when the plan was made.
pub async fn settle_scope(step: Running<'_>, resource: &Resource) -> Result<(), Stop> {
    if step.run.session.facts.apis.preferred(&resource.group, &resource.kind).is_none() {
        step.run.learnt.scopes.cell(resource.clone()).get_or_try_init(|| record_scope(step, resource)).await?;
    }
    Ok(())
}

/// It is committed before any write, or a killed run would leave an intent under a name that nothing has.
async fn record_scope(step: Running<'_>, resource: &Resource) -> Result<(), Stop> {
    let Some(journal) = &step.run.journal else { return Ok(()) };
    {
        let mut record = step.run.record.lock();
        let guessed = record.current.clone();
        scope_record(&mut record, resource);
        if record.current == guessed {
            return Ok(());
        }
        journal.revise_current();
    }
    step.commit().await
}

fn scope_record(record: &mut Record, resource: &Resource) {
    let tasks = record.current.components.iter_mut().flat_map(|component| &mut component.tasks);
    for intent in tasks.flat_map(|task| &mut task.intents) {
        match intent {
            Intent::Object(object) => scope_object(object, resource),
            Intent::Edit(edit) => scope_key(&mut edit.key, resource),
            Intent::Wait(wait) => scope_key(&mut wait.key, resource),
            Intent::Absent(absent) => scope_key(&mut absent.key, resource),
            Intent::Read(Read::Objects(lookup)) if !lookup.is_list() || !resource.namespaced => {
                scope_key(&mut lookup.key, resource);
            }
            _ => {}
        }
    }
    let objects = &mut record.ledger.objects;
    let misplaced: Vec<_> = objects.extract_if(.., |key, _| true_namespace(key, resource).is_some()).collect();
    for (mut key, mut receipt) in misplaced {
        scope_key(&mut key, resource);
        for attempt in &mut receipt.attempts {
            scope_object(attempt, resource);
        }
        objects.entry(key).or_insert(receipt);
    }
}

fn scope_action(action: &mut Action, resource: &Resource) {
    match action {
        Action::Write(write) => scope_object(&mut write.desired.object, resource),
        Action::Cleanup(hook) => scope_object(hook, resource),
        Action::Edit { edit, .. } => scope_key(&mut edit.key, resource),
        Action::Wait(waiting) => {
            scope_key(&mut waiting.wait.key, resource);
            if let Some((object, _)) = &mut waiting.own {
                scope_object(object, resource);
            }
        }
        _ => {}
    }
}

/// The namespace that rendering would have given, if `key` is of this kind and was guessed wrongly. The component's
/// own namespace is part of the guess.
fn true_namespace(key: &Key, resource: &Resource) -> Option<&'static str> {
    if !key.is(&resource.group, &resource.kind) || resource.namespaced != key.namespace.is_empty() {
        return None;
    }
    Some(if resource.namespaced { "default" } else { "" })
}

fn scope_key(key: &mut Key, resource: &Resource) {
    if let Some(namespace) = true_namespace(key, resource) {
        key.namespace = namespace.into();
    }
}

fn scope_object(object: &mut Object, resource: &Resource) {
    if let Some(namespace) = true_namespace(&object.key(), resource) {
        let value = if namespace.is_empty() { Value::Null } else { namespace.into() };
        fields::set_pointer(Arc::make_mut(&mut object.manifest), "/metadata/namespace", value);
    }
}

async fn await_namespace(step: Running<'_>, name: &str) -> Result<(), Stop> {
    let (session, key) = (&step.run.session, Key::namespace(name));
    let namespaces = step.resource("v1", &key).await?;
    let mut backoff = Backoff::new(step);
    while session.client.get(&namespaces, &key).await?.is_none_or(|namespace| namespace.is_terminating()) {
        let reason = format!("the namespace {name} does not exist");
        if session.facts.sandbox {
            return Err(Stop::Unverified(format!("{reason}: no operator runs here")));
        }
        backoff.wait(reason, "declare it, or see why no operator has made it").await?;
    }
    Ok(())
}

/// Does for one object what preflight does for the rest. For as long as `grace`, a fault may be the CRD's.
async fn fit_schema(step: Running<'_>, resource: &Resource, object: &mut Object, grace: Duration) -> Result<(), Stop> {
    if conform::was_accepted(&step.run.record.lock().ledger, object) {
        return Ok(());
    }
    let session = &step.run.session;
    let deadline = Instant::now() + grace.min(step.timeout());
    let mut locator = Locator::default();
    let mut source = step.run.learnt.schemas.of(&session.client, &session.facts, resource).await;
    let verdict = loop {
        // Without a schema, the server is the judge.
        let Some(faults) = source.ok().and_then(|source| source.check(&object.manifest)) else { return Ok(()) };
        let verdict = Verdict::of(object, faults, &session.facts);
        match verdict.refused.iter().chain(&verdict.dropped).next() {
            Some(fault) if Instant::now() < deadline => {
                step.waits_for(format!("{}; its CRD may still change", conform::describe(object, fault, &mut locator)))
            }
            _ => break verdict,
        }
        step.pause(SCHEMA_POLL).await?;
        source = Schemas::default().of(&session.client, &session.facts, resource).await;
    };
    if let Some(fault) = verdict.refused.first() {
        return Err(Stop::failed(conform::describe(object, fault, &mut locator), fault.help()));
    }
    for fault in &verdict.dropped {
        let message = format!("{}: {} is dropped", object.key(), conform::describe(object, fault, &mut locator));
        session.reporter.emit(Event::Warning { message });
    }
    if let (Some(trimmed), Some(journal)) = (verdict.trimmed, &step.run.journal) {
        let mut record = step.run.record.lock();
        journal.revise_current();
        Trimmed::among([&trimmed].into_iter()).put_into(&mut record.current);
        *object = trimmed;
    }
    Ok(())
}
