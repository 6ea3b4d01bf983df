//! First and later runs of each load.

use crate::Arguments;
use crate::contender::{Fitout, INSTALL, PLAN, Tool};
use crate::load::Load;
use crate::server::Server;
use crate::support::Proxy;
use crate::table::{Table, against, medians};

pub fn compare(arguments: &Arguments, loads: &[Load]) -> Table {
    let tools = &arguments.tools;
    let heading: Vec<_> = ["Load", "Round trip"].into_iter().chain(tools.iter().map(|tool| tool.name())).collect();
    let mut table = Table::new("Seconds for a first install / the same command again, with ratios to raw:", &heading);
    for (load, round_trip) in rows(arguments, loads) {
        // The tools take turns, so that a slow spell of the machine falls on all of them.
        let times = medians(arguments.repetitions, || {
            tools.iter().flat_map(|tool| tool.install_twice(&Server::at(round_trip), load)).collect()
        });
        let results = || tools.iter().zip(times.chunks(2));
        let raw = results().find(|(tool, _)| **tool == Tool::Raw).map(|(_, times)| times);
        let cells = results().map(|(tool, times)| {
            let base = if *tool == Tool::Raw { None } else { raw };
            let run = |run: usize| against(times[run], base.map(|raw| raw[run]));
            format!("{} / {}", run(0), run(1))
        });
        table.row([load.name.clone(), format!("{round_trip} ms")].into_iter().chain(cells));
    }
    table
}

pub fn repeat(arguments: &Arguments, loads: &[Load]) -> Table {
    let mut table = Table::new(
        "Seconds for fitout on an existing installation, with ratios to raw's second run:",
        &["Load", "Round trip", "raw, again", "Unchanged", "Empty plan", "One object changed"],
    );
    for (load, round_trip) in rows(arguments, loads) {
        let times = medians(arguments.repetitions, || {
            let raw = Tool::Raw.install_twice(&Server::at(round_trip), load)[1];
            let server = Server::at(round_trip);
            let [_, unchanged, plan, changed] = lifecycle(&Fitout::new(server.kubeconfig(), load), load, |run| run);
            vec![raw, unchanged, plan, changed]
        });
        let labels = [load.name.clone(), format!("{round_trip} ms"), against(times[0], None)];
        table.row(labels.into_iter().chain(times[1..].iter().map(|time| against(*time, Some(times[0])))));
    }
    table
}

/// Counted apart from the timed runs, since the counting proxy costs time.
pub fn requests(loads: &[Load]) -> Table {
    let mut table = Table::new(
        "fitout's requests, and how many of them are writes:",
        &["Load", "First install", "Unchanged", "Empty plan", "One object changed"],
    );
    for load in loads {
        let server = Server::direct();
        let proxy = Proxy::new(&server.cluster);
        let counts = lifecycle(&Fitout::new(proxy.kubeconfig(), load), load, |_| {
            let cell = format!("{} ({})", proxy.requests().len(), proxy.writes().len());
            proxy.clear();
            cell
        });
        table.row([load.name.clone()].into_iter().chain(counts));
    }
    table
}

/// A first install, an unchanged one, a plan and one changed object. `note` gets each one's seconds as it ends.
fn lifecycle<T>(fitout: &Fitout, load: &Load, note: impl Fn(f64) -> T) -> [T; 4] {
    eprintln!("{}: fitout", load.name);
    let first = note(fitout.seconds(INSTALL));
    let [unchanged, plan] = [INSTALL, PLAN].map(|arguments| note(fitout.seconds(arguments)));
    fitout.write(&load.with_one_change());
    [first, unchanged, plan, note(fitout.seconds(INSTALL))]
}

fn rows<'a>(arguments: &'a Arguments, loads: &'a [Load]) -> impl Iterator<Item = (&'a Load, u64)> {
    loads.iter().flat_map(|load| arguments.round_trips.iter().map(move |round_trip| (load, *round_trip)))
}
