//! Steps that delete an object, or let go of it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::step::{Patience, Running, Stop};
use super::wait::Watcher;
use crate::client::Patch;
use crate::kube::readiness::Verdict;
use crate::model::{Fields, KEEP, Key, Object, Outcome, Resource, STAMP};
use crate::plan::Removal;
use crate::policy::{data, deletion};
use crate::run::survey::census;

pub async fn delete(step: Running<'_>, removal: &Removal) -> Result<Outcome, Stop> {
    let Removal { key, api_version, uid } = removal;
    let resource = step.resource(api_version, key).await?;
    if let Some(live) = step.run.session.client.get(&resource, key).await?.filter(|live| live.uid() == uid) {
        if !live.is_terminating() {
            check_again(step, key, &live).await?;
        }
        remove(step, &resource, key, uid).await?;
    }
    step.run.record.lock().ledger.objects.remove(key);
    Ok(Outcome::Deleted)
}

/// Minutes may have passed since the plan, at a prompt or in waits.
async fn check_again(step: Running<'_>, key: &Key, live: &Value) -> Result<(), Stop> {
    let installation = &step.run.session.installation;
    let objection = match () {
        () if data::is_marked_keep(live) => Some(format!("it is now marked {KEEP}")),
        () if live.label(STAMP).is_some_and(|id| id != installation.id) => {
            Some("another installation has taken it over".into())
        }
        () if data::is_container(key) => newcomers(step, key, live).await?,
        () => data::own_data(key, live).filter(|_| !step.run.delete_data).map(|loss| format!("now {loss}")),
    };
    objection
        .map_or(Ok(()), |it| Err(Stop::failed(format!("it was not deleted, since {it}"), "run again to plan anew")))
}

/// What a Namespace or CRD has come to hold that the plan would have kept it for.
async fn newcomers(step: Running<'_>, key: &Key, live: &Value) -> Result<Option<String>, Stop> {
    let session = &step.run.session;
    let mut census = census::contents(session, &[(key, live)]).await?.remove(key).unwrap_or_default();
    // The plan could list every kind, so one that fails now is one whose CRD this run has deleted.
    census.unlisted.clear();
    if step.run.delete_data {
        census.residents.retain(data::is_protected);
    }
    let lost = data::losses(key, &census, &step.run.going, &session.facts.apis);
    Ok((!lost.is_empty()).then(|| format!("it now holds {}", data::some_of(&lost))))
}

/// Deletes the object with this UID, and waits until it is gone.
pub async fn remove(step: Running<'_>, resource: &Resource, key: &Key, uid: &str) -> Result<(), Stop> {
    let (client, mut patience) = (&step.run.session.client, Patience::new(step));
    let lingering = loop {
        let Some(live) = client.get(resource, key).await?.filter(|live| live.uid() == uid) else { return Ok(()) };
        let Some(clearance) = deletion::judge(key, &live) else {
            return Err(Stop::failed(
                format!("it was not deleted, since it is now marked {KEEP}"),
                "run again to plan anew",
            ));
        };
        match client.delete(resource, &clearance).await {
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
    let watcher = Watcher { stamped: session.installation.has_stamped(old), ..Watcher::new(step, resource, key) };
    // A new watch would never hear of an object that went before it began.
    let watcher = Watcher { delay: (!key.is_namespace()).then_some(std::time::Duration::from_millis(300)), ..watcher };
    watcher.keep(Some(Arc::new(old.clone())), judge).await.map(drop)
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
        Some(live) if session.installation.has_stamped(&live) && data::is_expendable(&key, &live) => {
            remove(step, &resource, &key, live.uid()).await
        }
        _ => Ok(()),
    }
}

/// Deletes a ConfigMap that an edit made, and in which `live` shows nothing but what is being reverted. None if it
/// has changed since.
pub async fn delete_emptied(
    step: Running<'_>,
    resource: &Resource,
    key: &Key,
    live: &Value,
) -> Result<Option<Outcome>, Stop> {
    let now = step.run.session.client.get(resource, key).await?;
    if now.is_some_and(|now| now.resource_version() != live.resource_version()) {
        return Ok(None);
    }
    remove(step, resource, key, live.uid()).await?;
    Ok(Some(Outcome::Deleted))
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
