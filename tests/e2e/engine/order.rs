//! What waits for what, and for how long.

use super::*;
use crate::support::Action;

on_both!(custom_resources_may_come_before_their_crds, a_failure_blocks_only_its_dependents);

fn custom_resources_may_come_before_their_crds(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    // The old server takes seconds over each CRD once it has many, and other tests share it.
    let groups: Vec<_> = (0..if site.is_modern() { 50 } else { 3 }).map(|n| format!("g{n}.@ID@.example")).collect();
    let things = groups.iter().map(|group| object(&format!("{group}/v1"), "Thing", "a", json!({})));
    let objects: Vec<_> = things.chain(groups.iter().map(|group| crd_in(group, json!({})))).collect();

    assert_eq!(site.install(&objects).count("created"), objects.len() as u64 + 1);
    site.is_settled();
    for group in groups {
        assert!(site.has(&format!("/apis/{group}/v1/namespaces/@NS@/things/a")));
        cluster.delete(&site.url(&format!("{CRDS}/things.{group}")));
    }
}

fn a_failure_blocks_only_its_dependents(cluster: &'static Cluster) {
    let site = Site::on(cluster);
    site.write(
        "inventory.yaml",
        "components:
           app: {source: app.yaml, namespace: @NS@}
           after: {source: after.yaml, namespace: @NS@, needs: [app]}",
    );
    site.save("after.yaml", &[config_map("after", json!({}))]);
    let user = with_pod(deployment("user", "a"), json!({"volumes": [{"name": "v", "configMap": {"name": "config"}}]}));
    let objects = |key: &str| [config_map("config", json!({key: "1"})), user.clone(), deployment("free", "a")];

    let output = site.declare(&objects("no spaces")).run("install --json").exits(1);
    assert_eq!((output.count("failed"), output.count("blocked")), (1, 2), "{output}");
    mentions(&event(&output, "finished", "/user")["reason"], "/config");
    assert_eq!(event(&output, "finished", "/free wait")["outcome"], "ready");
    assert!(!site.has("deployments/user") && !site.has("configmaps/after"));

    assert_eq!(site.install(&objects("mended")).count("created"), 3);
    site.is_settled();
}

fn awaiting_a_crd(image: &str, patience: &str) -> Site {
    let site = Site::on(crate::support::kubernetes());
    site.write("inventory.yaml", "components: {app: {source: app, namespace: @NS@}}");
    site.save("app/operator.yaml", &[deployment("operator", image)]).save("app/thing.yaml", &[thing("a", json!({}))]);
    let wait = format!("{{wait: {{crd: things.@ID@.example, {patience}}}}}");
    let tasks = format!("{{operator: {{apply: operator.yaml}}, crd: {wait}, thing: {{apply: thing.yaml}}}}");
    site.write("app/component.yaml", format!("tasks: {tasks}"));
    site
}

#[test]
fn a_wait_for_a_crd_names_the_pod_that_should_have_made_it() {
    let site = awaiting_a_crd("registry.invalid/operator", "retries: 600, delay: 1s");
    site.spawn("install").wait_until_it_says("not found: meanwhile Deployment");
    site.write("app/component.yaml", site.read("app/component.yaml").replace("600", "1"));

    // Another installation, since the lock of the killed run would have to be waited out.
    let output = site.run("install --json --timeout 1s --name @ID@-2 --adopt").exits(1);
    let reason = &event(&output, "finished", ".example wait")["reason"];
    mentions(reason, "pod operator-");
    mentions(reason, "ImagePullBackOff");
    assert_eq!(event(&output, "finished", "/a")["outcome"], "blocked");
}

#[test]
fn a_wait_hears_of_its_crd_without_looking_again() {
    let site = awaiting_a_crd("operator", "retries: 30, delay: 30s");
    let mut run = site.spawn("install --json");
    run.wait_until_it_says("not found");
    let path = site.url(&format!("{CRDS}/things.@ID@.example"));
    let is_look = move |request: &crate::support::Request| request.path == path;
    site.proxy
        .on_request(move |request| if is_look(request) { Action::refuse(404, "not found") } else { Action::Pass });
    site.create(CRDS, &crd());
    run.wait().succeeds();
    assert!(site.has("things/a"));
}

#[test]
fn old_pods_do_not_make_a_new_image_ready() {
    let site = Site::on(crate::support::kubernetes());
    site.install(&[deployment("web", "web:1")]);
    site.declare(&[deployment("web", "registry.invalid/web:2")])
        .run("install --timeout 2s")
        .exits(1)
        .says("gave up after 2s");
    site.run("install --no-wait").succeeds();
    crate::support::eventually("status names the pod", || {
        site.run("status --check").exits(3).contains("ImagePullBackOff")
    });
}

#[test]
fn a_custom_resource_is_ready_unless_it_says_otherwise() {
    let site = Site::on(crate::support::kubernetes());
    let mut objects = vec![crd(), thing("hashed", json!({})), thing("unwell", json!({}))];
    site.install(&objects);
    site.patch("things/hashed", json!({"status": {"observedGeneration": "7f9c"}}));
    site.is_settled();

    let conditions =
        |name, status| json!({"status": {"conditions": [{"type": name, "status": status, "reason": "NoDisk"}]}});
    site.patch("things/unwell", conditions("Stalled", "True"));
    site.run("install").exits(1).says("Stalled is True: NoDisk").never_says("gave up");
    site.patch("things/unwell", conditions("Ready", "True"));

    objects.push(annotated(thing("slow", json!({})), "fitout.dev/ready-when", "object.status.phase == 'Up'"));
    let mut run = site.declare(&objects).spawn("install --json");
    run.wait_until_it_says("no controller has written its status");
    site.patch("things/slow", json!({"status": {"phase": "Up"}}));
    run.wait().succeeds();
}

#[test]
fn tags_take_what_they_need_and_touch_nothing_else() {
    let site = Site::on(crate::support::kubernetes());
    let entries = [("a", "b"), ("b", "c"), ("c", ""), ("d", "")].map(|(name, need)| {
        site.save(&format!("{name}.yaml"), &[config_map(name, json!({}))]);
        format!("{name}: {{source: {name}.yaml, namespace: @NS@, needs: [{need}]}}")
    });
    site.write("inventory.yaml", format!("components: {{{}}}", entries.join(", ")));
    site.run("install --tags d").succeeds();
    let before = site.get("configmaps/d");
    site.save("d.yaml", &[config_map("d", json!({"new": "1"}))]).proxy.clear();

    let output = site.run("install --tags a --json --prune").succeeds();
    let notes = Value::from(output.events_of("note")).to_string();
    assert!(
        ["b", "c"].iter().all(|name| notes.split(|c: char| !c.is_alphanumeric()).any(|word| word == *name)),
        "{notes}"
    );
    let writes = site.proxy.writes();
    let written: Vec<_> = writes.iter().filter_map(|write| Some(write.path.split_once("/configmaps/")?.1)).collect();
    assert_eq!(written, ["c", "b", "a"]);
    assert_eq!(site.get("configmaps/d"), before);
}
