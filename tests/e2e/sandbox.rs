//! The sandbox itself: whatever the other tests take for granted.

use std::fs::Permissions;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fitout::Platform;
use fitout::sandbox::Options;
use serde_json::{Value, json};

use crate::support::{self, Action, Api, Cluster, Project, Proxy, Running, eventually};

const STAGE: &str = "sandbox.fitout.dev/stage";
const MARK: &str = "/api/v1/namespaces/kube-public/configmaps/fitout-sandbox";

/// A fresh namespace, and workloads in it.
struct Space<'a> {
    api: &'a Api,
    name: String,
}

impl<'a> Space<'a> {
    fn new(api: &'a Api) -> Self {
        let name = Project::new().namespace();
        api.create_namespace(&name);
        Self { api, name }
    }

    fn path(&self, group: &str, rest: &str) -> String {
        let prefix = if group.is_empty() { "/api/v1".into() } else { format!("/apis/{group}/v1") };
        format!("{prefix}/namespaces/{}/{rest}", self.name)
    }

    /// Creates one whose `spec` is a minimal one with `changes` merged in, and returns its path.
    fn workload(&self, plural: &str, name: &str, changes: Value) -> String {
        let pod = json!({"containers": [{"name": "main", "image": "app:1"}]});
        let mut spec = json!({"template": {"metadata": {"labels": {"app": name}}, "spec": pod}});
        let (group, required) = match plural {
            "jobs" => ("batch", json!({"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never"}}})),
            _ => ("apps", json!({"selector": {"matchLabels": {"app": name}}})),
        };
        json_patch::merge(&mut spec, &required);
        json_patch::merge(&mut spec, &changes);
        let collection = self.path(group, plural);
        self.api.create(&collection, json!({"metadata": {"name": name}, "spec": spec}));
        format!("{collection}/{name}")
    }

    fn deployment(&self, name: &str, pod: Value) -> String {
        self.workload("deployments", name, json!({"template": {"spec": pod}}))
    }

    fn pods(&self, app: &str) -> Vec<Value> {
        self.api.list(&self.path("", &format!("pods?labelSelector=app%3D{app}")))
    }

    fn wait_until_pod_says(&self, app: &str, text: &str) {
        let says = |pod: &Value| pod["status"].to_string().contains(text);
        eventually(&format!("a pod of {app} says {text}"), || self.pods(app).iter().any(says));
    }

    fn wait_for_status(&self, path: &str, field: &str, count: u64) {
        self.api.wait_for(path, |workload| workload["status"][field] == count);
    }
}

fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

fn every_kind_of_workload_runs(cluster: &Cluster) {
    let space = Space::new(cluster);
    let web = space.deployment("web", json!({"nodeSelector": {"node-role.kubernetes.io/infra": "true"}}));
    let agent = space.workload("daemonsets", "agent", json!({}));
    let job = space.workload("jobs", "job", json!({}));
    let claims = json!([{"metadata": {"name": "data"}, "spec": claim_spec()}]);
    let db = space.workload("statefulsets", "db", json!({"replicas": 2, "volumeClaimTemplates": claims}));
    space.wait_for_status(&web, "availableReplicas", 1);
    assert_eq!(space.pods("web")[0]["spec"]["nodeName"], "sandbox-1");
    space.wait_for_status(&agent, "numberAvailable", 3);
    space.wait_for_status(&job, "succeeded", 1);
    space.wait_for_status(&db, "readyReplicas", 2);

    // A rollout goes on only as the old pods really go.
    let first = cluster.get(&db)["status"]["currentRevision"].clone();
    cluster.merge_patch(&db, json!({"spec": {"template": {"metadata": {"labels": {"release": "2"}}}}}));
    cluster.wait_for(&db, |live| live["status"]["currentRevision"] != first && live["status"]["readyReplicas"] == 2);
}

#[test]
fn workloads_run_on_kubernetes() {
    every_kind_of_workload_runs(support::kubernetes());
}

#[test]
fn workloads_run_on_openshift_3() {
    every_kind_of_workload_runs(support::openshift3());
}

