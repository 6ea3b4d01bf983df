//! Gives each chosen cluster its turn, and sums up what became of them.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use indexmap::IndexMap;
use tokio::time::{Instant, sleep, timeout};

use super::contact::{GRACE, identify};
use super::needs::{Checkpoint, Denial, Needs};
use super::request::Work;
use super::rollback;
use super::roster::{Cluster, Roster};
use super::slots::{Slot, Slots};
use crate::command::failure::Failure;
use crate::command::invocation::Invocation;
use crate::model::{Attestation, ClusterOutcome, ClusterResult, Ending, Event, FleetEvent, Hold, Summary, Unmet};
use crate::run::{self, Reporter};
use crate::scheduler::{Graph, Scheduler, StepId, numbered};

/// `silent` are the clusters that are known not to answer.
pub async fn take(
    roster: &Arc<Roster>,
    silent: &HashSet<String>,
    perform: impl AsyncFn(&Invocation) -> Result<Summary, Failure>,
) -> Summary {
    let clusters: Vec<&Arc<Cluster>> = roster.chosen().collect();
    let ids: IndexMap<&str, StepId> = numbered(&clusters).map(|(id, cluster)| (cluster.name(), id)).collect();
    let mut edges = Vec::new();
    for (id, cluster) in numbered(&clusters) {
        edges.extend(cluster.needs.iter().filter_map(|need| Some((*ids.get(need.as_str())?, id))));
    }
    let graph = Graph::new(clusters.len(), &edges, &[]);
    let mut scheduler = Scheduler::new(&graph, |_| 1);
    let slots = Slots::new(roster.parallel, roster.max_failures, &roster.stop);
    let turns = &Turns { roster, silent, slots, needs: Arc::new(Needs::new(roster)), perform };

    let mut outcomes = vec![ClusterOutcome::Skipped; clusters.len()];
    let mut counts = Vec::new();
    let mut running = FuturesUnordered::new();
    loop {
        while let Some(id) = scheduler.start() {
            let cluster = clusters[id];
            running.push(async move { (id, turns.take(cluster).await) });
        }
        let Some((id, result)) = running.next().await else { break };
        outcomes[id] = result.outcome;
        counts.extend(result.summary.map(|summary| summary.counts));
        if result.outcome == ClusterOutcome::Done {
            scheduler.succeed(id);
            continue;
        }
        for follower in scheduler.fail(id) {
            let result = follow(clusters[id].name(), result.outcome);
            outcomes[follower] = result.outcome;
            announce(&roster.reporter_for(clusters[follower]), result);
        }
    }
    let result = if roster.stop.is_cancelled() { Ending::Interrupted } else { ending(&outcomes, roster.work) };
    let clusters = ids.keys().map(|name| name.to_string()).zip(outcomes).collect();
    Summary { result, counts: counts.into_iter().sum(), clusters: Some(clusters), ..Summary::default() }
}

/// Ends a run in which no cluster has a turn, because of the one that is `refused`.
pub fn call_off(roster: &Roster, refused: &str) -> Summary {
    let mut clusters = IndexMap::new();
    for cluster in roster.chosen() {
        let outcome = if cluster.name() == refused { ClusterOutcome::Refused } else { ClusterOutcome::Skipped };
        announce(&roster.reporter_for(cluster), ClusterResult::of(outcome));
        clusters.insert(cluster.name().to_owned(), outcome);
    }
    Summary { result: Ending::Refused, clusters: Some(clusters), ..Summary::default() }
}

fn announce(reporter: &Reporter, result: ClusterResult) {
    reporter.emit(Event::Fleet(FleetEvent::ClusterFinished(Box::new(result))));
}

/// What becomes of a cluster that needs, however remotely, one that did not succeed.
fn follow(need: &str, outcome: ClusterOutcome) -> ClusterResult {
    if matches!(outcome, ClusterOutcome::Skipped | ClusterOutcome::Interrupted) {
        return ClusterResult::of(ClusterOutcome::Skipped);
    }
    blocked(Hold { need: need.to_owned(), unmet: Unmet::NotDone { outcome } })
}

