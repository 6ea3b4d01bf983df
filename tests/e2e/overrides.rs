//! Changes that an inventory makes to rendered objects: `overrides` and `registries`.

use serde_json::json;

use crate::support::{self, Project, documents};

#[test]
fn an_override_patches_annotates_and_leaves_fields_to_others() {
    let cluster = support::kubernetes();
    let project = Project::on(cluster);
    project.write("app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '1', b: '1', c: '1'}}");
    project.write(
        "inventory.yaml",
        "
components:
  app:
    source: app.yaml
    namespace: @NS@
    overrides:
      - match: {kind: ConfigMap, namespace: @NS@}
        patch: {data: {a: {$secret: hush-hush}, b: null}}
        ignore: [/data/c]
        annotations: {fitout.dev/keep: 'true'}
",
    );
    project.run("plan").succeeds().never_says("hush-hush");
    project.run("install").succeeds();
    let path = project.expand("/api/v1/namespaces/@NS@/configmaps/a");
    assert_eq!(cluster.get(&path)["data"], json!({"a": "hush-hush", "c": "1"}));

    cluster.merge_patch(&path, json!({"data": {"c": "theirs"}}));
    project.run("plan --check").succeeds();
    project.run("uninstall --yes").succeeds();
    assert_eq!(cluster.get(&path)["data"]["c"], "theirs");
}

#[test]
fn a_built_in_component_takes_overrides_and_a_miss_names_the_nearest_object() {
    let project = Project::new();
    let render = |name: &str, patch: &str| {
        let overrides = format!("[{{match: {{kind: Deployment, name: {name}}}, patch: {patch}}}]");
        project.write("inventory.yaml", format!("components:\n  poolboy:\n    overrides: {overrides}"));
        project.run("render --platform kubernetes")
    };
    let objects = documents(&render("poolboy", "{spec: {minReadySeconds: 7}}").succeeds().stdout);
    let patched: Vec<_> =
        objects.iter().filter(|object| object["spec"]["minReadySeconds"] == 7).map(|object| &object["kind"]).collect();
    assert_eq!(patched, ["Deployment"]);

    render("polboy", "{spec: {}}").exits(2).says("inventory.yaml:3").says("Deployment/poolboy/poolboy");
    render("poolboy", "{metadata: {name: other}}").exits(2).says("cannot change");
}

#[test]
fn with_mirrors_no_original_registry_remains_on_any_platform() {
    for platform in ["kubernetes", "openshift-3", "openshift-4"] {
        let project = Project::new();
        let components = "components: {monitoring: , descheduler: , poolboy: }";
        project.write("inventory.yaml", components);
        let images = || project.run(&format!("images --platform {platform}")).succeeds().stdout;
        let originals = images();
        let hosts = originals.lines().filter_map(|image| image.split('/').next()).filter(|host| host.contains('.'));
        let registries: std::collections::BTreeSet<_> = hosts.chain(["docker.io"]).collect();
        assert!(registries.len() > 1, "{originals}");

        let mirrors = registries.iter().zip(1..).map(|(registry, n)| (*registry, format!("mirror.example/{n}")));
        project.write("inventory.yaml", format!("{components}\nregistries: {}", serde_json::Value::from_iter(mirrors)));
        let mirrored = images();
        assert_eq!(mirrored.lines().count(), originals.lines().count(), "{mirrored}");
        assert!(mirrored.lines().all(|image| image.starts_with("mirror.example/")), "{mirrored}");
        let rendered = project.run(&format!("render --platform {platform}")).succeeds().stdout;
        for registry in registries {
            let left: Vec<_> = rendered.lines().filter(|line| line.contains(&format!("{registry}/"))).collect();
            assert!(left.is_empty(), "{platform}: {left:?}");
        }
    }
}

#[test]
fn an_override_merges_lists_by_key_and_takes_a_json_patch() {
    let project = Project::new();
    let containers = json!([{"name": "a", "image": "a", "args": ["-x"]}, {"name": "b", "image": "b"}]);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": containers}});
    project.write("app.yaml", pod.to_string());
    let render = |rest: &str| {
        let entry = format!("{{source: app.yaml, namespace: default, overrides: [{{match: {{kind: Pod}}, {rest}}}]}}");
        project.write("inventory.yaml", format!("components: {{app: {entry}}}")).run("render --platform kubernetes")
    };
    let rendered = |rest: &str| documents(&render(rest).succeeds().stdout).pop().unwrap()["spec"]["containers"].clone();
    let patch = "patch: {spec: {containers: [{name: b, image: c}]}}";
    assert_eq!(rendered(patch), json!([{"name": "b", "image": "c"}]));
    let keyed = rendered(&format!("{patch}, merge_keys: {{/spec/containers: name}}"));
    assert_eq!(keyed, json!([containers[0], {"name": "b", "image": "c"}]));
    let added = rendered("json_patch: [{op: add, path: /spec/containers/0/args/-, value: {$secret: hush-hush}}]");
    assert_eq!(added[0]["args"], json!(["-x", "(secret)"]));

    render(&format!("{patch}, merge_keys: {{/spec/containers: nmae}}")).exits(2).says("a `nmae` of its own");
    render("json_patch: [{op: remove, path: /spec/x}]").exits(2).says("Pod/default/p: operation 1, remove /spec/x");
    render("json_patch: [{op: append, path: /spec}]").exits(2).says("inventory.yaml:1").says("RFC 6902");
    render("json_patch: [{op: remove, path: /metadata}]").exits(2).says("would change /metadata/name");
}
