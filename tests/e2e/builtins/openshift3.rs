//! Monitoring on OpenShift 3.11.

use base64::prelude::{BASE64_STANDARD, Engine};
use fitout::Platform;
use serde_json::{Value, json};

use super::{
    CRDS, Objects, alertmanager_config, assert_changed_nothing, configure, document, large_alertmanager_config, render,
    try_render, try_render_ansible,
};
use crate::support::{Cluster, Project};

const NAMESPACE: &str = "/api/v1/namespaces/openshift-monitoring";
const SECRET: &str = "/api/v1/namespaces/openshift-monitoring/secrets/alertmanager-main";
const OPERATOR: &str = "/apis/apps/v1/namespaces/openshift-monitoring/deployments/cluster-monitoring-operator";
const NETWORK: &str = "/apis/network.openshift.io/v1/netnamespaces/openshift-monitoring";

fn config(objects: &Objects) -> Value {
    document(objects.get("ConfigMap", "cluster-monitoring-config"), "config.yaml")
}

fn container(objects: &Objects) -> &Value {
    &objects.get("Deployment", "cluster-monitoring-operator")["spec"]["template"]["spec"]["containers"][0]
}

/// In a sandbox, one etcd numbers every write, so these can be compared across kinds.
fn write_number(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

#[test]
fn goes_through_the_original_roles_steps() {
    let cluster = Cluster::private(Platform::OpenShift3);
    let project = Project::on(&cluster);
    project.write("alertmanager.yaml", large_alertmanager_config());
    let with = |vars| {
        configure(&project, "monitoring", &format!("{{alertmanager_config: {{$file: alertmanager.yaml}}, {vars}}}"))
    };

    with("node_selector: {type: infra}");
    project.run("install").exits(1).says("type=infra");
    assert_eq!(cluster.try_get(NAMESPACE), None);

    // No operator runs, so its CRD never comes.
    with("crd_retries: 2, crd_delay: 1s");
    let output = project.run("install --json").exits(1).never_says("slack_configs");
    let failed: Vec<_> =
        output.events_of("finished").into_iter().filter(|event| event["outcome"] == "failed").collect();
    assert_eq!(failed.len(), 1, "{output}");
    assert_eq!(failed[0]["object"], "CustomResourceDefinition/servicemonitors.monitoring.coreos.com");
    assert!(failed[0]["reason"].as_str().unwrap().contains("not"), "{output}");
    assert_eq!(alertmanager_config(&cluster.get(SECRET)), large_alertmanager_config());
    assert_eq!(cluster.get(NAMESPACE)["metadata"]["labels"]["openshift.io/cluster-monitoring"], "true");
    assert_eq!(cluster.get(NAMESPACE)["metadata"]["annotations"]["openshift.io/node-selector"], "");

    // As of the write that made the network global, there was no Deployment.
    let network = cluster.get(NETWORK);
    assert_eq!(network["netid"], 0);
    let since = format!("watch=true&timeoutSeconds=1&resourceVersion={}", write_number(&network));
    let events = cluster.get(&format!("/apis/apps/v1/namespaces/openshift-monitoring/deployments?{since}"));
    assert!(events.to_string().contains("ADDED"), "{events}");

    // Were it to sleep between looks, it would outlast the test's patience.
    with("crd_delay: 1h");
    let mut running = project.spawn("install --json");
    running.wait_until_it_says("\"event\":\"waiting\"");
    let names = json!({"kind": "ServiceMonitor", "plural": "servicemonitors"});
    let spec = json!({"group": "monitoring.coreos.com", "version": "v1", "scope": "Namespaced", "names": names});
    let crd = json!({"metadata": {"name": "servicemonitors.monitoring.coreos.com"}, "spec": spec});
    cluster.create(&CRDS.replace("/v1/", "/v1beta1/"), crd);
    running.wait().succeeds();
    assert_changed_nothing(project.run("install --json"));
    assert_eq!(cluster.get(OPERATOR)["metadata"]["generation"], 1);

    with("wait_for_stack: true, crd_retries: 1, crd_delay: 1s");
    project.run("install").exits(1).says("StatefulSet/openshift-monitoring/prometheus-k8s");

    cluster.merge_patch(SECRET, json!({"data": {"alertmanager.yaml": BASE64_STANDARD.encode("by: hand")}}));
    configure(&project, "monitoring", "{}");
    project.run("install").succeeds();
    assert_eq!(alertmanager_config(&cluster.get(SECRET)), "by: hand");
}

#[test]
fn the_defaults_are_the_original_roles() {
    let objects = render("monitoring", "{}", "openshift-3 --kube-version 1.11");
    let infra = json!({"node-role.kubernetes.io/infra": "true"});
    let expected = json!({
        "prometheusOperator": {
            "baseImage": "quay.io/coreos/prometheus-operator",
            "prometheusConfigReloaderBaseImage": "quay.io/coreos/prometheus-config-reloader",
            "configReloaderBaseImage": "quay.io/coreos/configmap-reload",
            "nodeSelector": infra,
        },
        "prometheusK8s":
            {"baseImage": "openshift/prometheus", "externalLabels": {"cluster": "openshift"}, "nodeSelector": infra},
        "alertmanagerMain": {"baseImage": "openshift/prometheus-alertmanager", "nodeSelector": infra},
        "grafana": {"baseImage": "grafana/grafana", "nodeSelector": infra},
        "kubeStateMetrics": {"baseImage": "quay.io/coreos/kube-state-metrics", "nodeSelector": infra},
        "nodeExporter": {"baseImage": "openshift/prometheus-node-exporter"},
        "kubeRbacProxy": {"baseImage": "quay.io/coreos/kube-rbac-proxy"},
        "auth": {"baseImage": "openshift/oauth-proxy"},
    });
    assert_eq!(config(&objects), expected);
    let args = ["-namespace=openshift-monitoring", "-configmap=cluster-monitoring-config", "-logtostderr=true", "-v=4"];
    assert_eq!(container(&objects)["args"], json!(args));
    let silent: Value =
        serde_saphyr::from_str(&alertmanager_config(objects.get("Secret", "alertmanager-main"))).unwrap();
    assert_eq!(silent["receivers"], json!([{"name": "default"}, {"name": "deadmansswitch"}]));
    assert_eq!(silent["route"]["routes"][0]["match"], json!({"alertname": "DeadMansSwitch"}));
}

#[test]
fn the_original_roles_variables_have_their_effect() {
    let variables = "@prometheus_storage_enabled=true
@prometheus_storage_class_name=fast
@alertmanager_storage_enabled=True
@alertmanager_storage_class_name=
@alertmanager_config=
@prometheus_retention=30d
@etcd_enabled=yes
@crd_delay=5
@proxy_image=r.example:5000/proxy
openshift_hosted_infra_selector=region=infra,ssd=true
openshift_clusterid=
openshift_master_cluster_hostname=1234
openshift_https_proxy=http://proxy.example:3128
openshift_no_proxy=.example.com
openshift_portal_net=10.1.0.0/16";
    let output = try_render_ansible(&variables.replace('@', "openshift_cluster_monitoring_operator_"), "");
    let config = config(&Objects::of(output.never_says("has no effect")));
    let prometheus = json!({
        "baseImage": "openshift/prometheus",
        "externalLabels": {"cluster": "1234"},
        "nodeSelector": {"region": "infra", "ssd": "true"},
        "retention": "30d",
        "volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": "50Gi"}}, "storageClassName": "fast"}},
    });
    assert_eq!(config["prometheusK8s"], prometheus);
    assert_eq!(
        config["alertmanagerMain"]["volumeClaimTemplate"]["spec"],
        json!({"resources": {"requests": {"storage": "2Gi"}}})
    );
    assert_eq!(config["auth"]["baseImage"], "r.example:5000/proxy");
    assert_eq!(config["etcd"]["targets"]["selector"]["openshift.io/control-plane"], "true");
    let direct = ".example.com,.svc,.cluster.local,10.1.0.1,169.254.169.254,m1.example,n1.example";
    assert_eq!(config["http"], json!({"httpsProxy": "http://proxy.example:3128", "noProxy": direct}));
}

