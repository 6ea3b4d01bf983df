//! An object that is a hook both before and after its chart, so that one run makes it twice.

use serde_json::json;

use super::hooks::{jobs, project};
use super::live;
use crate::support::{self, Action, Project, Proxy};

const STAGE: &str = "sandbox.fitout.dev/stage";

#[test]
fn a_hook_runs_again_though_it_is_left_from_its_first_phase_or_could_not_be_read() {
    let proxy = Proxy::new(support::kubernetes());
    let events = "pre-install,post-install,pre-upgrade,post-upgrade";
    let jobs = format!("{{stays: {{events: '{events}'}}, tidy: {{events: '{events}', policy: hook-succeeded}}}}");
    let project = project(Project::through(&proxy), &jobs);
    let writes_by = |command: &str| {
        proxy.clear();
        project.run(command).succeeds();
        ["/jobs/stays", "/jobs/tidy"].map(|job| {
            let writes = proxy.writes().into_iter().filter(|write| write.path.ends_with(job));
            Vec::from_iter(writes.map(|write| write.method)).join(" ")
        })
    };
    let again = ["DELETE PATCH DELETE PATCH", "PATCH DELETE PATCH DELETE"];
    assert_eq!(writes_by("install"), ["PATCH DELETE PATCH", again[1]]);
    assert_eq!(writes_by("install -e app.tag=2"), again);

    let mut has_begun = false;
    proxy.on_request(move |request| {
        has_begun |= request.is_write();
        let reads_job = request.method == "GET" && request.path.contains("/jobs");
        if reads_job && !has_begun { Action::refuse(403, "not now") } else { Action::Pass }
    });
    assert_eq!(writes_by("install -e app.tag=3"), again);
    assert!(proxy.faults() > 0);
}

#[test]
fn a_retry_leaves_the_account_that_a_failed_post_hook_needs() {
    let project =
        project(Project::on(support::kubernetes()), "{patch: {events: post-install, weight: 1, trouble: fail}}");
    let annotations = "{helm.sh/hook: 'pre-install,post-install', helm.sh/hook-delete-policy: hook-succeeded}";
    let account =
        format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: hook, annotations: {annotations}}}}}");
    project.write("chart/templates/account.yaml", account);
    let account_after_install = || {
        project.run("install").exits(1).says(&project.expand("Job/@NS@/patch"));
        live(&project, "serviceaccounts/hook")
    };
    assert_eq!(account_after_install(), account_after_install());
}

#[test]
fn a_later_stage_goes_on_waiting_for_the_second_phase() {
    let cluster = support::kubernetes();
    let project = project(Project::on(cluster), "{both: {events: 'pre-install,post-install', trouble: hang}}");
    project.write(
        "inventory.yaml",
        "components: {app: {source: chart, namespace: @NS@}, late: {source: late, namespace: @NS@}}",
    );
    project.write(
        "late/component.yaml",
        "tasks: {signal: {read: {apiVersion: v1, kind: ConfigMap, name: signal}}, copy: {apply: copy.yaml.j2}}",
    );
    project.write(
        "late/copy.yaml.j2",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: copy}\ndata:\n  uid: {{ tasks.signal.object.metadata.uid }}\n",
    );
    let path = |rest: &str| project.expand(&format!("/api/v1/namespaces/@NS@/{rest}"));
    let pod_other_than = |earlier: &str| {
        let find = || {
            let names = cluster.list(&path("pods")).into_iter().map(|pod| pod["metadata"]["name"].clone());
            let mut names = names.filter_map(|name| name.as_str().map(String::from));
            names.find(|name| name.starts_with("both-") && name != earlier)
        };
        support::eventually("the hook has a pod", || find().is_some());
        find().unwrap()
    };
    let stage = |pod: &str, trouble: Option<&str>| {
        cluster.merge_patch(&path(&format!("pods/{pod}")), json!({"metadata": {"annotations": {STAGE: trouble}}}))
    };

    let running = project.spawn("install");
    let first = pod_other_than("");
    stage(&first, None);
    let second = pod_other_than(&first);
    cluster.create(&path("configmaps"), json!({"metadata": {"name": "signal"}}));
    support::eventually("the next stage has begun", || cluster.try_get(&path("configmaps/copy")).is_some());
    stage(&second, Some("fail"));
    running.wait().exits(1).says(&project.expand("Job/@NS@/both"));
    assert_eq!(jobs(&project).len(), 1);
}

#[test]
fn an_edit_follows_the_second_phase() {
    let project = project(Project::on(support::kubernetes()), "{slow: {events: pre-install, weight: 1}}");
    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: both, annotations: {helm.sh/hook: 'pre-install,post-install'}}}";
    project.write("chart/templates/both.yaml", hook);
    project.write(
        "inventory.yaml",
        "components: {app: {source: chart, namespace: @NS@}, tune: {source: tune, namespace: @NS@}}",
    );
    project.write("tune/component.yaml", "tasks: {edit: {patch: patch.yaml}}");
    project.write("tune/patch.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: both}, data: {ours: edit}}");
    project.run("install").succeeds();
    assert_eq!(live(&project, "configmaps/both")["data"]["ours"], "edit");
    project.run("plan --check").succeeds();
}
