//! Charts, rendered by the real Helm.

mod adoption;
mod both_phases;
mod hooks;
mod inputs;
mod moving_in;
mod passwords;
mod repository;
mod rollback;

use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{self, Project, documents};

const CHART: &str = r#"{"apiVersion": "v2", "name": "app", "version": "1.0.0"}"#;

const HELM_INSTALL: [&str; 6] = ["install", "app", "./chart", "--namespace", "@NS@", "--create-namespace"];

/// Generates a password on every render, and never looks for an earlier one.
const DATABASE: &str = r#"
{{- $password := randAlphaNum 24 }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ $password | b64enc }}
  url: {{ printf "db://app:%s@%s" $password (.Values.host | default "one") | b64enc }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data: {upgrade: "{{ .Release.IsUpgrade }}"}
"#;

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pumps.@ID@.example}
spec:
  group: @ID@.example
  scope: Namespaced
  names: {kind: Pump, plural: pumps}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

fn with_chart(project: Project, templates: &str) -> Project {
    with_chart_for("helm", project, templates)
}

fn with_chart_for(helm: &str, project: Project, templates: &str) -> Project {
    project.write("inventory.yaml", "components: {app: {source: chart, namespace: @NS@}}");
    project.write("chart/Chart.yaml", CHART).write("chart/templates/all.yaml", templates);
    project.with_tool(helm)
}

fn live(project: &Project, path: &str) -> Value {
    support::kubernetes().get(&project.expand(&format!("/api/v1/namespaces/@NS@/{path}")))
}

fn secret(project: &Project, key: &str) -> String {
    let encoded = live(project, "secrets/db")["data"][key].take();
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
}

#[test]
fn a_generated_password_survives_a_change_of_values() {
    let project = with_chart(Project::on(support::kubernetes()), DATABASE);
    project.run("install").succeeds();
    let password = secret(&project, "password");
    assert_eq!(live(&project, "configmaps/facts")["data"]["upgrade"], "false");

    project
        .run("install -e app.host=two.example")
        .succeeds()
        .says("kept what the chart generated")
        .never_says(&password);
    assert_eq!(secret(&project, "password"), password);
    assert_eq!(secret(&project, "url"), format!("db://app:{password}@two.example"));
    assert_eq!(live(&project, "configmaps/facts")["data"]["upgrade"], "true");

    // With the same inputs the recorded render serves, and Helm is not needed.
    project.env("PATH", "/nonexistent").run("plan --check -e app.host=two.example").succeeds();
}

#[test]
fn a_helm_release_is_adopted_with_its_password() {
    let hook = "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: EVENT, annotations: {helm.sh/hook: EVENT}}}";
    let hooks = hook.replace("EVENT", "pre-install") + &hook.replace("EVENT", "pre-upgrade");
    let project = with_chart(Project::on(support::kubernetes()), &format!("{DATABASE}{hooks}"));
    project.run_tool("helm", &HELM_INSTALL).succeeds();
    let (password, before) = (secret(&project, "password"), live(&project, "secrets/db"));
    let install_hook = live(&project, "configmaps/pre-install");

    project.run("install").exits(1).says("Helm").says("--adopt");
    project.run("install --adopt -e app.host=two").succeeds().never_says(&password);
    assert_eq!(live(&project, "secrets/db")["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(secret(&project, "password"), password);
    assert_eq!(secret(&project, "url"), format!("db://app:{password}@two"));
    assert_eq!(live(&project, "configmaps/pre-install"), install_hook);
    live(&project, "configmaps/pre-upgrade");
    project.run("plan --check -e app.host=two").succeeds();
}

#[test]
fn a_careless_chart_and_odd_values_give_what_helm_installs() {
    let templates = r#"
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  twice: {{ b64enc "first" }}
  twice: {{ b64enc "last" }}
  empty: {{ b64enc "" }}
  odd: {{ b64enc .Values.odd }}
"#;
    let values = r#"{odd: "a\x85b\x7fc\u2028"}"#;
    let [ours, helms] = [(); 2].map(|()| with_chart(Project::on(support::kubernetes()), templates));
    ours.write("inventory.yaml", format!("components: {{app: {{source: chart, namespace: @NS@, vars: {values}}}}}"));
    ours.run("install").succeeds();
    helms.write("chart/values.yaml", values);
    helms.run_tool("helm", &HELM_INSTALL).succeeds();

    assert_eq!(live(&ours, "secrets/db")["data"], live(&helms, "secrets/db")["data"]);
    assert_eq!(["twice", "empty", "odd"].map(|key| secret(&ours, key)), ["last", "", "a\u{85}b\u{7f}c\u{2028}"]);
    ours.run("plan --check").succeeds();
}

#[test]
fn a_first_install_sees_the_cluster_and_a_kept_object_outlives_it() {
    let cluster = support::kubernetes();
    let templates = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: facts, annotations: {helm.sh/resource-policy: keep}}
data: {cluster: "{{ (lookup "v1" "Namespace" "" "kube-system").metadata.uid }}"}
"#;
    let project = with_chart(Project::on(cluster), templates).env("HELM_KUBECONTEXT", "another");
    project.run("install").succeeds();
    project.run("uninstall --yes").succeeds();
    let uid = cluster.get("/api/v1/namespaces/kube-system")["metadata"]["uid"].take();
    assert_eq!(live(&project, "configmaps/facts")["data"]["cluster"], uid);
}

#[test]
fn with_either_helm_a_chart_knows_the_cluster_and_an_outdated_release_is_adopted() {
    let facts = r#"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sees}
data: {facts: '{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}'}
"#;
    for helm in ["helm", "helm3"] {
        let project = with_chart_for(helm, Project::on(support::kubernetes()), DATABASE);
        project.run_tool(helm, &HELM_INSTALL).succeeds();
        let password = secret(&project, "password");
        add_to_release(&project, "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}}");

        project.write("chart/templates/facts.yaml", facts).run("install --adopt").succeeds();
        assert_eq!(secret(&project, "password"), password, "{helm}");
        assert_eq!(live(&project, "configmaps/sees")["data"]["facts"], "34 true", "{helm}");
    }
}

/// Makes Helm's own record say that it installed this too, as it might have before the cluster was upgraded.
fn add_to_release(project: &Project, manifest: &str) {
    let path = project.expand("/api/v1/namespaces/@NS@/secrets/sh.helm.release.v1.app.v1");
    let stored = support::kubernetes().get(&path);
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(stored["data"]["release"].as_str().unwrap()).unwrap());
    let mut release: Value = serde_json::from_reader(flate2::read::GzDecoder::new(&packed.unwrap()[..])).unwrap();
    release["manifest"] = json!(format!("{}\n---\n{manifest}\n", release["manifest"].as_str().unwrap()));
    // Helm reads a record that is not compressed too.
    let stored = BASE64_STANDARD.encode(BASE64_STANDARD.encode(release.to_string()));
    support::kubernetes().merge_patch(&path, json!({"data": {"release": stored}}));
}

