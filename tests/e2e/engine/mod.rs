//! Ordering, applying, adoption, preflight and previews.

/// Makes a test for each server from a function that takes the cluster.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn kubernetes() {
                super::$name(crate::support::kubernetes());
            }

            #[test]
            fn openshift3() {
                super::$name(crate::support::openshift3());
            }
        }
    )*};
}

mod actions;
mod adoption;
mod applying;
mod diagnosis;
mod edits;
mod operators;
mod order;
mod permissions;
mod preflight;
mod preview;
mod schema;
mod secrets;
mod sharing;
mod stages;
mod waits;
mod webhook;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::support::{Cluster, Output, Project, Proxy};

const APP: &str = "components: {app: {source: app.yaml, namespace: @NS@}}";

/// A project with the one component `app`, whose requests go through a proxy.
struct Site {
    cluster: &'static Cluster,
    proxy: Proxy,
    project: Project,
    _kinds: OwnKinds,
}

/// Deletes a test's CRDs when it ends. Each uninstall on the shared server lists every kind, so leftovers slow them all.
struct OwnKinds {
    cluster: &'static Cluster,
    group: String,
}

impl Drop for OwnKinds {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let served = self.cluster.request("GET", &format!("/apis/{}/v1", self.group), &[], None).body;
        let plurals = served["resources"].as_array().into_iter().flatten().filter_map(|kind| kind["name"].as_str());
        for plural in plurals.filter(|plural| !plural.contains('/')) {
            let crd = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.{}", self.group);
            self.cluster.request("DELETE", &crd, &[], None);
        }
    }
}

impl Site {
    fn on(cluster: &'static Cluster) -> Self {
        let proxy = Proxy::new(cluster);
        let project = Project::through(&proxy);
        project.write("inventory.yaml", APP);
        let _kinds = OwnKinds { cluster, group: project.expand("@ID@.example") };
        Self { cluster, proxy, project, _kinds }
    }

    fn is_modern(&self) -> bool {
        self.cluster.get("/version")["minor"] != "17"
    }

    fn save(&self, file: &str, objects: &[Value]) -> &Self {
        self.write(file, objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>());
        self
    }

    fn declare(&self, objects: &[Value]) -> &Self {
        self.save("app.yaml", objects)
    }

    #[track_caller]
    fn install(&self, objects: &[Value]) -> Output {
        self.declare(objects).run("install --json").succeeds()
    }

    #[track_caller]
    fn run_without_writing(&self, arguments: &str) -> Output {
        self.proxy.clear();
        let output = self.run(arguments);
        assert!(self.proxy.writes().is_empty(), "{:?} in {output}", self.proxy.writes());
        output
    }

    #[track_caller]
    fn is_settled(&self) {
        self.run_without_writing("install").succeeds();
    }

    /// The path of something like `configmaps/a` in the project's namespace; a whole path stays as it is.
    fn url(&self, object: &str) -> String {
        let api = match object.split('/').next().unwrap() {
            "" => return self.expand(object),
            "deployments" => "apis/apps/v1",
            "jobs" => "apis/batch/v1",
            "horizontalpodautoscalers" => "apis/autoscaling/v1",
            "roles" | "rolebindings" => "apis/rbac.authorization.k8s.io/v1",
            "things" => "apis/@ID@.example/v1",
            _ => "api/v1",
        };
        self.expand(&format!("/{api}/namespaces/@NS@/{object}"))
    }

    #[track_caller]
    fn get(&self, object: &str) -> Value {
        self.cluster.get(&self.url(object))
    }

    #[track_caller]
    fn has(&self, object: &str) -> bool {
        self.cluster.try_get(&self.url(object)).is_some()
    }

    #[track_caller]
    fn uid(&self, object: &str) -> Value {
        self.get(object)["metadata"]["uid"].clone()
    }

    #[track_caller]
    fn template(&self, deployment: &str) -> Value {
        self.get(&format!("deployments/{deployment}"))["spec"]["template"].clone()
    }

    #[track_caller]
    fn create(&self, collection: &str, object: &Value) -> Value {
        self.cluster.create(&self.url(collection), serde_json::from_str(&self.expand(&object.to_string())).unwrap())
    }

    #[track_caller]
    fn patch(&self, object: &str, patch: Value) {
        self.cluster.merge_patch(&self.url(object), patch);
    }

    fn with_namespace(self) -> Self {
        self.cluster.create_namespace(&self.namespace());
        self
    }

    /// Runs kubectl or `oc` in the project's namespace.
    #[track_caller]
    fn tool(&self, command: &str) {
        let mut words: Vec<_> = command.split_whitespace().collect();
        words.extend(["--namespace", "@NS@", "--kubeconfig", self.cluster.kubeconfig().to_str().unwrap()]);
        self.run_tool(words[0], &words[1..]).succeeds();
    }
}

impl Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

fn annotated(object: Value, name: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {name: value}}}))
}

fn object(api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), fields)
}

fn config_map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name, json!({"data": data}))
}

fn secret(name: &str, text: Value) -> Value {
    object("v1", "Secret", name, json!({"stringData": text}))
}

fn deployment(name: &str, image: &str) -> Value {
    let pod = json!({"containers": [{"name": "main", "image": image}]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    object(
        "apps/v1",
        "Deployment",
        name,
        json!({"spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}),
    )
}

fn with_pod(workload: Value, pod: Value) -> Value {
    with(workload, json!({"spec": {"template": {"spec": pod}}}))
}

fn rbac(kind: &str, name: &str, fields: Value) -> Value {
    object("rbac.authorization.k8s.io/v1", kind, name, fields)
}

fn binding(kind: &str, name: &str, role_kind: &str, role: &str, user: &str) -> Value {
    let group = "rbac.authorization.k8s.io";
    let subjects = json!([{"apiGroup": group, "kind": "User", "name": user}]);
    rbac(kind, name, json!({"roleRef": {"apiGroup": group, "kind": role_kind, "name": role}, "subjects": subjects}))
}

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// The kind Thing in `group`, whose `spec` has these properties.
fn crd_in(group: &str, properties: Value) -> Value {
    let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}, "status": status}});
    let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]);
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"}, "versions": versions});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("things.{group}"), json!({"spec": spec}))
}

fn crd() -> Value {
    crd_in("@ID@.example", json!({"size": {"type": "integer"}, "colour": {"type": "string"}}))
}

fn thing(name: &str, spec: Value) -> Value {
    object("@ID@.example/v1", "Thing", name, json!({"spec": spec}))
}

/// The one event of this kind about the object whose name ends as given, and that is not a wait unless asked.
#[track_caller]
fn event(output: &Output, kind: &str, object: &str) -> Value {
    let (object, is_wait) = object.strip_suffix(" wait").map_or((object, false), |object| (object, true));
    let is_it = |event: &Value| {
        event["object"].as_str().is_some_and(|name| name.ends_with(object)) && (event["action"] == "wait") == is_wait
    };
    output.events_of(kind).into_iter().find(is_it).unwrap_or_else(|| panic!("no {kind} for {object} in {output}"))
}

#[track_caller]
fn mentions(value: &Value, text: &str) {
    assert!(value.to_string().contains(text), "expected {text:?} in {value}");
}
