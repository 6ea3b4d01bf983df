//! Deletes an object so that it can be made again: as planned, or because the server refuses to change it.
//!
//! Either way the gate decides, and only after the server has accepted the replacement.

use std::sync::Arc;

use serde_json::Value;

use super::gate::{self, Passage};
use super::step::{Running, Stop, complaint};
use crate::client::ApiError;
use crate::kube::immutable;
use crate::model::{Fields, Resource};
use crate::plan::{Change, Write};
use crate::policy::deletion::{self, Purpose, Terms};
use crate::policy::write::Desired;
use crate::run::Session;

/// Deletes the object that is to be made again. Returns one that turns out not to be ours to delete.
pub async fn make_way(step: Running<'_>, resource: &Resource, planned: &Write) -> Result<Option<Arc<Value>>, Stop> {
    let (session, key) = (&step.run.session, planned.desired.object.key());
    let Some(live) = session.client.get(resource, &key).await? else { return Ok(None) };
    let is_expected = match &planned.live {
        // Of an object that is a hook in both phases, this very run has replaced the one that the plan saw.
        Some(foreseen) => foreseen.uid() == live.uid() || step.uid_of(&key).as_deref() == Some(live.uid()),
        None => session.installation.has_stamped(&live),
    };
    if !is_expected {
        return Ok(Some(Arc::new(live)));
    }
    match delete(step, resource, planned, &live).await? {
        Passage::Gone => Ok(None),
        Passage::Changed(other) => Ok(Some(Arc::new(other))),
        // The plan promised no deletion here, and such a hook is written over.
        Passage::Refused(_) if planned.live.is_none() => Ok(Some(Arc::new(live))),
        Passage::Refused(objection) => Err(gate::overruled(&objection)),
    }
}

/// Deletes `live` if the server has refused a write only for an immutable field, and the plan would have made it again
/// had it known: where there is no dry run, or the object has been replaced since. True if it is gone.
pub async fn after_refusal(
    step: Running<'_>,
    resource: &Resource,
    planned: &Write,
    live: &Value,
    error: &ApiError,
) -> Result<bool, Stop> {
    let Some(field) = immutable_field(error) else { return Ok(false) };
    if !deletion::may_be_recreated(&planned.desired.object) {
        return Ok(false);
    }
    match delete(step, resource, planned, live).await? {
        Passage::Gone => {
            let key = planned.desired.object.key();
            step.run.session.reporter.note(format!("{key} is made again, since {field} is immutable"));
            Ok(true)
        }
        Passage::Changed(_) => Ok(false),
        Passage::Refused(objection) => Err(gate::overruled(&objection)),
    }
}

async fn delete(step: Running<'_>, resource: &Resource, planned: &Write, live: &Value) -> Result<Passage, Stop> {
    let (session, object) = (&step.run.session, &planned.desired.object);
    let key = object.key();
    let receipt = step.run.record.lock().ledger.objects.get(&key).cloned();
    let mut terms = if object.hook.is_some() {
        Terms::new(&key, live, Purpose::Hook(object.clone()), receipt.as_ref(), false)
    } else {
        check_replacement(session, resource, &planned.desired).await.map_err(|error| {
            Stop::failed(complaint(session, &error, planned), "the object was not deleted; correct its manifest")
        })?;
        Terms::new(&key, live, Purpose::Recreate(object.clone()), receipt.as_ref(), step.run.delete_data)
    };
    // The plan has weighed the claim that it saw, if it meant to delete.
    if let Some(foreseen) = &planned.live
        && planned.change == Change::Recreate
    {
        terms = terms.adopting(&session.installation, foreseen);
    }
    gate::pass(step, resource, &terms).await
}

/// The field, if immutability is all that is wrong. A merely invalid object is never deleted.
pub fn immutable_field(error: &ApiError) -> Option<String> {
    // A policy may use the same words, and is not to be got round by deleting the object.
    if error.is_denial() || error.is_conflict() {
        return None;
    }
    let first = error.causes().first()?;
    error.causes().iter().all(|cause| immutable::is_immutability(&cause.message)).then(|| first.field.clone())
}

/// Whether the server would accept the object as a new one. It validates before it looks for the name,
/// so where there is no dry run, a real request does no more while the old object holds that name.
pub async fn check_replacement(session: &Session, resource: &Resource, desired: &Desired) -> Result<(), ApiError> {
    let holds_own_allocation = |error: &ApiError| {
        !error.causes().is_empty() && error.causes().iter().all(|cause| cause.message.contains("already allocated"))
    };
    let (body, dry_run) = (desired.fresh(&session.installation), session.facts.applies_server_side());
    match session.client.create(resource, &desired.object.key().namespace, &body, dry_run).await {
        Err(error)
            if error.is_denial() || error.is_fatal() || (error.is_invalid() && !holds_own_allocation(&error)) =>
        {
            Err(error)
        }
        _ => Ok(()),
    }
}
