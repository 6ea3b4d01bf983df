//! Charts that are fetched: from an archive, a repository and an OCI registry.

use super::{CHART, with_chart};
use crate::support::{Project, Site, documents};

fn package(project: &Project, version: &str) -> Vec<u8> {
    project.run_tool("helm", &["package", "chart", "--version", version, "--destination", "site"]).succeeds();
    std::fs::read(project.path(&format!("site/app-{version}.tgz"))).unwrap()
}

fn project() -> Project {
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}-{{ .Chart.Version }}'}}";
    with_chart(Project::new(), template)
}

fn rendered_name(project: &Project, source: &str) -> String {
    project.write("inventory.yaml", format!("components: {{app: {{source: {source}}}}}"));
    let objects = documents(&project.run("render --platform kubernetes").succeeds().stdout);
    objects[0]["metadata"]["name"].as_str().unwrap().into()
}

#[test]
fn a_chart_from_a_repository_is_fetched_once_for_each_version() {
    let (project, site) = (project(), Site::start());
    for version in ["1.0.0", "2.0.0"] {
        site.put(&format!("/app-{version}.tgz"), package(&project, version));
    }
    project.run_tool("helm", &["repo", "index", "site"]).succeeds();
    site.put("/index.yaml", project.read("site/index.yaml"));
    let source =
        |version| format!("{{chart: app, repo: 'http://{}', version: {version}, release: mine}}", site.address);

    assert_eq!(rendered_name(&project, "site/app-2.0.0.tgz"), "app-2.0.0");
    assert_eq!(rendered_name(&project, &source("1.0.0")), "mine-1.0.0");
    assert_eq!(rendered_name(&project, &source("2.0.0")), "mine-2.0.0");
    assert!(site.take_requests() > 0);
    assert_eq!(rendered_name(&project, &source("1.0.0")), "mine-1.0.0");
    assert_eq!(site.take_requests(), 0);

    project.write("inventory.yaml", format!("components: {{app: {{source: {}}}}}", source("3.0.0")));
    project.run("render --platform kubernetes").exits(2).says("cannot fetch `app`").says("3.0.0");
}

#[test]
fn a_chart_comes_from_an_oci_registry_by_version_or_digest() {
    let (project, site) = (project(), Site::start());
    let config = site.put_blob("charts/app", "application/vnd.cncf.helm.config.v1+json", CHART.into());
    let kind = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
    let layer = site.put_blob("charts/app", kind, package(&project, "1.0.0"));
    let digest = site.put_artifact("charts/app", "1.0.0", config, &[layer]);
    let chart = format!("oci://{}/charts/app", site.address);
    for source in [format!("chart: '{chart}', version: 1.0.0"), format!("chart: '{chart}@{digest}'")] {
        assert_eq!(rendered_name(&project, &format!("{{{source}, plain_http: true}}")), "app-1.0.0");
    }
}
