//! `init` from a helmfile that the real helmfile has installed, and from the releases in a cluster.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{HELM_INSTALL, live, with_chart, with_chart_for};
use crate::support::{self, Project, Site, documents};

const APP: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
data:
  password: {{ .Values.auth.password | b64enc }}
  generated: {{ randAlphaNum 20 | b64enc }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }} }
spec:
  replicas: 0
  selector: {matchLabels: {app: {{ .Release.Name }} }}
  template:
    metadata: {labels: {app: {{ .Release.Name }} }}
    spec:
      containers:
        - {name: a, image: a, args: [{{ omit .Values "auth" | toJson | quote }}], envFrom: [{secretRef: {name: {{ .Release.Name }} }}]}
"#;

const HELMFILE: &str = r#"
environments:
  dev: {values: [{size: 1}]}
  prod: {values: [{size: 3}], secrets: [prod.sops.yaml]}
---
helmDefaults: {timeout: 600}
releases:
  - name: db
    namespace: @NS@
    chart: ./chart
    labels: {tier: data}
    values: [db.yaml, {removed: null}]
    secrets: [db.sops.yaml]
    set: [{name: size, value: {{ .Values.size }} }, {name: "zones[1]", value: "007"}]
  - name: web
    namespace: @NS@
    chart: ./chart
    needs: [@NS@/db]
    values: [web.yaml.gotmpl]
    hooks: [{events: [cleanup], command: /bin/true}]
  - {name: old, namespace: @NS@, chart: ./chart, installed: false}
"#;

/// As much of the plugin helm-secrets as helmfile uses.
fn add_secrets_plugin(project: &Project) {
    let plugin = "../home/.local/share/helm/plugins/secrets";
    project.write(&format!("{plugin}/plugin.yaml"), "{name: secrets, version: 4.6.0, command: $HELM_PLUGIN_DIR/run}");
    project.write(&format!("{plugin}/run"), "#!/bin/sh\nexec sops --decrypt \"$2\"\n");
    std::fs::set_permissions(project.path(&format!("{plugin}/run")), PermissionsExt::from_mode(0o755)).unwrap();
}

/// Returns the recipient.
fn make_key(project: &Project) -> String {
    project.run_tool("age-keygen", &["-o", "../home/key.txt"]).succeeds();
    project.run_tool("age-keygen", &["-y", "../home/key.txt"]).succeeds().stdout.trim().to_owned()
}

fn with_sops(project: Project) -> Project {
    let key = project.path("../home/key.txt");
    project.with_tool("sops").env("SOPS_AGE_KEY_FILE", key)
}

fn assert_no_file_holds(project: &Project, text: &str) {
    for entry in
        walkdir::WalkDir::new(project.path("")).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file())
    {
        assert!(!String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).contains(text), "{:?}", entry.path());
    }
}

fn state(project: &Project, release: &str) -> [Value; 2] {
    let path = project.expand(&format!("/apis/apps/v1/namespaces/@NS@/deployments/{release}"));
    [live(project, &format!("secrets/{release}"))["data"].take(), support::kubernetes().get(&path)["spec"].take()]
}

#[test]
fn what_helmfile_installed_moves_in_with_no_new_password_and_no_restart() {
    let project = with_sops(with_chart_for("helm3", Project::on(support::kubernetes()), APP)).with_tool("helmfile");
    std::fs::remove_file(project.path("inventory.yaml")).unwrap();
    add_secrets_plugin(&project);
    let recipient = make_key(&project);
    project.write("chart/values.yaml", "removed: default").write("db.yaml", "{zones: [a, b], removed: mine}");
    project.write(
        "web.yaml.gotmpl",
        "auth: {password: {{ .Values | get \"token\" \"in-dev\" }} }\nplace: {{ .Environment.Name }}",
    );
    project.write("db.sops.yaml", "auth: {password: correct-horse}").write("prod.sops.yaml", "token: battery-staple");
    for file in ["db.sops.yaml", "prod.sops.yaml"] {
        project.run_tool("sops", &["--encrypt", "--age", &recipient, "--in-place", file]).succeeds();
    }
    project.write("helmfile.yaml.gotmpl", HELMFILE).run_tool("helmfile", &["--environment", "prod", "sync"]).succeeds();
    let before = ["db", "web"].map(|release| state(&project, release));

    let said = project.run("init --from helmfile.yaml.gotmpl").succeeds().says("-i inventory.yaml -i prod.yaml");
    said.says("The `hooks` of web is not carried over").says("export it as WEB_AUTH_PASSWORD");
    ["correct-horse", "battery-staple"].iter().for_each(|secret| assert_no_file_holds(&project, secret));
    let shared = documents(&project.read("inventory.yaml"))[0]["components"].take();
    let carried =
        [&shared["web"]["needs"], &shared["db"]["tags"], &shared["db"]["timeout"], &shared["old"]["installed"]];
    assert_eq!(json!(carried), json!([["db"], ["tier=data"], "600s", false]));
    assert_eq!(documents(&project.read("dev.yaml"))[0]["components"]["db"], json!({"vars": {"size": 1}}));

    let plan = project.run("plan --adopt --json -i inventory.yaml -i prod.yaml").succeeds();
    let fields = plan.events_of("change").into_iter().flat_map(|change| change["fields"].as_array().cloned()).flatten();
    let beyond_marks: Vec<_> =
        fields.filter(|field| !field["path"].as_str().unwrap().starts_with("metadata.")).collect();
    assert!(beyond_marks.is_empty() && plan.contains("\"adopt\""), "{plan}");
    project.run("install --adopt -i inventory.yaml -i prod.yaml").succeeds().never_says("the inventory lacks");
    assert_eq!(["db", "web"].map(|release| state(&project, release)), before);
}

