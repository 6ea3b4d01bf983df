//! The three built-in components. Their objects have fixed names, so most tests that install take a
//! private cluster and go through several steps on it.

mod alerts;
mod dashboards;
mod descheduler;
mod docs;
mod example;
mod kubernetes;
mod openshift3;
mod openshift4;
mod poolboy;
mod storage;

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Api, Output, Project};

const PLATFORMS: [&str; 3] = ["kubernetes", "openshift-3", "openshift-4"];
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Upstream's files, which are beside the checkout. Only ignored tests read them.
fn shared(path: &str) -> String {
    in_checkout("../shared").join(path).to_str().unwrap().to_owned()
}

/// Makes the inventory one of this component alone. `vars` is a flow map.
fn configure(project: &Project, component: &str, vars: &str) {
    project.write("inventory.yaml", format!("components: {{{component}: {{vars: {vars}}}}}"));
}

/// `target` is a platform, and after it any more arguments.
fn try_render(component: &str, vars: &str, target: &str) -> Output {
    let project = Project::new();
    configure(&project, component, vars);
    project.run(&format!("render --show-secrets --platform {target}"))
}

#[track_caller]
fn render(component: &str, vars: &str, target: &str) -> Objects {
    Objects::of(try_render(component, vars, target))
}

/// Renders an Ansible inventory that has these lines as its variables.
fn try_render_ansible(lines: &str, arguments: &str) -> Output {
    let project = Project::new();
    let groups = "[OSEv3:children]\nmasters\nnodes\n[masters]\nm1.example\n[nodes]\nm1.example\nn1.example\n";
    project.write("hosts", format!("{groups}[OSEv3:vars]\n{lines}\n"));
    project.run(&format!("render --show-secrets -i hosts --platform openshift-3 {arguments}"))
}

/// What `render` printed.
struct Objects(Vec<Value>);

impl Objects {
    #[track_caller]
    fn of(output: Output) -> Self {
        Self(serde_saphyr::from_multiple(&output.succeeds().stdout).unwrap())
    }

    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    #[track_caller]
    fn get(&self, kind: &str, name: &str) -> &Value {
        self.all(kind).find(|object| object["metadata"]["name"] == name).unwrap_or_else(|| panic!("no {kind} {name}"))
    }
}

/// The YAML document under a ConfigMap's key.
#[track_caller]
fn document(config_map: &Value, key: &str) -> Value {
    serde_saphyr::from_str(config_map["data"][key].as_str().unwrap()).unwrap()
}

#[track_caller]
fn alertmanager_config(secret: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"]["alertmanager.yaml"].as_str().unwrap()).unwrap()).unwrap()
}

/// Over 4 KiB, with Go's braces, odd white space and no final line break.
fn large_alertmanager_config() -> String {
    let receiver = |number| {
        format!(
            "  - name: team-{number}\t# ünï ${{NAMESPACE}} \n    slack_configs: [{{text: '{{{{ .CommonLabels.alertname }}}}'}}]\n"
        )
    };
    let config =
        format!("route: {{receiver: team-0}}\n\nreceivers:\n{}# end", (0..50).map(receiver).collect::<String>());
    assert!(config.len() > 4096);
    config
}

/// `resource` is written as `pods/eviction` or `poddisruptionbudgets.policy`.
fn may(api: &Api, namespace: &str, account: &str, verb: &str, resource: &str) -> bool {
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let review = json!({"spec": {
        "user": format!("system:serviceaccount:{namespace}:{account}"),
        "resourceAttributes": {"verb": verb, "group": group, "resource": resource, "subresource": subresource},
    }});
    api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"] == true
}

/// The objects whose steps ended this way, sorted.
fn finished_as(output: &Output, outcome: &str) -> Vec<String> {
    let events = output.events_of("finished").into_iter().filter(|event| event["outcome"] == outcome);
    let mut objects: Vec<String> = events.map(|event| event["object"].as_str().unwrap().to_owned()).collect();
    objects.sort();
    objects.dedup();
    objects
}

#[track_caller]
fn assert_changed_nothing(output: Output) {
    let output = output.succeeds();
    assert_eq!(["created", "updated", "deleted"].map(|name| output.count(name)), [0; 3], "{output}");
}

/// Plays the operator: runs a server's pods.
fn run_pods(cluster: &Api, namespace: &str, name: &str, image: &str) {
    let labels = json!({"server": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}});
    let spec = json!({"selector": {"matchLabels": labels}, "podManagementPolicy": "Parallel", "template": template});
    let set = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name}, "spec": spec});
    cluster.apply(&format!("/apis/apps/v1/namespaces/{namespace}/statefulsets/{name}"), "operator", set);
}
