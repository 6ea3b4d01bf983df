//! The way in from Helm, and the way back.

use serde_json::json;

use super::{CHART, CRD, HELM_INSTALL, live, secret, with_chart};
use crate::support::{self, Project};

const APP: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {password: {{ .Values.password | default "change-me" | b64enc }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data: {revision: "{{ .Release.Revision }}"}
{{- if .Values.extra }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}
{{- end }}
"#;

#[test]
fn a_forgotten_password_stops_an_adoption_and_an_orphan_goes_back_to_helm() {
    let cluster = support::kubernetes();
    let project = with_chart(Project::on(cluster), APP);
    project.write("chart/crds/pump.yaml", CRD);
    let values = ["--set", "password=correct-horse,extra=true"];
    project.run_tool("helm", &[&HELM_INSTALL[..], &values].concat()).succeeds();
    let releases = || project.run_tool("helm", &["list", "--short", "--namespace", "@NS@"]).succeeds().stdout;

    let refused = project.run("install --adopt").exits(1).says("the inventory lacks: extra, password");
    refused.says("would change password of Secret/").never_says("correct-horse");
    assert_eq!((secret(&project, "password").as_str(), releases().trim()), ("correct-horse", "app"));

    project.write("chart/crds/pump.yaml", CRD.replace("{type: object}", "{type: object, description: newer}"));
    let adopted = project.run("install --adopt -e app.password=correct-horse").succeeds();
    adopted.says("the inventory lacks: extra").says("left in the cluster: ConfigMap/extra");
    assert_eq!((releases().trim(), &live(&project, "configmaps/facts")["data"]["revision"]), ("", &json!("2")));
    let crd = project.expand("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/pumps.@ID@.example");
    assert_eq!(cluster.get(&crd)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"], "newer");
    live(&project, "configmaps/extra");
    project.run("plan --check -e app.password=correct-horse").succeeds();

    let before = live(&project, "secrets/db")["metadata"]["uid"].take();
    assert_eq!(project.run("uninstall --orphan --yes --json").succeeds().count("deleted"), 0);
    let back = [
        "upgrade",
        "--install",
        "--take-ownership",
        "app",
        "./chart",
        "--namespace",
        "@NS@",
        "--set",
        "password=other",
    ];
    project.run_tool("helm", &back).succeeds();
    assert_eq!(
        (secret(&project, "password").as_str(), &live(&project, "secrets/db")["metadata"]["uid"]),
        ("other", &before)
    );
    project.run("status").never_says("app ");
}

#[test]
fn crds_that_differ_between_charts_or_from_the_clusters_are_named() {
    let cluster = support::kubernetes();
    let project = with_chart(Project::on(cluster), "");
    let described = |text: &str| CRD.replace("{type: object}", &format!("{{type: object, description: {text}}}"));
    project.write("chart/crds/pump.yaml", described("one"));
    project.write("other/Chart.yaml", CHART).write("other/crds/pump.yaml", described("two"));
    project.write("inventory.yaml", "components: {app: {source: chart}, other: {source: other}}");
    project.run("plan").succeeds().says("other: app has CustomResourceDefinition").says("the two differ");

    let theirs = support::documents(&project.expand(&described("one"))).remove(0);
    cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", theirs);
    support::eventually("the CRD is served", || {
        project.run("plan --tags other").contains("is someone else's, and differs")
    });
    project.run("plan --tags app").succeeds().never_says("differ");
}
