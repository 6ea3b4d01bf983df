//! Waits for an object: by watch, with a look of its own now and then that also finds out why.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::remove;
use super::step::{Running, Stop, spell};
use crate::client::{ApiError, Listing, Sighting};
use crate::kube::readiness::{self, Trouble, Verdict};
use crate::kube::workload;
use crate::model::{CORE, Fields, Key, Object, Outcome, Resource, hook_digest};
use crate::plan::{Action, Await};
use crate::policy::data;
use crate::run::Session;

pub async fn wait(step: Running<'_>, planned: &Await) -> Result<Outcome, Stop> {
    let result = until_true(step, planned).await;
    if let Some((object, _)) = &planned.own {
        note_ending(step, object, &result).await?;
    }
    match result? {
        Verdict::Failed(reason) => Err(Stop::failed(reason, advice(&planned.wait.key))),
        _ => Ok(Outcome::Ready),
    }
}

/// Records how a Job or a hook ended, since it may be gone by the next run.
async fn note_ending(step: Running<'_>, object: &Object, result: &Result<Verdict, Stop>) -> Result<(), Stop> {
    let (Ok(verdict), key) = (result, object.key()) else { return Ok(()) };
    let succeeded = *verdict == Verdict::Ready;
    step.amend(&key, |receipt| {
        if let Some(applied) =
            receipt.applied.as_mut().filter(|_| key.is("batch", "Job") && object.manifest["spec"]["suspend"] != true)
        {
            applied.succeeded = Some(succeeded);
        }
        receipt.hooks.extend(object.hook.as_ref().filter(|_| succeeded).map(|hook| (hook.phase, hook_digest(object))));
    });
    if !succeeded && object.hook.as_ref().is_some_and(|hook| hook.delete_on_failure) {
        remove::clean_up(step, object).await?;
    }
    Ok(())
}

fn advice(key: &Key) -> String {
    let namespace = if key.namespace.is_empty() { String::new() } else { format!(" -n {}", key.namespace) };
    let describe = format!("kubectl describe {} {}{namespace}", key.kind.to_lowercase(), key.name);
    match key.is("batch", "Job") {
        true => format!("see `{describe}`; a failed Job runs again once it is deleted"),
        false => format!("see `{describe}`, then run again; --timeout allows more time"),
    }
}

/// Ready, or failed for good.
async fn until_true(step: Running<'_>, planned: &Await) -> Result<Verdict, Stop> {
    let Await { wait, own, .. } = planned;
    let (session, key) = (&step.run.session, &wait.key);
    let resource = step.resource(&wait.api_version, key).await?;
    let written = own.as_ref().and_then(|(_, write)| step.run.replies.lock().remove(write));
    let first = match written {
        Some(reply) => Some(reply),
        None => session.client.get(&resource, key).await?.map(Arc::new),
    };
    let expires = own.as_ref().is_some_and(|(it, _)| it.manifest.number("/spec/ttlSecondsAfterFinished").is_some());
    let judge = |live: Option<&Value>| match live {
        Some(live) => readiness::judge(key, &wait.until, live),
        None if expires => Verdict::Ready,
        None => Verdict::Waiting("not found".into()),
    };
    if let Verdict::Waiting(reason) = judge(first.as_deref()) {
        if session.facts.sandbox && (first.is_none() || readiness::needs_operator(key, &wait.until)) {
            return Err(Stop::Unverified(format!("{reason}; no operator runs in a sandbox")));
        }
        if own.is_some() && awaits_first_pod(session, key, first.as_deref()).await {
            return Ok(Verdict::Ready);
        }
    }
    let (limit, delay) = match wait.patience {
        Some(patience) => {
            let delay = Duration::from_millis(patience.delay_ms);
            (delay.saturating_mul(patience.retries), Some(delay))
        }
        None => (step.timeout(), None),
    };
    let stamped = own.is_some() && first.as_ref().is_some_and(|live| session.installation.has_stamped(live));
    Watcher { step, resource: &resource, key, stamped, limit, delay }.keep(first, judge).await
}

