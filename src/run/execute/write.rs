//! Brings one object to its manifest, whatever has happened to it since the snapshot.
//!
//! A write does not trust the plan. A creation can only create, and an update lands only on the state that it was
//! decided for. On a conflict the object is read and decided again, which also covers a reply that was lost after the
//! write had landed. The reply is then checked against what was decided.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

use super::obstacles::Obstacles;
use super::recreate::make_way;
use super::remove;
use super::step::{Backoff, Running, Stop, complaint};
use crate::client::{ApiError, Patch};
use crate::kube::{fields, readiness};
use crate::model::{Fields, IF_ABSENT, Origin, Outcome, Resource, Verb, hook_digest};
use crate::plan::{Change, Write};
use crate::policy::sharing::{Sharing, Verdict};
use crate::policy::write::{Desired, RESOURCE_VERSION, Update, guarded_patch};
use crate::policy::{adoption, data};

/// After so many conflicts with changes that did not concern the write, it stops insisting on a resourceVersion.
/// An object whose status moves faster than a round trip could otherwise never be written.
const IDLE_CONFLICTS: u32 = 2;

pub async fn write(step: Running<'_>, planned: &Write) -> Result<Outcome, Stop> {
    let session = &step.run.session;
    let mut desired = Cow::Borrowed(&planned.desired);
    let key = desired.object.key();
    let resource = step.resource(desired.object.api_version(), &key).await?;
    let mut live = planned.live.clone();
    // A hook may still be there from its first phase, or because the snapshot could not read it.
    let is_left_over = || desired.object.hook.is_some() && (step.uid_of(&key).is_some() || planned.is_unreadable);
    if planned.change == Change::Recreate || (planned.change == Change::Create && is_left_over()) {
        live = make_way(step, &resource, planned).await?;
    }

    let mut backoff = Backoff::new(step);
    let mut obstacles = Obstacles::default();
    let mut attempts = Attempts::default();
    let mut outcome = if planned.change == Change::Create { Outcome::Created } else { Outcome::Updated };
    loop {
        let result = match live.as_deref() {
            None => {
                let inherited = planned.live.as_ref().map(|old| desired.inheritance(old)).unwrap_or_default();
                create(step, &resource, &desired, &inherited).await.map(|reply| (reply, inherited))
            }
            Some(old) if old.is_terminating() => {
                remove::await_gone(step, &resource, &key, old).await?;
                live = None;
                continue;
            }
            Some(found) => {
                let is_foreseen = planned.live.as_ref().is_some_and(|planned| planned.uid() == found.uid());
                if !is_foreseen && !session.installation.has_stamped(found) {
                    if desired.object.marked(IF_ABSENT) {
                        step.run.record.lock().ledger.objects.remove(&key);
                        return Ok(Outcome::Unchanged);
                    }
                    desired = Cow::Owned(adopt_newcomer(step, &desired, found).await?);
                    outcome = Outcome::Updated;
                }
                let update = desired.update(&session.installation, found);
                match send(step, &resource, &update, attempts.guard(&update)).await {
                    Ok(reply) => {
                        check_reply(&update, &reply)?;
                        Ok((reply, attempts.whole(update.sharing)))
                    }
                    Err(error) => {
                        attempts.note_failure(update);
                        Err(error)
                    }
                }
            }
        };
        match result {
            Ok((reply, sharing)) => {
                confirm(step, &desired, &sharing, reply);
                return Ok(outcome);
            }
            Err(error) => {
                if !obstacles.clear(step, &resource, planned, live.as_deref(), &error).await? {
                    let message = complaint(session, &error, planned);
                    backoff.after(error, message).await?;
                }
                live = session.client.get(&resource, &key).await?.map(Arc::new);
            }
        }
    }
}

/// What an update must find in order to land.
#[derive(Clone, Copy, PartialEq)]
enum Guard {
    SameVersion,
    SameUid,
}

/// What the failed attempts at an update have shown.
#[derive(Default)]
struct Attempts {
    last_effect: Option<[Value; 2]>,
    idle_conflicts: u32,
    /// An attempt may have got as far as mending this, and the next then no longer sees it.
    earlier: Sharing,
}

impl Attempts {
    fn guard(&mut self, update: &Update) -> Guard {
        let Some(last_effect) = self.last_effect.take() else { return Guard::SameVersion };
        if last_effect != update.effect() {
            return Guard::SameVersion;
        }
        self.idle_conflicts += 1;
        if self.idle_conflicts < IDLE_CONFLICTS { Guard::SameVersion } else { Guard::SameUid }
    }

    fn note_failure(&mut self, update: Update) {
        self.last_effect = Some(update.effect());
        self.earlier = self.whole(update.sharing);
    }

    /// The last attempt's decisions, with the drift that only earlier ones saw.
    fn whole(&self, mut last: Sharing) -> Sharing {
        for field in self.earlier.fields.iter().filter(|field| field.verdict == Verdict::Drift) {
            if !last.fields.iter().any(|seen| seen.path == field.path) {
                last.fields.push(field.clone());
            }
        }
        last
    }
}

