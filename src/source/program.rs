//! Runs the programs that render charts and kustomizations, and those that fetch sources.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use super::limits::{MAX_SOURCE_BYTES, too_large, too_slow};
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

/// Runs a program that downloads into `folder`, and ends it if it takes too long or writes too much there.
pub fn download(command: &mut Command, folder: &Path, timeout: Duration) -> Result<Option<Output>, InputError> {
    let name = command.get_program().display().to_string();
    let failed = |error| InputError::new(format!("cannot run `{name}`: {error}"));
    // Not pipes, which the program's own children would hold open after it is killed.
    let (mut stdout, mut stderr) = (tempfile::tempfile().map_err(failed)?, tempfile::tempfile().map_err(failed)?);
    command
        .stdin(Stdio::null())
        .stdout(stdout.try_clone().map_err(failed)?)
        .stderr(stderr.try_clone().map_err(failed)?);
    let mut child = match command.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        spawned => spawned.map_err(failed)?,
    };
    let (started, mut pause) = (Instant::now(), Duration::from_millis(1));
    let status = loop {
        let status = child.try_wait().map_err(failed)?;
        let excess = match status {
            _ if size_of_folder(folder) > MAX_SOURCE_BYTES => too_large(),
            Some(status) => break status,
            None if started.elapsed() > timeout => too_slow(timeout),
            None => {
                std::thread::sleep(pause);
                pause = (pause * 2).min(Duration::from_millis(40));
                continue;
            }
        };
        // It may have ended by itself meanwhile.
        let _ = child.kill().and_then(|()| child.wait());
        return Err(excess);
    };
    let text = |file: &mut File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(failed)?;
        Ok::<_, InputError>(String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok(Some(Output { succeeded: status.success(), stdout: text(&mut stdout)?, stderr: text(&mut stderr)? }))
}

fn size_of_folder(folder: &Path) -> u64 {
    let entries = WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.path().symlink_metadata().ok()).map(|metadata| metadata.len()).sum()
}
