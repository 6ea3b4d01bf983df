//! Whether a cluster may start, as the clusters that it needs have it now, and for how long that is waited for.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::roster::{Cluster, Roster, Standing};
use crate::command::failure::Failure;
use crate::command::flags::Flags;
use crate::command::invocation::blocking;
use crate::model::{Hold, InputError, Unmet};
use crate::render;
use crate::run::{self, Admission, Changing, Session};
use crate::source::Contents;

/// Its connections stay open for the whole run, so there must be few.
const REQUESTS_AT_ONCE: usize = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A soak is read again this often, so that one that has gone wrong shows before its end.
const SOAK_PAUSE: Duration = Duration::from_secs(30);

/// Keeps the connections to the clusters that are needed, and never what they have said.
pub struct Needs {
    roster: Arc<Roster>,
    sessions: HashMap<String, OnceCell<Result<Session, String>>>,
}

impl Needs {
    pub fn new(roster: &Arc<Roster>) -> Self {
        let needed = roster.chosen().flat_map(|cluster| &cluster.needs);
        Self { roster: roster.clone(), sessions: needed.map(|name| (name.clone(), OnceCell::new())).collect() }
    }

    /// What holds `cluster` back from changing these components. A soak is told of last, and the longest of them.
    pub async fn hold(&self, cluster: &Cluster, changing: &Changing) -> Option<Hold> {
        let readings = cluster.needs.iter().map(async |name| {
            let unmet = self.read(&self.roster.clusters[name], changing).await?;
            Some(Hold { need: name.clone(), unmet })
        });
        let holds: Vec<_> = stream::iter(readings).buffered(self.roster.parallel).collect().await;
        holds.into_iter().flatten().rev().max_by_key(|hold| match hold.unmet {
            Unmet::Soaking { remaining_ms, .. } => remaining_ms,
            _ => u64::MAX,
        })
    }

    async fn read(&self, need: &Cluster, changing: &Changing) -> Option<Unmet> {
        let declared = &need.outline.fingerprints;
        if !changing.all.iter().any(|name| declared.contains_key(name)) {
            return None;
        }
        let unmet = match self.sessions[need.name()].get_or_init(|| self.open(need)).await {
            Ok(session) => {
                run::fleet::unmet(session, declared, changing, need.entry.soak).await.map_err(|error| error.to_string())
            }
            Err(reason) => Err(reason.clone()),
        };
        unmet.unwrap_or_else(|reason| Some(Unmet::Unreadable { reason }))
    }

    async fn open(&self, need: &Cluster) -> Result<Session, String> {
        let flags = Flags { concurrency: need.flags.concurrency.min(REQUESTS_AT_ONCE), ..need.flags.clone() };
        let invocation = self.roster.quiet_invocation(need, flags);
        let opening = run::logged(&invocation.reporter, need.flags.log, invocation.observe(&need.settings));
        opening.await.map_err(|failure| failure.message())
    }

    /// How long to wait before the needs are read again; None to give up.
    pub fn pause(&self, cluster: &Cluster, hold: &Hold, waited: Duration) -> Option<Duration> {
        let need = &self.roster.clusters[&hold.need];
        // A rollout is expected to sit out the soaks of its own clusters, unless the user has set a limit.
        let soak = if need.standing == Standing::Needed { Duration::ZERO } else { need.entry.soak };
        let limit = self.roster.timeout.unwrap_or(cluster.flags.timeout + soak);
        pause(&hold.unmet, need.standing, waited, limit)
    }
}

