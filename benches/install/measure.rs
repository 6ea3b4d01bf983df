//! Runs a program, and takes its time and memory.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::Project;

pub fn project(kubeconfig: &Path) -> Project {
    Project::new().env("KUBECONFIG", kubeconfig)
}

/// Runs a program in the project's folder.
pub fn command(project: &Project, program: &Path, arguments: &str) -> Command {
    let mut command = project.command(program);
    command.args(arguments.split(' '));
    command
}

pub fn fitout(project: &Project, arguments: &str) -> Command {
    // Another build can be measured by the same benchmark, to compare two commits.
    let program = std::env::var_os("FITOUT_BENCH_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_fitout").into());
    command(project, Path::new(&program), arguments)
}

pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{:?} failed:\n{stdout}{stderr}", command.get_program());
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

/// Of one run of fitout, whose output is then in the project's file `log`. Linux keeps a process's peak, but only while
/// it lives, so the last few milliseconds go unseen.
pub fn cost(project: &Project, arguments: &str) -> Cost {
    let log = std::fs::File::create(project.path("log")).unwrap();
    let start = Instant::now();
    let mut child =
        fitout(project, arguments).stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let mut peak = None;
    while child.try_wait().unwrap().is_none() {
        peak = peak_kibibytes(child.id()).or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    let seconds = start.elapsed().as_secs_f64();
    assert!(child.wait().unwrap().success(), "fitout failed:\n{}", project.read("log"));
    Cost { seconds, megabytes: peak.expect("peak memory is read from Linux's /proc") * 1024.0 / 1e6 }
}

fn peak_kibibytes(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}
