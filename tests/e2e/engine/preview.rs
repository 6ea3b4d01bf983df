//! `plan` and `status`, and the secrets that they must not show.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::support::kubernetes;

on_both!(
    a_plan_for_an_empty_cluster_marks_what_it_could_not_check,
    a_plan_shows_fields_even_to_a_reader,
    status_tells_of_drift_from_the_record_alone,
    no_output_holds_a_secret,
);

fn a_plan_for_an_empty_cluster_marks_what_it_could_not_check(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let output = site.declare(&[thing("a", json!({})), crd()]).run_without_writing("plan --json").succeeds();
    assert_eq!(output.count("created"), 3);
    assert!(event(&output, "change", "/a")["unverified"].is_string());
    assert_eq!(event(&output, "change", ".example")["unverified"].is_null(), site.is_modern());
    site.run_without_writing("plan --check").exits(3).says(&site.expand("Thing/@NS@/a"));
    assert!(site.is_modern() || !site.proxy.requests().iter().any(|request| request.is_dry_run()));
}

fn limited(image: &str) -> Value {
    let containers = json!([{"name": "main", "image": image, "resources": {"limits": {"cpu": "1000m"}}}]);
    with_pod(deployment("web", image), json!({"containers": containers}))
}

fn a_plan_shows_fields_even_to_a_reader(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    let objects = |value: &str| {
        let document = format!("route:\n  receiver: {value}\n  wait: 30s\n");
        [limited(value), config_map("config", json!({"app.yaml": document})), secret("key", json!({"a": value}))]
    };
    site.install(&objects("one"));
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]);
    permissions::grant(&site, &rbac("ClusterRole", "@ID@", json!({"rules": rules})));
    site.declare(&objects("two"));

    let field = |path: &str, before: &str, after: &str| json!([{"path": path, "before": before, "after": after}]);
    for (account, is_checked) in [("", site.is_modern()), ("--as @ID@", false)] {
        let output = site.run_without_writing(&format!("plan --json --check {account}")).exits(3);
        let change = |name| event(&output, "change", name);
        assert_eq!(change("/web")["fields"], field("spec.template.spec.containers[name=main].image", "one", "two"));
        assert_eq!(change("/config")["fields"], field("data[\"app.yaml\"] > route.receiver", "one", "two"));
        assert_eq!(change("/key")["fields"], field("data.a", "(secret)", "(another secret)"));
        assert_eq!(change("/web")["unverified"].is_null(), is_checked, "{output}");
    }
    assert!(site.run("plan").succeeds().stdout.contains("route.receiver"));
}

fn status_tells_of_drift_from_the_record_alone(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    site.run("status --check").exits(3).says("nothing is installed");
    site.install(&[limited("one"), config_map("lost", json!({})), config_map("fine", json!({}))]);
    std::fs::remove_file(site.path("inventory.yaml")).unwrap();
    let row = |code| site.run_without_writing("status --check --json").exits(code).events_of("component").remove(0);
    let well = json!({"event": "component", "component": "app", "revision": 1, "objects": 4, "health": "ready", "drifted": 0, "problems": []});
    assert_eq!(row(0), well);

    site.tool("kubectl set image deployment/web main=other");
    cluster.delete(&site.url("configmaps/lost"));
    let row = row(3);
    assert_eq!((&row["health"], &row["drifted"]), (&json!("not_ready"), &json!(2)));
    mentions(&row["problems"], "\"changed in the cluster: spec.template.spec.containers[name=main].image\"");
    mentions(&row["problems"], "missing from the cluster");
    site.run("status").succeeds().says("missing from the cluster");

    site.write("inventory.yaml", APP).run("install").succeeds();
    assert_eq!(site.template("web")["spec"]["containers"][0]["image"], "one");
    site.run("status --check").succeeds();
}

fn no_output_holds_a_secret(cluster: &'static Cluster) {
    const MARKER: &str = "zqxjkvzqxjkvzqxjkv";
    let site = Site::on(cluster).with_namespace();
    let run_all = |install_code| {
        let commands =
            ["plan", "plan --json", "install --json --report report.html", "install", "status", "status --json"];
        for command in commands {
            let output = site.run(command).never_says(&MARKER[..6]).never_says(&BASE64_STANDARD.encode(&MARKER[..6]));
            if command.starts_with("install") {
                output.exits(install_code);
            }
        }
    };
    let marked = |suffix: &str| json!({"a": format!("{MARKER}{suffix}")});
    site.save("old.yaml", &[secret("s", json!({"a": MARKER, "b": MARKER}))])
        .tool("kubectl apply --validate=false -f old.yaml");

    // The server quotes the whole object, or an excerpt from around the fault, or the value itself.
    let mistyped = |name| with(secret(name, marked("1")), json!({"immutable": 7, "type": 7}));
    let near =
        with(secret("near", json!({})), json!({"data": {"a": BASE64_STANDARD.encode(MARKER.repeat(9)), "b": "=="}}));
    let docker =
        with(secret("docker", json!({".dockerconfigjson": MARKER})), json!({"type": "kubernetes.io/dockerconfigjson"}));
    let labelled = with(secret("labelled", marked(" !")), json!({"metadata": {"labels": marked(" !")}}));
    site.declare(&[mistyped("s"), mistyped("new"), docker, labelled]);
    run_all(1);
    site.declare(&[near]).run("install").never_says(&BASE64_STANDARD.encode(&MARKER[..6]));

    site.declare(&[secret("s", marked("2"))]);
    site.run("install --delete-data").succeeds().never_says(&MARKER[..6]);
    site.save("old.yaml", &[secret("s", marked("3"))]).tool("kubectl apply --validate=false -f old.yaml");
    site.run("status").says("data.a").never_says(&MARKER[..6]).never_says(&BASE64_STANDARD.encode(&MARKER[..6]));
    run_all(0);
}

#[test]
fn a_plan_in_a_sandbox_has_crds_judge_their_resources() {
    let site = Site::on(kubernetes());
    site.declare(&[crd(), thing("good", json!({"size": 1})), thing("bad", json!({"size": "large"}))]);
    let output = site.run("plan --sandbox --json").exits(1);
    mentions(&event(&output, "finished", "/bad")["reason"], "spec.size");
    assert_eq!(event(&output, "finished", "/good")["outcome"], "created");
    assert!(site.proxy.requests().is_empty());
}
