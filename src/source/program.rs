//! Runs the programs that render charts and kustomizations.

use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use crate::model::InputError;

pub struct Output {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the command to its end with `input` on its stdin. `None` means that it is not installed.
pub fn run(command: &mut Command, input: &str) -> Result<Option<Output>, InputError> {
    let name = command.get_program().display().to_string();
    let failed = |error| InputError::new(format!("cannot run `{name}`: {error}"));
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        spawned => spawned.map_err(failed)?,
    };
    let stdin = child.stdin.take();
    let output = std::thread::scope(|scope| {
        // A program that stops reading has failed, and its own message says why.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        child.wait_with_output()
    });
    let output = output.map_err(failed)?;
    Ok(Some(Output {
        succeeded: output.status.success(),
        stdout: String::from_utf8(output.stdout)
            .map_err(|_| InputError::new(format!("the output of `{name}` is not UTF-8")))?,
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }))
}
