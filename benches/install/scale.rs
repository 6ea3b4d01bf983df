//! Larger installations, and larger clusters.

use serde_json::json;

use crate::contender::{Fitout, INSTALL, Tool, assert_installed};
use crate::load::{File, Load};
use crate::measure::{cost, seconds};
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
    for load in [arguments.tenants * 5, arguments.tenants * 50].map(tenants::load) {
        let figures = medians(arguments.repetitions, || {
            let raw = raw_once(&load);
            let server = Server::direct();
            let fitout = Fitout::new(server.kubeconfig(), &load);
            let [first, again] = [cost(&fitout.project, INSTALL), cost(&fitout.project, INSTALL)];
            assert_installed(&server, &load);
            vec![raw, first.seconds, again.seconds, first.megabytes.max(again.megabytes)]
        });
        let times = (0..3).map(|column| against(figures[column], base.as_ref().map(|base| base[column])));
        table.row([load.name.clone()].into_iter().chain(times).chain([format!("{:.0} MB", figures[3])]));
        base = Some(figures);
    }
    table
}

fn raw_once(load: &Load) -> f64 {
    let server = Server::direct();
    let raw = Raw::prepare(&server, load);
    seconds(|| raw.apply())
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
