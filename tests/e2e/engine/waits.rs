//! Waits for an address and for a set of objects, and many waits at once.

use std::io::{BufReader, Write};
use std::net::TcpListener;

use super::*;
use crate::support::{Action, Request};

fn site(tasks: &str) -> Site {
    let site = Site::on(crate::support::kubernetes()).with_namespace();
    site.write("inventory.yaml", "components: {app: {source: app, namespace: @NS@}}")
        .write("app/component.yaml", tasks);
    site
}

/// Answers each request with the next of `replies`, and then with the last. Returns its URL.
fn serve(replies: &'static [(u16, &'static str)]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/healthz", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (index, mut stream) in listener.incoming().flatten().enumerate() {
            let Ok(request) = Request::read(&mut BufReader::new(&stream)) else { continue };
            let is_known = request.header("x-token") == Some("a") && request.header("authorization").is_none();
            let (status, body) = if is_known { replies[index.min(replies.len() - 1)] } else { (401, "") };
            let _ = write!(
                stream,
                "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    url
}

#[test]
fn a_wait_for_http_ends_with_the_response_that_it_wants() {
    let url = serve(&[(503, ""), (200, r#"{"up": false}"#), (200, r#"{"up": true}"#), (500, "fatal")]);
    let http = format!(
        "{{url: '{url}', headers: {{X-Token: a}}, until: response.json.up, fail_when: \"'fatal' in response.text\"}}"
    );
    let site = site(&format!("tasks: {{answers: {{wait: {{http: {http}}}}}}}"));
    site.run("plan").succeeds();
    site.run("install --json").succeeds().says("HTTP 503").says("HTTP 200, but `response.json.up` is not true yet");
    site.run("status --check").exits(3).says("HTTP 500");
    site.run_without_writing("install").exits(1).says("HTTP 500, and `'fatal' in response.text` is true");

    // The API server itself stands in for a site with an authority of its own.
    let sandbox = site.cluster.sandbox();
    site.write("app/ca.crt", sandbox.certificate_authority());
    let with_trust = |trust: &str| {
        let http = format!("{{url: '{}/livez', status: [200, 401, 403], {trust}}}", sandbox.server());
        site.write(
            "app/component.yaml",
            format!("tasks: {{answers: {{wait: {{http: {http}, retries: 1, delay: 200ms}}}}}}"),
        );
        site.run("install")
    };
    with_trust("").exits(1).says("gave up after 200ms");
    with_trust("ca: ca.crt").succeeds();
    with_trust("insecure: true").succeeds();

    site.write(
        "app/component.yaml",
        "tasks: {answers: {wait: {http: {service: {name: web, port: 80, path: /up}, until: response.json.up}}}}",
    );
    site.run("install --timeout 1s").exits(1).says(r#"services "web" not found"#);
    site.proxy.on_request(|request| {
        if request.path.ends_with("/services/web:80/proxy/up") {
            Action::Answer(json!({"up": true}))
        } else {
            Action::Pass
        }
    });
    site.run("install").succeeds();
}

#[test]
fn a_wait_for_objects_counts_them_and_judges_each() {
    let site = site(
        "tasks:
  workers:
    wait:
      objects: {apiVersion: v1, kind: ConfigMap, selector: {role: worker}}
      count: 2
      until: object.data.state == 'up'
      fail_when: object.data.state == 'dead'",
    );
    let worker = |name: &str, state: &str| {
        with(config_map(name, json!({"state": state})), json!({"metadata": {"labels": {"role": "worker"}}}))
    };
    site.create("configmaps", &config_map("other", json!({"state": "dead"})));
    site.create("configmaps", &worker("a", "up"));
    let mut install = site.spawn("install --json");
    install.wait_until_it_says("1 of 2 found");
    site.create("configmaps", &worker("b", "starting"));
    install.wait_until_it_says("b: `object.data.state == 'up'` is not true yet");
    site.patch("configmaps/b", json!({"data": {"state": "up"}}));
    install.wait().succeeds();
    site.patch("configmaps/a", json!({"data": {"state": "dead"}}));
    site.run("install").exits(1).says("a: `object.data.state == 'dead'` is true");
}

#[test]
fn a_wait_for_an_object_ends_on_its_condition_or_its_failure() {
    let site = site(
        "tasks:
  reviewed:
    wait:
      object: {apiVersion: policy/v1, kind: PodDisruptionBudget, name: a}
      condition: Reviewed
      fail_when: object.metadata.labels.state | default('') == 'dead'",
    );
    let budgets = site.expand("/apis/policy/v1/namespaces/@NS@/poddisruptionbudgets");
    site.cluster
        .create(&budgets, object("policy/v1", "PodDisruptionBudget", "a", json!({"metadata": {"labels": {"a": "b"}}})));
    let mut install = site.spawn("install --json");
    install.wait_until_it_says("no Reviewed condition yet");
    let reviewed = json!({"type": "Reviewed", "status": "True", "reason": "Done", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    site.cluster.patch_status(&format!("{budgets}/a"), json!({"conditions": [reviewed]}));
    install.wait().succeeds();
    site.cluster.merge_patch(&format!("{budgets}/a"), json!({"metadata": {"labels": {"state": "dead"}}}));
    site.run("install").exits(1).says("== 'dead'` is true");
}

#[test]
fn a_thousand_waits_do_not_take_a_connection_each() {
    let task = |number| {
        let object = format!("{{apiVersion: v1, kind: ConfigMap, name: n{number}}}");
        if number % 2 == 0 {
            format!("  t{number}: {{wait: {{object: {object}}}}}\n")
        } else {
            format!("  t{number}: {{read: {object}}}\n")
        }
    };
    let site = site(&format!("tasks:\n{}", (0..1100).map(task).collect::<String>()));
    let mut install = site.spawn("install --json");
    crate::support::eventually("all of them wait", || install.output().stdout.matches("not found").count() >= 1100);
    assert!(site.proxy.most_connections() < 150, "{}", site.proxy.most_connections());
    install.signal("INT");
    install.wait().never_says(r#""outcome":"failed""#);
}
