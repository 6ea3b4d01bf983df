//! Brings one object to its manifest, whatever has happened to it since the snapshot.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

use super::obstacles::Obstacles;
use super::recreate::make_way;
use super::remove;
use super::step::{Patience, Running, Stop, complaint};
use crate::client::{ApiError, Patch};
use crate::kube::{fields, readiness};
use crate::model::{Fields, IF_ABSENT, Key, Origin, Outcome, Resource, Verb, hook_digest};
use crate::plan::{Change, Write};
use crate::policy::write::{Desired, guarded_patch};
use crate::policy::{adoption, data, drift};

pub async fn write(step: Running<'_>, planned: &Write) -> Result<Outcome, Stop> {
    let (session, desired) = (&step.run.session, &planned.desired);
    let key = desired.object.key();
    let resource = step.resource(desired.object.api_version(), &key).await?;
    let mut live = planned.live.clone();
    if planned.change == Change::Recreate || (planned.change == Change::Create && desired.object.hook.is_some()) {
        live = make_way(step, &resource, planned).await?;
    }

    let mut patience = Patience::new(step);
    let mut obstacles = Obstacles::default();
    let mut outcome = if planned.change == Change::Create { Outcome::Created } else { Outcome::Updated };
    let reply = loop {
        let result = match live.as_deref() {
            None => create(step, &resource, desired).await,
            Some(old) if old.is_terminating() => {
                remove::await_gone(step, &resource, &key, old).await?;
                live = None;
                continue;
            }
            Some(found) => {
                let is_foreseen = planned.live.as_ref().is_some_and(|planned| planned.uid() == found.uid());
                if !is_foreseen && !session.installation.has_stamped(found) {
                    if !adopt_newcomer(step, planned, found).await? {
                        return Ok(Outcome::Unchanged);
                    }
                    outcome = Outcome::Updated;
                }
                update(step, &resource, desired, found).await
            }
        };
        match result {
            Ok(reply) => break reply,
            Err(error) => {
                if !obstacles.clear(step, &resource, planned, live.as_deref(), &error).await? {
                    let message = complaint(session, &error, planned);
                    patience.after(error, message).await?;
                }
                live = session.client.get(&resource, &key).await?.map(Arc::new);
            }
        }
    };
    confirm(step, desired, reply);
    Ok(outcome)
}

async fn create(step: Running<'_>, resource: &Resource, desired: &Desired) -> Result<Value, ApiError> {
    let (session, key) = (&step.run.session, desired.object.key());
    let mut body = desired.fresh(&session.installation);
    if !session.facts.applies_server_side() {
        return session.client.create(resource, &key.namespace, &body, false).await;
    }
    // No object has this version, so the apply can only create. A POST would hold its fields under
    // another manager's name, and later applies could not drop them.
    fields::set_pointer(&mut body, "/metadata/resourceVersion", json!("1"));
    match session.client.patch(resource, &key, Patch::Apply, &body, false).await {
        // Some aggregated APIs apply only to what exists, as OpenShift's does for a Project: `Update` in
        // https://github.com/openshift/openshift-apiserver/blob/master/pkg/project/apiserver/registry/project/proxy/proxy.go
        Err(error) if error.is_absence_of(&key.name) => {
            session.client.create(resource, &key.namespace, &desired.fresh(&session.installation), false).await
        }
        result => result,
    }
}

async fn update(step: Running<'_>, resource: &Resource, desired: &Desired, live: &Value) -> Result<Value, ApiError> {
    let (session, key) = (&step.run.session, desired.object.key());
    let (client, installation) = (&session.client, &session.installation);
    let patch = async |patch, before: &Value, after: Value| {
        client.patch(resource, &key, patch, &guarded_patch(before, &after), false).await
    };
    if !session.facts.applies_server_side() {
        return patch(Patch::Merge, live, desired.merged(installation, live)).await;
    }
    let mut live = Cow::Borrowed(live);
    if desired.needs_merge(installation, &live) {
        live = Cow::Owned(patch(Patch::Interim, &live, desired.merged(installation, &live)).await?);
    }
    if adoption::needs_takeover(installation, &live) {
        live = Cow::Owned(patch(Patch::Merge, &live, adoption::taken_over(&live)).await?);
    }
    client.patch(resource, &key, Patch::Apply, &desired.over(installation, &live), false).await
}

/// Decides about an object that has appeared since the snapshot, as a namespace's `default` account
/// does. False means that it is left alone.
async fn adopt_newcomer(step: Running<'_>, planned: &Write, live: &Value) -> Result<bool, Stop> {
    let (object, key) = (&planned.desired.object, planned.desired.object.key());
    if object.marked(IF_ABSENT) {
        step.run.record.lock().ledger.objects.remove(&key);
        return Ok(false);
    }
    if let Some(owner) = adoption::claimant(&step.run.session.installation, live) {
        return Err(Stop::failed(
            format!("it has just been made by {owner}"),
            "run again, with --adopt to take it over",
        ));
    }
    step.amend(&key, |receipt| {
        (receipt.origin, receipt.uid, receipt.applied) = (Origin::Adopted, Some(live.uid().into()), None)
    });
    // Were the run killed now, the recorded intent to create would make this Namespace ours to delete.
    if data::is_container(&key) {
        step.commit().await?;
    }
    Ok(true)
}

fn confirm(step: Running<'_>, desired: &Desired, reply: Value) {
    let (object, key): (_, Key) = (&desired.object, desired.object.key());
    let applied = drift::applied(object, &reply, desired.roll);
    let waits = readiness::goal(object).is_some();
    step.amend(&key, |receipt| {
        (receipt.uid, receipt.applied) = (Some(reply.uid().to_owned()), Some(applied));
        receipt.attempts.clear();
        receipt.hooks.extend(object.hook.as_ref().filter(|_| !waits).map(|hook| (hook.phase, hook_digest(object))));
    });
    let is_awaited =
        step.run.plan.graph.after(step.id).any(|next| step.run.plan.steps[next].verb() == Some(Verb::Wait));
    if waits && is_awaited {
        step.run.replies.lock().insert(step.id, Arc::new(reply));
    }
}
