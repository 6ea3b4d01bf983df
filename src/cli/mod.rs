//! Arguments in, exit code out.

mod args;
mod call;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use self::args::{Cli, Subcommands};
use crate::command::{Failure, Invocation};
use crate::model::{Ending, Event, Summary};
use crate::run::{Interrupt, Reporter};
use crate::ui::{self, Ui};

/// Room to recurse through the deepest object that the limits allow.
const STACK_BYTES: usize = 16 << 20;

/// Runs the `fitout` program with the process's arguments.
pub fn main() -> ExitCode {
    let (started, command) = (Instant::now(), Cli::parse().command);
    let report = if let Subcommands::Install { report, .. } = &command { report.clone() } else { None };
    let json = command.shared().is_some_and(|shared| shared.json);
    let ui = Arc::new(Ui::new(ui::Options { json, keep_timeline: report.is_some() }));
    let sink = ui.clone();
    let reporter = Reporter::new(Arc::new(move |event| sink.handle(event)));

    // This fails only if the pool exists already, in a program that embeds this one.
    let _ = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global();
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build();
    let result = runtime.map_err(|error| Failure::new(format!("cannot start: {error}"))).and_then(|runtime| {
        let result = runtime.block_on(run(&command, &ui, &reporter));
        // A prompt or a chart may still be blocking a thread.
        runtime.shutdown_background();
        result
    });
    let summary = result.unwrap_or_else(|Failure { message, help, ending, .. }| {
        reporter.emit(Event::Error { message, help });
        ended(ending)
    });
    let mut ending = summary.result;
    reporter.emit(Event::Summary(Summary {
        command: command.kind(),
        elapsed_ms: started.elapsed().as_millis() as u64,
        ..summary
    }));
    if let Some(path) = report.filter(|_| ending != Ending::BadInput)
        && let Err(error) = std::fs::write(&path, ui.report())
    {
        // The summary is the last event, so this goes to a terminal view of its own.
        Ui::new(ui::Options::default())
            .handle(Event::Error { message: format!("cannot write {}: {error}", path.display()), help: None });
        ending = Ending::Failed;
    }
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

fn ended(result: Ending) -> Summary {
    Summary { result, ..Summary::default() }
}

async fn run(command: &Subcommands, ui: &Arc<Ui>, reporter: &Reporter) -> Result<Summary, Failure> {
    let Some(shared) = command.shared() else { return call::alone(command).await.map(|()| ended(Ending::Done)) };
    let invocation = Invocation::new(shared.flags(), reporter.clone(), Interrupt::default(), call::question(ui));
    listen_for_signals(&invocation.interrupt)
        .map_err(|error| Failure::new(format!("cannot listen for signals: {error}")))?;
    let Interrupt { asked, writing } = &invocation.interrupt;
    tokio::select! {
        biased;
        result = call::dispatch(command, &invocation, ui) => match result {
            // A terminal's Ctrl-C also reaches Helm or a credential plugin, whose death is then no fault.
            Err(_) if asked.is_cancelled() => Ok(ended(Ending::Interrupted)),
            result => result,
        },
        _ = async { asked.cancelled().await; writing.lock().await } => Ok(ended(Ending::Interrupted)),
    }
}

/// The first signal lets the run drain; a second ends it as a kill would, which is safe too.
fn listen_for_signals(interrupt: &Interrupt) -> std::io::Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, asked) = (signal(kind)?, interrupt.asked.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if asked.is_cancelled() {
                    std::process::exit(exit_code(Ending::Interrupted).into());
                }
                asked.cancel();
            }
        });
    }
    Ok(())
}
