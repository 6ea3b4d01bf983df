//! Reads from a cluster whether those that need it may follow: its attestation, and then its workloads.
//!
//! It reads no Secret and writes nothing. Whatever it cannot read of a workload holds the others back.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;

use crate::client::{ApiError, Listing, rediscover};
use crate::kube::readiness::{self, Verdict};
use crate::kube::{conditions, related, workload};
use crate::model::{
    Attestation, Attested, CORE, Fields, Fingerprint, Fingerprints, Key, Object, Resource, RevisionState, Unmet, Until,
    Wait, Watched,
};
use crate::run::diagnose::Diagnoser;
use crate::run::rollout::Changing;
use crate::run::session::Session;
use crate::run::survey;

const MOST_AT_ONCE: usize = 8;

/// Of the `declared` components, those that the cluster has not installed as they now are.
pub fn behind<'a>(declared: &'a Fingerprints, attestation: &Attestation) -> Vec<&'a String> {
    declared
        .iter()
        .filter(|(name, inputs)| installed(name, inputs, attestation).is_err())
        .map(|(name, _)| name)
        .collect()
}

/// What keeps another cluster from changing these components; None if nothing does. `declared` is what the fleet
/// declares for the cluster of `session`, and a component that is not among them is no concern of that cluster's.
pub async fn unmet(
    session: &Session,
    declared: &Fingerprints,
    changing: &Changing,
    soak: Duration,
) -> Result<Option<Unmet>, ApiError> {
    let attestation = session.store().attestation().await?.unwrap_or_default();
    let mut components = Vec::new();
    for (name, inputs) in declared.iter().filter(|(name, _)| changing.all.contains(*name)) {
        match installed(name, inputs, &attestation) {
            Ok(attested) if attested.has_leftovers && changing.pruned.contains(name) => {
                return Ok(Some(Unmet::Unpruned { component: name.clone() }));
            }
            Ok(attested) => components.push((name, attested)),
            Err(unmet) => return Ok(Some(unmet)),
        }
    }
    let reader = Reader { session, diagnoser: Diagnoser::default(), soak };
    let mut latest: Option<(Timestamp, &String)> = None;
    for (name, attested) in &components {
        latest = latest.max(Some((attested.since, name)));
        let readings = attested.watched.iter().map(async |watched| (watched, reader.health(watched).await));
        let mut readings = stream::iter(readings).buffered(MOST_AT_ONCE);
        while let Some((watched, health)) = readings.next().await {
            let Health::Well { changed } = health? else {
                return Ok(Some(Unmet::Unhealthy { component: name.to_string(), object: watched.key().to_string() }));
            };
            latest = latest.max(changed.map(|time| (time, *name)));
        }
    }
    Ok(latest.and_then(|(since, component)| soaking(component, since, soak, Timestamp::now())))
}

pub(super) fn installed<'a>(
    name: &str,
    inputs: &Fingerprint,
    attestation: &'a Attestation,
) -> Result<&'a Attested, Unmet> {
    let component = name.to_owned();
    let Some(attested) = attestation.components.get(name).filter(|attested| attested.inputs.digest == inputs.digest)
    else {
        return Err(Unmet::Behind { component, variable: None });
    };
    if let Some(variable) = inputs.differing_variable(&attested.inputs) {
        return Err(Unmet::Behind { component, variable: Some(variable.to_owned()) });
    }
    match attested.state {
        RevisionState::Succeeded => Ok(attested),
        RevisionState::Failed => Err(Unmet::Failed { component }),
        RevisionState::Pending | RevisionState::Interrupted => Err(Unmet::Unfinished { component }),
    }
}

pub(super) fn soaking(component: &str, since: Timestamp, soak: Duration, now: Timestamp) -> Option<Unmet> {
    // Another machine's clock may be ahead of ours.
    let elapsed = Duration::try_from(now.duration_since(since)).unwrap_or_default();
    let remaining_ms = soak.saturating_sub(elapsed).as_millis() as u64;
    (remaining_ms > 0).then(|| Unmet::Soaking { component: component.to_owned(), remaining_ms })
}