#[test]
fn a_chart_brings_its_own_crds_and_removed_versions() {
    let cluster = support::kubernetes();
    let templates = "
{apiVersion: @ID@.example/v1, kind: Pump, metadata: {name: a}}
---
{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: 1}}
";
    let project = with_chart(Project::on(cluster), templates);
    project.write("chart/crds/pump.yaml", format!("---\n# Source: app/templates/copied.yaml{CRD}"));
    assert_eq!(project.run("install --json").succeeds().count("created"), 4);

    // The Pump leaves the chart, and the CRD stays as Helm would leave it.
    project.write("chart/templates/all.yaml", "");
    std::fs::remove_file(project.path("chart/crds/pump.yaml")).unwrap();
    assert_eq!(project.run("install --prune --json").succeeds().count("deleted"), 2);
    assert!(cluster.list(&project.expand("/apis/@ID@.example/v1/pumps")).is_empty());
}

#[test]
fn a_chart_is_told_of_crds_that_arrive_in_the_same_run() {
    let cluster = support::kubernetes();
    let templates = r#"
{{- if not (.Capabilities.APIVersions.Has "@ID@.example/v1/Pump") }}{{ fail "install the pumps first" }}{{ end }}
{apiVersion: @ID@.example/v1, kind: Pump, metadata: {name: a}}
"#;
    let project = with_chart(Project::on(cluster), templates);
    project.run("install").exits(2).says("install the pumps first");

    project.write("pumps/Chart.yaml", CHART).write("pumps/templates/crd.yaml", CRD);
    project.write("inventory.yaml", "components: {app: {source: chart, namespace: @NS@}, pumps: {source: pumps}}");
    project.run("install").succeeds();
    cluster.get(&project.expand("/apis/@ID@.example/v1/namespaces/@NS@/pumps/a"));
}

#[test]
fn without_a_cluster_a_chart_sees_the_named_platform() {
    let templates = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  facts: {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "route.openshift.io/v1" }} {{ .Values.text }}
"#;
    let project = with_chart(Project::new(), templates);
    project.write("inventory.yaml", "components: {app: {source: chart, vars: {text: 'a,b=c 004 é'}}}");
    let facts =
        |flags: &str| documents(&project.run(&format!("render {flags}")).succeeds().stdout)[0]["data"]["facts"].take();
    assert_eq!(facts("--platform kubernetes --kube-version 1.28"), "28 false a,b=c 004 é");
    assert_eq!(facts("--platform openshift-4"), "34 true a,b=c 004 é");
}

