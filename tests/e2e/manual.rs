//! The examples in the README and the manual.
//!
//! A `yaml` block that starts with `# NAME` is that file, and its page's `fitout render` commands must work on
//! those files. Any other is an inventory, a component or manifests, and must work with the [`STAND_INS`].

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use fitout::Platform;
use fitout::sandbox::Options;
use regex::Regex;
use serde_json::json;

use crate::support::{Cluster, Output, Project, documents};

const RENDER: &str = "render --platform kubernetes";

/// Files that examples name and do not show.
const STAND_INS: &[(&str, &str)] = &[
    ("alertmanager.yaml", "{route: {receiver: nobody}, receivers: [{name: nobody}]}"),
    ("shop/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}"),
    ("overlays/prod/kustomization.yaml", "{namespace: prod, configMapGenerator: [{name: settings}]}"),
    ("legacy.yaml", TEMPLATE),
    ("poolboy-template.yaml", TEMPLATE),
    ("chart/Chart.yaml", "{apiVersion: v2, name: any, version: 1.0.0}"),
    ("chart/templates/all.yaml", CHART),
    ("secrets.yaml", "db: {password: correct-horse}"),
];

const TEMPLATE: &str = "{apiVersion: v1, kind: Template, metadata: {name: t}, parameters: [{name: NAMESPACE}],
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: t, namespace: '${NAMESPACE}'}}]}";

const CHART: &str = "\
{apiVersion: apps/v1, kind: Deployment, metadata: {name: '{{ .Release.Name }}-controller', namespace: any}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: 'bgppeers.{{ .Release.Name }}.io'}
spec: {group: '{{ .Release.Name }}.io', scope: Namespaced, names: {kind: BGPPeer, plural: bgppeers}, versions: []}
";

struct Page {
    name: String,
    text: String,
}

fn pages() -> Vec<Page> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual =
        root.join("docs").read_dir().unwrap().map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let names =
        manual.filter(|name| name.ends_with(".md")).chain(["README.md", "examples/README.md"].map(String::from));
    names.map(|name| Page { text: fs::read_to_string(root.join(&name)).unwrap(), name }).collect()
}

impl Page {
    fn blocks(&self, language: &str) -> Vec<&str> {
        let fenced = self.text.split("```").skip(1).step_by(2);
        fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
    }

    /// Each with its name.
    fn files(&self) -> Vec<(&str, &str)> {
        self.blocks("yaml").into_iter().filter_map(as_file).collect()
    }

    fn loose_examples(&self) -> Vec<&str> {
        self.blocks("yaml").into_iter().filter(|block| as_file(block).is_none()).collect()
    }

    /// The arguments of each command in its `sh` blocks.
    fn commands(&self) -> Vec<String> {
        let lines = self.blocks("sh").concat().replace("\\\n", " ");
        arguments(r"(?m)^(?:\w+=\S+ )*(?:fitout|cargo run .*--) ([^#|>\n]+)", &lines)
    }

    /// The same for commands in its prose, and in a container's `command`.
    fn mentioned_commands(&self) -> Vec<String> {
        let prose: String = self.text.split("```").step_by(2).collect();
        let in_pods = arguments(r"command: \[fitout,(.*)\]", &self.text).into_iter().map(|line| line.replace(',', ""));
        arguments(r"`fitout\s([^`|>]+)", &prose).into_iter().chain(in_pods).collect()
    }

    fn render_its_files(&self) -> Vec<Output> {
        let project = Project::new();
        for (name, text) in self.files() {
            project.write(name, text);
        }
        let commands = self.commands().into_iter().filter(|command| command.starts_with(RENDER));
        commands.map(|command| project.run(&command).succeeds()).collect()
    }
}

fn as_file(block: &str) -> Option<(&str, &str)> {
    block.strip_prefix("# ")?.split_once('\n').filter(|(name, _)| !name.contains(' '))
}