#[test]
fn oreg_url_gives_valid_images_or_an_error() {
    let run = |url| {
        let enterprise = "openshift_deployment_type=openshift-enterprise\nopenshift_image_tag=v3.11.7";
        try_render_ansible(&format!("{enterprise}\noreg_url={url}"), "")
    };
    for (url, prefix, suffix) in [
        ("r.example:5000/ose-${component}:${version}", "ose-", ":v3.11.7"),
        ("r.example:5000/ose-${component}:fixed", "ose-", ":fixed"),
        ("r.example:5000/ose-${component}", "ose-", ""),
        ("r.example:5000/ose-${component}:v1@sha256:0a", "ose-", ":v1@sha256:0a"),
        ("r.example:5000/${component}@sha256:0a", "", "@sha256:0a"),
    ] {
        let objects = Objects::of(run(url));
        assert_eq!(container(&objects)["image"], format!("r.example:5000/{prefix}cluster-monitoring-operator{suffix}"));
        assert_eq!(config(&objects)["kubeRbacProxy"]["baseImage"], format!("r.example:5000/{prefix}kube-rbac-proxy"));
        assert_eq!(config(&objects)["prometheusK8s"]["baseImage"], "r.example:5000/prometheus");
        let args = container(&objects)["args"].as_array().unwrap();
        assert_eq!((args.len(), &args[4]), (14, &json!("-tags=prometheus-operator=v3.11.7")));
    }
    run("r.example/${arch}/ose-${component}:${version}").exits(2).says("still holds a placeholder");
    run("r.example").exits(2).says("must hold ${component}");
}

#[test]
fn what_the_operator_cannot_do_is_refused() {
    for (vars, message) in [
        ("{namespace: metrics}", "must be openshift-monitoring"),
        ("{grafana_image: 'grafana/grafana:6'}", "adds the tag itself"),
        ("{tolerations: [{operator: Exists}]}", "neither tolerations"),
        ("{crd_retries: 0}", "crd_retries must be positive"),
    ] {
        try_render("monitoring", vars, "openshift-3").exits(2).says(message);
    }
}
