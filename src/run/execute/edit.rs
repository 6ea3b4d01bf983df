//! Steps that change some fields of an object: read it, record the prior values, and patch those fields.
//!
//! The patch tests the UID and the fields that it changes. When it fails, the object is read again: someone was
//! faster, and the step starts over. If the very same patch comes of that, the server cannot test those
//! values, and the resourceVersion guards it from then on.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::step::{Backoff, Running, Stop};
use super::wait::await_present;
use crate::client::{ApiError, Patch};
use crate::model::{Edit, EditedField, Fields, Key, Outcome, Resource};
use crate::policy::edit::{self, Guard, Reverted, field_id, guarded_operations};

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
    backoff: Backoff<'a>,
    /// The last patch whose tests failed.
    rejected: Option<Value>,
    guard: Guard,
}

impl<'a> Attempts<'a> {
    fn new(step: Running<'a>) -> Self {
        Self { step, backoff: Backoff::new(step), rejected: None, guard: Guard::Fields }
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
                self.backoff.wait(reason, "find out what else sets them, and set them there").await.map(|()| None)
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
        self.backoff.after(error, message).await.map(|()| None)
    }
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
