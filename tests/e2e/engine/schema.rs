//! Manifests against the schemas of their kinds.

use super::permissions::{grant, role, tenant};
use super::*;
use crate::support::{Action, eventually, kubernetes};

on_both!(
    a_stray_field_stops_a_first_install,
    a_stray_field_of_a_template_or_chart_is_dropped,
    what_kubectl_accepts_installs
);

const STRAYS: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: harmless}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicaz: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: main
        image: web
        env: [{name: PORT, value: 8080}]
      readinessProbe: {tcpSocket: {port: 80}}
---
apiVersion: @ID@.example/v1
kind: Thing
metadata: {name: a}
spec:
  color: red
";

impl Site {
    /// The requests since the proxy was last cleared that are for a published schema.
    fn schema_requests(&self) -> Vec<String> {
        self.proxy
            .requests()
            .into_iter()
            .map(|request| request.path)
            .filter(|path| path.starts_with("/openapi"))
            .collect()
    }

    #[track_caller]
    fn is_settled_without_schemas(&self) {
        for command in ["install", "plan --check", "status --check"] {
            self.run_without_writing(command).succeeds();
            assert_eq!(self.schema_requests(), [""; 0], "{command}");
        }
    }
}

fn a_stray_field_stops_a_first_install(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    site.write("inventory.yaml", "components: {app: {source: app, namespace: @NS@}}");
    site.save("app/crd.yaml", &[crd()]).write("app/all.yaml", STRAYS);
    site.write(
        "app/more.yaml.j2",
        "{% if true %}\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ 'a' }}\n  lables: {}\n{% endif %}\n",
    );
    let expected = [
        ("all.yaml:9: unknown field `spec.replicaz`", "did you mean `replicas`?"),
        ("all.yaml:17: `spec.template.spec.containers[0].env[0].value` must be text", "quotes"),
        ("all.yaml:18: unknown field `spec.template.spec.readinessProbe`", "in `spec.template.spec.containers[]`"),
        ("all.yaml:24: unknown field `spec.color`", "did you mean `colour`?"),
        ("more.yaml.j2:6: unknown field `metadata.lables`", "did you mean `labels`?"),
    ];
    for command in ["install --json", "plan --json"] {
        let output = site.run_without_writing(command).exits(1);
        let findings = output.events_of("finding");
        assert_eq!(findings.len(), expected.len(), "{output}");
        for (message, help) in expected {
            let finding = findings.iter().find(|finding| finding["message"].as_str().unwrap().contains(message));
            let finding = finding.unwrap_or_else(|| panic!("no {message:?} in {output}"));
            assert_eq!(finding["severity"], "refused");
            mentions(&finding["help"], help);
        }
    }
    // The first of those runs has filled the cache.
    assert_eq!(site.schema_requests(), [if site.is_modern() { "/openapi/v3" } else { "/openapi/v2" }]);
}

fn a_stray_field_of_a_template_or_chart_is_dropped(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let site = Site { project: site.project.with_tool("helm"), ..site };
    let components = "{app: {source: app.yaml, namespace: @NS@}, chart: {source: chart, namespace: @NS@}}";
    site.write("inventory.yaml", format!("components: {components}"));
    let stray = |name: &str, value: &str| with(config_map(name, json!({"a": value})), json!({"spec": {"x": 1}}));
    let template =
        |value| [object("template.openshift.io/v1", "Template", "t", json!({"objects": [stray("plain", value)]}))];
    site.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    let hook = annotated(stray("hook", "1"), "helm.sh/hook", "post-install,post-upgrade");
    let charted = [stray("charted", "1"), hook].map(|object| format!("---\n{object:#}\n"));
    site.write("chart/templates/all.yaml", charted.concat());

    let output = site.install(&template("1"));
    for name in ["/plain", "/charted", "/hook"] {
        let finding = event(&output, "finding", name);
        assert_eq!(finding["severity"], "warning");
        mentions(&finding["message"], "unknown field `spec` is dropped");
    }
    site.is_settled_without_schemas();

    assert_eq!(site.install(&template("2")).count("updated"), 1);
    site.is_settled_without_schemas();
    assert_eq!(site.run("rollback --yes --json").succeeds().count("updated"), 1);
    assert_eq!(site.get("configmaps/plain")["data"]["a"], "1");
    site.declare(&template("1")).is_settled_without_schemas();
}

