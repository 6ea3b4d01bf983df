//! Kustomizations, built by the real programs.

use crate::support::{self, Project, documents};

fn with_overlay(project: Project) -> Project {
    project
        .write("inventory.yaml", "components: {shop: {source: prod, namespace: @NS@}}")
        .write("base/kustomization.yaml", "resources: [account.yaml]")
        .write("base/account.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: shop}}")
        .write(
            "prod/kustomization.yaml",
            "{resources: [../base], namePrefix: prod-, configMapGenerator: [{name: settings, literals: [open=yes]}]}",
        );
    project
}

#[test]
fn a_kustomization_installs() {
    let cluster = support::kubernetes();
    let project = with_overlay(Project::on(cluster).with_tool("kustomize"));
    assert_eq!(project.run("install --json").succeeds().count("created"), 3);
    cluster.get(&project.expand("/api/v1/namespaces/@NS@/serviceaccounts/prod-shop"));
    project.run("plan --check").succeeds();
}

#[test]
fn kubectl_stands_in_for_kustomize_and_neither_is_an_error() {
    let project = with_overlay(Project::new());
    project.run("render --platform kubernetes").exits(2).says("neither is on PATH").says("install");

    let project = project.with_tool("kubectl");
    let objects = documents(&project.run("render --platform kubernetes").succeeds().stdout);
    assert!(objects.iter().any(|object| object["data"]["open"] == "yes"), "{objects:?}");

    project.write("base/kustomization.yaml", "resources: [absent.yaml]");
    project.run("render --platform kubernetes").exits(2).says("shop").says("absent.yaml");
}
