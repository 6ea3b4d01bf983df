//! OpenShift Templates, with `oc process` as the judge.

use serde_json::Value;

use crate::support::{self, Project, documents, original};

const TEMPLATE: &str = r#"
apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: shop}
labels: {template: shop, "${NAME}.example/tier": "${TIER}"}
parameters:
- {name: NAME, required: true}
- {name: TIER, value: front}
- {name: EMPTY}
- {name: REPLICAS, value: "1"}
- {name: PORTS, value: '[{"port": 80}]'}
- {name: NAMESPACE, value: elsewhere}
- {name: TEXT}
objects:
- apiVersion: example.com/v1
  kind: Shop
  metadata:
    name: ${NAME}-${TIER}
    namespace: hard-coded
    labels: {template: replaced, own: kept}
  spec:
    replicas: ${{REPLICAS}}
    quoted: ${REPLICAS}
    ports: ${{PORTS}}
    notJson: ${{TIER}}
    nothing: ${{EMPTY}}
    embedded: x${{REPLICAS}}
    script: echo ${HOME} $NAME ${{HOME}} "${EMPTY}"
    ${TIER}-key: ["${TEXT}", 1.5, true]
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: "${NAME}", namespace: "${NAMESPACE}-2"}
"#;

fn by_name(mut objects: Vec<Value>) -> Vec<Value> {
    objects.sort_by_key(|object| object["metadata"]["name"].to_string());
    objects
}

#[test]
fn a_template_gives_what_oc_process_gives() {
    let project = Project::new();
    project.write("shop.yaml", TEMPLATE);
    let vars = r#"{NAME: till, REPLICAS: 3, TEXT: 'a: "b" # 004'}"#;
    project.write("inventory.yaml", format!("components: {{shop: {{source: shop.yaml, vars: {vars}}}}}"));
    let arguments = ["process", "--local", "-f", "shop.yaml", "NAME=till", "REPLICAS=3", r#"TEXT=a: "b" # 004"#];
    let theirs: Value = serde_json::from_str(&project.run_tool("oc", &arguments).succeeds().stdout).unwrap();
    let theirs = by_name(theirs["items"].as_array().unwrap().clone());
    assert_eq!(theirs.len(), 2);

    let render = || by_name(documents(&project.run("render --platform kubernetes").succeeds().stdout));
    assert_eq!(render(), theirs);

    // The same Template as OpenShift 3 exported it: JSON, with no group.
    let mut legacy = documents(TEMPLATE).remove(0);
    legacy["apiVersion"] = "v1".into();
    project.write("shop.yaml", legacy.to_string());
    assert_eq!(render(), theirs);
}

#[test]
fn a_wrong_or_missing_parameter_is_named() {
    let project = Project::new();
    project.write("shop.yaml", TEMPLATE);
    project.write("inventory.yaml", "components: {shop: {source: shop.yaml, vars: {NAME: a, REPLICA: 3}}}");
    project.run("render --platform kubernetes").exits(2).says("did you mean `REPLICAS`?");
    project.write("inventory.yaml", "components: {shop: {source: shop.yaml}}");
    project.run("render --platform kubernetes").exits(2).says("`NAME`").says("required");
}

#[test]
fn a_generated_parameter_is_made_once() {
    let cluster = support::kubernetes();
    let project = Project::on(cluster);
    project.write("inventory.yaml", "components: {db: {source: db.yaml, namespace: @NS@}}").write(
        "db.yaml",
        r#"
apiVersion: v1
kind: Template
parameters:
- {name: PASSWORD, generate: expression, from: "pw[a-f0-9]{20}"}
- {name: USER, value: first}
objects:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {url: "${USER}:${PASSWORD}"}}
"#,
    );
    let url = || cluster.get(&project.expand("/api/v1/namespaces/@NS@/configmaps/db"))["data"]["url"].clone();

    project.run("install").succeeds();
    let password = url().as_str().unwrap().strip_prefix("first:").unwrap().to_owned();
    assert!(regex::Regex::new("^pw[a-f0-9]{20}$").unwrap().is_match(&password), "{password}");
    project.run("plan --check").succeeds();

    project.run("plan -e db.USER=second").succeeds().says("data.url: (another secret)").never_says(&password);
    project.run("install -e db.USER=second").succeeds();
    assert_eq!(url(), format!("second:{password}"));
}

#[test]
fn a_password_outlives_a_rename_and_the_record_everywhere() {
    let cluster = support::kubernetes();
    let project = Project::on(cluster);
    project.write("inventory.yaml", "components: {db: {source: db.yaml, namespace: @NS@}}").write(
        "db.yaml",
        r#"
apiVersion: v1
kind: Template
parameters: [{name: PASSWORD, generate: expression, from: "[a-z]{20}"}]
objects:
- {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "${PASSWORD}"}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: {containers: [{name: a, image: web, env: [{name: PASSWORD, value: "${PASSWORD}"}]}]}
"#,
    );
    let uses = || {
        let secret = cluster.get(&project.expand("/api/v1/namespaces/@NS@/secrets/db"));
        let deployment = cluster.get(&project.expand("/apis/apps/v1/namespaces/@NS@/deployments/web"));
        [secret["data"].clone(), deployment["spec"].clone()]
    };
    project.run("install").succeeds();
    let before = uses();

    project.write("inventory.yaml", "components: {database: {source: db.yaml, namespace: @NS@}}");
    project.run("install").succeeds();
    assert_eq!(uses(), before);
    project.run("plan --check").succeeds();

    cluster.delete(&project.expand("/api/v1/namespaces/@ID@-record/secrets/fitout.@ID@"));
    project.run("install").succeeds();
    assert_eq!(uses(), before);
}

