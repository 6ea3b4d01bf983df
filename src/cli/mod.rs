//! Arguments in, exit code out.

mod args;
mod components;
mod init;
mod sandbox;
mod schema;

use std::process::ExitCode;

use clap::Parser;

/// Runs the `fitout` program with the process's arguments.
pub fn main() -> ExitCode {
    match args::Cli::parse().command {
        _ => ExitCode::FAILURE,
    }
}
