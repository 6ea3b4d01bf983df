//! fitout and real Ansible read the same files, and must find the same variables.

use serde_json::{Map, Value};

use super::{PASSWORD, object, render, vaulted};
use crate::support::{Output, Project};

/// Has a component put an expression's value into a ConfigMap.
fn probe(project: &Project, arguments: &str, expression: &str) -> Output {
    project.write("probe.yaml", "components: {probe: {source: probe, namespace: probe}}");
    project.write("probe/component.yaml", "tasks: {probe: {apply: probe.yaml.j2}}");
    let manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: probe}\ndata:\n  json: ";
    project.write("probe/probe.yaml.j2", format!("{manifest}{{{{ {expression} | to_json }}}}\n"));
    render(project, &format!("{arguments} -i probe.yaml -t probe"))
}

/// Asserts that `scope`, an expression such as `ansible`, has each of these variables.
#[track_caller]
fn assert_reads(project: &Project, arguments: &str, scope: &str, expected: &Map<String, Value>) {
    assert!(!expected.is_empty());
    let pairs: Vec<String> = expected.keys().map(|name| format!("'{name}': {scope}['{name}']")).collect();
    let output = probe(project, &format!("{arguments} --show-secrets"), &format!("{{ {} }}", pairs.join(", ")));
    let probed = object(&output.succeeds(), "ConfigMap", "probe");
    let read: Map<String, Value> = serde_json::from_str(probed["data"]["json"].as_str().unwrap()).unwrap();
    for (name, value) in expected {
        assert_eq!(&read[name], value, "{name} of {scope}");
    }
}

/// Compares every host's variables with `ansible-inventory --list`, which expands no template.
#[track_caller]
fn assert_lists_alike(project: &Project, arguments: &str, first_master: &str) {
    let words: Vec<&str> = arguments.split(' ').chain(["--list"]).collect();
    let listed = project.run_tool("ansible-inventory", &words).succeeds().never_says("Unable to parse");
    let listed: Value = serde_json::from_str(&listed.stdout).unwrap();
    let hosts = listed["_meta"]["hostvars"].as_object().unwrap();
    let vars = |host: &str| {
        let mut vars = hosts[host].as_object().unwrap().clone();
        vars.remove("ansible_port");
        vars
    };
    assert_reads(project, arguments, "ansible", &vars(first_master));
    for host in hosts.keys() {
        assert_reads(project, arguments, &format!("ansible.hostvars['{host}']"), &vars(host));
    }
}

/// Compares with what a play on the first master sees. `debug` connects to no host.
#[track_caller]
fn assert_expands_alike(project: &Project, arguments: &str, names: &[&str]) {
    let message: Map<String, Value> =
        names.iter().map(|name| (name.to_string(), format!("{{{{ {name} }}}}").into())).collect();
    let task = serde_json::json!({"debug": {"msg": message}});
    project
        .write("play.yml", format!("- {{hosts: 'masters[0]', connection: local, gather_facts: no, tasks: [{task}]}}"));
    let words: Vec<&str> = arguments.split(' ').chain(["play.yml"]).collect();
    let played = project.run_tool("ansible-playbook", &words).succeeds();
    let (_, result) = played.stdout.split_once("] => ").unwrap();
    let result: Value = serde_json::Deserializer::from_str(result).into_iter().next().unwrap().unwrap();
    assert_reads(project, arguments, "ansible", result["msg"].as_object().unwrap());
}

fn compared_names(vars: &str) -> Vec<&str> {
    let names = vars.lines().filter_map(|line| Some(line.split_once(':')?.0));
    names.filter(|name| !name.starts_with([' ', '#', '_'])).collect()
}

#[test]
fn ini_values_and_host_lines() {
    let project = Project::new();
    project.write("hosts", include_str!("fixtures/literals.ini"));
    assert_lists_alike(&project, "-i hosts", "m08.example.test");
}

#[test]
fn yaml_inventory() {
    let project = Project::new();
    project.write("hosts.yml", include_str!("fixtures/inventory.yml"));
    assert_lists_alike(&project, "-i hosts.yml", "zeta.example.test");
}