#[test]
fn a_pod_waits_for_what_it_names() {
    let cluster = support::kubernetes();
    let space = Space::new(cluster);
    let variable = json!({"name": "URL", "valueFrom": {"secretKeyRef": {"name": "db", "key": "url"}}});
    let pod = json!({
        "containers": [{"name": "main", "image": "app:1", "env": [variable]}],
        "volumes": [
            {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "settings", "configMap": {"name": "settings"}},
        ],
    });
    let web = space.deployment("web", pod);
    for (complaint, plural, object) in [
        (
            r#"claim \"data\" not found"#,
            "persistentvolumeclaims",
            json!({"metadata": {"name": "data"}, "spec": claim_spec()}),
        ),
        (r#"configmap \"settings\" not found"#, "configmaps", json!({"metadata": {"name": "settings"}})),
        (r#"secret \"db\" not found"#, "secrets", json!({"metadata": {"name": "db"}})),
    ] {
        space.wait_until_pod_says("web", complaint);
        cluster.create(&space.path("", plural), object);
    }
    space.wait_until_pod_says("web", "couldn't find key url");
    cluster.merge_patch(&space.path("", "secrets/db"), json!({"stringData": {"url": "x"}}));
    space.wait_for_status(&web, "availableReplicas", 1);
}

#[test]
fn trouble_can_be_staged() {
    let cluster = support::kubernetes();
    let space = Space::new(cluster);
    let staged = |trouble: &str| json!({"template": {"metadata": {"annotations": {STAGE: trouble}}}});
    space.deployment("unpullable", json!({"containers": [{"name": "main", "image": "registry.invalid/app"}]}));
    space.deployment("homeless", json!({"nodeSelector": {"disk": "tape"}}));
    space.workload("deployments", "crashing", staged("fail"));
    let failing = space.workload("jobs", "failing", staged("fail"));
    let slow = space.workload("jobs", "slow", staged("hang"));

    space.wait_until_pod_says("unpullable", "ImagePullBackOff");
    space.wait_until_pod_says("homeless", "Unschedulable");
    space.wait_until_pod_says("crashing", "CrashLoopBackOff");
    space.wait_for_status(&failing, "failed", 1);
    space.wait_until_pod_says("slow", "Running");
    let pod = space.path("", &format!("pods/{}", space.pods("slow")[0]["metadata"]["name"].as_str().unwrap()));
    cluster.merge_patch(&pod, json!({"metadata": {"annotations": {STAGE: null}}}));
    space.wait_for_status(&slow, "succeeded", 1);
}

#[test]
fn a_released_volume_goes_but_its_host_folder_stays() {
    let cluster = support::kubernetes();
    let space = Space::new(cluster);
    let folder = tempfile::tempdir().unwrap();
    let spec = json!({
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": folder.path()},
        "persistentVolumeReclaimPolicy": "Delete",
    });
    cluster.create("/api/v1/persistentvolumes", json!({"metadata": {"name": space.name}, "spec": spec}));
    let volume = format!("/api/v1/persistentvolumes/{}", space.name);
    cluster.wait_for(&volume, |live| live["status"]["phase"] == "Available");

    let mut claim = json!({"metadata": {"name": "data"}, "spec": claim_spec()});
    claim["spec"]["volumeName"] = json!(space.name);
    cluster.create(&space.path("", "persistentvolumeclaims"), claim);
    let claim = space.path("", "persistentvolumeclaims/data");
    for path in [&claim, &volume] {
        cluster.wait_for(path, |live| live["status"]["phase"] == "Bound");
    }
    cluster.delete(&claim);
    cluster.wait_until_gone(&claim);
    // Any change spares the test the wait for the next look.
    let touch = json!({"metadata": {"labels": {"look": "now"}}});
    cluster.request("PATCH", &volume, &[("content-type", "application/merge-patch+json")], Some(&touch));
    cluster.wait_until_gone(&volume);
    assert!(folder.path().exists());
}

#[test]
fn the_real_oc_joins_a_project_to_the_global_network() {
    let cluster = support::openshift3();
    let project = Project::on(cluster);
    cluster.create_namespace(&project.namespace());
    let network = project.expand("/apis/network.openshift.io/v1/netnamespaces/@NS@");
    assert!(cluster.wait_for(&network, |_| true)["netid"].as_u64().unwrap() >= 10);
    cluster.wait_for(&project.expand("/apis/project.openshift.io/v1/projects/@NS@"), |_| true);

    project.run_tool("oc", &["adm", "pod-network", "make-projects-global", "@NS@"]).succeeds();
    let joined = cluster.get(&network);
    assert_eq!(joined["netid"], 0);
    assert!(!joined["metadata"]["annotations"].to_string().contains("change-network"));
}

#[test]
fn openshift_3_has_the_limits_of_3_11() {
    let cluster = support::openshift3();
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "limits"}});
    let send = |method, rest: &str, media| {
        let path = format!("/api/v1/namespaces/default/configmaps{rest}");
        cluster.request(method, &path, &[("content-type", media)], Some(&object)).code
    };
    assert_eq!(send("PATCH", "/limits?fieldManager=test", "application/apply-patch+yaml"), 415);
    assert_eq!(send("POST", "?dryRun=All", "application/json"), 400);
    assert!(cluster.try_get("/apis/coordination.k8s.io/v1").is_none());
    assert!(cluster.try_get("/apis/config.openshift.io/v1").is_none());
    assert!(cluster.try_get("/apis/extensions/v1beta1/deployments").is_some());
    assert!(cluster.try_get(MARK).is_none());
}