fn blocked(hold: Hold) -> ClusterResult {
    ClusterResult { hold: Some(hold), ..ClusterResult::of(ClusterOutcome::Blocked) }
}

/// `Refused` and `BadInput` promise that nothing was written, so they are the fleet's only if that holds for all.
fn ending(outcomes: &[ClusterOutcome], work: Work) -> Ending {
    let any = |wanted: &[ClusterOutcome]| outcomes.iter().any(|outcome| wanted.contains(outcome));
    let may_have_written = work.writes() && any(&[ClusterOutcome::Done, ClusterOutcome::Failed]);
    if any(&[ClusterOutcome::BadInput]) && !may_have_written {
        Ending::BadInput
    } else if any(&[ClusterOutcome::Failed, ClusterOutcome::Unreachable, ClusterOutcome::BadInput]) {
        Ending::Failed
    } else if any(&[ClusterOutcome::Refused, ClusterOutcome::Blocked, ClusterOutcome::Skipped]) {
        if may_have_written { Ending::Failed } else { Ending::Refused }
    } else if any(&[ClusterOutcome::Differs]) {
        Ending::Differs
    } else {
        Ending::Done
    }
}

struct Turns<'a, Perform> {
    roster: &'a Roster,
    silent: &'a HashSet<String>,
    slots: Slots,
    needs: Arc<Needs>,
    perform: Perform,
}

impl<Perform: AsyncFn(&Invocation) -> Result<Summary, Failure>> Turns<'_, Perform> {
    async fn take(&self, cluster: &Arc<Cluster>) -> ClusterResult {
        let reporter = self.roster.reporter_for(cluster);
        let mut slot = None;
        let result = self.attempt_until_admitted(cluster, &reporter, &mut slot).await;
        if result.outcome.is_failure() {
            self.slots.note_failure();
        }
        announce(&reporter, result.clone());
        result
    }

    async fn attempt_until_admitted<'s>(
        &'s self,
        cluster: &Arc<Cluster>,
        reporter: &Reporter,
        slot: &mut Option<Slot<'s>>,
    ) -> ClusterResult {
        let mut held_since = None;
        loop {
            *slot = self.slots.take().await;
            if slot.is_none() {
                return ClusterResult::of(ClusterOutcome::Skipped);
            }
            reporter.emit(Event::Fleet(FleetEvent::ClusterStarted));
            let checkpoint = Arc::new(Checkpoint::new(&self.needs, cluster));
            // Only the clusters that are at work take the memory of a run.
            let attempt = Box::pin(self.attempt(cluster, reporter, &checkpoint, slot)).await;
            let (hold, changing) = match checkpoint.take_denial() {
                None => return attempt.unwrap_or_else(|failure| failed(failure, reporter)),
                Some(Denial::Failed(failure)) => return failed(failure, reporter),
                Some(Denial::Held { hold, changing }) => (hold, changing),
            };
            *slot = None;
            let since = *held_since.get_or_insert_with(Instant::now);
            let waiting = async {
                let mut hold = hold;
                let mut told = None;
                while let Some(pause) = self.needs.pause(cluster, &hold, since.elapsed()) {
                    if told.replace(hold.clone()).as_ref() != Some(&hold) {
                        reporter.emit(Event::Fleet(FleetEvent::ClusterWaiting { hold }));
                    }
                    sleep(pause).await;
                    hold = self.needs.hold(cluster, &changing).await?;
                }
                Some(hold)
            };
            if let Some(Some(hold)) = self.slots.halted.run_until_cancelled(waiting).await {
                return blocked(hold);
            }
        }
    }

    async fn attempt<'s>(
        &'s self,
        cluster: &Cluster,
        reporter: &Reporter,
        checkpoint: &Arc<Checkpoint>,
        slot: &mut Option<Slot<'s>>,
    ) -> Result<ClusterResult, Failure> {
        let started = Instant::now();
        let work = self.roster.work;
        let mut invocation = Invocation::new(cluster.flags.clone(), reporter.clone(), self.roster.stop.clone(), None);
        // A sandbox is gone when its turn is over, so there the needs are only an order.
        let is_real = cluster.flags.sandbox.is_none() && !matches!(work, Work::Render | Work::Sources);
        if is_real && matches!(work, Work::Install(_)) {
            invocation.rollout = Some(cluster.rollout(checkpoint.clone()));
        }
        let mut attestation = None;
        let performing = async {
            if is_real {
                attestation = self.contact(cluster, &invocation, slot).await?;
            }
            if slot.is_none() {
                return Ok(Summary::default());
            }
            match work {
                Work::Rollback { revision: None } if let Some(summary) = rollback::spare(&invocation).await? => {
                    Ok(summary)
                }
                _ => (self.perform)(&invocation).await,
            }
        };
        let mut summary = invocation.supervise(performing).await?;
        if slot.is_none() {
            return Ok(ClusterResult::of(ClusterOutcome::Skipped));
        }
        let mut behind = Vec::new();
        if let (Work::Status { check }, Some(attestation)) = (work, &attestation) {
            behind.extend(run::fleet::behind(&cluster.outline.fingerprints, attestation).into_iter().cloned());
            behind.retain(|name| cluster.outline.selected.contains(name));
            if check && !behind.is_empty() && summary.result == Ending::Done {
                summary.result = Ending::Differs;
            }
        }
        summary.elapsed_ms = started.elapsed().as_millis() as u64;
        summary.command = work.command();
        let outcome = outcome_of(summary.result);
        Ok(ClusterResult { outcome, summary: Some(summary), hold: None, behind })
    }

    /// Leaves the cluster without a slot if the run was stopped while it was set aside.
    async fn contact<'s>(
        &'s self,
        cluster: &Cluster,
        invocation: &Invocation,
        slot: &mut Option<Slot<'s>>,
    ) -> Result<Option<Attestation>, Failure> {
        let grace = if self.silent.contains(cluster.name()) { Duration::ZERO } else { GRACE };
        let mut contact = pin!(identify(self.roster, cluster, invocation));
        if let Ok(contacted) = timeout(grace, &mut contact).await {
            return contacted;
        }
        let attestation = self.slots.set_aside(slot, contact).await?;
        if slot.is_none() {
            *slot = self.slots.take().await;
        }
        Ok(attestation)
    }
}

