//! Operators and MachineConfigs, against the sandbox's stand-ins for OLM and the machine config operator.

use serde_json::{Value, json};

use crate::support::{self, Cluster, Project};

const OLM: &str = "/apis/operators.coreos.com/v1alpha1/namespaces/@NS@";
const GROUPS: &str = "/apis/operators.coreos.com/v1/namespaces/@NS@/operatorgroups";
const STAGE: &str = "sandbox.fitout.dev/stage";

/// A project with a namespace, and in it the catalog `own`.
fn with_catalog(cluster: &Cluster) -> Project {
    let project = Project::on(cluster);
    cluster.create_namespace(&project.namespace());
    let packages = project.expand(
        "db: {channels: [stable], versions: [1.9.0, 1.10.0, 1.11.0, 2.0.0]}\n\
         cache: {kinds: {Cache: @ID@.example.com/v1}, namespaces: [@NS@-made]}",
    );
    let metadata = json!({"name": "own", "annotations": {"sandbox.fitout.dev/packages": packages}});
    create(cluster, &project, "CatalogSource", metadata, json!({}));
    project
}

fn create(cluster: &Cluster, project: &Project, kind: &str, metadata: Value, spec: Value) {
    let version = if kind == "OperatorGroup" { "v1" } else { "v1alpha1" };
    let api_version = format!("operators.coreos.com/{version}");
    let collection = format!("/apis/{api_version}/namespaces/{}/{}s", project.namespace(), kind.to_lowercase());
    cluster.create(&collection, json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}));
}

fn subscribe_by_hand(cluster: &Cluster, project: &Project, name: &str) {
    let spec = json!({"name": name, "source": "own", "sourceNamespace": project.namespace()});
    create(cluster, project, "Subscription", json!({"name": name}), spec);
}

fn names(cluster: &Cluster, project: &Project, collection: &str) -> Vec<Value> {
    cluster.list(&project.expand(collection)).iter().map(|object| object["metadata"]["name"].clone()).collect()
}

/// Makes the inventory one of an operator alone.
fn configure(project: &Project, name: &str, more: &str) {
    let source = format!("{{operator: {name}, catalog: own, catalog_namespace: @NS@, {more}}}");
    project.write("inventory.yaml", format!("components: {{op: {{source: {source}, namespace: @NS@}}}}"));
}

#[test]
fn resources_follow_their_operator_and_go_before_it() {
    let cluster = support::openshift4();
    let project = with_catalog(cluster);
    let csvs = format!("{OLM}/clusterserviceversions");
    project.write("inventory.yaml", "components: {op: {source: ./op, namespace: @NS@}}");
    project.write(
        "op/component.yaml",
        "tasks:
  operator: {operator: {name: cache, catalog: own, catalog_namespace: @NS@, target_namespaces: [@NS@]}}
  resources: {apply: resources.yaml}",
    );
    project.write(
        "op/resources.yaml",
        "{apiVersion: @ID@.example.com/v1, kind: Cache, metadata: {name: main}}\n---\n\
         {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: @NS@-made}}",
    );
    let ends = |output: &support::Output, outcome: &str, kind: &str| {
        let is_it = |event: &Value| event["outcome"] == outcome && event["object"].as_str().unwrap().starts_with(kind);
        output.events_of("finished").iter().position(is_it).unwrap_or_else(|| panic!("no {kind} {outcome}: {output}"))
    };
    let output = project.run("install --json").succeeds();
    assert!(ends(&output, "ready", "Subscription") < ends(&output, "created", "Cache"));
    assert!(ends(&output, "ready", "Subscription") < ends(&output, "created", "ConfigMap"));
    assert_eq!(cluster.list(&project.expand(GROUPS))[0]["spec"]["targetNamespaces"], json!([project.namespace()]));
    project.run("plan --check").succeeds();

    subscribe_by_hand(cluster, &project, "theirs");
    let output = project.run("uninstall --yes --json").succeeds().says("still needed by Subscription");
    assert!(ends(&output, "deleted", "Cache") < ends(&output, "deleted", "Subscription"));
    assert!(ends(&output, "deleted", "Subscription") < ends(&output, "deleted", "ClusterServiceVersion"));
    cluster.wait_for(&project.expand(&format!("{csvs}/theirs.v1.0.0")), |csv| csv["status"]["phase"] == "Succeeded");
    assert_eq!(names(cluster, &project, &csvs), ["theirs.v1.0.0"]);
    cluster.get(&project.expand("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/caches.@ID@.example.com"));

    cluster.delete(&project.expand(&format!("{OLM}/subscriptions/theirs")));
    project.run("uninstall --yes").succeeds();
    assert_eq!(names(cluster, &project, GROUPS), [""; 0]);
}