fn what_kubectl_accepts_installs(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let port = json!({"containerPort": 80});
    let container = json!({"name": "main", "image": "a", "ports": [port, port], "resources": {"limits": {"cpu": 1}}});
    let secrets = json!([null, {"name": "pull"}, {"name": "pull"}]);
    let mut web = deployment("web", "a");
    web["spec"]["template"]["spec"] = json!({"containers": [container], "imagePullSecrets": secrets});
    let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let crd = crd_in("@ID@.example", json!({"size": {"type": "integer"}, "free": free}));
    let mut nulls = thing("a", json!({}));
    nulls["spec"] = json!({"size": null, "gone": null, "free": {"kept": null}});

    let output = site.install(&[web, crd, nulls]);
    assert_eq!(output.events_of("finding"), [Value::Null; 0]);
    assert_eq!(site.template("web")["spec"]["imagePullSecrets"], json!([{"name": "pull"}]));
    assert!(site.get("things/a")["spec"].get("size").is_none());
    if site.is_modern() {
        assert_eq!(site.get("things/a")["spec"], json!({"free": {"kept": null}}));
    }
    site.is_settled_without_schemas();
}

#[test]
fn one_port_under_two_names() {
    let ports = json!([{"name": "http", "containerPort": 80}, {"name": "metrics", "containerPort": 80}]);
    let web =
        [with_pod(deployment("web", "a"), json!({"containers": [{"name": "main", "image": "a", "ports": ports}]}))];
    let site = Site::on(kubernetes());
    site.declare(&web).run_without_writing("install").exits(1).says("ports[1]` has the same containerPort");
    Site::on(crate::support::openshift3()).install(&web);
}

#[test]
fn a_dropped_field_is_written_once_its_crd_has_it() {
    let site = Site::on(kubernetes());
    let template = |crd| {
        let objects = json!([crd, thing("a", json!({"size": 1, "colour": "red"}))]);
        [object("template.openshift.io/v1", "Template", "t", json!({"objects": objects}))]
    };
    site.install(&template(crd_in("@ID@.example", json!({"size": {"type": "integer"}}))));
    assert_eq!(site.get("things/a")["spec"], json!({"size": 1}));
    site.install(&template(crd())).never_says("is dropped");
    assert_eq!(site.get("things/a")["spec"]["colour"], "red");
    site.is_settled_without_schemas();
}

#[test]
fn a_resource_waits_until_the_server_has_taken_up_its_changed_crd() {
    let site = Site::on(kubernetes());
    site.install(&[crd_in("@ID@.example", json!({"size": {"type": "integer"}})), thing("a", json!({"size": 1}))]);
    let mut refusals = 0..2;
    site.proxy.on_request(move |request| {
        if request.is_write() && request.path.ends_with("/things/a") && refusals.next().is_some() {
            Action::refuse(500, "failed to create typed patch object: .spec.colour: field not declared in schema")
        } else {
            Action::Pass
        }
    });
    site.install(&[crd(), thing("a", json!({"size": 1, "colour": "red"}))]);
    assert_eq!((site.proxy.faults(), &site.get("things/a")["spec"]["colour"]), (2, &json!("red")));
}

#[test]
fn a_foreign_crd_judges_its_resources_whether_or_not_it_can_be_read() {
    let site = tenant(kubernetes());
    site.create(CRDS, &crd());
    grant(&site, &role("@NS@", json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])));
    let published = site.expand("/openapi/v3/apis/@ID@.example/v1");
    eventually("the schema is published", || site.has("things") && site.cluster.try_get(&published).is_some());
    site.declare(&[thing("a", json!({"sise": 1}))]);

    site.run_without_writing("install").exits(1).says("did you mean `size`?");
    assert!(!site.schema_requests().contains(&published));
    site.run_without_writing("install --as @ID@").exits(1).says("did you mean `size`?");
    assert!(site.schema_requests().contains(&published));
}

#[test]
fn a_schema_that_cannot_be_had_is_unverified() {
    let site = Site::on(kubernetes());
    site.proxy.on_request(|request| {
        if request.path.starts_with("/openapi") { Action::refuse(403, "no schemas for you") } else { Action::Pass }
    });
    let finding = event(&site.install(&[config_map("a", json!({}))]), "finding", "ConfigMap");
    assert_eq!(finding["severity"], "unverified");
    mentions(&finding["message"], "no schemas for you");
}
