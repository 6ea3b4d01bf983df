//! Finds the bad input of every chosen cluster before anything is written to any.
//!
//! What renders depends on the cluster, so each is asked for a plan, which is thrown away. A cluster that does not
//! answer must delay no other, so its inventory is rendered offline in its place. Whatever else goes wrong here is
//! left for that cluster's own turn to find.

use std::collections::HashSet;
use std::pin::pin;

use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::contact::{GRACE, identify};
use super::request::Work;
use super::roster::{Cluster, Roster};
use crate::command::failure::Failure;
use crate::command::flags::Flags;
use crate::command::invocation::Invocation;
use crate::command::{plan, render, saved};
use crate::model::{Event, FleetEvent, InputError, Platform};
use crate::run;

#[derive(PartialEq)]
enum Presence {
    Answers,
    Silent,
}

/// Returns the names of the clusters that did not answer.
pub async fn all(roster: &Roster) -> Result<HashSet<String>, InputError> {
    let mut silent = HashSet::new();
    // One cluster's own run makes the same checks before it writes.
    if !roster.work.writes() || roster.chosen().count() < 2 {
        return Ok(silent);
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
            Ok(Presence::Silent) => drop(silent.insert(cluster.name().to_owned())),
            Ok(Presence::Answers) => {}
        }
        roster.reporter_for(cluster).emit(Event::Fleet(FleetEvent::ClusterChecked));
    }
    Ok(silent)
}

/// It is reported as the whole fleet's, whose mask knows none of this cluster's secrets.
fn masked(error: InputError, invocation: &Invocation) -> InputError {
    let mask = invocation.reporter.mask();
    InputError { message: mask.text(&error.message), help: error.help.map(|help| mask.text(&help)), ..error }
}

async fn one(roster: &Roster, cluster: &Cluster, invocation: &Invocation) -> Result<Presence, InputError> {
    if cluster.flags.sandbox.is_some() {
        return offline(roster, cluster).await.map(|()| Presence::Answers);
    }
    let mut contact = pin!(identify(roster, cluster, invocation));
    let contacted = match timeout(GRACE, &mut contact).await {
        Ok(contacted) => contacted,
        Err(_) if offline(roster, cluster).await.is_ok() => return Ok(Presence::Silent),
        // The fault may only be that there was no cluster to ask.
        Err(_) => contact.await,
    };
    let checked = match (contacted, roster.work) {
        (Ok(_), Work::Install(consent)) => {
            plan::run(invocation, saved::consent(&cluster.flags, consent)).await.map(drop)
        }
        (contacted, _) => contacted.map(drop),
    };
    match checked {
        Ok(()) => Ok(Presence::Answers),
        Err(Failure::BadInput(error)) => Err(error),
        Err(_) => offline(roster, cluster).await.map(|()| Presence::Silent),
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