#[test]
fn a_pinned_operator_moves_only_as_far_as_it_is_told() {
    let cluster = support::openshift4();
    let project = with_catalog(cluster);
    let (subscription, csvs) =
        (project.expand(&format!("{OLM}/subscriptions/db")), format!("{OLM}/clusterserviceversions"));
    create(cluster, &project, "OperatorGroup", json!({"name": "theirs"}), json!({}));
    configure(&project, "db", "version: 1.9.0");
    project.run("install --no-wait").succeeds();
    assert_eq!(names(cluster, &project, GROUPS), ["theirs"]);
    cluster.wait_for(&subscription, |live| live["status"]["currentCSV"] == "db.v1.10.0");
    project.run("status --check").succeeds().says("an upgrade to db.v1.10.0 awaits approval");
    project.run("plan --check").succeeds();

    configure(&project, "db", "version: 1.11.0, config: {nodeSelector: {role: infra}}");
    project.run("install").succeeds();
    assert_eq!(cluster.get(&subscription)["spec"]["config"], json!({"nodeSelector": {"role": "infra"}}));
    cluster.wait_for(&subscription, |live| live["status"]["currentCSV"] == "db.v2.0.0");
    assert_eq!(names(cluster, &project, &csvs), ["db.v1.11.0"]);

    configure(&project, "db", "version: 1.10.0");
    project.run("install --timeout 1s").exits(1).says("OLM cannot go back");
    subscribe_by_hand(cluster, &project, "other");
    configure(&project, "db", "version: 2.0.0");
    project.run("install").exits(1).says("shares its namespace with other");

    // As a run that is killed between the two leaves them: the Subscription gone, and the CSV in the record.
    let csv = project.expand(&format!("{csvs}/db.v1.11.0"));
    cluster.merge_patch(&subscription, json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    project.run("uninstall --yes --timeout 1s").exits(1);
    cluster.merge_patch(&subscription, json!({"metadata": {"finalizers": null}}));
    cluster.get(&csv);
    project.run("uninstall --yes").succeeds();
    assert!(cluster.try_get(&csv).is_none());
    assert_eq!(names(cluster, &project, GROUPS), ["theirs"]);
}

#[test]
fn a_failure_is_told_in_olms_words() {
    let cluster = support::openshift4();
    let project = with_catalog(cluster);
    create(cluster, &project, "OperatorGroup", json!({"name": "theirs"}), json!({}));
    create(cluster, &project, "CatalogSource", json!({"name": "broken", "annotations": {STAGE: "fail"}}), json!({}));
    let subscription = |name: &str, annotations: &str, spec: &str| {
        format!(
            "---\n{{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {{name: {name}, \
             annotations: {{{annotations}}}}}, spec: {{name: {name}, sourceNamespace: @NS@, {spec}}}}}\n"
        )
    };
    let manifests = [
        subscription("db", "", "source: own, channel: stabel"),
        subscription("unplanned", "", "source: broken"),
        subscription("crashing", &format!("{STAGE}: fail"), "source: own"),
    ];
    project.write("plain.yaml", manifests.concat());
    project.write("inventory.yaml", "components: {plain: {source: plain.yaml, namespace: @NS@}}");
    project.run("install --no-wait").succeeds();
    support::eventually("all three have failed", || {
        let output = project.run("status --check");
        ["in channel stabel of package db", "InstallPlanFailed", "install timeout"]
            .iter()
            .all(|text| output.contains(text))
    });
    let output = project.run("install --timeout 1s").exits(1);
    output
        .says("no operators found in channel stabel")
        .says("InstallComponentFailed")
        .says("crashing.v1.0.0 has failed");
}

#[test]
fn a_machine_config_is_ready_when_its_pool_has_rolled_it_out() {
    let cluster = support::openshift4();
    let project = Project::on(cluster);
    let configure = |annotations: &str| {
        let head = "apiVersion: machineconfiguration.openshift.io/v1, metadata: {name: @ID@";
        project.write(
            "machines.yaml",
            format!(
                "{{kind: MachineConfigPool, {head}}}, spec: {{machineConfigSelector: {{matchLabels: {{role: @ID@}}}}}}}}\n---\n\
                 {{kind: MachineConfig, {head}, labels: {{role: @ID@}}, annotations: {{{annotations}}}}}, spec: {{fips: false}}}}"
            ),
        );
    };
    project.write("inventory.yaml", "components: {machines: {source: machines.yaml}}");
    configure(&format!("{STAGE}: hang"));
    project.run("install --no-wait").succeeds();
    let pool = project.expand("/apis/machineconfiguration.openshift.io/v1/machineconfigpools/@ID@");
    cluster.wait_for(&pool, |pool| pool["status"]["updatedMachineCount"] == 0);
    project.run("install --timeout 1s").exits(1).says(&project.expand("pool @ID@: 0 of 1 machines updated"));
    configure("");
    project.run("install").succeeds();
    assert_eq!(cluster.get(&pool)["status"]["configuration"]["source"][0]["name"], project.id());
}