/// Whether it is a claim that is bound only once a pod uses it, which that pod's workload then waits for.
pub async fn awaits_first_pod(session: &Session, key: &Key, live: Option<&Value>) -> bool {
    let Some(class) =
        live.filter(|_| data::is_claim(key)).map(workload::storage_class).filter(|it| !it.name.is_empty())
    else {
        return false;
    };
    let Some(classes) = session.facts.apis.preferred(&class.group, &class.kind) else { return false };
    session
        .client
        .get(classes, &class)
        .await
        .is_ok_and(|class| class.is_some_and(|it| it["volumeBindingMode"] == "WaitForFirstConsumer"))
}

pub struct Watcher<'a> {
    pub step: Running<'a>,
    pub resource: &'a Resource,
    pub key: &'a Key,
    /// It carries our stamp, so the watch on all of ours will see it.
    pub stamped: bool,
    pub limit: Duration,
    /// The longest time between two looks, if the user has said.
    pub delay: Option<Duration>,
}

impl<'a> Watcher<'a> {
    pub fn new(step: Running<'a>, resource: &'a Resource, key: &'a Key) -> Self {
        Self { step, resource, key, stamped: false, limit: step.timeout(), delay: None }
    }

    /// Follows the object from its state `live` until `judge` says ready or failed.
    pub async fn keep(
        &self,
        mut live: Option<Arc<Value>>,
        judge: impl Fn(Option<&Value>) -> Verdict,
    ) -> Result<Verdict, Stop> {
        let (run, started) = (self.step.run, Instant::now());
        let deadline = started + self.limit.min(Duration::from_secs(365 * 24 * 3600));
        let mut follower = Some(run.watches.follow(self.resource, self.key, self.stamped));
        let mut interval = Duration::from_millis(1500);
        let mut look = Box::pin(self.look((started + self.bounded(interval)).min(deadline)).fuse());
        let (mut trouble, mut is_last) = (None::<Trouble>, false);
        loop {
            let explained =
                |reason: &str| trouble.as_ref().map_or(reason.to_owned(), |it| format!("{reason}: {}", it.reason));
            let reason = match judge(live.as_deref()) {
                Verdict::Ready => return Ok(Verdict::Ready),
                Verdict::Failed(reason) => {
                    let trouble = self.diagnose(live.as_deref()).await;
                    return Ok(Verdict::Failed(
                        trouble.map_or(reason.clone(), |it| format!("{reason}: {}", it.reason)),
                    ));
                }
                Verdict::Waiting(reason) => explained(&reason),
            };
            if trouble.as_ref().is_some_and(|trouble| trouble.is_final) {
                return Ok(Verdict::Failed(reason));
            } else if trouble.as_ref().zip(live.as_deref()).is_some_and(|(it, live)| self.awaits_container(it, live)) {
                return Err(Stop::Unverified(format!("{reason}; no container runs in a sandbox to make it")));
            } else if is_last {
                return Err(Stop::failed(format!("gave up after {}: {reason}", spell(self.limit)), advice(self.key)));
            }
            self.step.waits_for(reason);
            tokio::select! {
                () = run.session.interrupt.asked.cancelled() => return Err(Stop::Interrupted),
                Some(sighting) = async { Some(follower.as_mut()?.next().await) } => match sighting {
                    Sighting::Present(seen) if is_newer(&seen, live.as_deref()) => live = Some(seen),
                    // A Job may be deleted the moment that it ends.
                    Sighting::Deleted(last) if live.as_ref().is_some_and(|live| live.uid() == last.uid()) => match judge(Some(&last)) {
                        Verdict::Waiting(_) => live = None,
                        verdict => return Ok(verdict),
                    },
                    Sighting::Forbidden => follower = None,
                    _ => {}
                },
                (began, seen) = &mut look => {
                    is_last = began >= deadline;
                    match seen {
                        Ok((seen, found)) => {
                            live = match seen {
                                Some(seen) if !is_newer(&seen, live.as_deref()) => live,
                                seen => seen.map(Arc::new),
                            };
                            trouble = found;
                        }
                        Err(error) if error.is_fatal() || error.is_forbidden() => return Err(error.into()),
                        Err(_) => {}
                    }
                    interval = if follower.is_some() { (interval * 2).min(Duration::from_secs(10)) } else { Duration::from_millis(500) };
                    look.set(self.look((Instant::now() + self.bounded(interval)).min(deadline)).fuse());
                }
            }
        }
    }

