//! `fitout init`, with and without `--from`.

use std::os::unix::fs::PermissionsExt;

use super::{HOSTS, PASSWORD, hosts_with, render, vaulted};
use crate::support::Project;

const CONFIG: &str = "openshift_cluster_monitoring_operator_alertmanager_config";
/// The least that a configuration of Alertmanager must hold.
const ROUTE: &str = "route: {receiver: a}";
const RECEIVERS: &str = "receivers: [{name: a}]";

#[track_caller]
fn assert_same_objects(project: &Project, ansible: &str) {
    for platform in ["openshift-3", "openshift-4"] {
        let objects = |from| project.run(&format!("render --show-secrets --platform {platform} {from}")).succeeds();
        assert_eq!(objects("-i inventory.yaml").stdout, objects(ansible).stdout);
    }
}

#[test]
fn the_starter_works_as_it_is_and_with_its_samples_uncommented() {
    let project = Project::new();
    project.run("init").succeeds().says("inventory.yaml");
    let objects = || project.run("render --platform kubernetes").succeeds().says("kind: CronJob").stdout;
    let before = objects();

    let starter = project.read("inventory.yaml");
    let is_sample = |line: &&str| line.starts_with("      # ") && !line.ends_with('.');
    assert!(starter.lines().filter(is_sample).count() > 6, "{starter}");
    let lines = starter.lines().map(|line| if is_sample(&line) { line.replacen("# ", "", 1) } else { line.into() });
    project.write("inventory.yaml", lines.collect::<Vec<_>>().join("\n"));
    assert_eq!(objects(), before);
}

#[test]
fn no_file_is_overwritten() {
    let project = Project::new();
    project.write("hosts", HOSTS).write("inventory.yaml", "# mine");
    for arguments in ["init", "init --from hosts", "init -i hosts", "init --from hosts -i hosts"] {
        project.run(arguments).exits(2).says("never overwrites");
    }
    project.run("init --from inventory.yaml -i new.yaml").exits(2).says("not an Ansible inventory");
    assert!(!project.path("new.yaml").exists());
    assert_eq!((project.read("hosts"), project.read("inventory.yaml")), (HOSTS.into(), "# mine".into()));

    project.run("init -i new.yaml --platform openshift-4").succeeds();
    assert!(project.read("new.yaml").contains("\nplatform: openshift-4\n"));
}

#[test]
fn a_translation_renders_the_same_objects() {
    let project = Project::new();
    let lines = "openshift_https_proxy=http://proxy.test:3128\nopenshift_clusterid='004'\n\
                 openshift_descheduler_strategies_dict={'low_node_utilization': 'yes'}\nopenshift_descheduler_typo=1";
    project.write("hosts", hosts_with(lines));
    project.write(
        "group_vars/all.yml",
        format!("{CONFIG}: !unsafe |+\n   # a\n\n   b: '{{{{ .Go }}}}'\n   {ROUTE}\n   {RECEIVERS}\n\n"),
    );
    let extra = "-e openshift_descheduler_dry_run_mode=no";
    let output = project.run(&format!("init --from hosts {extra}")).succeeds().never_says(PASSWORD);
    output.says("openshift_descheduler_typo").says("alertmanager_config, a secret, in clear");

    assert_same_objects(&project, &format!("-i hosts {extra}"));
    render(&project, "").succeeds().says("node02.example.test").says("mirror.example.test:5000/openshift3/grafana");
    assert!(!project.read("inventory.yaml").contains(PASSWORD));
    assert_eq!(project.path("inventory.yaml").metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_component_that_is_off_keeps_its_variables() {
    let project = Project::new();
    let lines =
        "openshift_descheduler_install=false\nopenshift_descheduler_namespace=evictions\npoolboy_image={{ gone }}";
    project.write("hosts", hosts_with(lines));
    project.run("init --from hosts").succeeds().says("poolboy is off").says("`gone` is undefined");
    render(&project, "").succeeds().never_says("evictions");

    project.write("inventory.yaml", project.read("inventory.yaml").replacen("enabled: false", "enabled: true", 1));
    render(&project, "").succeeds().says("evictions");
    assert_same_objects(&project, "-i hosts -e openshift_descheduler_install=true");
}

#[test]
fn a_translation_leaves_vaulted_values_to_the_environment() {
    let project = Project::new();
    let proxy = "openshift_http_proxy: 'http://me:{{ key }}@proxy.test'";
    let vars = format!(
        "{CONFIG}: \"key: {{{{ key }}}}\\n{ROUTE}\\n{RECEIVERS}\"\n{proxy}\nkey: {}",
        vaulted(&project, PASSWORD)
    );
    project.write("hosts", HOSTS).write("group_vars/OSEv3.yml", vars);
    project.run("init --from hosts").exits(2).says("--vault-password-file");
    let output = project.run("init --from hosts --vault-password-file password").succeeds().never_says(PASSWORD);
    output.says("MONITORING_ALERTMANAGER_CONFIG").says("MONITORING_HTTP_PROXY");
    assert!(!project.read("inventory.yaml").contains(PASSWORD));
    render(&project, "").exits(2).says("MONITORING_ALERTMANAGER_CONFIG");

    let project = project
        .env("MONITORING_ALERTMANAGER_CONFIG", format!("key: {PASSWORD}\n{ROUTE}\n{RECEIVERS}"))
        .env("MONITORING_HTTP_PROXY", format!("http://me:{PASSWORD}@proxy.test"));
    assert_same_objects(&project, "-i hosts --vault-password-file password");
    render(&project, "").succeeds().never_says(PASSWORD);
    render(&project, "-i hosts --vault-password-file password").succeeds().never_says(PASSWORD);
}

#[test]
fn a_translation_leaves_a_url_with_a_password_to_the_environment() {
    let (url, bare) = ("http://me:hush-hush@proxy.test:3128", "me:hush-hush@proxy.test:3128");
    let project = Project::new();
    project.write("hosts", hosts_with(&format!("openshift_http_proxy={url}\nopenshift_https_proxy={bare}")));
    project.run("init --from hosts").succeeds().says("MONITORING_HTTP_PROXY").never_says("hush");
    assert!(!project.read("inventory.yaml").contains("hush"));
    assert_same_objects(&project.env("MONITORING_HTTP_PROXY", url).env("MONITORING_HTTPS_PROXY", bare), "-i hosts");
}
