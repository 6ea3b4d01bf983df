//! Each tool, set up to do its best. None waits for pods.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::load::{Load, Stage};
use crate::measure::{command, fitout, project, seconds, succeed};
use crate::raw::{self, Raw};
use crate::server::Server;
use crate::support::{Project, tool};

pub const INSTALL: &str = "install --no-wait -i inventory.yaml";
pub const PLAN: &str = "plan --check -i inventory.yaml";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Tool {
    Raw,
    Kubectl,
    Helm,
    Fitout,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Raw => "raw",
            Self::Kubectl => "kubectl",
            Self::Helm => "Helm",
            Self::Fitout => "fitout",
        }
    }

    /// Seconds for a first install, and for the same command again.
    pub fn install_twice(self, server: &Server, load: &Load) -> Vec<f64> {
        eprintln!("{}: {}", load.name, self.name());
        let install: Box<dyn Fn()> = match self {
            Self::Raw => {
                let raw = Raw::prepare(server, load);
                Box::new(move || raw.apply())
            }
            Self::Kubectl => Box::new(kubectl(server.kubeconfig(), load)),
            Self::Helm => Box::new(helm(server.kubeconfig(), load)),
            Self::Fitout => {
                let fitout = Fitout::new(server.kubeconfig(), load);
                Box::new(move || succeed(&mut fitout.command(INSTALL)))
            }
        };
        let times = vec![seconds(&install), seconds(&install)];
        assert_installed(server, load);
        times
    }
}

/// A tool must not win by leaving something out.
pub fn assert_installed(server: &Server, load: &Load) {
    let mut by_kind: BTreeMap<String, HashSet<(&str, &str)>> = BTreeMap::new();
    for (path, object) in raw::paths(server, load) {
        by_kind.entry(collection_of(&path)).or_default().insert(name_of(object));
    }
    for (collection, wanted) in by_kind {
        let live = server.cluster.list(&collection);
        let found: HashSet<_> = live.iter().map(name_of).collect();
        assert_eq!(wanted.difference(&found).next(), None, "of {collection}, this was not installed");
    }
}

/// An object that names no namespace is put in `default`.
fn name_of(object: &Value) -> (&str, &str) {
    let metadata = &object["metadata"];
    (metadata["namespace"].as_str().unwrap_or("default"), metadata["name"].as_str().unwrap())
}

/// The path that lists an object's kind in all namespaces.
fn collection_of(path: &str) -> String {
    let mut parts: Vec<&str> = path.split('/').collect();
    parts.pop();
    if let [root @ .., "namespaces", _, plural] = parts.as_slice() {
        return format!("{}/{plural}", root.join("/"));
    }
    parts.join("/")
}

/// kubectl resolves every kind before it applies anything, so CRDs need a command of their own.
fn kubectl(kubeconfig: &Path, load: &Load) -> impl Fn() + use<> {
    let (project, kubectl) = (project(kubeconfig), tool("kubectl"));
    for (number, file) in load.files.iter().enumerate() {
        let folder = if file.stage == Stage::Definitions { "crds" } else { "rest" };
        project.write_bytes(&format!("{folder}/{number:05}.yaml"), &file.text);
    }
    move || {
        let apply = |folder| command(&project, &kubectl, &format!("apply --server-side --validate=false -f {folder}"));
        if project.path("crds").exists() {
            succeed(&mut apply("crds"));
        }
        // The last CRD may not be served yet. Trying again is cheaper than `kubectl wait` on every run.
        if !apply("rest").output().unwrap().status.success() {
            succeed(&mut apply("rest"));
        }
    }
}

/// Helm installs `crds/` once and never looks at it again, which flatters its second run.
fn helm(kubeconfig: &Path, load: &Load) -> impl Fn() + use<> {
    let (project, helm) = (project(kubeconfig), tool("helm"));
    project.write("chart/Chart.yaml", "{apiVersion: v2, name: load, version: 1.0.0}");
    // A release's record must fit in one Secret. It leaves out subcharts, which is why large CRDs go in one.
    project.write("chart/charts/crds/Chart.yaml", "{apiVersion: v2, name: crds, version: 1.0.0}");
    for (number, file) in load.files.iter().enumerate() {
        if file.stage == Stage::Definitions {
            project.write_bytes(&format!("chart/charts/crds/crds/{number:05}.yaml"), &file.text);
        } else {
            project.write_bytes(&format!("chart/templates/{number:05}.yaml"), file.text.replace("{{", r#"{{"{{"}}"#));
        }
    }
    let arguments =
        "upgrade --install load ./chart --server-side=true --disable-openapi-validation --qps=5000 --burst-limit=10000";
    move || succeed(&mut command(&project, &helm, arguments))
}

/// The real program, with preflight, lock and record as users get them, and the load as one plain source.
pub struct Fitout {
    pub project: Project,
}

impl Fitout {
    pub fn new(kubeconfig: &Path, load: &Load) -> Self {
        let fitout = Self { project: project(kubeconfig) };
        fitout.project.write("inventory.yaml", "components: {load: {source: ./manifests}}");
        fitout.write(load);
        fitout
    }

    pub fn write(&self, load: &Load) {
        for (number, file) in load.files.iter().enumerate() {
            self.project.write_bytes(&format!("manifests/{number:05}.yaml"), &file.text);
        }
    }

    pub fn command(&self, arguments: &str) -> Command {
        fitout(&self.project, arguments)
    }

    pub fn seconds(&self, arguments: &str) -> f64 {
        seconds(|| succeed(&mut self.command(arguments)))
    }
}