#[test]
fn precedence_across_a_folder_and_a_second_inventory() {
    // Each layer sets the variables from its own number up, so `vN` shows whether layer N beats all before it.
    let layer = |from: usize, separator: &str| -> String {
        (from..=16).map(|number| format!("v{number}{separator}layer{from}\n")).collect()
    };
    let ini = |from| layer(from, "=");
    let groups = "[OSEv3:children]\nmasters\netcd\nurgent\n[etcd]\nm1\n[urgent]\nm1\n[masters]\nm2 w=1\n[lb]\nlb\n";
    let hosts = format!("[masters]\nm1 {}\n{groups}", ini(14).replace('\n', " "));
    let vars = [("urgent", 5), ("masters", 4), ("etcd", 3), ("OSEv3", 2), ("all", 1)];
    let vars = vars.map(|(group, from)| format!("[{group}:vars]\n{}", ini(from))).concat();

    let project = Project::new();
    project.write("site/1-hosts", hosts).write("site/2-vars.ini", vars);
    project.write("site/3-priority.yml", "urgent: {vars: {ansible_group_priority: 9}}");
    project.write("site/notes.md", "[not an inventory]").write("site/1-hosts~", "[nor this]");
    project.write("more/hosts", "[masters]\nm3\n");
    let files = [
        "site/group_vars/all.yml",
        "more/group_vars/all",
        "site/group_vars/OSEv3/a.yml",
        "site/group_vars/OSEv3/b/deeper.yaml",
        "site/group_vars/OSEv3/c",
        "site/group_vars/masters.yaml",
        "site/group_vars/urgent.yml",
        "more/group_vars/OSEv3.yml",
    ];
    for (from, file) in (6..).zip(files).chain([(15, "site/host_vars/m1/all.yml"), (16, "more/host_vars/m1.yml")]) {
        project.write(file, layer(from, ": "));
    }
    for passed_over in ["OSEv3.yml", "OSEv3/.hidden.yml", "OSEv3/z.txt", "OSEv3/z.yml~", "masters.json"] {
        project.write(&format!("site/group_vars/{passed_over}"), "v1: wrong");
    }
    project.write("site/group_vars/etcd.yml", "map: {a: 1}").write("site/host_vars/m2.json", r#"{"map": {"b": 2}}"#);
    assert_lists_alike(&project, "-i site -i more/hosts", "m1");
}

#[test]
fn templates_lookups_and_extra_variables() {
    let project = Project::new().env("REGION", "north");
    let vars = include_str!("fixtures/templates.yml");
    project.write("hosts", "[OSEv3:children]\nmasters\n[masters]\nm1.example.test ip=1\nm2.example.test ip=2\n");
    project.write("group_vars/OSEv3.yml", vars).write("files/note.txt", "  {{ .Go }}\n\n");
    project.write("extra.yml", "from_file: [1, '{{ word }}']\nlast: file");
    let mut names = compared_names(vars);
    names.extend(["from_file", "last", "number", "typed"]);
    let arguments = r#"-i hosts -e last=first -e @extra.yml -e number=1 -e word='given' -e {"typed":{"a":true}}"#;
    assert_expands_alike(&project, arguments, &names);
}

#[test]
fn filters_and_tests() {
    let project = Project::new();
    let vars = include_str!("fixtures/filters.yml");
    project.write("hosts", "[OSEv3:children]\nmasters\n[masters]\nm1\n").write("group_vars/all.yml", vars);
    // Ansible's `json_query` is in a large collection, and passes its work to this library.
    let plugin = "import json, jmespath\nclass FilterModule:\n  def filters(self):\n    \
                  return {'json_query': lambda data, query: jmespath.search(query, json.loads(json.dumps(data)))}\n";
    project.write("filter_plugins/query.py", plugin);
    assert_expands_alike(&project, "-i hosts", &compared_names(vars));
}

#[test]
fn vaults_open_and_stay_secret() {
    let project = Project::new();
    project.write("hosts", "[OSEv3:children]\nmasters\n[masters]\nm1\n");
    let vars = format!("open: plain\nmade: '{{{{ inline | upper }}}}'\ninline: {}", vaulted(&project, PASSWORD));
    project.write("group_vars/all.yml", vars);

    probe(&project, "-i hosts", "ansible.open").succeeds().says("plain");
    probe(&project, "-i hosts", "ansible.made").exits(2).says("all.yml:3").says("--vault-password-file");
    project.write("wrong", "guess");
    probe(&project, "-i hosts --vault-password-file wrong", "ansible.made").exits(2).says("does not open");

    // Sixteen bytes, so the padding is a whole block; and a label, which makes it format 1.2.
    project.write("group_vars/OSEv3/vault.yml", "whole: émarker\n");
    project
        .run_tool("ansible-vault", &["encrypt", "--vault-id", "prod@password", "group_vars/OSEv3/vault.yml"])
        .succeeds();
    probe(&project, "-i hosts", "ansible.open").exits(2).says("vault.yml").says("--vault-password-file");

    let arguments = "-i hosts --vault-password-file password";
    assert_expands_alike(&project, arguments, &["inline", "made", "whole"]);
    let masked = probe(&project, arguments, "[ansible.open, ansible.inline, ansible.made, ansible.whole]").succeeds();
    probe(&project, arguments, "ansible.open").succeeds().says("plain");
    masked.says("(secret)").never_says("marker").never_says("MARKER");
}
