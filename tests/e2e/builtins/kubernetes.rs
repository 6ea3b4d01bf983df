//! Monitoring on plain Kubernetes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use fitout::Platform;
use serde_json::{Value, json};

use super::{
    CRDS, Objects, alertmanager_config, assert_changed_nothing, configure, finished_as, large_alertmanager_config, may,
    render, shared, try_render,
};
use crate::support::{Cluster, Project, eventually, tool};

const MONITORING: &str = "/apis/monitoring.coreos.com/v1/namespaces/monitoring";
const SECRET: &str = "/api/v1/namespaces/monitoring/secrets/alertmanager-main";
const CORPUS: &str = "corpus/kube-prometheus/manifests";

/// Turns on every optional field of the custom resources.
const EVERYTHING: &str =
    "{cluster_id: prod, prometheus_retention_size: 45GB, node_selector: {kubernetes.io/arch: amd64},
    tolerations: [{key: infra, operator: Exists}], prometheus_storage_enabled: true,
    prometheus_storage_class_name: fast, alertmanager_storage_enabled: true}";

/// Plays the operator: says that both servers are up, as of `generation`.
fn report(cluster: &Cluster, available: &str, generation: i64) {
    for server in ["prometheuses/k8s", "alertmanagers/main"] {
        let path = format!("{MONITORING}/{server}");
        cluster.wait_for(&path, |_| true);
        let condition = |name, status| json!({"type": name, "status": status, "observedGeneration": generation});
        cluster.patch_status(
            &path,
            json!({"conditions": [condition("Reconciled", "True"), condition("Available", available)]}),
        );
    }
}

#[test]
fn installs_and_then_respects_what_the_user_changes() {
    let cluster = Cluster::private(Platform::Kubernetes);
    let project = Project::on(&cluster);
    configure(&project, "monitoring", "{}");
    let running = project.spawn("install");
    report(&cluster, "True", 1);
    running.wait().succeeds();
    assert_changed_nothing(project.run("install --json"));
    assert!(alertmanager_config(&cluster.get(SECRET)).contains("Watchdog"));

    let prometheus = cluster.get(&format!("{MONITORING}/prometheuses/k8s"));
    for (field, value) in [("portName", "web"), ("scrapeInterval", "30s"), ("version", "3.10.0")] {
        assert_eq!(prometheus["spec"][field], value);
    }

    for resource in ["services", "pods", "nodes", "endpoints", "endpointslices.discovery.k8s.io"] {
        eventually(&format!("Prometheus may discover {resource}"), || {
            ["list", "watch"].iter().all(|verb| may(&cluster, "monitoring", "prometheus-k8s", verb, resource))
        });
    }

    for (available, generation) in [("Degraded", 1), ("True", 0)] {
        report(&cluster, available, generation);
        project.run("status --check").exits(3).says("Prometheus/monitoring/k8s");
    }
    report(&cluster, "True", 1);
    project.run("status --check").succeeds();

    cluster.merge_patch(SECRET, json!({"data": {"alertmanager.yaml": BASE64_STANDARD.encode("by: hand")}}));
    assert_changed_nothing(project.run("install --json"));
    assert_eq!(alertmanager_config(&cluster.get(SECRET)), "by: hand");

    project.write("alertmanager.yaml", large_alertmanager_config());
    configure(&project, "monitoring", "{alertmanager_config: {$file: alertmanager.yaml}}");
    project.run("install").succeeds().never_says("slack_configs");
    assert_eq!(alertmanager_config(&cluster.get(SECRET)), large_alertmanager_config());
}

#[test]
fn each_monitor_of_ours_finds_a_service_and_its_port() {
    let objects = render("monitoring", "{namespace: watch}", "kubernetes");
    let is_local = |monitor: &&Value| monitor["spec"]["namespaceSelector"]["matchNames"] == json!(["watch"]);
    let monitors: Vec<&Value> = objects.all("ServiceMonitor").filter(is_local).collect();
    assert_eq!(monitors.len(), objects.all("Service").count());
    for spec in monitors.iter().map(|monitor| &monitor["spec"]) {
        let wanted = spec["selector"]["matchLabels"].as_object().unwrap();
        let matches = |it: &&Value| wanted.iter().all(|(key, value)| it["metadata"]["labels"][key] == *value);
        let service = objects.all("Service").find(matches).unwrap_or_else(|| panic!("nothing matches {spec}"));
        assert_eq!(service["spec"]["ports"][0]["name"], spec["endpoints"][0]["port"]);
    }
}

#[test]
fn bad_settings_are_refused() {
    try_render("monitoring", "{}", "kubernetes --kube-version 1.24").exits(2).says("1.25 or later");
    try_render("monitoring", "{prometheus_retention: 2 weeks}", "kubernetes").exits(2).says("such as 15d");
    let size = "{prometheus_retention_size: 45GB}";
    try_render("monitoring", size, "openshift-4 --kube-version 1.23").exits(2).says("4.11 or later");
    try_render("monitoring", size, "openshift-4 --kube-version 1.24").succeeds();
    let capacity = "{prometheus_storage_enabled: true, prometheus_storage_capacity: 50GB}";
    try_render("monitoring", capacity, "kubernetes").exits(2).says("such as 50Gi");
}

