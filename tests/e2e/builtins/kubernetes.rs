//! Monitoring on plain Kubernetes.

use base64::prelude::{BASE64_STANDARD, Engine};
use fitout::Platform;
use serde_json::{Value, json};

use super::{
    CRDS, Objects, alertmanager_config, assert_changed_nothing, configure, finished_as, large_alertmanager_config, may,
    render, run_pods, shared, try_render,
};
use crate::support::{self, Cluster, Project, eventually};

const MONITORING: &str = "/apis/monitoring.coreos.com/v1/namespaces/monitoring";
const SECRET: &str = "/api/v1/namespaces/monitoring/secrets/alertmanager-main";
const CORPUS: &str = "corpus/kube-prometheus/manifests";

/// Turns on every optional field of the custom resources.
const EVERYTHING: &str =
    "{cluster_id: prod, prometheus_retention_size: 45GB, node_selector: {kubernetes.io/arch: amd64},
    tolerations: [{key: infra, operator: Exists}], prometheus_storage_enabled: true,
    prometheus_storage_class_name: fast, alertmanager_storage_enabled: true,
    prometheus_external_labels: {region: north}, prometheus_remote_write: [{url: 'https://metrics.invalid'}]}";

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

/// Our CRDs refuse what the operator could not decode, keep what they do not know, and have columns.
fn check_crds(cluster: &Cluster) {
    let create = |endpoint: Value| {
        let spec = json!({"selector": {}, "endpoints": [endpoint]});
        let monitor = json!({"apiVersion": "monitoring.coreos.com/v1", "kind": "ServiceMonitor", "metadata": {"name": "a"}, "spec": spec});
        cluster.request(
            "POST",
            &format!("{MONITORING}/servicemonitors?dryRun=All"),
            &[("content-type", "application/json")],
            Some(&monitor),
        )
    };
    for endpoint in [
        json!({"port": 8080}),
        json!({"relabelings": [{"modulus": -1}]}),
        json!({"tlsConfig": {"ca": {"secret": "a"}}}),
    ] {
        assert_eq!(create(endpoint).code, 422);
    }
    let future = json!({"targetPort": 8080, "tlsConfig": {"invented": {"a": 1}}});
    assert_eq!(create(future.clone()).ok()["spec"]["endpoints"][0], future);
    let as_table = [("accept", "application/json;as=Table;v=v1;g=meta.k8s.io")];
    let table = cluster.request("GET", &format!("{MONITORING}/prometheuses"), &as_table, None).ok();
    assert_eq!(table["rows"][0]["cells"][1], "3.10.0");
}

#[test]
fn installs_and_then_respects_what_the_user_changes() {
    let cluster = Cluster::private(Platform::Kubernetes);
    let project = Project::on(&cluster);
    configure(&project, "monitoring", "{}");
    let running = project.spawn("install");
    report(&cluster, "True", 1);
    run_pods(&cluster, "monitoring", "prometheus-k8s", "prometheus:1");
    run_pods(&cluster, "monitoring", "alertmanager-main", "alertmanager:1");
    running.wait().succeeds();
    assert_changed_nothing(project.run("install --json"));
    check_crds(&cluster);
    assert_eq!(
        project.run("outputs monitoring.grafana_url").succeeds().stdout.trim(),
        "http://grafana-main.monitoring.svc:3000"
    );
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
    configure(&project, "monitoring", "{}");
    assert_changed_nothing(project.run("install --json"));
    assert_eq!(alertmanager_config(&cluster.get(SECRET)), large_alertmanager_config());

    // The operator calls a generation available before its pods have begun to roll.
    configure(&project, "monitoring", "{prometheus_image: registry.invalid/prometheus}");
    let seen = ["Reconciled", "Available"].map(|name| json!({"type": name, "status": "True", "observedGeneration": 2}));
    cluster.patch_status(&format!("{MONITORING}/prometheuses/k8s"), json!({"conditions": seen}));
    run_pods(&cluster, "monitoring", "prometheus-k8s", "registry.invalid/prometheus");
    project.run("install --timeout 2s").exits(1).says("StatefulSet/monitoring/prometheus-k8s").says("ImagePullBackOff");
}

