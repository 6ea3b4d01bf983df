//! Loads in which each item could be compared with each other. Ten times the load should cost about ten times as much.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fitout::Platform;
use fitout::sandbox::Options;
use serde_json::{Map, Value, json};

use crate::Arguments;
use crate::load::{File, Load};
use crate::measure::{cost, project};
use crate::raw::Raw;
use crate::server::{FAR, Server};
use crate::support::{Project, Proxy};
use crate::table::{Table, against, medians};
use crate::tenants::{deployment, list, namespace, object};

const INSTALL: &str = "install --no-wait";

struct Case {
    load: &'static str,
    size: usize,
    unit: &'static str,
    measure: fn(usize) -> f64,
}

const CASES: [Case; 11] = [
    Case { load: "`render` of N TLS Secrets", size: 200, unit: "Seconds", measure: render_secrets },
    Case { load: "`plan` of N TLS Secrets and N changed ConfigMaps", size: 30, unit: "Seconds", measure: plan_secrets },
    Case { load: "N keys in a `merge_config`, unchanged", size: 500, unit: "Seconds", measure: merged_keys },
    Case { load: "N Deployments with a NetworkPolicy each", size: 200, unit: "MB", measure: policies },
    Case { load: "`uninstall` of N Namespaces and N CRDs", size: 5, unit: "Requests", measure: containers },
    Case { load: "N patches at a 50 ms round trip", size: 100, unit: "Seconds", measure: patches },
    Case { load: "N `wait` tasks", size: 110, unit: "Connections", measure: waits },
    Case { load: "N components in a chain of `needs`, unchanged", size: 100, unit: "Seconds", measure: components },
    Case { load: "`uninstall` of N ConfigMaps", size: 300, unit: "Seconds", measure: deletions },
    Case {
        load: "`plan` of N chained components, each with a policy and a pod",
        size: 50,
        unit: "Seconds",
        measure: chained_policies,
    },
    Case { load: "`plan --prune` of N Namespaces with a ConfigMap each", size: 200, unit: "MB", measure: wide_prune },
];

pub fn measure(arguments: &Arguments) -> Table {
    let mut table = Table::new("The cost of ten times the load:", &["Load", "N", "In", "At N", "At 10 N"]);
    for Case { load, size, unit, measure } in CASES {
        let figures = medians(arguments.repetitions, || vec![measure(size), measure(size * 10)]);
        let [small, large] = [against(figures[0], None), against(figures[1], Some(figures[0]))];
        table.row([load.into(), size.to_string(), unit.into(), small, large]);
    }
    table
}

fn declare(project: &Project, objects: impl Iterator<Item = Value>) {
    project.write("inventory.yaml", "components: {load: {source: load.json}}");
    project.write("load.json", list(objects.collect()));
}

fn declare_tasks(project: &Project, tasks: impl Iterator<Item = Value>) {
    let tasks: Map<_, _> = tasks.enumerate().map(|(number, task)| (format!("task-{number}"), task)).collect();
    project.write("inventory.yaml", "components: {load: {source: load}}");
    project.write("load/component.yaml", json!({"tasks": tasks}).to_string());
}

fn config_map(number: usize, value: &str) -> Value {
    object("v1", "ConfigMap", "default", &format!("item-{number}"), json!({"data": {"value": value}}))
}

