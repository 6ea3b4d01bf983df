//! Secrets that no output may show, even when fitout was never told of them.

use serde_json::{Value, json};

use super::{Site, config_map, deployment, with_pod};
use crate::support::{Action, Cluster, Project};

on_both!(no_version_of_a_secret_argument_is_shown, a_document_hides_what_a_secret_gives_way_to);

fn with_password(site: &Site, password: &str) {
    site.write(
        "inventory.yaml",
        format!("components: {{app: {{source: app, namespace: @NS@, vars: {{password: {{$secret: {password}}}}}}}}}"),
    );
}

fn with_arguments(arguments: Value) -> Value {
    with_pod(deployment("web", "image"), json!({"containers": [{"name": "main", "image": "image", "args": arguments}]}))
}

#[track_caller]
fn shows_none_of(site: &Site, secrets: &[&str]) {
    for command in ["plan", "plan --json", "status", "status --json"] {
        let output = site.run(command).succeeds();
        assert!(!secrets.iter().any(|secret| output.contains(secret)), "{output}");
    }
}

fn no_version_of_a_secret_argument_is_shown(cluster: &'static Cluster) {
    let site = Site::on(cluster).with_namespace();
    let declare = |arguments: Value| site.save("app/web.yaml.j2", &[with_arguments(arguments)]);
    site.create("deployments", &with_arguments(json!(["--verbose", "--key=by-hand-0"])));
    site.write("app/component.yaml", "{vars: {password: {type: string}}, tasks: {web: {apply: web.yaml.j2}}}");
    declare(json!(["--verbose", "--key={{ password }}"]));
    with_password(&site, "password-1");
    site.run("plan").succeeds().says("--verbose").says("(secret)");
    shows_none_of(&site, &["by-hand-0", "password-1"]);
    site.run("install").succeeds();

    with_password(&site, "password-2");
    site.proxy.on_request(|request| {
        if request.is_write() && request.path.ends_with("deployments/web") {
            return Action::refuse(400, "a webhook denied the request: --key=password-1 may not change");
        }
        Action::Pass
    });
    site.run("install").exits(1).says("may not change").never_says("password-1");
    shows_none_of(&site, &["password-1", "password-2"]);

    // Now no manifest of the inventory tells that the argument is secret.
    declare(json!(["--verbose", "--quiet"]));
    with_password(&site, "password-3");
    site.run("install").exits(1).never_says("password-1");
    site.run("plan").succeeds().says("args");
    shows_none_of(&site, &["password-1", "password-2"]);
}

fn a_document_hides_what_a_secret_gives_way_to(cluster: &'static Cluster) {
    let site = Site::on(cluster).with_namespace();
    site.create("configmaps", &config_map("theirs", json!({"c.yaml": "token: their-token\nlevel: 1\n"})));
    let merge = |values: Value| {
        let task =
            json!({"merge_config": {"configmap": "theirs", "namespace": "@NS@", "key": "c.yaml", "values": values}});
        let definition = json!({"vars": {"password": {"type": "string"}}, "tasks": {"merge": task}});
        site.write("app/component.yaml", definition.to_string());
    };
    with_password(&site, "password-1");
    merge(json!({"token": "{{ password }}", "level": 2}));
    shows_none_of(&site, &["their-token", "password-1"]);
    site.run("install").succeeds();
    merge(json!({"level": 2}));
    site.run("plan").succeeds().says("> token");
    shows_none_of(&site, &["their-token", "password-1"]);
}

#[test]
fn a_short_secret_is_hidden_only_where_it_lands() {
    let project = Project::new();
    project.write("app/component.yaml", "{vars: {password: {type: string}}, tasks: {a: {apply: a.yaml.j2}}}");
    let data = json!({"whole": "{{ password }}", "flag": "-p{{ password }}", "url": "pg://u:{{ password }}@somewhere", "tool": "external-dns"});
    project.write("app/a.yaml.j2", config_map("a", data).to_string());
    let render = |value: &str| {
        project.write(
            "inventory.yaml",
            format!("components:\n  app:\n    source: app\n    namespace: a\n    vars:\n      password: {value}"),
        );
        project.run("render --platform kubernetes")
    };
    let output = render("{$secret: dns}").succeeds().says("tool: external-dns").never_says("somewhere");
    assert_eq!(output.stdout.matches("dns").count(), 1, "{output}");

    for mistyped in [
        "{$secret: qx,zj}",
        "{$secret:qxzj}",
        "{$secret:qx,zj}",
        "{$secret qxzj}",
        "$secret:qxzj",
        "{$secret: qx, zj: 1}",
    ] {
        render(mistyped).exits(2).says("inventory.yaml:6").never_says("qx").never_says("zj");
    }
}
