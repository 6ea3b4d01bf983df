//! `fitout sandbox`.

use tokio::signal::unix::{SignalKind, signal};

use crate::model::{Event, Platform};
use crate::sandbox::{Error, Options, Sandbox};
use crate::ui::{self, Ui};

/// Runs a sandbox until SIGINT or SIGTERM. Stdout gets the kubeconfig's path and nothing else.
pub async fn serve(platform: Platform) -> Result<(), Error> {
    let listen = |kind| signal(kind).map_err(Error::cannot("listen for signals"));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    tokio::select! {
        failure = run(platform) => failure,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

/// Returns only with an error.
async fn run(platform: Platform) -> Result<(), Error> {
    let ui = Ui::new(ui::Options::default());
    let progress = |message: &str| ui.handle(Event::Progress { message: message.into() });
    let sandbox = Sandbox::start(Options::new(platform), progress).await?;
    let message = format!(
        "The sandbox is at {}. No container runs in it. Ctrl-C stops it and discards everything in it.",
        sandbox.server()
    );
    ui.handle(Event::Note { message });
    // Clears the progress line, which would otherwise spin for as long as the sandbox runs.
    drop(ui);
    ui::print(&sandbox.kubeconfig().to_string_lossy());
    Err(sandbox.failure().await)
}
