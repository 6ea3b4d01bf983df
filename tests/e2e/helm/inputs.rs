//! What a render reads besides its values, and how often Helm is started for it.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{CHART, CRD, live, with_chart};
use crate::support::{self, Output, Project, Site, documents};

/// Puts a script in Helm's place that counts its starts.
fn counting_starts(project: Project) -> Project {
    project
        .write("spy/helm", format!("#!/bin/sh\nprintf x >> starts\nexec {} \"$@\"\n", support::tool("helm").display()));
    std::fs::set_permissions(project.path("spy/helm"), PermissionsExt::from_mode(0o755)).unwrap();
    let spy = project.path("spy");
    project.env("PATH", spy)
}

fn starts_in(project: &Project, run: impl FnOnce() -> Output) -> usize {
    project.write("starts", "");
    run();
    project.read("starts").len()
}

fn config_maps(project: &Project) -> String {
    project.expand("/api/v1/namespaces/@NS@/configmaps")
}

#[test]
fn a_chart_is_rendered_again_when_an_answer_changes_and_only_then() {
    let cluster = support::kubernetes();
    let templates = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: sees}
data:
  found: {{ dig "data" "used" "nothing" (lookup "v1" "ConfigMap" .Release.Namespace "theirs") }}
  pumps: "{{ .Capabilities.APIVersions.Has "@ID@.example/v1/Pump" }}"
  revision: "{{ .Release.Revision }} {{ .Release.IsUpgrade }}"
  version: {{ .Capabilities.KubeVersion.Version }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}}
"#;
    let project = counting_starts(with_chart(Project::on(cluster), templates));
    project.write("chart/templates/NOTES.txt", "Visit revision {{ .Release.Revision }}");
    let sees = |key: &str| live(&project, "configmaps/sees")["data"][key].take();
    let hook = || live(&project, "configmaps/hook")["metadata"]["uid"].take();
    let install = || project.run("install").succeeds();
    let starts = || starts_in(&project, install);
    project.run("plan").succeeds().never_says("Visit");
    assert_eq!(starts_in(&project, || install().says("Visit revision 1")), 1);
    assert_eq!([sees("found"), sees("revision")], ["nothing", "1 false"]);
    assert_eq!(sees("version"), cluster.get("/version")["gitVersion"]);
    let first_hook = hook();
    assert_eq!(starts_in(&project, || install().never_says("Visit")), 0);

    // A new answer that makes no difference costs one start, and writes nothing.
    let head = || cluster.get(&project.expand("/api/v1/namespaces/@ID@-record/secrets/fitout.@ID@"));
    let before = head();
    cluster.create(&config_maps(&project), json!({"metadata": {"name": "theirs"}, "data": {"unused": "a"}}));
    assert_eq!([starts(), starts()], [1, 0]);
    assert_eq!((hook(), head()), (first_hook.clone(), before));

    cluster.merge_patch(&format!("{}/theirs", config_maps(&project)), json!({"data": {"used": "this"}}));
    install().says("Visit revision 2");
    assert_eq!([sees("found"), sees("revision"), sees("pumps")], ["this", "2 true", "false"]);
    assert_ne!(hook(), first_hook);

    let crd = documents(&project.expand(CRD)).remove(0);
    cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd);
    support::eventually("the chart sees the CRD", || install().code == Some(0) && sees("pumps") == "true");
    assert_eq!((sees("revision"), starts()), (json!("3 true"), 0));
}

