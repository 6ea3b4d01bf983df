//! Arguments in, exit code out.
//!
//! This is all that belongs to the process and not to a run: the arguments, the threads, the signals and the
//! terminal. Whatever becomes of a command, its last event is a summary, and that decides the exit code.

mod args;
mod call;
mod fleet;
mod shared;
mod signals;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use clap::Parser;

use self::args::{Cli, Subcommands};
use crate::command::{self, Failure, Invocation};
use crate::model::{Ending, Event, RunId, Summary};
use crate::run::Reporter;
use crate::ui::{self, Ui};

/// Room to recurse through the deepest object that the limits allow.
const STACK_BYTES: usize = 16 << 20;

/// Runs the `fitout` program with the process's arguments.
pub fn main() -> ExitCode {
    let ending = match Cli::try_parse() {
        Ok(cli) => perform(&cli.command),
        Err(error) => print_usage(&error),
    };
    ExitCode::from(exit_code(ending))
}

fn exit_code(ending: Ending) -> u8 {
    match ending {
        Ending::Done => 0,
        Ending::Failed | Ending::Refused => 1,
        Ending::BadInput => 2,
        Ending::Differs => 3,
        Ending::Interrupted => 130,
    }
}

/// To clap, `--help` and `--version` are errors too.
fn print_usage(usage: &clap::Error) -> Ending {
    let printed = usage.print();
    if usage.use_stderr() {
        return Ending::BadInput;
    }
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => fail_to_write("the output", &error),
        _ => Ending::Done,
    }
}

fn perform(subcommand: &Subcommands) -> Ending {
    let started = Instant::now();
    let report = subcommand.report();
    let json = subcommand.shared().is_some_and(|shared| shared.json);
    let is_fleet = subcommand.shared().is_some_and(|shared| shared.fleet.is_some());
    let fleet = is_fleet.then(|| subcommand.kind());
    let ui =
        Arc::new(Ui::new(ui::Options { json, keep_timeline: report.is_some(), layout: subcommand.layout(), fleet }));
    let reporter = Reporter::new(ui.clone(), RunId(1));

    let summary = on_runtime(run(subcommand, &ui, &reporter)).unwrap_or_else(|failure| {
        let result = failure.ending();
        reporter.emit(failure.into_event());
        Summary { result, ..Summary::default() }
    });
    let ending = summary.result;
    let elapsed_ms = started.elapsed().as_millis() as u64;
    reporter.emit(Event::Summary(Summary { command: subcommand.kind(), elapsed_ms, ..summary }));
    deliver(&ui, report, ending)
}

fn on_runtime(work: impl Future<Output = Result<Summary, Failure>>) -> Result<Summary, Failure> {
    // This fails only if the pool exists already, in a program that embeds this one.
    let _ = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global();
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime = runtime.map_err(|error| Failure::new(format!("cannot start: {error}")))?;
    let result = runtime.block_on(work);
    // A prompt or a chart may still be blocking a thread.
    runtime.shutdown_background();
    result
}

async fn run(subcommand: &Subcommands, ui: &Arc<Ui>, reporter: &Reporter) -> Result<Summary, Failure> {
    let stop = signals::listen(exit_code(Ending::Interrupted))
        .map_err(|error| Failure::new(format!("cannot listen for signals: {error}")))?;
    let Some(shared) = subcommand.shared() else {
        stop.run_until_cancelled(call::alone(subcommand, ui, reporter)).await.transpose()?;
        return Ok(Summary::default());
    };
    let mut flags = shared.flags();
    call::attach_plan_file(subcommand, &mut flags, reporter)?;
    let plan_file = flags.plan_file.clone();
    let summary = if let Some(request) = fleet::request(subcommand, shared)? {
        fleet::run(subcommand, request, flags, ui, reporter, &stop).await?
    } else {
        let invocation = Invocation::new(flags, reporter.clone(), stop, call::question(ui));
        invocation.supervise(call::dispatch(subcommand, &invocation, ui)).await?
    };
    command::saved::finish(&plan_file, &summary, reporter)?;
    Ok(summary)
}

/// Writes the report, and sees that the output has arrived: a result that nobody got is no success.
fn deliver(ui: &Ui, report: Option<&Path>, mut ending: Ending) -> Ending {
    if let Some(path) = report
        && ending != Ending::BadInput
        && let Err(error) = std::fs::write(path, ui.report())
    {
        ending = fail_to_write(&path.display().to_string(), &error);
    }
    if matches!(ending, Ending::Done | Ending::Differs)
        && let Err(error) = ui.flush()
    {
        ending = fail_to_write("the output", &error);
    }
    ending
}

/// The summary is the last event, so this goes to a terminal view of its own.
fn fail_to_write(what: &str, error: &io::Error) -> Ending {
    let message = format!("cannot write {what}: {error}");
    Ui::new(ui::Options::default()).handle(Event::Error { message, help: None });
    Ending::Failed
}
