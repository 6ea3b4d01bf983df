//! The platform under `examples/`, installed as its README says.

use crate::support::{Output, Project, documents};

fn run(command: &str, environment: &str) -> Output {
    let path = |name: &str| format!("{}/examples/platform/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    let files = [path("inventory"), path(environment)];
    let arguments: Vec<&str> = command.split(' ').chain(["-i", &files[0], "-i", &files[1]]).collect();
    let project = Project::new().with_tool("helm").env("STATUS_PAGE_TOKEN", "example-token");
    project.run_args(&arguments).succeeds().never_says("example-token")
}

/// Everything that the environment renders is created. Returns it.
fn install(environment: &str) -> Vec<serde_json::Value> {
    let objects = documents(&run("render --platform kubernetes", environment).stdout);
    assert_eq!(run("install --sandbox --json", environment).count("created"), objects.len() as u64);
    objects
}

#[test]
fn dev_installs_with_a_tenant_of_its_own() {
    let objects = install("dev");
    let quotas = objects
        .iter()
        .filter(|object| object["kind"] == "ResourceQuota")
        .map(|object| &object["metadata"]["namespace"]);
    assert_eq!(quotas.collect::<Vec<_>>(), ["tenant-billing", "tenant-playground", "tenant-shop"]);
    assert!(objects.iter().all(|object| object["kind"] != "CronJob" && object["metadata"]["name"] != "same-namespace"));
}

#[test]
fn prod_installs_from_its_mirror() {
    let objects = install("prod");
    assert_eq!(objects.iter().filter(|object| object["metadata"]["name"] == "same-namespace").count(), 2);
    let images = run("images --platform kubernetes", "prod").says("mirror.example/hub/library/nginx:1.27").stdout;
    assert!(images.lines().all(|image| image.starts_with("mirror.example/")), "{images}");
}
