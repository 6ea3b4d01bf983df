//! What only becomes possible during the run. The tests play the operator, the webhook and OpenShift.

use super::*;
use crate::support::{Action, eventually, kubernetes, openshift4};

#[test]
fn one_folder_waits_for_what_its_operator_makes() {
    let site = Site::on(kubernetes()).with_namespace();
    let inventory = "components: {app: {source: app.yaml, namespace: @NS@}, bare: {source: bare.yaml}}";
    site.write("inventory.yaml", inventory);
    let within = |object, namespace: &str| with(object, json!({"metadata": {"namespace": namespace}}));
    // The first is guessed to be namespaced and is not; the second, in a component without a namespace, the reverse.
    let mut wide = object("wide.@ID@.example/v1", "Thing", "a", json!({"spec": {}}));
    wide["spec"]["size"] = Value::Null;
    site.declare(&[deployment("operator", "a"), wide, within(config_map("late", json!({})), "@ID@-made")]);
    site.save("bare.yaml", &[within(deployment("other", "a"), "@NS@"), thing("b", json!({"size": 1}))]);

    let mut run = site.spawn("install --json");
    eventually("three steps wait", || {
        let output = run.output();
        let waits = |object| output.stdout.lines().any(|line| line.contains(r#""waiting""#) && line.contains(object));
        !run.is_running() || ["/a\"", "/b\"", "/late\""].into_iter().all(waits)
    });
    let wide_crd = crd_in("wide.@ID@.example", json!({"size": {"type": "integer"}}));
    site.create(CRDS, &with(wide_crd, json!({"spec": {"scope": "Cluster"}})));
    site.create(CRDS, &crd());
    site.cluster.create_namespace(&site.expand("@ID@-made"));
    assert_eq!(run.wait().succeeds().count("created"), 5);

    let made = ["/apis/wide.@ID@.example/v1/things/a", "/apis/@ID@.example/v1/namespaces/default/things/b"];
    assert!(made.iter().all(|path| site.has(path)) && site.has("/api/v1/namespaces/@ID@-made/configmaps/late"));
    site.run_without_writing("install --prune").succeeds();
    site.run("status --check").succeeds();
    site.run("uninstall --yes").succeeds();
    assert!(!made.iter().any(|path| site.has(path)));
}

#[test]
fn what_no_operator_can_bring_is_refused() {
    let site = Site::on(kubernetes());
    let homeless = |object| with(object, json!({"metadata": {"namespace": "@ID@-absent"}}));
    // The workload itself lacks the namespace.
    site.declare(&[homeless(deployment("web", "a"))]).run_without_writing("install").exits(1).says("does not exist");
    let misspelt = object("apps/v1", "Deploymnet", "b", json!({}));
    site.declare(&[deployment("web", "a"), misspelt]).run_without_writing("install").exits(1).says("`Deployment`?");

    site.install(&[deployment("web", "a")]);
    site.declare(&[deployment("web", "a"), thing("a", json!({}))]);
    site.run_without_writing("install").exits(1).says("does not serve Thing");
}

fn after_an_operator() -> Site {
    let site = Site::on(kubernetes());
    let components = "{operator: {source: operator.yaml, namespace: @NS@}, \
                      app: {source: app.yaml, namespace: @NS@, needs: [operator]}}";
    site.write("inventory.yaml", format!("components: {components}"));
    site.save("operator.yaml", &[deployment("operator", "v1")]);
    site
}

#[test]
fn a_field_that_a_new_operator_may_bring_only_warns() {
    let site = after_an_operator();
    site.create(CRDS, &crd_in("@ID@.example", json!({"size": {"type": "integer"}})));
    eventually("the kind is served", || site.has("things"));
    let mut run = site.declare(&[thing("a", json!({"colour": "red"}))]).spawn("install --json");
    run.wait_until_it_says("its CRD may still change");
    site.patch(&format!("{CRDS}/things.@ID@.example"), json!({"spec": {"versions": crd()["spec"]["versions"]}}));
    assert_eq!(event(&run.wait().succeeds(), "finding", "/a")["severity"], "warning");
    assert_eq!(site.get("things/a")["spec"]["colour"], "red");

    // This time the operator stays as it is.
    site.declare(&[thing("a", json!({"shape": "round"}))]).run_without_writing("install").exits(1).says("`spec.shape`");
}

#[test]
fn a_denial_only_warns_if_an_earlier_step_may_lift_it() {
    let site = after_an_operator();
    site.install(&[config_map("first", json!({}))]);
    let mut is_updated = false;
    site.proxy.on_request(move |request| {
        is_updated |= request.is_write() && request.path.ends_with("/deployments/operator");
        if request.method == "PATCH" && request.path.ends_with("/scaler") && !is_updated {
            return Action::refuse(
                400,
                "admission webhook \"a.example\" denied the request: its target has no requests",
            );
        }
        Action::Pass
    });
    site.declare(&[config_map("first", json!({})), config_map("scaler", json!({}))]);
    site.run_without_writing("install").exits(1).says("its target has no requests");

    let output = site.save("operator.yaml", &[deployment("operator", "v2")]).run("install --json").succeeds();
    assert_eq!(event(&output, "finding", "/scaler")["severity"], "warning");
    assert!(site.has("configmaps/scaler"));
}

/// The sandbox's Project is a custom resource. The real one reads its Namespace before any update, so an apply
/// cannot create it.
#[test]
fn a_new_project_takes_its_objects() {
    let site = Site::on(openshift4());
    let (api, name) = (crate::support::Api::clone(site.cluster), site.namespace());
    site.proxy.on_request(move |request| {
        if request.method == "PATCH" && request.path.contains("/projects/") && api.try_get(&request.path).is_none() {
            return Action::refuse(404, &format!("namespaces \"{name}\" not found"));
        }
        Action::Pass
    });
    site.declare(&[object("project.openshift.io/v1", "Project", "@NS@", json!({})), config_map("a", json!({}))]);
    assert_eq!(site.run("plan --json").succeeds().events_of("finding"), [Value::Null; 0]);
    site.run("install").succeeds();
    assert!(site.has("configmaps/a"));
    site.is_settled();
}
