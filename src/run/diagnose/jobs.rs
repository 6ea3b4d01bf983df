//! How a Job ended, when its TTL has removed it before anyone looked. Its Events outlive it, by an hour on most
//! clusters. Without them it is not known to have succeeded, and so has not.

use std::sync::Arc;

use futures::future::join_all;

use crate::client::Client;
use crate::kube::conditions::reason_and_message;
use crate::kube::readiness::{self, Verdict};
use crate::model::{Fields, Key, Ledger, Snapshot};
use crate::plan::Goal;

/// The reasons of the Job controller's Event for a Job that has failed.
const FAILURES: [&str; 5] =
    ["BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "MaxFailedIndexesExceeded", "FailedIndexes"];

/// Ready or failed; None if nothing says.
pub async fn job_ending(client: &Client, key: &Key, uid: &str) -> Option<Verdict> {
    let events = client.brief().events_about(key).await.ok()?;
    events.iter().filter(|event| event.text("/involvedObject/uid") == uid).find_map(|event| {
        match event.text("/reason") {
            "Completed" => Some(Verdict::Ready),
            reason if FAILURES.contains(&reason) => Some(Verdict::Failed(reason_and_message(event))),
            _ => None,
        }
    })
}

/// Fills in the ending of each Job that no run saw end. It sends a request only for one that is gone.
pub async fn recall_job_endings(client: &Client, ledger: &mut Ledger, goal: &Goal, snapshot: &Snapshot) {
    let jobs = ledger.objects.iter_mut();
    let jobs = jobs.filter(|(key, receipt)| key.is("batch", "Job") && goal.selected.contains(&receipt.component));
    let recalling = jobs.map(|(key, receipt)| async move {
        let (Some(uid), Some(applied)) = (&receipt.uid, &mut receipt.applied) else { return };
        if applied.succeeded.is_some() || applied.object.hook.is_some() {
            return;
        }
        let expires = applied.object.manifest.number("/spec/ttlSecondsAfterFinished").is_some();
        Arc::make_mut(applied).succeeded = match snapshot.live.get(key).filter(|live| live.uid() == uid) {
            Some(live) => readiness::job_has_succeeded(live),
            None if expires && !snapshot.unreadable.contains_key(key) => {
                job_ending(client, key, uid).await.map(|verdict| verdict == Verdict::Ready)
            }
            None => None,
        };
    });
    join_all(recalling).await;
}