#[test]
fn only_node_exporter_needs_more_than_restricted_pod_security() {
    let cluster = support::kubernetes();
    let namespace = Project::on(cluster).namespace();
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    cluster.create("/api/v1/namespaces", json!({"metadata": {"name": namespace, "labels": labels}}));
    cluster.wait_for(&format!("/api/v1/namespaces/{namespace}/serviceaccounts/default"), |_| true);
    let objects = render("monitoring", "{ingress_domain: example.com}", "kubernetes");
    for workload in objects.all("Deployment").chain(objects.all("DaemonSet")) {
        let mut pod = json!({"metadata": {"name": "trial"}, "spec": workload["spec"]["template"]["spec"]});
        pod["spec"]["serviceAccountName"] = "default".into();
        let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
        let code = cluster.request("POST", &path, &[("content-type", "application/json")], Some(&pod)).code;
        assert_eq!(code, if workload["kind"] == "DaemonSet" { 403 } else { 201 }, "{}", workload["metadata"]["name"]);
    }
}

#[test]
fn each_monitor_of_ours_finds_a_service_and_its_port() {
    let objects = render("monitoring", "{namespace: watch}", "kubernetes");
    let is_local = |monitor: &&Value| monitor["spec"]["namespaceSelector"]["matchNames"] == json!(["watch"]);
    let monitors: Vec<&Value> = objects.all("ServiceMonitor").filter(is_local).collect();
    assert_eq!(
        monitors.len(),
        objects.all("Service").filter(|service| service["metadata"]["name"] != "grafana-main").count()
    );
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
        objects.all("CustomResourceDefinition").map(|crd| &crd["metadata"]["annotations"]["from"]).collect();
    assert_eq!(origins, ["upstream"; 10]);
    assert_eq!(objects.all("Namespace").count(), 1);
}

#[test]
fn an_alertmanager_config_that_would_be_refused_is_bad_input() {
    for (config, fault) in [
        ("{route: {group_by: [a]}, receivers: [{name: hunter2}]}", "`route` names no receiver"),
        (
            "{route: {receiver: a, routes: [{}, {routes: [{receiver: hunter2}]}]}, receivers: [{name: a}]}",
            "route.routes[1].routes[0].receiver",
        ),
        (
            "{route: {receiver: a, routes: [{mute_time_intervals: [hunter2]}]}, receivers: [{name: a}, {name: a}]}",
            "receivers[1] needs",
        ),
        ("hunter2", "it has no `route`"),
        ("route: [hunter2", "from_yaml"),
    ] {
        try_render("monitoring", &format!("{{alertmanager_config: '{config}'}}"), "kubernetes")
            .exits(2)
            .says(fault)
            .never_says("hunter2");
    }
}

/// Asserts that `ours` gives each field of `upstream` the same type, and keeps the fields that neither knows.
fn assert_same_types(path: &str, upstream: &Value, ours: &Value) {
    for key in ["type", "x-kubernetes-int-or-string"] {
        assert_eq!(ours[key], upstream[key], "{path}");
    }
    for (name, field) in upstream["properties"].as_object().into_iter().flatten() {
        assert_eq!(ours["x-kubernetes-preserve-unknown-fields"], true, "{path}");
        assert_same_types(&format!("{path}.{name}"), field, &ours["properties"][name]);
    }
    for key in ["items", "additionalProperties"].into_iter().filter(|key| upstream[key].is_object()) {
        assert_same_types(&format!("{path}[]"), &upstream[key], &ours[key]);
    }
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
        let spec =
            |crd: &Value| crd.pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec").unwrap().clone();
        assert_same_types(compact["metadata"]["name"].as_str().unwrap(), &spec(&upstream), &spec(compact));
    }

    let versions =
        || -> Vec<Value> { cluster.list(CRDS).iter().map(|crd| crd["metadata"]["resourceVersion"].clone()).collect() };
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
