//! What the roles' variables do to the built-in components.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{HOSTS, PASSWORD, hosts_with, object, render, vaulted};
use crate::support::Project;

const MONITORING: &str = "openshift_cluster_monitoring_operator_";

/// Each Ansible name that a built-in component maps, with its `component.variable`.
fn mapped() -> BTreeSet<(String, String)> {
    let mut mapped = BTreeSet::new();
    for folder in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("components")).unwrap().flatten() {
        let Ok(text) = fs::read_to_string(folder.path().join("component.yaml")) else { continue };
        let definition: Value = serde_saphyr::from_str(&text).unwrap();
        for (name, variable) in definition["vars"].as_object().unwrap() {
            let names = variable["ansible"].as_array().cloned().unwrap_or_else(|| vec![variable["ansible"].clone()]);
            let native = format!("{}.{name}", folder.file_name().display());
            mapped.extend(names.iter().filter_map(Value::as_str).map(|name| (name.to_owned(), native.clone())));
        }
    }
    mapped
}

#[test]
fn the_guide_lists_exactly_the_mapped_variables() {
    let guide = include_str!("../../../docs/coming-from-ansible.md");
    let (_, tables) = guide.split_once("\n## Variables\n").unwrap();
    let (tables, _) = tables.split_once("\n## ").unwrap();
    let quoted = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    let mut listed = BTreeSet::new();
    for row in tables.lines().filter_map(|line| line.strip_prefix("| ")) {
        let (ansible, native) = row.split_once(" | ").unwrap();
        for name in quoted(ansible) {
            listed.extend(quoted(native).into_iter().map(|native| (name.replace('…', MONITORING), native)));
        }
    }
    assert_eq!(listed, mapped());
}

