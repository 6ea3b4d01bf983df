//! Turns a subcommand's arguments into the call of its command, and hands the result to the terminal.

use std::path::Path;
use std::sync::Arc;

use clap::CommandFactory;
use futures::FutureExt;

use super::args::{Cli, RollbackScope, Subcommands};
use crate::command::install::OnFailure;
use crate::command::uninstall::Mode;
use crate::command::{self, Failure, Flags, Invocation};
use crate::inventory::Settings;
use crate::model::{Ending, InputError, Place, Summary};
use crate::run::{Question, Reporter};
use crate::ui::{self, Ui};

/// None where there is nobody to ask.
pub fn question(ui: &Arc<Ui>) -> Option<Question> {
    if !ui.can_ask() {
        return None;
    }
    let ui = ui.clone();
    Some(Arc::new(move |text| {
        let ui = ui.clone();
        tokio::task::spawn_blocking(move || ui.confirm(&text)).map(|answer| answer.unwrap_or(false)).boxed()
    }))
}

/// The commands that take no inventory.
pub async fn alone(subcommand: &Subcommands, ui: &Ui, reporter: &Reporter) -> Result<(), Failure> {
    match subcommand {
        Subcommands::Schema { of } => ui.print(&command::schema::schema((*of).into())),
        Subcommands::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "fitout", &mut script);
            ui.print(&String::from_utf8_lossy(&script));
        }
        Subcommands::Sandbox { platform } => {
            let sandbox = command::sandbox::start(*platform, reporter).await?;
            ui.print(&sandbox.kubeconfig().to_string_lossy());
            // Without its kubeconfig it is of no use to anyone.
            if ui.flush().is_ok() {
                return Err(sandbox.failure().await.into());
            }
        }
        _ => {}
    }
    Ok(())
}

/// Has `flags` write or follow a saved plan, if the subcommand names one.
pub fn attach_plan_file(subcommand: &Subcommands, flags: &mut Flags, reporter: &Reporter) -> Result<(), Failure> {
    match subcommand {
        Subcommands::Plan { out: Some(path), consent, .. } => {
            check_output_path("--out", path)?;
            command::saved::begin(path, flags, (*consent).into(), reporter);
            Ok(())
        }
        Subcommands::Install { plan: Some(path), consent, .. } => {
            command::saved::open(path, flags, (*consent).into(), reporter)
        }
        _ => Ok(()),
    }
}

pub async fn dispatch(subcommand: &Subcommands, invocation: &Invocation, ui: &Ui) -> Result<Summary, Failure> {
    let flags = &invocation.flags;
    let print_result = |text: &str| match &flags.inventory.member {
        Some(member) => ui.print_for(&member.name, text),
        None => ui.print(text),
    };
    let output = match subcommand {
        Subcommands::Install { consent, rollback_on_failure, report, .. } => {
            if let Some(path) = report {
                check_output_path("--report", path)?;
            }
            let on_failure = match rollback_on_failure {
                None => OnFailure::Stop,
                Some(RollbackScope::All) => OnFailure::RollBack,
                Some(RollbackScope::Failed) => OnFailure::RollBackFailed,
            };
            return command::install::run(invocation, (*consent).into(), on_failure).await;
        }
        Subcommands::Plan { consent, check, .. } => {
            return Ok(checked(command::plan::run(invocation, (*consent).into()).await?, *check));
        }
        Subcommands::Status { check, .. } => return Ok(checked(command::status::run(invocation).await?, *check)),
        Subcommands::Uninstall { components, run_hooks, orphan, removal, .. } => {
            let mode = match (orphan, run_hooks) {
                (true, _) => Mode::Orphan,
                (false, true) => Mode::DeleteWithHooks,
                (false, false) => Mode::Delete,
            };
            return command::uninstall::run(invocation, components, (*removal).into(), mode).await;
        }
        Subcommands::History { revision, .. } => return command::history::run(invocation, *revision).await,
        Subcommands::Rollback { revision, removal, .. } => {
            return command::rollback::run(invocation, *revision, (*removal).into()).await;
        }
        Subcommands::Render { show_secrets, .. } => command::render::run(invocation, *show_secrets).await?,
        Subcommands::Outputs { output, show_secrets, .. } => {
            let (text, outputs) = command::outputs::run(invocation, output.as_deref(), *show_secrets).await?;
            print_result(&text);
            return Ok(Summary { outputs, ..Summary::default() });
        }
        Subcommands::Images { .. } => command::images::run(invocation).await?,
        Subcommands::Graph { format, .. } => command::graph::run(invocation, (*format).into()).await?,
        Subcommands::Components { component, shared } => {
            let listing = command::components::run(&flags.inventory, component.as_deref())?;
            if shared.json {
                ui.print_events(&ui::components::as_json(&listing));
                return Ok(Summary::default());
            }
            ui::components::as_text(&listing)
        }
        Subcommands::Lock { update, shared } => {
            let locked = command::sources::lock(invocation, update.clone()).await?;
            print(ui, shared.json, &ui::sources::locked(&locked, shared.json));
            return Ok(Summary::default());
        }
        Subcommands::Outdated { check, shared } => {
            let rows = command::sources::outdated(invocation).await?;
            print(ui, shared.json, &ui::sources::outdated(&rows, shared.json));
            let result = if rows.iter().any(|row| row.is_behind()) { Ending::Differs } else { Ending::Done };
            return Ok(checked(Summary { result, ..Summary::default() }, *check));
        }
        Subcommands::Vendor { shared } => {
            let vendored = command::sources::vendor(invocation).await?;
            print(ui, shared.json, &ui::sources::vendored(&vendored, shared.json));
            return Ok(Summary::default());
        }
        Subcommands::Init { from_cluster: true, .. } => command::import::cluster::run(invocation).await?,
        Subcommands::Init { from: Some(from), .. } if command::import::helmfile::is_helmfile(from) => {
            command::import::helmfile::run(from, &flags.inventory, &flags.over(&Settings::default())?)?
        }
        Subcommands::Init { from, .. } => {
            command::init::init(from.as_deref(), &flags.inventory, &flags.over(&Settings::default())?)?
        }
        Subcommands::Schema { .. } | Subcommands::Completions { .. } | Subcommands::Sandbox { .. } => String::new(),
    };
    print_result(&output);
    Ok(Summary::default())
}

fn print(ui: &Ui, is_json: bool, text: &str) {
    if is_json { ui.print_events(text) } else { ui.print(text) }
}

/// Without `--check`, a difference is only news.
fn checked(summary: Summary, check: bool) -> Summary {
    let result = if summary.result == Ending::Differs && !check { Ending::Done } else { summary.result };
    Summary { result, ..summary }
}

/// The file is written after the run, which is too late to learn that it cannot be.
pub fn check_output_path(flag: &str, path: &Path) -> Result<(), InputError> {
    let lacks_folder = path.parent().is_some_and(|folder| folder != "" && !folder.is_dir());
    if path.is_dir() || lacks_folder {
        let error = InputError::new(format!("cannot write the file {}", path.display()));
        return Err(error.help("name a file in a folder that exists").at(Place::file(flag)));
    }
    Ok(())
}
