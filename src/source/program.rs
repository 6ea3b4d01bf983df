//! Runs the programs that render charts and kustomizations, and those that fetch sources.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use super::limits::{MAX_RUN_TIME, MAX_SOURCE_BYTES, too_large, too_slow};
use crate::model::InputError;

pub struct Output {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the command to its end with `input` on its stdin. `None` means that it is not installed.
pub fn run(command: &mut Command, input: &str) -> Result<Option<Output>, InputError> {
    run_within(command, input, MAX_RUN_TIME, MAX_SOURCE_BYTES)
}

fn run_within(command: &mut Command, input: &str, time: Duration, bytes: u64) -> Result<Option<Output>, InputError> {
    let name = command.get_program().display().to_string();
    let failed = |error| InputError::new(format!("cannot run `{name}`: {error}"));
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        spawned => spawned.map_err(failed)?,
    };
    let (stdin, input, deadline) = (child.stdin.take(), input.to_owned(), Instant::now() + time);
    // A program that stops reading has failed, and its own message says why.
    std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
    let pipes = [drain(child.stdout.take(), bytes + 1), drain(child.stderr.take(), bytes + 1)];
    let mut take = |pipe: &Receiver<Vec<u8>>| {
        let excess = match pipe.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(read) if read.len() as u64 <= bytes => return Ok(read),
            Ok(_) => format!("printed more than the limit of {} MiB", bytes >> 20),
            Err(_) => format!("ran for longer than the limit of {} seconds", time.as_secs()),
        };
        // It may have ended by itself meanwhile.
        let _ = child.kill().and_then(|()| child.wait());
        Err(InputError::new(format!("`{name}` {excess}")))
    };
    let (stdout, stderr) = (take(&pipes[0])?, take(&pipes[1])?);
    Ok(Some(Output {
        succeeded: child.wait().map_err(failed)?.success(),
        stdout: String::from_utf8(stdout)
            .map_err(|_| InputError::new(format!("the output of `{name}` is not UTF-8")))?,
        stderr: String::from_utf8_lossy(&stderr).into_owned(),
    }))
}

/// Reads on a thread that nobody waits for, since the program's children may hold the pipe open after it is killed.
fn drain(pipe: Option<impl Read + Send + 'static>, limit: u64) -> Receiver<Vec<u8>> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.map(|pipe| pipe.take(limit).read_to_end(&mut bytes));
        sender.send(bytes)
    });
    receiver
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_never_ends_or_never_stops_printing_is_ended() {
        for (script, time, expected) in [
            ("exec sleep 600", Duration::from_millis(20), "ran for longer"),
            ("while :; do echo text; done", MAX_RUN_TIME, "printed more"),
        ] {
            let error = run_within(Command::new("/bin/sh").args(["-c", script]), "", time, 100).err().unwrap();
            assert!(error.message.contains(expected), "{error}");
        }
    }
}