    /// Whether, in a sandbox, the pods lack a Secret or ConfigMap that an operator or a hook's Job would make.
    fn awaits_container(&self, trouble: &Trouble, live: &Value) -> bool {
        let run = self.step.run;
        let is_lacking =
            |key: &Key| trouble.reason.contains(&format!("{} {:?} not found", key.kind.to_lowercase(), key.name));
        let is_ours = |key: &Key| run.record.lock().ledger.objects.contains_key(key);
        run.session.facts.sandbox
            && workload::configuration(self.key, live).iter().any(|key| is_lacking(key) && !is_ours(key))
    }

    fn bounded(&self, interval: Duration) -> Duration {
        self.delay.map_or(interval, |delay| interval.min(delay.max(Duration::from_millis(50))))
    }

    async fn look(&self, at: Instant) -> (Instant, Result<(Option<Value>, Option<Trouble>), ApiError>) {
        sleep_until(at).await;
        let _slot = self.step.run.polls.acquire().await;
        let began = Instant::now();
        match self.step.run.session.client.get(self.resource, self.key).await {
            Ok(live) => {
                let trouble = self.diagnose(live.as_ref()).await;
                (began, Ok((live, trouble)))
            }
            Err(error) => (began, Err(error)),
        }
    }

    /// What ails the object's own pods; or, for what an operator should bring about, that operator's.
    async fn diagnose(&self, live: Option<&Value>) -> Option<Trouble> {
        let (session, plan) = (&self.step.run.session, &self.step.run.plan);
        let this = &plan.steps[self.step.id];
        let Action::Wait(Await { own, .. }) = &this.action else { return None };
        if let Some(live) = live.filter(|_| workload::is_workload(self.key)) {
            return pod_trouble(session, self.key, live).await;
        } else if own.is_some() && crate::kube::known_apis::is_built_in(&self.key.group) {
            return None;
        }
        let operators = plan.steps.iter().filter_map(|step| match &step.action {
            Action::Write(write) if workload::rolls(&write.desired.object.key()) => Some((step, &write.desired.object)),
            _ => None,
        });
        let is_alone = !operators.clone().any(|(step, _)| step.component == this.component);
        for (step, object) in operators.filter(|(step, _)| is_alone || step.component == this.component).take(8) {
            if let Some(trouble) = pod_trouble(session, &object.key(), &object.manifest).await {
                return Some(Trouble {
                    reason: format!("meanwhile {} has {}", step.subject_name(), trouble.reason),
                    is_final: false,
                });
            }
        }
        None
    }
}

/// A watch starts from a cache, which can be behind what we have already read.
fn is_newer(seen: &Value, known: Option<&Value>) -> bool {
    let version = |object: &Value| object.resource_version().parse::<u128>().ok();
    version(seen).zip(known.and_then(version)).is_none_or(|(seen, known)| seen > known)
}

/// The trouble of the newest pod of a workload that has any.
pub async fn pod_trouble(session: &Session, key: &Key, workload: &Value) -> Option<Trouble> {
    if key.is(CORE, "Pod") {
        return readiness::pod_trouble(workload);
    }
    let template = workload::pod_template(key, workload);
    let labels =
        template.at("/metadata/labels").as_object()?.iter().map(|(name, value)| format!("{name}={}", value.text("")));
    let listing = Listing {
        namespace: &key.namespace,
        labels: &labels.collect::<Vec<_>>().join(","),
        cached: true,
        ..Listing::default()
    };
    let troubled = |pod: Value| (!pod.is_terminating() && readiness::pod_trouble(&pod).is_some()).then_some(pod);
    let pods = session.client.brief().list(session.facts.apis.preferred(CORE, "Pod")?, listing, troubled).await.ok()?;
    let pod = pods.iter().max_by_key(|pod| pod.text("/metadata/creationTimestamp"))?;
    let trouble = readiness::pod_trouble(pod)?;
    // The pod of an earlier, broken template is about to be replaced.
    let images = |spec: &Value| {
        ["/spec/initContainers", "/spec/containers"]
            .map(|list| spec.items(list).iter().map(|it| it["image"].clone()).collect::<Vec<_>>())
    };
    Some(Trouble {
        reason: format!("pod {}: {}", pod.text("/metadata/name"), trouble.reason),
        is_final: trouble.is_final && images(pod) == images(template),
    })
}
