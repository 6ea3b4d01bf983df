//! `--fleet`: one command, on many clusters.
//!
//! Each cluster gets an [`Invocation`](super::Invocation) of its own, and the command runs on it just as it would
//! alone. This module decides only whether and when:
//!
//! 1. `roster` reads every inventory that matters, with no cluster and no key.
//! 2. Before a command that writes, `check` tries it on each chosen cluster as a plan, so that bad input for one stops
//!    all. Nothing is kept of that, and so memory follows `parallel`.
//! 3. `turns` gives each cluster its turn, in the order of their needs and as `slots` allows.
//! 4. Just before an install's first write, `needs` reads the clusters that it needs. One that must wait gives up
//!    its slot, and later plans again.
//!
//! All of it is one task, so that a command need not be `Send`.

mod check;
mod contact;
mod needs;
mod request;
mod rollback;
mod roster;
mod slots;
mod turns;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::check::Checked;
pub use self::request::{Request, Work};
use self::roster::Roster;
use super::failure::Failure;
use super::flags::Flags;
use super::invocation::{Invocation, blocking};
use crate::model::{Ending, Event, FleetEvent, Summary};
use crate::run::Reporter;

/// `perform` is the command, as it runs on one cluster.
pub async fn run(
    request: Request,
    flags: Flags,
    reporter: &Reporter,
    stop: &CancellationToken,
    perform: impl AsyncFn(&Invocation) -> Result<Summary, Failure>,
) -> Result<Summary, Failure> {
    let (own_reporter, own_stop) = (reporter.clone(), stop.clone());
    let reading = blocking(move || Roster::read(request, &flags, own_reporter, own_stop));
    let Some(roster) = stop.run_until_cancelled(reading).await else {
        return Ok(Summary { result: Ending::Interrupted, ..Summary::default() });
    };
    let roster = Arc::new(roster?);
    let clusters = roster.chosen().map(|cluster| cluster.name().to_owned()).collect();
    reporter.emit(Event::Fleet(FleetEvent::Fleet { clusters, parallel: roster.parallel }));
    Ok(match check::all(&roster).await? {
        Checked::Passed { silent } => turns::take(&roster, &silent, perform).await,
        Checked::Refused(cluster) => turns::call_off(&roster, &cluster),
    })
}
