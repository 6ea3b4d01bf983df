//! Turns `--fleet` and the flags that go with it into the call of a command on each cluster.

use std::cell::RefCell;
use std::collections::BTreeSet;

use tokio_util::sync::CancellationToken;

use super::args::Subcommands;
use super::call;
use super::shared::Shared;
use crate::command::fleet::{self, Request, Work};
use crate::command::{self, Failure, Flags, Invocation};
use crate::model::{InputError, Summary};
use crate::run::Reporter;
use crate::ui::Ui;

/// None without `--fleet`.
pub fn request(subcommand: &Subcommands, shared: &Shared) -> Result<Option<Request>, InputError> {
    let Some(file) = shared.fleet.clone() else { return Ok(None) };
    if let Some(path) = subcommand.report() {
        call::check_output_path("--report", path)?;
    }
    let work = work(subcommand)?;
    Ok(Some(Request { file, clusters: shared.clusters.clone(), shard: shared.shard, timeout: shared.timeout, work }))
}

fn work(subcommand: &Subcommands) -> Result<Work, InputError> {
    Ok(match subcommand {
        Subcommands::Install { consent, .. } => Work::Install((*consent).into()),
        Subcommands::Plan { .. } => Work::Plan,
        Subcommands::Status { check, .. } => Work::Status { check: *check },
        Subcommands::History { .. } | Subcommands::Outputs { .. } => Work::Record(subcommand.kind()),
        Subcommands::Rollback { revision, removal, .. } if removal.yes => Work::Rollback { revision: *revision },
        Subcommands::Rollback { .. } => {
            return Err(InputError::new("a fleet's rollback does not ask about each cluster")
                .help("choose those that got the change with --clusters, and pass --yes"));
        }
        Subcommands::Render { .. } | Subcommands::Images { .. } => Work::Render,
        Subcommands::Lock { .. } | Subcommands::Vendor { .. } | Subcommands::Outdated { .. } => Work::Sources,
        _ => {
            return Err(InputError::new("this command does not take --fleet")
                .help("run it for one cluster, with its inventories and --context"));
        }
    })
}

pub async fn run(
    subcommand: &Subcommands,
    request: Request,
    flags: Flags,
    ui: &Ui,
    reporter: &Reporter,
    stop: &CancellationToken,
) -> Result<Summary, Failure> {
    // They make one list for all, as a mirror needs it.
    let images = RefCell::new(BTreeSet::new());
    let perform = async |invocation: &Invocation| {
        let Subcommands::Images { .. } = subcommand else { return call::dispatch(subcommand, invocation, ui).await };
        let listed = command::images::run(invocation).await?;
        images.borrow_mut().extend(listed.split_inclusive('\n').map(str::to_owned));
        Ok(Summary::default())
    };
    let summary = fleet::run(request, flags, reporter, stop, perform).await?;
    if let Subcommands::Images { .. } = subcommand {
        ui.print(&String::from_iter(images.into_inner()));
    }
    Ok(summary)
}