/// Only what can come right within the limit is waited for.
fn pause(unmet: &Unmet, standing: Standing, waited: Duration, limit: Duration) -> Option<Duration> {
    let left = limit.checked_sub(waited)?;
    let may_come_right = match unmet {
        Unmet::Soaking { remaining_ms, .. } => {
            let remaining = Duration::from_millis(*remaining_ms);
            return (remaining <= left).then_some(remaining.min(SOAK_PAUSE));
        }
        Unmet::NotDone { .. } | Unmet::Unreadable { .. } => false,
        // It has only just been installed, perhaps with `--no-wait`.
        Unmet::Unhealthy { .. } => standing != Standing::Needed,
        // A failure too may be of an earlier attempt, which that shard is about to repeat.
        Unmet::Behind { .. } | Unmet::Unfinished { .. } | Unmet::Failed { .. } | Unmet::Unpruned { .. } => {
            standing == Standing::OtherShard
        }
    };
    may_come_right.then_some((waited / 4).clamp(FIRST_PAUSE, LONGEST_PAUSE).min(left))
}

/// Why an install was not admitted.
pub enum Denial {
    Held { hold: Hold, changing: Changing },
    Failed(Failure),
}

/// Decides one attempt at one cluster's install.
pub struct Checkpoint {
    needs: Arc<Needs>,
    cluster: Arc<Cluster>,
    denial: Mutex<Option<Denial>>,
}

impl Checkpoint {
    pub fn new(needs: &Arc<Needs>, cluster: &Arc<Cluster>) -> Self {
        Self { needs: needs.clone(), cluster: cluster.clone(), denial: Mutex::default() }
    }

    pub fn take_denial(&self) -> Option<Denial> {
        self.denial.lock().take()
    }

    async fn check(&self, changing: Changing) -> Result<(), Denial> {
        self.check_inputs().await.map_err(|error| Denial::Failed(error.into()))?;
        match self.needs.hold(&self.cluster, &changing).await {
            Some(hold) => Err(Denial::Held { hold, changing }),
            None => Ok(()),
        }
    }

    /// A rollout can take hours. What was edited or pulled meanwhile has been tried on no cluster.
    async fn check_inputs(&self) -> Result<(), InputError> {
        let cluster = self.cluster.clone();
        blocking(move || {
            let inventory = cluster.flags.fetched_inventory(&|_| ())?;
            let now = render::outline(&inventory, &cluster.flags.tags, &Contents::default())?.fingerprints;
            let then = &cluster.outline.fingerprints;
            match now.keys().chain(then.keys()).find(|name| now.get(*name) != then.get(*name)) {
                Some(name) => Err(InputError::new(format!("the inputs of {name} have changed since the run began"))
                    .help("run it again, so that the change takes its turn on every cluster")),
                None => Ok(()),
            }
        })
        .await
    }
}

impl Admission for Checkpoint {
    fn admits(&self, changing: Changing) -> LocalBoxFuture<'_, bool> {
        let deciding = async move {
            let denial = self.check(changing).await.err();
            let is_admitted = denial.is_none();
            *self.denial.lock() = denial;
            is_admitted
        };
        deciding.boxed_local()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_come_right_in_time_is_waited_for() {
        let component = || "shop".to_owned();
        let soaking = |seconds: u64| Unmet::Soaking { component: component(), remaining_ms: seconds * 1000 };
        for (unmet, waited, expected) in [
            (Unmet::Behind { component: component(), variable: None }, 8, [None, Some(2), None]),
            (Unmet::Failed { component: component() }, 99, [None, Some(1), None]),
            (Unmet::Unfinished { component: component() }, 101, [None; 3]),
            (Unmet::Unhealthy { component: component(), object: String::new() }, 60, [Some(5), Some(5), None]),
            (Unmet::Unreadable { reason: String::new() }, 0, [None; 3]),
            (soaking(3), 0, [Some(3); 3]),
            (soaking(90), 0, [Some(30); 3]),
            (soaking(90), 20, [None; 3]),
        ] {
            let pauses = [Standing::Chosen, Standing::OtherShard, Standing::Needed].map(|standing| {
                pause(&unmet, standing, Duration::from_secs(waited), Duration::from_secs(100))
                    .map(|pause| pause.as_secs())
            });
            assert_eq!(pauses, expected, "{unmet:?} after {waited}s");
        }
    }
}