/// As long as a certificate and its key, and the same each time.
fn tls_secret(number: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut pem = |label: &str| {
        let lines: Vec<String> = (0..26).map(|_| (0..64).map(|_| random.alphanumeric()).collect()).collect();
        BASE64_STANDARD.encode(format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n")))
    };
    let data = json!({"tls.crt": pem("CERTIFICATE"), "tls.key": pem("PRIVATE KEY")});
    object("v1", "Secret", "default", &format!("item-{number}"), json!({"type": "kubernetes.io/tls", "data": data}))
}

fn render_secrets(size: usize) -> f64 {
    let project = Project::new();
    declare(&project, (0..size).map(tls_secret));
    cost(&project, "render --platform kubernetes").seconds
}

fn plan_secrets(size: usize) -> f64 {
    let server = Server::direct();
    let project = project(server.kubeconfig());
    let objects = |value| (0..size).flat_map(move |number| [tls_secret(number), config_map(number, value)]);
    declare(&project, objects("before"));
    cost(&project, INSTALL);
    declare(&project, objects("after"));
    cost(&project, "plan").seconds
}

fn merged_keys(size: usize) -> f64 {
    let server = Server::direct();
    let project = project(server.kubeconfig());
    let values: Map<_, _> = (0..size).map(|number| (format!("key-{number}"), json!(number))).collect();
    let merge = json!({"configmap": "shared", "namespace": "default", "key": "config.yaml", "values": values});
    declare_tasks(&project, [json!({"merge_config": merge})].into_iter());
    cost(&project, INSTALL);
    cost(&project, INSTALL).seconds
}

fn guarded_app(number: usize) -> [Value; 2] {
    let name = format!("app-{number}");
    let policy = json!({"spec": {"podSelector": {"matchLabels": {"app": name}}}});
    [
        deployment("default", &name, &json!({})),
        object("networking.k8s.io/v1", "NetworkPolicy", "default", &name, policy),
    ]
}

fn policies(size: usize) -> f64 {
    let server = Server::direct();
    let project = project(server.kubeconfig());
    declare(&project, (0..size).flat_map(guarded_app));
    cost(&project, INSTALL).megabytes
}

/// Only a controller can finish the deletion of a Namespace.
fn containers(size: usize) -> f64 {
    let server = Server::with(Options::new(Platform::Kubernetes).unmarked());
    let proxy = Proxy::new(&server.cluster);
    let project = project(proxy.kubeconfig());
    let pair = |number: usize| {
        let group = format!("group-{number}.example.com");
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
        let names = json!({"kind": "Widget", "plural": "widgets"});
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("widgets.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
        });
        [namespace(&format!("space-{number}")), crd]
    };
    declare(&project, (0..size).flat_map(pair));
    cost(&project, "install");
    proxy.clear();
    cost(&project, "uninstall --yes");
    proxy.requests().len() as f64
}

fn create_config_maps(server: &Server, size: usize, value: &str) {
    let objects = (0..size).map(|number| config_map(number, value));
    Raw::prepare(server, &Load::new("theirs", File::by_stage(objects.collect()))).apply();
}

fn patches(size: usize) -> f64 {
    let server = Server::direct().relayed(FAR);
    create_config_maps(&server, size, "theirs");
    let project = project(server.kubeconfig());
    declare_tasks(&project, [json!({"patch": "patches.json"})].into_iter());
    project.write("load/patches.json", list((0..size).map(|number| config_map(number, "ours")).collect()));
    cost(&project, INSTALL).seconds
}

/// Counted while they all wait.
fn waits(size: usize) -> f64 {
    let server = Server::direct().relayed(Duration::ZERO);
    let project = project(server.kubeconfig());
    let wait = |number: usize| {
        let name = format!("item-{number}");
        json!({"wait": {"object": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": name}}})
    };
    declare_tasks(&project, (0..size).map(wait));
    let mut run = project.spawn("install");
    std::thread::sleep(Duration::from_secs(3));
    assert!(run.is_running(), "fitout did not wait: {}", run.output());
    let connections = server.relay().unwrap().most_connections();
    create_config_maps(&server, size, "awaited");
    run.wait().succeeds();
    connections as f64
}

/// Each component needs the one before it.
fn declare_chain(project: &Project, size: usize, objects: impl Fn(usize) -> Vec<Value>) {
    let mut components = Map::new();
    for number in 0..size {
        let source = format!("part-{number}.json");
        project.write(&source, list(objects(number)));
        let needs = Vec::from_iter(number.checked_sub(1).map(|before| format!("part-{before}")));
        components.insert(format!("part-{number}"), json!({"source": source, "needs": needs}));
    }
    project.write("inventory.yaml", json!({"components": components}).to_string());
}

fn components(size: usize) -> f64 {
    let server = Server::direct();
    let project = project(server.kubeconfig());
    declare_chain(&project, size, |number| vec![config_map(number, "ours")]);
    cost(&project, INSTALL);
    cost(&project, INSTALL).seconds
}

fn chained_policies(size: usize) -> f64 {
    let server = Server::direct();
    let project = project(server.kubeconfig());
    declare_chain(&project, size, |number| guarded_app(number).into());
    cost(&project, "plan").seconds
}

fn wide_prune(size: usize) -> f64 {
    let server = Server::direct();
    let project = project(server.kubeconfig());
    let pair = |number: usize| {
        let name = format!("space-{number}");
        [namespace(&name), object("v1", "ConfigMap", &name, "settings", json!({}))]
    };
    declare(&project, (0..size).flat_map(pair));
    cost(&project, INSTALL);
    declare(&project, [config_map(0, "ours")].into_iter());
    cost(&project, "plan --prune").megabytes
}

fn deletions(size: usize) -> f64 {
    let server = Server::direct();
    let project = project(server.kubeconfig());
    declare(&project, (0..size).map(|number| config_map(number, "ours")));
    cost(&project, INSTALL);
    cost(&project, "uninstall --yes").seconds
}