/// Lines that go into the inventory together, and text that is rendered only with them.
#[rustfmt::skip]
const EFFECTS: &[(&str, &str)] = &[
    ("…node_selector={'zone': True}", "zone: \"true\""),
    ("…node_selector=\nopenshift_hosted_infra_selector='region=infra,zone=b'", "zone: b"),
    ("…alertmanager_config='route: {receiver: pager}'", "cm91dGU6IHtyZWNlaXZlcjogcGFnZXJ9"),
    ("…cluster_id=own\nopenshift_clusterid=general", "cluster: own"),
    ("openshift_clusterid=general", "cluster: general"),
    ("openshift_master_cluster_public_hostname=\nopenshift_master_cluster_hostname=internal", "cluster: internal"),
    ("…prometheus_retention=9d", "retention: 9d"),
    ("…prometheus_storage_capacity=\"7Gi\" # each", "storage: 7Gi"),
    ("…prometheus_storage_class_name=fast", "storageClassName: fast"),
    ("…alertmanager_storage_enabled=yes", "storage: 2Gi"),
    ("…alertmanager_storage_enabled=true\n…alertmanager_storage_capacity=3Gi", "storage: 3Gi"),
    ("…alertmanager_storage_enabled=1\n…alertmanager_storage_class_name=slow", "storageClassName: slow"),
    ("…etcd_enabled=true", "openshift.io/component: etcd"),
    ("…etcd_enabled=true\n…etcd_hosts={{ groups.etcd }}", "- master3.example.test"),
    ("openshift_http_proxy=http://proxy.test:3128", "httpProxy: http://proxy.test:3128"),
    ("openshift_https_proxy=http://proxy.test:3129", "node02.example.test"),
    ("openshift_https_proxy=http://proxy.test:3129\nopenshift_portal_net=10.96.0.0/12", "10.96.0.1,"),
    ("openshift_no_proxy=.corp.test", ".corp.test"),
    ("openshift_deployment_type=origin", "quay.io/openshift/origin-cluster-monitoring-operator:v3.11"),
    ("openshift_deployment_type=\ndeployment_type=origin", "ose-descheduler:v0.5.0"),
    ("oreg_url=", "registry.redhat.io/openshift3/ose-descheduler:v3.11.272"),
    ("oreg_url=r.test/ose-${component}:fixed", "r.test/ose-cluster-monitoring-operator:fixed"),
    ("oreg_url=\nl_osm_registry_url_default=l.test/ose-${component}:${version}", "l.test/grafana"),
    ("oreg_url=\nopenshift_facts_default_registry_url=f.test/ose-${component}:${version}", "f.test/ose-descheduler"),
    ("l_os_non_standard_reg_url=n.test/${component}:${version}", "n.test/descheduler:v3.11.272"),
    ("openshift_image_tag=\nopenshift_release=v3.11.9", "-tags=grafana=v3.11.9"),
    ("…image=own.test/operator:{{ openshift_image_tag }}", "own.test/operator:v3.11.272"),
    ("…prometheus_operator_repo=own.test/a", "baseImage: own.test/a"),
    ("…prometheus_reloader_repo=own.test/b", "prometheusConfigReloaderBaseImage: own.test/b"),
    ("…configmap_reloader_repo=own.test/c", "configReloaderBaseImage: own.test/c"),
    ("…prometheus_repo=own.test/d", "baseImage: own.test/d"),
    ("…alertmanager_repo=own.test/e", "baseImage: own.test/e"),
    ("…node_exporter_repo=own.test/f", "baseImage: own.test/f"),
    ("…grafana_image=own.test/g", "baseImage: own.test/g"),
    ("…kube_state_metrics_image=own.test/h", "baseImage: own.test/h"),
    ("…kube_rbac_proxy_image=own.test/i", "baseImage: own.test/i"),
    ("…proxy_image=own.test/j", "baseImage: own.test/j"),
    ("openshift_descheduler_namespace=openshift-infra", "namespace: openshift-infra"),
    ("openshift_descheduler_image=own.test/descheduler:v0.9.0", "own.test/descheduler:v0.9.0"),
    ("openshift_descheduler_image_version=v0.8.0", "ose-descheduler:v0.8.0"),
    ("openshift_descheduler_image_dict={'openshift-enterprise': {'search': 'ose-${component}'}}", "3/descheduler:v3"),
    ("openshift_descheduler_service_account=evictor", "serviceAccountName: evictor"),
    ("openshift_descheduler_cluster_role_name=evictions", "name: evictions"),
    ("openshift_descheduler_policy_configmap_name=rules-of-eviction", "name: rules-of-eviction"),
    ("openshift_descheduler_cronjob_name=nightly", "name: nightly"),
    ("openshift_descheduler_cronjob_node_selector={\"type\": \"infra\"}", "type: infra"),
    ("openshift_descheduler_cronjob_schedule=\"5 4 * * *\"", "5 4 * * *"),
    ("openshift_descheduler_node_selectors=pool=batch", "--node-selector=pool=batch"),
    ("debug_level=5", "--v=5"),
    ("debug_level=5\nopenshift_descheduler_debug_level=6", "--v=6"),
    ("openshift_descheduler_strategies_dict={\"low_node_utilization\": true}", "cpu: 70"),
    ("openshift_descheduler_strategies_dict={'low_node_utilization': True}\n\
      openshift_descheduler_strategy_low_node_utilization_dict={'mem_threshold': 13}", "memory: 13"),
    ("poolboy_install=true\npoolboy_namespace=pools", "namespace: pools"),
];

#[test]
fn each_variable_has_its_effect() {
    let project = Project::new();
    let rendered = |lines: &str| {
        project.write("hosts", hosts_with(&lines.replace('…', MONITORING)));
        render(&project, "-i hosts --show-secrets").succeeds().never_says(PASSWORD).never_says("warning")
    };
    let usual = rendered("").says("storage: 50Gi").says("cluster: console.example.test").says("--dry-run");
    for (lines, text) in EFFECTS {
        assert!(!usual.contains(text), "{text} is rendered anyway");
        rendered(lines).says(text);
    }
    rendered("openshift_descheduler_dry_run_mode=false").never_says("--dry-run");
}

