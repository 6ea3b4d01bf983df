//! `--fleet`. Each cluster is an installation of its own on one of two shared servers, behind a proxy of its own.

mod commands;
mod needs;
mod turns;

use std::collections::BTreeMap;
use std::ops::Deref;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::support::{self, Cluster, Output, Project, Proxy};

/// A ConfigMap, and a Deployment if there is an image.
const SHOP: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: '@ID@-{{ cluster.name }}', namespace: default}
data: {value: '{{ value }}', env: '{{ cluster.labels.env | default(\"none\") }}', key: '{{ key | default(0) | string | length }}'}
{% if image %}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: '@ID@-{{ cluster.name }}', namespace: default}
spec:
  selector: {matchLabels: {app: '@ID@-{{ cluster.name }}'}}
  template:
    metadata: {labels: {app: '@ID@-{{ cluster.name }}'}}
    spec: {containers: [{name: web, image: '{{ image }}'}]}
{% endif %}
";

struct Site {
    server: &'static Cluster,
    proxy: Proxy,
}

struct Fleet {
    project: Project,
    sites: BTreeMap<&'static str, Site>,
}

impl Deref for Fleet {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Fleet {
    /// The clusters take turns at the two servers.
    fn new(names: &[&'static str]) -> Self {
        let servers = [support::kubernetes, support::openshift4].into_iter().cycle();
        let site = |server: &'static Cluster| Site { server, proxy: Proxy::new(server) };
        let sites = names.iter().zip(servers).map(|(name, server)| (*name, site(server()))).collect();
        let fleet = Self { project: Project::new(), sites };
        for name in names {
            fleet.write(&format!("{name}.yaml"), format!("record_namespace: @ID@-{name}"));
        }
        fleet.write("shop.yaml.j2", SHOP);
        fleet.declare("one", "");
        fleet
    }

    fn declare(&self, value: &str, image: &str) {
        let shop = json!({"source": "shop.yaml.j2", "vars": {"value": value, "image": image}});
        self.write("platform.yaml", json!({"components": {"shop": shop}}).to_string());
    }

    /// Writes the fleet file: its own settings, and each cluster with further keys, in order.
    fn describe(&self, settings: &str, clusters: &[(&str, &str)]) {
        let mut text = format!("inventory: [platform.yaml]\n{settings}\nclusters:\n");
        for (name, keys) in clusters {
            let kubeconfig = self.proxy(name).kubeconfig().display();
            text += &format!("  {name}: {{kubeconfig: '{kubeconfig}', inventory: [{name}.yaml], {keys}}}\n");
        }
        self.write("fleet.yaml", text);
    }

    fn proxy(&self, name: &str) -> &Proxy {
        &self.sites[name].proxy
    }

    fn server(&self, name: &str) -> &'static Cluster {
        self.sites[name].server
    }

    /// Runs a command on the fleet. The proxies then hold the requests of that command alone.
    #[track_caller]
    fn fleet(&self, arguments: &str) -> Output {
        self.sites.values().for_each(|site| site.proxy.clear());
        self.run(&format!("{arguments} --fleet fleet.yaml"))
    }

    /// The clusters that have had a write.
    fn written(&self) -> Vec<&str> {
        self.sites.iter().filter(|(_, site)| !site.proxy.writes().is_empty()).map(|(name, _)| *name).collect()
    }

    fn config_map(&self, name: &str) -> String {
        self.expand(&format!("/api/v1/namespaces/default/configmaps/@ID@-{name}"))
    }

    /// Empty if nothing is installed.
    fn value(&self, name: &str) -> String {
        let live = self.server(name).try_get(&self.config_map(name)).unwrap_or_default();
        live["data"]["value"].as_str().unwrap_or_default().to_owned()
    }

    fn head(&self, name: &str) -> Value {
        let secret = self.server(name).get(&self.of_record(name, "secrets"));
        serde_json::from_slice(&BASE64_STANDARD.decode(secret["data"]["head"].as_str().unwrap()).unwrap()).unwrap()
    }

    /// The record's head among `secrets`, or the attestation among `configmaps`.
    fn of_record(&self, name: &str, collection: &str) -> String {
        self.expand(&format!("/api/v1/namespaces/@ID@-{name}/{collection}/fitout.platform"))
    }
}

/// The `cluster_finished` event of a cluster.
#[track_caller]
fn result_of(output: &Output, name: &str) -> Value {
    let found = output.events_of("cluster_finished").into_iter().find(|event| event["cluster"] == name);
    found.unwrap_or_else(|| panic!("{name} has no result, in {output}"))
}

#[track_caller]
fn assert_outcomes(output: &Output, expected: Value) {
    assert_eq!(output.summary()["clusters"], expected, "{output}");
}