#[test]
fn openshift_4_has_monitoring_but_no_operator() {
    let cluster = Cluster::private_with(Options::new(Platform::OpenShift4));
    assert!(cluster.get("/apis/config.openshift.io/v1/clusteroperators/monitoring")["status"].is_null());
    let secret = "/api/v1/namespaces/openshift-monitoring/secrets/alertmanager-main";
    assert!(cluster.get(secret)["data"]["alertmanager.yaml"].is_string());

    let as_stranger = |path| cluster.request("GET", path, &[("impersonate-user", "stranger")], None).code;
    assert_eq!((as_stranger(MARK), as_stranger(secret)), (200, 403));

    // etcd's log holds the Secret's name, but not its value.
    let data = cluster.kubeconfig().with_file_name("etcd/member/wal");
    let holds = |text: &str| {
        let files = data.read_dir().unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
        let text = regex::bytes::Regex::new(text).unwrap();
        files.into_iter().any(|bytes| text.is_match(&bytes))
    };
    assert!(holds("alertmanager-main") && !holds("Watchdog"));
}

#[test]
fn the_api_server_restarts_despite_a_dead_webhook_and_api_service() {
    let cluster = Cluster::private_with(Options::new(Platform::Kubernetes));
    let service = json!({"namespace": "default", "name": "absent"});
    let spec = json!({"group": "dead.example", "version": "v1", "service": service, "groupPriorityMinimum": 1, "versionPriority": 1});
    cluster.create(
        "/apis/apiregistration.k8s.io/v1/apiservices",
        json!({"metadata": {"name": "v1.dead.example"}, "spec": spec}),
    );
    let webhook = json!({
        "name": "dead.sandbox.example",
        "clientConfig": {"service": service},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}],
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    cluster.create(
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
        json!({"metadata": {"name": "dead"}, "webhooks": [webhook]}),
    );

    cluster.restart_api_server();
    assert!(cluster.try_get(MARK).is_some());
    let space = Space::new(&cluster);
    space.wait_for_status(&space.deployment("web", json!({})), "availableReplicas", 1);
}

