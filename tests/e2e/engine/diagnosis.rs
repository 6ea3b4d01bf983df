//! Verdicts, and failures that explain themselves. No container runs here, so the proxy answers for their logs.

use super::*;
use crate::support::{Action, Request, eventually, kubernetes};

const PASSWORD: &str = "never-in-a-manifest";
const UNPULLABLE: &str = "registry.invalid/app";

fn staged(workload: Value, trouble: &str) -> Value {
    with(workload, json!({"spec": {"template": {"metadata": {"annotations": {"sandbox.fitout.dev/stage": trouble}}}}}))
}

fn job(name: &str, spec: Value) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "a"}]});
    with_pod(object("batch/v1", "Job", name, json!({"spec": with(json!({"backoffLimit": 0}), spec)})), pod)
}

fn is_log(request: &Request) -> bool {
    request.path.ends_with("/log")
}

impl Site {
    /// Every container has printed `log`, and the account may not read the paths that end as `forbidden` do.
    fn with_logs(&self, log: String, forbidden: &'static [&str]) {
        self.proxy.clear();
        self.proxy.on_request(move |request| {
            if forbidden.iter().any(|end| request.path.ends_with(end)) {
                Action::refuse(403, "forbidden")
            } else if is_log(request) {
                Action::Text(log.clone())
            } else {
                Action::Pass
            }
        });
    }

    /// Installs without waiting, until `status` says `cause` so many times.
    fn stage(&self, cause: &str, times: usize) {
        self.run("install --no-wait").succeeds();
        eventually(cause, || {
            let rows = self.run("status --json").events_of("component");
            let problems = rows.iter().flat_map(|row| row["problems"].as_array().unwrap());
            problems.filter(|problem| problem["diagnosis"]["cause"] == cause).count() == times
        });
    }
}

#[test]
fn a_crash_shows_its_masked_log_everywhere() {
    let site = Site::on(kubernetes()).with_namespace();
    site.create("secrets", &secret("db", json!({"password": PASSWORD})));
    let container = json!({"name": "main", "image": "a", "envFrom": [{"secretRef": {"name": "db"}}]});
    site.declare(&[staged(with_pod(deployment("web", "a"), json!({"containers": [container]})), "fail")]);
    let earlier: String = (1..30).map(|number| format!("line {number}\n")).collect();
    let log = format!("{earlier}\u{1b}[31m<b>cannot log in with {PASSWORD}\n");
    let last_line = "<b>cannot log in with (secret)";
    site.with_logs(log.clone(), &[]);
    site.stage("crash", 1);

    let output = site.run("install --json --timeout 2s --report report.html").exits(1).never_says(PASSWORD);
    let diagnosis = &event(&output, "finished", "/web wait")["diagnosis"];
    let lines = diagnosis["log"]["lines"].as_array().unwrap();
    assert_eq!((lines.len(), &lines[0], &lines[19]), (20, &json!("line 11"), &json!(last_line)));
    assert_eq!((&diagnosis["container"], &diagnosis["log"]["previous"]), (&json!("main"), &json!(true)));
    let report = site.read("report.html");
    assert!(report.contains("&lt;b&gt;cannot log in with (secret)") && !report.contains(PASSWORD), "{report}");
    site.run("status").says(last_line).says("correct what makes the container exit").never_says("\u{1b}");

    site.with_logs(log.clone(), &[]);
    site.run("status --no-logs").says("CrashLoopBackOff").never_says("line 29");
    assert!(!site.proxy.requests().iter().any(is_log));
    site.with_logs(log.clone(), &["/secrets/db"]);
    site.run("status").says("the log is left out, as it may hold secrets").never_says("line 29");
    site.with_logs(log, &["/events", "/log"]);
    site.run("status").says("CrashLoopBackOff").says("may not read Events").says("may not read the logs");
}

#[test]
fn many_failures_of_one_cause_are_one_finding_and_fail_fast_does_not_wait_for_it() {
    let site = Site::on(kubernetes()).with_namespace();
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    site.patch("/api/v1/namespaces/@NS@", restricted);
    let names: Vec<_> = (0..12).map(|number| format!("web-{number}")).collect();
    site.declare(&names.iter().map(|name| deployment(name, "a")).collect::<Vec<_>>());
    site.stage("pod_security", names.len());

    let output = site.run("install --timeout 2s").exits(1);
    let (_, failures) = output.stdout.split_once("Failed:\n").unwrap();
    assert_eq!(failures.matches("violates PodSecurity").count(), 1, "{output}");
    assert!(names.iter().all(|name| failures.contains(&format!("/{name}\n"))), "{output}");
    site.run("install --fail-fast --timeout 1h").exits(1).says("violates PodSecurity").never_says("gave up");
}

#[test]
fn a_healthy_run_reads_no_events_and_no_logs() {
    let site = Site::on(kubernetes());
    site.install(&[deployment("web", "a")]);
    site.proxy.clear();
    site.run("install").succeeds();
    site.run("status --check").succeeds();
    let is_evidence = |request: &Request| is_log(request) || request.path.ends_with("/events");
    assert!(!site.proxy.requests().iter().any(is_evidence), "{:?}", site.proxy.requests());
}