fn failed(failure: Failure, reporter: &Reporter) -> ClusterResult {
    let outcome = match &failure {
        Failure::NoCluster(_) => ClusterOutcome::Unreachable,
        failure => outcome_of(failure.ending()),
    };
    reporter.emit(failure.into_event());
    ClusterResult::of(outcome)
}

fn outcome_of(ending: Ending) -> ClusterOutcome {
    match ending {
        Ending::Done => ClusterOutcome::Done,
        Ending::Differs => ClusterOutcome::Differs,
        Ending::Failed => ClusterOutcome::Failed,
        Ending::Refused => ClusterOutcome::Refused,
        Ending::BadInput => ClusterOutcome::BadInput,
        Ending::Interrupted => ClusterOutcome::Interrupted,
    }
}

#[cfg(test)]
mod tests {
    use super::ClusterOutcome::*;
    use super::*;

    #[test]
    fn the_fleet_ends_as_refused_or_bad_input_only_if_nothing_was_written() {
        for (outcomes, of_install, of_plan) in [
            (&[][..], Ending::Done, Ending::Done),
            (&[Done, Differs], Ending::Differs, Ending::Differs),
            (&[Blocked], Ending::Refused, Ending::Refused),
            (&[Done, Refused, Blocked], Ending::Failed, Ending::Refused),
            (&[BadInput, Skipped], Ending::BadInput, Ending::BadInput),
            (&[Done, BadInput], Ending::Failed, Ending::BadInput),
            (&[Differs, Unreachable], Ending::Failed, Ending::Failed),
        ] {
            let endings = [Work::Install(Default::default()), Work::Plan].map(|work| ending(outcomes, work));
            assert_eq!(endings, [of_install, of_plan], "{outcomes:?}");
        }
    }
}
