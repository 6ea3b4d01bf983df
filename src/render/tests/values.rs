//! Shared variables, files of variables, and the other keys of an inventory's component.

use std::time::Duration;

use super::*;

const SHOW: &str = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\nspec: {{ a }}\n";

/// Its one object shows the variable `a`.
fn showing(shared: &str, keys: &str) -> Project {
    let inventory = format!("vars: {shared}\ncomponents:\n  c:\n    source: c\n    {keys}\n");
    Project::new().file("c/a.yaml.j2", SHOW).file("inventory.yaml", &inventory)
}

fn shown(project: &Project) -> Value {
    project.objects()[0]["spec"].take()
}

#[test]
fn a_template_sees_the_shared_variables_and_all_else_is_literal() {
    let shared = "{domain: dev, host: {$template: 'db.{{ domain }}'}, ports: [1], unread: {$env: FITOUT_NOT_SET}}";
    let vars =
        "vars: {a: [{$template: '{{ host }} {{ cluster.platform }}'}, {$template: '{{ ports }}'}, '{{ domain }}']}";
    let project = showing(shared, vars);
    assert_eq!(shown(&project), json!(["db.dev kubernetes", [1], "{{ domain }}"]));
    let project = project.layer("prod.yaml", "vars: {domain: prod}");
    assert_eq!(shown(&project)[0], "db.prod kubernetes");
    let project = project.extra("vars.domain=a: b");
    assert_eq!(shown(&project)[0], "db.a: b kubernetes");
    assert_eq!(shown(&project.extra("c.a={$template: '{{ domain }}'}")), "a: b");
}

#[test]
fn a_shared_secret_is_a_secret_of_the_components_that_read_it() {
    let project =
        showing("{pw: {$secret: hunter2222}, other: {$secret: unread}}", "vars: {a: {$template: 'x{{ pw }}'}}");
    assert_eq!(Vec::from_iter(project.component().secrets), ["hunter2222"]);
}

#[test]
fn faults_of_templates_and_shared_variables_are_placed() {
    let reading = |text: &str| format!("vars: {{a: {{$template: '{text}'}}}}");
    showing("{domain: x}", &reading("{{ domian }}")).refuses("inventory.yaml:5…domian…domain");
    showing("{}", &reading("{{ a b")).refuses("inventory.yaml:5");
    showing("{x: {$template: '{{ y }}'}, y: {$template: '{{ x }}'}}", &reading("{{ x }}")).refuses("x -> y -> x");
    showing("{cluster: 1}", "").refuses("inventory.yaml:1…`cluster`");
    showing("{domain: x}", "").extra("vars.domian=1").refuses("-e…did you mean `domain`");
}

#[test]
fn files_lie_in_order_below_vars_and_a_layer_adds_its_own() {
    let project = showing("{domain: dev}", "vars_files: [one.yaml, empty.yaml, two.yaml.j2]\n    vars: {a: {z: vars}}")
        .file("one.yaml", "\u{feff}a:\r\n  w: one\r\n  x: one\r\n  y: one\r\n  z: one\r\n")
        .file("empty.yaml", "# nothing\n---\n")
        .file("two.yaml.j2", "a:\n  x: at.{{ domain }}\n")
        .file("prod/three.yaml", "a: {y: {$file: text}, z: three, w: null}")
        .file("prod/text", "three")
        .layer("prod/layer.yaml", "components: {c: {vars_files: three.yaml}}");
    assert_eq!(shown(&project), json!({"w": null, "x": "at.dev", "y": "three", "z": "vars"}));

    showing("{}", "vars_files: [absent.yaml]").refuses("inventory.yaml:5…no file absent.yaml");
    showing("{}", "vars_files: [v.yaml]").file("v.yaml", "[1]").refuses("v.yaml:1…a map, not a list");
    showing("{}", "vars_files: [v.yaml]").file("v.yaml", "a: 1\nb: 2").refuses("v.yaml:2…unknown variable `b`");
}

#[test]
fn overrides_match_labels_and_drop() {
    let labelled = "{apiVersion: v1, kind: Pod, metadata: {name: b, labels: {t: x}}, spec: {containers: [{image: i}]}}";
    let project = Project::new().file("c/a.yaml", &thing("")).file("c/b.yaml", labelled);
    let project = project.entry("overrides: [{match: {labels: {t: x}}, drop: true}]");
    assert_eq!((project.objects().len(), project.render().images.len()), (1, 0));
    let project = project.entry("overrides: [{match: {kind: Pod, labels: {t: y}}, drop: true}]");
    project.refuses("matches none…lacks those labels");
    project.entry("overrides: [{match: {}, drop: true, ignore: [/a]}]").refuses("both drops");
}

#[test]
fn a_timeout_is_a_duration() {
    let project = Project::new().file("c/a.yaml", &thing("")).entry("timeout: 15m");
    assert_eq!(project.component().timeout, Some(Duration::from_secs(900)));
    project.entry("timeout: soon").refuses("inventory.yaml:4…not a duration");
}

#[test]
fn a_remote_source_is_checked_before_anything_is_fetched() {
    for (source, expected) in [
        ("{url: 'ftp://a.example/x'}", "starts with https://"),
        ("{url: 'https://me:hunter2@a.example/x'}", "holds credentials"),
        ("{git: 'https://hunter2@a.example/x'}", "holds credentials"),
        ("{oci: 'me:hunter2@a.example/x:1'}", "holds credentials"),
        ("{git: '--upload-pack=x'}", "not an address"),
        ("{git: a, ref: 'a:b'}", "a `ref` is"),
        ("{git: a, path: ../b}", "leads outside"),
        ("{git: a, rev: b}", "did you mean `ref`"),
        ("{gitt: a}", "did you mean `git`"),
        ("{version: 1}", "one of the keys"),
    ] {
        let project = Project::new().file("inventory.yaml", &format!("components:\n  c: {{source: {source}}}"));
        assert!(!project.refuses(&format!("inventory.yaml:2…{expected}")).contains("hunter2"));
    }
}
