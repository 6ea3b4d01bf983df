//! What a chart generates stays as the cluster has it, and no error shows a password.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{DATABASE, live, secret, with_chart};
use crate::support::{self, Project};

const KEPT_BY_LOOKUP: &str = r#"
{{- $found := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ if $found }}{{ $found.data.password }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}
  host: {{ .Values.host | default "one" | b64enc }}
"#;

const MADE_EVERY_TIME: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ randAlphaNum 24 | b64enc }}
  host: {{ .Values.host | default "one" | b64enc }}
"#;

const CLIENT: &str = "
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: a, image: web, envFrom: [{secretRef: {name: db}}]}]}
";

fn set_by_hand(project: &Project, key: &str, text: &str) {
    let path = project.expand("/api/v1/namespaces/@NS@/secrets/db?fieldManager=kubectl-patch");
    support::kubernetes().merge_patch(&path, json!({"data": {key: BASE64_STANDARD.encode(text)}}));
}

#[test]
fn a_rotated_password_stays_and_restarts_nothing() {
    for chart in [KEPT_BY_LOOKUP, MADE_EVERY_TIME] {
        let project = with_chart(Project::on(support::kubernetes()), &format!("{chart}{CLIENT}"));
        let path = project.expand("/apis/apps/v1/namespaces/@NS@/deployments/web");
        let pods = || support::kubernetes().get(&path)["spec"]["template"].take();
        project.run("install").succeeds();
        project.run("install -e app.host=two").succeeds();
        let before = pods();

        set_by_hand(&project, "password", "rotated-by-hand");
        project.run("plan --check -e app.host=two").succeeds();
        project.run("install -e app.host=two -e app.unused=1").succeeds();
        assert_eq!(secret(&project, "password"), "rotated-by-hand");
        assert_eq!(pods(), before);

        set_by_hand(&project, "password", "rotated-again");
        project.run("install -e app.host=three").succeeds();
        assert_eq!([secret(&project, "password"), secret(&project, "host")], ["rotated-again", "three"]);

        // A key that the values supply is still mended.
        set_by_hand(&project, "host", "edited");
        project.run("install -e app.host=three").succeeds();
        assert_eq!([secret(&project, "password"), secret(&project, "host")], ["rotated-again", "three"]);
    }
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
fn without_a_record_the_live_secret_gives_the_password_to_its_other_uses() {
    let copy = "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {password: '{{ $password }}'}}";
    let project = with_chart(Project::on(support::kubernetes()), &format!("{DATABASE}{copy}"));
    project.run("install").succeeds();
    let password = secret(&project, "password");

    support::kubernetes().delete(&project.expand("/api/v1/namespaces/@ID@-record/secrets/fitout.@ID@"));
    project.run("install").succeeds().never_says(&password);
    assert_eq!(secret(&project, "password"), password);
    assert_eq!(secret(&project, "url"), format!("db://app:{password}@one"));
    assert_eq!(live(&project, "configmaps/copy")["data"]["password"], password);
}

#[test]
fn a_password_that_a_rollback_took_away_returns_with_the_next_attempt() {
    let templates = "
apiVersion: v1
kind: Secret
metadata: {name: logins}
stringData:
  admin: x{{ randAlphaNum 20 }}
{{- if .Values.db }}
{{- $password := randAlphaNum 24 }}
  db: '{{ $password }}'
{{- $ca := genCA \"ca\" 1 }}
  ca: {{ $ca.Cert | quote }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: trust}, data: {bundle: '{{ $ca.Cert | b64enc }}'} }
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: client}, data: {url: 'db://app:{{ $password }}@host'} }
{{- end }}
";
    let project = with_chart(Project::on(support::kubernetes()), templates);
    let data = |path: &str, key: &str| live(&project, path)["data"][key].take();
    let state = || [data("secrets/logins", "admin"), data("secrets/logins", "db"), data("configmaps/client", "url")];
    project.run("install").succeeds();
    project.run("install -e app.db=on").succeeds();
    let first = state();
    project.run("rollback --yes").succeeds();
    assert_eq!(live(&project, "secrets/logins")["data"]["db"], Value::Null);
    project.run("install -e app.db=on").succeeds();
    assert_eq!(state(), first);
    assert_eq!(data("secrets/logins", "ca"), data("configmaps/trust", "bundle"));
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

/// Takes out of the only revision what a record of format 1 did not yet hold about a chart.
fn make_record_older(project: &Project) {
    let (cluster, secrets) = (support::kubernetes(), project.expand("/api/v1/namespaces/@ID@-record/secrets"));
    let decode = |text: &Value| BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap();
    let head = cluster.get(&format!("{secrets}/{}", project.expand("fitout.@ID@")));
    let head: Value = serde_json::from_slice(&decode(&head["data"]["head"])).unwrap();
    let path = format!("{secrets}/{}", head["revisions"][0]["chunks"][0].as_str().unwrap());
    let mut chunk = cluster.get(&path);
    let unpacked = zstd::decode_all(&decode(&chunk["data"]["chunk"])[..]).unwrap();
    let mut target: Value = serde_json::from_slice(&unpacked).unwrap();
    for render in target["components"][0]["charts"].as_object_mut().unwrap().values_mut() {
        assert!(render["observed"].is_object(), "{render}");
        json_patch::merge(render, &json!({"observed": null, "revision": null}));
    }
    let packed = zstd::encode_all(target.to_string().as_bytes(), 1).unwrap();
    let older = json!({"metadata": {"resourceVersion": null}, "data": {"chunk": BASE64_STANDARD.encode(packed)}});
    json_patch::merge(&mut chunk, &older);
    cluster.delete(&path);
    cluster.create(&secrets, chunk);
}

#[test]
fn an_older_records_chart_is_unchanged_when_it_finds_its_own_password() {
    let chart = r#"
{{- define "password" }}
{{- dig "data" "password" (randAlphaNum 24 | b64enc) (lookup "v1" "Secret" .Release.Namespace "db") }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ include "password" . }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  checksum: {{ include "password" . | sha256sum }}
  theirs: {{ dig "data" "word" "nothing" (lookup "v1" "ConfigMap" .Release.Namespace "theirs") }}
"#;
    let project = with_chart(Project::on(support::kubernetes()), chart);
    project.run("install").succeeds();
    make_record_older(&project);
    project.run("plan --check").succeeds();

    let theirs = json!({"metadata": {"name": "theirs"}, "data": {"word": "news"}});
    support::kubernetes().create(&project.expand("/api/v1/namespaces/@NS@/configmaps"), theirs);
    project.run("plan --check").exits(3).says("news");
}
