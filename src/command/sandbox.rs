//! `fitout sandbox`: a throwaway control plane that runs until it is interrupted.

use crate::model::Platform;
use crate::run::Reporter;
use crate::sandbox::{Error, Options, Sandbox};

pub async fn start(platform: Platform, reporter: &Reporter) -> Result<Sandbox, Error> {
    let sandbox = Sandbox::start(Options::new(platform), |message| reporter.progress(message)).await?;
    reporter.note(format!(
        "The sandbox is at {}. No container runs in it. Ctrl-C stops it and discards everything in it.",
        sandbox.server()
    ));
    Ok(sandbox)
}
