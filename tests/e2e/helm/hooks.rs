//! When a chart's hooks run, and in what order.

use serde_json::Value;

use super::{live, with_chart};
use crate::support::{self, Project};

/// A Job hook for each of the values' `jobs`, around one Deployment.
const TEMPLATES: &str = r#"
{{- range $name, $job := .Values.jobs }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: {{ $job.events }}
    helm.sh/hook-weight: "{{ $job.weight | default 0 }}"
    helm.sh/resource-policy: "{{ $job.resources }}"
    helm.sh/hook-delete-policy: {{ $job.policy | default "before-hook-creation" }}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: { sandbox.fitout.dev/stage: "{{ $job.trouble }}" }}
    spec: {restartPolicy: Never, containers: [{name: a, image: "quay.io/hooks/{{ $name }}:1"}]}
{{- end }}
{{- if .Release.IsInstall }}
---
apiVersion: v1
kind: Secret
metadata: {name: seed, annotations: {helm.sh/hook: pre-install}}
stringData: {key: "{{ randAlphaNum 20 }}"}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: a, image: "web:{{ .Values.tag | default 1 }}"}]}
"#;

pub fn project(project: Project, jobs: &str) -> Project {
    let project = with_chart(project, TEMPLATES);
    project.write("chart/values.yaml", format!("jobs: {jobs}"));
    project
}

/// The Jobs that a run of `install` started, in order.
pub fn jobs_run(project: &Project, arguments: &str) -> Vec<String> {
    let before: Vec<Value> = jobs(project).iter().map(|job| job["metadata"]["uid"].clone()).collect();
    project.run(&format!("install {arguments}")).succeeds();
    let new = jobs(project).into_iter().filter(|job| !before.contains(&job["metadata"]["uid"]));
    new.map(|job| job["metadata"]["name"].as_str().unwrap().into()).collect()
}

pub fn jobs(project: &Project) -> Vec<Value> {
    let mut jobs = support::kubernetes().list(&project.expand("/apis/batch/v1/namespaces/@NS@/jobs"));
    jobs.sort_by_key(last_written);
    jobs
}

/// One etcd counts every write, so these can be compared across objects.
fn last_written(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

#[test]
fn hooks_run_in_order_and_only_when_the_inputs_change() {
    let cluster = support::kubernetes();
    let project = project(
        Project::on(cluster),
        "
  a-second: {events: 'pre-install,pre-upgrade', weight: 10}
  b-first: {events: pre-install, weight: 9}
  migrate: {events: pre-upgrade}
  after: {events: 'post-install,post-upgrade'}
  tidy: {events: 'post-install,post-upgrade', policy: hook-succeeded}
  probe: {events: test}
  farewell: {events: pre-delete}",
    );
    project.run("plan").succeeds().says("Job/farewell").says("delete hooks").says("tidy").never_says("probe");
    assert_eq!(jobs_run(&project, ""), ["b-first", "a-second", "after"]);
    let web = last_written(&cluster.get(&project.expand("/apis/apps/v1/namespaces/@NS@/deployments/web")));
    let order: Vec<bool> = jobs(&project).iter().map(|job| last_written(job) < web).collect();
    assert_eq!(order[..2], [true, true]);
    let seed = || cluster.get(&project.expand("/api/v1/namespaces/@NS@/secrets/seed"));
    let first_seed = seed();

    cluster.delete(&project.expand("/apis/batch/v1/namespaces/@NS@/jobs/after"));
    project.run("status --check").succeeds();
    project.run("plan --check").succeeds();

    project.write("mirror.yaml", "registries: {quay.io: mirror.example}");
    assert_eq!(jobs_run(&project, "-i inventory.yaml -i mirror.yaml"), [""; 0]);
    assert_eq!(jobs_run(&project, "-e app.tag=2 --prune"), ["migrate", "a-second", "after"]);
    assert_eq!(seed(), first_seed);
    project.run("plan --check -e app.tag=2").succeeds();
}

#[test]
fn a_job_that_is_kept_is_never_passed_over_in_silence() {
    let project =
        project(Project::on(support::kubernetes()), "{migrate: {events: 'pre-install,pre-upgrade', resources: keep}}");
    assert_eq!(jobs_run(&project, ""), ["migrate"]);
    assert_eq!(jobs_run(&project, "-e app.tag=2"), ["migrate"]);

    let mark = serde_json::json!({"metadata": {"annotations": {"fitout.dev/keep": "true"}}});
    support::kubernetes().merge_patch(&project.expand("/apis/batch/v1/namespaces/@NS@/jobs/migrate"), mark);
    project.run("install -e app.tag=3").exits(1).says("must be deleted to run again").says("Nothing was written");
}

#[test]
fn a_failed_install_runs_its_install_hooks_when_it_is_repeated() {
    let project = project(
        Project::on(support::kubernetes()),
        "{setup: {events: pre-install}, migrate: {events: pre-upgrade}, after: {events: post-install}}",
    );
    for _ in 0..2 {
        project.run("install -e app.jobs.setup.trouble=fail").exits(1).says("setup");
    }
    assert_eq!(support::kubernetes().try_get(&project.expand("/apis/apps/v1/namespaces/@NS@/deployments/web")), None);
    assert_eq!(jobs_run(&project, ""), ["setup", "after"]);
}

#[test]
fn the_hooks_of_a_later_upgrade_count_for_images_and_overrides() {
    let project = project(Project::new(), "{migrate: {events: pre-upgrade}, probe: {events: test}}");
    let overrides = "[{match: {name: migrate}, patch: {spec: {backoffLimit: 3}}}]";
    project.write("inventory.yaml", format!("components: {{app: {{source: chart, overrides: {overrides}}}}}"));
    assert_eq!(project.run("images --platform kubernetes").succeeds().stdout, "quay.io/hooks/migrate:1\nweb:1\n");
}

#[test]
fn an_account_that_is_both_a_hook_and_an_ordinary_object_stays() {
    let account = "
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: app
  annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-succeeded}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: @NS@}}
