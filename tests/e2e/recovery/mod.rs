//! The second run: pruning, uninstall, rollback, the record and its lock, and runs that are killed.

mod components;
mod data;
mod gate;
mod history;
mod killed;
mod model;
mod record;
mod removal;
mod saved;
mod writers;

use std::io::Write;
use std::ops::Deref;
use std::process::Stdio;
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::support::{self, Cluster, Output, Project, Proxy};

const KEEP: &str = "fitout.dev/keep";
const STAMP: &str = "fitout.dev/installation";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// With and without server-side apply, at the same time.
fn on_both(test: impl Fn(&'static Cluster) + Sync) {
    thread::scope(|scope| {
        for (name, cluster) in [("kubernetes", support::kubernetes as fn() -> _), ("openshift-3", support::openshift3)]
        {
            let test = &test;
            thread::Builder::new().name(name.into()).spawn_scoped(scope, move || test(cluster())).unwrap();
        }
    });
}

/// An installation behind a proxy. Objects are named `plural/name`, and are in `@NS@` unless the path is whole.
struct Site {
    cluster: &'static Cluster,
    proxy: Proxy,
    project: Project,
}

impl Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Site {
    /// One whose namespace exists already, which spares the test the wait for its deletion.
    fn new(cluster: &'static Cluster) -> Self {
        let site = Self::without_namespace(cluster);
        cluster.create_namespace(&site.namespace());
        site
    }

    fn without_namespace(cluster: &'static Cluster) -> Self {
        let proxy = Proxy::new(cluster);
        let site = Self { cluster, project: Project::through(&proxy), proxy };
        site.inventory(&["app"]);
        site
    }

    /// Each component is a name, perhaps followed by more keys, as in `app, needs: [base]`.
    fn inventory(&self, components: &[&str]) -> &Self {
        let entry = |text: &&str| {
            let name = text.split(',').next().unwrap();
            format!("  {name}: {{namespace: @NS@, source: ./{text}}}\n")
        };
        self.write("inventory.yaml", format!("components:\n{}", components.iter().map(entry).collect::<String>()));
        self
    }

    fn file(&self, name: &str, objects: &[Value]) -> &Self {
        self.write(name, objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>());
        self
    }

    fn declare(&self, component: &str, objects: &[Value]) -> &Self {
        self.file(&format!("{component}/objects.yaml"), objects)
    }

    fn url(&self, object: &str) -> String {
        let root = match object.split('/').next().unwrap() {
            "" => return self.expand(object),
            "deployments" | "replicasets" | "statefulsets" => "/apis/apps/v1",
            "networkpolicies" => "/apis/networking.k8s.io/v1",
            "widgets" => "/apis/@ID@.example.com/v1",
            _ => "/api/v1",
        };
        self.expand(&format!("{root}/namespaces/@NS@/{object}"))
    }

    #[track_caller]
    fn get(&self, object: &str) -> Value {
        self.cluster.get(&self.url(object))
    }

    /// It is there, and is not being deleted.
    fn has(&self, object: &str) -> bool {
        self.cluster.try_get(&self.url(object)).is_some_and(|live| live["metadata"]["deletionTimestamp"].is_null())
    }

    #[track_caller]
    fn assert_has(&self, objects: &[&str]) {
        objects.iter().for_each(|object| assert!(self.has(object), "{object} is gone"));
    }

    #[track_caller]
    fn assert_lacks(&self, objects: &[&str]) {
        objects
            .iter()
            .for_each(|object| assert_eq!(self.cluster.try_get(&self.url(object)), None, "{object} is still there"));
    }

    /// Creates someone else's object.
    #[track_caller]
    fn create(&self, collection: &str, object: Value) -> Value {
        self.cluster.create(&self.url(collection), serde_json::from_str(&self.expand(&object.to_string())).unwrap())
    }

    #[track_caller]
    fn patch(&self, object: &str, patch: Value) {
        self.cluster.merge_patch(&self.url(object), patch);
    }

    /// The value of a [`config`].
    fn value(&self, name: &str) -> Option<String> {
        let live = self.cluster.try_get(&self.url(&format!("configmaps/{name}")))?;
        Some(live["data"]["value"].as_str().unwrap().to_owned())
    }

    fn record_url(&self, rest: &str) -> String {
        self.expand(&format!("/api/v1/namespaces/@ID@-record/secrets{rest}"))
    }

    /// The names of the record's Secrets, sorted.
    fn record(&self) -> Vec<String> {
        let secrets = self.cluster.list(&self.record_url("?labelSelector=fitout.dev%2Frecord-of"));
        secrets.iter().map(|secret| secret["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    fn head(&self) -> Value {
        head_of(&self.cluster.get(&self.record_url("/fitout.@ID@")))
    }

    /// No Secret of the record is left over from an earlier commit.
    #[track_caller]
    fn assert_tidy_record(&self) {
        let head = self.head().to_string();
        let unused: Vec<_> = self.record().into_iter().filter(|name| !head.contains(&format!("{name:?}"))).collect();
        assert_eq!(unused, [self.expand("fitout.@ID@")]);
    }

    /// The objects that fitout has asked to delete, in order, as `plural/name`.
    fn deletions(&self) -> Vec<String> {
        let deletes = self
            .proxy
            .writes()
            .into_iter()
            .filter(|request| request.method == "DELETE" && !request.path.contains("-record/"));
        let name = |path: &str| {
            let mut segments = path.rsplit('/');
            let name = segments.next().unwrap();
            format!("{}/{}", segments.next().unwrap(), name.replace(self.id(), "@ID@"))
        };
        deletes.map(|request| name(&request.path)).collect()
    }

    /// Runs a command that must not write.
    #[track_caller]
    fn run_idle(&self, arguments: &str) -> Output {
        self.proxy.clear();
        let output = self.run(arguments);
        assert!(self.proxy.writes().is_empty(), "{:?} by {output}", self.proxy.writes());
        output
    }

    /// Runs fitout on a terminal, where `meanwhile` happens at the prompt, before the answer is typed.
    fn answer(&self, command: &str, answer: &str, meanwhile: impl FnOnce()) -> Output {
        let command = self.expand(&format!("{command} --name @ID@ --record-namespace @ID@-record"));
        let (line, screen) = (format!("'{}' {command}", env!("CARGO_BIN_EXE_fitout")), self.path("screen"));
        let mut script = self.command("/usr/bin/script");
        if cfg!(target_os = "linux") {
            script.args(["-qec", &line, "/dev/null"])
        } else {
            script.args(["-q", "/dev/null", "/bin/sh", "-c", &line])
        };
        let mut child = script.stdin(Stdio::piped()).stdout(std::fs::File::create(&screen).unwrap()).spawn().unwrap();
        let shown = || String::from_utf8_lossy(&std::fs::read(&screen).unwrap()).into_owned();
        support::eventually("it asks", || shown().contains("[y/N]") || child.try_wait().unwrap().is_some());
        assert!(shown().contains("[y/N]"), "{}", shown());
        meanwhile();
        writeln!(child.stdin.as_ref().unwrap(), "{answer}").unwrap();
        let code = support::eventually_some("it ends", || child.try_wait().unwrap()).code();
        Output { command, code, stdout: shown(), stderr: String::new() }
    }
}

fn head_of(secret: &Value) -> Value {
    serde_json::from_slice(&BASE64_STANDARD.decode(secret["data"]["head"].as_str().unwrap()).unwrap()).unwrap()
}

fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), rest)
}

fn config(name: &str, value: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"value": value}}))
}

fn kept(object: Value) -> Value {
    with(object, json!({"metadata": {"annotations": {KEEP: "true"}}}))
}

/// Its pods read the ConfigMap `settings`.
fn deployment(name: &str) -> Value {
    let container =
        json!({"name": "a", "image": "example.com/a:1", "envFrom": [{"configMapRef": {"name": "settings"}}]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    object(
        "apps/v1",
        "Deployment",
        name,
        json!({"spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}),
    )
}

/// Defines [`widget`].
fn crd() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "@ID@.example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.@ID@.example.com", json!({"spec": spec}))
}

fn crd_url() -> String {
    format!("{CRDS}/widgets.@ID@.example.com")
}

fn widget(name: &str) -> Value {
    object("@ID@.example.com/v1", "Widget", name, json!({}))
}

/// A `patch` of the ConfigMap `theirs`.
fn labelling(labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "theirs", "labels": labels}})
}
