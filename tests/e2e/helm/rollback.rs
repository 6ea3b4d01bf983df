//! Which hooks are due after a rollback or a failed run.

use super::hooks::{jobs_run, project};
use super::{live, with_chart};
use crate::support::{self, Action, Project, Proxy};

#[test]
fn after_a_rollback_the_next_change_is_an_upgrade_and_runs_its_hooks() {
    let project = project(
        Project::on(support::kubernetes()),
        "
  always: {events: 'pre-install,pre-upgrade'}
  fill: {events: pre-install}
  migrate: {events: pre-upgrade}
  old: {events: 'pre-install,pre-upgrade'}",
    );
    let upgrade = || jobs_run(&project, "-e app.tag=2 -e app.jobs.old.events=test --prune");
    assert_eq!(jobs_run(&project, ""), ["always", "fill", "old"]);
    for _ in 0..2 {
        assert_eq!(upgrade(), ["always", "migrate"]);
        project.run("rollback 1 --yes").succeeds();
        project.run("plan --check").succeeds();
        project.run("status --check").succeeds();
    }
    project.run("uninstall --yes").succeeds();
}

#[test]
fn a_rollback_puts_back_the_hooks_that_run_nothing_and_stay() {
    let hook = |name: &str| {
        let metadata = format!("{{name: {name}, annotations: {{helm.sh/hook: 'pre-install,pre-upgrade'}}}}");
        format!(
            "\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}\nimmutable: true\ndata:\n  tag: v{{{{ .Values.tag }}}}\n"
        )
    };
    let templates = format!("{}{{{{ if eq .Values.tag \"a\" }}}}{}{{{{ end }}}}", hook("changed"), hook("dropped"));
    let proxy = Proxy::new(support::kubernetes());
    let project = with_chart(Project::through(&proxy), &templates);
    project.run("install -e app.tag=a").succeeds();
    project.run("install -e app.tag=b --prune").succeeds().says("dropped");
    proxy.on_request(|request| if request.method == "DELETE" { Action::Stall } else { Action::Pass });
    let running = project.spawn("rollback --yes");
    support::eventually("the rollback has begun", || proxy.faults() > 0);
    running.signal("KILL");
    running.wait();
    proxy.pass_all();
    project.run("rollback --yes").succeeds();
    for name in ["changed", "dropped"] {
        assert_eq!(live(&project, &format!("configmaps/{name}"))["data"]["tag"], "va");
    }
    project.run("plan --check -e app.tag=a").succeeds();
}

#[test]
fn the_rollback_of_an_uninstall_leaves_the_install_hooks_due() {
    let project = project(Project::on(support::kubernetes()), "{fill: {events: pre-install}}");
    project.write("other.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}").write(
        "inventory.yaml",
        "components: {app: {source: chart, namespace: @NS@}, other: {source: other.yaml, namespace: @NS@}}",
    );
    assert_eq!(jobs_run(&project, ""), ["fill"]);
    project.run("uninstall app --yes").succeeds();
    project.run("rollback --yes").succeeds();
    assert_eq!(jobs_run(&project, ""), ["fill"]);
}

#[test]
fn a_failure_to_mend_a_missing_object_does_not_undo_the_install() {
    let proxy = Proxy::new(support::kubernetes());
    let project = project(Project::through(&proxy), "{fill: {events: pre-install}, migrate: {events: pre-upgrade}}");
    assert_eq!(jobs_run(&project, ""), ["fill"]);
    support::kubernetes().delete(&project.expand("/apis/apps/v1/namespaces/@NS@/deployments/web"));
    proxy.on_request(|request| {
        if request.is_write() && request.path.ends_with("/web") { Action::refuse(422, "no") } else { Action::Pass }
    });
    project.run("install").exits(1);
    assert!(proxy.faults() > 0);
    proxy.pass_all();
    assert_eq!(jobs_run(&project, "-e app.tag=2"), ["migrate"]);
}

#[test]
fn a_rollback_to_a_revision_whose_hook_failed_does_not_count_it_as_run() {
    let project = project(Project::on(support::kubernetes()), "{migrate: {events: pre-upgrade}}");
    let failing = "install -e app.jobs.migrate.trouble=fail";
    project.run("install").succeeds();
    project.run(failing).exits(1).says("migrate");
    assert_eq!(jobs_run(&project, "-e app.tag=2"), ["migrate"]);
    project.run("rollback 2 --yes").succeeds();
    project.run(failing).exits(1).says("migrate");
}
