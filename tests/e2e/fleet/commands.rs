//! What each command makes of a fleet, and what is refused before any write.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::documents;

#[test]
fn bad_input_or_a_wrong_context_stops_the_run_before_a_write_to_any_cluster() {
    let fleet = Fleet::new(&["staging", "prod", "twin"]);
    let uid = |name: &str| fleet.server(name).get("/api/v1/namespaces/kube-system")["metadata"]["uid"].to_string();
    fleet.write("twin.yaml", fleet.read("staging.yaml"));
    fleet.write("odd.yaml.j2", "{% if cluster.platform == 'openshift-4' %}a: {{ missing }}{% endif %}");
    for (clusters, prod_layer, expected) in [
        // Only the cluster itself can tell that this is rendered.
        (
            &[("staging", ""), ("prod", "needs: staging")][..],
            "components: {odd: {source: odd.yaml.j2}}",
            "odd.yaml.j2:1",
        ),
        (&[("staging", "needs: prod"), ("prod", "needs: staging")], "", "in a cycle: staging -> prod -> staging"),
        (&[("staging", ""), ("prod", "context: prox")], "", "did you mean `proxy`?"),
        (&[("staging", ""), ("prod", "vars: {shp: {value: 1}}")], "", "did you mean `shop`?"),
        (&[("staging", ""), ("prod", &format!("uid: {}", uid("staging")))], "", "`uid` asks for"),
        (&[("staging", ""), ("prod", "")], &format!("uid: {}", uid("staging")), "`uid` asks for"),
        (&[("staging", ""), ("twin", "")], "", "reach the same cluster"),
    ] {
        fleet.describe("", clusters);
        fleet.write("prod.yaml", format!("record_namespace: @ID@-prod\n{prod_layer}"));
        fleet.fleet("install").exits(2).says(expected);
        assert_eq!(fleet.written(), [""; 0], "{expected}");
    }
    fleet.fleet("uninstall --yes").exits(2).says("--fleet");
    fleet.fleet("install --tags shp").exits(2).says("did you mean `shop`?");

    // An entry that is chosen alone still cannot take another's installation.
    fleet.fleet("install --clusters staging").succeeds();
    fleet.fleet("install --clusters twin").exits(2).says("that the fleet has installed as `staging`");
    assert_eq!(fleet.written(), [""; 0]);

    fleet.write("pin.yaml", format!("uid: {}", uid("prod")));
    let status = |name: &str| {
        fleet.run(&format!("status -i pin.yaml --kubeconfig {}", fleet.proxy(name).kubeconfig().display()))
    };
    status("prod").succeeds();
    status("staging").exits(2).says("`uid` asks for");
}

#[test]
fn plan_status_events_and_the_report_cover_the_fleet() {
    let fleet = Fleet::new(&["dev", "east", "west"]);
    fleet.describe(
        "",
        &[("dev", ""), ("east", "labels: {env: prod}"), ("west", "labels: {env: prod}, vars: {shop: {value: own}}")],
    );
    // The same object on each cluster, so that they share a change. It is only planned.
    fleet.write("common.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: '@ID@', namespace: default}}");
    fleet.write("more.yaml", "components: {common: {source: common.yaml}}");
    let plan = fleet.fleet("plan --check -i more.yaml").exits(3).says("3 to change").stdout;
    assert_eq!(plan.matches(&fleet.expand("create ConfigMap/default/@ID@\n")).count(), 1, "{plan}");
    assert!(plan.contains("dev, east, west") && plan.contains(&fleet.expand("@ID@-west")), "{plan}");
    assert_eq!(fleet.written(), [""; 0]);

    let output = fleet.fleet("install --json --report run.html").succeeds();
    assert_outcomes(&output, json!({"dev": "done", "east": "done", "west": "done"}));
    let events = output.events();
    let is_of_fleet = |event: &Value| event["event"] == "fleet" || event["event"] == "summary";
    assert!(events.iter().all(|event| event.get("cluster").is_some_and(|name| name.is_string() != is_of_fleet(event))));
    assert_eq!((output.events_of("summary").len(), output.count("created")), (1, 3));
    let report = fleet.read("run.html");
    assert!(
        ["dev", "east", "west"].iter().all(|name| report.contains(&fleet.expand(&format!("@ID@-{name}")))),
        "{report}"
    );
    let live = fleet.server("west").get(&fleet.config_map("west"));
    assert_eq!([&live["data"]["value"], &live["data"]["env"]], ["own", "prod"]);
    fleet.fleet("status --check").succeeds().says("none behind");

    fleet.declare("two", "");
    let log = fleet.fleet("install --clusters dev").succeeds().stderr;
    assert!(log.lines().skip(1).all(|line| line.is_empty() || line.starts_with("[dev] ")), "{log}");
    fleet.server("west").merge_patch(&fleet.config_map("west"), json!({"data": {"value": "edited"}}));
    fleet.fleet("status").succeeds().says("dev      ready\neast     ready, behind\nwest     ready, drifted\n");
    let output = fleet.fleet("status --check --json").exits(3);
    assert_outcomes(&output, json!({"dev": "done", "east": "differs", "west": "differs"}));
    assert_eq!(result_of(&output, "east")["behind"], json!(["shop"]));

    let rendered = documents(&fleet.fleet("render --platform kubernetes --clusters env=prod").succeeds().stdout);
    assert_eq!(rendered.iter().map(|object| &object["data"]["value"]).collect::<Vec<_>>(), ["two", "own"]);
    assert!(fleet.sites.values().all(|site| site.proxy.requests().is_empty()));
}

