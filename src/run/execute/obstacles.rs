//! Clears away what a refused write has run into, where the plan could not know of it.
//!
//! That is the object itself, if a field proves immutable, or a *rival*: a leftover beside which its successor cannot
//! exist. A webhook may refuse two Ingresses with one host, and the server two Services with one node port. A leftover
//! normally goes once its successor is ready, so the write is tried first. If it is still refused without the rival,
//! that was not the cause, and the rival is put back.
//!
//! Time alone clears one more: the old schema of a CRD that the run has just changed. The CRD stays `Established`
//! throughout, so nothing tells when the server has taken up the new one.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::gate::{self, Passage};
use super::recreate;
use super::step::{Running, Stop};
use crate::client::ApiError;
use crate::model::{Fields, Object, Resource, STAMP};
use crate::plan::{Action, Change, Plan, Write};
use crate::policy::data;
use crate::policy::deletion::Terms;
use crate::scheduler::StepId;

/// How long a webhook's cache may go on showing a deleted object, or the server's an old CRD.
const CACHE_LAG: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(200);

pub struct Rival<'a> {
    pub object: &'a Object,
    terms: &'a Terms,
}

/// The leftovers that the plan deletes, and that may be why the write of the step `id` was refused: they are of its
/// kind, and hold a host or port that it wants or are named by the refusal.
pub fn rivals<'a>(plan: &'a Plan, id: StepId, error: &ApiError) -> Vec<Rival<'a>> {
    let Action::Write(write) = &plan.steps[id].action else { return Vec::new() };
    let (key, message) = (write.desired.object.key(), error.to_string());
    let is_contested = error.is_denial() || message.contains("already allocated");
    // These could not be put back.
    if !is_contested || data::holds_data(&key) || data::is_container(&key) {
        return Vec::new();
    }
    let wanted = exclusive_values(&write.desired.object.manifest);
    let words: HashSet<&str> = message.split(|c: char| !c.is_alphanumeric() && !"-./".contains(c)).collect();
    let rivals = plan.steps.iter().filter_map(|step| {
        let Action::Delete(removal) = &step.action else { return None };
        let other = &removal.terms.key;
        let object = removal.terms.receipt.as_ref()?.latest()?;
        let is_named = || {
            words.contains(format!("{}/{}", other.namespace, other.name).as_str())
                // Every refusal quotes the name of what is refused.
                || (other.name != key.name && message.contains(&format!("{:?}", other.name)))
        };
        let is_rival =
            other.kind == key.kind && (!exclusive_values(&object.manifest).is_disjoint(&wanted) || is_named());
        is_rival.then_some(Rival { object, terms: &removal.terms })
    });
    rivals.collect()
}

/// The hosts, addresses and ports that only one object may have.
fn exclusive_values(manifest: &Value) -> HashSet<&Value> {
    let spec = &manifest["spec"];
    let single = ["/host", "/virtualhost/fqdn", "/clusterIP", "/loadBalancerIP"].map(|pointer| spec.at(pointer));
    let hosts = spec.items("/rules").iter().map(|rule| &rule["host"]);
    let ports = spec.items("/ports").iter().map(|port| &port["nodePort"]);
    let all = single.into_iter().chain(hosts).chain(ports).chain(spec.items("/hosts")).chain(spec.items("/hostnames"));
    all.filter(|value| !value.is_null() && **value != "" && **value != "None").collect()
}

fn changes_crd_of(plan: &Plan, resource: &Resource) -> bool {
    let name = format!("{}.{}", resource.plural, resource.group);
    plan.steps.iter().any(|step| {
        let Action::Write(write) = &step.action else { return false };
        let object = &write.desired.object;
        matches!(write.change, Change::Update | Change::Adopt)
            && object.manifest["metadata"]["name"] == name
            && object.key().is_crd()
    })
}

/// What one write has done about the refusals that it has met. It tries each remedy once.
#[derive(Default)]
pub struct Obstacles {
    first_against_schema: Option<Instant>,
    has_recreated: bool,
    displaced_at: Option<Instant>,
    displaced: Vec<(Object, Resource)>,
}

impl Obstacles {
    /// True if the write that `error` has refused is worth sending again at once, on a fresh read.
    pub async fn clear(
        &mut self,
        step: Running<'_>,
        resource: &Resource,
        planned: &Write,
        live: Option<&Value>,
        error: &ApiError,
    ) -> Result<bool, Stop> {
        if let Some(since) = self.displaced_at {
            if since.elapsed() < CACHE_LAG && step.pause(PAUSE).await.is_ok() {
                return Ok(true);
            }
            for (object, resource) in self.displaced.drain(..) {
                put_back(step, &object, &resource).await?;
            }
            return Ok(false);
        }
        if error.is_against_schema()
            && changes_crd_of(&step.run.plan, resource)
            && self.first_against_schema.get_or_insert_with(Instant::now).elapsed() < CACHE_LAG
            && step.pause(PAUSE).await.is_ok()
        {
            return Ok(true);
        }
        if let Some(live) = live
            && !self.has_recreated
            && recreate::after_refusal(step, resource, planned, live, error).await?
        {
            self.has_recreated = true;
            return Ok(true);
        }
        for Rival { object, terms } in rivals(&step.run.plan, step.id, error) {
            let resource = step.resource(object.api_version(), &terms.key).await?;
            let terms = Terms { delete_data: false, ..terms.clone() };
            if let Passage::Gone = gate::pass(step, &resource, &terms).await? {
                let (old, new) = (&terms.key, planned.desired.object.key());
                step.run.session.reporter.note(format!("{old} is deleted first, since {new} is refused beside it"));
                self.displaced.push((object.clone(), resource));
                self.displaced_at = Some(Instant::now());
            }
        }
        Ok(self.displaced_at.is_some())
    }
}

/// Makes a leftover again from its recorded manifest, unless its own step has had its turn meanwhile.
async fn put_back(step: Running<'_>, object: &Object, resource: &Resource) -> Result<(), Stop> {
    let (session, key) = (&step.run.session, object.key());
    if !step.run.record.lock().ledger.objects.contains_key(&key) {
        return Ok(());
    }
    let mut body = Value::clone(&object.manifest);
    json_patch::merge(&mut body, &json!({"metadata": {"labels": {STAMP: session.installation.id}}}));
    match session.client.create(resource, &key.namespace, &body, false).await {
        Err(error) if !error.is_name_taken() => Err(Stop::failed(
            format!("it is refused, and {key}, which was deleted to make room for it, cannot be put back: {error}"),
            "correct the manifest and run again, or run `fitout rollback`",
        )),
        _ => {
            session.reporter.note(format!("{key} was deleted to make room, which did not help, and has been put back"));
            Ok(())
        }
    }
}
