//! Steps that delete an object, or let go of it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::census;
use super::step::{Patience, Running, Stop};
use super::wait::Vigil;
use crate::cluster::Patch;
use crate::model::{Fields, Key, Object, Outcome, Resource, STAMP};
use crate::plan::Removal;
use crate::rules::data;
use crate::rules::readiness::Verdict;

pub async fn delete(step: Running<'_>, removal: &Removal) -> Result<Outcome, Stop> {
    let Removal { key, api_version, uid } = removal;
    let resource = step.resource(api_version, key).await?;
    if data::is_container(key) && !step.run.delete_data {
        check_still_empty(step, &resource, key).await?;
    }
    remove(step, &resource, key, uid).await?;
    step.run.record.lock().ledger.objects.remove(key);
    Ok(Outcome::Deleted)
}

/// Minutes may have passed since the plan, at a prompt or in waits.
async fn check_still_empty(step: Running<'_>, resource: &Resource, key: &Key) -> Result<(), Stop> {
    let session = &step.run.session;
    let Some(live) = session.client.get(resource, key).await?.filter(|live| !live.is_terminating()) else {
        return Ok(());
    };
    let mut census = census::contents(session, &[(key, &live)]).await?.remove(key).unwrap_or_default();
    // The plan could list every kind, so one that fails now is one whose CRD this run has deleted.
    census.unlisted.clear();
    match data::losses(key, &census, &step.run.going, &session.facts.apis) {
        lost if lost.is_empty() => Ok(()),
        lost => Err(Stop::failed(
            format!("it was not deleted, since it now holds {}", data::some_of(&lost)),
            "run again to plan anew",
        )),
    }
}

/// Deletes the object with this UID, and waits until it is gone.
pub async fn remove(step: Running<'_>, resource: &Resource, key: &Key, uid: &str) -> Result<(), Stop> {
    let (client, mut patience) = (&step.run.session.client, Patience::new(step));
    let lingering = loop {
        match client.delete(resource, key, json!({"uid": uid})).await {
            Ok(lingering) => break lingering,
            // Either another object has the name now, or an old server objects to deleting twice.
            Err(error) if error.is_conflict() => {
                break client.get(resource, key).await?.filter(|live| live.uid() == uid);
            }
            Err(error) => patience.after(error.clone(), error.to_string()).await?,
        }
    };
    match lingering {
        // Some kinds answer with the object even though it is gone.
        Some(live) if live.is_terminating() => await_gone(step, resource, key, &live).await,
        Some(_) => match client.get(resource, key).await?.filter(|live| live.uid() == uid) {
            Some(live) => await_gone(step, resource, key, &live).await,
            None => Ok(()),
        },
        None => Ok(()),
    }
}

pub async fn await_gone(step: Running<'_>, resource: &Resource, key: &Key, old: &Value) -> Result<(), Stop> {
    let judge = |live: Option<&Value>| match live.filter(|live| live.uid() == old.uid()) {
        Some(live) => Verdict::Waiting(what_holds(live)),
        None => Verdict::Ready,
    };
    let session = &step.run.session;
    let vigil = Vigil { stamped: session.installation.has_stamped(old), ..Vigil::new(step, resource, key) };
    // A new watch would never hear of an object that went before it began.
    let vigil = Vigil { delay: (!key.is_namespace()).then_some(std::time::Duration::from_millis(300)), ..vigil };
    vigil.keep(Some(Arc::new(old.clone())), judge).await.map(drop)
}

/// Names what a deletion waits for. A finalizer is never stripped.
fn what_holds(live: &Value) -> String {
    let finalizers: Vec<_> = live.texts("/metadata/finalizers").collect();
    let conditions = live
        .items("/status/conditions")
        .iter()
        .filter(|it| it["status"] == "True" && it.text("/type").starts_with("Namespace"));
    let messages: Vec<_> = conditions.map(|it| it.text("/message")).collect();
    match (finalizers.is_empty(), messages.is_empty()) {
        (false, _) => format!("being deleted, held by the finalizer {}", finalizers.join(", ")),
        (true, false) => format!("being deleted: {}", messages.join("; ")),
        (true, true) => "being deleted".into(),
    }
}

/// Deletes a hook that has run.
pub async fn clean_up(step: Running<'_>, hook: &Object) -> Result<(), Stop> {
    let (session, key) = (&step.run.session, hook.key());
    let resource = step.resource(hook.api_version(), &key).await?;
    match session.client.get(&resource, &key).await? {
        Some(live) if session.installation.has_stamped(&live) && data::own_data(&key, &live).is_none() => {
            remove(step, &resource, &key, live.uid()).await
        }
        _ => Ok(()),
    }
}

/// Takes our stamp off an object that stays, so that any tool may take it over.
pub async fn release(step: Running<'_>, removal: &Removal) -> Result<Outcome, Stop> {
    let Removal { key, api_version, uid } = removal;
    let (resource, mut patience) = (step.resource(api_version, key).await?, Patience::new(step));
    let patch = json!({"metadata": {"uid": uid, "labels": {STAMP: null}}});
    loop {
        match step.run.session.client.patch(&resource, key, Patch::Merge, &patch, false).await {
            Err(error) if !error.is_not_found() && !error.is_conflict() => {
                patience.after(error.clone(), error.to_string()).await?
            }
            _ => break,
        }
    }
    step.run.record.lock().ledger.objects.remove(key);
    Ok(Outcome::Kept)
}
