//! A temporary folder and a group of processes that cannot outlive this process.
//!
//! Destructors do not run on SIGKILL, but the kernel still closes a dead process's files. So a small
//! shell waits on a pipe that only we can write to; when it closes, the shell kills the group and
//! removes the folder. The group is not ours, so Ctrl-C leaves a sandbox up while a run drains.

use std::fs::{File, Permissions};
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// A dying process can add a file while `rm` runs, hence the second attempt.
const JANITOR: &str = r#"
trap '' HUP INT TERM
PATH=$PATH:/usr/bin:/bin
read -r _
kill -s KILL -- "-$1"
rm -rf -- "$2" || { sleep 1; rm -rf -- "$2"; }
"#;

pub struct Guard {
    folder: PathBuf,
    lifeline: Option<PipeWriter>,
    /// Leads the group, so that its ID is known before any program starts.
    leader: Child,
    janitor: Child,
}

impl Guard {
    /// Makes a folder in `parent` that only this user can enter.
    pub fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
        let (reader, lifeline) = io::pipe()?;
        let leader = shell("read -r _", reader.try_clone()?).spawn()?;
        let janitor = shell(JANITOR, reader).arg(leader.id().to_string()).arg(folder.path()).spawn()?;
        Ok(Self { folder: folder.keep(), lifeline: Some(lifeline), leader, janitor })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn group(&self) -> io::Result<i32> {
        i32::try_from(self.leader.id()).map_err(io::Error::other)
    }

    /// Starts a process in the group, with its output going to the log called `name`.
    pub fn spawn(&self, command: &mut Command, name: &str) -> io::Result<Child> {
        let log = File::create(self.log(name))?;
        command.process_group(self.group()?).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()
    }

    /// The end of a log, for an error message: the folder will be gone by the time that is read.
    pub fn last_words(&self, name: &str) -> String {
        let log = std::fs::read(self.log(name)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let mut lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).rev().take(8).collect();
        lines.reverse();
        lines.iter().map(|line| format!("\n  {line:.300}")).collect()
    }

    fn log(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.log"))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.lifeline = None;
        // Waiting fails only for a process that is already gone.
        let _ = self.janitor.wait();
        let _ = self.leader.wait();
    }
}

fn shell(script: &str, stdin: PipeReader) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "fitout-guard"]).process_group(0);
    command.stdin(stdin).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn dropping_kills_the_group_and_removes_the_folder() {
        let parent = tempfile::Builder::new().prefix("with a space").tempdir().unwrap();
        let guard = Guard::new(parent.path(), "guard-").unwrap();
        let mut child = guard.spawn(Command::new("sleep").arg("600"), "sleep").unwrap();
        assert_eq!(guard.folder().metadata().unwrap().permissions().mode() & 0o777, 0o700);
        drop(guard);
        assert_eq!(child.wait().unwrap().signal(), Some(9));
        assert_eq!(parent.path().read_dir().unwrap().count(), 0);
    }
}