#[test]
fn the_proxy_logs_and_disturbs_requests() {
    let cluster = support::kubernetes();
    let proxy = Proxy::new(cluster);
    let project = Project::through(&proxy);
    cluster.create_namespace(&project.namespace());
    let create =
        |name: &str, mode: &str| project.run_tool("kubectl", &["create", "configmap", name, "-n", "@NS@", mode]);
    let exists =
        |name: &str| cluster.try_get(&project.expand(&format!("/api/v1/namespaces/@NS@/configmaps/{name}"))).is_some();

    create("tried", "--dry-run=server").succeeds();
    assert!(proxy.writes().is_empty() && proxy.requests().iter().any(|request| request.is_dry_run()));
    type Fault = fn() -> Action;
    let faults: [(&str, Fault, bool); 3] = [
        ("before", || Action::DropBefore, false),
        ("after", || Action::DropAfter, true),
        ("refused", || Action::refuse(500, "leader changed"), false),
    ];
    for (name, fault, lands) in faults {
        proxy.on_request(move |request| if request.is_write() { fault() } else { Action::Pass });
        create(name, "--dry-run=none").exits(1);
        assert_eq!(exists(name), lands, "{name}");
    }

    proxy.on_request(|_| Action::ExpireWatch(Duration::from_secs(2)));
    let watch = ["get", "--raw", "/api/v1/namespaces/@NS@/configmaps?watch=true"];
    project.run_tool("kubectl", &watch).succeeds().says(r#""name":"after""#).says(r#""code":410"#);
    eventually("every connection is closed", || proxy.open_connections() == 0);
}

/// The IDs of live processes that work in `folder` or name it in their arguments.
fn processes_in(folder: &Path) -> Vec<String> {
    let is_there = |process: &PathBuf| {
        let arguments = std::fs::read(process.join("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&arguments).contains(folder.to_str().unwrap())
            || process.join("cwd").read_link().is_ok_and(|path| path.starts_with(folder))
    };
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes.filter(is_there).map(|process| process.file_name().unwrap().to_string_lossy().into_owned()).collect()
}

/// Runs `fitout sandbox` until it has printed its kubeconfig's path.
fn serve(project: &Project) -> Running {
    let mut run = project.spawn("sandbox");
    run.wait_until_it_says("/kubeconfig\n");
    run
}

#[test]
fn the_command_prints_a_kubeconfig_and_stops_cleanly() {
    let project = Project::new();
    let mut run = serve(&project);
    let kubeconfig = run.output().stdout;
    let get_mark = ["--kubeconfig", kubeconfig.trim_end(), "get", "--raw", MARK];
    project.run_tool("kubectl", &get_mark).succeeds().says(r#""platform":"kubernetes""#);
    run.signal("INT");
    run.wait().succeeds().says("No container runs");
    assert_eq!(processes_in(&project.temp_dir()), [""; 0]);
    assert_eq!(project.temp_dir().read_dir().unwrap().count(), 0);
}

#[test]
fn nothing_is_left_after_sigkill() {
    let project = Project::new();
    let run = serve(&project);
    let temp = project.temp_dir();
    assert_eq!(processes_in(&temp).len(), 4, "etcd, the API server, the controller manager and their janitor");
    run.signal("KILL");
    assert_eq!(run.wait().code, None);
    eventually("its processes have ended", || processes_in(&temp).is_empty());
    assert_eq!(temp.read_dir().unwrap().count(), 0);
}

#[test]
fn a_program_that_will_not_run_is_quoted() {
    let project = Project::new();
    for program in ["etcd", "kube-apiserver", "kube-controller-manager"] {
        project.write(&format!("programs/{program}"), "#!/bin/sh\necho unknown flag >&2\nexit 2\n");
        std::fs::set_permissions(project.path("programs").join(program), Permissions::from_mode(0o755)).unwrap();
    }
    let project = project.env("FITOUT_SANDBOX_BIN", "programs");
    project.run("sandbox").exits(1).says("etcd ended").says("unknown flag").says("FITOUT_SANDBOX_BIN");
    assert_eq!(project.temp_dir().read_dir().unwrap().count(), 0);
}

#[test]
fn with_webhooks_on_the_api_server_calls_one_on_loopback() {
    let cluster = support::kubernetes();
    let space = Space::new(cluster);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let configuration = format!("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{}", space.name);
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let webhook = json!({
        "name": "probe.sandbox.example",
        "clientConfig": {"url": url},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["limitranges"]}],
        "timeoutSeconds": 2,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    });
    let object = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": space.name},
        "webhooks": [webhook],
    });
    cluster.apply(&configuration, "test", object);
    let (path, probe) = (space.path("", "limitranges?dryRun=All"), json!({"metadata": {"name": "probe"}}));
    eventually("the webhook has been tried", || {
        let reply = cluster.request("POST", &path, &[("content-type", "application/json")], Some(&probe));
        reply.body["message"].as_str().is_some_and(|message| message.contains(&url))
    });
    assert!(listener.accept().is_ok());
    cluster.delete(&configuration);
}

#[test]
fn a_pod_that_lacks_what_only_a_container_would_make_is_unverified() {
    let project = Project::new();
    project.write("inventory.yaml", "components: {app: {source: app.yaml, namespace: app}}");
    project.write(
        "app.yaml",
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}}, template: {
           metadata: {labels: {a: b}},
           spec: {containers: [{name: c, image: web}], volumes: [{name: tls, secret: {secretName: issued}}]}}}}",
    );
    let output = project.run("install --sandbox --json").succeeds().says("issued");
    assert_eq!((output.count("created"), output.count("unverified")), (2, 1));
}