#[test]
fn a_secret_value_reaches_helm_by_stdin_alone_and_is_masked() {
    let templates = r#"
{{- if .Values.refuse }}{{ fail (printf "no good: %s, %q, %s" .Values.token .Values.token (b64enc .Values.token)) }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {token: {{ .Values.token | quote }} }}
"#;
    let cluster = support::kubernetes();
    let project = with_chart(Project::on(cluster), templates);
    let vars = r#"{token: {$secret: 'marker"7f3a'}}"#;
    project.write("inventory.yaml", format!("components: {{app: {{source: chart, namespace: @NS@, vars: {vars}}}}}"));
    // Notes Helm's arguments, environment and temporary files, and then is Helm.
    let spy = format!(
        "#!/bin/sh\nPATH=/usr/bin:/bin\n{{ echo \"$@\"; env; grep -r '' \"$TMPDIR\"; }} >> seen\nexec {} \"$@\"\n",
        support::tool("helm").display()
    );
    project.write("spy/helm", spy);
    std::fs::set_permissions(project.path("spy/helm"), PermissionsExt::from_mode(0o755)).unwrap();
    let spy = project.path("spy");
    let project = project.env("PATH", spy);

    let refusal = project.run("install -e app.refuse=true").exits(2).says("app").says("no good").says("all.yaml");
    refusal.never_says("7f3a").never_says(&BASE64_STANDARD.encode("marker\"7f3a"));
    assert_eq!(cluster.try_get(&project.expand("/api/v1/namespaces/@NS@")), None);
    project.run("render --platform kubernetes").succeeds().says("token").never_says("7f3a");
    project.run("install --report report.json").succeeds().never_says("7f3a");
    assert_eq!(live(&project, "configmaps/a")["data"]["token"], "marker\"7f3a");
    assert!(project.read("seen").contains("--values=-"));
    assert!(!project.read("seen").contains("7f3a") && !project.read("report.json").contains("7f3a"));
}

#[test]
fn a_component_has_charts_and_kustomizations_as_tasks() {
    let template =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {{ toJson .Values.data }} }";
    let project = with_chart(Project::new(), template).with_tool("kustomize");
    project.write("chart/values.yaml", "data: {kept: a, dropped: b}");
    project.write("inventory.yaml", "components: {app: {source: own, vars: {word: hello}}}");
    project.write(
        "own/more/kustomization.yaml",
        "configMapGenerator: [{name: more, options: {disableNameSuffixHash: true}}]",
    );
    project.write(
        "own/component.yaml",
        "
vars: {word: {type: string}}
tasks:
  one: {helm: {chart: ../chart, release: one, namespace: a, values: {data: {word: '{{ word }}', dropped: null}}}}
  two: {helm: {chart: ../chart, release: two}, needs: [one]}
  more: {kustomize: more, needs: [two]}
",
    );
    let objects = documents(&project.run("render --platform kubernetes").succeeds().stdout);
    let found: Vec<_> = objects
        .iter()
        .map(|object| json!([object["metadata"]["namespace"], object["metadata"]["name"], object["data"]]))
        .collect();
    let one = json!(["a", "one", {"kept": "a", "word": "hello"}]);
    assert_eq!(
        found,
        [one, json!(["default", "two", {"kept": "a", "dropped": "b"}]), json!(["default", "more", null])]
    );
}

#[test]
fn a_chart_has_tasks_and_outputs_and_takes_one_that_is_known_only_after_a_write() {
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {peer: '{{ .Values.peer }}'} }";
    let project = with_chart(Project::on(support::kubernetes()), template);
    project.write(
        "inventory.yaml",
        "components:
  first:
    source: chart
    namespace: @NS@
    tasks: {made: {read: {apiVersion: v1, kind: ConfigMap, name: first}}}
    outputs: {uid: '{{ tasks.made.object.metadata.uid }}'}
  second: {source: chart, namespace: @NS@, vars: {peer: {$output: first.uid}}}",
    );
    project.run("plan").succeeds().says("known after first");
    project.run("install").succeeds();
    assert_eq!(
        live(&project, "configmaps/second")["data"]["peer"],
        live(&project, "configmaps/first")["metadata"]["uid"]
    );
    project.run("plan --check").succeeds();
}

#[test]
fn an_account_that_cannot_list_secrets_installs_a_chart() {
    let cluster = support::kubernetes();
    let project = with_chart(Project::on(cluster), DATABASE);
    let everything = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}]);
    let all_but_listing = json!([
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "create", "patch"]},
    ]);
    for (namespace, rules) in [(project.record_namespace(), everything), (project.namespace(), all_but_listing)] {
        cluster.create_namespace(&namespace);
        let rbac = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}");
        cluster.create(&format!("{rbac}/roles"), json!({"metadata": {"name": "given"}, "rules": rules}));
        let (role, user) = (json!({"kind": "Role", "name": "given"}), json!({"kind": "User", "name": project.id()}));
        let binding = json!({"metadata": {"name": "given"}, "roleRef": role, "subjects": [user]});
        cluster.create(&format!("{rbac}/rolebindings"), binding);
        let absent = format!("/api/v1/namespaces/{namespace}/secrets/absent");
        support::eventually("the role is in force", || {
            cluster.request("GET", &absent, &[("impersonate-user", project.id())], None).code == 404
        });
    }
    project.run("install --as @ID@").succeeds().says("may not list Secrets");
    assert_eq!(secret(&project, "password").len(), 24);
    project.run("plan --check --as @ID@").succeeds();
}

#[test]
fn a_missing_helm_says_how_to_install_it() {
    let project = with_chart(Project::new(), DATABASE).env("PATH", "/nonexistent");
    project.run("render --platform kubernetes").exits(2).says("app").says("helm.sh/docs/intro/install");
}