async fn create(
    step: Running<'_>,
    resource: &Resource,
    desired: &Desired,
    inherited: &Sharing,
) -> Result<Value, ApiError> {
    let (session, key) = (&step.run.session, desired.object.key());
    let mut body = desired.fresh(&session.installation);
    for field in inherited.left() {
        fields::set(&mut body, &field.path, field.live.clone());
    }
    if !session.facts.applies_server_side() {
        return session.client.create(resource, &key.namespace, &body, false).await;
    }
    // No object has this version, so the apply can only create. A POST would hold its fields under
    // another manager's name, and later applies could not drop them.
    fields::set_pointer(&mut body, RESOURCE_VERSION, json!("1"));
    match session.client.patch(resource, &key, Patch::Apply, &body, false).await {
        // Some aggregated APIs apply only to what exists, as OpenShift's does for a Project: `Update` in
        // https://github.com/openshift/openshift-apiserver/blob/master/pkg/project/apiserver/registry/project/proxy/proxy.go
        Err(error) if error.is_absence_of(&key.name) => {
            session.client.create(resource, &key.namespace, &desired.fresh(&session.installation), false).await
        }
        result => result,
    }
}

/// An apply, after whatever must prepare for it; or, on an old server, a merge.
async fn send(step: Running<'_>, resource: &Resource, update: &Update<'_>, guard: Guard) -> Result<Value, ApiError> {
    let (session, key) = (&step.run.session, update.key());
    let patch = async |patch: Patch, onto: &Value, mut body: Value| {
        let version = if guard == Guard::SameVersion { json!(onto.resource_version()) } else { Value::Null };
        fields::set_pointer(&mut body, RESOURCE_VERSION, version);
        session.client.patch(resource, &key, patch, &body, false).await
    };
    let mut live = Cow::Borrowed(update.live);
    if !session.facts.applies_server_side() {
        return patch(Patch::Merge, &live, guarded_patch(&live, &update.merged())).await;
    }
    if update.needs_merge() {
        live = Cow::Owned(patch(Patch::Interim, &live, guarded_patch(&live, &update.merged())).await?);
    }
    if adoption::needs_takeover(&session.installation, &live) {
        let taken_over = adoption::taken_over(&live, update.is_adoption());
        live = Cow::Owned(patch(Patch::Merge, &live, guarded_patch(&live, &taken_over)).await?);
    }
    patch(Patch::Apply, &live, update.apply_body()).await
}

fn check_reply(update: &Update, reply: &Value) -> Result<(), Stop> {
    let describe = |(name, holder): (String, Option<String>)| match holder {
        Some(manager) => format!("{name} (held by {manager})"),
        None => name,
    };
    let unkept: Vec<String> = update.unkept(reply).into_iter().map(describe).collect();
    if unkept.is_empty() {
        return Ok(());
    }
    Err(Stop::failed(
        format!("the server accepted the write, but did not change {}", data::some_of(&unkept)),
        "a mutating webhook or policy may have put it back: change that, or list the field under an override's `ignore`",
    ))
}

/// Takes over an object that has appeared since the snapshot, as a namespace's `default` account does.
async fn adopt_newcomer(step: Running<'_>, planned: &Desired, live: &Value) -> Result<Desired, Stop> {
    let (installation, key) = (&step.run.session.installation, planned.object.key());
    if let Some(owner) = adoption::claimant(installation, live) {
        return Err(Stop::failed(
            format!("it has just been made by {owner}"),
            "run again, with --adopt to take it over",
        ));
    }
    let desired = Desired::new(&planned.object, None, planned.roll, planned.autoscaled);
    if key.is_secret() && !data::dropped_keys(live, &desired.merged(installation, live)).is_empty() {
        return Err(Stop::failed("someone has just made it, with keys that would be lost", "run again to plan anew"));
    }
    step.amend(&key, |receipt| {
        receipt.origin = Origin::Adopted;
        receipt.uid = Some(live.uid().into());
        receipt.applied = None;
    });
    // Were the run killed now, the recorded intent to create would make this Namespace ours to delete.
    if data::is_container(&key) {
        step.commit().await?;
    }
    Ok(desired)
}

fn confirm(step: Running<'_>, desired: &Desired, sharing: &Sharing, reply: Value) {
    let object = &desired.object;
    let applied = desired.confirmed(sharing, &reply);
    let waits = readiness::goal(object).is_some();
    step.amend(&object.key(), |receipt| {
        receipt.uid = Some(reply.uid().to_owned());
        receipt.applied = Some(Arc::new(applied));
        receipt.attempts.clear();
        // A hook that has nothing to wait for has run once it is written.
        if !waits && let Some(hook) = &object.hook {
            receipt.hooks.insert(hook.phase, hook_digest(object));
        }
    });
    let is_awaited =
        step.run.plan.graph.after(step.id).any(|next| step.run.plan.steps[next].verb() == Some(Verb::Wait));
    if waits && is_awaited {
        step.run.replies.lock().insert(step.id, Arc::new(reply));
    }
}
