//! The platform under `examples/`, installed as its README says.

use serde_json::json;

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

/// A plan in a sandbox is also carried out, so one run shows both the edits and the outcome.
#[test]
fn openshift_4_gets_its_day_2() {
    let inventory = format!("{}/examples/openshift-4/inventory.yaml", env!("CARGO_MANIFEST_DIR"));
    let output = Project::new().run_args(&["plan", "--sandbox=openshift-4", "--json", "-i", &inventory]).succeeds();
    let about = |kind: &str, object: &str| {
        let found = output.events_of(kind).into_iter().find(|event| event["object"] == object);
        found.unwrap_or_else(|| panic!("no {kind} for {object} in {output}"))
    };
    let providers = about("change", "OAuth/cluster")["fields"][0].take();
    assert_eq!(providers["before"], json!([providers["after"][0]]));
    assert_eq!(providers["after"][1]["type"], "HTPasswd");
    for (object, outcome) in [
        ("OAuth/cluster", "updated"),
        ("IngressController/openshift-ingress-operator/default", "updated"),
        ("Project/cluster", "updated"),
        ("Certificate/openshift-ingress/default", "created"),
        ("Task/openshift-pipelines/greeting", "created"),
        ("MachineConfig/99-worker-chrony", "created"),
        ("task works", "unverified"),
        ("Secret/kube-system/kubeadmin", "deleted"),
    ] {
        assert_eq!(about("finished", object)["outcome"], outcome, "{object}");
    }
    let outputs = &output.summary()["outputs"];
    assert_eq!(outputs["console"]["url"], "https://console-openshift-console.apps.sandbox.invalid");
    assert_eq!(outputs["login"]["password"], "(secret)");
}