#[test]
fn monitoring_is_on_and_the_others_off_unless_the_inventory_says_otherwise() {
    let project = Project::new();
    project.write("hosts", "[masters]\nm1\n");
    let installs = |arguments: &str| {
        let output = render(&project, &format!("-i hosts {arguments}")).succeeds();
        ["cluster-monitoring-config", "descheduler-cronjob", "resourceclaims"].map(|name| output.stdout.contains(name))
    };
    assert_eq!(installs(""), [true, false, false]);
    assert_eq!(installs("-e openshift_descheduler_install=yes -e poolboy_install=True"), [true, true, true]);
    assert_eq!(installs(&format!("-e {MONITORING}install=false -e poolboy_install=1")), [false, false, true]);

    // Ansible would take the slip for false, and uninstall.
    project.write("hosts", format!("[OSEv3:vars]\n{MONITORING}install=ture\n"));
    render(&project, "-i hosts").exits(2).says("hosts:2").says("true");
}

#[test]
fn an_unknown_variable_with_one_of_our_prefixes_gets_a_warning() {
    let project = Project::new();
    project.write("hosts", hosts_with(&format!("openshift_descheduler_dryrun_mode={PASSWORD}")));
    let output = render(&project, "-i hosts").succeeds().never_says(PASSWORD).never_says("ansible_ssh_user");
    output.says("openshift_descheduler_dryrun_mode").says("openshift_descheduler_dry_run_mode").says("hosts:");

    project.write("hosts", hosts_with("POOLBOY_INSTALL=true"));
    render(&project, "-i hosts").succeeds().says("POOLBOY_INSTALL").says("poolboy_install");
}

#[test]
fn a_bad_value_gets_its_file_and_line() {
    let project = Project::new();
    project.write("hosts", HOSTS).write("group_vars/OSEv3.yml", "a: 1\nopenshift_descheduler_debug_level: loud");
    render(&project, "-i hosts").exits(2).says("group_vars/OSEv3.yml:2").says("whole number").never_says(PASSWORD);
    project.write("group_vars/OSEv3.yml", format!("{MONITORING}alertmanager_config: |\n  {PASSWORD}: {{{{ .Go }}}}"));
    render(&project, "-i hosts").exits(2).says("group_vars/OSEv3.yml:1").says("!unsafe").never_says(PASSWORD);
}

#[test]
fn files_saved_on_windows_give_the_same_objects() {
    let vars = format!("{MONITORING}alertmanager_config: !unsafe |\n  a: '{{{{ .Go }}}}'\n  b: 2\n");
    let [clean, windows] = [("", "\n"), ("\u{feff}", "\r\n")].map(|(mark, newline)| {
        let project = Project::new();
        project.write("hosts", format!("{mark}{}", HOSTS.trim_start().replace('\n', newline)));
        project.write("group_vars/all.yml", format!("{mark}{}", vars.replace('\n', newline)));
        render(&project, "-i hosts --show-secrets").succeeds()
    });
    assert_eq!(clean.stdout, windows.stdout);
    let secret = object(&windows, "Secret", "alertmanager-main");
    assert_eq!(secret["data"]["alertmanager.yaml"], "YTogJ3t7IC5HbyB9fScKYjogMgo=");
}

#[test]
fn a_pipe_may_hold_the_vault_password_but_not_the_inventory() {
    let project = Project::new();
    project.write("hosts", HOSTS);
    project.write("group_vars/all.yml", format!("openshift_clusterid: {}", vaulted(&project, "piped")));
    let piping = |text: &str, arguments: &str| {
        let script = format!("printf %s \"$1\" | \"$0\" render --platform openshift-3 --show-secrets {arguments} 2>&1");
        let output = project.command("/bin/sh").args(["-c", &script, env!("CARGO_BIN_EXE_fitout"), text]).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    assert!(piping("open sesame", "-i hosts --vault-password-file /dev/stdin").contains("cluster: piped"));
    assert!(piping(HOSTS, "-i /dev/stdin").contains("cannot come from a pipe"));
}
