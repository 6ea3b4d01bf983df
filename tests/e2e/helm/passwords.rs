//! What a chart generates stays as the cluster has it, and no error shows a password.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{DATABASE, live, secret, with_chart};
use crate::support::{self, Project};

fn set_by_hand(project: &Project, key: &str, text: &str) {
    let path = project.expand("/api/v1/namespaces/@NS@/secrets/db?fieldManager=kubectl-patch");
    support::kubernetes().merge_patch(&path, json!({"data": {key: BASE64_STANDARD.encode(text)}}));
}

#[test]
fn a_hooks_generated_key_outlives_the_record_and_a_rotation_stays() {
    let hook = r#"
apiVersion: v1
kind: Secret
metadata: {name: db, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}
data: {key: {{ randAlphaNum 24 | b64enc }} }
"#;
    let project = with_chart(Project::on(support::kubernetes()), hook);
    project.run("install").succeeds();
    let key = secret(&project, "key");

    support::kubernetes().delete(&project.expand("/api/v1/namespaces/@ID@-record/secrets/fitout.@ID@"));
    project.run("install").succeeds();
    assert_eq!(secret(&project, "key"), key);
    project.run("plan --check").succeeds();

    set_by_hand(&project, "key", "rotated-by-hand");
    project.run("install -e app.host=two").succeeds();
    assert_eq!(secret(&project, "key"), "rotated-by-hand");
}

#[test]
fn a_renamed_component_keeps_what_its_chart_generated() {
    let rest = r#"
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: token}, data: {token: "{{ randAlphaNum 20 }}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}}
"#;
    let project = with_chart(Project::on(support::kubernetes()), &format!("{DATABASE}{rest}"));
    project.run("install").succeeds();
    let password = secret(&project, "password");
    let token = || live(&project, "configmaps/token")["data"].take();
    let (first_token, hook) = (token(), live(&project, "configmaps/hook"));

    project.write("inventory.yaml", "components: {shop: {source: chart, namespace: @NS@, vars: {host: two}}}");
    project.run("install --prune").succeeds();
    assert_eq!(secret(&project, "password"), password);
    assert_eq!(secret(&project, "url"), format!("db://app:{password}@two"));
    assert_eq!((token(), live(&project, "configmaps/hook")), (first_token, hook));
    project.run("plan --check").succeeds();
}

#[test]
fn a_password_that_breaks_the_charts_yaml_is_not_shown() {
    let chart = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  password: {{ .Values.password }}\n";
    let project = with_chart(Project::new(), chart);
    for password in ["{$secret: '*xq7'}", "'*xq7'", "{$secret: '{{xq7}}'}", "{$secret: '!!int xq7'}"] {
        let inventory = format!("components: {{app: {{source: chart, vars: {{password: {password}}}}}}}");
        project.write("inventory.yaml", inventory);
        project.run("render --platform kubernetes").exits(2).says("all.yaml").never_says("xq7");
    }
}