/// When an object last became ready, or a container of it started again.
pub(super) fn last_change(live: &Value) -> Option<Timestamp> {
    let conditions = ["Ready", "Available"].into_iter().filter_map(|name| conditions::find(live, name));
    let containers = live.items("/status/containerStatuses").iter().chain(live.items("/status/initContainerStatuses"));
    let restarted = containers.filter(|container| container.number("/restartCount").is_some_and(|count| count > 0));
    let restarts = restarted.flat_map(|container| {
        [container.text("/state/running/startedAt"), container.text("/lastState/terminated/finishedAt")]
    });
    let times = conditions.map(|condition| condition.text("/lastTransitionTime")).chain(restarts);
    times.filter_map(|time| time.parse().ok()).max()
}

enum Health {
    Well { changed: Option<Timestamp> },
    Unwell,
}

struct Reader<'a> {
    session: &'a Session,
    diagnoser: Diagnoser,
    soak: Duration,
}

impl Reader<'_> {
    async fn health(&self, watched: &Watched) -> Result<Health, ApiError> {
        const NO_NEWS: Health = Health::Well { changed: None };
        let key = watched.key();
        let live = match self.get(watched.api_version(), &key).await {
            Ok(Some(live)) => live,
            // It has run to its end, and has been cleared away.
            Ok(None) if workload::runs_once(&key) => return Ok(NO_NEWS),
            Ok(None) => return Ok(Health::Unwell),
            Err(error) if error.is_forbidden() && !workload::is_workload(&key) => {
                tracing::debug!("{key} is not judged: {error}");
                return Ok(NO_NEWS);
            }
            Err(error) => return Err(error),
        };
        let until = readiness::goal(&Object::new(live.clone())).unwrap_or(Until::Ready);
        let api_version = watched.api_version().to_owned();
        let wait = Wait { api_version, key: key.clone(), until: until.clone(), fail_when: None, patience: None };
        let mut verdict = readiness::judge_wait(&wait, &live);
        // Such as an operator, whose state is its ClusterServiceVersion's.
        if related::applies(&wait) {
            let served = |key: Key| Some((self.session.facts.apis.preferred(&key.group, &key.kind)?.clone(), key));
            let others = related::of(&key, &live).into_iter().filter_map(served).collect();
            let found = survey::related::read(self.session, others).await?;
            if related::unreadable(&key, &live, &found).is_none() {
                verdict = related::judge(&wait, &live, &found);
            }
        }
        let is_well = match verdict {
            Verdict::Ready => true,
            Verdict::Waiting(_) if until == Until::Ready => {
                !self.diagnoser.excused_nodes(self.session, &key, &live).await.is_empty()
            }
            _ => false,
        };
        if !is_well {
            return Ok(Health::Unwell);
        }
        if self.soak.is_zero() {
            return Ok(NO_NEWS);
        }
        Ok(Health::Well { changed: last_change(&live).max(self.last_change_of_pods(&key, &live).await?) })
    }

    async fn get(&self, api_version: &str, key: &Key) -> Result<Option<Value>, ApiError> {
        let client = &self.session.client;
        let mut resource = self.session.facts.apis.nearest(api_version, &key.kind).cloned();
        // Its CRD may have come since the cluster was first reached.
        if resource.is_none() {
            resource = rediscover(client, api_version).await?.into_iter().find(|resource| resource.kind == key.kind);
        }
        match resource {
            Some(resource) => client.get(&resource, key).await,
            None => Ok(None),
        }
    }

    async fn last_change_of_pods(&self, key: &Key, live: &Value) -> Result<Option<Timestamp>, ApiError> {
        if !workload::is_workload(key) || workload::runs_once(key) {
            return Ok(None);
        }
        let selector = live.at("/spec/selector");
        // The older kinds have a plain map of labels.
        let is_plain = key.group == CORE || key.kind == "DeploymentConfig";
        let labels = if is_plain { selector } else { &selector["matchLabels"] }.as_object().into_iter().flatten();
        let labels: Vec<_> = labels.filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?))).collect();
        let listing = Listing { namespace: &key.namespace, labels: &labels.join(","), ..Listing::default() };
        let mut latest = None;
        let note = |pod: Value| {
            let is_own = is_plain || workload::selects(selector, pod.at("/metadata/labels"));
            if is_own && pod.text("/status/phase") == "Running" && !pod.is_terminating() {
                latest = latest.max(last_change(&pod));
            }
            None
        };
        self.session.client.list(&Resource::new("v1", "Pod", "pods", true), listing, note).await?;
        Ok(latest)
    }
}