fn arguments(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn is_manifest(example: &str) -> bool {
    documents(example)[0].get("kind").is_some()
}

#[test]
fn every_command_line_parses() {
    // Arguments are read in order, so `--help` is reached only past good ones, and nothing is run.
    let project = Project::new();
    let parse = |command: &str| project.run(&format!("{command} --help"));
    for bad in ["instal", "install --reprot x", "plan --platform openshift", "rollback last"] {
        parse(bad).exits(2);
    }
    let all: BTreeSet<_> =
        pages().iter().flat_map(|page| [page.commands(), page.mentioned_commands()].concat()).collect();
    for kind in ["-i inventory.example.yaml", "--tags observability", "schema component", "/platform/inventory.yaml"] {
        assert!(all.iter().any(|command| command.contains(kind)), "no command with {kind} was found");
    }
    for command in all {
        parse(&command).succeeds();
    }
}

#[test]
fn the_files_that_a_page_shows_render_as_it_says() {
    for page in pages().iter().filter(|page| !page.files().is_empty()) {
        let output = page.render_its_files().into_iter().next();
        let output = output.unwrap_or_else(|| panic!("{} shows files, but no `fitout {RENDER}`", page.name));
        match page.name.as_str() {
            "docs/inventory.md" => {
                output.says("currency: EUR").says("--v=4").says("LowNodeUtilization").never_says("ResourceClaim")
            }
            "docs/writing-a-component.md" => {
                output.says("name: shop-south").says("replicas: 2").never_says("correct-horse")
            }
            _ => output.says("kind: "),
        };
    }
}

fn with_stand_ins() -> Project {
    let project = Project::new().with_tool("helm").with_tool("kustomize").with_tool("sops");
    for (name, text) in STAND_INS {
        project.write(name, text);
    }
    project.run_tool("age-keygen", &["-o", "key.txt"]).succeeds();
    let recipient = project.run_tool("age-keygen", &["-y", "key.txt"]).succeeds().stdout;
    project.run_tool("sops", &["--encrypt", "--age", recipient.trim(), "--in-place", "secrets.yaml"]).succeeds();
    project.env("SOPS_AGE_KEY_FILE", "key.txt")
}

/// Writes what a fragment leaves out, and returns the inventory that uses it.
fn completed(project: &Project, example: &str) -> String {
    let has = |key: &str| documents(example)[0].get(key).is_some();
    if has("tasks") {
        let vars = if has("vars") { "" } else { "vars: {namespace: {default: any}, replicas: {default: 2}}" };
        project.write("component.yaml", format!("{example}{vars}"));
        return "components: {example: {source: .}}".to_owned();
    }
    format!("{example}{}", if has("components") { "" } else { "components: {poolboy: }" })
}

#[test]
fn every_other_inventory_and_component_renders() {
    let (project, pages) = (with_stand_ins(), pages());
    let examples: Vec<_> =
        pages.iter().flat_map(Page::loose_examples).filter(|example| !is_manifest(example)).collect();
    assert!(examples.len() >= 5, "{examples:?}");
    for example in examples {
        println!("{example}");
        let text = completed(&project, example);
        // This reads a chart's address without going there. The render then takes the stand-in.
        project.write("inventory.yaml", &text).run("components").succeeds();
        let mut inventory = documents(&text).remove(0);
        let entries = inventory["components"].as_object_mut().unwrap().values_mut();
        for source in entries.filter_map(|entry| entry.get_mut("source")).filter(|source| source.is_object()) {
            *source = json!("./chart");
        }
        project.write("inventory.yaml", inventory.to_string()).run(RENDER).succeeds().says("kind: ");
    }
}

#[test]
fn the_api_server_accepts_every_manifest() {
    // They have fixed names, and no pod of theirs is to run.
    let cluster = Cluster::private_with(Options::new(Platform::Kubernetes).without_controllers());
    let project = Project::on(&cluster);
    for example in pages().iter().flat_map(Page::loose_examples).filter(|example| is_manifest(example)) {
        project.write("example.yaml", example);
        project.run_tool("kubectl", &["create", "--validate=strict", "-f", "example.yaml"]).succeeds();
    }
    let jobs = cluster.list("/apis/batch/v1/namespaces/fitout/jobs");
    let account = jobs[0]["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap();
    let user = format!("--as=system:serviceaccount:fitout:{account}");
    project.run_tool("kubectl", &["auth", "can-i", "create", "clusterroles", &user]).succeeds();
}