#[test]
fn one_saved_plan_covers_the_clusters_that_it_was_made_for() {
    let fleet = Fleet::new(&["staging", "prod", "other"]);
    let describe = |prod: &str| fleet.describe("", &[("staging", ""), ("prod", prod), ("other", "")]);
    fleet.write("more.yaml", "components: {shop: {outputs: {site: 'at {{ cluster.name }}'}}}");
    describe("needs: staging");
    let comment =
        fleet.fleet("plan -i more.yaml --clusters staging,prod --out plan.json --format markdown").succeeds().stdout;
    assert!(comment.starts_with("### 2 clusters") && comment.contains("on prod</summary>"), "{comment}");

    describe("needs: staging, vars: {shop: {value: unreviewed}}");
    fleet.fleet("install --plan plan.json").exits(1).says("[prod] ").says("this is not the saved plan");
    assert_eq!(fleet.written(), [""; 0]);

    describe("needs: staging");
    assert_outcomes(
        &fleet.fleet("install --plan plan.json --json").succeeds(),
        json!({"staging": "done", "prod": "done"}),
    );
    fleet.fleet("outputs --clusters staging,prod").succeeds().says("# Cluster prod\nshop.site: at prod\n");
}

#[test]
fn sources_are_fetched_built_and_decrypted_once_for_all_clusters() {
    let (project, site) = (Project::new(), support::Site::start());
    let config_map = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    site.put("/a.yaml", config_map("fetched").to_string());
    // Each stand-in notes that it has been run.
    for (program, output) in [("kustomize", config_map("built").to_string()), ("sops", "correct-horse".into())] {
        let path = format!("../bin/{program}");
        project.write(&path, format!("#!/bin/sh\necho {program} >> runs\necho '{output}'"));
        std::fs::set_permissions(project.path(&path), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let components = json!({
        "fetched": {"source": {"url": format!("http://{}/a.yaml", site.address)}},
        "built": {"source": "overlay"},
        "secret": {"source": "secret.yaml.j2", "vars": {"key": {"$sops": "key.enc"}}},
    });
    project.write("inventory.yaml", json!({"platform": "kubernetes", "components": components}).to_string());
    project.write("overlay/kustomization.yaml", "{}").write("key.enc", "ciphertext");
    project
        .write("secret.yaml.j2", "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: '{{ key }}'}}");
    project.write("fleet.yaml", "clusters: {a: , b: , c: }");

    let rendered = project.run("render --fleet fleet.yaml").succeeds().never_says("correct-horse").stdout;
    assert_eq!(documents(&rendered).len(), 9);
    let mut runs: Vec<_> = project.read("runs").lines().map(String::from).collect();
    runs.sort();
    assert_eq!((runs.join(" ").as_str(), site.take_requests()), ("kustomize sops", 1));

    site.put("/a.yaml", config_map("newer").to_string());
    project.run("lock --update --fleet fleet.yaml").succeeds();
    assert_eq!(site.take_requests(), 1);
    project.run("render --locked --fleet fleet.yaml").succeeds().says("name: newer");
}

#[test]
fn the_example_is_rehearsed_in_sandboxes_and_its_job_is_valid() {
    let path = |name: &str| format!("{}/examples/fleet/{name}", env!("CARGO_MANIFEST_DIR"));
    let project = Project::new();
    let run = |arguments: &str| {
        let fleet = path("fleet.yaml");
        project.run_args(&arguments.split(' ').chain(["--fleet", &fleet]).collect::<Vec<_>>()).succeeds()
    };
    let output = run("install --sandbox --json --clusters staging,prod-eu");
    assert_outcomes(&output, json!({"staging": "done", "prod-eu": "done"}));
    let turns = output
        .events()
        .into_iter()
        .filter(|event| event["event"] == "cluster_started" || event["event"] == "cluster_finished");
    assert_eq!(
        turns.map(|event| event["cluster"].clone()).collect::<Vec<_>>(),
        ["staging", "staging", "prod-eu", "prod-eu"]
    );

    run("render --platform kubernetes").says("region: eu").says("region: us");
    assert_eq!(run("images --platform kubernetes").stdout, "nginx:1.27\nnginx:1.28\n");
    let job = documents(&std::fs::read_to_string(path("job.yaml")).unwrap()).remove(0);
    support::kubernetes().create("/apis/batch/v1/namespaces/default/jobs?dryRun=All&fieldValidation=Strict", job);
}
