//! Steps that change someone else's object: read it, change it, and write it back if it has not moved.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::step::{Patience, Running, Stop};
use super::wait::Watcher;
use crate::client::Patch;
use crate::kube::fields;
use crate::kube::readiness::Verdict;
use crate::model::{Edit, EditedField, Fields, Key, Outcome, Resource};
use crate::plan::{NETWORK_API, net_namespace};
use crate::policy::edit::{self, Reverted};
use crate::policy::write::guarded_patch;
use crate::secret::mask::Mask;

const CHANGE_NETWORK: &str = "pod.network.openshift.io/multitenant.change-network";

fn unreadable(cause: String) -> Stop {
    Stop::failed(cause, "mend that document, and run again")
}

pub async fn edit(step: Running<'_>, component: &str, edit: &Edit) -> Result<Outcome, Stop> {
    let (client, key) = (&step.run.session.client, &edit.key);
    let resource = step.resource(&edit.api_version, key).await?;
    let (mut patience, mut recorded) = (Patience::new(step), Vec::new());
    let known = step.run.record.lock().ledger.edits.clone();
    // If nothing is left to do after a write that seemed to fail, it landed and its reply was lost.
    let mut outcome = Outcome::Unchanged;
    loop {
        let live = match client.get(&resource, key).await? {
            None if edit.document.is_none() && step.run.session.facts.sandbox => {
                return Err(Stop::Unverified("not found; no operator runs in a sandbox".into()));
            }
            None if edit.document.is_none() => {
                await_present(step, &resource, key).await?;
                continue;
            }
            live => live.unwrap_or_default(),
        };
        let Some(mut edited) = edit::apply(component, edit, &known, &live).map_err(unreadable)? else {
            return Ok(outcome);
        };
        outcome = if live.is_null() { Outcome::Created } else { Outcome::Updated };
        if edited.fields != recorded {
            recorded.clone_from(&edited.fields);
            note_fields(step, edit, &recorded);
            step.commit().await?;
        }
        let result = if live.is_null() {
            let identity = json!({"apiVersion": edit.api_version, "kind": key.kind, "metadata": {"name": key.name}});
            json_patch::merge(&mut edited.object, &identity);
            client.create(&resource, &key.namespace, &edited.object, false).await
        } else {
            client.patch(&resource, key, Patch::Merge, &guarded_patch(&live, &edited.object), false).await
        };
        match result {
            Ok(reply) => {
                let view = edit::view(edit.document.as_deref(), &reply).map_err(unreadable)?;
                for field in &mut recorded {
                    (field.stored, field.confirmed) = (fields::get(&view, &field.path).clone(), true);
                }
                note_fields(step, edit, &recorded);
                return Ok(outcome);
            }
            Err(error) => {
                let message = Mask::strict([&live, &edited.object]).text(&error.to_string());
                patience.after(error, message).await?;
            }
        }
    }
}

fn note_fields(step: Running<'_>, edit: &Edit, fields: &[EditedField]) {
    let edits = &mut step.run.record.lock().ledger.edits;
    edits.retain(|known| !fields.iter().any(|field| edit::is_about(known, edit, &field.path)));
    edits.extend_from_slice(fields);
}

async fn await_present(step: Running<'_>, resource: &Resource, key: &Key) -> Result<(), Stop> {
    let judge = |live: Option<&Value>| live.map_or(Verdict::Waiting("not found".into()), |_| Verdict::Ready);
    Watcher::new(step, resource, key).keep(None, judge).await.map(drop)
}

pub async fn revert(step: Running<'_>, edited: &[EditedField]) -> Result<Outcome, Stop> {
    let Some(EditedField { key, api_version, .. }) = edited.first() else { return Ok(Outcome::Unchanged) };
    let (session, mut patience) = (&step.run.session, Patience::new(step));
    if session.facts.apis.unavailable.contains(api_version) {
        return Err(Stop::failed(format!("the API {api_version} does not answer"), "run again once it does"));
    }
    // As in `edit`, the outcome is that of the last write tried.
    let mut outcome = Outcome::Unchanged;
    while let Some(resource) = session.facts.apis.nearest(api_version, &key.kind)
        && let Some(live) = session.client.get(resource, key).await?
    {
        let result = match edit::revert(edited, &live).map_err(unreadable)? {
            Reverted::Untouched => break,
            Reverted::Object(after) => {
                outcome = Outcome::Updated;
                session.client.patch(resource, key, Patch::Merge, &guarded_patch(&live, &after), false).await.map(drop)
            }
            Reverted::Deleted => {
                let Some(ended) = super::remove::delete_emptied(step, resource, key, &live).await? else { continue };
                outcome = ended;
                break;
            }
        };
        let Err(error) = result else { break };
        let message = Mask::strict([&live]).text(&error.to_string());
        patience.after(error, message).await?;
    }
    let is_reverted = |known: &EditedField| {
        edited.iter().any(|it| (&it.key, &it.document, &it.path) == (&known.key, &known.document, &known.path))
    };
    step.run.record.lock().ledger.edits.retain(|known| !is_reverted(known));
    Ok(outcome)
}

/// Asks OpenShift's network controller as `oc adm pod-network make-projects-global` does, and, unlike it,
/// checks the answer.
pub async fn join_global_network(step: Running<'_>, namespace: &str) -> Result<Outcome, Stop> {
    let (client, key) = (&step.run.session.client, net_namespace(namespace));
    let resource = step.resource(NETWORK_API, &key).await?;
    let asked = loop {
        match client.get(&resource, &key).await? {
            None => await_present(step, &resource, &key).await?,
            Some(live) if live["netid"] == 0 => return Ok(Outcome::Unchanged),
            Some(_) => {
                break client
                    .patch(
                        &resource,
                        &key,
                        Patch::Merge,
                        &json!({"metadata": {"annotations": {CHANGE_NETWORK: "global"}}}),
                        false,
                    )
                    .await?;
            }
        }
    };
    let judge = |live: Option<&Value>| match live {
        Some(live) if live["netid"] == 0 => Verdict::Ready,
        Some(live) if live.annotation(CHANGE_NETWORK).is_none() => {
            Verdict::Failed(format!("the network controller left its netid at {}", live["netid"]))
        }
        _ => Verdict::Waiting("the network controller has not answered".into()),
    };
    let watcher = Watcher { delay: Some(Duration::from_secs(1)), ..Watcher::new(step, &resource, &key) };
    match watcher.keep(Some(Arc::new(asked)), judge).await? {
        Verdict::Failed(reason) => {
            Err(Stop::failed(reason, "check that the network plugin allows projects to be joined"))
        }
        _ => Ok(Outcome::Updated),
    }
}
