//! `fitout install -i hosts` on the cluster that the roles set up.

use base64::prelude::{BASE64_STANDARD, Engine};
use fitout::Platform;
use serde_json::{Value, json};

use super::{HOSTS, PASSWORD};
use crate::support::{Cluster, Project};

const OPERATOR: &str = "/apis/apps/v1/namespaces/openshift-monitoring/deployments/cluster-monitoring-operator";
const SECRET: &str = "/api/v1/namespaces/openshift-monitoring/secrets/alertmanager-main";
const NAMESPACE: &str = "/api/v1/namespaces/openshift-monitoring";
const ACCOUNT: &str = "/api/v1/namespaces/openshift-descheduler/serviceaccounts/descheduler-sa";
const BINDING: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/descheduler-cr";
const CRONJOB: &str = "/apis/batch/v1beta1/namespaces/openshift-descheduler/cronjobs/descheduler-cronjob";

#[test]
fn the_roles_objects_are_taken_over_in_place_and_never_removed() {
    let cluster = Cluster::private(Platform::OpenShift3);
    let project = Project::on(&cluster);
    let oc = |arguments: &str| project.run_tool("oc", &arguments.split(' ').collect::<Vec<_>>()).succeeds().stdout;
    let config = BASE64_STANDARD.encode(format!("receivers: [{{name: {PASSWORD}}}]"));
    project.write("hosts", HOSTS).write("created.yaml", include_str!("fixtures/left-by-roles.yaml"));
    project.write("template.yaml", include_str!("fixtures/applied-by-roles.yaml"));
    oc("create --validate=false -f created.yaml");
    let parameters = format!("-p NAMESPACE=openshift-monitoring -p ALERTMANAGER_CONFIG={config}");
    project.write("applied.json", oc(&format!("process --local -f template.yaml {parameters}")));
    oc("apply --validate=false -f applied.json");
    let uids = || oc("get -f created.yaml -f applied.json -o jsonpath={.items[*].metadata.uid}");
    let (uids_before, operator_before) = (uids(), cluster.get(OPERATOR));
    assert_eq!(uids_before.split(' ').count(), 15);

    let run = |arguments: &str| project.run(arguments).succeeds().never_says(PASSWORD).never_says(&config);
    run("plan -i hosts");
    run("install -i hosts");

    assert_eq!(uids(), uids_before);
    assert_eq!(cluster.get(OPERATOR)["spec"], operator_before["spec"], "the operator must not restart");
    assert_eq!(cluster.get(SECRET)["data"]["alertmanager.yaml"], config, "the inventory gives no configuration");
    assert_eq!(cluster.get(NAMESPACE)["metadata"]["annotations"]["openshift.io/sa.scc.uid-range"], "1000090000/10000");
    assert_eq!(cluster.get(ACCOUNT)["imagePullSecrets"], json!([{"name": "descheduler-sa-dockercfg-x7k2p"}]));
    assert_eq!(cluster.get("/apis/network.openshift.io/v1/netnamespaces/openshift-monitoring")["netid"], 0);

    // The roles' defects are mended, and what they set in error does not linger beside ours.
    let subjects = json!([{"kind": "ServiceAccount", "name": "descheduler-sa", "namespace": "openshift-descheduler"}]);
    assert_eq!(cluster.get(BINDING)["subjects"], subjects);
    let cronjob: Value = cluster.get(CRONJOB)["spec"].take();
    assert_eq!(cronjob["schedule"], "0 0 * * *");
    let selector = &cronjob["jobTemplate"]["spec"]["template"]["spec"]["nodeSelector"];
    assert_eq!(*selector, json!({"node-role.kubernetes.io/infra": "true"}));
    run("plan --check -i hosts");

    for off in ["openshift_cluster_monitoring_operator_install=false", "openshift_descheduler_state=absent"] {
        assert_eq!(run(&format!("install --prune --delete-data --json -i hosts -e {off}")).count("deleted"), 0);
    }
    assert_eq!(uids(), uids_before);
    run("plan --check -i hosts");
}
