//! A user of openshift-ansible's roles comes across, with the inventory and the cluster that they have.

mod adoption;
mod folder;
mod init;
mod oracle;
mod variables;

use serde_json::Value;

use crate::support::{Output, Project};

const PASSWORD: &str = "hunter2-marker";

/// A typical inventory: mostly unrelated keys, with passwords among them.
const HOSTS: &str = r#"
[OSEv3:children]
masters
etcd
nodes

[OSEv3:vars]
ansible_ssh_user=root
ansible_become_password=hunter2-marker
oreg_auth_password="{{ lookup('pipe', 'echo hunter2-marker') }}"
openshift_master_identity_providers=[{'name': 'ldap', 'bindPassword': 'hunter2-marker'}]
openshift_master_cluster_public_hostname=console.example.test
openshift_deployment_type=openshift-enterprise
openshift_release="3.11"
openshift_image_tag=v3.11.272
oreg_url=mirror.example.test:5000/openshift3/ose-${component}:${version}
openshift_cluster_monitoring_operator_node_selector={"node-role.kubernetes.io/infra": "true"}
openshift_cluster_monitoring_operator_prometheus_storage_enabled=True
openshift_cluster_monitoring_operator_prometheus_storage_class_name=
openshift_descheduler_install=true

[masters]
master[1:3].example.test

[etcd:children]
masters

[nodes]
master[1:3].example.test openshift_node_group_name='node-config-master'
node[01:02].example.test openshift_node_group_name='node-config-infra'
"#;

/// [`HOSTS`], with more lines under `[OSEv3:vars]`.
fn hosts_with(lines: &str) -> String {
    format!("{HOSTS}\n[OSEv3:vars]\n{lines}\n")
}

#[track_caller]
fn render(project: &Project, arguments: &str) -> Output {
    project.run(&format!("render --platform openshift-3 {arguments}"))
}

/// The one object of this kind and name among those that `render` printed.
#[track_caller]
fn object(output: &Output, kind: &str, name: &str) -> Value {
    let objects: Vec<Value> = serde_saphyr::from_multiple(&output.stdout).unwrap();
    let found = objects.into_iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("no {kind} {name} in {output}"))
}

/// What follows a variable's name in a vars file, as `ansible-vault` encrypts it with the file `password`.
fn vaulted(project: &Project, text: &str) -> String {
    project.write("password", "open sesame\n");
    project.run_tool("ansible-vault", &["encrypt_string", "--vault-password-file", "password", text]).succeeds().stdout
}