#[test]
fn a_random_value_costs_a_second_start_only_where_it_can_be_kept_or_marked() {
    let templates = r#"
{apiVersion: v1, kind: ConfigMap, metadata: {name: seed}, data: {seed: "{{ randAlphaNum 16 }}", size: "{{ .Values.size }}"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: { {{ if .Values.password }}password: "{{ randAlphaNum 16 }}"{{ end }} }}
"#;
    for (password, first_starts) in [(false, 1), (true, 2)] {
        let project = counting_starts(with_chart(Project::on(support::kubernetes()), templates));
        let install = |size: u8| {
            project.write("chart/values.yaml", format!("size: {size}\npassword: {password}\n"));
            starts_in(&project, || project.run("install").succeeds())
        };
        let config = |key: &str| live(&project, "configmaps/seed")["data"][key].take();
        assert_eq!(install(1), first_starts);
        let seed = config("seed");
        assert_eq!((install(2), config("size"), config("seed")), (2, json!("2"), seed));
    }
}

#[test]
fn a_chart_sees_what_it_needs_in_the_same_run_and_keeps_what_it_makes_only_if_absent() {
    let copies = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: copy}
data:
  password: {{ required "no database" (dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "db")) }}
  address: {{ required "no address" (dig "spec" "clusterIP" "" (lookup "v1" "Service" .Release.Namespace "db")) }}
{{- if not (lookup "v1" "ServiceAccount" .Release.Namespace "once") }}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: once}}
{{- end }}
"#;
    let database = r#"
{{- $found := lookup "v1" "Secret" .Release.Namespace "db" }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: {{ dig "data" "password" (randAlphaNum 12 | b64enc) $found }} }}
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{port: 1}]}}
"#;
    let project = with_chart(Project::on(support::kubernetes()), copies);
    project.write("db/Chart.yaml", CHART).write("db/templates/all.yaml", database);
    let inventory =
        "components: {app: {source: chart, namespace: @NS@, needs: [db]}, db: {source: db, namespace: @NS@}}";
    project.write("inventory.yaml", inventory).run("plan").succeeds().says("known after db/");
    project.write(
        "chart/templates/NOTES.txt",
        r#"Use {{ dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace "db") | b64dec }}"#,
    );
    project.run("install").succeeds().says("Use (secret)");
    let copy = live(&project, "configmaps/copy")["data"].take();
    assert_eq!(copy["password"], live(&project, "secrets/db")["data"]["password"]);
    assert_eq!(copy["address"], live(&project, "services/db")["spec"]["clusterIP"]);
    project.run("plan --check --prune").succeeds();
    project.env("PATH", "/nonexistent").run("plan --check --prune").succeeds();
}

#[test]
fn with_no_cluster_a_lookup_finds_nothing_and_all_failing_charts_are_named() {
    let templates = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {found: "{{ lookup "a.example/v1" "A" "a" "a" }} {{ (lookup "a.example/v1" "A" "" "").items }} {{ (lookup "v1" "Node" "" "").items }}"}
{{- with .Values.refuse }}{{ fail . }}{{ end }}
"#;
    let project = with_chart(Project::new(), templates);
    project.write("chart/values.yaml", "size: 1");
    project
        .write("inventory.yaml", "components: {a: {source: chart, vars: {size: 2}}, b: {source: chart, namespace: b}}");
    project.write("prod.yaml", "components:\n  a: {vars: {size: null}}");
    let rendered = project.run("render --platform kubernetes -i inventory.yaml -i prod.yaml").succeeds();
    rendered.says("map[] [] []").says("the null at prod.yaml:2 unsets size, so the chart's default returns");
    let failed = project.run("render --platform kubernetes --json -e a.refuse=first -e b.refuse=second").exits(2);
    failed.says("Rendering a, b").says("2 charts cannot be rendered").says("first").says("second");
}

#[test]
fn a_folders_dependencies_are_fetched_by_its_lock_and_it_is_left_untouched() {
    let named = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Chart.Name }}-{{ .Chart.Version }}'}}";
    let (project, site) = (with_chart(Project::new(), named), Site::start());
    let chart = |name: &str, version: &str, dependencies: Value| {
        json!({"apiVersion": "v2", "name": name, "version": version, "dependencies": dependencies}).to_string()
    };
    project.write("near/Chart.yaml", chart("near", "0.1.0", json!([]))).write("near/templates/a.yaml", named);
    project.write("far/Chart.yaml", chart("far", "1.1.0", json!([]))).write("far/templates/a.yaml", named);
    for version in ["1.1.0", "1.2.0"] {
        project.run_tool("helm", &["package", "far", "--version", version, "--destination", "site"]).succeeds();
    }
    project.run_tool("helm", &["repo", "index", "site"]).succeeds();
    site.put_folder("", &project.path("site"));
    let far =
        |version: &str| json!({"name": "far", "repository": format!("http://{}", site.address), "version": version});
    let near = json!({"name": "near", "repository": "file://../near", "version": "0.1.0"});
    project.write("chart/Chart.yaml", chart("app", "1.0.0", json!([far("^1"), near])));
    project.run("render --platform kubernetes").exits(2).says("Chart.yaml:1").says("no Chart.lock pins");

    project.write("chart/Chart.lock", json!({"dependencies": [far("1.1.0"), near]}).to_string());
    project.run("vendor").succeeds().says("far-1.1.0");
    std::fs::remove_dir_all(project.path("../home/.cache")).unwrap();
    project.run("render --platform kubernetes --offline").succeeds().says("name: far-1.1.0").says("name: near-0.1.0");
    assert!(!project.path("chart/charts").exists());
}