#[test]
fn a_failed_hook_shows_its_log_before_its_policy_deletes_it() {
    let mut site = Site::on(kubernetes());
    site.project = site.project.with_tool("helm");
    let hook = annotated(staged(job("migrate", json!({})), "fail"), "helm.sh/hook", "pre-install");
    site.write("inventory.yaml", "components: {app: {source: ./chart, namespace: @NS@}}");
    site.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    site.save("chart/templates/job.yaml", &[annotated(hook, "helm.sh/hook-delete-policy", "hook-failed")]);
    site.with_logs("table users is locked\n".into(), &[]);
    site.run("install").exits(1).says("exited with 1").says("| table users is locked");
    assert!(!site.has("jobs/migrate"));
}

#[test]
fn a_jobs_log_can_be_followed() {
    let site = Site::on(kubernetes());
    site.with_logs("step 1\nstep 2\n".into(), &[]);
    let output = site.declare(&[job("migrate", json!({}))]).run("install --follow-logs --json").succeeds();
    let lines: Vec<_> = output.events_of("log").iter().map(|event| event["line"].clone()).collect();
    assert_eq!(lines, ["step 1", "step 2"]);
}

#[test]
fn a_job_that_failed_unseen_and_expired_is_no_success() {
    let site = Site::on(kubernetes());
    site.declare(&[staged(job("migrate", json!({"ttlSecondsAfterFinished": 0})), "fail")]);
    site.run("install --no-wait").succeeds();
    site.cluster.wait_until_gone(&site.url("jobs/migrate"));
    site.run("status --check").exits(3);
    site.run("install").exits(1).says("BackoffLimitExceeded");
}

#[test]
fn a_return_to_the_earlier_template_outlives_a_passed_deadline() {
    let site = Site::on(kubernetes());
    site.install(&[deployment("web", "a")]);
    let hurried = with(deployment("web", UNPULLABLE), json!({"spec": {"progressDeadlineSeconds": 1}}));
    site.declare(&[hurried]).run("install").exits(1).says("its progress deadline passed");
    site.install(&[deployment("web", "a")]);
}

#[test]
fn a_stateful_set_names_the_pod_that_must_be_deleted() {
    let site = Site::on(kubernetes());
    let set = |image| with(deployment("db", image), json!({"kind": "StatefulSet", "spec": {"serviceName": "db"}}));
    site.declare(&[set(UNPULLABLE)]).stage("image_pull", 1);
    site.declare(&[set("a")]).run("install --timeout 1h").exits(1).says("kubectl delete pod db-0");
    site.cluster.delete(&site.url("pods/db-0"));
    site.run("install").succeeds();
}

#[test]
fn a_deployment_that_is_ready_while_its_container_has_exited_is_no_success() {
    let site = Site::on(kubernetes());
    let api = crate::support::Api::clone(site.cluster);
    site.proxy.on_request(move |request| {
        if !request.path.ends_with("/pods") {
            return Action::Pass;
        }
        let mut pods = api.get(&request.path);
        let exited = json!({"terminated": {"exitCode": 3}});
        for pod in pods["items"].as_array_mut().unwrap() {
            pod["status"]["containerStatuses"] = json!([{"name": "main", "containerID": "cri://1", "state": exited}]);
        }
        Action::Answer(pods)
    });
    site.declare(&[deployment("web", "a")]).run("install --no-wait").succeeds();
    site.cluster.wait_for(&site.url("deployments/web"), |live| live["status"]["availableReplicas"] == 1);
    let changed = annotated(deployment("web", "a"), "version", "2");
    site.declare(&[changed]).run("install --no-logs --timeout 3s").exits(1).says("exited with 3");
    // With nothing left to write, its status still says that it is ready.
    site.run("install --no-logs --timeout 2s").exits(1).says("exited with 3");
}

#[test]
fn a_daemon_set_that_waits_only_for_dead_nodes_is_ready() {
    let site = Site::on(kubernetes());
    let agent = staged(with(deployment("agent", "a"), json!({"kind": "DaemonSet"})), "hang");
    site.declare(&[agent]).run("install --no-wait").succeeds();
    let pod = crate::support::eventually_some("a pod runs", || {
        site.cluster.list(&site.url("pods")).into_iter().find(|pod| pod["status"]["phase"] == "Running")
    });
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    site.cluster.patch_status(&site.url(&format!("pods/{}", pod["metadata"]["name"].as_str().unwrap())), ready);
    site.proxy.on_request(|request| match request.path.strip_prefix("/api/v1/nodes/") {
        Some(name) => {
            let status = json!({"conditions": [{"type": "Ready", "status": "Unknown"}]});
            Action::Answer(object("v1", "Node", name, json!({"status": status})))
        }
        None => Action::Pass,
    });
    site.run("install").succeeds().says("counts as ready but for the node");
}
