//! Larger installations, and larger clusters.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::contender::{Fitout, INSTALL, Tool, assert_installed};
use crate::load::{File, Load};
use crate::raw::Raw;
use crate::server::Server;
use crate::table::{Table, against, medians};
use crate::{Arguments, tenants};

pub fn more_objects(arguments: &Arguments) -> Table {
    let mut table = Table::new(
        "Seconds as the load grows, with ratios to the first row:",
        &["Load", "raw, first", "fitout, first", "fitout, again", "fitout's peak memory"],
    );
    let mut base: Option<Vec<f64>> = None;
    for load in [arguments.tenants, arguments.tenants * 10].map(tenants::load) {
        let figures = medians(arguments.repetitions, || {
            let raw = Tool::Raw.install_twice(&Server::direct(), &load)[0];
            let server = Server::direct();
            let fitout = Fitout::new(server.kubeconfig(), &load);
            let [first, again] = [watched_install(&fitout), watched_install(&fitout)];
            assert_installed(&server, &load);
            vec![raw, first.seconds, again.seconds, first.megabytes.max(again.megabytes)]
        });
        let times = (0..3).map(|column| against(figures[column], base.as_ref().map(|base| base[column])));
        table.row([load.name.clone()].into_iter().chain(times).chain([format!("{:.0} MB", figures[3])]));
        base = Some(figures);
    }
    table
}

pub fn unrelated_secrets(arguments: &Arguments) -> Table {
    let load = tenants::load(arguments.tenants);
    let count = arguments.tenants * 200;
    let crowd = secrets(count);
    let times = medians(arguments.repetitions, || {
        let alone = Tool::Fitout.install_twice(&Server::direct(), &load);
        let crowded = Server::direct();
        Raw::prepare(&crowded, &crowd).apply();
        [alone, Tool::Fitout.install_twice(&crowded, &load)].concat()
    });
    let title = format!("Seconds for fitout ({}) beside others' Secrets:", load.name);
    let mut table = Table::new(&title, &["Unrelated Secrets", "First install", "Again"]);
    table.row(["0".into(), against(times[0], None), against(times[1], None)]);
    table.row([count.to_string(), against(times[2], Some(times[0])), against(times[3], Some(times[1]))]);
    table
}

/// A kilobyte each, a thousand to a namespace.
fn secrets(count: usize) -> Load {
    let namespace = |number: usize| format!("others-{number}");
    let secret = |number: usize| {
        let content = json!({"stringData": {"value": "x".repeat(1000)}});
        tenants::object("v1", "Secret", &namespace(number / 1000), &format!("secret-{number}"), content)
    };
    let namespaces = (0..count.div_ceil(1000)).map(|number| tenants::namespace(&namespace(number)));
    Load::new("secrets", File::by_stage(namespaces.chain((0..count).map(secret)).collect()))
}

struct Cost {
    seconds: f64,
    megabytes: f64,
}

/// Linux keeps a process's peak, but only while it lives, so the last few milliseconds go unseen.
fn watched_install(fitout: &Fitout) -> Cost {
    let log = std::fs::File::create(fitout.project.path("log")).unwrap();
    let start = Instant::now();
    let mut child =
        fitout.command(INSTALL).stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let mut peak = None;
    while child.try_wait().unwrap().is_none() {
        peak = peak_kibibytes(child.id()).or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    let seconds = start.elapsed().as_secs_f64();
    assert!(child.wait().unwrap().success(), "fitout failed:\n{}", fitout.project.read("log"));
    Cost { seconds, megabytes: peak.expect("peak memory is read from Linux's /proc") * 1024.0 / 1e6 }
}

fn peak_kibibytes(pid: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}
