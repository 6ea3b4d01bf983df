//! Steps that change some fields of an object: read it, record the prior values, and patch those fields.
//!
//! The patch tests the UID and the fields that it changes. When it fails, the object is read again: someone was
//! faster, and the step starts over. If the very same patch comes of that, the server cannot test those
//! values, and the resourceVersion guards it from then on.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::step::{Patience, Running, Stop};
use super::wait::Watcher;
use crate::client::{ApiError, Patch};
use crate::kube::readiness::Verdict;
use crate::model::{Edit, EditedField, Fields, Key, Operation, Outcome, Resource};
use crate::policy::edit::{self, Guard, Reverted, field_id, guarded_operations};

const CHANGE_NETWORK: &str = "pod.network.openshift.io/multitenant.change-network";

fn unreadable(cause: String) -> Stop {
    Stop::failed(cause, "mend the object or the edit, and run again")
}

pub async fn edit(step: Running<'_>, component: &str, edit: &Edit) -> Result<Outcome, Stop> {
    let (client, key) = (&step.run.session.client, &edit.key);
    let resource = step.resource(&edit.api_version, key).await?;
    let mut attempts = Attempts::new(step);
    // The object as last read, the fields that were sent, and what that write was to be.
    let mut sent: Option<(Value, Vec<EditedField>, Outcome)> = None;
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
        let edited = edit::apply(component, edit, &step.run.record.lock().ledger.edits, &live).map_err(unreadable)?;
        let Some(mut edited) = edited else {
            // Nothing is left to do after a write that seemed to fail, so it landed and its reply was lost.
            return match sent {
                Some((before, fields, outcome)) if before.is_null() || before.uid() == live.uid() => {
                    confirm(step, fields, &before, &live).map(|()| outcome)
                }
                _ => Ok(Outcome::Unchanged),
            };
        };
        let is_unforeseen = edit::note(&mut step.run.record.lock().ledger.edits, &edited.fields);
        if is_unforeseen {
            step.commit().await?;
        }
        let outcome = if live.is_null() { Outcome::Created } else { Outcome::Updated };
        let reply = if live.is_null() {
            let identity = json!({"apiVersion": edit.api_version, "kind": key.kind, "metadata": {"name": key.name}});
            json_patch::merge(&mut edited.object, &identity);
            let result = client.create(&resource, &key.namespace, &edited.object, false).await;
            attempts.judge(result, &[&edited.object]).await?
        } else {
            attempts.patch(&resource, key, &live, &edited.object).await?
        };
        match reply {
            Some(reply) => return confirm(step, edited.fields, &live, &reply).map(|()| outcome),
            None => sent = Some((live, edited.fields, outcome)),
        }
    }
}

/// Notes what the server has stored, and fails unless that is all of the edit.
fn confirm(step: Running<'_>, mut fields: Vec<EditedField>, before: &Value, reply: &Value) -> Result<(), Stop> {
    let losses = edit::confirm(&mut fields, before, reply).map_err(unreadable)?;
    edit::note(&mut step.run.record.lock().ledger.edits, &fields);
    if losses.is_empty() {
        return Ok(());
    }
    let losses: Vec<_> = losses.iter().map(ToString::to_string).collect();
    Err(Stop::failed(losses.join("; "), "correct the patch, and run again"))
}

/// The writes of one step. A reply of None means that the step should read the object and try again.
struct Attempts<'a> {
    step: Running<'a>,
    patience: Patience<'a>,
    /// The last patch whose tests failed.
    rejected: Option<Value>,
    guard: Guard,
}

impl<'a> Attempts<'a> {
    fn new(step: Running<'a>) -> Self {
        Self { step, patience: Patience::new(step), rejected: None, guard: Guard::Fields }
    }

    async fn patch(
        &mut self,
        resource: &Resource,
        key: &Key,
        live: &Value,
        after: &Value,
    ) -> Result<Option<Value>, Stop> {
        let mut operations = guarded_operations(live, after, self.guard);
        let is_repeated = self.rejected.as_ref() == Some(&operations);
        let is_last_try = is_repeated && self.guard == Guard::Object;
        if is_repeated {
            self.guard = Guard::Object;
            operations = guarded_operations(live, after, self.guard);
        }
        let result = self.step.run.session.client.patch(resource, key, Patch::Json, &operations, false).await;
        match result {
            Err(error) if error.is_failed_test() && !is_last_try => {
                self.rejected = Some(operations);
                let reason = "someone else keeps changing the same fields".into();
                self.patience.wait(reason, "find out what else sets them, and set them there").await.map(|()| None)
            }
            result => self.judge(result, &[live, after]).await,
        }
    }

    async fn judge<T>(&mut self, result: Result<T, ApiError>, versions: &[&Value]) -> Result<Option<T>, Stop> {
        let error = match result {
            Ok(reply) => return Ok(Some(reply)),
            Err(error) => error,
        };
        let message = self.step.run.session.reporter.mask().message(&error.patch_fault(), versions);
        self.patience.after(error, message).await.map(|()| None)
    }
}

async fn await_present(step: Running<'_>, resource: &Resource, key: &Key) -> Result<(), Stop> {
    let judge = |live: Option<&Value>| live.map_or(Verdict::Waiting("not found".into()), |_| Verdict::Ready);
    Watcher::new(step, resource, key).keep(None, judge).await.map(drop)
}

pub async fn revert(step: Running<'_>, edited: &[EditedField]) -> Result<Outcome, Stop> {
    let Some(EditedField { key, api_version, .. }) = edited.first() else { return Ok(Outcome::Unchanged) };
    let session = &step.run.session;
    let mut attempts = Attempts::new(step);
    if session.facts.apis.unavailable.contains(api_version) {
        return Err(Stop::failed(format!("the API {api_version} does not answer"), "run again once it does"));
    }
    // The outcome is that of the last write tried, whose reply may have been lost.
    let mut outcome = Outcome::Unchanged;
    while let Some(resource) = session.facts.apis.nearest(api_version, &key.kind)
        && let Some(live) = session.client.get(resource, key).await?
    {
        let is_done = match edit::revert(edited, &live).map_err(unreadable)? {
            Reverted::Untouched => break,
            Reverted::Object(after) => {
                outcome = Outcome::Updated;
                attempts.patch(resource, key, &live, &after).await?.is_some()
            }
            Reverted::Deleted => {
                let Some(ended) = super::remove::delete_emptied(step, resource, key, &live).await? else { continue };
                outcome = ended;
                break;
            }
        };
        if is_done {
            break;
        }
    }
    let reverted: HashSet<_> = edited.iter().map(field_id).collect();
    step.run.record.lock().ledger.edits.retain(|known| known.key != *key || !reverted.contains(&field_id(known)));
    Ok(outcome)
}

/// Asks OpenShift's network controller as `oc adm pod-network make-projects-global` does, and, unlike it,
/// checks the answer.
pub async fn join_global_network(step: Running<'_>, operation: &Operation) -> Result<Outcome, Stop> {
    let Some((key, api_version)) = operation.subject() else { return Ok(Outcome::Unchanged) };
    let client = &step.run.session.client;
    let resource = step.resource(api_version, &key).await?;
    let asked = loop {
        match client.get(&resource, &key).await? {
            None => await_present(step, &resource, &key).await?,
            Some(live) if !operation.is_due(&live) => return Ok(Outcome::Unchanged),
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
        Some(live) if !operation.is_due(live) => Verdict::Ready,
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
