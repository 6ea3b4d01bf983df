//! The wait for a Subscription or a MachineConfig, whose readiness is written in other objects. It polls them all.
//!
//! On the way it approves the InstallPlans of a pinned Subscription, which makes it the one wait that writes.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::step::{Running, Stop, gave_up};
use crate::client::Patch;
use crate::kube::olm::{self, Approval};
use crate::kube::readiness::Verdict;
use crate::kube::{conditions, related};
use crate::model::{Facts, Fields, Key, Outcome, Platform, Related, Wait};
use crate::plan::{Action, Await};
use crate::run::survey;

const FIRST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// Neither kind says which generation its controller has seen. So after a change, and for a failure, which may be
/// from before the change or may pass, a verdict counts only once it has stood this long.
const SETTLING: Duration = Duration::from_secs(15);
/// OLM may take this long to hear of a catalog's new contents.
const RESOLVING: Duration = Duration::from_secs(60);
const SETTLING_IN_SANDBOX: Duration = Duration::from_millis(1500);

pub async fn wait(step: Running<'_>, planned: &Await) -> Result<Outcome, Stop> {
    let (session, Wait { api_version, key, patience, .. }) = (&step.run.session, &planned.wait);
    let resource = step.resource(api_version, key).await?;
    let limit = patience
        .map_or(step.timeout(), |patience| Duration::from_millis(patience.delay_ms).saturating_mul(patience.retries));
    let (started, mut interval) = (Instant::now(), FIRST_INTERVAL);
    let (mut failing_since, mut has_moved) = (None, false);
    loop {
        let live = session.client.get(&resource, key).await?.filter(|live| !live.is_terminating());
        let verdict = match &live {
            Some(live) => look(step, planned, live).await?,
            None if session.facts.sandbox => {
                return Err(Stop::Unverified("not found; no operator runs in a sandbox".into()));
            }
            None => Verdict::Waiting("not found".into()),
        };
        let live = live.unwrap_or_default();
        let is_overdue = started.elapsed() >= limit;
        let settling = settling_time(step, &live);
        let reason = match verdict {
            Verdict::Ready if has_moved || is_overdue || started.elapsed() >= settling => return Ok(Outcome::Ready),
            Verdict::Ready if !has_new_spec(step, planned, &live) => return Ok(Outcome::Ready),
            Verdict::Ready => "its controller may not have seen the change yet".into(),
            Verdict::Failed(reason) => {
                if failing_since.get_or_insert_with(Instant::now).elapsed() >= settling || is_overdue {
                    return Err(Stop::failed(reason, advice(key)));
                }
                reason
            }
            Verdict::Waiting(reason) if has_no_stand_in(&session.facts) => {
                return Err(Stop::Unverified(format!("{reason}; no operator runs in a sandbox")));
            }
            Verdict::Waiting(reason) if is_overdue => return Err(Stop::failed(gave_up(limit, &reason), advice(key))),
            Verdict::Waiting(reason) => {
                (failing_since, has_moved) = (None, true);
                reason
            }
        };
        step.waits_for(reason);
        step.pause(interval.min(limit.saturating_sub(started.elapsed()))).await?;
        interval = (interval * 5 / 4).min(LONGEST_INTERVAL);
    }
}

/// Whether it is a sandbox in which nothing plays OLM or the machine config operator.
pub fn has_no_stand_in(facts: &Facts) -> bool {
    facts.sandbox && facts.platform != Platform::OpenShift4
}

fn settling_time(step: Running<'_>, live: &Value) -> Duration {
    if step.run.session.facts.sandbox {
        SETTLING_IN_SANDBOX
    } else if conditions::if_true(live, "ResolutionFailed").is_some() {
        RESOLVING
    } else {
        SETTLING
    }
}

/// Whether this run has changed the spec of an object that existed.
fn has_new_spec(step: Running<'_>, planned: &Await, live: &Value) -> bool {
    let Some((_, write)) = &planned.own else { return false };
    let Action::Write(write) = &step.run.plan.steps[*write].action else { return false };
    write.live.as_ref().is_some_and(|before| before["spec"] != live["spec"])
}

async fn look(step: Running<'_>, planned: &Await, live: &Value) -> Result<Verdict, Stop> {
    let Wait { api_version, key, .. } = &planned.wait;
    let mut others = Vec::new();
    for other in related::of(key, live) {
        others.push((step.resource(api_version, &other).await?, other));
    }
    let found = survey::related::read(&step.run.session, others).await?;
    if let Some(cause) = related::unreadable(key, live, &found) {
        return Err(Stop::Unverified(cause));
    }
    // The annotation on the live object could be anyone's.
    if planned.pin().is_some() && planned.pin() == live.annotation(olm::PIN) {
        approve(step, api_version, live, &found).await?;
    }
    Ok(related::judge(&planned.wait, live, &found))
}

async fn approve(step: Running<'_>, api_version: &str, subscription: &Value, found: &Related) -> Result<(), Stop> {
    let operator = related::operator(subscription, found);
    let (Some(Approval::Give), Some(plan)) = (operator.approval(), operator.plan) else { return Ok(()) };
    let (session, key) = (&step.run.session, Key::of(plan));
    let patch = json!({"metadata": {"resourceVersion": plan.resource_version()}, "spec": {"approved": true}});
    match session.client.patch(&step.resource(api_version, &key).await?, &key, Patch::Merge, &patch, false).await {
        Ok(_) => session.reporter.note(format!("approved {key}, for {}", subscription.text("/status/currentCSV"))),
        // The next look judges it anew.
        Err(error) if error.is_conflict() || error.is_not_found() => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

fn advice(key: &Key) -> String {
    if olm::is_subscription(key) {
        format!(
            "check its package, channel and catalog; see `kubectl -n {} get operatorgroup,installplan,csv,pods`",
            key.namespace
        )
    } else {
        "see `kubectl get machineconfigpools`; machines restart one at a time, which may need a longer --timeout".into()
    }
}
