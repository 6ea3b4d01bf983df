//! Steps that delete an object, or let go of it. Each deletion goes through [`gate`].

use serde_json::{Value, json};

pub use super::gate::await_gone;
use super::gate::{self, Passage};
use super::step::{Backoff, Running, Stop};
use crate::client::Patch;
use crate::model::{Fields, Key, Object, Outcome, Resource, STAMP};
use crate::plan::{Reason, Removal};
use crate::policy::adoption;
use crate::policy::deletion::{Purpose, Terms};

pub async fn delete(step: Running<'_>, Removal { api_version, terms }: &Removal) -> Result<Outcome, Stop> {
    let resource = step.resource(api_version, &terms.key).await?;
    let outcome = match gate::pass(step, &resource, terms).await? {
        Passage::Gone => Outcome::Deleted,
        // Restored from a backup, say. It is still ours, and the next plan will see it.
        Passage::Changed(other) if step.run.session.installation.has_stamped(&other) => return Ok(Outcome::Kept),
        Passage::Changed(_) => Outcome::Kept,
        Passage::Refused(objection) => return Err(gate::overruled(&objection)),
    };
    step.run.record.lock().ledger.objects.remove(&terms.key);
    Ok(outcome)
}

/// Deletes a hook that has run. One that must stay is no failure: its work is done.
pub async fn clean_up(step: Running<'_>, hook: &Object) -> Result<Outcome, Stop> {
    let (session, key) = (&step.run.session, hook.key());
    let resource = step.resource(hook.api_version(), &key).await?;
    let Some(live) = session.client.get(&resource, &key).await? else { return Ok(Outcome::Deleted) };
    if !session.installation.has_stamped(&live) {
        return Ok(Outcome::Kept);
    }
    let receipt = step.run.record.lock().ledger.objects.get(&key).cloned();
    let terms = Terms::new(&key, &live, Purpose::Hook(hook.clone()), receipt.as_ref(), false);
    match gate::pass(step, &resource, &terms).await? {
        Passage::Gone => {
            step.amend(&key, |receipt| receipt.uid = None);
            Ok(Outcome::Deleted)
        }
        Passage::Changed(_) => Ok(Outcome::Kept),
        Passage::Refused(objection) => {
            session.reporter.note(format!("the hook {key} stays, since {objection}"));
            Ok(Outcome::Kept)
        }
    }
}

/// Deletes a ConfigMap that an edit made, and in which `live` shows nothing but what is being reverted. One that must
/// stay is emptied. None if it has changed since.
pub async fn delete_emptied(
    step: Running<'_>,
    resource: &Resource,
    key: &Key,
    live: &Value,
) -> Result<Option<Outcome>, Stop> {
    let terms = Terms::new(key, live, Purpose::Emptied(live.resource_version().into()), None, step.run.delete_data);
    match gate::pass(step, resource, &terms).await? {
        Passage::Gone => Ok(Some(Outcome::Deleted)),
        Passage::Changed(_) => Ok(None),
        Passage::Refused(_) => {
            let patch = json!({"metadata": {"resourceVersion": live.resource_version()}, "data": null});
            match step.run.session.client.patch(resource, key, Patch::Merge, &patch, false).await {
                Ok(_) => Ok(Some(Outcome::Updated)),
                Err(error) if error.is_conflict() || error.is_not_found() => Ok(None),
                Err(error) => Err(error.into()),
            }
        }
    }
}

/// Takes our stamp off an object that stays, so that any tool may take it over.
pub async fn release(step: Running<'_>, Removal { api_version, terms }: &Removal) -> Result<Outcome, Stop> {
    let resource = step.resource(api_version, &terms.key).await?;
    let mut patch = json!({"metadata": {"uid": terms.uid, "labels": {STAMP: null}}});
    if step.run.plan.steps[step.id].reasons.contains(&Reason::Orphaned)
        && step.run.session.facts.applies_server_side()
        && let Some(live) = step.run.session.client.get(&resource, &terms.key).await?
    {
        patch["metadata"]["managedFields"] = adoption::disowned(&live).into();
    }
    let mut backoff = Backoff::new(step);
    while let Err(error) = step.run.session.client.patch(&resource, &terms.key, Patch::Merge, &patch, false).await
        && !error.is_not_found()
        && !error.is_conflict()
    {
        backoff.after(error.clone(), error.to_string()).await?;
    }
    step.run.record.lock().ledger.objects.remove(&terms.key);
    Ok(Outcome::Kept)
}
