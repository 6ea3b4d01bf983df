//! Deletes an object so that it can be made again.

use std::sync::Arc;

use serde_json::Value;

use super::remove;
use super::step::{Running, Stop, complaint};
use crate::client::ApiError;
use crate::model::{Fields, Resource};
use crate::plan::Write;
use crate::policy::data;
use crate::policy::write::Desired;
use crate::run::Session;

/// Deletes the object that is to be made again. Returns one that turns out not to be ours to delete.
pub async fn make_way(step: Running<'_>, resource: &Resource, planned: &Write) -> Result<Option<Arc<Value>>, Stop> {
    let (session, key) = (&step.run.session, planned.desired.object.key());
    let Some(live) = session.client.get(resource, &key).await? else { return Ok(None) };
    // An object that is a hook in both phases was made by this very run.
    let is_spent_hook = session.installation.has_stamped(&live) && data::is_expendable(&key, &live);
    if !planned.live.as_ref().map_or(is_spent_hook, |planned| planned.uid() == live.uid()) {
        return Ok(Some(Arc::new(live)));
    }
    if planned.desired.object.hook.is_none() {
        check_replacement(session, resource, &planned.desired).await.map_err(|error| {
            Stop::failed(complaint(session, &error, planned), "the object was not deleted; correct its manifest")
        })?;
    }
    remove::remove(step, resource, &key, live.uid()).await?;
    Ok(None)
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
