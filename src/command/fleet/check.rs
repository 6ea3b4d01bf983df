//! Finds the bad input of every chosen cluster before anything is written to any.
//!
//! What renders depends on the cluster, so each is asked for a plan, which is thrown away. A cluster that does not
//! answer must delay no other, so its inventory is rendered offline in its place. Whatever else goes wrong here is
//! left for that cluster's own turn to find, unless the run follows a saved plan: that must hold as a whole.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::LocalBoxFuture;
use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::contact::{GRACE, identify};
use super::request::Work;
use super::rollback;
use super::roster::{Cluster, Roster};
use crate::command::failure::Failure;
use crate::command::flags::{Consent, Flags};
use crate::command::install::{self, OnFailure};
use crate::command::invocation::Invocation;
use crate::command::plan_file::PlanFile;
use crate::command::{plan, render};
use crate::model::{Event, FleetEvent, InputError, Platform, Severity};
use crate::run::{self, Admission, Changing};

enum Verdict {
    Passed,
    Silent,
    /// Its findings have been reported.
    Refused,
}

pub enum Checked {
    /// With the clusters that did not answer.
    Passed { silent: HashSet<String> },
    /// The saved plan cannot be carried out on this cluster.
    Refused(String),
}

pub async fn all(roster: &Roster) -> Result<Checked, InputError> {
    let mut silent = HashSet::new();
    // One cluster's own run makes the same checks before it writes.
    if !roster.work.writes() || roster.chosen().count() < 2 {
        return Ok(Checked::Passed { silent });
    }
    let checks = roster.chosen().map(async |cluster| {
        let invocation = roster.quiet_invocation(cluster, cluster.flags.clone());
        let checked = run::logged(&invocation.reporter, cluster.flags.log, Box::pin(one(roster, cluster, &invocation)));
        (cluster, checked.await.map_err(|error| masked(error, &invocation)))
    });
    let mut checks = pin!(stream::iter(checks).buffer_unordered(roster.parallel).take_until(roster.stop.cancelled()));
    while let Some((cluster, checked)) = checks.next().await {
        match checked {
            // A terminal's Ctrl-C also reaches Helm or a credential plugin, whose death is then no fault.
            Err(_) if roster.stop.is_cancelled() => break,
            Err(error) => return Err(error.within(format_args!("cluster {}", cluster.name()))),
            Ok(Verdict::Silent) => drop(silent.insert(cluster.name().to_owned())),
            Ok(Verdict::Refused) => return Ok(Checked::Refused(cluster.name().to_owned())),
            Ok(Verdict::Passed) => {}
        }
        roster.reporter_for(cluster).emit(Event::Fleet(FleetEvent::ClusterChecked));
    }
    Ok(Checked::Passed { silent })
}

/// It is reported as the whole fleet's, whose mask knows none of this cluster's secrets.
fn masked(error: InputError, invocation: &Invocation) -> InputError {
    let mask = invocation.reporter.mask();
    InputError { message: mask.text(&error.message), help: error.help.map(|help| mask.text(&help)), ..error }
}

async fn one(roster: &Roster, cluster: &Cluster, invocation: &Invocation) -> Result<Verdict, InputError> {
    if cluster.flags.sandbox.is_some() {
        return offline(roster, cluster).await.map(|()| Verdict::Passed);
    }
    let mut contact = pin!(identify(roster, cluster, invocation));
    let contacted = match timeout(GRACE, &mut contact).await {
        Ok(contacted) => contacted,
        Err(_) if offline(roster, cluster).await.is_ok() => return Ok(Verdict::Silent),
        // The fault may only be that there was no cluster to ask.
        Err(_) => contact.await,
    };
    let checked = match (contacted, roster.work) {
        (Ok(_), Work::Install(consent)) if matches!(cluster.flags.plan_file, PlanFile::Follow(_)) => {
            against_saved_plan(roster, cluster, consent).await
        }
        (Ok(_), Work::Install(consent)) => plan::run(invocation, consent).await.map(|_| Verdict::Passed),
        (Ok(_), Work::Rollback { revision: None }) => rollback::spare(invocation).await.map(|_| Verdict::Passed),
        (contacted, _) => contacted.map(|_| Verdict::Passed),
    };
    match checked {
        Ok(verdict) => Ok(verdict),
        Err(Failure::BadInput(error)) => Err(error),
        Err(_) => offline(roster, cluster).await.map(|()| Verdict::Silent),
    }
}

/// Only an install compares itself with a saved plan, so this is one that is stopped short of its first write.
async fn against_saved_plan(roster: &Roster, cluster: &Cluster, consent: Consent) -> Result<Verdict, Failure> {
    let is_refusal = |event: &Event| matches!(event, Event::Finding(finding) if finding.severity == Severity::Refused);
    let reporter = roster.reporter_for(cluster).only(is_refusal);
    let mut invocation = Invocation::new(cluster.flags.clone(), reporter, roster.stop.clone(), None);
    let barrier = Arc::new(Barrier::default());
    invocation.rollout = Some(cluster.rollout(barrier.clone()));
    match install::run(&invocation, consent, OnFailure::Stop).await {
        Ok(_) if barrier.is_reached.load(Ordering::Relaxed) => Ok(Verdict::Passed),
        Ok(_) => Ok(Verdict::Refused),
        Err(refusal @ Failure::Refused(_)) => {
            invocation.reporter.emit(refusal.into_event());
            Ok(Verdict::Refused)
        }
        Err(Failure::BadInput(error)) => Err(masked(error, &invocation).into()),
        Err(failure) => Err(failure),
    }
}

/// Admits nothing. A run gets this far only if preflight has passed it.
#[derive(Default)]
struct Barrier {
    is_reached: AtomicBool,
}

impl Admission for Barrier {
    fn admits(&self, _: Changing) -> LocalBoxFuture<'_, bool> {
        self.is_reached.store(true, Ordering::Relaxed);
        Box::pin(async { false })
    }
}

/// With no platform named, input is bad only if it is so on all of them.
async fn offline(roster: &Roster, cluster: &Cluster) -> Result<(), InputError> {
    if !matches!(roster.work, Work::Install(_)) {
        return Ok(());
    }
    let platforms = match cluster.flags.sandbox.or(cluster.settings.platform) {
        Some(platform) => vec![platform],
        None => vec![Platform::Kubernetes, Platform::OpenShift4, Platform::OpenShift3],
    };
    let mut first_fault = None;
    for platform in platforms {
        let invocation = roster.quiet_invocation(cluster, Flags { platform: Some(platform), ..cluster.flags.clone() });
        match render::run(&invocation, false).await {
            Err(Failure::BadInput(error)) => drop(first_fault.get_or_insert_with(|| masked(error, &invocation))),
            _ => return Ok(()),
        }
    }
    first_fault.map_or(Ok(()), Err)
}
