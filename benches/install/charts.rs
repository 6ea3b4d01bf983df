//! A platform of upstream charts, until it is ready. fitout and helmfile get the same charts and values.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use fitout::Platform;
use fitout::sandbox::Options;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Arguments;
use crate::measure::{command, cost, project, seconds, succeed};
use crate::server::{FAR, Server};
use crate::support::{Project, tool};
use crate::table::{Table, medians};

const POD_START: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Release {
    namespace: String,
    /// Only helmfile is told. fitout finds the order from the objects.
    #[serde(default)]
    needs: Vec<String>,
    #[serde(default)]
    values: Map<String, Value>,
    /// Merged into the values, for a run of its own.
    change: Option<Value>,
    made_by_hook: Option<Secret>,
}

/// One that a pod needs and a hook's Job would make. No container runs in a sandbox, so it is there from the start.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Secret {
    name: String,
    keys: Vec<String>,
}

struct Charts<'a> {
    folder: &'a Path,
    releases: IndexMap<String, Release>,
}

pub fn compare(arguments: &Arguments, folder: &Path) -> Table {
    let releases = serde_saphyr::from_str(include_str!("charts.yaml")).unwrap();
    let charts = Charts { folder: &folder.canonicalize().unwrap(), releases };
    let figures = medians(arguments.repetitions, || {
        let runs = charts.by_helmfile().into_iter().zip(charts.by_fitout());
        runs.flat_map(|(helmfile, ours)| [helmfile, ours.seconds, ours.critical_path, ours.helm_starts]).collect()
    });
    let mut table = Table::new(
        &format!("Seconds for {} charts at a 50 ms round trip, with pods that take 5 s:", charts.releases.len()),
        &["Run", "helmfile", "fitout", "helmfile ÷ fitout", "Critical path", "Starts of `helm` by fitout"],
    );
    let changes = charts.changing().map(|name| format!("One value of {name} changed"));
    let runs = ["First install, to ready", "Unchanged"].map(String::from).into_iter().chain(changes);
    for (run, row) in runs.zip(figures.chunks(4)) {
        let times = [row[0], row[1], row[0] / row[1], row[2]].map(|figure| format!("{figure:.2}"));
        table.row([run].into_iter().chain(times).chain([format!("{:.0}", row[3])]));
    }
    table
}

struct FitoutRun {
    seconds: f64,
    critical_path: f64,
    helm_starts: f64,
}

impl Charts<'_> {
    /// It is marked as a sandbox, since no operator runs that fitout could wait for. Helm waits for none anyway.
    fn server(&self) -> Server {
        let server = Server::with(Options::new(Platform::Kubernetes).with_slow_pods(POD_START));
        for Release { namespace, made_by_hook, .. } in self.releases.values() {
            let Some(Secret { name, keys }) = made_by_hook else { continue };
            let data = Map::from_iter(keys.iter().map(|key| (key.clone(), json!("made by a hook"))));
            server.cluster.create_namespace(namespace);
            let secret = json!({"metadata": {"name": name}, "stringData": data});
            server.cluster.create(&format!("/api/v1/namespaces/{namespace}/secrets"), secret);
        }
        server.relayed(FAR)
    }

    fn write_values(&self, project: &Project) {
        for (name, release) in &self.releases {
            project.write(&format!("{name}.yaml"), json!(release.values).to_string());
        }
    }

    fn changing(&self) -> impl Iterator<Item = &String> {
        self.releases.iter().filter(|(_, release)| release.change.is_some()).map(|(name, _)| name)
    }

    fn change_one_value(&self, project: &Project, name: &str) {
        let release = &self.releases[name];
        let mut values = json!(release.values);
        json_patch::merge(&mut values, release.change.as_ref().unwrap());
        project.write(&format!("{name}.yaml"), values.to_string());
    }

    fn by_helmfile(&self) -> Vec<f64> {
        eprintln!("charts: helmfile");
        let server = self.server();
        let project =
            project(server.kubeconfig()).with_tool("helm").env("HELM_QPS", "5000").env("HELM_BURST_LIMIT", "10000");
        let release = |(name, release): (&String, &Release)| {
            let needs = release.needs.iter().map(|need| format!("{}/{need}", self.releases[need].namespace));
            json!({
                "name": name,
                "namespace": release.namespace,
                "chart": self.folder.join(name),
                "needs": Vec::from_iter(needs),
                "values": [format!("{name}.yaml")],
            })
        };
        let releases = Vec::from_iter(self.releases.iter().map(release));
        let helmfile = json!({"helmDefaults": {"wait": true, "timeout": 150, "skipDeps": true}, "releases": releases});
        project.write("helmfile.yaml", serde_saphyr::to_string(&helmfile).unwrap());
        self.write_values(&project);
        let helmfile = tool("helmfile");
        let run = |arguments: &str| seconds(|| succeed(&mut command(&project, &helmfile, arguments)));
        let mut runs = vec![run("sync"), run("sync")];
        for name in self.changing() {
            self.change_one_value(&project, name);
            runs.push(run(&format!("sync --selector name={name}")));
        }
        runs
    }

    fn by_fitout(&self) -> Vec<FitoutRun> {
        eprintln!("charts: fitout");
        let server = self.server();
        let project = project(server.kubeconfig());
        let counter = format!("#!/bin/sh\necho >> {:?}\nexec {:?} \"$@\"\n", project.path("starts"), tool("helm"));
        project.write("programs/helm", counter);
        std::fs::set_permissions(project.path("programs/helm"), PermissionsExt::from_mode(0o755)).unwrap();
        let programs = project.path("programs");
        let project = project.env("PATH", programs);

        let component = |(name, release): (&String, &Release)| {
            let (source, files) = (self.folder.join(name), [format!("{name}.yaml")]);
            (name.clone(), json!({"source": source, "namespace": release.namespace, "vars_files": files}))
        };
        let components = Map::from_iter(self.releases.iter().map(component));
        project.write("inventory.yaml", json!({"components": components}).to_string());
        self.write_values(&project);
        let mut runs = vec![install(&project), install(&project)];
        for name in self.changing() {
            self.change_one_value(&project, name);
            runs.push(install(&project));
        }
        runs
    }
}

fn install(project: &Project) -> FitoutRun {
    project.write("starts", "");
    let seconds = cost(project, "install --json").seconds;
    let summary: Value = serde_json::from_str(project.read("log").lines().last().unwrap()).unwrap();
    let steps = summary["critical_path"].as_array().unwrap().iter();
    for step in steps.clone() {
        eprintln!("  {:>6} ms  {} {}", step["took_ms"].as_u64().unwrap(), step["action"], step["object"]);
    }
    let critical_path = steps.map(|step| step["took_ms"].as_f64().unwrap() / 1000.0).fold(0.0, |sum, took| sum + took);
    FitoutRun { seconds, critical_path, helm_starts: project.read("starts").lines().count() as f64 }
}
