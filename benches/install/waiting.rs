//! What waiting costs. No controller runs, so a Deployment is ready only when the benchmark says so.

use std::sync::mpsc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::contender::Fitout;
use crate::load::{File, Load};
use crate::server::Server;
use crate::support::{Action, Project, Proxy, Running, eventually};
use crate::table::{Table, medians};
use crate::{Arguments, tenants};

const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
/// Long enough for fitout to have nothing left to do but wait.
const SETTLE: Duration = Duration::from_secs(2);

pub fn latency(arguments: &Arguments) -> Table {
    let milliseconds = medians(arguments.repetitions, || vec![one_latency().as_secs_f64() * 1000.0]);
    let mut table = Table::new("How soon a dependent starts:", &["From", "To", "Time"]);
    let ends = ["Sending a Deployment's ready status".into(), "The dependent's write reaching the server".into()];
    table.row(ends.into_iter().chain([format!("{:.0} ms", milliseconds[0])]));
    table
}

fn one_latency() -> Duration {
    let server = Server::direct();
    let proxy = Proxy::new(&server.cluster);
    let (sender, written) = mpsc::channel();
    proxy.on_request(move |request| {
        if request.is_write() && request.path.starts_with("/api/v1/namespaces/default/configmaps") {
            let _ = sender.send(Instant::now());
        }
        Action::Pass
    });
    let project = Project::through(&proxy);
    project.write(
        "inventory.yaml",
        "components: {first: {source: first.json}, second: {source: second.json, needs: [first]}}",
    );
    project.write("first.json", tenants::deployment("default", "first", &json!({})).to_string());
    project.write("second.json", tenants::object("v1", "ConfigMap", "default", "second", json!({})).to_string());
    let mut run = project.spawn("install");
    let_it_wait(&server, &mut run, 1);
    assert!(written.try_recv().is_err(), "the dependent did not wait");

    let path = format!("{DEPLOYMENTS}/first");
    let status = json!({
        "observedGeneration": server.cluster.get(&path)["metadata"]["generation"],
        "replicas": 1,
        "updatedReplicas": 1,
        "readyReplicas": 1,
        "availableReplicas": 1,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    });
    let ready = Instant::now();
    server.cluster.patch_status(&path, status);
    run.wait().succeeds();
    written.try_recv().unwrap() - ready
}

pub fn connections(arguments: &Arguments) -> Table {
    let count = arguments.tenants * 5;
    let deployments = (0..count).map(|number| tenants::deployment("default", &format!("app-{number}"), &json!({})));
    let load = Load::new("deployments", File::by_stage(deployments.collect()));
    let figures = medians(arguments.repetitions, || {
        let server = Server::direct().relayed(Duration::ZERO);
        let fitout = Fitout::new(server.kubeconfig(), &load);
        let mut run = fitout.project.spawn("install");
        let_it_wait(&server, &mut run, count);
        let relay = server.relay().unwrap();
        vec![relay.open_connections() as f64, relay.most_connections() as f64]
    });
    let mut table = Table::new(
        "fitout's connections, idle ones included:",
        &["Waiting Deployments", "Open while waiting", "Most at once"],
    );
    table.row([count as f64, figures[0], figures[1]].map(|figure| format!("{figure:.0}")));
    table
}

fn let_it_wait(server: &Server, run: &mut Running, deployments: usize) {
    eventually("the Deployments exist", || !run.is_running() || server.cluster.list(DEPLOYMENTS).len() == deployments);
    sleep(SETTLE);
    assert!(run.is_running(), "fitout did not wait: {}", run.output());
}
