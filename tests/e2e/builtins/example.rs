//! `inventory.example.yaml`, on every platform.

use std::fs;

use super::{PLATFORMS, finished_as, in_checkout};
use crate::support::{Output, Project};

fn example() -> Project {
    let project = Project::new();
    project.write("inventory.yaml", fs::read_to_string(in_checkout("inventory.example.yaml")).unwrap());
    project
}

/// Installs it, and checks what every platform gets.
fn install(flag: &str) -> Output {
    let output = example().run(&format!("install --json {flag}")).succeeds().says("Dry run is on");
    let created = finished_as(&output, "created");
    for object in ["CronJob/openshift-descheduler/descheduler-cronjob", "Deployment/poolboy/poolboy"] {
        assert!(created.iter().any(|made| made == object), "{object} was not created by {output}");
    }
    output
}

#[test]
fn installs_in_the_kubernetes_sandbox() {
    let output = install("--sandbox");
    let servers = ["Alertmanager/monitoring/main", "Prometheus/monitoring/k8s"];
    let their_pods = ["StatefulSet/monitoring/alertmanager-main", "StatefulSet/monitoring/prometheus-k8s"];
    assert_eq!(finished_as(&output, "unverified"), [servers, their_pods].concat());
    assert!(finished_as(&output, "ready").contains(&"DaemonSet/monitoring/node-exporter".to_owned()), "{output}");
}

#[test]
fn installs_in_the_openshift_3_sandbox() {
    let output = install("--sandbox=openshift-3");
    assert_eq!(finished_as(&output, "unverified"), ["CustomResourceDefinition/servicemonitors.monitoring.coreos.com"]);
}

#[test]
fn installs_in_the_openshift_4_sandbox() {
    let output = install("--sandbox=openshift-4");
    assert_eq!(finished_as(&output, "unverified"), ["ClusterOperator/monitoring"]);
}

#[test]
fn a_mirror_leaves_no_original_registry() {
    let registries = ["quay.io", "registry.k8s.io", "docker.io", "registry.redhat.io"];
    let project = example();
    let pairs: Vec<String> = (0..).zip(registries).map(|(n, from)| format!("{from}: mirror.example/r{n}")).collect();
    project.write("mirror.yaml", format!("registries: {{{}}}", pairs.join(", ")));
    let enterprise = "openshift-3 -e monitoring.deployment_type=openshift-enterprise \
                      -e descheduler.deployment_type=openshift-enterprise";

    for (target, count) in PLATFORMS.into_iter().chain([enterprise]).zip([9, 13, 2, 13]) {
        let run = |command| project.run(&format!("{command} -i inventory.yaml -i mirror.yaml --platform {target}"));
        let (rendered, images) = (run("render").succeeds().stdout, run("images").succeeds().stdout);
        for registry in registries {
            assert!(!rendered.contains(registry), "{registry} remains on {target}:\n{rendered}");
        }
        // Docker Hub's images name no registry at all.
        for line in rendered.lines().filter(|line| line.contains("mage: ")) {
            assert!(line.contains("mirror.example/"), "on {target}: {line}");
        }
        assert_eq!(images.lines().count(), count, "on {target}:\n{images}");
        assert!(images.lines().all(|image| image.contains(':')), "an image has no tag on {target}:\n{images}");
    }
}

#[test]
fn the_upstream_versions_are_those_of_the_default_images() {
    let project = example();
    let arguments = "--platform kubernetes --kube-version 1.36 -e monitoring.ingress_domain=example.com";
    let images = project.run(&format!("images {arguments}")).succeeds().stdout;
    for component in project.run("components --json").succeeds().events_of("definition") {
        for (program, version) in component["upstream"].as_object().unwrap() {
            let image = format!("/{program}:{}", version.as_str().unwrap().split(' ').next().unwrap());
            assert!(images.lines().any(|line| line.ends_with(&image)), "no {image} in\n{images}");
        }
    }
}