#[test]
fn a_parameter_that_a_rollback_took_away_returns_with_its_value() {
    let cluster = support::kubernetes();
    let project = Project::on(cluster);
    project.write("inventory.yaml", "components: {db: {source: db.yaml, namespace: @NS@}}");
    let install = |parameters: &str, text: &str| {
        let objects = format!("[{{apiVersion: v1, kind: ConfigMap, metadata: {{name: db}}, data: {{url: '{text}'}}}}]");
        let template = format!("{{apiVersion: v1, kind: Template, parameters: [{parameters}], objects: {objects}}}");
        project.write("db.yaml", template).run("install").succeeds();
        cluster.get(&project.expand("/api/v1/namespaces/@NS@/configmaps/db"))["data"]["url"].take()
    };
    let with_password = || install("{name: PASSWORD, generate: expression, from: '[a-z]{20}'}", "app:${PASSWORD}");
    install("", "none");
    let first = with_password();
    project.run("rollback --yes").succeeds();
    assert_eq!(with_password(), first);
}

#[test]
fn a_password_that_oc_generated_is_not_replaced() {
    let cluster = support::kubernetes();
    let project = Project::on(cluster);
    project.write("inventory.yaml", "components: {db: {source: db.yaml, namespace: @NS@}}").write(
        "db.yaml",
        r#"
apiVersion: template.openshift.io/v1
kind: Template
parameters: [{name: PASSWORD, generate: expression, from: "[a-z]{20}"}]
objects: [{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "${PASSWORD}"}}]
"#,
    );
    cluster.create_namespace(&project.namespace());
    project.write("made.json", project.run_tool("oc", &["process", "--local", "-f", "db.yaml"]).succeeds().stdout);
    project.run_tool("oc", &["create", "--namespace", "@NS@", "-f", "made.json"]).succeeds();
    let password = || cluster.get(&project.expand("/api/v1/namespaces/@NS@/secrets/db"))["data"]["password"].take();
    let theirs = password();

    project.run("install").succeeds();
    project.run("plan --check").succeeds();
    assert_eq!(password(), theirs);
    project.run("install -e db.PASSWORD=mine").succeeds();
    assert_eq!(password(), "bWluZQ==");
}

#[test]
#[ignore = "reads ../shared"]
fn the_original_poolboy_template_installs_and_keeps_a_claims_template() {
    let cluster = support::kubernetes();
    let project = Project::on(cluster);
    project.write_bytes("poolboy.yaml", original("poolboy-template.yaml")).write(
        "inventory.yaml",
        "components: {old: {source: poolboy.yaml, vars: {NAMESPACE: @NS@, SERVICE_NAME: @ID@, OPERATOR_DOMAIN: @ID@.example}}}",
    );
    let run = project.run("install --json").succeeds().says("converted from apiextensions.k8s.io/v1beta1");
    assert_eq!(run.count("created"), 12);
    project.run("plan --check").succeeds();

    let spec = serde_json::json!({
        "undeclared": {"a": 1},
        "resources": [{"template": {"kind": "Database", "spec": {"sizes": [{"gb": 3}]}}}],
    });
    let claims = project.expand("/apis/@ID@.example/v1/namespaces/@NS@/resourceclaims");
    let api_version = project.expand("@ID@.example/v1");
    let claim = serde_json::json!({"apiVersion": api_version, "kind": "ResourceClaim", "metadata": {"name": "a"}, "spec": spec});
    cluster.create(&claims, claim);
    assert_eq!(cluster.get(&format!("{claims}/a"))["spec"], spec);
}

#[test]
#[ignore = "reads ../shared"]
fn an_object_exported_from_a_live_cluster_is_a_source() {
    let cluster = support::kubernetes();
    let project = Project::on(cluster);
    let exported = original("descheduler-clusterrole-live.yaml").replace("\n  name: descheduler\n", "\n  name: @ID@\n");
    project.write("role.yaml", &exported).write("inventory.yaml", "components: {role: {source: role.yaml}}");
    assert_eq!(project.run("install --json").succeeds().count("created"), 1);
    project.run("plan --check").succeeds();

    let live = cluster.get(&project.expand("/apis/rbac.authorization.k8s.io/v1/clusterroles/@ID@"));
    assert_eq!(live["rules"], documents(&project.expand(&exported))[0]["rules"]);
    assert!(!live.to_string().contains("last-applied") && !live.to_string().contains("argocd"), "{live}");
}