#[test]
fn crds_takes_only_the_definitions_from_a_folder() {
    let project = Project::new();
    configure(&project, "monitoring", "{crds: setup}");
    project.write("setup/namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: monitoring}}");
    project.run("render --platform kubernetes").exits(2).says("it has no CustomResourceDefinition");

    for crd in render("monitoring", "{}", "kubernetes").all("CustomResourceDefinition") {
        let mut crd = crd.clone();
        crd["metadata"]["annotations"] = json!({"from": "upstream"});
        project.write(&format!("setup/{}.json", crd["spec"]["names"]["plural"].as_str().unwrap()), crd.to_string());
    }
    let objects = Objects::of(project.run("render --platform kubernetes"));
    let origins: Vec<_> =
        objects.all("CustomResourceDefinition").map(|it| &it["metadata"]["annotations"]["from"]).collect();
    assert_eq!(origins, ["upstream"; 10]);
    assert_eq!(objects.all("Namespace").count(), 1);
}

/// conda-forge's package has no promtool, but the server refuses to start on a bad expression or template.
fn prometheus_loads(rules: &str) -> Result<(), String> {
    let project = Project::new();
    project.write("rules.yaml", rules).write("prometheus.yml", "rule_files: [rules.yaml]");
    let mut command = project.command(tool("prometheus"));
    let mut server = command.arg("--web.listen-address=127.0.0.1:0").stderr(Stdio::piped()).spawn().unwrap();
    let mut log = String::new();
    let is_ready = BufReader::new(server.stderr.take().unwrap()).lines().map_while(Result::ok).any(|line| {
        log.push_str(&line);
        line.contains("Server is ready")
    });
    server.kill().unwrap();
    server.wait().unwrap();
    if is_ready { Ok(()) } else { Err(log) }
}

#[test]
fn prometheus_accepts_the_alert_rules() {
    let rules = render("monitoring", "{}", "kubernetes").get("PrometheusRule", "platform")["spec"].to_string();
    assert_eq!(prometheus_loads(&rules), Ok(()));
    assert!(prometheus_loads(&rules.replace("vector(1)", "vector(")).unwrap_err().contains("parse error"));
    assert!(prometheus_loads(&rules.replace("humanizePercentage", "nope")).unwrap_err().contains("nope"));
}

#[test]
#[ignore = "reads ../shared"]
fn upstream_crds_are_left_alone_and_accept_our_resources_strictly() {
    let cluster = Cluster::private(Platform::Kubernetes);
    let project = Project::on(&cluster);
    let setup = shared(&format!("{CORPUS}/setup"));
    project.run_tool("kubectl", &["apply", "--server-side", "-f", &setup]).succeeds();
    project.run_tool("kubectl", &["wait", "--for=condition=Established", "--timeout=3m", "--all", "crd"]).succeeds();

    let objects = render("monitoring", EVERYTHING, "kubernetes");
    let kinds = [
        ("Prometheus", "prometheuses"),
        ("Alertmanager", "alertmanagers"),
        ("ServiceMonitor", "servicemonitors"),
        ("PrometheusRule", "prometheusrules"),
    ];
    for (kind, plural) in kinds {
        let path = format!("{MONITORING}/{plural}?dryRun=All&fieldValidation=Strict");
        let accepted: Vec<_> = objects.all(kind).map(|object| cluster.create(&path, object.clone())).collect();
        assert!(!accepted.is_empty(), "{kind}");
    }
    for compact in objects.all("CustomResourceDefinition") {
        let upstream = cluster.get(&format!("{CRDS}/{}", compact["metadata"]["name"].as_str().unwrap()));
        for field in ["/names/kind", "/names/shortNames", "/scope", "/versions/0/name", "/versions/0/subresources"] {
            assert_eq!(compact["spec"].pointer(field), upstream["spec"].pointer(field));
        }
    }

    let versions =
        || -> Vec<Value> { cluster.list(CRDS).iter().map(|it| it["metadata"]["resourceVersion"].clone()).collect() };
    let before = versions();
    configure(&project, "monitoring", EVERYTHING);
    project.run("install --no-wait").succeeds();
    assert_eq!(versions(), before);
    project.run("uninstall --yes").succeeds();
    assert_eq!(versions(), before);

    configure(&project, "monitoring", &format!("{{crds: '{setup}'}}"));
    assert_eq!(Objects::of(project.run("render")).all("CustomResourceDefinition").count(), 10);
}

#[test]
#[ignore = "reads ../shared"]
fn kube_prometheus_installs_as_a_plain_source() {
    let project = Project::new();
    project.write("inventory.yaml", format!("components: {{upstream: {{source: '{}'}}}}", shared(CORPUS)));
    let objects = Objects::of(project.run("render --platform kubernetes")).0.len();
    assert!(objects > 100);
    let output = project.run("install --sandbox --json").succeeds();
    assert_eq!(output.count("created"), objects as u64);
    assert!(finished_as(&output, "ready").contains(&"Deployment/monitoring/grafana".to_owned()), "{output}");
}
