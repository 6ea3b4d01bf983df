//! Monitoring on OpenShift 4, where the cluster owns the stack.

use fitout::Platform;
use serde_json::{Value, json};

use super::{
    CRDS, alertmanager_config, assert_changed_nothing, configure, document, large_alertmanager_config, run_pods,
};
use crate::support::{Cluster, Project};

const NAMESPACE: &str = "/api/v1/namespaces/openshift-monitoring";
const CONFIG: &str = "/api/v1/namespaces/openshift-monitoring/configmaps/cluster-monitoring-config";
const USER_CONFIG: &str =
    "/api/v1/namespaces/openshift-user-workload-monitoring/configmaps/user-workload-monitoring-config";
const PROMETHEUSES: &str = "/apis/monitoring.coreos.com/v1/namespaces/openshift-monitoring/prometheuses";
const SECRET: &str = "/api/v1/namespaces/openshift-monitoring/secrets/alertmanager-main";

/// Plays the operator. Of its three conditions, those named are true.
fn report(cluster: &Cluster, holding: &[&str]) {
    let condition = |name| json!({"type": name, "status": if holding.contains(&name) { "True" } else { "False" }});
    let conditions = ["Available", "Degraded", "Progressing"].map(condition);
    cluster.patch_status("/apis/config.openshift.io/v1/clusteroperators/monitoring", json!({"conditions": conditions}));
}

#[test]
fn merges_its_keys_and_uninstall_restores_the_others() {
    let cluster = Cluster::private(Platform::OpenShift4);
    let project = Project::on(&cluster);
    let theirs = json!({
        "enableUserWorkload": true,
        "prometheusK8s": {"retention": "24h", "remoteWrite": [{"url": "https://metrics.example"}]},
    });
    let config_map =
        json!({"metadata": {"name": "cluster-monitoring-config"}, "data": {"config.yaml": theirs.to_string()}});
    cluster.create(&format!("{NAMESPACE}/configmaps"), config_map);
    let config = || document(&cluster.get(CONFIG), "config.yaml");
    let not_ours = || -> [Value; 2] { [cluster.get(NAMESPACE), cluster.list(CRDS).into()] };
    let (before, stock_secret) = (not_ours(), cluster.get(SECRET));

    let vars = "prometheus_retention: 30d, cluster_id: prod, node_selector: {node-role.kubernetes.io/infra: ''}";
    configure(&project, "monitoring", &format!("{{{vars}}}"));
    for unwell in [&["Available", "Degraded"][..], &["Available", "Progressing"]] {
        report(&cluster, unwell);
        project.run("install --timeout 1s").exits(1).says("ClusterOperator/monitoring");
    }
    report(&cluster, &["Available"]);
    project.run("install").succeeds().says("cluster_id is not used");
    let placed = json!({"nodeSelector": {"node-role.kubernetes.io/infra": ""}});
    let mut merged = json!({
        "enableUserWorkload": true,
        "prometheusK8s": {
            "retention": "30d",
            "remoteWrite": theirs["prometheusK8s"]["remoteWrite"],
            "nodeSelector": placed["nodeSelector"],
        },
        "prometheusOperator": placed, "alertmanagerMain": placed, "kubeStateMetrics": placed,
        "openshiftStateMetrics": placed, "telemeterClient": placed, "thanosQuerier": placed,
        "monitoringPlugin": placed, "metricsServer": placed,
    });
    assert_eq!(config(), merged);
    assert_eq!(cluster.get(SECRET), stock_secret);

    merged["grafanaAgent"] = json!({"added": "later"});
    cluster.merge_patch(CONFIG, json!({"data": {"config.yaml": merged.to_string()}}));
    assert_changed_nothing(project.run("install --json"));

    let users = "user_workload_enabled: true, user_workload_alertmanager_enabled: true, user_workload_retention: 7d,
        user_workload_storage_capacity: 20Gi";
    configure(&project, "monitoring", &format!("{{{users}}}"));
    project.run("install").succeeds();
    let expected = json!({
        "prometheus": {"retention": "7d", "volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": "20Gi"}}}}},
        "alertmanager": {"enabled": true, "enableAlertmanagerConfig": true},
    });
    assert_eq!(document(&cluster.get(USER_CONFIG), "config.yaml"), expected);

    project.write("alertmanager.yaml", large_alertmanager_config());
    configure(&project, "monitoring", &format!("{{{vars}, alertmanager_config: {{$file: alertmanager.yaml}}}}"));
    project.run("install").succeeds().never_says("slack_configs");
    assert_eq!(alertmanager_config(&cluster.get(SECRET)), large_alertmanager_config());

    configure(&project, "monitoring", &format!("{{{vars}}}"));
    project.run("install").succeeds().never_says("slack_configs");
    assert_eq!(alertmanager_config(&cluster.get(SECRET)), large_alertmanager_config());

    // The ClusterOperator is available throughout, so only its Prometheus shows whether a change has been taken.
    let spec = json!({"retention": "30d", "nodeSelector": placed["nodeSelector"], "replicas": 2});
    let prometheus = json!({"apiVersion": "monitoring.coreos.com/v1", "kind": "Prometheus", "metadata": {"name": "k8s"}, "spec": spec});
    cluster.create(PROMETHEUSES, prometheus);
    configure(&project, "monitoring", &format!("{{{}}}", vars.replace("30d", "60d")));
    project.run("install --timeout 1s").exits(1).says("Prometheus/openshift-monitoring/k8s");
    cluster.merge_patch(&format!("{PROMETHEUSES}/k8s"), json!({"spec": {"retention": "60d"}}));
    run_pods(&cluster, "openshift-monitoring", "prometheus-k8s", "prometheus:1");
    project.run("install").succeeds();

    project.run("uninstall --yes").succeeds();
    let mut restored = theirs;
    restored["grafanaAgent"] = json!({"added": "later"});
    assert_eq!(config(), restored);
    assert_eq!(cluster.get(SECRET)["data"], stock_secret["data"]);
    assert_eq!(not_ours(), before);
}