";
    let project = project(Project::on(support::kubernetes()), "{migrate: {events: pre-install, weight: 1}}");
    project.write("chart/templates/account.yaml", account).run("install").succeeds();
    let first = live(&project, "serviceaccounts/app");
    assert!(last_written(&first) < last_written(&jobs(&project)[0]));
    project.run("plan --check").succeeds();
    project.run("install -e app.tag=2").succeeds();
    assert_eq!(live(&project, "serviceaccounts/app"), first);
}

fn job(metadata: &str) -> String {
    let spec = "{template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}";
    format!("---\n{{apiVersion: batch/v1, kind: Job, metadata: {metadata}, spec: {spec}}}\n")
}

#[test]
fn a_post_hook_waits_for_no_readiness_and_delete_hooks_run_only_when_asked() {
    let cluster = support::kubernetes();
    let hook =
        |name: &str, event: &str| job(&format!("{{generateName: {name}-, annotations: {{helm.sh/hook: {event}}}}}"));
    let waiting = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: web, annotations: {fitout.dev/ready-when: object.data}}}\n";
    let trace = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: trace, annotations: {helm.sh/hook: post-delete, helm.sh/resource-policy: keep}}}";
    let templates = [waiting, &hook("after", "post-install"), &hook("farewell", "pre-delete"), trace].concat();
    let project = with_chart(Project::on(cluster), &templates);
    cluster.create_namespace(&project.namespace());
    let path = |name: &str| project.expand(&format!("/api/v1/namespaces/@NS@/configmaps/{name}"));
    let install = || {
        let running = project.spawn("install");
        support::eventually("the hook has run", || jobs(&project).iter().any(|job| job["status"]["succeeded"] == 1));
        cluster.merge_patch(&path("web"), serde_json::json!({"data": {"by": "the hook"}}));
        running.wait().succeeds();
    };
    install();
    project.run("plan --check").succeeds();
    project.write("gone.yaml", "components: {app: {installed: false}}");
    project.run("plan --prune -i inventory.yaml -i gone.yaml").succeeds().says("uninstall app --run-hooks");
    project.run("uninstall --yes").succeeds().says("--run-hooks").says("Job/").says("farewell-");
    assert_eq!(cluster.try_get(&path("trace")), None);

    install();
    let removed = project.run("uninstall --yes --run-hooks --json").succeeds();
    let position = |name: &str| removed.events_of("finished").iter().position(|event| event.to_string().contains(name));
    assert!(position("farewell-").is_some() && position("farewell-") < position("/web"), "{removed}");
    assert_eq!((cluster.try_get(&path("web")), jobs(&project).len()), (None, 0));
    cluster.get(&path("trace"));
}

#[test]
fn argo_cds_waves_and_hooks_order_plain_manifests() {
    let project = Project::on(support::kubernetes());
    let annotated = |name: &str, annotations: &str| {
        job(&format!("{{generateName: {name}-, annotations: {{{}}}}}", annotations.replace('@', "argocd.argoproj.io/")))
    };
    let write = |text: &str| {
        let manifests = [
            annotated("last", "@hook: PostSync"),
            annotated("third", "@sync-wave: '10'"),
            annotated("second", "@sync-wave: '-2'"),
            annotated("first", "@hook: PreSync, @sync-wave: '5'"),
            annotated("never", "@hook: SyncFail"),
            annotated("skipped", "@hook: Skip"),
            annotated("passing", "@hook: Sync, @hook-delete-policy: HookSucceeded"),
            annotated("farewell", "@hook: PreDelete"),
            annotated("epitaph", "@hook: PostDelete"),
            format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{a: {text}}}}}"),
        ];
        project.write("app.yaml", manifests.concat());
    };
    project.write("inventory.yaml", "components: {app: {source: app.yaml, namespace: @NS@}}");
    let run =
        || jobs_run(&project, "").iter().map(|name| name.split('-').next().unwrap()).collect::<Vec<_>>().join(" ");
    write("one");
    assert_eq!([run(), run()], ["first second third last", ""]);
    write("two");
    assert_eq!(run(), "first last");
    project.run("uninstall --yes").succeeds().says("--run-hooks").says("farewell-").says("epitaph-");
}