#[test]
fn a_plain_helmfile_needs_no_program() {
    let project = Project::new();
    let helmfile = "
helmDefaults: {postRenderer: ./patch, atomic: true}
repositories: [{name: r, url: 'https://charts.example'}, {name: o, url: registry.example/charts, oci: true}]
releases:
  - {name: app, namespace: a, chart: r/app, version: 1.2.3, values: [app.yaml], set: [{name: adminPassword, value: hunter2}]}
  - {name: app, namespace: b, chart: o/app, version: ~1.10, needs: [a/app], jsonPatches: [{}]}
";
    project.write("old/helmfile.yaml", helmfile).write("old/app.yaml", "a: 1");
    let said = project.run("init --from old/helmfile.yaml").succeeds().never_says("hunter2");
    said.says("`jsonPatches` of b-app").says("`postRenderer` of `helmDefaults`").says("--rollback-on-failure");
    let expected = json!({
        "a-app": {
            "source": {"chart": "app", "repo": "https://charts.example", "version": "1.2.3", "release": "app"},
            "namespace": "a",
            "vars_files": ["old/app.yaml"],
            "vars": {"adminPassword": {"$secret": {"$env": "A_APP_ADMINPASSWORD"}}},
        },
        "b-app": {
            "source": {"chart": "oci://registry.example/charts/app", "version": "~1.10", "release": "app"},
            "namespace": "b",
            "needs": ["a-app"],
        },
    });
    assert_eq!(documents(&project.read("inventory.yaml"))[0]["components"], expected);
    project.run("components").succeeds();
    project.run("init --from old/helmfile.yaml").exits(2).says("never overwrites");
}

#[test]
fn the_releases_of_a_cluster_move_in_with_their_secrets_encrypted_or_left_there() {
    let site = Site::start();
    let project = with_sops(with_chart(Project::on(support::kubernetes()), APP));
    project.run_tool("helm", &["package", "chart", "--destination", "site"]).succeeds();
    project.run_tool("helm", &["repo", "index", "site"]).succeeds();
    site.put_folder("", &project.path("site"));
    // The server is shared, so the name must be this test's alone.
    let install = HELM_INSTALL.map(|word| if word == "app" { "@ID@" } else { word });
    project.run_tool("helm", &[&install[..], &["--set", "auth.password=correct-horse,size=3"]].concat()).succeeds();
    let before = state(&project, project.id());
    let import = |folder: &str| {
        project.run(&format!("init --from-cluster -i {folder}/all.yaml")).succeeds().never_says("correct-horse");
        assert_no_file_holds(&project, "correct-horse");
        let own = documents(&project.read(&format!("{folder}/all.yaml")))[0]["components"][project.id()].take();
        project.write(&format!("{folder}/own.yaml"), json!({"components": {"@ID@": own}}).to_string());
        own
    };
    assert_eq!(import("gap")["source"], json!({"chart": "app", "repo": "FIXME", "version": "1.0.0"}));

    project.run_tool("helm", &["repo", "add", "team", &format!("http://{}", site.address)]).succeeds();
    import("live");
    project.write(".sops.yaml", format!("creation_rules: [{{age: {}}}]", make_key(&project)));
    import("encrypted");
    assert!(project.read(&project.expand("encrypted/values/@ID@.yaml")).contains("$sops"));
    project.run("plan --adopt -i encrypted/own.yaml").succeeds().never_says("the inventory lacks");
    project.run("install --adopt -i live/own.yaml").succeeds();
    assert_eq!(state(&project, project.id()), before);
    project.run("plan --check -i encrypted/own.yaml").succeeds();
}
