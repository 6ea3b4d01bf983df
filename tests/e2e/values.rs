//! The keys of an inventory's component that take a real program or a cluster to tell.

use serde_json::json;

use crate::support::{self, Project, documents};

#[test]
fn a_charts_files_merge_as_with_helm_and_what_sops_encrypts_is_secret() {
    let project = Project::new().with_tool("helm").with_tool("sops").env("SOPS_AGE_KEY_FILE", "key.txt");
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    project.write("chart/values.yaml", "data: {kept: default, removed: default, unset: default}");
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {{ toJson .Values.data }} }";
    project.write("chart/templates/a.yaml", template);
    project.write("a.yaml", "data: {removed: a}").write("b.yaml", "data: {removed: null}");
    project.write("s.yaml", "data: {password: correct-horse, user: plain-user}");
    project.run_tool("age-keygen", &["-o", "key.txt"]).succeeds();
    let recipient = project.run_tool("age-keygen", &["-y", "key.txt"]).succeeds().stdout;
    let encrypt = ["--encrypt", "--age", recipient.trim(), "--encrypted-regex", "password", "--in-place", "s.yaml"];
    project.run_tool("sops", &encrypt).succeeds();
    let entry = "{source: chart, vars_files: [a.yaml, b.yaml, s.yaml], vars: {data: {unset: mine}}}";
    project.write("inventory.yaml", format!("components: {{app: {entry}}}"));
    project.write("prod.yaml", "components:\n  app: {vars: {data: {unset: null}}}");

    let render = "render --platform kubernetes -i inventory.yaml -i prod.yaml";
    project.run(render).succeeds().never_says("correct-horse").says("plain-user");
    let shown = project.run(&format!("{render} --show-secrets")).succeeds();
    let expected = json!({"kept": "default", "unset": "default", "password": "correct-horse", "user": "plain-user"});
    assert_eq!(documents(&shown.stdout)[0]["data"], expected);
}

const WEB: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {text: {{ text }} }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web, envFrom: [{configMapRef: {name: web}}]}]}
";

#[test]
fn a_component_sets_its_timeout_declines_to_roll_and_is_declared_gone() {
    let cluster = support::kubernetes();
    let project = Project::on(cluster);
    cluster.create_namespace(&project.namespace());
    project.write("web.yaml.j2", WEB);
    let never =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: old, annotations: {fitout.dev/ready-when: 'false'}}}";
    project.write("old.yaml", never);
    let declare = |old: &str| {
        let web = "{source: web.yaml.j2, namespace: @NS@, roll_on_config: false, vars: {text: one}}";
        project.write("inventory.yaml", format!("components:\n  web: {web}\n  {old}"));
    };
    declare("old: {source: old.yaml, namespace: @NS@, timeout: 200ms}");
    project.run("install").exits(1).says("gave up after 200ms");

    declare("");
    project.run("plan").succeeds().says("old is not in the inventory");
    declare("old: {source: deleted.yaml, installed: false}");
    let old = project.expand("/api/v1/namespaces/@NS@/configmaps/old");
    project.run("install -e web.text=two").succeeds().says("old has `installed: false`");
    let web = cluster.get(&project.expand("/apis/apps/v1/namespaces/@NS@/deployments/web"));
    assert_eq!(web["spec"]["template"]["metadata"]["annotations"], json!(null));

    project.run("install --prune --tags web").succeeds();
    cluster.get(&old);
    project.run("install --prune").succeeds();
    assert_eq!(cluster.try_get(&old), None);
    project.run("plan --check --prune").succeeds().never_says("installed: false");
}
